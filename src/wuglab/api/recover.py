"""`wuglab recover` and `wuglab power`."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.analysis.findings import Finding
from wuglab.api.jobs import PREDICTED, Specs, counted, identity, long_job, models_for
from wuglab.api.reading import StudyLike
from wuglab.api.studies import load_study
from wuglab.data.writing import check_report_folder
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.fitting.local_pool import starts_workers
from wuglab.fitting.settings import Settings, parse_rule
from wuglab.planning.findings import power_finding, ranges_finding, recovery_findings
from wuglab.planning.rehearsals import Rehearsal, Stage
from wuglab.planning.rivalry import Rivalry
from wuglab.report.findings_page import Report
from wuglab.simulation.participants import participant_names
from wuglab.simulation.plausible import Plausible

_POOLED, _APART, _TESTED = 20, 2, 200  # simulated studies, by default


@starts_workers
def recover(
    study: StudyLike,
    model: Specs = None,
    *,
    out: str | PathLike[str] | None = None,
    by: str | None = None,
    participants: int | None = None,
    repeats: int | None = None,
    fit: Any = None,
    rule: str | Sequence[str] | None = None,
    starts: int = Settings.starts,
    folds: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Report:
    """Simulate the study from each model, compare them all, and count `compare`'s verdicts.

    `fit` is a comparison, or its folder, from which to take the parameters' values.
    """
    apart = by == "participant"
    if by not in (None, "mixed", "pooled", "participant") or (apart and folds):
        raise InputError("recover takes --by mixed or pooled, or --by participant without --folds.")
    folds = (0 if apart else Settings.folds) if folds is None else folds
    settings = Settings(
        by or "", starts=starts, folds=folds, intervals=False, seed=seed, rule=parse_rule(rule)
    )
    study = load_study(study)
    models = models_for(study, model, fit)
    jobs = _jobs(
        study,
        models,
        [participants],
        (_APART if apart else _POOLED) if repeats is None else repeats,
        out,
    )
    inputs = ["recover", identity(study, models), settings, participants, len(jobs)]
    with long_job(["recover"], inputs, workers, scheduler, progress) as (pool, report):
        asked = {each.label: each.asked for each in models}
        refitting = pool.each(partial(Stage(study, seed).refit, asked, settings, apart), jobs)
        refits = counted(refitting, len(jobs), "recover", report)
        method = (
            f"{len(jobs) // len(models)} studies were simulated from each model, with parameters "
            f"drawn for each {'participant' if apart else 'study'}. {_choice(settings)}"
        )
        unit = "participants" if apart else "studies"
        findings = recovery_findings(models, jobs, refits, unit, judged=bool(folds))
        return _report(f"Recovery: {study.title}", method, findings, study, models, seed, out)


@starts_workers
def power(
    study: StudyLike,
    model: Specs,
    participants: int | Sequence[int] | None = None,
    *,
    against: Specs = None,
    out: str | PathLike[str] | None = None,
    alpha: float = 0.05,
    repeats: int | None = None,
    fit: Any = None,
    rule: str | Sequence[str] | None = None,
    starts: int = Settings.starts,
    folds: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Report:
    """The chance that the study's own tests succeed, if people are like each `model`.

    With `against`, it is the chance that `compare` finds for the model over those. `participants`
    are in each condition: by default half the target, the target, and twice it.
    """
    study, folds = load_study(study), Settings.folds if folds is None else folds
    settings = Settings(
        starts=starts, folds=folds, intervals=False, seed=seed, rule=parse_rule(rule)
    )
    if not model or not 0 < alpha < 1:
        raise InputError("power needs a --model, and an --alpha between 0 and 1.")
    models, rivals = models_for(study, model, fit), models_for(study, against) if against else []
    target = round(float(np.mean(list(study.targets.values()))))
    sizes: Any = [max(2, target // 2), target, 2 * target] if participants is None else participants
    sizes = sorted(set(sizes)) if isinstance(sizes, Sequence) else [sizes]
    jobs = _jobs(
        study, models, sizes, (_POOLED if rivals else _TESTED) if repeats is None else repeats, out
    )
    stage = Stage(_with_tests_only(study), seed)
    contests = {each.label: Rivalry.of(each, rivals) for each in models if rivals}
    job: Any = (
        partial(_verdicts, stage, contests, settings) if rivals else partial(_rejects, stage, alpha)
    )
    if not rivals and not job(jobs[-1]):
        raise InputError(
            "None of this study's analyses has a test that these simulated data support. Add one, "
            "or give --against for the power of a comparison of models."
        )
    inputs = [
        "power",
        identity(study, models + rivals),
        len(models),
        settings,
        alpha,
        sizes,
        len(jobs),
    ]
    with long_job(["power"], inputs, workers, scheduler, progress) as (pool, report):
        outcomes = counted(pool.each(job, jobs), len(jobs), "power", report)
        method, verdicts = ["Each simulated participant has parameters of their own."], None
        if rivals:
            method += [each.method(settings) for each in contests.values()]
            verdicts = pd.DataFrame(outcomes, columns=["success", "no_winner", "false_alarm"])
            outcomes = [{"the comparison of models": each} for each in verdicts.pop("success")]
        else:
            method.append(f"A test succeeds at p < {alpha:g}, in either direction.")
        findings = [power_finding(jobs, outcomes, verdicts)]
        title = f"Power: {study.title}"
        return _report(title, " ".join(method), findings, study, models, seed, out)


def _verdicts(
    stage: Stage, contests: dict[str, Rivalry], settings: Settings, job: Rehearsal
) -> tuple[float, float, float]:
    return contests[job.source.label].verdicts(stage, settings, job)


def _rejects(stage: Stage, alpha: float, job: Rehearsal) -> dict[str, float]:
    return {name: p if np.isnan(p) else float(p < alpha) for name, p in stage.p_values(job).items()}


def _with_tests_only(study: Study) -> Study:
    """The other analyses would take time, and change nothing."""
    lean, untested = (
        copy(study),
        ("votes", "attribution", "highlighting", "first-picks", "consensus"),
    )
    lean.analyses = [
        each.model_copy(update={"models": {}}) if each.kind == "learning-curves" else each
        for each in study.analyses
        if each.kind not in untested
    ]
    return lean


def _jobs(
    study: Study, models: list[Plausible], sizes: list[Any], repeats: int, out: Any
) -> list[Rehearsal]:
    if type(repeats) is not int or not 1 <= repeats * len(models) * len(sizes) <= limits.REHEARSALS:
        raise InputError(f"--repeats must be 1 or more, for at most {limits.REHEARSALS:,} studies.")
    lengths = {name: sum(plan.length for plan in plans) for name, plans in study.plans.items()}
    for size in sizes:
        participant_names(study, size, lengths)
    if out is not None:
        check_report_folder(Path(out), ["recovery", "power", "plausible"], study.files)
    return [Rehearsal(each, size, n) for each in models for size in sizes for n in range(repeats)]


def _choice(settings: Settings) -> str:
    if not settings.folds:
        return "Nobody is held out, and the model with the lowest AIC is chosen."
    return "A model is chosen only if compare calls it reliably better than every other."


def _report(
    title: str,
    method: str,
    findings: list[Finding],
    study: Study,
    models: list[Plausible],
    seed: int,
    out: Any,
) -> Report:
    report = Report(
        title, [method], [*findings, ranges_finding(models)], seed, PREDICTED, True, study.files
    )
    if out is not None:
        report.save(out)
    return report
