"""Checking the built-in studies against their papers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from wuglab.analysis.board_preview import boards_chart
from wuglab.analysis.contact_sheet import stimuli_findings
from wuglab.analysis.design_findings import schedule_panels
from wuglab.analysis.findings import Chart, Finding, Panel, Series, Table
from wuglab.catalog.built_in import built_in_study
from wuglab.catalog.category_shift import CATEGORY_SHIFT
from wuglab.catalog.claims import BY_CONSTRUCTION, NEW_TEST, TUNED, Bench
from wuglab.catalog.co_training import CO_TRAINING
from wuglab.catalog.five_four import FIVE_FOUR
from wuglab.catalog.free_sort import FREE_SORT
from wuglab.catalog.item_effects import DISTRIBUTION_SHIFT, TEST_ITEM_ORDER
from wuglab.catalog.manifolds import MANIFOLDS
from wuglab.catalog.phenomena import Column, column_of, phenomenon_findings
from wuglab.catalog.prior_exposure import PRIOR_EXPOSURE
from wuglab.catalog.six_problems import SIX_PROBLEMS
from wuglab.catalog.social_categories import SOCIAL_CATEGORIES
from wuglab.fitting.contest import Progress
from wuglab.fitting.workers import Workers
from wuglab.learners.online.static import Static
from wuglab.simulation.participants import simulate_study

# Each with the paper's figures of its stimuli and design.
_REPLICATIONS = {
    "distribution-shift": (DISTRIBUTION_SHIFT, "3.1", "Figure 3.2"),
    "social-categories": (SOCIAL_CATEGORIES, "3.4", "Figure 3.4"),
    "test-item-order": (TEST_ITEM_ORDER, "3.1", "The design of section 4.1"),
    "category-shift": (CATEGORY_SHIFT, "5.1", "The design of section 5.3"),
    "prior-exposure": (PRIOR_EXPOSURE, "7.1", "Figure 7.2"),
    "manifolds": (MANIFOLDS, "6.2(b)", "Figures 6.3 and 6.6(c)"),
    "co-training": (CO_TRAINING, "8.3", "Figures 8.1(a) and 8.6(a), and section 8.6"),
    "free-sort": (FREE_SORT, "2", "Figure 1"),
    "six-problems": (SIX_PROBLEMS, "", ""),
    "five-four": (FIVE_FOUR, "", ""),
}


def replicate_studies(
    names: Sequence[str], seed: int, workers: Workers, progress: Progress
) -> tuple[pd.DataFrame, list[Finding]]:
    """The claims, and a finding for each study followed by the model-by-phenomenon table."""
    tables, findings, columns = [], [], []
    results = workers.each(partial(_replicated, seed), names)
    for name, (table, finding, own) in zip(names, results, strict=True):
        tables.append(table)
        findings.append(finding)
        columns += own
        progress(name, "done", 1.0)
    return pd.concat(tables, ignore_index=True), findings + phenomenon_findings(columns)


def _replicated(seed: int, name: str) -> tuple[pd.DataFrame, Finding, list[Column]]:
    replication, stimuli_figure, design_figure = _REPLICATIONS[name]
    bench = Bench(built_in_study(name), seed, replication.settings)
    claims, charts = replication.check(bench)
    table = pd.DataFrame(claims)
    table.insert(0, "study", name)
    set_apart = table["verdict"].isin([BY_CONSTRUCTION, TUNED, NEW_TEST])
    shown = table.assign(
        claim=table["claim"] + " (" + table["source"] + ")",
        basis=(table["basis"] + ": " + table["criterion"]).where(table["basis"] != "none", ""),
        ours=table["ours"] + (". Not counted: " + table["why"]).where(set_apart, ""),
        holds=table["holds"].where(table["basis"] != "none", ""),
    )[["claim", "published", "ours", "basis", "holds", "verdict"]]
    shown = shown.rename(columns={"basis": "basis and criterion"})
    charts = [_design_chart(bench, design_figure), *charts] if design_figure else charts
    after = f"reconstructed after Figure {stimuli_figure}" if stimuli_figure else "our own"
    finding = Finding(
        bench.study.title,
        [bench.study.file.description, f"The stimuli are {after}.", *replication.notes],
        [Table(f"claims-{name}", "", shown, saved=False)],
        [replace(chart, name=f"{name}-{chart.name}") for chart in charts],
        stimuli_findings(bench.study)[0].photo,
    )
    columns = [column_of(bench, effect) for effect in replication.phenomena]
    return table.assign(source=f"{replication.paper}, " + table["source"]), finding, columns


def _design_chart(bench: Bench, figure: str) -> Chart:
    if bench.study.boards:
        return boards_chart(bench.study, f"{figure}. ")
    study, (feature,) = bench.study, bench.study.space.features
    table = simulate_study(study, Static(), 40, bench.seed)
    edges, panels = np.linspace(feature.low, feature.high, 321), []
    for _, rows in table.groupby("condition", observed=True):
        one = rows[rows["participant"] == rows["participant"].iloc[0]]
        (order,) = schedule_panels(study, one)
        density = np.histogram(rows.loc[rows["label"].isna(), "x"].dropna(), edges, density=True)[0]
        series = [Series("", (edges[1:] + edges[:-1]) / 2, gaussian_filter1d(density, 6))]
        for name, own in one.groupby("label", observed=True):
            series.append(Series(str(name), own["x"], np.zeros(len(own)), "points"))
        panels += [Panel(order.title, series, "x", "density"), order]
    caption = (
        f"{figure}: the unlabeled items' density with the labeled items beneath, and one "
        "participant's items in order."
    )
    return Chart("design", caption, panels, 4)
