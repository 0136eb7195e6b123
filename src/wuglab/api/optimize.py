"""`wuglab optimize`."""

from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from wuglab import limits
from wuglab.api.jobs import PREDICTED, Specs, identity, long_job, models_for, own_comparison
from wuglab.api.reading import StudyLike
from wuglab.api.studies import load_study
from wuglab.data.seeds import checked_seed
from wuglab.data.writing import check_destination, check_report_folder
from wuglab.design.study import Study
from wuglab.errors import InputError, suggestion
from wuglab.fitting.local_pool import starts_workers
from wuglab.planning.findings import gain_sentence, optimum_findings
from wuglab.planning.goals import OBJECTIVES, Discriminate, Effort, Goal, Steer, Teach
from wuglab.planning.search import best_design
from wuglab.planning.variations import Variations
from wuglab.report.findings_page import Report

GOALS = ("discriminate", "teach", "steer")
_FEWEST_DESIGNS = 100


@dataclass(frozen=True, repr=False)
class Optimum:
    study: Study
    report: Report

    @property
    def gain(self) -> Any:
        """The score before and after, over all the models and then for each."""
        return self.report.tables["gain"]

    def __repr__(self) -> str:
        return "\n".join([*self.report.introduction, self.report.caution])

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def report_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}-report")


@starts_workers
def optimize(
    study: StudyLike,
    goal: str,
    model: Specs = None,
    *,
    out: str | PathLike[str] | None = None,
    objective: str | None = None,
    one_boundary: bool = False,
    target: float | None = None,
    fit: Any = None,
    designs: int = 1500,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Optimum:
    """Change what a study's `[[vary]]` entries allow, to discriminate, teach or steer.

    `out` is the new study file. Its report goes in a folder beside it.
    """
    study, seed = load_study(study), checked_seed(seed)
    if type(designs) is not int or not _FEWEST_DESIGNS <= designs <= limits.DESIGNS:
        raise InputError(f"--designs must be from {_FEWEST_DESIGNS} to {limits.DESIGNS:,}.")
    aim = _goal(study, goal, model, fit, objective, one_boundary, target)
    variations = _variations(study, aim, goal)
    if out is not None:
        _check_out(Path(out), study)
    # It fails here if it is going to, and compiles once for every worker.
    aim.scores(variations.study(variations.start), variations.conditions, seed, Effort(1, 1))
    inputs = [goal, identity(study, aim.models), objective, one_boundary, target, designs, seed]
    with long_job([goal], inputs, workers, scheduler, progress) as (pool, report):
        found = best_design(aim, variations, designs, seed, pool, partial(report, goal))
        better, notes = variations.study(found.point), []
        if one_boundary:
            notes.append(
                "Learners with several boundaries: {:.0%}, now {:.0%}.".format(*found.faults)
            )
        studies = {"before": study, "after": better}
        result = Optimum(
            better,
            Report(
                f"Optimised to {goal}: {study.title}",
                [gain_sentence(aim, found), *notes],
                optimum_findings(aim, found, studies, variations.conditions, seed),
                seed,
                PREDICTED,
                True,
                study.files,
            ),
        )
        if out is not None:
            better.save(out, f"Optimised by wuglab to {goal}. The gain is a model's prediction.")
            result.report.save(report_folder(Path(out)))
    return result


def _goal(
    study: Study,
    goal: str,
    specs: Specs,
    fit: Any,
    objective: str | None,
    one_boundary: bool,
    target: float | None,
) -> Goal:
    if goal not in GOALS:
        raise InputError(f"There is no goal '{goal}'. {suggestion(goal, GOALS)}")
    if (objective or one_boundary) and goal != "discriminate":
        raise InputError("--objective and --one-boundary belong to --goal discriminate.")
    if (target is None) == (goal == "steer"):
        raise InputError("--goal steer needs a --target for the boundary, and only it takes one.")
    models = models_for(study, specs, fit, lapses=goal == "discriminate")
    if goal == "discriminate":
        scope = own_comparison(study)[0]
        return Discriminate(models, objective or OBJECTIVES[0], one_boundary, scope)
    return Teach(models) if target is None else Steer(models, target)


def _variations(study: Study, aim: Goal, goal: str) -> Variations:
    if not study.marks:
        raise InputError(
            'Nothing in this study may vary. Add an entry such as [[vary]], with what = "items" '
            'and phase = "...".'
        )
    aim.check(study)
    marks = [mark for mark in study.marks if aim.usable(study, mark)]
    if not marks:
        wanted = "a phase without labels" if goal == "steer" else "a phase before the final test"
        raise InputError(f"Nothing may vary for this goal. To {goal}, mark {wanted} with [[vary]].")
    variations = Variations.of(study, marks)
    for name in variations.conditions:
        if any(plan.phase.adaptive for plan in study.plans[name]):
            raise InputError(f"{name} has an adaptive phase, which chooses its own items.")
    if len(variations.start) > limits.VARIED:
        raise InputError(
            f"{len(variations.start)} numbers would vary; the limit is {limits.VARIED}."
        )
    return variations


def _check_out(out: Path, study: Study) -> None:
    check_destination(out, folder=False, inputs=study.files)
    check_report_folder(report_folder(out), ["gain", "plausible"], study.files)
    study.check_saving(out)
