"""The semi-supervised prototype model: Gibson 2015, Algorithm 2, for any number of features."""

from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats
from wuglab.data.space import Space
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.lanes import Number, Numbers, split
from wuglab.learners.layout import Layout
from wuglab.learners.online.compiled import drive, never_full, require_ordered_features, softmax2
from wuglab.learners.online.prior import PseudoItems, prior_mean_parameter
from wuglab.learners.online.self_training import SelfTraining, share
from wuglab.learners.parameters import parameter
from wuglab.learners.sweep import sweep
from wuglab.learners.vector_math import LOG2_E, log2


class Memory(NamedTuple):
    """Each category's scatter matrix is kept as L D L', with L unit lower triangular.

    An item changes it by rank one, which takes features**2 steps and keeps D positive. With a
    diagonal covariance L is the identity, and is not stored.
    """

    unlabeled_weight: Number
    hard: bool
    prior_count: Number
    prior_mean: Numbers  # (categories, features)
    prior_scale: Numbers  # (features)
    size: Numbers  # (categories)
    mean: Numbers  # (categories, features)
    diagonal: Numbers  # (categories, features)
    precision: Numbers  # (categories, features): the size over the diagonal
    height: Numbers  # (categories): log2 of the size times the density at the mean
    residual: Numbers  # (categories, features): the last item, less the mean, times L's inverse
    lower: Numbers | None  # (categories, features, features): L, by columns


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for category in range(len(memory.size)):
        memory.size[category] = memory.prior_count
        for feature in range(len(memory.prior_scale)):
            scale = memory.prior_scale[feature]
            memory.mean[category, feature] = memory.prior_mean[category, feature]
            memory.diagonal[category, feature] = memory.prior_count * scale * scale
        _refresh(memory, np.uint64(category))
    _clear(memory.lower)


@inlined
def _refresh(memory: Memory, category: Any) -> None:
    """The precisions' product is split as it grows, so that it needs one logarithm."""
    count = memory.size[category]
    product, exponent = split(count * count)
    for feature in range(len(memory.prior_scale)):
        memory.precision[category, feature] = precision = count / memory.diagonal[category, feature]
        mantissa, more = split(precision)
        product, exponent = product * mantissa, exponent + more
    memory.height[category] = 0.5 * (exponent + log2(product))


@inlined
def _clear(lower: Numbers | None) -> None:
    if lower is not None:
        for place in range(lower.size):
            lower.flat[place] = 0.0


@inlined
def _predict(memory: Memory, item: Floats, belief: Numbers, _meeting: Any = None) -> Number:
    """Equation 2.9."""
    residual = memory.residual
    for category in range(len(belief)):
        full = _decorrelate(memory.lower, memory, item, category)
        squares = 0.0
        for feature in range(len(item)):
            gap = item[feature] - memory.mean[category, feature]
            gap = residual[category, feature] if full else gap
            squares += memory.precision[category, feature] * gap * gap
        belief[category] = memory.height[category] - 0.5 * LOG2_E * squares
    return softmax2(belief)


@inlined
def _decorrelate(lower: Numbers | None, memory: Memory, item: Floats, category: int) -> bool:
    """Fills in the residual, and says so, if the covariance is full."""
    if lower is None:
        return False
    residual, features = memory.residual, len(item)
    for feature in range(features):
        residual[category, feature] = item[feature] - memory.mean[category, feature]
    for feature in range(features):
        explained = residual[category, feature]
        for later in range(np.uint64(feature + 1), np.uint64(features)):
            residual[category, later] -= lower[category, feature, later] * explained
    return True


@inlined
def _learn(memory: Memory, item: Floats, label: int, belief: Numbers) -> None:
    """Equations 2.11 to 2.15, as running updates: sums of squares lose digits far from zero."""
    first, end = (0, len(belief)) if label == UNLABELED else (label, label + 1)
    for category in range(np.uint64(first), np.uint64(end)):
        weight = share(category, label, belief, memory.unlabeled_weight, memory.hard)
        count = memory.size[category]
        rate = weight / (count + weight)
        memory.size[category] = count + weight
        gap = memory.residual[category]
        for feature in range(len(item)):
            gap[feature] = item[feature] - memory.mean[category, feature]
            memory.mean[category, feature] += rate * gap[feature]
        _add_rank_one(memory.lower, memory.diagonal[category], category, gap, count * rate)
        _refresh(memory, category)


@inlined
def _add_rank_one(
    lower: Numbers | None, diagonal: Numbers, category: int, gap: Numbers, gain: Number
) -> None:
    """Method C1 of Gill, Golub, Murray and Saunders 1974."""
    for feature in range(len(gap)):
        residual, before = gap[feature], diagonal[feature]
        diagonal[feature] = after = before + gain * residual * residual
        if lower is not None:
            step = gain * residual / after
            gain *= before / after
            for later in range(np.uint64(feature + 1), np.uint64(len(gap))):
                gap[later] -= residual * lower[category, feature, later]
                lower[category, feature, later] += step * gap[later]


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, never_full, _predict, _learn, memory, batch)


@kernel
def _sweep(plan: Memory, scoring: Any, job: Any) -> None:
    sweep(_reset, _predict, _learn, plan, scoring, job)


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
    sweep = _sweep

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

    def lay_out(self, layout: Layout) -> Memory:
        categories, features = shape = len(layout.space.categories), len(layout.space.features)
        if layout.has("category_means"):
            prior_mean = layout.values("category_means")
        else:
            prior_mean = layout.values("prior_mean")[:, None].repeat(categories, axis=1)
        return Memory(
            layout.parameter("unlabeled_weight"),
            self.self_label == "hard",
            layout.parameter("prior_count"),
            layout.setting(prior_mean),
            layout.parameter("prior_scale"),
            layout.array(categories),
            layout.array(*shape),
            layout.array(*shape),
            layout.array(*shape),
            layout.array(categories),
            layout.array(*shape),
            layout.array(*shape, features) if self.covariance == "full" else None,
        )
