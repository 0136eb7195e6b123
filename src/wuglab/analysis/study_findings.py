"""Running the analyses that a study declares."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from wuglab.analysis.boundary_findings import (
    boundaries_finding,
    disagreement_finding,
    sliders_finding,
)
from wuglab.analysis.findings import Chart, Finding, Table
from wuglab.analysis.learning_findings import (
    agreement_finding,
    learning_finding,
    modelled_learning_findings,
)
from wuglab.analysis.psychometric import boundary_feature
from wuglab.data.names import key
from wuglab.data.trials import Trials, within
from wuglab.design.format import Analysis
from wuglab.design.mistakes import at
from wuglab.design.study import Study
from wuglab.errors import InputError, listed, suggestion
from wuglab.learners.model import Model
from wuglab.learners.spec import built_in_model

Part = TypeVar("Part", Table, Chart)


def study_models(study: Study) -> list[dict[str, Model]]:
    """For each analysis. Call it early: it is the last check of a study file."""
    found = []
    for number, analysis in enumerate(study.analyses):
        with study.locating(), at("analyses", number, "models"):
            specs = analysis.models if isinstance(analysis.models, dict) else {}
            found.append({name: built_in_model(spec) for name, spec in specs.items()})
            for model in found[-1].values():
                model.start(study.space)
    return found


def study_findings(study: Study, trials: Trials, seed: int) -> list[Finding]:
    """An analysis that these data cannot support says why, and the others still run."""
    rows = _in_study_terms(study, trials.scored())
    sliders = _in_study_terms(study, trials.sliders)
    findings = [
        _overview(
            within(
                rows,
                condition=_present(rows, "condition", study.plans),
                phase=_present(rows, "phase", study.file.phases),
            )
        )
    ]
    for analysis, models in zip(study.analyses, study_models(study), strict=True):
        try:
            chosen = _selected(sliders if analysis.kind == "sliders" else rows, analysis)
            findings.extend(_run(analysis, models, trials, chosen, seed))
        except InputError as error:
            findings.append(Finding(f"Not run: {analysis.kind}", [str(error)]))
    return _distinctly_named(findings)


def _run(
    analysis: Analysis, models: dict[str, Model], trials: Trials, rows: pd.DataFrame, seed: int
) -> Iterator[Finding]:
    space = trials.space
    match analysis.kind:
        case "boundaries":
            feature = boundary_feature(space, analysis.feature)
            yield boundaries_finding(rows, space, feature, analysis.at or ())
        case "disagreement":
            feature = boundary_feature(space, analysis.feature)
            yield disagreement_finding(
                rows, space, feature, analysis.at[0] if analysis.at else None
            )
        case "sliders":
            yield sliders_finding(rows)
        case "agreement":
            yield agreement_finding(trials, rows, models, analysis.last, seed)
        case "learning-curves":
            yield learning_finding(rows)
            if models:
                yield from modelled_learning_findings(trials, rows, models, analysis.last, seed)


def _in_study_terms(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    for column, known in (("condition", study.plans), ("phase", study.file.phases)):
        spellings = {key(name): name for name in known}
        if len(known) == 1:
            spellings |= dict.fromkeys(("", "all"), next(iter(known)))
        for name in (name for name in rows[column].unique() if key(name) not in spellings):
            raise InputError(
                f"The data have no {column} on some rows. Name its column with --columns "
                f"{column}=COLUMN."
                if name in ("", "all")
                else f"The data have the {column} '{name}', and the study {study.name} does not. "
                f"{suggestion(name, known)} To leave it out, add --where '{column}!={name}'."
            )
        names = {name: spellings[key(name)] for name in rows[column].unique()}
        rows = rows.assign(**{column: rows[column].astype(object).map(names)})
    return rows


def _present(rows: pd.DataFrame, column: str, names: Iterable[str] | None) -> list[str]:
    there = set(rows[column].unique())
    return [name for name in names or () if name in there]


def _selected(rows: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    rows = rows[
        rows["phase"].isin(analysis.phases or ())
        & rows["condition"].isin(analysis.conditions or ())
    ]
    if rows.empty:
        raise InputError(f"There are no responses in {listed(analysis.phases or ())}.")
    return within(
        rows,
        phase=_present(rows, "phase", analysis.phases),
        condition=_present(rows, "condition", analysis.conditions),
    )


def _overview(rows: pd.DataFrame) -> Finding:
    correct = np.where(rows["truth"] >= 0, rows["response"] == rows["truth"], np.nan)
    cells = rows.assign(correct=correct).groupby(["condition", "phase"], observed=True)
    table = cells.agg(
        participants=("participant", "nunique"),
        responses=("response", "size"),
        accuracy=("correct", "mean"),
    )
    caption = "Classification responses; accuracy where there is a right answer"
    return Finding("Responses", tables=[Table("overview", caption, table.reset_index())])


def _distinctly_named(findings: list[Finding]) -> list[Finding]:
    """A second analysis of one kind must not overwrite the first one's files."""
    seen: Counter[tuple[type, str]] = Counter()

    def renamed(part: Part) -> Part:
        seen[type(part), part.name] += 1
        count = seen[type(part), part.name]
        return part if count == 1 else replace(part, name=f"{part.name}-{count}")

    return [
        replace(
            each, tables=[renamed(t) for t in each.tables], charts=[renamed(c) for c in each.charts]
        )
        for each in findings
    ]
