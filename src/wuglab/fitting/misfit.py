"""Whether the theory-free predictor knows something about the responses that a model does not."""

from typing import Any

import numpy as np
from scipy.special import stdtr

from wuglab.data.arrays import Floats
from wuglab.fitting.fits import ModelFit, rule_group
from wuglab.fitting.groups import Group
from wuglab.fitting.trial_responses import People
from wuglab.fitting.trials.marginal import inverse_chances

_LEAST_CHANCE = 1e-3  # so that one surprising response cannot drown out everyone else's


def misfit_p_value(fit: ModelFit, groups: list[Group], people: People, others: Floats) -> float:
    """`others` has another predictor's probability of each scored response.

    If the model is right, no share of the other's predictions can improve on its own. This is the
    score test of that share, with people as the units: a test of forecast encompassing. With few
    people it finds flaws that the other predictor is itself too noisy to profit from.
    """
    inverse = np.zeros(people.size)
    inverse[people.scored] = 1 / fit.probabilities.take(people.chosen).clip(_LEAST_CHANCE)
    for group, own in zip(groups, fit.fits, strict=True):
        if own.spreads:
            members = people.only(group.members)
            rows = people.rows_of(group.members)[members.scored]
            inverse[rows] = inverse_chances(rule_group(own, own.model), members)
    gains: Any = people.totals(others * np.minimum(inverse[people.scored], 1 / _LEAST_CHANCE) - 1)
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return float(stdtr(len(gains) - 1, -gains.mean() / error)) if error else 1.0
