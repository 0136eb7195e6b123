"""Results as plain sentences."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.findings import p_text

ALPHA = 0.05
_MOST_CLAUSES = 8


def clauses(parts: Iterable[str]) -> str:
    """A list for one sentence, cut short if it is long."""
    parts = list(parts)
    if len(parts) > _MOST_CLAUSES:
        parts[_MOST_CLAUSES:] = [f"and {len(parts) - _MOST_CLAUSES} more in the table"]
    return "; ".join(parts)


def in_condition(name: object) -> str:
    """Nothing, for the one condition of a study that names none."""
    return "" if name == "all" else f" in {name}"


def evidence_that(claim: str, p: float, before_p: str = "") -> str:
    """
    >>> evidence_that("the groups differ", 0.3)
    'There is no reliable evidence that the groups differ (p = 0.3).'
    """
    if np.isnan(p):
        return f"These data cannot test whether {claim}."
    strength = "reliable" if p < ALPHA else "no reliable"
    return f"There is {strength} evidence that {claim} ({before_p}{p_text(p)})."


def differences(claim: str, tests: pd.DataFrame, size: str, told: Callable[..., str]) -> str:
    """A family of tests with `first`, `second` and `p_holm`, and each one that is significant.

    `told` takes a test's row, and its higher and lower side.
    """
    found = tests[tests["p_holm"] < ALPHA].sort_values("p_holm", kind="stable")
    if found.empty:
        return evidence_that(claim, tests["p_holm"].min(), "the least corrected ")

    def clause(row: Any) -> str:
        sides = row["first"], row["second"]
        higher, lower = sides if row[size] > 0 else sides[::-1]
        return f"{told(row, higher, lower)} (corrected {p_text(row['p_holm'])})"

    each = clauses(map(clause, found.to_dict("records")))
    return f"There is reliable evidence that {claim}: {each}."


def commonest(shares: pd.DataFrame) -> str:
    """Each row's largest column, or those that tie, with its share."""
    return clauses(
        " tied with ".join(row.index[np.isclose(row, row.max())])
        + f"{in_condition(name)} ({row.max():.0%})"
        for name, row in shares.iterrows()
    )
