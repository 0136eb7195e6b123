"""Running the analyses that a study declares."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from wuglab.analysis.boundary_findings import (
    boundaries_finding,
    disagreement_finding,
    sliders_finding,
)
from wuglab.analysis.findings import Finding, Table, distinctly_named
from wuglab.analysis.item_findings import items_finding
from wuglab.analysis.learning_findings import (
    agreement_finding,
    learning_finding,
    modelled_learning_findings,
)
from wuglab.analysis.psychometric import boundary_feature
from wuglab.analysis.study_rows import finished, in_study_terms, selected, with_truth
from wuglab.data.trials import Trials, answered
from wuglab.design.format import Analysis
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.learners.model import Model
from wuglab.simulation.study_models import study_models


def study_findings(study: Study, trials: Trials, seed: int) -> list[Finding]:
    """An analysis that these data cannot support says why, and the others still run."""
    rows = with_truth(study, in_study_terms(study, trials.presented()))
    sliders = in_study_terms(study, trials.sliders)
    findings = [_overview(selected(answered(rows), study.file.phases, study.plans))]
    for analysis, models in zip(study.analyses, study_models(study), strict=True):
        try:
            chosen, notes = sliders if analysis.kind == "sliders" else rows, list[str]()
            chosen = selected(chosen, analysis.phases or (), analysis.conditions or ())
            # These give one number a person, which a fragment of a phase would distort.
            if analysis.kind in ("boundaries", "agreement") or analysis.last:
                chosen, notes = finished(study, chosen)
            first, *others = _run(study, analysis, models, trials, chosen, seed)
            findings += [replace(first, sentences=first.sentences + notes), *others]
        except InputError as error:
            findings.append(Finding(f"Not run: {analysis.kind}", [str(error)]))
    return distinctly_named(findings)


def _run(
    study: Study,
    analysis: Analysis,
    models: dict[str, Model],
    trials: Trials,
    rows: pd.DataFrame,
    seed: int,
) -> Iterator[Finding]:
    space = trials.space
    match analysis.kind:
        case "boundaries":
            feature = boundary_feature(space, analysis.feature)
            yield boundaries_finding(answered(rows), space, feature, analysis.at or ())
        case "disagreement":
            feature = boundary_feature(space, analysis.feature)
            rows = answered(rows.groupby("participant").tail(analysis.last or len(rows)))
            yield disagreement_finding(
                rows, space, feature, analysis.at[0] if analysis.at else None
            )
        case "items":
            yield items_finding(answered(rows), space)
        case "sliders":
            yield sliders_finding(rows)
        case "agreement":
            yield agreement_finding(trials, rows, models, analysis.last, seed)
        case "learning-curves":
            yield learning_finding(study, trials, rows)
            if models:
                yield from modelled_learning_findings(trials, rows, models, analysis.last, seed)


def _overview(rows: pd.DataFrame) -> Finding:
    correct = np.where(rows["truth"] >= 0, rows["response"] == rows["truth"], np.nan)
    cells = rows.assign(correct=correct).groupby(["condition", "phase"], observed=True)
    table = cells.agg(
        participants=("participant", "nunique"),
        responses=("response", "size"),
        with_a_right_answer=("correct", "count"),
        accuracy=("correct", "mean"),
    )
    return Finding("Responses", tables=[Table("overview", "Classifications", table.reset_index())])
