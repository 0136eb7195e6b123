"""`wuglab preview`."""

from collections.abc import Sequence
from os import PathLike

from wuglab import limits
from wuglab.analysis.board_preview import boards_finding, sorts_finding
from wuglab.analysis.contact_sheet import stimuli_findings
from wuglab.analysis.design_findings import predictions_finding, schedule_finding
from wuglab.analysis.findings import Finding
from wuglab.api.reading import StudyLike
from wuglab.api.studies import load_study
from wuglab.data.seeds import checked_seed
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.learners.model import Model
from wuglab.learners.spec import LEARNERS, AnySpec, as_any_models, as_models
from wuglab.planning.audit import audit_findings
from wuglab.report.findings_page import Report
from wuglab.simulation.boards import RUNS_TO_AVERAGE
from wuglab.simulation.participants import simulate_study

_PARTICIPANTS = 50

Specs = AnySpec | Sequence[AnySpec] | None


def preview(
    study: StudyLike,
    model: Specs = None,
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
) -> Report:
    """A study's stimuli, each condition's schedule or board, and what each model predicts."""
    study = load_study(study)
    findings, method = (_of_boards if study.boards else _of_trials)(
        study, model, checked_seed(seed)
    )
    findings = [*stimuli_findings(study), *findings]
    targets = ", ".join(f"{name} {target}" for name, target in study.targets.items())
    introduction = [
        study.file.description,
        f"Space: {study.space}. Target participants: {targets}. Predictions are means over "
        f"{method} in each condition.",
    ]
    report = Report(
        f"Preview: {study.title}", introduction, findings, seed, simulated=True, inputs=study.files
    )
    if out is not None:
        report.save(out)
    return report


def _of_trials(study: Study, specs: Specs, seed: int) -> tuple[list[Finding], str]:
    models = as_models(specs) or [each for each in as_models(LEARNERS) if _suits(each, study)]
    length = sum(plan.length for plans in study.plans.values() for plan in plans)
    count = max(1, min(_PARTICIPANTS, limits.ROWS // 25 // length))
    tables = {repr(each): simulate_study(study, each, count, seed, True) for each in models}
    schedule = schedule_finding(study, next(iter(tables.values())))
    audit = audit_findings(study, {repr(each): each for each in models}, seed)
    return [schedule, predictions_finding(study, tables), *audit], f"{count} simulated participants"


def _of_boards(study: Study, specs: Specs, seed: int) -> tuple[list[Finding], str]:
    chosen, usual = as_any_models(specs), ["nearest", "rational(labels=open, inference=local_map)"]
    usual += ["harmonic"] * any(plan.graph.nnz for plan in study.boards.values())
    sorts = sorts_finding(study, chosen or as_any_models(usual), seed, bool(chosen))
    return [boards_finding(study), sorts], f"{RUNS_TO_AVERAGE} runs of any model that varies"


def _suits(model: Model, study: Study) -> bool:
    try:
        model.check_space(study.space)
    except InputError:
        return False
    return True
