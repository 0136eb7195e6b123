"""Findings that take each sort as a whole: its pattern, its strategy, and what is common to all."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.analysis import partitions
from wuglab.analysis.board_charts import board_panel, share_panels
from wuglab.analysis.board_findings import Sorted
from wuglab.analysis.design_findings import MOST_PANELS
from wuglab.analysis.findings import Chart, Finding, Panel, Series, Table
from wuglab.analysis.significance import ChiSquare, chi_square
from wuglab.analysis.wording import clauses, commonest, evidence_that, in_condition
from wuglab.data.arrays import Flags, Integers
from wuglab.data.boards import UNDECIDED
from wuglab.data.sorted_boards import SortedBoard
from wuglab.data.sorts import UNDECIDED_PILE, numbered_by_first
from wuglab.design.board_analyses import OTHER, canonical_sorts, clusters_of, patterns_of
from wuglab.design.format import Analysis
from wuglab.errors import InputError


def cluster_majorities(piles: Integers, clusters: Flags, categories: int) -> Integers:
    """(sorters, clusters): the bin that holds over half of each cluster, if one does."""
    held = np.stack([(piles == place) @ (1 * clusters.T) for place in range(categories)], axis=2)
    return np.where(2 * held.max(axis=2) > clusters.sum(axis=1), held.argmax(axis=2), UNDECIDED)


def patterns_finding(boards: Sorted, analysis: Analysis, seed: int) -> Finding:
    names, parts = [*(analysis.patterns or ()), OTHER], []
    for each, plan in boards:
        bins = [*map(str, plan.cards.space.categories)]
        found = cluster_majorities(each.piles, clusters_of(analysis, plan), len(bins))
        fits = (found[:, None] == patterns_of(analysis, plan)).all(axis=2)
        shares = np.column_stack([fits, ~fits.any(axis=1)]).astype(int)
        told = [" ".join(row) for row in np.array([*bins, UNDECIDED_PILE])[found]]
        parts.append(_by_sorter(each, names, shares).assign(clusters=told))
    sentence = (
        f"Each cluster ({', '.join(analysis.clusters or ())}) goes to the bin that holds over half "
        "of its cards. A pair counts once."
    )
    return _counted("Patterns", "patterns", sentence, pd.concat(parts), names, analysis, seed)


def strategies_finding(boards: Sorted, analysis: Analysis, seed: int) -> Finding:
    least, parts = analysis.threshold, []
    names = [*(analysis.sorts or ()), *[OTHER] * (least is not None)]
    for each, plan in boards:
        index = partitions.adjusted_rand(_partitions(each), canonical_sorts(analysis, plan))
        shares = partitions.strategy_shares(index, least)
        parts.append(_by_sorter(each, names, shares).assign(index=index.max(axis=1)))
    rows = pd.concat(parts)
    sentence = "Each sort goes to the one with which it has the highest adjusted Rand index. " + (
        f"That index is below 0.5 for {(rows['index'] < 0.5).mean():.0%} of sorts."
        if least is None
        else f"If that is below {least:g}, it is 'other'."
    )
    return _counted("Strategies", "strategies", sentence, rows, names, analysis, seed)


def consensus_finding(boards: Sorted) -> Finding:
    summary, sorts, pairs, panels = [], [], [], []
    for each, plan in boards:
        if len(each.sorters) < 2 or len(each.items) > limits.FREE_SORT_ITEMS:
            continue
        piles, items = _partitions(each), each.items
        (best, mean), together = partitions.consensus(piles), partitions.cooccurrence(piles)
        agreement = partitions.agreement_with_others(piles).mean()
        summary.append((each.condition, len(piles), agreement, best.max() + 1, mean))
        where = {"condition": each.condition}
        sorts.append(pd.DataFrame(where | {"item": items, "pile": best + 1}))
        both = {"item": np.repeat(items, len(items)), "other": np.tile(items, len(items))}
        pairs.append(pd.DataFrame(where | both | {"share": together.ravel()}))
        order = best.argsort(kind="stable")
        matrix = Series("", (), together[order][:, order], "matrix")
        panels.append(board_panel(each.condition, plan, best, as_piles=True))
        panels.append(Panel(each.condition, [matrix], "cards, by pile", square=True))
    if not summary:
        raise InputError(f"It needs two sorters, and at most {limits.FREE_SORT_ITEMS:,} cards.")
    columns = ["condition", "sorters", "agreement", "piles", "agreement_with_consensus"]
    tables = [
        Table("agreement", "Mean adjusted Rand index", pd.DataFrame(summary, columns=columns)),
        Table("consensus", "", pd.concat(sorts, ignore_index=True), shown=False),
        Table("cooccurrence", "", pd.concat(pairs, ignore_index=True), shown=False),
    ]
    caption = (
        "The sort that is most like everyone's, and how often each two cards share a pile, from "
        "never (white) to always (black)."
    )
    told = (
        f"{index:.2f}{in_condition(name)}, where the consensus has {count} piles"
        for name, _, index, count, _ in summary
    )
    result = (
        "On a scale from 0 for chance to 1 for the same sort, two sorters' mean agreement is "
        f"{clauses(told)}."
    )
    chart = Chart("consensus", caption, panels[:MOST_PANELS], 4)
    return Finding("Consensus", [result], tables, [chart])


def group_tests(
    counts: pd.DataFrame, tests: Mapping[str, Sequence[Sequence[str]]], seed: int
) -> pd.DataFrame:
    """`counts` has a row for each condition. A test that lacks one of its own is left empty."""
    rows = []
    for name, groups in tests.items():
        result: Any = [np.nan] * len(ChiSquare._fields)
        if {condition for group in groups for condition in group} <= set(counts.index):
            result = chi_square([counts.loc[list(group)].sum() for group in groups], seed=seed)
        rows.append((name, *result))
    return pd.DataFrame(rows, columns=["test", *ChiSquare._fields])


def _counted(
    title: str,
    name: str,
    sentence: str,
    rows: pd.DataFrame,
    kinds: list[str],
    analysis: Analysis,
    seed: int,
) -> Finding:
    counts = rows.groupby("condition", sort=False)[kinds].sum()
    sorters = rows.groupby("condition", sort=False).size()
    shares, sentences = counts.div(sorters, axis=0), [sentence]
    tables = [
        Table(f"{name}-counts", "Counts", counts.assign(sorters=sorters).reset_index()),
        Table(f"{name}-shares", "Shares", shares.reset_index()),
        Table(name, "", rows.reset_index(drop=True), shown=False),
    ]
    main, results = {}, [f"The commonest is {commonest(shares)}."]
    if analysis.tests:
        tests = group_tests(counts, analysis.tests, seed)
        main = dict(zip(tests["test"], tests["p_permutation"].fillna(tests["p"]), strict=True))
        for test, groups in analysis.tests.items():
            *sides, last = ("+".join(group) for group in groups)
            claim = f"{name} differ between {', '.join(sides)} and {last}"
            results.append(evidence_that(claim, main[test]))
        tables.append(Table(f"{name}-tests", "Chi-square tests", tests))
        if (tests["least_expected"] < 5).any():
            sentences.append("Where the least expected count is under 5, use the permutation p.")
        if tests["p"].isna().any():
            sentences.append("An empty test lacks a condition, or has everyone doing the same.")
    chart = Chart(name, "Share of sorts.", share_panels(shares)[:MOST_PANELS], 4)
    return Finding(title, results + sentences, tables, [chart], tests=main)


def _by_sorter(each: SortedBoard, names: list[str], shares: Any) -> pd.DataFrame:
    columns = dict(zip(names, shares.T, strict=True))
    return pd.DataFrame({"condition": each.condition, "participant": each.sorters, **columns})


def _partitions(each: SortedBoard) -> Integers:
    """An undecided card is a pile of its own."""
    apart = each.piles.max() + 1 + np.arange(len(each.items))
    return numbered_by_first(np.where(each.piles == UNDECIDED, apart, each.piles))
