"""What models expect of a condition's participants, without sampling their responses."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wuglab.data.arrays import FROZEN, NO_RESPONSE, Flags, Floats, Integers
from wuglab.data.layout import TASKS
from wuglab.data.seeds import derived_seed
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.design.schedule import Schedule, realise
from wuglab.design.study import Study
from wuglab.simulation.responding import (
    chances_after,
    expected_chances,
    learner_of,
    previous_in_turn,
    responses_at,
)
from wuglab.simulation.sliders import PROBES, central_crossing

SURE = 1e-12  # no response is held to be less likely

Run = tuple[Any, object]  # a model, and what names its seeds


@dataclass
class Forecaster:
    """Arrays are (people, trials), without sliders. A phase with a criterion is there in full."""

    space: Space
    schedule: Schedule
    phases: Any  # each trial's
    seed: int
    _beliefs: dict[Any, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, condition: str, seed: int, people: int) -> "Forecaster":
        schedule, plans = realise(study, condition, seed, people), study.plans[condition]
        phases = np.repeat([plan.name for plan in plans], [plan.length for plan in plans])
        real = schedule.task[0] != TASKS.index("slider")
        return cls(study.space, Schedule(*(each[:, real] for each in schedule)), phases[real], seed)

    @property
    def classified(self) -> Flags:
        return self.schedule.task == TASKS.index("classify")

    def chances(self, model: Any, run: object = 0) -> Floats:
        """(people, trials, categories), averaged over whatever was said before."""
        rule = model.response_rule(self.space)
        return expected_chances(rule, self.beliefs(model, run), self.classified)

    def beliefs(self, model: Any, run: object = 0) -> Floats:
        """(people, trials, categories). Each `run` of a stochastic model has seeds of its own."""
        kind, values = learner_of(model)
        key = kind, repr(values), run if model.stochastic else None
        if key not in self._beliefs:
            self._beliefs[key] = self._run(model, self.schedule.items, self.schedule.label, run)
        return self._beliefs[key]

    def heights_in_turn(
        self, makers: list[Run], judges: list[Run], scored: Flags, luck: Floats
    ) -> Floats:
        """Log likelihoods, (people, makers * responders, judges), where responses are repeated.

        `luck` is (people, makers, responders, trials). Each response depends on the one before.
        """
        (people, _, responders, trials), count = luck.shape, len(self.space.categories)
        asked, states = self.classified.repeat(responders, axis=0), (*range(count), NO_RESPONSE)
        cells = []
        for place, (model, run) in enumerate(makers):
            beliefs = self.beliefs(model, run).repeat(responders, axis=0)
            chances = partial(chances_after, model.response_rule(self.space), beliefs)
            own = luck[:, place].reshape(-1, trials)
            previous = previous_in_turn(chances, count, own, asked)
            cell = previous % len(states) * count + responses_at(chances(previous), own)
            cells.append(cell.reshape(people, responders, trials))
        places = np.concatenate(cells, axis=1).swapaxes(1, 2)  # (people, trials, responders)
        heights = []
        for model, run in judges:
            rule, beliefs = model.response_rule(self.space), self.beliefs(model, run)
            each = np.concatenate([chances_after(rule, beliefs, state) for state in states], 2)
            logs = np.log(each.clip(SURE)) * scored[..., None]
            heights.append(np.take_along_axis(logs, places, axis=2).sum(axis=1))
        return np.stack(heights, axis=-1)

    def after(self, model: Any, probes: Floats, order: Integers | None = None) -> Floats:
        """(people, probes, categories) beliefs, after all the trials or those in `order`."""
        items, labels = self.schedule.items, self.schedule.label
        if order is not None:
            people = np.arange(len(items))[:, None]
            items, labels = items[people, order], labels[people, order]
        items = np.concatenate([items, np.broadcast_to(probes, (len(items), *probes.shape))], 1)
        labels = np.hstack([labels, np.full((len(items), len(probes)), FROZEN)])
        return self._run(model, items, labels, 0)[:, -len(probes) :]

    def _run(self, model: Any, items: Floats, labels: Any, run: object) -> Floats:
        everyone, length = labels.shape
        alike = not model.stochastic and (items == items[0]).all() and (labels == labels[0]).all()
        people = 1 if alike else everyone
        sequences = Sequences(
            self.space,
            np.ascontiguousarray(items[:people]).reshape(people * length, -1),
            labels[:people].astype(np.int64).ravel(),
            length * np.arange(people + 1),
        )
        rng = np.random.default_rng(derived_seed(self.seed, "learners", run))
        beliefs = model.beliefs(sequences, rng.integers(2**62, size=people))
        return np.broadcast_to(
            beliefs.reshape(people, length, -1), (everyone, length, beliefs.shape[1])
        )


def boundary_probes(space: Space) -> Floats:
    return space.along(0, PROBES)


def boundaries(x: Floats, beliefs: Floats, rising: bool = True) -> Floats:
    """Each person's most central. With none in range, it is at the end past which it would lie."""
    lead = beliefs[..., 1] - beliefs[..., 0]
    beyond = np.where((lead.mean(axis=1) > 0) == rising, x[0], x[-1])
    found = central_crossing(x, lead)
    return np.where(np.isnan(found), beyond, found)
