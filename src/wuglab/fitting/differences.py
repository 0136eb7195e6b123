"""Whether one model predicts held-out participants better than another."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.responses import Scores

# Nats a trial. Less than this is left over from the searches' own tolerance.
_NEGLIGIBLE = 1e-5


class Estimate(NamedTuple):
    """Nats per scored trial, with a 95% interval over participants."""

    value: float
    low: float
    high: float
    monte_carlo_error: float

    @property
    def above_zero(self) -> bool:
        """By more than both sampling and Monte Carlo error."""
        return self.low > 0 and self.value > max(2 * self.monte_carlo_error, _NEGLIGIBLE)


def loss(scores: Scores, counts: Integers) -> Estimate:
    return _per_trial(-scores.values, counts, scores.monte_carlo_error)


def advantage(first: Scores, second: Scores, counts: Integers) -> Estimate:
    """How much less the first model loses, paired by participant."""
    error = math.hypot(first.monte_carlo_error, second.monte_carlo_error)
    return _per_trial(first.values - second.values, counts, error)


def _per_trial(totals: Floats, counts: Integers, monte_carlo_error: float) -> Estimate:
    """A ratio of sums, with the participant as the unit of sampling."""
    people, trials = len(counts), int(counts.sum())
    value = float(totals.sum()) / trials
    error = float(np.sqrt(people * np.var(totals - value * counts, ddof=1))) / trials
    margin = float(stdtrit(people - 1, 0.975)) * error
    return Estimate(value, value - margin, value + margin, monte_carlo_error / trials)
