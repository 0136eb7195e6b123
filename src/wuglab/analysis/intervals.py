"""95% intervals for a mean over participants. One that could not hold its level is empty."""

from typing import Any

import pandas as pd
import scipy

# Shares and counts are skewed, and with fewer people their spread says too little.
FEWEST_FOR_SKEWED = 5


def interval_margin(cells: Any) -> pd.Series:
    """Half the t interval of each group's mean. Values that are all the same give none."""
    margin = cells.sem() * scipy.stats.t.ppf(0.975, (cells.count() - 1).clip(1))
    return margin.where(cells.max() - cells.min() > 1e-12 * cells.max().abs())


def mean_interval(cells: Any, fewest: int = 2) -> pd.DataFrame:
    mean, margin = cells.mean(), interval_margin(cells).where(cells.count() >= fewest)
    return pd.DataFrame({"low": mean - margin, "high": mean + margin})


def share_interval(cells: Any) -> pd.DataFrame:
    """For values from 0 to 1: Clopper and Pearson's, at an effective number of observations.

    That number is the one at which a binomial share would be as uncertain as the t interval says
    (Korn and Graubard 1998). It is at least the number of people, whose values could at worst be
    all 0 or 1. So the interval does not shrink to a point when everyone is right.
    """
    people, mean = cells.count(), cells.mean()
    effective = mean * (1 - mean) * (scipy.stats.norm.ppf(0.975) / interval_margin(cells)) ** 2
    effective = effective.where(effective > people, people)
    right, wrong = effective * mean, effective * (1 - mean)
    ends = {
        "low": pd.Series(scipy.stats.beta.ppf(0.025, right, wrong + 1), mean.index).fillna(0),
        "high": pd.Series(scipy.stats.beta.ppf(0.975, right + 1, wrong), mean.index).fillna(1),
    }
    return pd.DataFrame(ends).where(people >= FEWEST_FOR_SKEWED, axis=0)
