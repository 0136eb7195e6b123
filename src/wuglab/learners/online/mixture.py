"""The twelve constrained mixtures of Gibson 2015, section 5.2, as one model."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.inputs import one_sequence
from wuglab.learners.jit import inlined, kernel, template
from wuglab.learners.online.compiled import drive, require_ordered_features, softmax2, widened
from wuglab.learners.online.constrained_em import (
    SPREADS,
    Components,
    Rules,
    Workspace,
    improve,
    log2_constant,
    run_em,
)
from wuglab.learners.online.prior import PseudoItems
from wuglab.learners.online.refitting import REFITTED, STORED, Refitting, block_ends
from wuglab.learners.online.self_training import TIE
from wuglab.learners.parameters import parameter
from wuglab.learners.vector_math import LN_2, LOG2_E

_MOST_STEPS = 1000
_COUNT, _MEAN, _SQUARES = range(3)


class Memory(NamedTuple):
    free_means: bool
    free_weight: bool
    spread: int
    tolerance: float
    least_variance: Floats
    block: int
    step_range: Floats  # (low, high) if the decision is a step; otherwise empty
    prior: Floats  # as `labeled`, before the first trial
    labeled: Floats  # (3, categories, features)
    counters: Integers
    weight: Floats
    mean: Floats
    variance: Floats
    items: Floats  # (features, room): the unlabeled ones
    shares: Floats
    totals: Floats
    trace: Floats


@inlined
def _fit_labeled(memory: Memory) -> bool:
    """Equations 5.1 to 5.3. Says whether every category has been shown."""
    labeled, total, complete = memory.labeled, 0.0, True
    for category in range(len(memory.weight)):
        total += labeled[_COUNT, category, 0]
    for category in range(len(memory.weight)):
        count = labeled[_COUNT, category, 0]
        complete &= count > 0
        memory.weight[category] = count / total if count else 0.0
        for feature, least in enumerate(memory.least_variance):
            variance = labeled[_SQUARES, category, feature] / count if count else 0.0
            memory.mean[category, feature] = labeled[_MEAN, category, feature]
            memory.variance[category, feature] = max(variance, least)
    return complete


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for place in range(memory.labeled.size):
        memory.labeled.flat[place] = memory.prior.flat[place]
    for counter in range(len(memory.counters)):
        memory.counters[counter] = 0
    _fit_labeled(memory)


@inlined
def _is_full(memory: Memory) -> bool:
    return memory.counters[STORED] == memory.items.shape[1]


@inlined
def crossings(fit: Components) -> tuple[float, float]:
    """Where two components on one feature are equally likely: where the second takes over as x
    rises, and where it gives way. NaN if it never does."""
    first, second = 1 / fit.variance[0, 0], 1 / fit.variance[1, 0]
    gap = fit.mean[1, 0] - fit.mean[0, 0]
    # The log odds are a u**2 + b u + c, with u measured from the first mean.
    a, b = (first - second) / 2, second * gap
    c = LN_2 * (log2_constant(fit, 1) - log2_constant(fit, 0)) - b * gap / 2
    if not b * b > 4 * a * c:
        return math.nan, math.nan
    q = -(b + math.copysign(math.sqrt(b * b - 4 * a * c), b)) / 2
    near, far = fit.mean[0, 0] + c / q, fit.mean[0, 0] + q / a if a else math.nan
    return (near, far) if q < 0 else (far, near)


@inlined
def _step(fit: Components, low: float, high: float, value: float, belief: Floats) -> None:
    """Equation 5.11, with its inequality put right, at the most central crossing in range."""
    rising, falling = crossings(fit)
    middle, reach = (low + high) / 2, (high - low) / 2
    lean = belief[1] - belief[0]
    if abs(rising - middle) <= reach and not abs(falling - middle) < abs(rising - middle):
        lean = (value - rising) / reach
    elif abs(falling - middle) <= reach:
        lean = (falling - value) / reach
    belief[1] = 0.5 if abs(lean) <= TIE else 1.0 if lean > 0 else 0.0
    belief[0] = 1 - belief[1]


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    fit, shown = Components(memory.weight, memory.mean, memory.variance), 0
    for category in range(len(belief)):
        score = log2_constant(fit, category)
        for feature, value in enumerate(item):
            gap = value - fit.mean[category, feature]
            score -= LOG2_E / 2 * gap * gap / fit.variance[category, feature]
        shown += fit.weight[category] > 0
        belief[category] = score if fit.weight[category] > 0 else -1e300
    density = softmax2(belief)
    if len(memory.step_range) and shown == 2:
        _step(fit, memory.step_range[0], memory.step_range[1], item[0], belief)
    return density if shown else math.nan


@inlined
def _learn(memory: Memory, item: Floats, label: int, _belief: Floats) -> None:
    counters, labeled = memory.counters, memory.labeled
    for feature, value in enumerate(item):
        if label == UNLABELED:
            memory.items[feature, counters[STORED]] = value
            continue
        gap = value - labeled[_MEAN, label, feature]
        labeled[_COUNT, label, feature] += 1
        labeled[_MEAN, label, feature] += gap / labeled[_COUNT, label, feature]
        labeled[_SQUARES, label, feature] += gap * (value - labeled[_MEAN, label, feature])
    due = block_ends(counters, label, memory.block)
    moves = memory.free_means or memory.free_weight or memory.spread != len(SPREADS) - 1
    if not due and (label == UNLABELED or counters[REFITTED]):
        return
    if _fit_labeled(memory) and due and moves:
        fit = Components(memory.weight, memory.mean, memory.variance)
        work = Workspace(memory.shares, memory.totals, memory.trace)
        improve(_rules(memory), fit, memory.items, counters[STORED], work)
        counters[REFITTED] = 1


@template
def _rules(memory: Memory) -> Rules:
    return Rules(
        memory.free_means,
        memory.free_weight,
        memory.spread,
        memory.tolerance,
        memory.least_variance,
    )


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


@kernel
def _crossings(fit: Components) -> tuple[float, float]:
    return crossings(fit)


@dataclass(frozen=True)
class MixtureFit:
    """One row a category."""

    space: Space
    weights: Floats
    means: Floats
    variances: Floats
    trace: Floats  # the unlabeled items' mean log likelihood before each step

    @property
    def boundaries(self) -> list[float]:
        """For two categories on one feature: the crossings in range, the most central first."""
        if self.means.shape != (2, 1):
            raise InputError("Boundaries need two categories and one feature.")
        (feature,) = self.space.features
        found = _crossings(Components(self.weights, self.means, self.variances))
        inside = [at for at in found if feature.low <= at <= feature.high]
        return sorted(inside, key=lambda at: abs(at - feature.middle))


class Mixture(Refitting, PseudoItems):
    """Fits a Gaussian to each category's labeled items, then runs EM on the unlabeled ones alone.

    >>> x, labels = [0, 2, 4, 6, 1, 2, 3, 7, 8, 9], [*"aabb", *[None] * 6]
    >>> Mixture().fit(x, labels).boundaries, Mixture(means="fixed").fit(x, labels).means.ravel()
    ([5.0], array([1., 5.]))
    """

    name = "mixture"
    advance = _advance

    means: str = parameter("free", "whether EM moves the means", choices=("free", "fixed"))
    weight: str = parameter("free", "whether EM changes the weights", choices=("free", "fixed"))
    spread: str = parameter(
        "free", "whether EM changes the spreads, or only all in proportion", choices=SPREADS
    )
    decision: str = parameter(
        "posterior",
        "probabilities, or a step at the most central crossing as in the thesis",
        choices=("posterior", "boundary"),
    )
    least_scale: Any = parameter(
        0.01, "floor on standard deviations", search=(0.001, 1), log=True, fit=False, unit="length"
    )
    tolerance: float = parameter(
        1e-6, "EM stops when the mean log likelihood changes by less", allowed=(0, 1)
    )

    @property
    def smooth(self) -> bool:
        return self.decision == "posterior"

    @property
    def learns_from_unlabeled(self) -> bool:
        return self.unlabeled == "learn" and {self.means, self.weight, self.spread} != {"fixed"}

    def unused(self) -> dict[str, str]:
        return self.without_knowledge("prior_count", "prior_scale")

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)
        if self.decision == "boundary" and (len(space.features), len(space.categories)) != (1, 2):
            raise InputError(
                "mixture(decision=boundary) needs one feature and two categories. "
                "Use decision=posterior."
            )

    def fit(self, x: Any, labels: Any, *, space: Space | None = None) -> MixtureFit:
        """One fit to all these trials, as at the end of a block."""
        (space, items, codes, _), incomplete = one_sequence(x, labels, space, None, None)
        self.require_values()
        if incomplete:
            self.require_complete(items, lambda row: f"Trial {row + 1}")
        labeled, unlabeled = codes != UNLABELED, np.ascontiguousarray(items[codes == UNLABELED].T)
        sequence = Sequences(space, items[labeled], codes[labeled], np.array([0, labeled.sum()]))
        self.check_space(space)
        memory = self.drive_over(self.allocate(space, unlabeled.shape[1]), sequence, np.array([0]))[
            0
        ]
        if not memory.weight.all():
            raise InputError("A mixture needs a labeled item of every category to start from.")
        fit, steps = Components(memory.weight, memory.mean, memory.variance), 0
        if unlabeled.size and self.unlabeled == "learn":
            work = Workspace(memory.shares, memory.totals, memory.trace)
            steps = run_em(Rules(*memory[:5]), fit, unlabeled, work)
        return MixtureFit(space, *fit, memory.trace[:steps])

    def allocate(self, space: Space, trials: int) -> Memory:
        categories, features = shape = len(space.categories), len(space.features)
        prior = np.zeros((3, *shape))
        if self.category_means is not None:
            prior[_COUNT], prior[_MEAN] = self.prior_count, self.array("category_means", space)
            prior[_SQUARES] = self.prior_count * self.array("prior_scale", space) ** 2
        return Memory(
            self.means == "free",
            self.weight == "free",
            SPREADS.index(self.spread),
            self.tolerance,
            self.array("least_scale", space) ** 2,
            self.block,
            np.array(space.features[0][1:3] if self.decision == "boundary" else (), dtype=float),
            prior,
            prior.copy(),
            np.zeros(3, np.int64),
            np.empty(categories),
            np.empty(shape),
            np.empty(shape),
            np.empty((features, trials + 1)),
            np.empty((categories + 2, trials + 1)),
            np.empty((2, categories)),
            np.empty(_MOST_STEPS),
        )

    def enlarge(self, memory: Memory) -> Memory:
        room = 2 * memory.items.shape[1]
        return memory._replace(
            items=widened(memory.items, room), shares=widened(memory.shares, room)
        )
