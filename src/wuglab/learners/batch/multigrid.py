"""Solves a graph's Laplacian system: directly if it is small, or else by multigrid.

Factorising a large graph fills memory once its items have more than two or three features, and
plain conjugate gradients take thousands of steps when they have few. Aggregation with a K-cycle
(Notay's method) suits both.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from wuglab.data.arrays import Floats, Integers
from wuglab.learners.jit import kernel

DIRECT = 1_500  # unknowns
TOLERANCE = 1e-11  # on the estimated error of any one unknown
STEPS = 500


def solve(matrix: Any, targets: Floats) -> Floats:
    """One solution for each column of `targets`. Raises LinAlgError if it finds none."""
    if matrix.shape[0] <= DIRECT:
        return _factorised(matrix).solve(targets)
    # Neighbours that lie close in memory make every sweep faster.
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    top = _Level(matrix[order][:, order])
    solutions = np.empty_like(targets)
    for column in range(targets.shape[1]):
        solutions[order, column] = top.iterate(targets[order, column], STEPS, TOLERANCE)
    return solutions


def _factorised(matrix: Any) -> Any:
    try:
        return splu(
            matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from None


class _Level:
    """A matrix, and the smaller one that results from merging neighbours."""

    def __init__(self, matrix: Any) -> None:
        self.diagonal = matrix.diagonal()
        self.lower = _rows(sparse.tril(matrix, -1, format="csr"))
        self.upper = _rows(sparse.triu(matrix, 1, format="csr"))
        size = len(self.diagonal)
        self.group = np.full(size, -1)
        self.groups = _aggregate(*_rows(matrix), self.group) + 1
        # Group 0 holds the unknowns with no neighbours, which a sweep solves exactly.
        merge = sparse.csr_array((np.ones(size), (np.arange(size), self.group)))[:, 1:]
        coarse = merge.T.tocsr() @ (matrix @ merge)
        self.below = _Level(coarse) if self.groups > DIRECT else None
        self.factors = _factorised(coarse) if 1 < self.groups <= DIRECT else None

    def cycle(self, residual: Floats) -> tuple[Floats, Floats]:
        """An approximate solution, and the matrix times it."""
        guess, image = np.empty_like(residual), np.empty_like(residual)
        coarse = np.zeros(self.groups)
        _sweep_down(*self.lower, self.diagonal, residual, guess)
        _gather(*self.upper, guess, self.group, coarse)
        coarse[0] = 0
        if self.below is not None:
            coarse[1:] = self.below.iterate(coarse[1:], 2, 0)
        elif self.factors is not None:
            coarse[1:] = self.factors.solve(coarse[1:])
        guess += coarse[self.group]
        _sweep_up(self.lower, self.upper, self.diagonal, residual, guess, image)
        return guess, image

    def iterate(self, target: Floats, steps: int, tolerance: float) -> Floats:
        """Flexible conjugate gradients. With no tolerance, it just takes `steps` steps."""
        solution, residual = np.zeros_like(target), target.copy()
        last, last_image, curvature = solution, solution, 1.0
        for step in range(steps):
            direction, image = self.cycle(residual)
            if np.abs(direction).max() <= tolerance:
                return solution + direction
            if step:
                overlap = direction @ last_image / curvature
                direction -= overlap * last
                image -= overlap * last_image
            last, last_image, curvature = direction, image, float(direction @ image)
            if not curvature > 0:
                break
            length = direction @ residual / curvature
            solution += length * direction
            residual -= length * image
        if tolerance:
            raise np.linalg.LinAlgError("no convergence")
        return solution


def _rows(matrix: Any) -> tuple[Any, Any, Floats]:
    # Unsigned places spare the kernels a test for negative ones.
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data


@kernel
def _aggregate(starts: Any, columns: Any, values: Floats, group: Integers) -> int:
    """Groups an unknown with its strong neighbours if all are free, or else joins one of them."""
    groups = 0
    for joining in (False, True):
        for row in range(len(group)):
            if group[row] >= 0:
                continue
            strongest = 0.0
            for entry in range(starts[row], starts[row + 1]):
                strongest = min(strongest, values[entry])
            taken, pull = 0, 0.0
            for entry in range(starts[row], starts[row + 1]):
                if values[entry] < min(pull, strongest / 4) and group[columns[entry]] > 0:
                    taken, pull = group[columns[entry]], values[entry]
            if strongest == 0 or (joining and taken):
                group[row] = taken
            elif not taken:
                groups += 1
                group[row] = groups
                for entry in range(starts[row], starts[row + 1]):
                    if values[entry] < strongest / 4:
                        group[columns[entry]] = groups
    return groups


@kernel
def _sweep_down(
    starts: Any, columns: Any, values: Floats, diagonal: Floats, target: Floats, guess: Floats
) -> None:
    """Gauss-Seidel from zero, for which the lower triangle is enough."""
    for row in range(len(guess)):
        total = target[row]
        for entry in range(starts[row], starts[row + 1]):
            total -= values[entry] * guess[columns[entry]]
        guess[row] = total / diagonal[row]


@kernel
def _gather(
    starts: Any, columns: Any, values: Floats, guess: Floats, group: Integers, coarse: Floats
) -> None:
    """Each group's residual after `_sweep_down`, which comes from the upper triangle alone."""
    for row in range(len(guess)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total -= values[entry] * guess[columns[entry]]
        coarse[group[row]] += total


@kernel
def _sweep_up(
    lower: Any, upper: Any, diagonal: Floats, target: Floats, guess: Floats, image: Floats
) -> None:
    """Gauss-Seidel backwards. Leaves the matrix times the new guess in `image`."""
    starts, columns, values = upper
    lower_starts, lower_columns, lower_values = lower
    for row in range(len(guess) - 1, -1, -1):
        total = target[row]
        for entry in range(lower_starts[row], lower_starts[row + 1]):
            total -= lower_values[entry] * guess[lower_columns[entry]]
        image[row] = total
        for entry in range(starts[row], starts[row + 1]):
            total -= values[entry] * guess[columns[entry]]
        guess[row] = total / diagonal[row]
        for entry in range(starts[row], starts[row + 1]):
            image[columns[entry]] += values[entry] * guess[row]
