"""Reading trials, perhaps in a study's space."""

from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

from wuglab.data.layout import ReadOptions
from wuglab.data.reading import read_trials
from wuglab.data.rows import Sources
from wuglab.data.trials import Trials

if TYPE_CHECKING:
    from wuglab.design.study import Study

StudyLike: TypeAlias = "str | PathLike[str] | Study"


def read_data(data: Sources, study: "StudyLike | None", options: ReadOptions | Any) -> Trials:
    if study is None:
        return read_trials(data, **options)
    from wuglab.api.studies import load_study

    return read_trials(data, load_study(study).space, **options)
