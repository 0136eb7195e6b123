"""The distance of the similarity models: (sum of |scale * gap| ** metric) ** outer, in bits."""

import math
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.learners.jit import inlined
from wuglab.learners.lanes import Number, Numbers
from wuglab.learners.layout import Layout
from wuglab.learners.vector_math import power

FAR = 1e300
FORGOTTEN = 1e-250  # of a memory's strength: arithmetic on subnormal numbers is very slow


class Distance(NamedTuple):
    """A power that is None takes no time, in compiling or in running."""

    weights: Numbers  # (features): the scales, raised to the metric if that is None
    squares: bool  # whether a metric that is None is 2, and not 1
    metric: Number | None
    outer: Number | None
    root: bool  # whether `outer` is a half


def distance_of(layout: Layout, scale: Floats, metric: Floats, outer: Floats) -> Distance:
    squares = bool((metric == 2).all())
    usual = squares or (metric == 1).all()
    return Distance(
        layout.setting(np.square(scale) if squares else scale),
        squares,
        None if usual else layout.setting(metric),
        None if (outer == 1).all() else layout.setting(outer),
        bool((outer == 0.5).all()),
    )


@inlined
def term(gap: Number, weight: Number, squares: bool, metric: Number | None) -> Number:
    if metric is None:
        return weight * (gap * gap if squares else abs(gap))
    return power(weight * abs(gap), metric)


@inlined
def finished(total: Number, root: bool, outer: Number | None) -> Number:
    if outer is None:
        return total
    return math.sqrt(total) if root else power(total, outer)


@inlined
def terms_to(point: Numbers, item: Floats, distance: Distance) -> Number:
    total = 0.0
    for feature in range(len(item)):
        gap = point[feature] - item[feature]
        total += term(gap, distance.weights[feature], distance.squares, distance.metric)
    return total


@inlined
def distance_to(point: Numbers, item: Floats, distance: Distance) -> Number:
    return finished(terms_to(point, item, distance), distance.root, distance.outer)


@inlined
def fall_by_term(total: float, root: bool, outer: float | None) -> float:
    """The slope of a distance with respect to the sum of its terms."""
    if outer is None:
        return 1.0
    return outer * finished(total, root, outer) / total if total > 0 else 0.0


@inlined
def add_falls(point: Floats, item: Floats, distance: Distance, part: float, falls: Floats) -> None:
    """Adds `part` of the distance's slope with respect to the log of each term."""
    slope = part * fall_by_term(terms_to(point, item, distance), distance.root, distance.outer)
    for feature in range(len(item)):
        gap = point[feature] - item[feature]
        own = term(gap, distance.weights[feature], distance.squares, distance.metric)
        falls[feature] += slope * own
