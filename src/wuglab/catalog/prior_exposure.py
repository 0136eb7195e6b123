"""Gibson 2015, chapter 7."""

from dataclasses import replace

import pandas as pd

from wuglab.analysis.agreement import agreement_summary, agreement_table
from wuglab.analysis.design_findings import by_condition, expected_accuracy
from wuglab.analysis.findings import Chart, Finding, p_text
from wuglab.analysis.learning_findings import model_learning_finding
from wuglab.analysis.mixed_curves import MEASURES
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
from wuglab.data.seeds import derived_seed
from wuglab.learners.model import Model
from wuglab.simulation.study_models import study_models

_STUDIES = 5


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


def _section_7_2(bench: Bench, number: int) -> tuple[str, Finding]:
    """One simulated study: the model that agrees best, and the published one's learning curves."""
    model, analysis = bench.model("rational"), bench.study.analyses[0]
    seed = derived_seed(bench.seed, "study", number)
    trials = bench.participants(model, seed)
    rows = trials.presented(analysis.phases or (), bench.study.plans)
    table = agreement_table(trials, rows, study_models(bench.study)[0], analysis.last, seed)
    return agreement_summary(table)["model"][0], model_learning_finding(trials, rows, model, seed)


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    model = bench.model("rational")
    errors = _errors(bench, model)
    chosen, curves = zip(*(_section_7_2(bench, number) for number in range(_STUDIES)), strict=True)
    contrasts = pd.concat({number: each.tables[1].rows for number, each in enumerate(curves)})
    trough = contrasts.query("first == 'trough' and second == 'peak'")
    converge = contrasts.query("first == 'uniform' and second == 'converge'")
    # Each pair is tested alone. Correcting over all pairs would make "no difference" easy to pass.
    leads = ((trough["estimate"] > 0) & (trough["p"] < 0.05)).groupby(level=0).all().sum()
    differs = (converge["p"] < 0.05 / len(MEASURES)).groupby(level=0).any().sum()
    found = chosen.count(repr(model))

    def told(count: int, pair: pd.DataFrame) -> str:
        medians = pair.groupby("measure", sort=False)[["estimate", "p"]].median().iterrows()
        parts = (f"{name} {row['estimate']:.2f}, {p_text(row['p'])}" for name, row in medians)
        return f"in {count} of {_STUDIES} studies. Medians: {'; '.join(parts)}"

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
            f"in {found} of {_STUDIES} studies",
            SIMULATED,
            "it picks 5, from the study's six values, in most simulated studies",
            found > _STUDIES / 2,
        ).new_test("the thesis reports no recovery of the concentration"),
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
            told(leads, trough),
            MODEL,
            "trough leads in start, speed and level midway at p < 0.05, in most simulated studies",
            leads > _STUDIES / 2,
        ),
        checked(
            "It finds none between uniform and converge",
            "7.2",
            "not significant",
            f"a difference {told(differs, converge)}",
            MODEL,
            "start, speed and level midway all have p above 0.05 / 3, in most simulated studies",
            differs < _STUDIES / 2,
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
            curves[0].charts[0],
            caption="Section 7.2's mixed model, fitted to that model's likeliest responses.",
        ),
    ]


PRIOR_EXPOSURE = Replication(_check, (_TROUGH,), {"rational": {"concentration": 5}})
