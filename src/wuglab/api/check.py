"""`wuglab check`."""

import textwrap
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from wuglab.analysis.soundness import below_chance, stray_values
from wuglab.api.reading import StudyLike, files_read, holds_sorts, read_data, read_sorted, study_of
from wuglab.api.studies import load_study
from wuglab.data.board_reading import board_summary, read_boards
from wuglab.data.counts import Counted, read_counts
from wuglab.data.layout import ROLES, SORTED_ROLES, Layout, ReadOptions
from wuglab.data.mapping import columns_by_role, mapping_text, with_mapping
from wuglab.data.names import key
from wuglab.data.opening import EITHER, recognised
from wuglab.data.proposals import Proposal, proposals_for
from wuglab.data.rows import Rows, Sources, first_headers
from wuglab.data.sorts import sort_rows, sorts_in
from wuglab.data.stimulus_table import stimulus_column
from wuglab.data.writing import check_destination, save_text
from wuglab.errors import InputError, listed

_PREVIEWED, _SURVEYED = 6, 100_000  # rows


@dataclass(frozen=True, repr=False)
class Check:
    """What was understood of some data. No proposal has been applied."""

    summary: list[str]
    problem: str = ""  # why the data cannot be read as they are
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)  # column, read_as, values
    preview: pd.DataFrame = field(default_factory=pd.DataFrame)  # the first rows, as understood
    proposals: list[Proposal] = field(default_factory=list)
    outcome: str = ""  # of reading with the proposals
    doubts: list[str] = field(default_factory=list)  # values and people that look miscoded

    @property
    def ok(self) -> bool:
        return not self.problem

    @property
    def proposed(self) -> dict[str, str]:
        """The proposals, as keyword arguments."""
        return _as_options(self.proposals)

    def _sections(self) -> list[tuple[str, list[str] | pd.DataFrame]]:
        advice = [line for each in self.proposals for line in (str(each), f"    {each.reason}")]
        sections: list[tuple[str, list[str] | pd.DataFrame]] = [
            ("Understood", self.summary),
            ("Possibly miscoded", self.doubts),
            ("Columns", self.columns),
            ("First rows, as understood", self.preview),
            ("Not understood", [self.problem] * (not self.ok)),
            ("Proposed options, to confirm or correct", advice),
            ("With those options", [self.outcome] * bool(self.outcome)),
        ]
        return [(title, body) for title, body in sections if len(body)]

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title}\n{textwrap.indent(_as_text(body), '  ')}" for title, body in self._sections()
        )

    def _repr_html_(self) -> str:
        return "".join(f"<h4>{title}</h4>{_as_html(body)}" for title, body in self._sections())


def check(
    data: Sources,
    *,
    study: "StudyLike | None" = None,
    counts: Counted | None = None,
    total: str | None = None,
    save: str | PathLike[str] | None = None,
    **options: Unpack[ReadOptions],
) -> Check:
    """Show how data are read, and propose options for what is not understood.

    With `save`, the options given are written as a mapping, if the data can be read with them.

    >>> found = check(pd.DataFrame({"size": [3, 1, 2], "category": ["a", "b", "a"]}))
    >>> found.ok, found.proposed
    (False, {'columns': 'label=category', 'features': 'size'})
    """
    study, layout = study_of(data, study), Layout.of((*ROLES, *SORTED_ROLES), **options)
    given = with_mapping(options, ReadOptions.__annotations__)
    if save is not None:
        check_destination(Path(save), folder=False, inputs=files_read(data, given))
    counted = None if counts is None else _as_counts(data, study, counts, total, given)
    found, roles = (counted, {}) if counted else _attempt(data, study, given)
    with suppress(InputError):  # then the attempt has met it too
        rows, tool = recognised(data, layout)
        if not found.ok:
            opened = f"Opened {sum(rows.read.values()):,} rows, from {rows}."
            found = replace(found, summary=[opened, *rows.summary()])
        rows.drop(np.arange(len(rows)) >= _SURVEYED, "not surveyed")
        found = replace(found, columns=_column_table(rows, roles))
        kind = "counts" if counted else _kind(data, study, given)
        if kind == "trials" or not (found.ok or counted):
            proposals = proposals_for(rows, tool, of_trials=kind == "trials")
            found = _with_proposals(found, proposals, data, study, given)
    if save is not None and found.ok:
        save_text(mapping_text(given, Path(save)), Path(save))
    return found


def _kind(data: Sources, study: "StudyLike | None", options: Any) -> str:
    if holds_sorts(data, study, options):
        return "sorts"
    layout = Layout.of((*ROLES, *SORTED_ROLES), **options)
    named = {*first_headers(data, layout), *layout.columns}
    of_trials = {"response", "trial", "participant", "trial_index"} & named
    return "items" if "item" in named and not of_trials and study is None else "trials"


