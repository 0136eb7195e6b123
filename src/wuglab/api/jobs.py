"""What the long commands share: their models, workers, journal and progress."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from wuglab.api.progress import showing_progress
from wuglab.design.format import Analysis
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.fitting.contest import Progress
from wuglab.fitting.journal import journal_of
from wuglab.fitting.workers import Workers, workers_for
from wuglab.learners.spec import (
    LEARNERS,
    AnySpec,
    as_model,
    named_models,
)
from wuglab.simulation.plausible import Plausible, plausible_models
from wuglab.simulation.study_models import as_in_plausible, require_suited, study_models

Result = TypeVar("Result")
Specs = AnySpec | Sequence[AnySpec] | Mapping[str, AnySpec] | None

PREDICTED = "This is what models predict, by simulation. It is no evidence about people."
_FITTED_COLUMNS = {"model", "participant", "condition", "parameter", "estimate", "low", "high"}


@contextmanager
def long_job(
    labels: Sequence[str], inputs: list[Any], workers: int | None, scheduler: Any, progress: bool
) -> Iterator[tuple[Workers, Progress]]:
    """`inputs` are all that the result depends on, by which an interrupted run is recognised."""
    with (
        workers_for(workers, scheduler) as pool,
        journal_of(*inputs) as journal,
        showing_progress(labels, progress) as report,
    ):
        yield replace(pool, journal=journal), report


def counted(results: Iterator[Result], total: int, label: str, report: Progress) -> list[Result]:
    found = []
    for result in results:
        found.append(result)
        report(label, f"{len(found):,} of {total:,} simulated studies", len(found) / total)
    return found


def identity(study: Study, models: Sequence[Plausible] = ()) -> list[Any]:
    own = [(each.label, each.asked, each.coordinates.model, each.boxes) for each in models]
    return [study.keys, [Path(file) for file in study.files[1:]], own]


def own_comparison(study: Study) -> tuple[Analysis | None, dict[str, Any]]:
    """The study's first analysis that sets models against each other, and those models."""
    named: Any = study_models(study)
    pairs = zip(study.analyses, named, strict=True)
    return next(((a, m) for a, m in pairs if a.kind in ("agreement", "attribution")), (None, {}))


def models_for(study: Study, specs: Specs, fit: Any = None, lapses: bool = True) -> list[Plausible]:
    named = named_models(specs) or own_comparison(study)[1]
    if not named and study.boards:
        raise InputError("This study names no models. Give them with --model.")
    named = named or {name: as_model(name) for name in LEARNERS}
    if fit is None:
        named = as_in_plausible(study, named)
    found = plausible_models(study, named, None if fit is None else _estimates(fit), lapses)
    for typical in (each.coordinates.model for each in found):
        model: Any = typical
        require_suited(model, study, study.targets)
    return found


def _estimates(fit: Any) -> pd.DataFrame:
    """From a comparison, its table of parameters, or that table's file or folder."""
    if isinstance(fit, str | PathLike):
        path = Path(fit, "parameters.csv") if Path(fit).is_dir() else Path(fit)
        try:
            fit = pd.read_csv(path)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read --fit {path}: {error}") from None
    table = fit if isinstance(fit, pd.DataFrame) else fit.parameters
    if not set(table) >= _FITTED_COLUMNS or table["estimate"].dtype.kind not in "fi":
        raise InputError("--fit takes parameters.csv as compare wrote it.")
    return table
