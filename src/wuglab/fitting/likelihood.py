"""The likelihood of some participants' responses, as a function of a point in the unit cube."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.fitting.ascent import Peak, ascend
from wuglab.fitting.coordinates import Coordinates
from wuglab.fitting.surface import Measure
from wuglab.learners.response import log_with_lapse
from wuglab.learners.runs import beliefs_by_run

# Reported scores use the draws of seeds below this one, and searches use the rest.
FINAL_DRAWS = 8


@dataclass(frozen=True)
class People:
    """Participants' trials and responses. Each has at least one scored trial."""

    sequences: Sequences
    responses: Integers
    seeds: Integers

    def __len__(self) -> int:
        return len(self.seeds)

    def __getstate__(self) -> dict[str, Any]:
        return {"sequences": self.sequences, "responses": self.responses, "seeds": self.seeds}

    def only(self, people: Integers) -> "People":
        rows = self.sequences.rows_of(people)
        return People(self.sequences.of(people), self.responses[rows], self.seeds[people])

    @cached_property
    def scored(self) -> Integers:
        return np.flatnonzero(self.responses >= 0)

    @cached_property
    def chosen(self) -> Integers:
        """Where the given responses lie in a flattened (trials, categories) array."""
        return self.scored * len(self.sequences.space.categories) + self.responses[self.scored]

    @cached_property
    def first_scored(self) -> Integers:
        return np.searchsorted(self.scored, self.sequences.starts[:-1])

    @property
    def scored_counts(self) -> Integers:
        return np.diff(self.first_scored, append=len(self.scored))

    def totals(self, by_trial: Floats) -> Floats:
        return np.add.reduceat(by_trial, self.first_scored)

    def log_probabilities(self, chosen: Floats, lapse: float = 0.0) -> Floats:
        logs = np.empty(len(chosen))
        log_with_lapse(chosen, lapse, len(self.sequences.space.categories), logs)
        return logs

    def response_means(self) -> Floats:
        """The mean item behind each response: a first guess at prior knowledge."""
        space = self.sequences.space
        centred = np.nan_to_num(self.sequences.items - space.middle)
        given = self.responses == np.arange(len(space.categories))[:, None]
        means: Floats = given @ centred / given.sum(axis=1, keepdims=True).clip(1)
        return space.middle + means


@dataclass
class Likelihood:
    coordinates: Coordinates
    people: People
    repeats: int = 1  # of a stochastic model's runs, to average over
    precision = 0.02
    _last: tuple[Any, list[Floats]] = field(default=(None, []), init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {"coordinates": self.coordinates, "people": self.people, "repeats": self.repeats}

    def only(self, people: Integers) -> "Likelihood":
        return replace(self, people=self.people.only(people))

    def by_trial(self, point: Floats, draw: int = FINAL_DRAWS) -> Floats:
        """The learner runs again only if its own parameters, or the draw of seeds, changed."""
        model, people = self.coordinates.model_at(point), self.people
        learner = point[: self.coordinates.learner_axes].tobytes(), draw
        last = self._last
        if learner != last[0]:
            runs = self.repeats * model.runs_to_average
            last = learner, beliefs_by_run(model, people.sequences, people.seeds, draw, runs)
            self._last = last
        rule = model.response_rule(people.sequences.space)
        chosen = [rule.before_lapse(beliefs).take(people.chosen) for beliefs in last[1]]
        mean = chosen[0] if len(chosen) == 1 else np.mean(chosen, axis=0)
        return people.log_probabilities(mean, rule.lapse)

    def by_person(self, point: Floats, draw: int = FINAL_DRAWS) -> Floats:
        return self.people.totals(self.by_trial(point, draw))

    def height(self, point: Floats) -> float:
        return float(self.by_trial(point).sum())

    def measure(self, point: Floats) -> Measure:
        return Measure(self.by_person(point))

    def climb(self, start: Floats, held: int | None = None, near: Peak | None = None) -> Peak:
        return ascend(self.by_trial, start, held, gain=1e-4 if held is None else 2e-3)
