"""Stacks of multivariate normal distributions, and normal stand-ins for people's likelihoods."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Flags, Floats, Integers

# A site may promise no rise beyond this many of the group's standard deviations.
_FURTHEST_PEAK = 6.0
_LEAST_LOGS = {4: -42.0, 8: -300.0}  # by the bytes in a number


class Normals(NamedTuple):
    means: Floats  # (count, axes)
    covariances: Floats  # (count, axes, axes)

    @classmethod
    def joined(cls, parts: Sequence["Normals"]) -> "Normals":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, places: Integers) -> "Normals":
        return Normals(self.means[places], self.covariances[places])

    def widened(self, factor: float) -> "Normals":
        return Normals(self.means, factor**2 * self.covariances)


class Mixture(NamedTuple):
    """Each normal distribution gives a set number of draws."""

    means: Floats
    roots: Floats  # of the covariances
    inverse_roots: Floats
    counts: Integers

    @classmethod
    def of(cls, normals: Normals, draws: int) -> "Mixture":
        roots: Any = np.linalg.cholesky(normals.covariances)
        parts = len(normals.means)
        return cls(normals.means, roots, np.linalg.inv(roots), np.full(parts, draws // parts))

    def plus(self, other: "Mixture") -> "Mixture":
        pairs: Any = zip(self, other, strict=True)
        return Mixture(*(np.concatenate(pair) for pair in pairs))

    def draws(self, rng: np.random.Generator) -> Floats:
        """(axes, draws), from a mixture whose counts are equal."""
        standard = rng.standard_normal((*self.means.shape, self.counts[0]))
        return np.hstack(list(self.means[..., None] + self.roots @ standard))

    def log_density(self, points: Floats) -> Floats:
        """At (axes, draws), up to a constant that depends only on the number of axes."""
        kind = points.dtype
        standard = self.inverse_roots.astype(kind) @ points
        standard -= (self.inverse_roots @ self.means[..., None]).astype(kind)
        heights = np.log(self.counts) - np.log(np.einsum("sii->si", self.roots)).sum(axis=1)
        terms = heights[:, None] - np.einsum("sik,sik->sk", standard, standard) / 2
        return terms.max(axis=0) + np.log(from_top(terms, axis=0).sum(axis=0))


class Sites(NamedTuple):
    """Each person's log likelihood as a quadratic, as in expectation propagation (Minka 2001)."""

    precisions: Floats  # (people, axes, axes)
    slopes: Floats  # (people, axes), at the origin

    @classmethod
    def matching(cls, posteriors: Normals, means: Floats, spreads: Floats) -> "Sites":
        """Those that turn this group into these posteriors, as nearly as a concave site can."""
        scale = np.outer(spreads, spreads)
        variances, vectors = np.linalg.eigh(posteriors.covariances / scale)
        shifts = np.einsum("pij,pi->pj", vectors, (posteriors.means - means) / spreads)
        curvatures = np.maximum(1 / variances - 1, np.abs(shifts) / _FURTHEST_PEAK)
        precisions = vectors * curvatures[:, None] @ vectors.mT / scale
        pulls = np.einsum("pij,pj->pi", precisions, posteriors.means)
        return cls(precisions, pulls + (posteriors.means - means) / spreads**2)

    def only(self, people: Integers | Flags | slice) -> "Sites":
        return Sites(self.precisions[people], self.slopes[people])

    def raised(self, power: float) -> "Sites":
        return Sites(power * self.precisions, power * self.slopes)

    def logs(self, points: Floats) -> Floats:
        """(people, draws), at (axes, draws)."""
        pulls = self.slopes[..., None] - self.precisions @ points / 2
        return np.einsum("pik,ik->pk", pulls, points)

    def posteriors(self, means: Floats, spreads: Floats) -> Normals:
        """In one group for everyone, or in one for each."""
        prior = np.eye(means.shape[-1]) / spreads[..., None] ** 2
        covariances: Any = np.linalg.inv(self.precisions + prior)
        pulls = self.slopes + means / spreads**2
        return Normals(np.einsum("pij,pj->pi", covariances, pulls), covariances)

    def integrals(self, means: Floats, spreads: Floats) -> Floats:
        """(people, groups): the log of each site's mean over each of (groups, axes)."""
        (people, axes), groups = self.slopes.shape, len(means)
        # A Cholesky factorisation with the slopes as a last row, and the long axes innermost.
        rows = np.empty((axes + 1, axes, people, groups))
        rows[:axes] = self.precisions.transpose(1, 2, 0)[..., None]
        rows[np.arange(axes), np.arange(axes)] += spreads.T[:, None] ** -2
        rows[axes] = self.slopes.T[..., None] + (means / spreads**2).T[:, None]
        volume = np.ones((people, groups))
        for axis in range(axes):
            column = rows[axis:, axis]
            column -= np.einsum("rapg,apg->rpg", rows[axis:, :axis], rows[axis, :axis])
            column /= np.sqrt(column[0])
            volume *= column[0] * spreads[:, axis]
        squares = np.einsum("apg,apg->pg", rows[axes], rows[axes])
        return (squares - ((means / spreads) ** 2).sum(axis=1)) / 2 - np.log(volume)


def from_top(logs: Floats, axis: int = -1) -> Floats:
    """Shares of the highest. The least still multiply without making slow, subnormal numbers."""
    shifted = logs - logs.max(axis=axis, keepdims=True)
    least = _LEAST_LOGS[logs.itemsize]
    return np.exp(shifted.clip(least, 0.0, out=shifted), out=shifted)


def effective_size(weights: Floats) -> Floats:
    """How many equally weighted draws would be as precise (Kish), along the last axis."""
    return weights.sum(axis=-1) ** 2 / (weights**2).sum(axis=-1)
