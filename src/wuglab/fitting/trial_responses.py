"""Responses to trials, as fitting takes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.data.trial_records import TrialRecords
from wuglab.fitting.responses import FINAL_DRAWS, Scores
from wuglab.learners.model import Model, Values
from wuglab.learners.response import SMALLEST_PROBABILITY
from wuglab.learners.runs import among, beliefs_by_run, seeds_of_run, values_among
from wuglab.simulation.responding import responses_at

Run = list[Floats]  # the beliefs in each of the records' parts


@dataclass(frozen=True)
class People:
    """Participants' trials and responses."""

    records: TrialRecords
    seeds: Integers
    unit = "trial"
    weights = 1.0

    def __len__(self) -> int:
        return len(self.seeds)

    def __getstate__(self) -> dict[str, Any]:
        return {"records": self.records, "seeds": self.seeds}

    @property
    def sequences(self) -> Sequences:
        return self.records.sequences

    @property
    def responses(self) -> Integers:
        return self.records.responses

    @property
    def space(self) -> Space:
        return self.sequences.space

    @property
    def size(self) -> int:
        return len(self.responses)

    @property
    def guessing(self) -> Floats:
        return -self.totals(np.log(self.records.choices[self.scored]))

    def rows_of(self, people: Integers) -> Integers:
        return self.sequences.rows_of(people)

    def only(self, people: Integers) -> "People":
        return People(self.records.of(people), self.seeds[people])

    @cached_property
    def scored(self) -> Integers:
        return np.flatnonzero(self.responses >= 0)

    @cached_property
    def chosen(self) -> Integers:
        return self.scored * len(self.space.categories) + self.responses[self.scored]

    @cached_property
    def first_scored(self) -> Integers:
        return np.searchsorted(self.scored, self.sequences.starts[:-1])

    @property
    def scored_counts(self) -> Integers:
        return np.diff(self.first_scored, append=len(self.scored))

    def totals(self, by_response: Floats) -> Floats:
        return np.add.reduceat(by_response, self.first_scored)

    def response_means(self) -> Floats:
        space = self.sequences.space
        centred = np.nan_to_num(self.sequences.items - space.middle)
        given = self.responses == np.arange(len(space.categories))[:, None]
        means: Floats = given @ centred / given.sum(axis=1, keepdims=True).clip(1)
        return space.middle + means

    def is_noisy(self, model: Model) -> bool:
        return model.stochastic

    def is_smooth(self, model: Model) -> bool:
        return model.smooth

    def probe(self, model: Model) -> Floats:
        return self.by_row(self._runs(model, 0, 1)[0])[self.scored]

    def runs(self, model: Model, draw: int, repeats: int = 1) -> list[Run]:
        return self._runs(model, draw, repeats * model.runs_to_average)

    def _runs(self, model: Model, draw: int, count: int) -> list[Run]:
        by_part = [
            beliefs_by_run(own, part.sequences, part.seeds(self.seeds), draw, count)
            for part in self.records.parts
            for own in [among(model, self.space, part.categories)]
        ]
        return [list(run) for run in zip(*by_part, strict=True)]

    def by_row(self, by_part: list[Floats]) -> Floats:
        """The parts' arrays as one of (rows, categories), with 0 for what was not offered."""
        shape = self.size, len(self.space.categories)
        if by_part[0].shape == shape:
            return by_part[0]
        whole = np.zeros(shape)
        for part, own in zip(self.records.parts, by_part, strict=True):
            whole[np.ix_(part.rows, part.categories)] = own
        return whole

    def _responding(self, model: Model, runs: list[Run]) -> Floats:
        """Response probabilities by row, averaged over the runs."""
        by_part = []
        for place, part in enumerate(self.records.parts):
            rule = among(model, self.space, part.categories).response_rule(part.sequences.space)
            chances = [rule.apply(run[place], part.previous) for run in runs]
            by_part.append(chances[0] if len(runs) == 1 else np.mean(chances, axis=0))
        return self.by_row(by_part)

    def logs(self, model: Model, runs: list[Run]) -> Floats:
        return np.log(self._responding(model, runs).take(self.chosen) + SMALLEST_PROBABILITY)

    def many_totals(self, model: Model, values: Values, draw: int) -> Floats:
        """(participants, values): log likelihoods under one run each, all values side by side."""
        totals = np.zeros((len(self), len(next(iter(values.values())))))
        for part in self.records.parts:
            own, seeds = among(model, self.space, part.categories), part.seeds(self.seeds)
            by_problem = own.many_likelihoods(
                values_among(model, values, part.categories),
                part.sequences,
                seeds_of_run(seeds, draw, 0),
                part.responses,
                part.previous,
            )
            owners, firsts = np.unique(part.owners, return_index=True)
            totals[owners] += np.add.reduceat(by_problem, firsts)
        return totals

    @property
    def asked(self) -> Integers:
        """How many responses each row has."""
        return (self.responses >= 0).astype(np.int64)

    def probabilities(self, model: Any, draw: int) -> Floats:
        """By row, with one run for each participant, as a person has."""
        return self._responding(model, self._runs(model, draw, 1))

    def simulated(self, probabilities: Floats, rng: np.random.Generator) -> Floats:
        """(rows, categories): how often each response is given."""
        given = responses_at(probabilities, rng.random(len(probabilities)))
        return np.eye(probabilities.shape[1]).take(given, axis=0)

    def score(self, model: Model) -> tuple[Scores, Floats]:
        draws = FINAL_DRAWS if model.stochastic else 1
        total, chosen = np.zeros(1), []
        for draw in range(draws):
            probabilities = self._responding(model, self.runs(model, draw))
            total = total + probabilities
            chosen.append(probabilities.take(self.chosen))
        means = [np.mean(chosen, axis=0)]
        if model.stochastic:
            means += [np.delete(chosen, draw, axis=0).mean(axis=0) for draw in range(draws)]
        rows = [self.totals(np.log(mean + SMALLEST_PROBABILITY)) for mean in means]
        return Scores(np.array(rows)), total / draws
