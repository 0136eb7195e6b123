"""`wuglab preview`."""

from collections.abc import Sequence
from os import PathLike

from wuglab import limits
from wuglab.analysis.contact_sheet import stimuli_findings
from wuglab.analysis.design_findings import predictions_finding, schedule_finding
from wuglab.api.reading import StudyLike
from wuglab.api.studies import load_study
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.learners.model import Model
from wuglab.learners.spec import LEARNERS, Spec, as_models
from wuglab.report.findings_page import Report
from wuglab.simulation.participants import simulate_study

_PARTICIPANTS = 50


def preview(
    study: StudyLike,
    model: Spec | Sequence[Spec] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
) -> Report:
    """A study's stimuli, each condition's schedule, and what each model predicts."""
    study = load_study(study)
    models = as_models(model) or [each for each in as_models(LEARNERS) if _suits(each, study)]
    length = sum(plan.length for plans in study.plans.values() for plan in plans)
    count = max(1, min(_PARTICIPANTS, limits.ROWS // 25 // length))
    tables = {repr(each): simulate_study(study, each, count, seed, True) for each in models}
    findings = [
        *stimuli_findings(study),
        schedule_finding(study, next(iter(tables.values()))),
        predictions_finding(study, tables),
    ]
    targets = ", ".join(f"{name} {target}" for name, target in study.targets.items())
    introduction = [
        study.file.description,
        f"Space: {study.space}. Target participants: {targets}. Predictions are means over {count} "
        "simulated participants in each condition.",
    ]
    report = Report(
        f"Preview: {study.title}", introduction, findings, seed, simulated=True, inputs=study.files
    )
    if out is not None:
        report.save(out)
    return report


def _suits(model: Model, study: Study) -> bool:
    try:
        model.check_space(study.space)
    except InputError:
        return False
    return True
