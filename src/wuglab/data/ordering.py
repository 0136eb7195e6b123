"""Whose trial each row is, and when it came."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.data.names import Names, as_written, key
from wuglab.data.rows import FILE, Rows
from wuglab.errors import InputError

LIKE_PARTICIPANT = re.compile(
    r"(subj|participant|ppt|worker|prolific|person|observer|listener).*|(p|s|sub|pp|user)_?(id)?|id"
)
_NOT_PROBLEMS = (
    "A learner starts afresh at each problem; if that column means something else, add "
    "--columns problem=."
)


def required_names(rows: Rows, columns: dict[str, list[str]], role: str) -> Names:
    for column in columns[role]:
        names = rows.names([column])
        _refuse_empty(rows, names.codes < 0, column)
    return names if len(columns[role]) == 1 else rows.names(columns[role])


def refuse_merged_ids(rows: Rows, columns: dict[str, list[str]]) -> None:
    """`1.1` and `1.10` are two people. `ab` and `AB` are one only if trial numbers bear it out."""
    for column in columns["participant"]:
        seen: dict[str, str] = {}
        for cell in rows.cells(column).unique():
            text = as_written(cell)
            other = seen.setdefault(key(cell), text)
            if other != text and (not columns["trial"] or other.casefold() != text.casefold()):
                raise InputError(
                    f"The {column} ids '{other}' and '{text}' could be one person or two. Spell "
                    "them the same, or make them clearly different."
                )


def _refuse_empty(rows: Rows, empty: Flags, column: str) -> None:
    if empty.any():
        raise InputError(
            f"{rows.place(empty.argmax())} has no {column}. Fill it in, or leave such rows out "
            f"with --where '{column}!='."
        )


def trial_order(
    rows: Rows,
    columns: dict[str, list[str]],
    participants: Names,
    tools_own: Sequence[str] = (),
    problems: Names | None = None,
) -> tuple[Integers, Any]:
    """The rows by participant, problem and trial, and each row's trial number."""
    way_out = "Name the columns that number the trials with --columns trial=COLUMN."
    numbers = [rows.numbers(column, way_out) for column in columns["trial"]]
    for column, values in zip(columns["trial"], numbers, strict=True):
        _refuse_empty(rows, np.isnan(values), column)
    # A level of nesting that a trial does not reach is empty.
    numbers = numbers or [np.nan_to_num(rows.numbers(name, way_out)) for name in tools_own]
    keys = np.array([*reversed(numbers), participants.codes])
    order, repeated = _order_and_repeats(rows, keys, bool(numbers), bool(columns["trial"]))
    if repeated.any() and problems is not None:
        # Where numbers restart, nothing says which problem came first, so their names do.
        restarts = np.isin(participants.codes, participants.codes[order[1:][repeated]])
        keys[-1] = participants.codes * len(problems.names) + problems.codes * restarts
        order, repeated = _order_and_repeats(rows, keys, bool(numbers), bool(columns["trial"]))
    if repeated.any():
        first, second = order[repeated.argmax() :][:2]
        person = "+".join(columns["participant"])
        clash = "has the same trial twice" if numbers else "is in two files with no trial numbers"
        if (keys[:, first] != keys[:, second]).any():
            clash = "is in two files whose trials overlap"
        raise InputError(
            f"Participant {participants.names[participants.codes[first]]} {clash}: "
            f"{rows.place(first)} and {rows.place(second)}. Remove duplicate trials. If ids are "
            f"reused, use --columns participant={FILE}+{person} or participant=condition+{person}; "
            "if numbers restart in each block, --columns trial=block+trial; if learning "
            "starts afresh there, --columns problem=COLUMN."
        )
    if len(columns["trial"]) == 1:
        whole = (numbers[0] == np.floor(numbers[0])).all() and np.abs(numbers[0]).max() < 2**53
        return order, numbers[0].astype(np.int64) if whole else numbers[0]
    people = participants.codes[order]
    return order, (np.arange(len(order)) - np.searchsorted(people, people) + 1)[np.argsort(order)]


