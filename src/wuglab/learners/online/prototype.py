"""The semi-supervised prototype model: Gibson 2015, Algorithm 2, for any number of features."""

from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import drive, never_full, require_ordered_features, softmax2
from wuglab.learners.online.prior import PseudoItems, prior_mean_parameter
from wuglab.learners.online.self_training import SelfTraining, share
from wuglab.learners.parameters import parameter
from wuglab.learners.vector_math import LOG2_E, log2


class Memory(NamedTuple):
    """Each category's scatter matrix is kept as L D L', with L unit lower triangular.

    An item changes it by rank one, which takes features**2 steps and keeps D positive. With a
    diagonal covariance L is the identity, and is not stored.
    """

    unlabeled_weight: float
    hard: bool
    prior_count: float
    prior_mean: Floats  # (categories, features)
    prior_scale: Floats  # (features)
    size: Floats  # (categories)
    mean: Floats  # (categories, features)
    diagonal: Floats  # (categories, features)
    residual: Floats  # (categories, features): the last item, less the mean, times L's inverse
    lower: Floats  # (categories or 0, features, features): L, by columns


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for category in range(len(memory.size)):
        memory.size[category] = memory.prior_count
        for feature, scale in enumerate(memory.prior_scale):
            memory.mean[category, feature] = memory.prior_mean[category, feature]
            memory.diagonal[category, feature] = memory.prior_count * scale * scale
    for place in range(memory.lower.size):
        memory.lower.flat[place] = 0.0


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    """Equation 2.9."""
    residual, features = memory.residual, len(item)
    for category in range(len(belief)):
        count = memory.size[category]
        for feature in range(features):
            residual[category, feature] = item[feature] - memory.mean[category, feature]
        if len(memory.lower):
            for feature in range(features):
                explained = residual[category, feature]
                for later in range(np.uint64(feature + 1), np.uint64(features)):
                    residual[category, later] -= memory.lower[category, feature, later] * explained
        score = 2 * log2(count)
        for feature in range(features):
            precision = count / memory.diagonal[category, feature]
            score += log2(precision) - LOG2_E * precision * residual[category, feature] ** 2
        belief[category] = score / 2
    return softmax2(belief)


@inlined
def _learn(memory: Memory, item: Floats, label: int, belief: Floats) -> None:
    """Equations 2.11 to 2.15, as running updates: sums of squares lose digits far from zero."""
    features = len(item)
    for category in range(len(belief)):
        weight = share(category, label, belief, memory.unlabeled_weight, memory.hard)
        count = memory.size[category]
        rate = weight / (count + weight)
        gain = count * rate
        memory.size[category] = count + weight
        if len(memory.lower):
            _add_rank_one(memory, category, gain)
        for feature in range(features):
            gap = item[feature] - memory.mean[category, feature]
            memory.mean[category, feature] += rate * gap
            if not len(memory.lower):
                memory.diagonal[category, feature] += gain * gap * gap


@inlined
def _add_rank_one(memory: Memory, category: int, gain: float) -> None:
    """Method C1 of Gill, Golub, Murray and Saunders 1974."""
    gap, lower = memory.residual[category], memory.lower[category]
    features = len(gap)
    for feature in range(features - 1, -1, -1):  # back from the residual to the item's own gap
        explained = gap[feature]
        for later in range(np.uint64(feature + 1), np.uint64(features)):
            gap[later] += lower[feature, later] * explained
    for feature in range(features):
        residual, before = gap[feature], memory.diagonal[category, feature]
        after = before + gain * residual * residual
        memory.diagonal[category, feature] = after
        step = gain * residual / after
        gain *= before / after
        for later in range(np.uint64(feature + 1), np.uint64(features)):
            gap[later] -= residual * lower[feature, later]
            lower[feature, later] += step * gap[later]


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, never_full, _predict, _learn, memory, batch)


class Prototype(SelfTraining, PseudoItems):
    """Keeps one Gaussian for each category, and updates it after every item.

    >>> Prototype(prior_count=1).run([-1, 1, 0.2, 0.1], ["a", "b", None, None]).round(3)
    array([[0.5  , 0.5  ],
           [0.375, 0.625],
           [0.37 , 0.63 ],
           [0.411, 0.589]])
    """

    name = "prototype"
    advance = _advance

    prior_mean: Any = prior_mean_parameter()
    covariance: str = parameter(
        "diagonal", "whether features can be correlated in a category", choices=("diagonal", "full")
    )

    def unused(self) -> dict[str, str]:
        if self.category_means is None:
            return super().unused()
        return super().unused() | {"prior_mean": "with category_means"}

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def allocate(self, space: Space, trials: int) -> Memory:
        categories, features = shape = len(space.categories), len(space.features)
        prior_mean = np.empty(shape)
        prior_mean[:] = self.array(
            "prior_mean" if self.category_means is None else "category_means", space
        )
        return Memory(
            self.unlabeled_weight,
            self.self_label == "hard",
            self.prior_count,
            prior_mean,
            self.array("prior_scale", space),
            np.empty(categories),
            np.empty(shape),
            np.empty(shape),
            np.empty(shape),
            np.empty((categories if self.covariance == "full" else 0, features, features)),
        )
