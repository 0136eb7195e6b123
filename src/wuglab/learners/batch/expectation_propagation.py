"""Expectation Propagation for a probit likelihood: Rasmussen and Williams 2006, section 3.6.

All sites are updated at once. That has the book's fixed point, needs one factorisation a sweep,
and does not depend on the order of the items. With S the roots of the sites' precisions, the
matrix that is factorised is the book's B = I + S K S.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import log_ndtr, ndtr

from wuglab.data.arrays import Floats
from wuglab.errors import InputError

TOLERANCE = 1e-8  # on a marginal's mean, in standard deviations, and on its relative variance
_ACCELERATED, _SWEEPS, _REMEMBERED = 60, 2_000, 6
_LEAST_PRECISION = 1e-60
_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


class Posterior(NamedTuple):
    log_evidence: float
    weights: Floats  # alpha: the latent mean is the kernel times these
    whitener: Floats  # W, such that the latent variance is k(x, x) - |W k_x|^2

    def latent(self, cross: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """Means and variances, from the (items, labeled) kernel and the prior variances."""
        explained = cross @ self.whitener.T
        left = variances - np.einsum("ij,ij->i", explained, explained)
        return cross @ self.weights, left.clip(0)

    def sides(self, cross: Floats, variances: Floats) -> Floats:
        """(items, 2): the probabilities of -1 and +1."""
        mean, variance = self.latent(cross, variances)
        # Pulls that cancel to within EP's own error are a tie.
        mean[np.abs(mean) <= TOLERANCE / 10 * (np.abs(cross) @ np.abs(self.weights))] = 0
        return ndtr(np.outer(mean / np.sqrt(1 + variance), [-1, 1]))

    def slope(self, change: Floats) -> float:
        """The log evidence's derivative as the kernel moves along `change` (equation 5.27)."""
        trace = np.vdot(self.whitener @ change, self.whitener)
        return float(self.weights @ change @ self.weights - trace) / 2


def posterior(gram: Floats, signs: Floats) -> Posterior:
    """`gram` is the kernel among the labeled items, and `signs` their labels, -1 or +1."""
    # A site is a precision and a precision times a mean. Start from what each label says alone.
    sites = _matched(np.zeros(len(signs)), gram.diagonal(), signs)[0]
    work = np.empty(gram.shape, order="F")
    tried: list[Floats] = []
    errors: list[Floats] = []
    step, last_error = 0.5, math.inf
    for sweep in range(_SWEEPS):
        root = np.sqrt(sites[0])
        inverse, half_log_determinant, weights, variance = _conditioned(gram, root, sites[1], work)
        mean = gram @ weights
        cavity_mean = mean - variance * weights
        proposed, log_normalisers = _matched(cavity_mean, variance, signs)
        change, widening = proposed - sites, 1 + sites[0] * variance
        spread = np.sqrt(variance / widening)
        mismatch = np.concatenate([change[0] * spread**2, (change[1] - mean * change[0]) * spread])
        error = np.abs(mismatch).max()
        if error <= TOLERANCE:
            # Equation 3.65, rearranged so that nothing is divided by a site's precision.
            terms = log_normalisers + (np.log(widening) - weights * cavity_mean) / 2
            inverse *= root
            return Posterior(float(terms.sum() - half_log_determinant), weights, inverse)
        if sweep < _ACCELERATED:
            tried = [*tried[1 - _REMEMBERED :], proposed]
            errors = [*errors[1 - _REMEMBERED :], mismatch]
            sites = _extrapolated(tried, errors)
        else:
            # Slower and surer: damp, and damp more whenever the error grows.
            step = max(0.02, step * 0.7) if error > last_error else min(0.7, step * 1.05)
            sites = sites + step * change
        last_error = error
    raise _unstable()


def _conditioned(
    gram: Floats, root: Floats, shift: Floats, work: Floats
) -> tuple[Floats, float, Floats, Floats]:
    """B's inverse factor, half its log determinant, alpha, and the cavities' variances."""
    np.multiply(gram.T, root, out=work)
    work *= root[:, None]
    own = work.diagonal().copy()
    np.fill_diagonal(work, 1 + own)
    factor, failed = lapack.dpotrf(work, lower=1, overwrite_a=1)
    if failed:
        raise _unstable()
    # A cavity needs 1 - diag(B^-1). The 1 is kept out of the sums, or it would swamp a weak site.
    pivots = factor.diagonal().copy()
    np.fill_diagonal(factor, 0)
    own -= np.einsum("ij,ij->i", factor, factor)
    np.fill_diagonal(factor, pivots)
    inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    np.fill_diagonal(inverse, 0)
    below = np.einsum("ij,ij->j", inverse, inverse)
    np.fill_diagonal(inverse, 1 / pivots)
    variance = (own / pivots**2 - below).clip(0) / (root**2 * (1 / pivots**2 + below))
    weights = root * (inverse.T @ (inverse @ (shift / root)))
    return inverse, float(np.log(pivots).sum()), weights, variance


def _matched(mean: Floats, variance: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """The sites that match each cavity's tilted moments (3.58, 3.59), and the log normalisers."""
    scale = np.sqrt(1 + variance)
    z = signs * mean / scale
    log_normalisers = log_ndtr(z)
    ratio = np.exp(-z * z / 2 - _LOG_ROOT_TAU - log_normalisers)
    curvature = (ratio * (z + ratio)).clip(0, 1) / scale**2
    sites = np.array([curvature, signs * ratio / scale + mean * curvature])
    sites /= 1 - variance * curvature
    sites[0] = sites[0].clip(_LEAST_PRECISION)
    return sites, log_normalisers


def _extrapolated(tried: list[Floats], errors: list[Floats]) -> Floats:
    """Anderson's acceleration: the blend of recent updates whose errors best cancel."""
    if len(tried) == 1:
        return tried[0]
    shares = np.linalg.lstsq((errors[-1] - np.array(errors[:-1])).T, errors[-1], rcond=1e-10)[0]
    blend = tried[-1] - np.einsum("i,ijk->jk", shares, tried[-1] - np.array(tried[:-1]))
    # A probit site's precision lies between 0 and 1.
    return np.where((blend[0] >= _LEAST_PRECISION) & (blend[0] <= 1), blend, tried[-1])


def _unstable() -> InputError:
    return InputError("Expectation Propagation did not converge. Lower the amplitude.")
