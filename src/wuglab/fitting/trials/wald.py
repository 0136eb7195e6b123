"""Intervals from the likelihood's curvature, where a profile would be too noisy or too slow."""

import numpy as np
from scipy.special import ndtri, stdtrit

from wuglab.data.arrays import Floats
from wuglab.fitting.trials.log_odds import RoughLogOdds
from wuglab.fitting.trials.surface import TrialSurface

_FLAT = 1.0  # the least curvature, at which an interval spans the whole search range
_PEOPLE_AN_AXIS = 4


def wald_ends(surface: TrialSurface, point: Floats) -> tuple[Floats, Floats]:
    """95% intervals. With several people, each is the wider of the usual and the sandwich one."""
    learner = point[: surface.coordinates.learner_axes]
    at = surface.evaluate(point, surface.odds.near(learner, learner), surface.modes)
    slopes = surface.odds.slopes(learner)
    noise = np.zeros((len(point), len(point)))
    if isinstance(surface.odds, RoughLogOdds):
        # Noise in the slopes would pass for information. Two sets of them show how much there is.
        others, own = surface.odds.other_slopes(learner), slice(len(learner))
        noise[own, own] = surface.derivatives(at, (slopes - others) / 2)[1][own, own]
        slopes = (slopes + others) / 2
    gradients, information = surface.derivatives(at, slopes)
    _, pull, stiffness = surface.prior(point)
    spreads = np.arange(len(point)) >= len(surface.coordinates)
    # Only a spread's prior narrows an interval. Others would close one that the data leave open.
    values, vectors = np.linalg.eigh(information - noise + stiffness * spreads)
    values = np.maximum(values, _FLAT)
    margins, people = ndtri(0.975) * np.sqrt(vectors**2 @ (1 / values)), len(surface.people)
    if people > 1:
        known = vectors * values @ vectors.T + stiffness * ~spreads
        robust = np.sqrt(people * np.linalg.solve(known, gradients.T).var(axis=1, ddof=1))
        margins = np.maximum(margins, stdtrit(people - 1, 0.975) * robust)
    if surface.personal and people > _PEOPLE_AN_AXIS * len(point) and not surface.odds.rough:
        # The curvature leaves out how the spreads and medians trade off. People's slopes have it.
        between = people * np.cov(gradients.T) + stiffness * spreads + _FLAT * np.eye(len(point))
        margins = np.maximum(margins, ndtri(0.975) * np.sqrt(np.linalg.inv(between).diagonal()))
    # Where the peak would be without the priors, within the reach of the search.
    unshrunk = point - vectors @ np.clip((pull * ~spreads) @ vectors / values, -1, 1)
    low, high = np.minimum(point, unshrunk - margins), np.maximum(point, unshrunk + margins)
    return low.clip(0, 1), high.clip(0, 1)
