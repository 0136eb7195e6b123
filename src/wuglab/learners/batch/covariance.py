"""A Gaussian process's kernels: Gibson 2015, section 6.3."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from wuglab.data.arrays import Floats, Integers
from wuglab.errors import InputError


class Stationary(NamedTuple):
    """RBF or Laplace. Entries are computed when asked for, so no square of all items is held."""

    points: Floats  # in length scales
    amplitude: float
    laplace: bool

    def between(self, rows: Integers, columns: Integers) -> Floats:
        first, second = self.points[rows], self.points[columns]
        if self.laplace:
            values = cdist(first, second, "cityblock")
        else:
            values = cdist(first, second, "sqeuclidean")
        values *= -1 if self.laplace else -0.5
        np.exp(values, out=values)
        values *= self.amplitude**2
        return values

    def variances(self, rows: Integers) -> Floats:
        return np.full(len(rows), self.amplitude**2)


class Warped(NamedTuple):
    """The graph kernel's columns at the labeled items, which is all that prediction needs."""

    columns: Floats  # (items, labeled)
    labeled: Integers
    diagonal: Floats

    def between(self, rows: Integers, columns: Integers) -> Floats:
        return self.columns[np.ix_(rows, np.searchsorted(self.labeled, columns))]

    def variances(self, rows: Integers) -> Floats:
        return self.diagonal[rows]


Covariance = Stationary | Warped


def warped(base: Stationary, graph: Any, strength: float, labeled: Integers) -> Warped:
    """Equation 6.1, k(x, z) - k_x' (I + cLK)^-1 cL k_z, whose last factor is misprinted as K_z.

    On the graph's own items that is (I + cKL)^-1 K, which subtracts nothing.
    """
    items = np.arange(len(base.points))
    gram = base.between(items, items)
    laplacian = strength * (sparse.diags_array(graph.sum(axis=1)) - graph)
    system = laplacian @ gram
    system[items, items] += 1
    # The transposes are in LAPACK's order, so both are overwritten in place.
    factors = linalg.lu_factor(system.T, overwrite_a=True, check_finite=False)
    gram = linalg.lu_solve(factors, gram.T, overwrite_b=True, check_finite=False)
    columns, diagonal = gram[:, labeled], gram.diagonal().copy()
    # The solver knows nothing of symmetry, so its loss measures the rounding error.
    if not np.abs(columns - gram[labeled].T).max() <= 1e-6 * diagonal.min():
        raise InputError(
            "The graph kernel cannot be computed accurately. Lower strength, amplitude or the "
            "graph's weights."
        )
    columns[labeled] = (columns[labeled] + columns[labeled].T) / 2
    return Warped(columns, labeled, diagonal)