def _attempt(
    data: Sources, study: "StudyLike | None", options: Any
) -> tuple[Check, dict[str, list[str]]]:
    """The data as the commands read them, and the columns that had each role."""
    try:
        kind = _kind(data, study, options)
        if kind == "items":
            boards, rows = read_boards(data, **options)
            return Check(board_summary(boards, rows), preview=_top(boards[0].table)), {}
        if kind == "sorts":
            return _sorts(data, study, options), {}
        trials = read_data(data, study, options)
    except InputError as error:
        return Check([], str(error)), {}
    shown = [name for name in trials.table if name in (*ROLES, *trials.space.names, "rt_ms")]
    roles = {**trials.reading.columns, "feature": trials.space.names}
    doubts = stray_values(trials)
    if people := below_chance(trials):
        doubts.append(
            f"{len(people):,} of {len(trials.participants):,} participants are reliably below "
            f"chance: {listed(people, 10)}. Check that their responses are not the other way round."
        )
    return Check(trials.summary(), preview=_top(trials.table[shown]), doubts=doubts), roles


def _as_counts(
    data: Sources, study: "StudyLike | None", counts: Any, total: str | None, options: Any
) -> Check:
    space = None if study is None else load_study(study).space
    try:
        read = read_counts(data, counts, total, space, **options)
    except InputError as error:
        return Check([], str(error))
    return Check(read.summary(), preview=_top(read.table))


def _sorts(data: Sources, study: "StudyLike | None", options: Any) -> Check:
    layout = Layout.of(SORTED_ROLES, **options)
    if study is not None or layout.categories:
        return Check(read_sorted(data, study, options).summary())
    found = sort_rows(data, **options)
    if any(map(layout.is_feature, found.rows.headers)):
        return Check(read_sorted(data, study, options).summary())
    sorts = sorts_in(found)
    counts = [
        f"{each.condition or 'Free sorts'}: {len(each.sorters):,} sorters of {len(each.items):,} "
        f"items, with no features."
        for each in sorts
    ]
    first = pd.DataFrame(sorts[0].piles.T + 1, columns=sorts[0].sorters).iloc[:, :_PREVIEWED]
    first.insert(0, "item", sorts[0].items, allow_duplicates=True)
    return Check([*counts, *found.summary()], preview=_top(first))


def _with_proposals(
    found: Check, proposals: list[Proposal], data: Sources, study: "StudyLike | None", given: Any
) -> Check:
    if study is not None:
        proposals = [each for each in proposals if each.option != "features"]
    blank = any(each.value == "FILE" or "=CATEGORY" in each.value for each in proposals)
    if not proposals or blank:
        return replace(found, proposals=proposals)
    options: dict[str, Any] = given | _as_options(proposals)
    options["columns"] = columns_by_role(given.get("columns", {})) | columns_by_role(
        _as_options(proposals).get("columns", {})
    )
    tried = _attempt(data, study, options)[0]
    return replace(found, proposals=proposals, outcome=tried.problem or tried.summary[0])


def _as_options(proposals: list[Proposal]) -> dict[str, str]:
    return {
        option: ",".join(each.value for each in proposals if each.option == option)
        for option in dict.fromkeys(each.option for each in proposals)
    }


def _column_table(rows: Rows, roles: dict[str, list[str]]) -> pd.DataFrame:
    layout = rows.layout
    uses = roles | {
        "feedback": [layout.feedback or ""],
        "stimulus": [stimulus_column(rows)] if layout.stimuli is not None else [],
    }
    for test in (*layout.where, *layout.labeled_when, *layout.score_when):
        uses.setdefault(test.option, []).append(test.column)
    table = []
    for header in rows.shared_headers:
        names = rows.names([header]).names
        used = [use for use, columns in uses.items() if key(header) in _keys(columns)]
        table.append((header, ", ".join(used), listed((name[:24] for name in names), 4)))
    frame = pd.DataFrame(table, columns=["column", "read_as", "values"])
    return frame if roles else frame.drop(columns="read_as")


def _keys(columns: list[str]) -> set[str]:
    return {key(part) for column in columns for part in column.split(EITHER)}


def _top(table: pd.DataFrame) -> pd.DataFrame:
    return table.head(_PREVIEWED).astype(object).fillna("")


def _as_text(body: list[str] | pd.DataFrame) -> str:
    if isinstance(body, list):
        return "\n".join(body)
    cells = [[" ".join(str(cell).split()) for cell in row] for row in [body.columns, *body.values]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _as_html(body: list[str] | pd.DataFrame) -> str:
    if isinstance(body, list):
        return f'<p style="white-space: pre-wrap">{escape(_as_text(body))}</p>'
    return body.to_html(index=False, border=0)
