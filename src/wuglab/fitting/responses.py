"""What fitting needs from participants' responses, whether to trials or to boards."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.space import Space

# Reported scores use the draws of seeds below this one, and searches use the rest.
FINAL_DRAWS = 8


class Scores(NamedTuple):
    """Each participant's log likelihood. A stochastic model has further rows, each without one
    draw of seeds, from which the jackknife gives the Monte Carlo error."""

    rows: Floats
    shared_seeds: bool = False

    @property
    def values(self) -> Floats:
        return self.rows[0]

    @property
    def monte_carlo_error(self) -> float:
        """The standard error of the total."""
        left_out = self.rows[1:].sum(axis=1) if self.shared_seeds else self.rows[1:]
        draws = len(left_out)
        return float(np.sqrt((draws - 1) * left_out.var(axis=0).sum())) if draws else 0.0


class Responses(Protocol):
    """Every participant has at least one scored response. Models are of the kind that suits."""

    @property
    def unit(self) -> str:
        """What one response is to."""

    @property
    def space(self) -> Space: ...

    @property
    def size(self) -> int:
        """The rows of data, scored or not."""

    @property
    def chosen(self) -> Integers:
        """Where the given responses lie in the flattened probabilities from `score`."""

    @property
    def weights(self) -> Floats | float:
        """How many responses each of the `logs` stands for."""

    @property
    def scored_counts(self) -> Integers: ...

    @property
    def guessing(self) -> Floats:
        """Each participant's log likelihood, if every response were a guess."""

    def __len__(self) -> int: ...

    def only(self, people: Integers) -> Self: ...

    def rows_of(self, people: Integers) -> Integers:
        """The rows that `only` keeps, in its order."""

    def totals(self, by_response: Floats) -> Floats: ...

    def response_means(self) -> Floats:
        """The mean item behind each response: a first guess at prior knowledge."""

    def is_noisy(self, model: Any) -> bool:
        """Whether `runs` differ from draw to draw."""

    def is_smooth(self, model: Any) -> bool: ...

    def probe(self, model: Any) -> Floats:
        """Numbers that change whenever the learner's predictions do."""

    def runs(self, model: Any, draw: int, repeats: int) -> Any:
        """The part of a search's work that does not depend on the response rule."""

    def logs(self, model: Any, runs: Any) -> Floats:
        """Each scored response's log probability, times its weight."""

    def score(self, model: Any) -> tuple[Scores, Floats]:
        """Full-size runs, on seeds that no search has used, and their probabilities by row."""
