"""What the GCM and its prototype twin share: a distance in which each feature has a weight."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.layout import Layout
from wuglab.learners.online.compiled import require_ordered_features
from wuglab.learners.online.distance import Distance, distance_of
from wuglab.learners.online.prior import prior_count_parameter
from wuglab.learners.online.self_training import Supervised
from wuglab.learners.parameters import FIT, parameter
from wuglab.learners.vector_math import LN_2, LOG2_E

_USUAL, _LEAST, _MOST = 5.0, 0.05, 200.0  # sensitivities, per range


class AttentionWeighted(Supervised):
    #: Like `advance`, with a row for each trial that has the beliefs, and then for each category
    #: and feature the fall in log2 similarity as the log of that feature's own term rises.
    differentiate: ClassVar[Callable[..., int]]

    sensitivity: Any = parameter(
        _USUAL,
        "c: how fast similarity falls with distance",
        search=(_LEAST, _MOST),
        log=True,
        unit="sensitivity",
    )
    attention: Any = parameter(
        1.0,
        "w: each feature's weight in the distance; they are scaled to sum to 1",
        search=(0.001, 1000),
        log=True,
        allowed=(0, 1e100),
        unit="attention",
    )
    metric: float = parameter(
        1.0, "r: 1 is city-block and 2 Euclidean", search=(1, 4), fit=False, allowed=(0.5, 10)
    )
    similarity: str = parameter(
        "exponential", "exp(-c d), or exp(-c d^2)", choices=("exponential", "gaussian")
    )
    decay: float = parameter(
        0.0,
        "a memory's strength is exp(-decay * trials since)",
        search=(0, 2),
        log=True,
        fit=False,
        allowed=(0, 100),
    )
    prior_count: float = prior_count_parameter()

    @property
    def _power(self) -> float:
        return 2.0 if self.similarity == "gaussian" else 1.0

    def redeclared(self) -> dict[str, dict[str, Any]]:
        # The metric only centres the search ranges, so any will do for one that is fitted.
        powers = 1.0 if self.given.get("metric") == FIT else self.metric, self._power
        usual, least, most = (value**self._power for value in (_USUAL, _LEAST, _MOST))
        return {
            "sensitivity": {"powers": powers, "default": usual, "search": (least, most)},
            "attention": {"powers": powers},
        }

    def unused(self) -> dict[str, str]:
        return super().unused() | self.without_knowledge("prior_count")

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def _shares(self, attention: Floats) -> Floats:
        total = attention.sum(axis=-1, keepdims=True)
        if not total.all():
            raise InputError(f"{self.name}: attention needs a weight above 0.")
        return attention / total

    def distance(self, layout: Layout) -> Distance:
        shares = self._shares(layout.values("attention"))
        # With one feature every metric gives the same distance, and this one needs no root.
        metric = layout.values("metric") if shares.shape[1] > 1 else np.array([self._power])
        steepness = (LOG2_E * layout.values("sensitivity")) ** (1 / self._power)
        scale = steepness[:, None] * shares ** (1 / metric[:, None])
        return distance_of(layout, scale, metric, self._power / metric)

    def retention(self, layout: Layout) -> Floats | None:
        decay = layout.values("decay")
        return np.exp(-decay) if decay.any() else None

    def attention_slopes(self, sequences: Sequences) -> Floats | None:
        space, items, labels, starts = sequences
        if self.learns_from_unlabeled and (labels == UNLABELED).any():
            return None
        self.check_space(space)
        categories, people = len(space.categories), len(starts) - 1
        rows = np.empty((len(items), categories * (1 + len(space.features))))
        memory, seeds = self.allocate(space, len(items) // people), np.zeros(people, np.int64)
        self.fill(rows, type(self).differentiate, memory, sequences, seeds)
        falls = rows[:, categories:].reshape(len(items), categories, -1)
        # A weight that rises takes its share from every term.
        shares = self._shares(self.array("attention", space))
        return self.finite(LN_2 * (falls.sum(axis=2, keepdims=True) * shares - falls))
