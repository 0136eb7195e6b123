"""A posterior over the unit cube, where the likelihood is known only through noisy simulation.

This is adaptive importance sampling from one long Sobol sequence. Each round takes more of the
sequence where the earlier rounds found the likelihood high. Fits to overlapping data therefore ask
for mostly the same points and can share the simulations, though none sees another's data.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from wuglab.data.arrays import Floats, Integers

_NEIGHBOURS = 8
_LEADING_SHARE = 1 / 16
_SCOUTING_RUNS, _WEIGHING_RUNS = 120, 2000


class _Effort(NamedTuple):
    sequence: int
    scouted: tuple[int, ...]  # points in each round
    weighed: int


_EFFORT_BY_AXES = {
    1: _Effort(2**13, (256, 128), 96),
    2: _Effort(2**16, (1024, 512, 512), 320),
    3: _Effort(2**18, (2048, 768, 768, 768), 320),
}
MOST_AXES = max(_EFFORT_BY_AXES)

# From places in the sequence and a number of runs to log likelihoods, (places, alternatives).
# The alternatives are values of whatever needs no new simulation, and are equally likely a priori.
Heights = Callable[[Integers, int], Floats]


def sequence(axes: int, seed: int) -> Floats:
    from scipy.stats import qmc

    return qmc.Sobol(axes, rng=seed).random(_EFFORT_BY_AXES[axes].sequence)


def posterior(points: Floats, heights: Heights) -> tuple[Integers, Floats]:
    """Places in the sequence, and their weights by alternative. The prior is flat."""
    effort = _EFFORT_BY_AXES[points.shape[1]]
    seen, promise = np.empty(0, np.int64), np.ones(len(points))
    for count in effort.scouted:
        promise[seen] = 0
        seen = np.append(seen, _drawn(promise, count)[0])
        scouted = np.logaddexp.reduce(heights(seen, _SCOUTING_RUNS), axis=1)
        promise = _promise(points, seen, scouted, int(count * _LEADING_SHARE))
    places, chances = _drawn(promise, effort.weighed)
    return places, _weights(heights(places, _WEIGHING_RUNS), chances)


def quantiles(values: Floats, weights: Floats) -> Floats:
    """The median, and the ends of the central 95%."""
    return np.quantile(values, [0.5, 0.025, 0.975], weights=weights, method="inverted_cdf")


def _drawn(promise: Floats, count: int) -> tuple[Integers, Floats]:
    """Priority sampling (Duffield, Lund and Thorup), with each place's chance of being drawn.

    A point's place stands in for its random number, since every start of the sequence is even.
    """
    priority = promise * len(promise) / np.arange(1, len(promise) + 1)
    first_out, *drawn = np.argsort(priority)[-count - 1 :]
    return np.array(drawn), np.minimum(1, promise[drawn] / priority[first_out])


def _promise(points: Floats, seen: Integers, heights: Floats, leaders: int) -> Floats:
    """A cautious guess at every point's likelihood, from its neighbours among those seen."""
    # Leaders count alike and drops are halved, so that one lucky point cannot hide another peak.
    drops = np.clip(np.sort(heights)[-leaders] - heights, 0, 100)
    likelihood = np.exp(-drops / 2)
    # In units of the likely region's extent, neighbours lie along a ridge and not across it.
    extent = np.sqrt(np.diag(np.atleast_2d(np.cov(points[seen].T, aweights=likelihood))))
    nearest = KDTree(points[seen] / extent).query(points / extent, _NEIGHBOURS)[1]
    return likelihood[nearest].mean(axis=1)


def _weights(heights: Floats, chances: Floats) -> Floats:
    """Flattened if a few points take all the weight, which would pass luck off as precision."""
    for power in np.geomspace(1, 1e-4, 50):
        weights = softmax(power * heights - np.log(chances)[:, None])
        if 1 / (weights.sum(axis=1) ** 2).sum() >= len(chances) * _LEADING_SHARE:
            break
    return weights
