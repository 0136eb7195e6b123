"""From a study and a seed to the trials that each participant gets."""

from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats
from wuglab.data.layout import TASKS
from wuglab.data.seeds import derived_seed
from wuglab.design.items import UNKNOWN
from wuglab.design.plans import Plan
from wuglab.design.study import Study
from wuglab.design.truth import along

# After the categories, `truth` has these two codes for one-back trials.
ONE_BACK_ANSWERS = ("same", "different")

_WHAT_IS_DRAWN = {"uniform", "mixture", "table", "where", "count"}


class Schedule(NamedTuple):
    """Arrays of (people, trials). A phase with a criterion is here in full."""

    items: Floats  # with a last axis of features; NaN on a slider
    truth: Any  # on a slider, the category asked about
    label: Any
    task: Any  # a place in TASKS


def realise(
    study: Study, condition: str, seed: int, people: int = 1, practice: bool = False
) -> Schedule:
    """The first people's trials are the same however many follow."""
    plans = (study.plans_with_practice if practice else study.plans)[condition]
    parts = [_phase(study, condition, plan, seed, people) for plan in plans]
    return Schedule(*(_joined(arrays, people) for arrays in zip(*parts, strict=True)))


def pool_of(study: Study, plan: Plan) -> tuple[Floats, Any, Any]:
    """An adaptive phase's items, categories and labels. They are the same for everyone."""
    rng = np.random.default_rng(derived_seed("study", study.file.seed, plan.name, "pool"))
    drawn = [found.draw(rng, 1) for _, found in plan.sets]
    (items,), (truth,) = (_joined(arrays) for arrays in zip(*drawn, strict=True))
    if study.rule is not None:
        truth = np.where(truth == UNKNOWN, study.rule.categories(items), truth)
    order = rng.permutation(len(items))
    return items[order], truth[order], np.where(plan.phase.feedback, truth, UNLABELED)[order]


def _joined(arrays: Any, people: int | None = None) -> Any:
    """Side by side. An array with one row is the same for everyone."""
    people = people or max(map(len, arrays))
    return np.concatenate([np.broadcast_to(a, (people, *a.shape[1:])) for a in arrays], axis=1)


def _phase(study: Study, condition: str, plan: Plan, seed: int, people: int) -> Schedule:
    def stream(shared: bool, *purpose: object) -> tuple[np.random.Generator, int]:
        origin = ("study", study.file.seed) if shared else (seed, condition)
        return np.random.default_rng(
            derived_seed(*origin, plan.name, *purpose)
        ), 1 if shared else people

    phase, length = plan.phase, plan.block_length
    if phase.task == "slider":
        asked = np.array([[UNKNOWN] if phase.judge == "boundary" else plan.asked], np.int8)
        items = np.full((1, length, len(study.space.features)), np.nan)
        return Schedule(
            items, asked, np.full_like(asked, UNLABELED), np.full_like(asked, TASKS.index("slider"))
        )

    if phase.adaptive:
        # Placeholders, until each is picked.
        unknown = np.full((1, length), UNKNOWN, np.int8)
        items = np.tile(pool_of(study, plan)[0][0], (1, length, 1))
        return Schedule(items, unknown, unknown, np.full_like(unknown, TASKS.index("classify")))

    drawn, seen = [], []
    for number, (spec, found) in enumerate(plan.sets):
        # A shared set is known by what it is, so that its place in a condition does not matter.
        seen.append(spec.model_dump_json(include=_WHAT_IS_DRAWN, exclude_none=True))
        name = (seen[-1], seen.count(seen[-1])) if spec.draw == "once" else (number,)
        parts = found.draw(*stream(spec.draw == "once", *name))
        drawn.append([np.tile(part, (1, spec.repeat, 1)[: part.ndim]) for part in parts])
    items, truth = (_joined(arrays) for arrays in zip(*drawn, strict=True))
    if study.rule is not None:
        truth = np.where(truth == UNKNOWN, study.rule.categories(items), truth).astype(np.int8)
    sizes = [spec.repeat * found.count for spec, found in plan.sets]
    tasks = np.repeat([TASKS.index(plan.task_of(spec)) for spec, _ in plan.sets], sizes)
    shares = np.repeat([plan.feedback_of(spec) for spec, _ in plan.sets], sizes)

    values = along(study.space.features[plan.feature], items[..., plan.feature])
    blocks: list[Schedule] = []
    for block in range(phase.blocks):
        order = _order(plan, values, sizes, *stream(phase.same_order, "order", block))
        # One flat index is much quicker than one for each axis.
        flat = order + length * np.arange(len(items))[:, None] if len(items) > 1 else order
        ordered = items.reshape(-1, items.shape[2]).take(flat, axis=0)
        task = tasks.astype(np.int8).take(order if len(set(tasks)) > 1 else order[:1])
        if phase.task == "one-back":
            repeats = _marks(
                length - 1,
                round((phase.repeats or 0) * length),
                *stream(phase.same_order, "repeats", block),
            )
            ordered, answers = _one_back(ordered, repeats, len(study.space.categories))
            blocks.append(Schedule(ordered, answers, np.full_like(task, UNLABELED), task))
            continue
        label = _labels(truth, shares, *stream(phase.same_order, "feedback", block))
        label = (
            np.take_along_axis(label, order, axis=1)
            if (shares > 0).any()
            else np.full_like(task, UNLABELED)
        )
        blocks.append(Schedule(ordered, truth.take(flat), label, task))
    return Schedule(*(_joined(arrays) for arrays in zip(*blocks, strict=True)))


