"""Vong, Perfors and Navarro."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.board_charts import share_panels
from wuglab.analysis.findings import Chart, p_text
from wuglab.analysis.sort_findings import group_tests, strategies_finding
from wuglab.catalog.claims import (
    COUNTS,
    MODEL,
    Bench,
    Claim,
    Phenomenon,
    Replication,
    about_people,
    checked,
    number,
)

# Read from the figures of Vong, Navarro and Perfors (2016).
PUBLISHED = pd.DataFrame.from_dict(
    {
        "distinct-none": (67, 12, 9),
        "distinct-distinct": (72, 8, 8),
        "distinct-ambiguous": (68, 14, 8),
        "ambiguous-none": (28, 24, 26),
        "ambiguous-distinct": (47, 15, 14),
        "ambiguous-ambiguous": (39, 38, 7),
    },
    "index",
    columns=["three_category", "two_by_length", "two_by_height"],
)
_PRINTED = (1.90, 26.48, 10.47, 15.61, 12.69)  # in the order of the study's tests
_PICKED = "the paper gives no settings, and the coupling of 0.3 was picked after seeing its figures"
_SORTER, _RUNS = "rational(labels=open, inference=local_map, coupling=0.3)", 5000


def _from_counts(bench: Bench) -> list[Claim]:
    tests = group_tests(PUBLISHED, bench.study.analyses[0].tests or {}, bench.seed)
    return [
        checked(
            f"The counts give the printed test: {test['test']}",
            "Results",
            f"chi-square = {printed:.2f}",
            f"chi-square({test['df']:g}) = {test['chi_square']:.2f}, {p_text(test['p'])}",
            COUNTS,
            "equal to two decimals",
            abs(test["chi_square"] - printed) < 0.005,
        )
        for test, printed in zip(tests.to_dict("records"), _PRINTED, strict=True)
    ]


def label_effect(shares: pd.DataFrame, structure: str) -> float:
    """The mean share of sorts that would have to change, to turn one labeling into another."""
    rows = shares[shares.index.str.startswith(structure)].to_numpy()
    return float(np.mean([np.abs(a - b).sum() / 2 for a, b in combinations(rows, 2)]))


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    found = strategies_finding(bench.sorts(_SORTER, _RUNS), bench.study.analyses[0], bench.seed)
    shares = found.tables[1].rows.set_index("condition")
    published = PUBLISHED.div(PUBLISHED.sum(axis=1), axis=0)
    r = np.corrcoef(shares.to_numpy().ravel(), published.to_numpy().ravel())[0, 1]
    errors = ((shares - published) ** 2).mean(axis=1) ** 0.5
    ambiguous, distinct = (label_effect(shares, name) for name in ("ambiguous", "distinct"))
    by_height = [table["two_by_height"]["ambiguous-ambiguous"] for table in (shares, published)]
    claims = [
        about_people("People use labels only where the structure is ambiguous", "Results", "yes"),
        *_from_counts(bench),
        checked(
            "The model's shares of strategies correlate with the published ones",
            "Results",
            "r = 0.92",
            f"r = {number(r)}, RMSE {number(np.sqrt((errors**2).mean()))}",
            f"{MODEL} and {COUNTS}",
            "r is at least 0.92 over the 18 cells",
            r >= 0.92,
        ).tuned(_PICKED),
        checked(
            "Labels move the model more under the ambiguous structure",
            "Results",
            "yes",
            f"ambiguous {number(ambiguous)}, distinct {number(distinct)}",
            MODEL,
            "the mean total variation between labelings is larger",
            ambiguous > distinct,
        ).tuned(_PICKED),
        checked(
            "With an ambiguous structure and labels, the model splits by height too often",
            "Results",
            "a slight deviation",
            f"model {number(by_height[0])}, published {number(by_height[1])}",
            f"{MODEL} and {COUNTS}",
            "the model's share is higher by over 0.05",
            by_height[0] - by_height[1] > 0.05,
        ).tuned(_PICKED),
    ]
    caption = f"Figure 4: {_RUNS:,} of the model's sorts as bars, and people's shares as points."
    return claims, [Chart("strategies", caption, share_panels(shares, published))]


def _labels_matter_more(bench: Bench, model: Any) -> float:
    sorter = model.replace(labels="open") if "labels" in model.parameters else model
    found = strategies_finding(
        bench.sorts(sorter, _RUNS // 10), bench.study.analyses[0], bench.seed
    )
    shares = found.tables[1].rows.set_index("condition")
    return label_effect(shares, "ambiguous") - label_effect(shares, "distinct")


LABELS = Phenomenon(
    "labels under ambiguity",
    "Results",
    "the change in free sorts between labelings, ambiguous structure less distinct,",
    0.05,
    _labels_matter_more,
)
FREE_SORT = Replication(_check, (LABELS,), paper="Vong, Perfors and Navarro")
