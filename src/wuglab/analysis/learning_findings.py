"""A study's analyses of how well people learn, and of which model answers as they do."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.agreement import agreement_summary, agreement_table, choices
from wuglab.analysis.findings import Chart, Finding, Panel, Series, Table, p_text
from wuglab.analysis.finishers import carried_forward
from wuglab.analysis.intervals import share_interval
from wuglab.analysis.mixed_curves import LearningCurves, accuracy_rows, fit_learning_curves
from wuglab.analysis.significance import anova, pairwise
from wuglab.analysis.wording import clauses, differences, in_condition
from wuglab.data.seeds import derived_seed
from wuglab.data.trials import Trials
from wuglab.design.study import Study
from wuglab.errors import listed
from wuglab.learners.model import Model
from wuglab.simulation.responding import response_probabilities, responses_at

_AHEAD = {"start": "starts ahead of", "speed": "learns faster than", "midway": "at midway leads"}


def agreement_finding(
    trials: Trials, rows: pd.DataFrame, models: Mapping[str, Model], last: int | None, seed: int
) -> Finding:
    table = agreement_table(trials, rows, models, last, seed)
    summary, people = agreement_summary(table), table["participant"].nunique()
    tied = summary["model"][choices(summary[["agreement"]].to_numpy().T)[0] > 0]
    scope = f"each participant's last {last} trials" if last else "all trials"
    sentences = [
        f"The highest mean agreement is {summary['agreement'][0]:.3f}, for {listed(tied)}. That is "
        f"the share of responses, on {scope}, that match a model's likeliest category."
    ]
    tables = [
        Table("agreement", "", table, shown=False),
        Table("agreement-means", "Means; best_for counts participants, with ties split", summary),
    ]
    main = {}
    if people > 1 and len(models) > 1:
        effect = anova(table, "agreement", within="model")
        tests = pairwise(table, "agreement", within="model", against=summary["model"][0])
        if not np.isnan(effect["F"][0]):
            sentences.append(
                f"Between models, F({effect['df'][0]}, {effect['error_df'][0]}) = "
                f"{effect['F'][0]:.2f}, "
                f"{p_text(effect['p_corrected'][0])} after Greenhouse and Geisser's correction."
            )
        main = {"the ANOVA of agreement": effect["p_corrected"][0]}
        alike = tests.loc[~(tests["p_holm"] <= 0.05), "second"]
        sentences.append(
            f"The best cannot be told from {listed(alike)}."
            if len(alike)
            else "The best differs from every other."
        )
        tables.append(Table("agreement-anova", "", effect, shown=False))
        tables.append(
            Table(
                "agreement-pairs",
                "The best against each other: paired t tests, Holm-corrected",
                tests,
            )
        )
    x, names = np.arange(len(summary)), summary["model"].tolist()
    ends = share_interval(table.groupby("model", observed=True)["agreement"]).loc[names]
    reach = np.abs(ends.to_numpy().T - summary["agreement"].to_numpy())
    means = Series("", x, summary["agreement"], "points", np.nan_to_num(reach))
    panels = [
        Panel("Mean agreement", [means], ticks=names),
        Panel(
            "Participants for whom it is best",
            [Series("", x, summary["best_for"], "bars")],
            ticks=names,
        ),
    ]
    return Finding(
        "Agreement with models",
        sentences,
        tables,
        [Chart("agreement", "Bars on the means are 95% intervals.", panels)],
        tests=main,
    )


def learning_finding(study: Study, trials: Trials, presented: pd.DataFrame) -> Finding:
    rows = carried_forward(accuracy_rows(trials, presented), study)
    found = _curves_finding(rows, "learning")
    responses, scored = (
        (presented["response"] >= 0).sum(),
        rows["correct"][~rows["carried"]].count(),
    )
    notes = []
    if scored < responses:
        notes.append(
            f"{responses - scored:,} of {responses:,} responses are left out, since the table "
            "has no label or truth for them."
        )
    return replace(found, sentences=found.sentences + notes)


def _curves_finding(rows: pd.DataFrame, name: str) -> Finding:
    fit = fit_learning_curves(rows)
    means, contrasts = fit.means.groupby("condition", observed=True), fit.contrasts
    changes = (
        f"from {own['accuracy'].iloc[0]:.2f} to {own['accuracy'].iloc[-1]:.2f}"
        + in_condition(condition)
        for condition, own in means
    )
    sentences = [f"Between the first trials and the last, accuracy goes {clauses(changes)}."]
    caption = f"Coefficients, against {fit.conditions[0]}"
    tables, main = [Table(f"{name}-coefficients", caption, fit.coefficients)], {}
    if len(fit.conditions) > 1:
        sentences.insert(
            0, differences("conditions differ in learning", contrasts, "estimate", _ahead)
        )
        caption = "Between conditions: t tests, Holm-corrected over the table"
        tables.append(Table(f"{name}-contrasts", caption, contrasts))
        main = {"any difference in learning": contrasts["p_holm"].min()}
    leaving = _who_left(rows, fit)
    tables.append(Table(f"{name}-means", "Accuracy, and who is left", fit.means, bool(leaving)))
    sentences += [
        *leaving,
        "A logistic mixed model gives each condition a start and a speed, in log odds of a right "
        "answer, and lets both vary between participants. Speed is the gain from the first trial "
        "to the last, and midway is the level halfway through.",
    ]
    if not fit.converged:
        sentences.append("The fit did not converge, so it gives no tests.")
    if fit.singular:
        sentences.append("The fit is singular: participants vary too little to estimate it all.")
    chart = _curves_chart(name, fit, rows, bool(leaving))
    return Finding("Learning curves", sentences, tables, [chart], tests=main)


def _ahead(row: Any, higher: str, lower: str) -> str:
    return f"{higher} {_AHEAD[row['measure']]} {lower}"


def _who_left(rows: pd.DataFrame, fit: LearningCurves) -> list[str]:
    sentences, carried = [], rows[rows["carried"]]
    if len(carried):
        sentences.append(
            f"{carried['participant'].nunique()} of {rows['participant'].nunique()} participants "
            "met a criterion and stopped early. The means carry them forward at the accuracy with "
            "which they finished, and the mixed model uses only real responses."
        )
        if carried["inferred"].any():
            sentences.append(
                "The study does not declare that criterion. It is inferred from the errorless "
                "runs on which they stopped."
            )
    if absent := fit.means.groupby("condition", observed=True)["absent"].last().sum():
        sentences.append(
            f"The last means lack {absent} who stopped early and did not meet a known criterion, "
            "or gave no response there. They are not carried forward."
        )
    return sentences


def _curves_chart(name: str, fit: LearningCurves, rows: pd.DataFrame, leaving: bool) -> Chart:
    accuracy, left = [], []
    for condition, own in fit.means.groupby("condition", observed=True):
        label, real = str(condition), rows[(rows["condition"] == condition) & ~rows["carried"]]
        trials = np.linspace(real["trial"].min(), real["trial"].max(), 50)
        accuracy.append(Series(label, own["trial"], own["accuracy"], "points"))
        accuracy.append(Series(label, own["trial"], own["accuracy"]))
        accuracy.append(Series(label, trials, fit.curve(label, trials), "dashed"))
        lasts = np.sort(real.groupby("participant")["trial"].max())
        every = np.unique(rows["trial"])
        left.append(Series(label, every, len(lasts) - np.searchsorted(lasts, every)))
    caption = (
        "Mean accuracy, and dashed, the fitted curve of a typical participant. That lies above "
        "the means if some people learn far more slowly than most."
    )
    panels = [Panel("", accuracy, "Trial", "Share correct")]
    if leaving:
        caption += " The means include anyone who met a criterion. Beside them is who is left."
        top = 1.05 * max(each.y.max() for each in left)
        panels.append(Panel("", left, "Trial", "Participants still training", (0, top)))
    return Chart(name, caption, panels)


def modelled_learning_findings(
    trials: Trials, rows: pd.DataFrame, models: Mapping[str, Model], last: int | None, seed: int
) -> list[Finding]:
    """Gibson 2015, section 7.2: the model that agrees best goes through the same analysis."""
    choosing = agreement_finding(trials, rows, models, last, seed)
    best = models[choosing.tables[1].rows["model"][0]]
    return [choosing, model_learning_finding(trials, rows, best, seed)]


def model_learning_finding(trials: Trials, rows: pd.DataFrame, model: Model, seed: int) -> Finding:
    likeliest = choices(response_probabilities(model, trials, seed)[rows.index])
    luck = np.random.default_rng(derived_seed(seed, "ties")).random(len(rows))
    modelled = rows.assign(response=responses_at(likeliest, luck))
    curves = _curves_finding(accuracy_rows(trials, modelled), "model-learning")
    opening = (
        f"These responses are not participants'. They are the likeliest category under {model!r}, "
        "on each participant's own trials."
    )
    sentences = [opening, *curves.sentences]
    return replace(curves, title="The model's learning curves", sentences=sentences, tests={})
