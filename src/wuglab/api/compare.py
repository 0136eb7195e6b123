"""`wuglab compare`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from wuglab.api.comparison import TABLES, Comparison
from wuglab.api.jobs import identity, long_job
from wuglab.api.reading import StudyLike, files_read, holds_sorts, study_of
from wuglab.data.counts import Counted, read_counts
from wuglab.data.layout import ReadOptions
from wuglab.data.reading import read_trials
from wuglab.data.rows import Sources
from wuglab.data.sorted_boards import read_known_boards, read_own_boards
from wuglab.data.trials import Trials
from wuglab.data.writing import check_report_folder
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.fitting.contest import Contest, on_counts, on_sorts, on_trials, rank
from wuglab.fitting.local_pool import starts_workers
from wuglab.fitting.settings import DRAWS, Settings, parse_grid, parse_rule
from wuglab.fitting.yardsticks import THEORY_FREE
from wuglab.learners.spec import AnySpec, as_any_models, as_models


@starts_workers
def compare(
    data: Sources,
    model: AnySpec | Sequence[AnySpec] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    study: "StudyLike | None" = None,
    counts: Counted | None = None,
    total: str | None = None,
    by: str | None = None,
    rule: str | Sequence[str] | None = None,
    search: str = "multistart",
    grid: str | Sequence[str] | Mapping[str, Sequence[float]] | None = None,
    starts: int = 8,
    folds: int = 5,
    intervals: bool = True,
    draws: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **options: Unpack[ReadOptions],
) -> Comparison:
    """Fit models to trials, counts or sorts, and rank them on held-out people.

    `data` is one or several paths or data frames, and `model` one or several SPECs or models. On
    trials, the default is the three learners, their twins that ignore unlabeled trials, and a
    baseline that learns nothing; and people share each learner's parameters, but have response
    rules of their own. The other arguments are the command's options.
    """
    settings = Settings(
        by or "",
        search,
        parse_grid(grid),
        starts,
        folds,
        intervals,
        seed,
        DRAWS if draws is None else draws,
        # Three more axes would make a grid too large.
        parse_rule("lapse" if rule is None and search == "grid" else rule),
    )
    models, loaded = as_any_models(model), study_of(data, study)
    if out is not None:
        check_report_folder(Path(out), TABLES, files_read(data, options))
    contest = _contest(data, loaded, models, settings, counts, total, options)
    labels = [candidate.label for candidate in contest.candidates]
    if isinstance(contest.data, Trials) and settings.folds and len(contest.participants) > 1:
        labels.append(THEORY_FREE)
    inputs = ["compare", contest.identity, loaded and identity(loaded)]
    with long_job(labels, inputs, workers, scheduler, progress) as (pool, report):
        ranking = rank(contest, pool, report)
    named = {
        "counts": counts,
        "total": total,
        "grid": grid,
        "rule": rule,
        "study": getattr(study, "name", study),
    }
    given = {
        name.replace("_", "-"): ",".join(map(str, value)) if isinstance(value, list) else value
        for name, value in {**options, **named}.items()
        if value is not None
    }
    result = Comparison(ranking, given)
    if out is not None:
        result.save(out)
    return result


def _contest(
    data: Sources,
    study: Study | None,
    models: list[Any],
    settings: Settings,
    counts: Counted | None,
    total: str | None,
    options: ReadOptions,
) -> Contest:
    space = study.space if study else None
    if counts is not None:
        if study and study.boards:
            raise InputError(f"{study.source} has a board to sort, and counts are of trials.")
        table = read_counts(data, counts, total, space, **options)
        return on_counts(table, study, as_models(models), settings)
    if total is not None:
        raise InputError("--total goes with --counts CATEGORY=COLUMN.")
    if study and study.boards:
        sorts = read_known_boards(data, study.space, study.known_boards, **options)
        return on_sorts(sorts, study.boards, models, settings)
    if study is None and holds_sorts(data, None, options):
        return on_sorts(read_own_boards(data, **options), {}, models, settings)
    return on_trials(read_trials(data, space, **options), as_models(models), settings)
