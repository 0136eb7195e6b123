"""EM for a Gaussian mixture, with some parameters held at their start: Gibson 2015, section 5.2.

Covariances are diagonal. Each M-step is an exact maximum under the constraints and the floor on
variances, so the likelihood never falls.
"""

import math
from typing import NamedTuple

from wuglab.data.arrays import Floats
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.vector_math import LN_2, LOG2_E, exp2, log2

SPREADS = ("free", "ratio", "fixed")
_FREE, _RATIO, _FIXED = range(3)
_EMPTY = 1e-200  # a component with less weight than this keeps its place and width


class Rules(NamedTuple):
    free_means: bool
    free_weight: bool
    spread: int
    tolerance: float  # on the change in mean log likelihood
    least_variance: Floats  # (features)


class Components(NamedTuple):
    weight: Floats  # (components)
    mean: Floats  # (components, features)
    variance: Floats  # (components, features)


class Workspace(NamedTuple):
    shares: Floats  # (components + 2, room): responsibilities, and two rows of scratch
    totals: Floats  # (2, components)
    trace: Floats  # the mean log likelihood before each M-step; its length caps the steps


@inlined
def log2_constant(fit: Components, component: int) -> float:
    """The component's weight times its density at its own mean."""
    constant = log2(fit.weight[component])
    for variance in fit.variance[component]:
        constant -= log2(2 * math.pi * variance) / 2
    return constant


@inlined
def _expect(fit: Components, items: Floats, count: int, shares: Floats) -> float:
    """Equation 5.7. Returns the mean log likelihood."""
    components = len(fit.weight)
    best, total = shares[components], shares[components + 1]
    for component in range(components):
        row, constant = shares[component], log2_constant(fit, component)
        for feature in range(len(items)):
            mean, scale = (
                fit.mean[component, feature],
                LOG2_E / 2 / fit.variance[component, feature],
            )
            for item in range(count):
                gap = items[feature, item] - mean
                row[item] = (row[item] if feature else constant) - scale * gap * gap
        for item in range(count):
            best[item] = best[item] if component and best[item] > row[item] else row[item]
    for component in range(components):
        row = shares[component]
        for item in range(count):
            row[item] = exp2(row[item] - best[item])
            total[item] = row[item] + (total[item] if component else 0.0)
    height = 0.0
    for item in range(count):
        height += best[item] + log2(total[item])
    for component in range(components):
        row = shares[component]
        for item in range(count):
            row[item] /= total[item]
    return LN_2 * height / count


@inlined
def _maximise(rules: Rules, fit: Components, items: Floats, count: int, work: Workspace) -> None:
    """Equations 5.4 to 5.6, and 5.8."""
    components, sizes, scatter = len(fit.weight), work.totals[0], work.totals[1]
    for feature in range(len(items)):
        for component in range(components):
            mean, size, pull, squares = fit.mean[component, feature], 0.0, 0.0, 0.0
            for item in range(count):
                share, gap = work.shares[component, item], items[feature, item] - mean
                size += share
                pull += share * gap
                squares += share * gap * gap
            if rules.free_means and size > _EMPTY:
                fit.mean[component, feature] += pull / size
                squares -= pull * (pull / size)
            sizes[component], scatter[component] = size, squares
        least, factor, least_factor = rules.least_variance[feature], 0.0, 0.0
        for component in range(components):
            factor += scatter[component] / fit.variance[component, feature] / count
            least_factor = max(least_factor, least / fit.variance[component, feature])
        for component in range(components):
            if rules.spread == _RATIO:
                fit.variance[component, feature] *= max(factor, least_factor)
            elif rules.spread == _FREE and sizes[component] > _EMPTY:
                fit.variance[component, feature] = max(scatter[component] / sizes[component], least)
    if rules.free_weight:
        for component in range(components):
            fit.weight[component] = max(sizes[component], _EMPTY) / count


@inlined
def improve(rules: Rules, fit: Components, items: Floats, count: int, work: Workspace) -> int:
    """Fits the first `count` columns of `items` (features, room). Returns the number of steps."""
    for step in range(len(work.trace)):
        work.trace[step] = _expect(fit, items, count, work.shares)
        _maximise(rules, fit, items, count, work)
        if step and abs(work.trace[step] - work.trace[step - 1]) < rules.tolerance:
            return step + 1
    return len(work.trace)


@kernel
def run_em(rules: Rules, fit: Components, items: Floats, work: Workspace) -> int:
    return improve(rules, fit, items, items.shape[1], work)
