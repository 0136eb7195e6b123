"""Logistic regression in which each person has their own intercept and slope.

The likelihood is Laplace's approximation, as in lme4. The inner search halves
its steps: without that it diverges on the steep curves of people who learn to a criterion.
"""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import expit, log_expit

from wuglab.data.arrays import Floats, Integers

_LOWER = np.tril_indices(2)
_MOST_STEPS, _FLAT, _NO_SPREAD = 200, 1e-3, 1e-2


class MixedFit(NamedTuple):
    estimates: Floats
    covariance: Floats
    influence: Floats  # (people, terms): what leaving each out would take off, by one Newton step
    log_likelihood: float
    converged: bool
    singular: bool


def fit_mixed(design: Floats, y: Floats, who: Integers) -> MixedFit:
    """The first two columns of `design` vary between people, who are numbered from 0."""
    order, terms = who.argsort(kind="stable"), design.shape[1]
    laplace = _Laplace(design[order], y[order], who[order])
    start = np.append(np.zeros(terms), np.eye(2)[_LOWER])
    found = scipy.optimize.minimize(laplace.cost, start, jac=True, method="BFGS")
    at = laplace.at(found.x)
    informations = laplace.informations(at)
    total = informations.sum(axis=0)
    others = np.linalg.pinv(total - informations, hermitian=True)
    return MixedFit(
        found.x[:terms],
        np.linalg.pinv(total, hermitian=True),
        np.einsum("pij,pj->pi", others, at.scores[:, :terms]),
        at.log_likelihood,
        bool(np.abs(found.jac).max() < _FLAT),
        bool(np.linalg.svdvals(_root(found.x)).min() < _NO_SPREAD),
    )


def _root(point: Floats) -> Floats:
    """The Cholesky factor of the covariance between people."""
    root = np.zeros((2, 2))
    root[_LOWER] = point[-3:]
    return root


class _Evaluation(NamedTuple):
    log_likelihood: float
    scores: Floats  # (people, parameters)
    weights: Floats  # each response's variance
    uncertainty: Floats  # (people, 2, 2): the covariance of each person's own intercept and slope


class _Laplace:
    """Rows are sorted by person. A person's own terms are `root` times their standard `modes`."""

    def __init__(self, design: Floats, y: Floats, who: Integers) -> None:
        self.x, self.y, self.who = np.ascontiguousarray(design.T), y, who
        self.starts = np.flatnonzero(np.diff(who, prepend=-1))
        self.z = self.x[:2]
        self.squares = (self.z[:, None] * self.z).reshape(4, -1)
        self.modes = np.zeros((len(self.starts), 2))

    def _sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=-1).T

    def _on_rows(self, own: Floats, columns: Floats) -> Floats:
        return (own.reshape(len(own), -1).T[:, self.who] * columns).sum(axis=0)

    def _curvature(self, weights: Floats) -> Floats:
        return self._sums(self.squares * weights).reshape(-1, 2, 2)

    def _settle(self, fixed: Floats, root: Floats) -> tuple[Floats, Floats]:
        """Move the modes to their peaks. Returns each row's chance, and each person's height."""

        def heights(modes: Floats) -> tuple[Floats, Floats]:
            odds = fixed + self._on_rows(modes @ root.T, self.z)
            own = self._sums(log_expit((2 * self.y - 1) * odds))
            return expit(odds), own - (modes**2).sum(axis=1) / 2

        (p, height), length = heights(self.modes), np.ones(len(self.modes))
        for _ in range(_MOST_STEPS):
            slope = self._sums(self.z * (self.y - p)) @ root - self.modes
            precision = np.eye(2) + root.T @ self._curvature(p * (1 - p)) @ root
            step = np.linalg.solve(precision, slope[..., None])[..., 0] * length[:, None]
            if np.abs(step).max() < 1e-9:
                break
            tried_p, tried = heights(self.modes + step)
            better = tried >= height - 1e-10 * (1 + np.abs(height))
            self.modes[better] += step[better]
            p, height = np.where(better[self.who], tried_p, p), np.where(better, tried, height)
            length = np.where(better, np.minimum(2 * length, 1), length / 2)
        return p, height

    def at(self, point: Floats) -> _Evaluation:
        root = _root(point)
        p, height = self._settle(point[:-3] @ self.x, root)
        weights, residuals = p * (1 - p), self.y - p
        curvature = self._curvature(weights)
        inverse = np.linalg.inv(np.eye(2) + root.T @ curvature @ root)
        uncertainty = root @ inverse @ root.T
        total = height.sum() + np.linalg.slogdet(inverse)[1].sum() / 2

        # The log determinant changes with each row's log odds, and so with the modes too.
        bend = self._on_rows(uncertainty, self.squares) * weights * (1 - 2 * p)
        shift = np.einsum("pij,pj->pi", inverse, self._sums(self.z * bend) @ root)
        pull = residuals - (bend - weights * self._on_rows(shift @ root.T, self.z)) / 2
        by_term = self._sums(self.x * pull)
        by_root = by_term[:, :2, None] * self.modes[:, None] - curvature @ root @ inverse
        by_root -= self._sums(self.z * residuals)[:, :, None] * shift[:, None] / 2
        scores = np.hstack([by_term, by_root[:, *_LOWER]])
        return _Evaluation(float(total), scores, weights, uncertainty)

    def cost(self, point: Floats) -> tuple[float, Floats]:
        found = self.at(point)
        return -found.log_likelihood, -found.scores.sum(axis=0)

    def informations(self, at: _Evaluation) -> Floats:
        """(people, terms, terms), less what each person's own terms absorb."""
        whole = np.stack([self._sums(self.x * column * at.weights) for column in self.x], axis=1)
        return whole - whole[:, :, :2] @ at.uncertainty @ whole[:, :2]
