"""The distribution of parameters over a group of people, inferred from their evidence."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from wuglab.data.arrays import Floats
from wuglab.fitting.evidence import Evidence, means_and_spreads
from wuglab.fitting.normals import Mixture, Normals, effective_size

# A priori, a group's median is anywhere in the search range, and its spread within a factor of 7
# of this one. Without a prior, short runs often give a spread of zero and intervals of no width.
USUAL_SPREAD = 0.2
KEPT_GROUPS = 256
_DAMPING = 0.001
_NUDGE = 0.02  # of a spread
_REACH = 6.0  # in the prior's standard deviations
_NEAR_THE_PEAK = 0.06  # posterior standard deviations
_FEWEST_TRIED, _MOST_TRIED = 1024, 2048
# Drawing groups may weigh this many draws in all, and a site's integral costs as much as a few.
_WORK, _SITE_WORK = 6e8, 150


class Peak(NamedTuple):
    """The most probable group, and the normal approximation to the posterior there."""

    group: Floats
    covariance: Floats

    def distance(self, group: Floats) -> float:
        """The largest difference, in posterior standard deviations."""
        return float((np.abs(group - self.group) / np.sqrt(self.covariance.diagonal())).max())

    @property
    def predictive(self) -> Floats:
        """The group of a new person, whose spread allows for the uncertainty of this one."""
        (means, spreads), variances = means_and_spreads(self.group), self.covariance.diagonal()
        of_means, of_logs = np.split(variances, 2)
        return np.append(means, np.log(of_means + spreads**2 * np.exp(of_logs)) / 2)


def _off_prior(groups: Floats) -> Floats:
    return groups - np.repeat([0, np.log(USUAL_SPREAD)], groups.shape[-1] // 2)


def _log_prior(groups: Floats) -> Floats:
    return -(_off_prior(groups) ** 2).sum(axis=-1) / 2


def _heights(evidence: Evidence, groups: Floats) -> Floats:
    """Log posterior densities."""
    return _log_prior(groups) + evidence.logs(groups).sum(axis=0)


def _units(group: Floats) -> Floats:
    spreads = means_and_spreads(group)[1]
    return np.append(spreads, np.ones(len(spreads)))


def around(evidence: Evidence, group: Floats) -> Peak:
    """No direction is left less certain than it is a priori."""
    steps = _NUDGE * _units(group)
    gradients = evidence.with_gradients(np.vstack([group, group + np.diag(steps)]))[1]
    curvature = (gradients[0] - gradients[1:]) / steps[:, None]
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    return Peak(group, vectors / (1 + np.abs(values)) @ vectors.T)


def likeliest_group(evidence: Evidence, start: Peak) -> Floats:
    return _climbed(evidence, start, 0.0, gtol=_NEAR_THE_PEAK, maxfun=100)


def nearer_peak(evidence: Evidence, group: Floats) -> Peak:
    """A few cautious steps uphill, with the covariance of the place that they began from."""
    start = around(evidence, group)
    return start._replace(group=_climbed(evidence, start, _DAMPING, gtol=0.2, maxfun=8))


def _climbed(evidence: Evidence, start: Peak, damping: float, **options: Any) -> Floats:
    """The group is held back as if `damping` of the people were known to be like the start."""
    stiffness = damping * len(evidence) / _units(start.group) ** 2
    root = np.linalg.cholesky(np.linalg.inv(np.linalg.inv(start.covariance) + np.diag(stiffness)))

    def cost(standard: Floats) -> tuple[float, Floats]:
        moved = root @ standard
        group = _within_reach(start.group + moved)
        (height,), (gradient,) = evidence.with_gradients(group[None])
        height += _log_prior(group) - stiffness @ moved**2 / 2
        return -height, (_off_prior(group) + stiffness * moved - gradient) @ root

    stops: Any = options | {"ftol": 0}
    found = minimize(cost, np.zeros(len(root)), method="L-BFGS-B", jac=True, options=stops)
    return _within_reach(start.group + root @ found.x)


def _within_reach(group: Floats) -> Floats:
    return group - _off_prior(group) + _off_prior(group).clip(-_REACH, _REACH)


def noise_by_bank(evidence: Evidence, peak: Peak) -> Floats:
    """(banks, numbers): the peak's Monte Carlo variances, as shares of its posterior ones."""
    wobbles = peak.covariance @ evidence.gradient_noise(peak.group) @ peak.covariance
    return np.einsum("bii->bi", wobbles) / peak.covariance.diagonal()


def affordable(evidence: Evidence) -> int:
    """How many groups may be weighed."""
    return int(_WORK / (evidence.draws + _SITE_WORK * len(evidence)))


def resampled(evidence: Evidence, peak: Peak, rng: np.random.Generator) -> tuple[Floats, bool]:
    """Equally likely groups, by importance sampling round the peak, and whether the posterior is
    close enough to normal for that to do."""
    normal = Normals(peak.group[None], peak.covariance[None])
    count = min(max(affordable(evidence), _FEWEST_TRIED), _MOST_TRIED)
    sources = Mixture.of(Normals.joined([normal, normal, normal, normal.widened(1.3)]), count)
    tried = sources.draws(rng)
    chances = softmax(_heights(evidence, tried.T) - sources.log_density(tried))
    # Evenly spaced, which adds less noise than independent picks.
    spaced = (np.arange(KEPT_GROUPS) + 0.5) / KEPT_GROUPS
    picks = rng.permutation(np.searchsorted(chances.cumsum(), spaced))
    return tried.T[picks], bool(effective_size(chances) >= count / 2)


def walked(
    evidence: Evidence, groups: Floats, peak: Peak, steps: int, rng: np.random.Generator
) -> Floats:
    """The ends of Metropolis chains, one from each group."""
    groups, heights, size = groups.copy(), _heights(evidence, groups), len(peak.group)
    for _ in range(steps):
        shape = np.linalg.cholesky((np.cov(groups.T) + peak.covariance / 4) / size)
        lengths = rng.uniform(0.5, 2.5, (len(groups), 1))
        moved = groups + lengths * rng.standard_normal(groups.shape) @ shape.T
        # Some draw one axis afresh from the prior, which reaches the plateau beyond a ridge,
        # such as that of all lapses too small to matter.
        jumping = rng.random(len(groups)) < 1 / 3
        axis = np.tile(np.eye(size // 2), 2)[rng.integers(size // 2, size=len(groups))]
        jumps = groups + axis * (rng.standard_normal(groups.shape) - _off_prior(groups))
        moved[jumping] = jumps[jumping]
        reached = _heights(evidence, moved)
        gain = reached - heights - jumping * (_log_prior(moved) - _log_prior(groups))
        taken = gain > -rng.exponential(size=len(groups))
        groups[taken], heights[taken] = moved[taken], reached[taken]
    return groups