def _order_and_repeats(
    rows: Rows, keys: Floats, numbered: bool, by_the_user: bool
) -> tuple[Integers, Flags]:
    """Flags each row, after the first, whose place in the order is in doubt."""
    order = _sorted(keys)
    repeated = np.logical_and.reduce([np.diff(values[order]) == 0 for values in keys])
    if not numbered:
        repeated &= np.diff(rows.files()[order]) != 0
    elif not by_the_user and not repeated.any():
        repeated = _returns_to_a_file(keys[-1][order].astype(np.int64), rows.files()[order])
    return order, repeated


def _sorted(keys: Floats) -> Integers:
    """By the last key first, with ties in their own order."""
    low, sizes = keys.min(axis=1), np.ptp(keys, axis=1) + 1
    if np.log2(sizes).sum() + np.log2(keys.shape[1]) > 62 or (keys != np.floor(keys)).any():
        return np.lexsort(keys)
    # Whole numbers pack into one, with the row, and that sorts several times as quickly.
    packed, step = np.arange(keys.shape[1]), keys.shape[1]
    for values, least, size in zip(keys, low, sizes, strict=True):
        packed += (values - least).astype(np.int64) * step
        step *= int(size)
    return np.sort(packed) % keys.shape[1]


def _returns_to_a_file(people: Integers, files: Integers) -> Flags:
    """For each row but the first."""
    seen = pd.Series(people * (files.max() + 1) + files).duplicated().to_numpy()
    return seen[1:] & (np.diff(files) != 0)


def check_participants(
    rows: Rows, participants: Names, conditions: Names, order: Integers, starts: Integers
) -> None:
    lengths = np.diff(starts)
    if lengths.max() > limits.TRIALS_PER_PARTICIPANT:
        raise InputError(
            f"Participant {participants.names[lengths.argmax()]} has {lengths.max():,} trials; the "
            f"limit is {limits.TRIALS_PER_PARTICIPANT:,}. Check --columns participant=COLUMN."
        )
    changes = (np.diff(conditions.codes[order]) != 0) & (np.diff(participants.codes[order]) == 0)
    if changes.any():
        pair = order[changes.argmax() :][:2]
        row, (before, after) = pair[1], np.array([*conditions.names, ""])[conditions.codes[pair]]
        raise InputError(
            f"{rows.place(row)}: participant {participants.names[participants.codes[row]]} changes "
            f"condition, from '{before}' to '{after}'. If ids are reused, use "
            "--columns participant=condition+participant. If one "
            "person had several conditions, use --columns condition=,phase=condition, or "
            "--columns condition=,problem=condition if learning starts afresh in each."
        )


def problem_names(rows: Rows, columns: dict[str, list[str]]) -> Names | None:
    problems = rows.names(columns["problem"])
    if not problems.names:
        return None
    if (problems.codes < 0).any():
        raise InputError(
            f"{rows.place(problems.codes.argmin())} has no problem. Fill it in. {_NOT_PROBLEMS}"
        )
    return problems


def problem_starts(rows: Rows, participants: Names, problems: Names, order: Integers) -> Integers:
    """Among the ordered rows, with their end last."""
    own = (participants.codes * len(problems.names) + problems.codes)[order]
    starts = np.flatnonzero(np.diff(own, prepend=-1, append=-1))
    again = pd.Series(own[starts[:-1]]).duplicated().to_numpy()
    if again.any():
        row = order[starts[again.argmax()]]
        raise InputError(
            f"{rows.place(row)}: participant {participants.at(row)} returns to problem "
            f"'{problems.at(row)}' after another. If learning starts afresh each time, give each "
            f"its own name, as with --columns problem=block+problem. {_NOT_PROBLEMS}"
        )
    if len(starts) - 1 > max(len(order) / 2, len(participants.names)):
        raise InputError(
            f"Most problems in {rows} have one trial, so nothing could be learned. {_NOT_PROBLEMS}"
        )
    return starts
