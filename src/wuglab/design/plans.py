"""One condition's phase, with the condition's changes merged in and everything checked."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wuglab import limits
from wuglab.data.space import Space
from wuglab.design.format import Adaptive, Items, Phase
from wuglab.design.items import ItemSet, item_set
from wuglab.design.mistakes import Keys, MistakeError, place_of
from wuglab.design.truth import Rule, extent, feature_place, is_numeric

_WITH_ITEMS = {"task", "items", "order", "same_order", "arrange", "feature", "towards", "blocks"}
_KEYS_OF_TASK = {
    "classify": {*_WITH_ITEMS, "feedback", "criterion", "deadline_ms", "adaptive"},
    "observe": _WITH_ITEMS,
    "one-back": {*_WITH_ITEMS, "feedback", "repeats", "deadline_ms"},
    "slider": {"task", "judge", "categories", "feature"},
}


@dataclass(frozen=True)
class Plan:
    name: str
    phase: Phase
    keys: Callable[[str], Keys]  # where a key of this phase was written
    feature: int
    sets: list[tuple[Items, ItemSet]]
    towards: float = 0.0
    asked: tuple[int, ...] = ()  # a slider's categories

    @property
    def block_length(self) -> int:
        if self.phase.task == "slider":
            return 1 if self.phase.judge == "boundary" else len(self.asked)
        if self.phase.adaptive:
            return self.phase.adaptive.trials
        return sum(spec.repeat * found.count for spec, found in self.sets)

    @property
    def length(self) -> int:
        return self.block_length * self.phase.blocks

    @property
    def fewest_classified(self) -> int:
        """By someone who finishes the phase."""
        if self.phase.adaptive:
            return self.length
        asked = (s.repeat * found.count for s, found in self.sets if self.task_of(s) == "classify")
        return sum(asked) * (self.phase.criterion or self.phase).blocks

    def task_of(self, spec: Items) -> str:
        return spec.task or self.phase.task

    def feedback_of(self, spec: Items) -> float:
        """The share of these items' trials that end with the right answer."""
        if self.task_of(spec) == "observe":
            return 1.0
        return float(self.phase.feedback if spec.feedback is None else spec.feedback)


def plan_phase(
    name: str,
    base: Phase,
    condition: str,
    changes: Phase,
    space: Space,
    rule: Rule | None,
    folder: Path,
) -> Plan:
    changed = changes.model_fields_set

    def keys(key: str) -> Keys:
        own = key in changed or (bool(changed) and key not in base.model_fields_set)
        return (*(("conditions", condition) if own else ()), "phases", name, key)

    phase = base.model_copy(update={key: getattr(changes, key) for key in changed})
    # A condition that changes the task leaves behind the keys that only the old task had.
    stray = phase.model_fields_set - _KEYS_OF_TASK[phase.task] - {"instructions", "practice"}
    for key in sorted(stray & changed if "task" in changed else stray):
        raise MistakeError(keys(key), f"it has no effect in a {phase.task} phase. Leave it out.")
    if "order" in changed and "towards" not in changed and phase.order != "converging":
        stray.add("towards")
    phase = phase.model_copy(update={key: Phase.model_fields[key].default for key in stray})
    feature = feature_place(phase.feature, space, keys("feature"))
    if phase.task == "slider":
        return Plan(name, phase, keys, feature, [], asked=_asked(phase, space, feature, keys))
    if phase.items is None:
        raise MistakeError(keys("items"), f"this phase has no items in the condition {condition}.")
    sets = [
        (spec, item_set(spec, space, folder, (*keys("items"), number)))
        for number, spec in enumerate(phase.items)
    ]
    plan = Plan(name, phase, keys, feature, sets, _towards(phase, space, rule, feature, keys))
    (_check_one_back if phase.task == "one-back" else _check_categories)(plan, rule)
    if phase.adaptive:
        _check_adaptive(plan, phase.adaptive, rule)
    if "feedback" in phase.model_fields_set and phase.task == "classify":
        _check_feedback(plan, inherited="feedback" in changed and "items" not in changed)
    return plan


def _asked(
    phase: Phase, space: Space, feature: int, keys: Callable[[str], Keys]
) -> tuple[int, ...]:
    if phase.judge is None:
        raise MistakeError(keys("judge"), 'add judge = "boundary", "typical" or "remembered".')
    if space.features[feature].levels:
        raise MistakeError(keys("feature"), "a slider needs a continuous feature.")
    names = phase.categories or space.categories
    asked = tuple(
        place_of(name, space.categories, keys("categories"), "category") for name in names
    )
    if len(set(asked)) < len(asked):
        raise MistakeError(keys("categories"), "name each category once.")
    if phase.judge == "boundary" and len(asked) != 2:
        raise MistakeError(keys("categories"), "a boundary lies between two categories. Name them.")
    return asked


