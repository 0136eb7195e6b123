"""From a user's table to validated trials. What is ambiguous is refused, never guessed."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from wuglab.data.answers import Answers, read_answers
from wuglab.data.arrays import FROZEN, Flags, Floats, Integers
from wuglab.data.counts import refuse_counts
from wuglab.data.features import feature_column, feature_names_of, read_feature
from wuglab.data.layout import ROLES, Layout, ReadOptions
from wuglab.data.names import YES, Names, are_empty, key
from wuglab.data.offered import described, offered_categories, widened_for
from wuglab.data.opening import completed, recognised
from wuglab.data.ordering import (
    LIKE_PARTICIPANT,
    check_participants,
    problem_names,
    problem_starts,
    refuse_merged_ids,
    required_names,
    trial_order,
)
from wuglab.data.rows import FILE, SOURCE, Rows, Sources
from wuglab.data.screens import keep_trials
from wuglab.data.sequences import Sequences
from wuglab.data.space import Feature, Space, distinct_items
from wuglab.data.trial_records import TrialRecords, previous_responses
from wuglab.data.trials import Reading, Trials
from wuglab.errors import InputError

_SHORTEST_MS = 100  # few choices are quicker


def read_trials(
    sources: Sources, space: Space | None = None, **options: Unpack[ReadOptions]
) -> Trials:
    """Read files, folders, patterns or data frames. docs/data.md describes the options."""
    layout = Layout.of(**options) if space is None else Layout.of(**options).in_space(space)
    layout = replace(layout, categories=layout.categories or layout.keyed_categories)
    rows, tool = recognised(sources, layout)
    if tool is None:
        refuse_counts([*map(key, rows.headers)], layout)
    feature_names = feature_names_of(completed(rows, tool))
    if tool is not None:
        keep_trials(rows, tool, feature_names)
    columns = _role_columns(rows)
    sliders = _take_sliders(rows, columns)
    if tool is None:
        _drop_other_rows(rows, feature_names, columns)
    if not len(rows):
        reasons = "".join(f" {count:,} rows: {reason}." for reason, count in rows.dropped.items())
        raise InputError(f"There are no trials in {rows}.{reasons}")

    participants = required_names(rows, columns, "participant")
    refuse_merged_ids(rows, columns)
    conditions = rows.names(columns["condition"])
    tools_order = [*filter(rows.has, tool.order)] if tool and "trial" not in layout.given else []
    problems = problem_names(rows, columns)
    order, trial_numbers = trial_order(rows, columns, participants, tools_order, problems)
    starts = np.append(0, np.cumsum(np.bincount(participants.codes)))
    check_participants(rows, participants, conditions, order, starts)
    afresh = starts if problems is None else problem_starts(rows, participants, problems, order)

    answers = read_answers(rows, columns, participants)
    # A study shows everyone all its categories.
    offered = np.ones((len(afresh) - 1, len(answers.labels.names)), dtype=bool)
    if space is None and offered.shape[1] > 2:
        offered = _offered(rows, answers, conditions, problems, order, afresh)
    frozen = rows.flags(columns["frozen"], "frozen")
    features, values = zip(*(read_feature(rows, name) for name in feature_names), strict=True)
    items = np.column_stack(values)
    listed_items = space.items if space else distinct_items(items)
    found = space is None or space.items_found
    space = Space(features, tuple(answers.labels.names), items=listed_items, items_found=found)

    table = {
        "participant": participants.column(),
        "condition": conditions.column(),
        **({} if problems is None else {"problem": problems.column()}),
        "trial": trial_numbers,
        **({"phase": rows.names(columns["phase"]).column()} if columns["phase"] else {}),
        **{f.name: feature_column(f, v) for f, v in zip(features, values, strict=True)},
        "label": answers.labels.column(),
        "response": answers.given.column(),
        **_reaction_times(rows),
        **({"truth": answers.truth.column()} if columns["truth"] else {}),
        **({"task": rows.names(columns["task"]).column()} if columns["task"] else {}),
        **({"frozen": frozen} if columns["frozen"] else {}),
    }
    if columns["simulated"]:
        table["simulated"] = rows.names(columns["simulated"]).among(YES).codes >= 0
    columns["trial"] = columns["trial"] or tools_order
    notes = [*rows.notes, *_notes(columns, features, values)]
    if len(afresh) > len(starts):
        notes.append(f"A learner starts afresh at each problem, {len(afresh) - 1:,} times in all.")
    labels = np.where(frozen, FROZEN, answers.labels.codes)
    declared = [*filter(layout.range_of, feature_names)]
    space = space.noting_labeled(items, labels, declared)
    firsts = order[starts[:-1]]
    own: Any = slice(None) if (np.diff(order) == 1).all() else order  # most files need no copy
    return Trials(
        _with_other_columns(table, rows).iloc[own].reset_index(drop=True),
        TrialRecords(
            Sequences(space, items[own], labels[own], starts),
            answers.scored.codes[own],
            previous_responses(answers.chosen[own], afresh),
            afresh,
            offered,
        ),
        participants.names,
        [[*conditions.names, ""][code] for code in conditions.codes[firsts]],
        answers.unscored.iloc[own],
        rows.origins().iloc[own],
        sliders,
        Reading(rows.read, dict(rows.dropped), notes, columns, declared),
    )


def _offered(
    rows: Rows,
    answers: Answers,
    conditions: Names,
    problems: Names | None,
    order: Integers,
    starts: Integers,
) -> Flags:
    categories, firsts = answers.labels.names, order[starts[:-1]]
    known = [answers.truth.among(categories).codes[order]]
    if not rows.layout.feedback:  # or else the labels follow from the responses
        known.append(answers.labels.codes[order])
    designs = conditions.codes[firsts] + 1
    if problems is not None:
        designs = designs * len(problems.names) + problems.codes[firsts]

    def name(problem: int) -> str:
        row = firsts[problem]
        own = "" if problems is None else f"problem {problems.at(row)}"
        return f"{conditions.at(row)} {own}".strip()

    offered, groups = offered_categories(known, starts, designs, len(categories))
    if not offered.all():
        by_row = np.repeat(groups, np.diff(starts))
        offered, notes = widened_for(
            answers.chosen[order], offered, by_row, lambda row: rows.place(order[row])
        )
        rows.notes += [*described(offered[groups], categories, name), *notes]
    return offered[groups]


def _role_columns(rows: Rows) -> dict[str, list[str]]:
    given = rows.layout.columns
    columns = {role: given.get(role, [role] if rows.has(role) else []) for role in ROLES}
    if "problem" not in given and rows.layout.is_feature("problem"):
        columns["problem"] = []
    for role, names in given.items():
        for name in names:
            rows.cells(name, f"--columns {role}={name} names it. ")
    if "label" not in given and not rows.layout.feedback:
        rows.cells(
            "label",
            "Name the column of shown labels with --columns label=COLUMN, or of right and wrong "
            "with --feedback COLUMN, or give --columns label= if none was ever shown. ",
        )
    if not columns["participant"] and "participant" not in given:
        for header in rows.headers:
            likely = LIKE_PARTICIPANT.fullmatch(key(header)) or key(header) == FILE
            if likely and not rows.layout.is_feature(header):
                raise InputError(
                    f"{rows.sources[0].source} has no column 'participant'. If '{header}' "
                    f"identifies people, add --columns 'participant={header}'. If each file is one "
                    f"person, add --columns 'participant={SOURCE if rows.has(FILE) else FILE}'."
                )
    columns["participant"] = columns["participant"] or [SOURCE]
    return columns


def _take_sliders(rows: Rows, columns: dict[str, list[str]]) -> pd.DataFrame:
    """They show no item, so they teach nothing."""
    roles = ["participant", "condition", "phase", "truth"]
    slider = rows.names(columns["task"]).among(["slider"]).codes == 0
    table = pd.DataFrame(columns=[*roles, "value"])
    if slider.any() and columns["value"]:
        names = {role: rows.names(columns[role]).column()[slider] for role in roles}
        table = pd.DataFrame(names).astype(object).fillna("")
        table["value"] = rows.numbers(columns["value"][0], "Correct it.")[slider]
    rows.drop(slider, "slider judgements, which are analysed apart")
    return table


def _drop_other_rows(rows: Rows, features: list[str], columns: dict[str, list[str]]) -> None:
    layout = rows.layout
    empty = np.ones(len(rows), dtype=bool)
    for name in features:
        cells = rows.cells(name, "Name features with --features. ")
        empty[empty] = are_empty(cells[empty], layout.valid_in(name))
    if empty.any():
        empty &= rows.empty(*columns["label"], *columns["response"], valid=layout.categories)
    rows.drop(empty, "no feature, label or response")
    # A total would otherwise stretch the feature's range, and so change every default.
    people = rows.names(columns["participant"]).codes + 1
    sizes = np.bincount(people, minlength=1)
    lone = (sizes[people] == 1) & (people > 0) & (sizes.max() > 1)
    if lone.any():
        lone &= rows.empty(*columns["label"], *columns["response"], valid=layout.categories)
        rows.drop(lone, "a participant's only row, with no label or response, such as a total")


def _with_other_columns(table: dict[str, Any], rows: Rows) -> pd.DataFrame:
    taken = set(map(key, table))
    others = {name: _as_read(rows, name) for name in rows.shared_headers if key(name) not in taken}
    return pd.DataFrame(table | others, copy=False)


def _as_read(rows: Rows, column: str) -> pd.Series:
    cells = rows.cells(column)
    return cells.astype(object) if isinstance(cells.dtype, pd.CategoricalDtype) else cells


def _reaction_times(rows: Rows) -> dict[str, Any]:
    """Nothing is computed from them, so a column that is not all numbers passes as it is."""
    named = rows.layout.columns.get("rt_ms", ["rt_ms"] if rows.has("rt_ms") else [])
    if not named:
        return {}
    try:
        times = rows.numbers(named[0], "")
    except InputError as error:
        rows.note(f"The times are copied as text. {error}".strip())
        return {"rt_ms": rows.cells(named[0])}
    if "rt_ms" in rows.layout.given and (times < _SHORTEST_MS).sum() > 0.9 * (times >= 0).sum():
        raise InputError(
            f"--columns rt_ms={named[0]}: these times look like seconds, and rt_ms is in "
            "milliseconds. Leave it out; PsychoPy's times are found and converted without it."
        )
    return {"rt_ms": times}


def _takes_two_values(column: Floats) -> bool:
    low, high = np.nanmin(column), np.nanmax(column)
    return bool(low < high) and not ((column > low) & (column < high)).any()


def _notes(
    columns: dict[str, list[str]], features: tuple[Feature, ...], values: tuple[Floats, ...]
) -> list[str]:
    notes = []
    if columns["participant"] == [SOURCE]:
        notes.append("There is no participant column, so each file is one participant.")
    if not columns["trial"]:
        notes.append("There is no trial column, so trials are in the order of the rows.")
    for feature, column in zip(features, values, strict=True):
        if np.isnan(column).any():
            notes.append(f"{feature.name} is missing on {np.isnan(column).sum():,} rows.")
        outside = int(((column < feature.low) | (column > feature.high)).sum())
        if outside:
            notes.append(f"{outside:,} values of {feature.name} lie outside the given range.")
        if not feature.levels and _takes_two_values(column):
            notes.append(
                f"{feature.name} takes two values and is treated as continuous; "
                f"--discrete {feature.name} makes them levels."
            )
    return notes
