"""The analyses of a study, for any trial table. Each takes the options for reading one."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import pandas as pd

from wuglab.analysis.agreement import agreement_table
from wuglab.analysis.boundary_findings import PER_PERSON
from wuglab.analysis.finishers import carried_forward
from wuglab.analysis.mixed_curves import LearningCurves, accuracy_rows, fit_learning_curves
from wuglab.analysis.psychometric import boundary_feature, disagreement_range, fit_curves
from wuglab.api.reading import StudyLike, read_data
from wuglab.api.studies import load_study
from wuglab.data.accuracy import read_accuracy
from wuglab.data.layout import ReadOptions
from wuglab.data.rows import Sources
from wuglab.data.trials import Trials, answered, within
from wuglab.errors import InputError
from wuglab.learners.spec import Spec, as_model, named_models

Some = str | Sequence[str]


def boundaries(
    data: Sources,
    *,
    study: "StudyLike | None" = None,
    phases: Some = (),
    conditions: Some = (),
    feature: str | None = None,
    pooled: bool = False,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """A psychometric curve for each participant and phase, or `pooled` for each condition.

    >>> trials = pd.DataFrame({"x": [1, 2, 3, 4], "label": None, "response": [*"aabb"]})
    >>> boundaries(trials)[["boundary", "slope", "crosses"]].round(2)
       boundary  slope  crosses
    0       2.5   1.31     True
    """
    trials, rows = _read(data, study, phases, conditions, options)
    return fit_curves(
        answered(rows), boundary_feature(trials.space, feature).name, PER_PERSON[pooled:]
    )


def disagreement(
    data: Sources,
    *,
    study: "StudyLike | None" = None,
    phases: Some = (),
    conditions: Some = (),
    feature: str | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Each stretch, `low` to `high`, on which two conditions' majorities choose differently."""
    trials, rows = _read(data, study, phases, conditions, options)
    return disagreement_range(answered(rows), boundary_feature(trials.space, feature).name)


def agreement(
    data: Sources,
    models: Sequence[Spec] | Mapping[str, Spec],
    *,
    last: int | None = None,
    study: "StudyLike | None" = None,
    phases: Some = (),
    conditions: Some = (),
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Each participant's agreement with each model. Sum `best` for the best-model counts."""
    named = {name: as_model(model) for name, model in named_models(models).items()}
    if not named:
        raise InputError("Give at least one model.")
    trials, rows = _read(data, study, phases, conditions, options)
    return agreement_table(trials, rows, named, last, seed)


def learning_curves(
    data: Sources,
    *,
    study: "StudyLike | None" = None,
    phases: Some = (),
    conditions: Some = (),
    **options: Unpack[ReadOptions],
) -> LearningCurves:
    """The logistic mixed model of accuracy over trials. The first condition is the reference.

    `means` has accuracy in bins of trials, with those who met a criterion carried forward.
    A table with no responses can give `participant`, `condition`, `trial` and `correct` instead.
    """
    rows = read_accuracy(data, **options)
    if rows is None:
        rows = accuracy_rows(*_read(data, study, phases, conditions, options))
    else:
        rows = within(rows, phase=_each(phases), condition=_each(conditions))
        problem = rows.groupby(["participant", "condition"], observed=True).ngroup()
        rows = rows.assign(problem=problem, correct=rows["correct"].astype(float))
    return fit_learning_curves(carried_forward(rows, None if study is None else load_study(study)))


def _each(names: Some) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _read(
    data: Sources, study: "StudyLike | None", phases: Some, conditions: Some, options: Any
) -> tuple[Trials, pd.DataFrame]:
    trials = read_data(data, study, options).of_responders()
    return trials, trials.presented(_each(phases), _each(conditions))
