"""The generalized context model (Nosofsky 1986), and its prototype twin (Minda and Smith 2011)."""

import math
from typing import Any, ClassVar

import numpy as np

from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.online.prior import prior_count_parameter
from wuglab.learners.online.self_training import Supervised
from wuglab.learners.online.summed_similarity import Memory, SummedSimilarity
from wuglab.learners.parameters import FIT, parameter
from wuglab.learners.vector_math import LOG2_E

_USUAL, _LEAST, _MOST = 5.0, 0.05, 200.0  # sensitivities, per range
_IGNORED = 1e-100  # in place of no attention, so that unused places stay far away


class AttentionWeighted(Supervised, SummedSimilarity):
    """Similarity falls with a distance in which each feature has a weight."""

    keeps_means: ClassVar[bool] = False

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

    def allocate(self, space: Space, trials: int) -> Memory:
        attention = self.array("attention", space)
        if not (total := attention.sum()):
            raise InputError(f"{self.name}: attention needs a weight above 0.")
        # With one feature every metric gives the same distance, and this one needs no root.
        metric = self.metric if len(attention) > 1 else self._power
        steepness = (LOG2_E * float(self.array("sensitivity", space))) ** (1 / self._power)
        scale = steepness * np.maximum((attention / total) ** (1 / metric), _IGNORED)
        memory = self.empty_memory(space, 0 if self.keeps_means else trials, scale)
        knows = self.category_means is not None
        return memory._replace(
            keeps_means=self.keeps_means,
            metric=metric,
            outer=self._power / metric,
            retention=math.exp(-self.decay),
            prior_count=self.prior_count,
            known=self.array("category_means", space) if knows else memory.known,
        )


class GCM(AttentionWeighted):
    """Nosofsky's generalized context model: summed similarity to exemplars, with attention.

    >>> x, labels = [[0, 0], [1, 1], [0, 1]], ["a", "b", None]
    >>> GCM(sensitivity=2, attention=[0.8, 0.2], noise=0).run(x, labels)[-1].round(3)
    array([0.769, 0.231])
    """

    name = "gcm"
    values_for_counts: ClassVar = {"noise": 0}

    noise: float = parameter(
        1.0,
        "B: background noise, added to each category's summed similarity",
        search=(0.0001, 1000),
        log=True,
        allowed=(0, 1e100),
    )

    def allocate(self, space: Space, trials: int) -> Memory:
        return super().allocate(space, trials)._replace(noise=self.noise)


class MPM(AttentionWeighted):
    """Minda and Smith's prototype model: the GCM's similarity, to each category's mean.

    >>> MPM(sensitivity=1).run([0, 2, 4, 3], ["a", "a", "b", None])[-1].round(3)
    array([0.269, 0.731])
    """

    name = "mpm"
    keeps_means = True

    def stands_in_for(self) -> tuple[str, ...]:
        return ("determinism",)  # sensitivity
