"""Gibson 2015, chapter 8."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.board_charts import share_panels
from wuglab.analysis.board_findings import first_picks_finding, votes_finding
from wuglab.analysis.findings import Chart, p_text
from wuglab.analysis.sort_findings import group_tests, patterns_finding
from wuglab.analysis.views import check_views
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
    values,
)

# Table 8.1 and section 8.5, as counts.
PUBLISHED = pd.DataFrame.from_dict(
    {
        "CS": (17, 2, 0, 2, 0),
        "CI": (17, 1, 1, 5, 1),
        "FS": (1, 5, 7, 6, 1),
        "FI": (0, 2, 0, 24, 0),
        "NS": (3, 19, 8, 14, 1),
        "NI": (0, 0, 0, 34, 0),
        "grid": (0, 5, 4, 8, 7),
    },
    "index",
    columns=["cross", "horz", "vert", "diag", "other"],
)
_CONFIDENCE = (
    "the thesis does not define 1NN's confidence, and ours is the one that makes the cross"
)
_SIMULATED = 80  # participants, which is 40 pairs


def _from_counts(bench: Bench) -> list[Claim]:
    tests = group_tests(PUBLISHED, bench.study.analyses[0].tests or {}, bench.seed)
    claims = []
    for test, published, criterion, low, high in zip(
        tests.to_dict("records"),
        ("p << 0.01", "p = 0.5", "p = 0.7"),
        ("p < 0.001", "p rounds to 0.5", "p rounds to 0.7"),
        (0, 0.45, 0.65),
        (0.001, 0.55, 0.75),
        strict=True,
    ):
        ours = (
            f"chi-square({test['df']:g}) = {test['chi_square']:.2f}, {p_text(test['p'])}; by "
            f"permutation, {p_text(test['p_permutation'])}"
        )
        claim = f"Table 8.1 gives the printed test of {test['test']}"
        holds = low <= test["p"] < high
        claims.append(checked(claim, "8.4", published, ours, COUNTS, criterion, holds))
    return claims


def _conditions(bench: Bench) -> list[Claim]:
    cards, views = bench.study.boards["CS"].cards, bench.study.boards["CS"].views
    checks = check_views(cards.items, cards.truth, views, seed=bench.seed).set_index("condition")
    return [
        checked(
            "The diamond meets the three conditions for co-training, with 1NN",
            "8.3",
            "yes; independence approximately",
            values(checks["value"]),
            MODEL,
            "check_views finds each of them met",
            checks["met"].all(),
        ).by_construction("our diamond is four equal grids, laid out to meet them")
    ]


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    boards = bench.sorts("nearest", _SIMULATED)
    analysis, named = bench.study.analyses[0], {each[0].condition: each for each in boards}
    patterns = patterns_finding([named[n] for n in PUBLISHED.index], analysis, bench.seed)
    shares = patterns.tables[1].rows.set_index("condition")
    votes = votes_finding([named[name] for name in ("NS", "CS", "grid", "eight-clusters")])
    accuracy = votes_finding(boards).tables[2].rows.set_index("condition")["mean"]
    picks = first_picks_finding([named["CS"]])
    overlapping = picks.tables[1].rows["nearest"].min()
    four, two = (accuracy[[f"first-view{end}", f"second-view{end}"]] for end in ("", "-2"))
    eight, plan = named["eight-clusters"]
    alternating = (eight.piles == plan.cards.truth).all(axis=1).mean()

    def pattern(claim: str, source: str, published: str, condition: str, name: str) -> Claim:
        ours, share = values(shares.loc[condition][lambda row: row > 0]), shares[name][condition]
        return checked(claim, source, published, ours, MODEL, f"{name} in over 0.9", share > 0.9)

    claims = [
        pattern("Supervised 1NN sorts the diamond along a diagonal", "8.1", "yes", "NS", "diag"),
        pattern("Co-training with 1NN sorts it into the cross", "8.1", "yes", "CS", "cross").tuned(
            _CONFIDENCE
        ),
        *_conditions(bench),
        about_people("People learn the cross from one view with four labels", "8.3", "99% and 95%"),
        about_people("People cannot learn it from one view with two labels", "8.3", "a pilot"),
        checked(
            "1NN learns the cross from one view with four labels, and not with two",
            "8.3",
            "implied",
            f"accuracy with four: {values(four)}; with two: {values(two)}",
            MODEL,
            "over 0.95 in both views with four, and under 0.8 with two",
            four.min() > 0.95 and two.max() < 0.8,
        ).new_test("the thesis ran this with people only"),
        about_people("People who co-train mostly make the cross", "8.4", "34 of 46 pairs"),
        *_from_counts(bench),
        about_people("People's first picks are only loosely like the labels", "8.4", "Figure 8.5"),
        about_people("People are less sure of the unlabeled clusters", "8.4", "Figure 8.5(c)"),
        checked(
            "A machine's first pick overlaps a labeled card in its view",
            "8.4",
            "likely",
            f"a share of {number(overlapping)}",
            MODEL,
            "over 0.9 in both views",
            overlapping > 0.9,
        ).by_construction("our 1NN's confidence is its nearness to a labeled card"),
        about_people("People who co-train on a grid never make the cross", "8.5", "0 of 24 pairs"),
        checked(
            "Co-training with 1NN does not make the cross on the grid either",
            "8.5",
            "implied: the grid is not compatible with the views",
            values(shares.loc["grid"][lambda row: row > 0]),
            MODEL,
            "the cross in under 0.1",
            shares["cross"]["grid"] < 0.1,
        ).new_test("the thesis ran the grid with people only"),
        checked(
            "Co-training alternates the eight clusters",
            "8.6",
            "yes",
            f"every card, in a share of {number(alternating)}",
            MODEL,
            "over 0.9",
            alternating > 0.9,
        ).tuned("the printed layout is not compatible with the views, so we made one that works"),
    ]
    published = PUBLISHED.div(np.sum(PUBLISHED, axis=1), axis=0)
    return claims, [
        replace(votes.charts[0], caption=f"Figure 8.1: sorts by 1NN. {votes.charts[0].caption}"),
        Chart(
            "patterns",
            "Table 8.1 and section 8.5: 1NN's patterns as bars, and people's as points.",
            share_panels(shares, published),
            4,
        ),
        replace(picks.charts[0], caption="1NN's first picks, to set beside Figure 8.5."),
    ]


def _crossed(bench: Bench, model: Any) -> float:
    ((sorts, plan),) = bench.sorts(model, 10, "CS")
    return float((sorts.piles == plan.cards.truth).mean())


CROSS = Phenomenon(
    "the cross under co-training",
    "8.4",
    "the share of cards that pairs sort as the cross, where a diagonal has half,",
    0.7,
    _crossed,
)
CO_TRAINING = Replication(_check, (CROSS,))
