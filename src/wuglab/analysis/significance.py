"""Classical tests, on tables with one row an observation."""

import warnings
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from wuglab.data.arrays import Floats
from wuglab.data.seeds import checked_seed
from wuglab.errors import InputError, listed, suggestion


class OddsRatio(NamedTuple):
    log_odds_ratio: float
    low: float
    high: float
    p_wald: float
    p_likelihood_ratio: float
    p_fisher: float


def log_odds_ratio(first: tuple[int, int], second: tuple[int, int]) -> OddsRatio:
    """Of the second group against the first, each given as (count, out of).

    If a cell is empty, the estimate and the Wald test add one half to every cell.

    >>> round(log_odds_ratio((4, 20), (15, 20)).log_odds_ratio, 3)
    2.485
    """
    counts = np.array([[count, total - count] for count, total in (second, first)])
    if (counts < 0).any() or (counts % 1).any() or not counts.sum(axis=1).all():
        raise InputError(f"Give each group as (count, out of), not {first} and {second}.")
    cells = counts + 0.5 * (counts == 0).any()
    estimate, error = np.log(cells).ravel() @ [1, -1, -1, 1], np.sqrt((1 / cells).sum())
    p_ratio = 1.0
    if counts.sum(axis=0).all():
        p_ratio = scipy.stats.chi2_contingency(
            counts, correction=False, lambda_="log-likelihood"
        ).pvalue
    low, high = scipy.stats.norm.interval(0.95, estimate, error)
    p_wald, p_fisher = (
        2 * scipy.stats.norm.sf(abs(estimate) / error),
        scipy.stats.fisher_exact(counts).pvalue,
    )
    return OddsRatio(*map(float, (estimate, low, high, p_wald, p_ratio, p_fisher)))


class ChiSquare(NamedTuple):
    chi_square: float
    df: float
    p: float
    p_permutation: float
    least_expected: float


def chi_square(counts: Any, *, seed: int = 0) -> ChiSquare:
    """Pearson's test that the rows have the same shares, with no continuity correction.

    An outcome that nobody has is left out, and with only one there is no test. `p_permutation`
    holds however small the counts. It is from 9,999 shuffles, and needs whole counts.

    >>> [round(value, 2) for value in chi_square([[17, 2, 0, 2, 0], [17, 1, 1, 5, 1]])[:3]]
    [3.3, 4.0, 0.51]
    """
    try:
        table = np.array(counts, float)
        if table.ndim != 2 or len(table) < 2 or not (np.isfinite(table) & (table >= 0)).all():
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(
            "Give counts as a table, with a row for each of two groups or more."
        ) from None
    if not table.sum(axis=1).all():
        raise InputError("A group has no observations. Leave it out.")
    table = table[:, table.sum(axis=0) > 0]
    if table.shape[1] < 2:
        return ChiSquare(*[np.nan] * len(ChiSquare._fields))
    test, shuffled = scipy.stats.chi2_contingency(table, correction=False), np.nan
    if np.allclose(table, table.round(), rtol=0):
        method = scipy.stats.MonteCarloMethod(rng=checked_seed(seed))
        shuffled = scipy.stats.chi2_contingency(
            table.round().astype(int), False, method=method
        ).pvalue
    found = test.statistic, test.dof, test.pvalue, shuffled, test.expected_freq.min()
    return ChiSquare(*map(float, found))


def anova(
    table: pd.DataFrame,
    value: str,
    *,
    within: str | None = None,
    between: str | None = None,
    participant: str = "participant",
) -> pd.DataFrame:
    """A repeated-measures, mixed or one-way ANOVA, with Type III sums of squares.

    `p_corrected` is Greenhouse and Geisser's. An effect with no error variance has no F.
    """
    wide, groups = _one_row_each(table, value, within, between, participant)
    (people, levels), sizes = wide.shape, np.bincount(groups.codes)
    if people <= len(sizes) or (levels < 2 and len(sizes) < 2):
        raise InputError(
            "An ANOVA needs two levels of a factor, and more participants than groups."
        )
    rows = []

    def effects(scores: Floats, overall: str | None, by_group: str | None) -> None:
        means = np.array([scores[groups.codes == code].mean(axis=0) for code in range(len(sizes))])
        residuals = scores - means[groups.codes]
        scatter, width = residuals.T @ residuals, scores.shape[1]
        error, error_df = scatter.trace(), width * (people - len(sizes))
        squares = {
            overall: ((means.sum(axis=0) ** 2).sum() / (1 / sizes).sum(), width),
            by_group: (
                sizes @ ((means - scores.mean(axis=0)) ** 2).sum(axis=1),
                width * (len(sizes) - 1),
            ),
        }
        for name, (explained, df) in squares.items():
            if name is None or not df:
                continue
            f = sphericity = share = np.nan
            if error > 1e-24 * (wide.to_numpy() ** 2).sum():
                f, share = explained / df / (error / error_df), explained / (explained + error)
                sphericity = error**2 / (width * (scatter**2).sum())
            corrected = scipy.stats.f.sf(f, sphericity * df, sphericity * error_df)
            rows.append(
                (name, df, error_df, f, scipy.stats.f.sf(f, df, error_df), corrected, share)
            )

    effects(wide.to_numpy().mean(axis=1, keepdims=True), None, between)
    if levels > 1:
        effects(wide.to_numpy() @ scipy.linalg.helmert(levels).T, within, f"{between} by {within}")
    columns = ["effect", "df", "error_df", "F", "p", "p_corrected", "partial_eta_squared"]
    return pd.DataFrame(rows, columns=columns)


