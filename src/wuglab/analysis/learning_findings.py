"""A study's analyses of how well people learn, and of which model answers as they do."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.agreement import agreement_summary, agreement_table, choices
from wuglab.analysis.charts import mean_curve
from wuglab.analysis.findings import Chart, Finding, Panel, Series, Table, p_text
from wuglab.analysis.mixed_curves import accuracy_rows, fit_learning_curves
from wuglab.analysis.significance import anova, pairwise
from wuglab.data.seeds import derived_seed
from wuglab.data.trials import Trials
from wuglab.errors import listed
from wuglab.learners.model import Model
from wuglab.simulation.responding import response_probabilities, responses_at


def agreement_finding(
    trials: Trials, rows: pd.DataFrame, models: Mapping[str, Model], last: int | None, seed: int
) -> Finding:
    table = agreement_table(trials, rows, models, last, seed)
    summary, people = agreement_summary(table), table["participant"].nunique()
    tied = summary["model"][choices(summary[["agreement"]].to_numpy().T)[0] > 0]
    scope = f"each participant's last {last} trials" if last else "all trials"
    sentences = [
        f"Agreement is the share of responses, on {scope}, that match a model's likeliest "
        "category. The highest "
        f"mean is {summary['agreement'][0]:.3f}, for {listed(tied)}."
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
    means = Series(
        "", x, summary["agreement"], "points", 1.96 * summary["standard_error"].fillna(0)
    )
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


def learning_finding(rows: pd.DataFrame, name: str = "learning") -> Finding:
    responses, rows = (rows["response"] >= 0).sum(), accuracy_rows(rows)
    fit = fit_learning_curves(rows)
    sentences = [
        "A logistic mixed model gives each condition a start and a speed, in log odds of a right "
        "answer, and lets both vary between participants. Speed is the gain from the first trial "
        "to the last, and midway is the level halfway through."
    ]
    if len(rows) < responses:
        sentences.append(
            f"{responses - len(rows):,} of {responses:,} responses are left out, since the table "
            "has no label or truth for them."
        )
    if not fit.converged:
        sentences.append("The fit did not converge, so do not rely on these tests.")
    if fit.singular:
        sentences.append("The fit is singular: participants vary too little to estimate it all.")
    tables = [
        Table(
            f"{name}-coefficients", f"Coefficients, against {fit.conditions[0]}", fit.coefficients
        )
    ]
    if len(fit.conditions) > 1:
        tables.append(
            Table(
                f"{name}-contrasts",
                "Between conditions: Wald tests, Holm-corrected within each measure",
                fit.contrasts,
            )
        )
    series, trials = [], np.linspace(fit.first_trial, fit.last_trial, 50)
    for condition, own in rows.groupby("condition", observed=True):
        series.append(mean_curve(str(condition), own["trial"], own["correct"], "points"))
        series.append(Series(str(condition), trials, fit.curve(str(condition), trials)))
    chart = Chart(
        name,
        "Mean accuracy, and the fitted curve of a typical participant.",
        [Panel("", series, "Trial", "Share correct")],
    )
    by_measure: Any = (
        fit.contrasts.groupby("measure", sort=False)["p_holm"].min() if len(tables) > 1 else {}
    )
    main = {
        f"any difference in learning ({name})": p if fit.converged else np.nan
        for name, p in by_measure.items()
    }
    return Finding("Learning curves", sentences, tables, [chart], tests=main)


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
    curves = learning_finding(rows.assign(response=responses_at(likeliest, luck)), "model-learning")
    opening = (
        f"These responses are not participants'. They are the likeliest category under {model!r}, "
        "on each participant's own trials."
    )
    sentences = [opening, *curves.sentences[1:]]
    return replace(curves, title="The model's learning curves", sentences=sentences)
