"""A study's analyses of where people put the boundary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from wuglab.analysis.charts import mean_curve, strip_panel
from wuglab.analysis.findings import SHARES, Chart, Finding, Panel, Series, Table
from wuglab.analysis.intervals import mean_interval
from wuglab.analysis.psychometric import disagreement_range, fit_curves
from wuglab.analysis.significance import anova, holm, log_odds_ratio, pairwise
from wuglab.analysis.wording import clauses, differences, evidence_that, in_condition
from wuglab.data.space import Feature, Space
from wuglab.errors import InputError, listed

PER_PERSON = ["participant", "condition", "phase"]
_EFFECTS = {
    "condition": "the boundary differs between conditions",
    "phase": "the boundary moves between phases",
    "condition by phase": "the boundary's move between phases depends on the condition",
}


def boundaries_finding(
    rows: pd.DataFrame, space: Space, feature: Feature, at: Sequence[float]
) -> Finding:
    table = fit_curves(rows, feature.name, PER_PERSON)
    summary = _means(table, "boundary", "phase")
    for item in at:
        second = (table["intercept"] + table["slope"] * item > 0).groupby(
            [table["phase"], table["condition"]], observed=True
        )
        summary[f"choose {space.categories[1]} at {item:g}"] = second.sum().to_numpy()
    sentences = [
        "A logistic curve is fitted to each participant in each phase. Its boundary is where it "
        "crosses one half."
    ]
    if not table["crosses"].all():
        sentences.append(
            f"{(~table['crosses']).sum()} of {len(table)} curves do not cross among the items "
            "shown. Their boundaries are set to the end of those items."
        )
    if table["reversed"].any():
        sentences.append(
            f"These participants have a curve that runs against the others', and may have swapped "
            f"the responses: {listed(table.loc[table['reversed'], 'participant'].unique())}. They "
            "are kept; --where 'participant!=ID' leaves one out."
        )
    tests, said, main = _tests(table)
    panels = [
        _curves_panel(str(phase), own, space, feature)
        for phase, own in rows.groupby("phase", observed=True)
    ]
    panels.append(strip_panel("Boundaries", table, "boundary", "phase", feature.name))
    return Finding(
        "Boundaries",
        [*said, _means_sentence("boundary", summary, "phase"), *sentences],
        [
            Table("boundaries", "", table, shown=False),
            Table("boundary-means", "Means, with 95% intervals", summary),
            *tests,
        ],
        [
            Chart(
                "boundaries",
                "Responses with pooled curves; and each participant's boundary, with means and "
                "95% intervals.",
                panels,
            )
        ],
        tests=main,
    )


def disagreement_finding(
    rows: pd.DataFrame, space: Space, feature: Feature, at: float | None
) -> Finding:
    ranges, x = disagreement_range(rows, feature.name), rows[feature.name]
    first, second = rows["condition"].cat.remove_unused_categories().cat.categories
    stretches = " and ".join(f"from {low:.3g} to {high:.3g}" for low, high in ranges.to_numpy())
    sentences = [
        f"By their pooled curves, the majorities in {first} and {second} "
        + (f"disagree on {feature.name} {stretches}." if stretches else "agree on every item.")
    ]
    tables = [Table("disagreement", "", ranges, shown=False)]
    main = {}
    if at is not None:
        # One response a person, so that the counts are independent.
        there = rows[(x - at).abs() < 1e-6 * feature.span].drop_duplicates("participant")
        counts = (
            there.groupby("condition", observed=True)["response"].agg(["sum", "size"]).to_numpy()
        )
        if len(counts) < 2:
            raise InputError(f"Not both conditions have a response at {feature.name} = {at:g}.")
        odds = log_odds_ratio(*map(tuple, counts))
        sentences.append(
            f"At {feature.name} = {at:g}, {space.categories[1]} was the first response of "
            f"{counts[0, 0]} of {counts[0, 1]} in {first} and {counts[1, 0]} of {counts[1, 1]} in "
            f"{second}: a log odds ratio of {odds.log_odds_ratio:.2f}."
        )
        sentences.append(evidence_that("the conditions differ there", odds.p_fisher, "Fisher's "))
        tables.append(Table("log-odds-ratio", f"{second} against {first}", pd.DataFrame([odds])))
        main = {f"Fisher's test at {at:g}": odds.p_fisher}
    panel = _curves_panel("", rows, space, feature)
    panel.series.extend(Series("", stretch, style="span") for stretch in ranges.to_numpy())
    chart = Chart(
        "disagreement", "The shaded items are those on which the majorities disagree.", [panel]
    )
    return Finding("Where the conditions disagree", sentences, tables, [chart], tests=main)


def sliders_finding(rows: pd.DataFrame) -> Finding:
    asked = rows["phase"].astype(str) + (" " + rows["truth"]).str.rstrip()
    rows = rows.assign(judgement=pd.Categorical(asked, asked.unique()))
    # Several settings by one person are one observation.
    cells = rows.dropna(subset="value").groupby(
        ["participant", "condition", "judgement"], observed=True
    )
    given = cells["value"].mean().reset_index()
    sentences = [
        f"{count} of the '{name}' judgements are empty, and are left out."
        for name, count in rows["value"].isna().groupby(rows["phase"], observed=True).sum().items()
        if count
    ]
    if given.empty:
        return Finding("Slider judgements", sentences)
    summary = _means(given, "value", "judgement")
    panel = strip_panel("", given, "value", "judgement", "Setting")
    pairs = _between(given, "value", "judgement", "slider")
    results = [_pairs_sentence("settings", each.rows, "judgement") for each in pairs]
    return Finding(
        "Slider judgements",
        [*results, _means_sentence("setting", summary, "judgement"), *sentences],
        [
            Table("slider-means", "Means, with 95% intervals", summary),
            *pairs,
        ],
        [Chart("sliders", "Each participant's setting, with means and 95% intervals.", [panel])],
        tests={"any difference in sliders": pairs[0].rows["p_holm"].min()} if pairs else {},
    )


def _means(table: pd.DataFrame, value: str, within: str) -> pd.DataFrame:
    cells = table.groupby([within, "condition"], observed=True)
    means = cells.agg(participants=(value, "size"), mean=(value, "mean"))
    return means.join(mean_interval(cells[value])).reset_index()


def _means_sentence(what: str, means: pd.DataFrame, within: str) -> str:
    parts = (
        f"for {name}, "
        + ", ".join(f"{mean:.3g}{in_condition(condition)}" for condition, mean in own.to_numpy())
        for name, own in means[["condition", "mean"]].groupby(means[within], observed=True)
    )
    return f"The mean {what} is, {clauses(parts)}."


def _pairs_sentence(what: str, tests: pd.DataFrame, within: str) -> str:
    return differences(
        f"two conditions' {what} differ",
        tests,
        "difference",
        lambda row, higher, lower: f"for {row[within]}, {higher} is above {lower}",
    )


def _curves_panel(title: str, rows: pd.DataFrame, space: Space, feature: Feature) -> Panel:
    series, curves = [], fit_curves(rows, feature.name, ["condition"]).set_index("condition")
    for name, own in rows.groupby("condition", observed=True):
        x, curve = (
            np.linspace(own[feature.name].min(), own[feature.name].max(), 100),
            curves.loc[name],
        )
        series.append(mean_curve(str(name), own[feature.name], own["response"], "points"))
        series.append(Series(str(name), x, expit(curve["intercept"] + curve["slope"] * x)))
    return Panel(title, series, feature.name, f"Share of {space.categories[1]}", SHARES)


def _tests(table: pd.DataFrame) -> tuple[list[Table], list[str], dict[str, float]]:
    tables = _between(table, "boundary", "phase", "boundary")
    sentences = [_pairs_sentence("boundaries", each.rows, "phase") for each in tables]
    changes = {
        condition: pairwise(complete, "boundary", within="phase")
        for condition, own in table.groupby("condition", observed=True)
        if (complete := _with_every_phase(own))["phase"].nunique() > 1
    }
    if changes:
        caption = "Between phases: paired t tests, Holm-corrected over the table"
        tables.append(Table("boundary-changes", caption, _family(changes, "condition")))

    in_all = table.groupby("phase", observed=True)["condition"].transform("nunique")
    shared = table[in_all == table["condition"].nunique()]
    kept = _with_every_phase(shared)
    if len(shared) < len(table):
        phases = listed(table.drop(shared.index)["phase"].unique())
        sentences.append(f"The ANOVA leaves out phases that not every condition has: {phases}.")
    if len(kept) < len(shared):
        people = listed(shared.drop(kept.index)["participant"].unique())
        sentences.append(f"The ANOVA leaves out participants who lack a phase: {people}.")
    try:
        effects = anova(kept, "boundary", within="phase", between="condition")
    except InputError as error:
        return tables, [*sentences, f"There is no ANOVA. {error}"], {}
    last = effects.iloc[-1]
    f = f"F({last['df']}, {last['error_df']}) = {last['F']:.2f}, "
    sentences.insert(0, evidence_that(_EFFECTS[last["effect"]], last["p_corrected"], f))
    caption = "ANOVA; the corrected p is Greenhouse and Geisser's"
    main = {f"the effect of {last['effect']} on boundaries": last["p_corrected"]}
    return [Table("boundary-anova", caption, effects), *tables], sentences, main


def _with_every_phase(table: pd.DataFrame) -> pd.DataFrame:
    return table[
        table.groupby("participant")["phase"].transform("size") == table["phase"].nunique()
    ]


def _between(table: pd.DataFrame, value: str, within: str, name: str) -> list[Table]:
    if table["condition"].nunique() < 2:
        return []
    parts = table.groupby(within, observed=True)
    tests = _family(
        {level: pairwise(own, value, between="condition") for level, own in parts}, within
    )
    return [
        Table(
            f"{name}-pairs",
            "Between conditions: Welch's t tests, Holm-corrected over the table",
            tests,
        )
    ]


def _family(tests: dict[Any, pd.DataFrame], name: str) -> pd.DataFrame:
    table = pd.concat(tests, names=[name, None]).reset_index(0).reset_index(drop=True)
    return table.assign(p_holm=holm(table["p"].to_numpy(float)))
