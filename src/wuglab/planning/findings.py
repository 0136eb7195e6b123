"""What optimize, recover and power found."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy

from wuglab.analysis.board_charts import board_panel, share_panels
from wuglab.analysis.design_findings import MOST_PANELS, schedule_panels
from wuglab.analysis.findings import SHARES, Chart, Finding, Panel, Series, Table
from wuglab.data.arrays import Floats
from wuglab.design.study import Study
from wuglab.learners.online.static import Static
from wuglab.planning.goals import Goal
from wuglab.planning.rehearsals import Refit, Rehearsal
from wuglab.planning.search import FRESH_BATCHES, Found
from wuglab.simulation.participants import simulate_study
from wuglab.simulation.plausible import Plausible

NO_WINNER = "no winner"
ALL_MODELS = "all"


def ranges_finding(models: list[Plausible]) -> Finding:
    table = pd.concat([each.ranges() for each in models], ignore_index=True)
    sentence = (
        "Parameters were drawn from these ranges. Any others are as given, or at their defaults. "
        "The results hold only as far as people are like these models."
    )
    return Finding(
        "What was assumed", [sentence], [Table("plausible", "", table, shown=len(table) > 0)]
    )


def gain_table(goal: Goal, found: Found) -> pd.DataFrame:
    before, after = (goal.sign * np.column_stack([each.mean(1), each]) for each in found[1:3])
    change = after - before
    margin = (
        scipy.stats.t.ppf(0.975, len(change) - 1) * change.std(axis=0, ddof=1) / len(change) ** 0.5
    )
    columns = {"before": before.mean(0), "after": after.mean(0), "change": change.mean(0)}
    columns |= {"change_low": change.mean(0) - margin, "change_high": change.mean(0) + margin}
    return pd.DataFrame({"model": [ALL_MODELS, *(each.label for each in goal.models)], **columns})


def gain_sentence(goal: Goal, found: Found) -> str:
    if found.point is None:
        return "No design was found that beats this one, so it is unchanged."
    row = gain_table(goal, found).iloc[0]
    sure = min(goal.sign * row["change_low"], goal.sign * row["change_high"]) > 0
    return (
        f"{goal.measure.capitalize()} goes from {row['before']:.3g} to {row['after']:.3g} (95% "
        f"interval of the change: {row['change_low']:.3g} to {row['change_high']:.3g})."
        + " That is no reliable gain."
        * (not sure)
    )


def optimum_findings(
    goal: Goal, found: Found, studies: dict[str, Study], conditions: list[str], seed: int
) -> list[Finding]:
    method = (
        f"Both designs were scored on the same {FRESH_BATCHES} batches of simulated participants, "
        "which played no part in the search. The interval is for the simulation's own error."
    )
    tried, best, original = np.array(found.trace).T
    lines = [
        Series("a round's best", tried, goal.sign * best),
        Series("as it was", tried, goal.sign * original),
    ]
    caption = "The search's own scores, which are noisy and flatter the best."
    panels = [
        panel
        for condition in conditions
        for panels in zip(
            *(_design(s, condition, when, seed) for when, s in studies.items()), strict=True
        )
        for panel in panels
    ]
    return [
        Finding("Before and after", [method], [Table("gain", "", gain_table(goal, found))]),
        Finding(
            "The design",
            charts=[Chart("design", "Labeled items are coloured.", panels[:MOST_PANELS], 2)],
        ),
        Finding(
            "The search",
            charts=[Chart("search", caption, [Panel("", lines, "designs tried", "score")])],
        ),
        ranges_finding(goal.models),
    ]


def _design(study: Study, condition: str, when: str, seed: int) -> list[Panel]:
    title = f"{condition}, {when}"
    if study.boards:
        return [board_panel(title, study.boards[condition])]
    table = simulate_study(study, Static(), 1, seed)
    return schedule_panels(study, table[table["condition"] == condition].assign(condition=title))


def wilson(share: Floats, count: Any) -> dict[str, Any]:
    """A 95% interval for a share of so many tries."""
    pull = scipy.stats.norm.ppf(0.975) ** 2 / count
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return {
        "low": ((middle - reach) / (1 + pull)).clip(0),
        "high": ((middle + reach) / (1 + pull)).clip(0, 1),
    }


def recovery_findings(
    models: list[Plausible], jobs: Sequence[Rehearsal], refits: list[Refit], unit: str, judged: bool
) -> list[Finding]:
    """`judged` says whether a choice is a verdict, which can be that no model wins."""
    labels, pairs = [each.label for each in models], list(zip(jobs, refits, strict=True))
    by_source = [[refit for job, refit in pairs if job.source.label == name] for name in labels]
    chosen = [np.vstack([refit.chosen for refit in own]) for own in by_source]
    first = [np.vstack([refit.first for refit in own]).mean(axis=0) for own in by_source]
    outcomes = [*labels, NO_WINNER] if judged else labels
    shares = np.array([own.mean(axis=0) for own in chosen])[:, : len(outcomes)]
    matrix = pd.DataFrame(shares, labels, outcomes)
    table = pd.DataFrame(product(labels, outcomes), columns=["true_model", "chosen_model"])
    table["share"] = shares.ravel()
    counts = np.repeat([len(own) for own in chosen], len(outcomes))
    table = table.assign(**wilson(table["share"].to_numpy(), counts), fits=counts)
    table["ranked_first"] = (
        pd.DataFrame(first, labels, labels).reindex(columns=outcomes).to_numpy().ravel()
    )
    right = table[table["true_model"] == table["chosen_model"]].to_dict("records")
    said = (
        f"{row['true_model']} {row['share']:.0%} ({row['low']:.0%} to {row['high']:.0%})"
        for row in right
    )
    sentences = [
        f"The share of {unit} in which the true model was chosen, with 95% intervals: "
        f"{'; '.join(said)}."
    ]
    if judged:
        undecided = matrix[NO_WINNER].mean()
        wrong = max(1 - undecided - shares.diagonal().mean(), 0)
        sentences.append(
            f"Over all the studies, {undecided:.0%} had no winner, and in {wrong:.0%} a wrong "
            "model won, which is a false alarm. The true model was ranked first, reliably or not, "
            f"in {np.diagonal(first).mean():.0%}."
        )
    tables = [
        Table(
            "confusion",
            "Rows are the true model, and columns the chosen one",
            matrix.reset_index(names="true model"),
            saved=False,
        ),
        Table("recovery", "", table, shown=False),
    ]
    chart = Chart("recovery", "Each panel is a true model.", share_panels(matrix)[:MOST_PANELS])
    rows = [
        (job.source.label, job.number + 1, *row) for job, refit in pairs for row in refit.parameters
    ]
    columns = ["model", "study", "participant", "parameter", "true", "recovered"]
    parameters = _parameter_findings(pd.DataFrame(rows, columns=columns))
    return [Finding("Which model is chosen", sentences, tables, [chart]), *parameters]


def _parameter_findings(table: pd.DataFrame) -> list[Finding]:
    summary, panels = [], []
    for (model, name), rows in table.groupby(["model", "parameter"], sort=False):
        true, found = rows["true"], rows["recovered"]
        varied = len(rows) > 2 and min(true.nunique(), found.nunique()) > 1
        rank = scipy.stats.spearmanr(true, found).statistic if varied else np.nan
        summary.append((model, name, rank, (found - true).median(), (found - true).abs().median()))
        # A few wild estimates would flatten the rest, so they are drawn at the edge.
        reach = 2 * np.ptp(true) or abs(true.iloc[0]) or 1
        shown, ends = found.clip(true.min() - reach, true.max() + reach), (true.min(), true.max())
        series = [Series("", ends, ends), Series("fit", true, shown, "dots")]
        panels.append(Panel(f"{model}: {name}", series, "true", "recovered"))
    columns = ["model", "parameter", "rank_correlation", "median_bias", "median_error"]
    tables = [
        Table("parameter-recovery", "", pd.DataFrame(summary, columns=columns)),
        Table("recovered-parameters", "", table, shown=False),
    ]
    caption = "On the line, an estimate is exact. Those that are far off are drawn at the edge."
    charts = [Chart("parameters", caption, panels[:MOST_PANELS], 4)]
    return [Finding("Parameters", [], tables, charts)] if summary else []


def power_finding(
    jobs: Sequence[Rehearsal],
    outcomes: list[dict[str, float]],
    verdicts: pd.DataFrame | None = None,
) -> Finding:
    """An outcome is 1 for success, and NaN where a test could not be run. For a comparison of
    models, `verdicts` has each job's `no_winner`, and the `false_alarm` of its null study."""
    wide = pd.DataFrame(outcomes).assign(
        true_model=[job.source.label for job in jobs],
        participants=[job.participants or 0 for job in jobs],
    )
    long = wide.melt(["true_model", "participants"], var_name="test")
    cells = long.groupby(["true_model", "test", "participants"], sort=False)["value"]
    studies, power = cells.size(), cells.sum() / cells.size()
    columns = {"power": power, **wilson(power.to_numpy(), studies.to_numpy())}
    table = pd.DataFrame(
        columns | {"studies": studies, "not_run": studies - cells.count()}
    ).reset_index()
    if verdicts is not None:
        shares = verdicts.groupby([wide["true_model"], wide["participants"]], sort=False).mean()
        table[["no_winner", "false_alarm"]] = shares.to_numpy()
        for end, values in wilson(table["false_alarm"].to_numpy(), studies.to_numpy()).items():
            table[f"false_alarm_{end}"] = values
    sentences, panels = [], dict[str, list[Series]]()
    for (model, test), rows in table.groupby(["true_model", "test"], sort=False):
        parts = (
            f"{r['power']:.0%} ({r['low']:.0%} to {r['high']:.0%}) with {r['participants']:g}"
            for r in rows.to_dict("records")
        )
        sentences.append(f"If people are like {model}, for {test}: {'; '.join(parts)}.")
        if verdicts is not None:
            alarms = (
                f"{r['false_alarm']:.0%} with {r['participants']:g}"
                for r in rows.to_dict("records")
            )
            sentences.append(f"If they are not, the false-alarm rate is {'; '.join(alarms)}.")
        x, y = rows["participants"], rows["power"]
        bars = Series(
            str(model), x, y, "points", np.array([y - rows["low"], rows["high"] - y]).clip(0)
        )
        panels.setdefault(str(test), []).extend([Series(str(model), x, y), bars])
    if table["not_run"].any():
        sentences.append("A test that could not be run on a simulated study counts as a failure.")
    drawn = [
        Panel(test, own, "participants in a condition", "power", SHARES)
        for test, own in panels.items()
    ]
    chart = Chart("power", "Bars are 95% intervals.", drawn[:MOST_PANELS])
    return Finding("Power", sentences, [Table("power", "", table)], [chart])
