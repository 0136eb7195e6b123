"""`wuglab analyze`."""

from os import PathLike
from typing import Unpack

from wuglab.analysis.study_findings import study_findings
from wuglab.api.reading import StudyLike, read_data
from wuglab.api.studies import load_study
from wuglab.data.layout import ReadOptions
from wuglab.data.rows import Sources
from wuglab.data.seeds import checked_seed
from wuglab.report.findings_page import SIMULATED, Report


def analyze(
    study: StudyLike,
    data: Sources,
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Report:
    """A study's own analyses, on people's or simulated responses."""
    study = load_study(study)
    trials = read_data(data, study, options)
    report = Report(
        f"Analysis: {study.title}",
        [study.file.description, " ".join(trials.summary())],
        study_findings(study, trials, checked_seed(seed)),
        seed,
        f"Simulated data. {SIMULATED}" if trials.simulated else "",
        trials.simulated,
        [*trials.reading.rows_by_source, *study.files],
    )
    if out is not None:
        report.save(out)
    return report