def pairwise(
    table: pd.DataFrame,
    value: str,
    *,
    within: str | None = None,
    between: str | None = None,
    against: str | None = None,
    participant: str = "participant",
) -> pd.DataFrame:
    """Paired t tests `within`, or Welch's tests `between`, with Holm's correction.

    They cover every pair of levels, or only each level `against` one.
    """
    if (within is None) == (between is None):
        raise InputError("Give either within or between.")
    wide, groups = _one_row_each(table, value, within, between, participant)
    samples = {level: wide[level].to_numpy() for level in wide} if within else {
        level: wide.to_numpy()[groups == level, 0] for level in groups.categories
    }  # fmt: skip
    if against is not None and against not in samples:
        raise InputError(f"There is no level '{against}'. {suggestion(against, samples)}")
    pairs: Any = combinations(samples, 2)
    if against is not None:
        pairs = [(against, level) for level in samples if level != against]
    rows = []
    for first, second in pairs:
        a, b = samples[first], samples[second]
        rows.append((first, second, a.mean() - b.mean(), *_t_test([a - b] if within else [a, b])))
    tests = pd.DataFrame(rows, columns=["first", "second", "difference", "t", "df", "p"])
    return tests.assign(p_holm=holm(tests["p"].to_numpy(float)))


def holm(p: Floats) -> Floats:
    """A test that could not be made stays empty, and still counts in the family."""
    # statsmodels' version collects garbage on each call, which took a third of a power analysis.
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected


def _t_test(samples: list[Floats]) -> tuple[float, float, float]:
    """One sample against zero, or Welch's test of two. With no variance there is no test."""
    if min(map(len, samples)) < 2:
        return np.nan, np.nan, np.nan
    if sum(each.var() for each in samples) <= 1e-24 * max((each**2).max() for each in samples):
        return np.nan, np.nan, np.nan
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")  # one of two samples may be constant
        if len(samples) == 1:
            test = scipy.stats.ttest_1samp(samples[0], 0)
        else:
            test = scipy.stats.ttest_ind(*samples, equal_var=False)
    return float(test.statistic), float(test.df), float(test.pvalue)


def _one_row_each(
    table: pd.DataFrame, value: str, within: str | None, between: str | None, participant: str
) -> tuple[pd.DataFrame, Any]:
    """Participants by levels, and each one's group. Several rows in one cell are averaged."""
    for name in (value, participant, within, between):
        if name is not None and name not in table:
            raise InputError(f"There is no column '{name}'. {suggestion(name, table.columns)}")
    if not pd.api.types.is_numeric_dtype(table[value]):
        raise InputError(f"The column '{value}' must hold numbers.")
    if table.empty:
        raise InputError("There are no observations.")
    keys = [
        table[name] if name else np.zeros(len(table)) for name in (participant, between, within)
    ]
    if any(pd.isna(column).any() for column in keys):
        raise InputError(
            f"Every row needs its {listed(filter(None, (participant, between, within)))}."
        )
    wide = table[value].astype(float).groupby(keys, observed=True).mean().unstack()
    people = wide.index.get_level_values(0)
    if people.has_duplicates:
        raise InputError(f"{people[people.duplicated()][0]} is in more than one {between}.")
    if not np.isfinite(wide.to_numpy()).all():
        lacking = listed(people[~np.isfinite(wide.to_numpy()).all(axis=1)], 5)
        raise InputError(f"These participants lack a {value}: {lacking}. Leave them out first.")
    return wide, pd.Categorical(wide.index.get_level_values(1)).remove_unused_categories()
