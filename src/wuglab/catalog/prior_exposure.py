"""Gibson 2015, chapter 7."""

from dataclasses import replace
from typing import Any

import pandas as pd

from wuglab.analysis.design_findings import by_condition, expected_accuracy
from wuglab.analysis.findings import Chart, p_text
from wuglab.analysis.learning_findings import modelled_learning_findings
from wuglab.analysis.study_findings import study_models
from wuglab.catalog.claims import (
    MODEL,
    SIMULATED,
    Bench,
    Claim,
    Phenomenon,
    Replication,
    about_people,
    checked,
    values,
)
from wuglab.learners.model import Model


def _errors(bench: Bench, model: Model) -> pd.Series:
    rows = bench.expected(model, "learning")
    return 1 - expected_accuracy(bench.study, rows).groupby(rows["condition"], observed=True).mean()


def _advantage(bench: Bench, model: Model) -> float:
    errors = _errors(bench, model)
    return errors["peak"] - errors["trough"]


_TROUGH = Phenomenon(
    "trough exposure helps",
    "7.1, 7.2",
    "the expected error rate, peak less trough,",
    0.02,
    _advantage,
)


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    model, analysis = bench.model("rational"), bench.study.analyses[0]
    errors, trials = _errors(bench, model), bench.participants(model, bench.seed)
    rows, candidates = (
        trials.scored(analysis.phases or (), bench.study.plans),
        study_models(bench.study)[0],
    )
    choosing, curves = modelled_learning_findings(
        trials, rows, candidates, analysis.last, bench.seed
    )
    means = choosing.tables[1].rows
    chosen = candidates[means["model"][0]]
    if chosen != model:  # the claims below are about the published value
        curves = modelled_learning_findings(
            trials, rows, {repr(model): model}, analysis.last, bench.seed
        )[1]
    contrasts: Any = curves.tables[1].rows.set_index(["first", "second", "measure"]).sort_index()

    def told(pair: pd.DataFrame) -> str:
        return "; ".join(
            f"{name} {row['estimate']:.2f}, {p_text(row['p'])}" for name, row in pair.iterrows()
        )

    trough, converge = contrasts.loc["trough", "peak"], contrasts.loc["uniform", "converge"]
    tested = ["start", "speed"]
    lead = (trough.loc[tested, "estimate"] > 0) & (trough.loc[tested, "p"] < 0.05)
    claims = [
        about_people(
            "People start better and learn faster after trough than peak", "7.1", "p < 0.001"
        ),
        about_people("People do not differ between uniform and converge", "7.1", "not significant"),
        about_people("A concentration of 5 agrees best with people", "7.2", "5"),
        checked(
            "Agreement on the last 50 trials finds the concentration that made the responses",
            "7.2",
            "assumed",
            f"{chosen!r}; agreement runs from {means['agreement'].min():.3f} to "
            f"{means['agreement'].max():.3f}",
            SIMULATED,
            "it picks 5, from the study's six values, in one simulated study",
            chosen == model,
        ),
        _TROUGH.shown_by(
            bench,
            model,
            "The rational model errs less after trough than peak",
            "yes",
            f"; errors {values(errors)}",
        ),
        checked(
            "The mixed model finds that difference in its predictions",
            "7.2",
            "p < 0.00003",
            told(trough),
            MODEL,
            "trough leads in start or speed at p < 0.05; the exact p depends on the items drawn",
            lead.any(),
        ),
        checked(
            "It finds none between uniform and converge",
            "7.2",
            "not significant",
            told(converge),
            MODEL,
            "neither start nor speed has p < 0.05",
            (converge.loc[tested, "p"] >= 0.05).all(),
        ),
        checked(
            "The model is blind to the order of the exposure",
            "7.2",
            "yes: items are exchangeable",
            f"errors {values(errors[['uniform', 'converge']])}; a particle filter is not "
            "exchangeable",
            MODEL,
            f"the two are within {_TROUGH.threshold:g}",
            abs(errors["uniform"] - errors["converge"]) < _TROUGH.threshold,
        ),
    ]
    learning = bench.expected(model, "learning")
    accuracy = by_condition(
        "", learning.assign(accuracy=expected_accuracy(bench.study, learning)), "trial", "accuracy"
    )
    return claims, [
        Chart(
            "accuracy",
            "The rational model's expected accuracy, at a concentration of 5.",
            [replace(accuracy, y_range=None)],
        ),
        replace(
            curves.charts[0],
            caption="Section 7.2's mixed model, fitted to that model's likeliest responses.",
        ),
    ]


PRIOR_EXPOSURE = Replication(_check, (_TROUGH,), {"rational": {"concentration": 5}})
