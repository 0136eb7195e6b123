"""Whether one model predicts held-out participants better than another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from wuglab.analysis.significance import holm
from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.responses import Scores
from wuglab.fitting.surface import FEWEST_FOR_ROBUST

LEVEL = 0.05
# Nats a trial. Less than this is left over from the searches' own tolerance.
_NEGLIGIBLE = 1e-5


class Estimate(NamedTuple):
    """Nats per scored trial, with a 95% interval over participants if there are enough of them."""

    value: float
    low: float = math.nan
    high: float = math.nan
    monte_carlo_error: float = math.nan
    p_value: float = math.nan  # that the value is zero

    @property
    def above_zero(self) -> bool:
        """By more than both sampling and Monte Carlo error."""
        return self.p_value < LEVEL and self.value > max(2 * self.monte_carlo_error, _NEGLIGIBLE)


def loss(scores: Scores, counts: Integers) -> Estimate:
    return _per_trial(-scores.values, counts, scores.monte_carlo_error)


def advantage(first: Scores, second: Scores, counts: Integers) -> Estimate:
    """How much less the first model loses, paired by participant."""
    error = math.hypot(first.monte_carlo_error, second.monte_carlo_error)
    return _per_trial(first.values - second.values, counts, error)


def as_family(estimates: Sequence[Estimate]) -> list[Estimate]:
    """With Holm's correction of their p values. The intervals stay those of single pairs."""
    corrected = holm(np.array([each.p_value for each in estimates])).tolist()
    return [each._replace(p_value=p) for each, p in zip(estimates, corrected, strict=True)]


def _per_trial(totals: Floats, counts: Integers, monte_carlo_error: float) -> Estimate:
    """A ratio of sums, with the participant as the unit of sampling."""
    people, trials = len(counts), int(counts.sum())
    value = float(totals.sum()) / trials
    if people < FEWEST_FOR_ROBUST:
        return Estimate(value, monte_carlo_error=monte_carlo_error / trials)
    error = float(np.sqrt(people * np.var(totals - value * counts, ddof=1))) / trials
    margin = float(stdtrit(people - 1, 1 - LEVEL / 2)) * error
    p_value = 2 * float(stdtr(people - 1, -abs(value) / error)) if error else float(value == 0)
    return Estimate(value, value - margin, value + margin, monte_carlo_error / trials, p_value)