def _order(
    plan: Plan, all_values: Floats, sizes: list[int], rng: np.random.Generator, people: int
) -> Any:
    ends = np.cumsum(sizes if plan.phase.arrange == "blocked" else [sum(sizes)])
    parts = []
    for first, end in zip([0, *ends], ends, strict=False):
        places, values = np.arange(first, end), all_values[:, first:end]
        if plan.phase.order == "shuffled":
            parts.append(
                rng.spawn(1)[0].permuted(np.broadcast_to(places, (people, len(places))), axis=1)
            )
        elif plan.phase.order == "fixed":
            parts.append(places[None])
        else:
            rank = -np.abs(values - plan.towards) if plan.phase.order == "converging" else values
            rank = -rank if plan.phase.order == "descending" else rank
            parts.append(first + rank.argsort(axis=1, kind="stable"))
    return parts[0] if len(parts) == 1 else _joined(parts)


def _marks(length: int, count: int, rng: np.random.Generator, people: int) -> Any:
    """Exactly `count` marks in each row, in random places."""
    return rng.permuted(np.broadcast_to(np.arange(length) < count, (people, length)), axis=1)


def _labels(truth: Any, shares: Floats, rng: np.random.Generator, people: int) -> Any:
    shown, some = (shares == 1)[None], (shares > 0) & (shares < 1)
    if some.any():
        shown = shown.repeat(people, axis=0)
        shown[:, some] = _marks(some.sum(), round(shares[some].sum()), rng, people)
    return np.where(shown, truth, np.int8(UNLABELED))


def _one_back(items: Floats, repeats: Any, categories: int) -> tuple[Floats, Any]:
    """A repeat takes the place of the item that was due (Gibson 2015, section 7.1)."""
    people, length = max(len(items), len(repeats)), items.shape[1]
    due = np.broadcast_to(items, (people, *items.shape[1:]))
    repeats = _joined([np.zeros((1, 1), dtype=bool), repeats], people)
    source = np.maximum.accumulate(np.where(repeats, 0, np.arange(length)), axis=1)
    shown = due[np.arange(people)[:, None], source]
    # With few distinct items some repeat by chance, which would raise the share.
    by_chance = (shown[:, 1:] == shown[:, :-1]).all(axis=2) & ~repeats[:, 1:]
    clashing = np.flatnonzero(by_chance.any(axis=1))
    waiting, everyone = due[clashing], np.arange(len(clashing))
    for trial in range(1, length if len(clashing) else 0):
        # Swap the due item with the next one that differs. At the very end, reuse an early one.
        before, repeated = shown[clashing, trial - 1], repeats[clashing, trial]
        unlike = np.roll((waiting != before[:, None]).any(axis=2), -trial, axis=1)
        other = np.where(repeated, trial, (trial + unlike.argmax(axis=1)) % length)
        taken = waiting[everyone, other]
        waiting[everyone, other] = waiting[:, trial]
        waiting[:, trial] = taken
        shown[clashing, trial] = np.where(repeated[:, None], before, taken)
    answers = (categories + ~repeats).astype(np.int8)
    answers[:, 0] = UNKNOWN
    return shown, answers