def _towards(
    phase: Phase, space: Space, rule: Rule | None, feature: int, keys: Callable[[str], Keys]
) -> float:
    if phase.towards is not None:
        if phase.order != "converging":
            raise MistakeError(keys("towards"), 'it needs order = "converging".')
        along = space.features[feature]
        if not (is_numeric(along) and extent(along)[0] <= phase.towards <= extent(along)[1]):
            raise MistakeError(keys("towards"), f"it is outside the space ({along}).")
        return phase.towards
    if phase.order != "converging":
        return 0.0
    if rule is None or len(rule.cuts) != 1 or rule.feature != feature:
        raise MistakeError(keys("order"), "say where it converges, as in towards = 0.5.")
    return float(rule.cuts[0])


def _check_one_back(plan: Plan, _rule: Rule | None) -> None:
    phase, length = plan.phase, plan.block_length
    if phase.repeats is None:
        raise MistakeError(plan.keys("repeats"), "add the share of repeats, as in repeats = 0.4.")
    if round(phase.repeats * length) >= length:
        raise MistakeError(plan.keys("repeats"), "the first trial cannot be a repeat. Lower it.")
    if phase.repeats and not round(phase.repeats * length):
        raise MistakeError(plan.keys("repeats"), f"of {length} trials, that share rounds to none.")
    if phase.feedback not in (0, 1):
        raise MistakeError(plan.keys("feedback"), "in a one-back phase it is true or false.")
    for number, (spec, _) in enumerate(plan.sets):
        for key in spec.model_fields_set & {"task", "feedback", "category"}:
            problem = "it has no effect in a one-back phase. Leave it out."
            raise MistakeError((*plan.keys("items"), number, key), problem)
    rng = np.random.default_rng(0)
    sample = np.vstack(
        [found.draw(rng, 1)[0][0].repeat(spec.repeat, 0) for spec, found in plan.sets]
    )
    most = np.unique(sample, axis=0, return_counts=True)[1].max()
    if length < 2 or 2 * most > length + 1:
        problem = "one item is over half of them, so it would repeat more often than repeats says."
        raise MistakeError(plan.keys("items"), problem)
    if most > 1 and (phase.order, phase.arrange) != ("shuffled", "interleaved"):
        problem = "equal items must be kept apart, so they need a shuffled, interleaved order."
        raise MistakeError(plan.keys("items"), problem)


def _check_adaptive(plan: Plan, adaptive: Adaptive, rule: Rule | None) -> None:
    problem, phase = "it has no effect in an adaptive phase. Leave it out.", plan.phase
    for key in sorted(
        phase.model_fields_set & {*_WITH_ITEMS, "criterion", "practice"} - {"task", "items"}
    ):
        raise MistakeError(plan.keys(key), problem)
    for number, (spec, found) in enumerate(plan.sets):
        for key in sorted(spec.model_fields_set & {"task", "feedback", "repeat", "draw"}):
            raise MistakeError((*plan.keys("items"), number, key), problem)
        if adaptive.goal == "teach" and not (rule or found.names_all):
            raise MistakeError(plan.keys("items"), "to teach, these items need categories.")
    if phase.feedback not in (0, 1):
        raise MistakeError(plan.keys("feedback"), "in an adaptive phase it is true or false.")
    if not 2 <= sum(found.count for _, found in plan.sets) <= limits.ADAPTIVE_ITEMS:
        raise MistakeError(plan.keys("items"), f"give 2 to {limits.ADAPTIVE_ITEMS} to pick from.")
    if len(set(adaptive.models)) < 1 + (adaptive.goal == "discriminate"):
        raise MistakeError((*plan.keys("adaptive"), "models"), "to discriminate, give two or more.")


def _check_feedback(plan: Plan, inherited: bool) -> None:
    own = [spec.feedback is not None for spec, _ in plan.sets if plan.task_of(spec) == "classify"]
    if any(own) if inherited else all(own):
        problem = "the items have feedback of their own, which would overrule it. Change theirs."
        raise MistakeError(plan.keys("feedback"), problem)
    shared = [s.repeat * found.count for s, found in plan.sets if 0 < plan.feedback_of(s) < 1]
    if shared and not 0 < round(sum(shared) * plan.phase.feedback) < sum(shared):
        problem = f"of {sum(shared)} trials in a block, that share rounds to none or all."
        raise MistakeError(plan.keys("feedback"), problem)


def _check_categories(plan: Plan, rule: Rule | None) -> None:
    for number, (spec, found) in enumerate(plan.sets):
        keys = (*plan.keys("items"), number)
        if plan.task_of(spec) == "observe" and spec.feedback is not None:
            raise MistakeError((*keys, "feedback"), "an observed item always shows its label.")
        needed = plan.feedback_of(spec) or plan.phase.criterion
        if needed and not found.names_all and rule is None:
            raise MistakeError(
                keys,
                "these items need categories, for their labels or the criterion. Add category = "
                "... to them, or a [truth] table to the study.",
            )
    criterion = plan.phase.criterion
    if criterion is not None:
        if criterion.blocks >= plan.phase.blocks:
            problem = f"set blocks to the most that anyone gets, which is above {criterion.blocks}."
            raise MistakeError(plan.keys("criterion"), problem)
        if all(plan.task_of(spec) != "classify" for spec, _ in plan.sets):
            raise MistakeError(plan.keys("criterion"), "it needs items that are classified.")
