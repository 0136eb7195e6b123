"""A condition as the steps that a participant goes through.

A script is plain data. It is stored with its version of the study, so that resuming and exporting
need neither the study file nor the code that made it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from wuglab import limits
from wuglab.design.boards import BoardPlan
from wuglab.design.mistakes import at
from wuglab.design.plans import Plan
from wuglab.design.procedure import Procedure, Question
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.server import practice
from wuglab.server.pages import form, html, words_of

Step = dict[str, Any]
Script = dict[str, Any]

TASK_STEPS = ("trial", "slider", "board", "pair")
SLIDER_STOPS = 101
_SETTINGS = {
    *("fullscreen", "size_cm", "blank_ms", "stimulus_ms", "feedback_ms", "counterbalance"),
    *("quiz_attempts", "longest_gap_minutes", "lobby_seconds", "ready_seconds"),
    *("reconnect_seconds", "idle_seconds", "partner", "partner_when"),
}


def script_of(study: Study, condition: str) -> Script:
    if condition not in study.stimuli:
        raise InputError(f"{study.source}: people need something to look at. Add a [stimulus].")
    procedure, board = study.procedures[condition], study.boards.get(condition)
    words, count = words_of(procedure), len(study.space.categories)
    steps = [*_opening(procedure, words)]
    steps += (
        _board_steps(board, procedure, words)
        if board
        else _trial_steps(study.plans_with_practice[condition], procedure, words)
    )
    if procedure.questions:
        steps.append(_questions(procedure.questions, words["questions_page"]))
    for place, step in enumerate(steps):
        if step["type"] == "check":
            rest = (n for n in range(place, len(steps)) if steps[n].get("phase") != step["phase"])
            step["skip_to"] = next(rest, len(steps))
    tasks = [n for n, s in enumerate(steps) if s["type"] in TASK_STEPS and not s["practice"]]
    usual_keys = "fj" if count == 2 else "123456789abcdefghijklmnopqrstuvwxyz"[:count]
    keys = [key.lower() for key in procedure.keys or usual_keys]
    return {
        "steps": steps,
        "task": [tasks[0], tasks[-1]],
        "words": words,
        "debrief": procedure.debrief,
        "stimulus": study.stimuli[condition].model_dump(mode="json"),
        "settings": procedure.model_dump(include=_SETTINGS) | {"keys": keys},
        "pools": _pools(study, condition),
        "version": study.file.version,  # of the format, on which the partner's SPEC depends
        "paired": bool(board and board.co_training),
    }


def _pools(study: Study, condition: str) -> dict[str, Any]:
    pools = {}
    for plan in (plan for plan in study.plans[condition] if plan.phase.adaptive):
        from wuglab.simulation.adaptive import Picker, described

        with study.locating(), at(*plan.keys("adaptive"), "models"):
            pools[_pool_name(study.plans_with_practice[condition], plan)] = pool = described(
                study, plan
            )
        # Compiles its models before anyone is waiting.
        Picker.of(study.space, pool).options(
            np.array(pool["items"][:1]), pool["label"][:1], [-1], True
        )
    return pools


def _pool_name(plans: list[Plan], plan: Plan) -> str:
    return f"pool-{[each.name for each in plans].index(plan.name)}"


def _page(*texts: str, **more: Any) -> Step:
    return {"type": "page", "html": html(*texts), **more}


def _questions(questions: dict[str, Question], heading: str = "") -> Step:
    return {"type": "questions", "html": html(heading), **form(questions)}


def _opening(procedure: Procedure, words: dict[str, str]) -> Iterator[Step]:
    yield {"type": "consent", "html": html(procedure.consent or words["consent_page"])}
    if procedure.size_cm:
        yield {"type": "calibrate"}
    for number, text in enumerate(procedure.instructions):
        yield _page(text, back=number > 0)
    if procedure.quiz:
        asked = {
            f"quiz-{number}": Question(question=item.question, options=item.options, required=True)
            for number, item in enumerate(procedure.quiz, 1)
        }
        yield _questions(asked, words["quiz_page"]) | {
            "type": "quiz",
            "right": [item.options.index(item.answer) for item in procedure.quiz],
            "pages": len(procedure.instructions),
        }


def _trial_steps(plans: list[Plan], procedure: Procedure, words: dict[str, str]) -> Iterator[Step]:
    """A phase that looks like the one before it follows without a pause."""
    trial, unbroken, told, practising = 0, 0, None, False
    for plan in plans:
        phase = plan.phase
        where = {"phase": plan.name, "practice": phase.practice}
        yield from (_page(text, back=n > 0) for n, text in enumerate(phase.instructions))
        telling = _how_to_respond(plan)
        if phase.practice != practising:
            telling.insert(0, "practice_page" if phase.practice else "main_page")
        if phase.instructions or telling != told or phase.task == "one-back" or phase.adaptive:
            asks = any(plan.task_of(spec) != "observe" for spec, _ in plan.sets)
            yield _page(*(words[name] for name in telling), keys_of=phase.task if asks else None)
            unbroken = 0
        told, practising = _how_to_respond(plan), phase.practice
        for place in range(plan.length):
            block, within = divmod(place, plan.block_length)
            # A one-back trial needs the one before it to be fresh.
            if unbroken == (procedure.break_every or -1) and phase.task == "classify":
                yield _page(words["break_page"], phase=plan.name)
                unbroken = 0
            step = {**where, "type": "trial", "trial": trial, "block": block + 1}
            if phase.task == "slider":
                asked = plan.asked if phase.judge == "boundary" else [plan.asked[within]]
                step |= {"type": "slider", "judge": phase.judge, "feature": plan.feature}
                step["asked"] = list(asked)
            else:
                step |= {"deadline_ms": phase.deadline_ms} if phase.deadline_ms else {}
                step |= {"tells": True} if phase.task == "one-back" and phase.feedback else {}
                step |= {"pool": _pool_name(plans, plan)} if phase.adaptive else {}
                step |= {"counted": True} if phase.criterion else {}
            yield step
            trial, unbroken = trial + 1, unbroken + 1
            if phase.criterion and within == plan.block_length - 1:
                # Only where every answer is shown can the browser know how well a block went.
                local = all(plan.feedback_of(spec) == 1 for spec, _ in plan.sets)
                yield {**where, "type": "check", "waits": not local, **dict(phase.criterion)}


def _how_to_respond(plan: Plan) -> list[str]:
    if plan.phase.task == "slider":
        return ["slider_page"]
    tasks = dict.fromkeys(plan.task_of(spec) for spec, _ in plan.sets)
    shares = {plan.feedback_of(spec) for spec, _ in plan.sets if plan.task_of(spec) != "observe"}
    amount = "" if shares == {1} else "no_" if shares == {0} else "some_"
    names = [f"{task.replace('-', '_')}_page" for task in tasks]
    return names + [f"{amount}feedback_page"] * bool(shares)


def _board_steps(plan: BoardPlan, procedure: Procedure, words: dict[str, str]) -> Iterator[Step]:
    def how_to(board: dict[str, Any]) -> list[str]:
        lit = [words["highlight_page"]] * bool(board["edges"])
        return [words["piles_page" if board["free"] else "bins_page"], *lit]

    if procedure.practice:
        warm_up = practice.animals(words) if procedure.practice == "animals" else practice.shapes()
        yield _page(words["practice_page"], words[f"{procedure.practice}_page"], *how_to(warm_up))
        yield {"type": "board", "practice": True, "waits": True, "board": warm_up}
    board = _board(plan)
    texts = [words["main_page"]] * bool(procedure.practice)
    if plan.co_training:
        texts.append(words["pair_page"].replace("{speed}", str(plan.keys.speed)))
    else:
        texts += how_to(board) + [words["together_page"]] * (plan.keys.policy == "together")
    yield _page(*texts, shows_score=procedure.practice == "animals")
    yield {"type": "pair" if plan.co_training else "board", "practice": False, "board": board}
    if procedure.confidence:
        ends = [words["unsure"], words["sure"]]
        question = Question(question=words["confidence"], scale=7, ends=ends, required=True)
        yield _questions({"confidence": question})


def _board(plan: BoardPlan) -> dict[str, Any]:
    cards, names = plan.cards, [*map(str, plan.cards.space.categories)]
    if len(plan.pins) > limits.SERVED_CARDS:
        raise InputError(
            f"A board has {len(plan.pins):,} cards, and a screen holds {limits.SERVED_CARDS}."
        )
    return {
        "free": plan.free,
        "bins": [] if plan.free else names,
        "names": cards.names.tolist(),
        "captions": [names[pin] if plan.free and pin >= 0 else "" for pin in plan.pins],
        "pins": plan.pins.tolist(),
        "truth": cards.truth.tolist(),
        "edges": np.column_stack(sparse.triu(plan.graph).nonzero()).tolist(),
        "items": cards.items.tolist(),
        "seen": [plan.seen(side).tolist() for side in range(len(plan.views))],
        "views": plan.views,
        "features": plan.board.space.features,
        "policy": plan.keys.policy,
        "speed": plan.keys.speed,
    }
