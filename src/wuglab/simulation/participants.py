"""Simulated participants: a model goes through a study, and gives the table that people would."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.data.arrays import FROZEN, NO_RESPONSE, Flags, Floats, Integers
from wuglab.data.layout import TASKS
from wuglab.data.seeds import checked_seed, derived_seed, participant_seeds
from wuglab.data.sequences import Sequences
from wuglab.design.plans import Plan
from wuglab.design.schedule import Schedule, realise
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.learners.model import UNWANTED, Model
from wuglab.learners.response import ResponseRule
from wuglab.simulation import sliders
from wuglab.simulation.adaptive import Picker, described
from wuglab.simulation.responding import chances_after, learner_of, previous_in_turn, responses_at
from wuglab.simulation.table import TableBuilder

_CLASSIFY, _SLIDER = TASKS.index("classify"), TASKS.index("slider")
# People are taken a few at a time, so that their arrays stay in the processor's cache.
_TRIALS_AT_ONCE = 40_000


def simulate_study(
    study: Study,
    model: Model,
    participants: int | None,
    seed: int,
    probabilities: bool = False,
    own: Mapping[str, Model] | None = None,
) -> pd.DataFrame:
    """With `probabilities`, the table also has the `p_<category>` behind each response.

    `own` gives each participant a model of their own, by name.
    """
    model.require_values()
    lengths = {name: sum(plan.length for plan in plans) for name, plans in study.plans.items()}
    names = participant_names(study, participants, lengths)
    table = TableBuilder(study, sum(len(names[n]) * lengths[n] for n in names), probabilities)
    # Not the seeds that a later fit will use, or the true model would replay its own noise.
    own_seed = derived_seed(seed, "simulation")
    for condition, people in names.items():
        schedule = realise(study, condition, checked_seed(seed), len(people))
        rng = np.random.default_rng(derived_seed(seed, condition, "responses"))
        seeds, step = participant_seeds(own_seed, people), _TRIALS_AT_ONCE // lengths[condition] + 1
        adaptive = (plan for plan in study.plans[condition] if plan.phase.adaptive)
        pickers = {plan.name: Picker.of(study.space, described(study, plan)) for plan in adaptive}
        for first in range(0, len(people), step):
            some = Schedule(*(array[first : first + step] for array in schedule))
            models = [own[name] if own else model for name in people[first : first + step]]
            run = _Run(study, study.plans[condition], models, some, seeds[first : first + step])
            table.add(condition, some, *run.respond(rng.random(some.label.shape), pickers))
    return table.frame([name for people in names.values() for name in people], repr(model))


def participant_names(
    study: Study, participants: int | None, rows_each: dict[str, int]
) -> dict[str, list[str]]:
    """By condition. Under co-training an odd number is made up to whole pairs."""
    if participants is not None and (type(participants) is not int or participants < 1):
        raise InputError(f"--participants must be a whole number from 1 up, not {participants}.")
    counts = {name: participants or target for name, target in study.targets.items()}
    for name, plan in study.boards.items():
        counts[name] += counts[name] % 2 * plan.co_training
    rows = sum(counts[name] * rows_each[name] for name in counts)
    if rows > limits.ROWS:
        raise InputError(
            f"That is {rows:,} rows; the limit is {limits.ROWS:,}. Lower --participants."
        )
    digits = len(str(max(counts.values())))
    return {
        condition: [f"{condition}-{number:0{digits}}" for number in range(1, count + 1)]
        for condition, count in counts.items()
    }


@dataclass
class _Run:
    study: Study
    plans: list[Plan]
    models: list[Model]  # each person's
    schedule: Schedule
    seeds: Integers

    def spans(self) -> list[tuple[Plan, slice]]:
        ends = np.cumsum([plan.length for plan in self.plans]).tolist()
        return [(p, slice(end - p.length, end)) for p, end in zip(self.plans, ends, strict=True)]

    def respond(
        self, luck: Floats, pickers: dict[str, Picker]
    ) -> tuple[Floats, Any, Any, Flags | None]:
        """Probabilities, responses, slider values, and which trials took place if not all."""
        schedule, reached = self.schedule, None
        for plan, span in self.spans():
            for trial in range(span.start, span.stop) if plan.phase.adaptive else ():
                self._pick(pickers[plan.name], trial, trial > span.start, luck, reached)
            if plan.phase.criterion is not None:
                # No prediction looks ahead, so the blocks up to the criterion stand as they are.
                right = responses_at(self._predict(luck, reached)[0], luck) == schedule.truth
                reached = np.ones(luck.shape, dtype=bool) if reached is None else reached
                reached[:, span] = _until_criterion(plan, right[:, span], schedule.task[:, span])
        probabilities, values = self._predict(luck, reached)
        responses = responses_at(probabilities, luck)
        responses[schedule.task != _CLASSIFY] = NO_RESPONSE
        return probabilities, responses, values, reached

    def _pick(
        self, picker: Picker, trial: int, ahead: bool, luck: Floats, reached: Flags | None
    ) -> None:
        """Fills in the schedule. All but a phase's first are picked `ahead`, as when served."""
        items, truth, label, task = self.schedule
        responses = np.where(
            task == _CLASSIFY, responses_at(self._predict(luck, reached)[0], luck), -1
        )
        happened = (task != _SLIDER) & (True if reached is None else reached)
        for person, own in enumerate(happened[:, :trial]):
            shown, told, given = (each[person, :trial][own] for each in (items, label, responses))
            card = picker.options(shown, told, given, ahead)[given[-1] if ahead else -1]
            items[person, trial], truth[person, trial] = picker.items[card], picker.truth[card]
            label[person, trial] = picker.label[card]

    def _predict(self, luck: Floats, reached: Flags | None) -> tuple[Floats, Any]:
        """Each trial's probabilities, given the responses that `luck` made before it."""
        (beliefs, values), previous = self._believe(reached), None
        if any(rule.repetition for rule, _ in self.rules):
            asked = (self.schedule.task == _CLASSIFY) & (True if reached is None else reached)
            chances = partial(self._chances, beliefs)
            previous = previous_in_turn(chances, beliefs.shape[2], luck, asked)
        return self._chances(beliefs, previous), values

    @cached_property
    def rules(self) -> list[tuple[ResponseRule, slice]]:
        alike = _stretches(self.models, id)
        return [(model.response_rule(self.study.space), people) for model, people in alike]

    def _chances(self, beliefs: Floats, previous: Any = None) -> Floats:
        if len(self.rules) == 1:
            return chances_after(self.rules[0][0], beliefs, previous)
        by_person = isinstance(previous, np.ndarray)
        return np.concatenate(
            [
                chances_after(rule, beliefs[people], previous[people] if by_person else previous)
                for rule, people in self.rules
            ]
        )

    def _believe(self, reached: Flags | None) -> tuple[Floats, Any]:
        """A slider is read from frozen probes, put into the sequence at its place."""
        space, (items, _, labels, task) = self.study.space, self.schedule
        people, length = labels.shape
        labels = labels.astype(np.int64)
        if reached is not None:
            labels[~reached] = FROZEN
        judged = [(plan, span) for plan, span in self.spans() if plan.phase.task == "slider"]
        if not judged:
            return self._run(items, labels, UNWANTED), np.nan

        # Sliders in a row, along one feature, read the same probes.
        taught = np.cumsum(task[0] != _SLIDER)
        readings = list(dict.fromkeys((taught[span.start], plan.feature) for plan, span in judged))
        places = np.repeat([place for place, _ in readings], sliders.PROBES)
        probes = np.vstack([space.along(feature, sliders.PROBES) for _, feature in readings])
        real = task[0] != _SLIDER
        items = np.insert(items[:, real], places, probes, axis=1)
        labels = np.insert(labels[:, real], places, FROZEN, axis=1)
        densities = np.empty(labels.shape)
        believed = self._run(items, labels, densities)
        is_probe = np.insert(np.zeros(real.sum(), dtype=bool), places, True)
        beliefs = np.full((people, length, believed.shape[2]), np.nan)
        beliefs[:, real] = believed[:, ~is_probe]

        values = np.full((people, length), np.nan)
        lapses = np.array([[model.lapse] for model in self.models])
        for plan, span in judged:
            columns = np.flatnonzero(is_probe).reshape(-1, sliders.PROBES)
            columns = columns[readings.index((taught[span.start], plan.feature))]
            x, choice = items[0, columns, plan.feature], self._chances(believed[:, columns])
            judge, read = plan.phase.judge or "", (x, choice, densities[:, columns])
            questions = [plan.asked] if judge == "boundary" else [[one] for one in plan.asked]
            for column, asked in enumerate(questions, span.start):
                values[:, column] = sliders.setting(judge, asked, *read, lapses)
        return beliefs, values

    def _run(self, items: Floats, labels: Integers, densities: Floats) -> Floats:
        """People who differ only in their response rule go through one learner together."""
        space, length = self.study.space, labels.shape[1]
        beliefs = np.empty((*labels.shape, len(space.categories)))
        for model, people in _stretches(self.models, learner_of):
            told = labels[people].ravel()
            flat = np.ascontiguousarray(items[people]).reshape(len(told), -1)
            sequences = Sequences(space, flat, told, np.arange(0, len(told) + 1, length))
            own = model.beliefs(sequences, self.seeds[people], densities[people].reshape(-1))
            beliefs[people] = own.reshape(-1, *beliefs.shape[1:])
        return beliefs


def _stretches(models: list[Model], key: Callable[[Model], Any]) -> Iterator[tuple[Model, slice]]:
    """Neighbours that are alike by `key`: the first one's model, and their places."""
    first = 0
    for _, alike in groupby(models, key):
        end = first + len(list(alike))
        yield models[first], slice(first, end)
        first = end


def _until_criterion(plan: Plan, right: Flags, task: Any) -> Flags:
    assert plan.phase.criterion is not None
    shape, needed = (len(right), plan.phase.blocks, -1), plan.phase.criterion.blocks
    asked = (task == _CLASSIFY).reshape(shape)
    passed = (right.reshape(shape) & asked).sum(2) / asked.sum(2) >= plan.phase.criterion.accuracy
    met: Any = np.lib.stride_tricks.sliding_window_view(passed, needed, axis=1).all(axis=2)
    blocks = np.where(met.any(axis=1), met.argmax(axis=1) + needed, plan.phase.blocks)
    return np.arange(plan.length) < blocks[:, None] * plan.block_length
