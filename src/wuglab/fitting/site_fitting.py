"""Fitting the quadratic that stands in for each participant's log likelihood."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.bank import Bank
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.normals import Normals, Sites, effective_size, from_top

_STRIDE, _ROUGH_STRIDE = 0.05, 0.2  # probits
_TRUST = 0.7  # in a first site, which knows only one point
_POWERS = (2.0 ** -np.arange(0, 14, 0.7, dtype=np.float32))[:, None]
_RIDGE = 3.0  # draws' worth of belief in the earlier site
_LONGEST_STEP, _MOST_WIDENING = 2.5, 2.0  # in standard deviations, and of a variance


def first_sites(likelihood: Likelihood, centre: Floats) -> Sites:
    """From the squared slopes of the responses' log probabilities. Half of each person's
    curvature is the group's average, since few responses give a poor one."""
    people = likelihood.people
    stride = _STRIDE if likelihood.coordinates.is_smooth else _ROUGH_STRIDE
    ahead, behind = (
        np.array([likelihood.by_trial(at) for at in ndtr(centre + step * np.eye(len(centre)))])
        for step in (stride, -stride)
    )
    slopes = (ahead - behind) / (2 * stride)
    squares = np.transpose([[*map(people.totals, slopes * own / people.weights)] for own in slopes])
    precisions = _TRUST * (squares + squares.mean(axis=0)) / 2
    gradients = _TRUST * np.transpose([*map(people.totals, slopes)])
    return Sites(precisions, gradients + precisions @ centre)


def refitted(
    bank: Bank, sites: Sites, before: Normals, means: Floats, spreads: Floats
) -> tuple[Sites, Normals]:
    """Better sites, and the moments of each person's posterior in this group. `before` is that
    posterior under the present sites.

    Sites come from regression, which unlike moments needs no draws near the mode, and is exact
    along any axis that the likelihood ignores.
    """
    logs, axes = bank.logs + bank.log_prior_weights(means, spreads), len(means)
    misfits, regressed, moments = bank.logs - sites.logs(bank.points), [], []
    enough = min(0.3 * len(bank), 1.5 * axes * (axes + 3) + 20)
    for own, misfit, mean, covariance in zip(logs, misfits, *before, strict=True):
        # Weights are flattened until enough draws share them.
        tempered = from_top(_POWERS * (own - own.max()).astype(np.float32))
        sizes = effective_size(tempered)
        weights = tempered[np.argmax(sizes >= min(enough, sizes.max()))]
        regressed.append(_regressed(bank.points, weights / weights.sum(), misfit, mean, covariance))
        moments.append(_moments(bank.points, tempered[0] / tempered[0].sum(), regressed[-1][1]))
    return Sites.matching(_stacked(regressed), means, spreads), _stacked(moments)


def _stacked(pairs: list[tuple[Floats, Floats]]) -> Normals:
    return Normals(*map(np.array, zip(*pairs, strict=True)))


def _moments(points: Floats, weights: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """If one draw has all the weight, this is a narrower `usual` covariance round that draw."""
    mean, size = points @ weights, float(effective_size(weights))
    offsets, share = points - mean[:, None], len(mean) / (len(mean) + size)
    return mean, share * 0.7 * usual + (1 - share) * (offsets * weights @ offsets.T)


@cache
def _pairs(axes: int) -> tuple[Integers, ...]:
    return np.triu_indices(axes)


def _regressed(
    points: Floats, weights: Floats, misfit: Floats, mean: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """A Newton step on a weighted least-squares quadratic of what the site misses."""
    axes, (rows, columns) = len(mean), _pairs(len(mean))
    root, middle = np.linalg.cholesky(covariance), points @ weights
    inverse = np.linalg.inv(root)
    standard = inverse.astype(np.float32) @ (points - middle[:, None])
    terms = np.vstack([standard, standard[rows] * standard[columns], misfit], dtype=np.float32)
    terms -= (terms @ weights)[:, None]
    terms *= np.sqrt(weights)
    products = (terms @ terms.T).astype(float)
    ridge = _RIDGE / effective_size(weights) + 1e-5 * products.diagonal()[:-1]
    slopes = np.linalg.solve(products[:-1, :-1] + np.diag(ridge), products[-1, :-1])
    half = np.zeros((axes, axes))
    half[rows, columns] = slopes[axes:]
    values, vectors = np.linalg.eigh(np.eye(axes) - half - half.T)
    inner = vectors / np.maximum(np.abs(values), 1 / _MOST_WIDENING) @ vectors.T
    step = inner @ (slopes[:axes] - inverse @ (middle - mean))
    step /= max(1.0, float(np.linalg.norm(step)) / _LONGEST_STEP)
    return middle + root @ step, root @ inner @ root.T
