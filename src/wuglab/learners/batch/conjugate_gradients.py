"""The harmonic solution by plain conjugate gradients, which is fastest when labels are near."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from wuglab.data.arrays import Floats, Integers

_STEPS = 300
_RESIDUAL = 1e-11  # the largest gap left between a belief and its neighbours' mean
_TOTAL = 1e-9


def settled(graph: Any, free: Integers, beliefs: Floats) -> Floats | None:
    """The free items' beliefs, given the others'. None if they do not soon settle.

    A part that hangs on weak edges can have a small residual and a large error. Its beliefs then
    fall short of summing to 1.
    """
    rows, fixed = graph[free], beliefs.copy()
    rows.data /= rows.data.max()
    fixed[free] = 0
    among, degree, shape = rows[:, free], rows @ np.ones(len(fixed)), (len(free), len(free))
    laplacian = LinearOperator(shape, lambda x: degree * x - among @ x, dtype=float)
    jacobi = LinearOperator(shape, lambda x: x / degree, dtype=float)
    found, gap = np.empty((fixed.shape[1], len(free))), _RESIDUAL * degree.min()
    for category, pull in enumerate((rows @ fixed).T):
        found[category], unfinished = cg(
            laplacian, pull, rtol=0, atol=gap, maxiter=_STEPS, M=jacobi
        )
        if unfinished:
            return None
    return found.T if np.abs(found.sum(axis=0) - 1).max() <= _TOTAL else None
