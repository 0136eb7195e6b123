"""Choosing which hypotheses survive a trial, from candidates whose weights sum to 1."""

from typing import Any

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.learners.jit import inlined
from wuglab.learners.online.self_training import TIE

NEGLIGIBLE = 1e-250
_FRACTION_BITS = 40
_ONE = float(2**_FRACTION_BITS)


@inlined
def keep_best(weights: Floats, kept: Any) -> float:
    """Local MAP. Of equals, the oldest cluster wins."""
    best = 0
    for candidate in range(len(weights)):
        if weights[candidate] > weights[best] * (1 + TIE):
            best = candidate
    kept[0] = best
    return 1.0


@inlined
def threshold(weights: Floats, size: int) -> float:
    """The cut at which sum(min(weight / cut, 1)) is `size`, or NEGLIGIBLE if all of them fit.

    Newton's method on that piecewise linear sum is exact in a few vector passes, with no sort.
    """
    cut, settled = 1.0 / size, -1
    while True:
        above, below, alive = 0, 0.0, 0
        for candidate in range(len(weights)):
            weight = weights[candidate]
            above += weight > cut
            alive += weight > NEGLIGIBLE
            below += 0.0 if weight > cut else weight
        if alive <= size:
            return NEGLIGIBLE
        if above == settled or above >= size:
            return cut
        cut, settled = min(cut, below / (size - above)), above


@inlined
def keep_distinct(
    weights: Floats, size: int, cut: float, draw: float, shares: Any, kept: Any
) -> int:
    """Fearnhead and Clifford 2003: weights above the cut all survive, and the rest are sampled
    systematically, so no survivor is a copy of another. Returns how many there are."""
    scale = _ONE / cut
    least = 0.0 if cut > NEGLIGIBLE else cut
    for candidate in range(len(weights)):
        weight = weights[candidate]
        shares[candidate] = np.uint64(np.ceil(min(weight * scale, _ONE)) if weight > least else 0)
    # In fixed point, the running total's whole part is the place of the next survivor. Each
    # candidate claims that place, and keeps it only if its share moves the total on.
    total = np.uint64(draw * _ONE)
    for candidate in range(len(weights)):
        kept[total >> np.uint64(_FRACTION_BITS)] = candidate
        total += shares[candidate]
    return min(size, np.int64(total >> np.uint64(_FRACTION_BITS)))  # type: ignore[return-value]
