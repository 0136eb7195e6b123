"""Choice counts, as fitting takes them.

Counts do not record the order of training. So a model is trained in several orders, is then probed
with frozen trials, and predicts the mean over the orders.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.fitting.responses import FINAL_DRAWS, Scores
from wuglab.learners.model import Model
from wuglab.learners.response import SMALLEST_PROBABILITY
from wuglab.learners.runs import beliefs_by_run

ORDERS = 4 * FINAL_DRAWS


@dataclass(frozen=True)
class Tallies:
    """A row is an item, and a "participant" may be a whole condition."""

    sequences: Sequences  # `ORDERS` for each participant, each ending in a probe for each row
    seeds: Integers  # one a sequence
    given: Floats  # (rows, categories)
    starts: Integers  # of each participant's rows
    unit = "trial"

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def space(self) -> Space:
        return self.sequences.space

    @property
    def size(self) -> int:
        return len(self.sequences.labels)

    @property
    def guessing(self) -> Floats:
        return -self.scored_counts * np.log(len(self.space.categories))

    @cached_property
    def _owners(self) -> Integers:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def _probes(self) -> Integers:
        """(orders, rows): places in the sequences."""
        ends = self.sequences.starts[1:].reshape(-1, ORDERS).T - self.starts[1:]
        return ends[:, self._owners] + np.arange(len(self.given))

    def rows_of(self, people: Integers) -> Integers:
        return np.concatenate([np.arange(*self.starts[one : one + 2]) for one in people])

    def only(self, people: Integers) -> "Tallies":
        own = (people[:, None] * ORDERS + np.arange(ORDERS)).ravel()
        starts = np.append(0, np.diff(self.starts)[people].cumsum())
        return Tallies(
            self.sequences.of(own), self.seeds[own], self.given[self.rows_of(people)], starts
        )

    @cached_property
    def chosen(self) -> Integers:
        return np.flatnonzero(self.given)

    @cached_property
    def weights(self) -> Floats:
        return self.given.take(self.chosen)

    @property
    def asked(self) -> Integers:
        return self.given.sum(axis=1).astype(np.int64)

    @property
    def scored_counts(self) -> Integers:
        return np.add.reduceat(self.asked, self.starts[:-1])

    def totals(self, by_response: Floats) -> Floats:
        owners = self._owners[self.chosen // self.given.shape[1]]
        return np.bincount(owners, by_response, len(self)).astype(float)

    def response_means(self) -> Floats:
        centred = self.sequences.items[self._probes[0]] - self.space.middle
        return self.space.middle + self.given.T @ centred / self.given.sum(axis=0).clip(1)[:, None]

    def is_noisy(self, model: Model) -> bool:
        return model.stochastic

    def is_smooth(self, model: Model) -> bool:
        return model.smooth

    def probe(self, model: Model) -> Floats:
        return self.runs(model, 0)[..., self.asked > 0, :]

    def runs(self, model: Model, draw: int, repeats: int = 1) -> Floats:
        """(runs, orders, rows, categories). Each order has a seed of its own."""
        runs = beliefs_by_run(model, self.sequences, self.seeds, draw, repeats)
        return np.array([beliefs[self._probes] for beliefs in runs])

    def _by_order(self, model: Model, runs: Floats) -> Floats:
        flat = runs.reshape(-1, runs.shape[-1])
        return model.response_rule(self.space).apply(flat).reshape(runs.shape).mean(axis=0)

    def _logs(self, probabilities: Floats) -> Floats:
        return self.weights * np.log(probabilities.take(self.chosen) + SMALLEST_PROBABILITY)

    def logs(self, model: Model, runs: Floats) -> Floats:
        return self._logs(self._by_order(model, runs).mean(axis=0))

    def probabilities(self, model: Any, draw: int) -> Floats:
        return self._by_order(model, self.runs(model, draw)).mean(axis=0)

    def simulated(self, probabilities: Floats, rng: np.random.Generator) -> Floats:
        return rng.multinomial(self.asked, probabilities.clip(0, 1)).astype(float)

    def score(self, model: Model) -> tuple[Scores, Floats]:
        """The Monte Carlo error is that of the orders, and of a stochastic model's seeds."""
        runs = self.runs(model, 0, FINAL_DRAWS if model.stochastic else 1)
        parts = self._by_order(model, runs).reshape(FINAL_DRAWS, -1, *self.given.shape).mean(axis=1)
        means = [parts.mean(axis=0)]
        if model.stochastic or np.ptp(parts, axis=0).max() > 1e-9:
            means += [np.delete(parts, part, axis=0).mean(axis=0) for part in range(FINAL_DRAWS)]
        rows = np.array([self.totals(self._logs(mean)) for mean in means])
        return Scores(rows, shared_seeds=True), means[0]
