"""`wuglab analyze`."""

from os import PathLike
from typing import Unpack

from wuglab.analysis.board_study import board_study_findings
from wuglab.analysis.study_findings import study_findings
from wuglab.api.reading import StudyLike, read_data, read_sorted
from wuglab.api.studies import load_study
from wuglab.data.layout import ReadOptions
from wuglab.data.moves import read_moves
from wuglab.data.rows import Sources
from wuglab.data.seeds import checked_seed
from wuglab.data.sorted_boards import SortData
from wuglab.data.trials import Trials
from wuglab.errors import InputError
from wuglab.report.findings_page import SIMULATED, Report


def analyze(
    study: StudyLike,
    data: Sources,
    *,
    moves: Sources | None = None,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Report:
    """A study's own analyses, on people's or simulated trials or sorts.

    `moves` is the log of a board's moves, as `export` writes it.
    """
    study, seed = load_study(study), checked_seed(seed)
    if moves is not None and not any(each.kind == "highlighting" for each in study.analyses):
        raise InputError("Only the analysis of highlighting uses --moves. Leave it out.")
    read: Trials | SortData
    if study.boards:
        read = read_sorted(data, study, options)
        log = {} if moves is None else read_moves(moves, read.boards, **options)
        findings, inputs = board_study_findings(study, read, log, seed), [*read.sources]
        inputs += [str(moves)] if isinstance(moves, str | PathLike) else []
    else:
        read = read_data(data, study, options)
        findings, inputs = study_findings(study, read, seed), read.sources
    report = Report(
        f"Analysis: {study.title}",
        [study.file.description, " ".join(read.summary())],
        findings,
        seed,
        f"Simulated data. {SIMULATED}" if read.simulated else "",
        read.simulated,
        [*inputs, *study.files],
    )
    if out is not None:
        report.save(out)
    return report
