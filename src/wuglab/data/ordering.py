"""Whose trial each row is, and when it came."""

import re
from typing import Any

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Flags, Integers
from wuglab.data.names import Names, as_written, key
from wuglab.data.rows import FILE, Rows
from wuglab.errors import InputError

LIKE_PARTICIPANT = re.compile(
    r"(subj|participant|ppt|worker|prolific|person|observer|listener).*|(p|s|sub|pp|user)_?(id)?|id"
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
    rows: Rows, columns: dict[str, list[str]], participants: Names
) -> tuple[Integers, Any]:
    """The rows by participant and trial, and each row's trial number."""
    way_out = "Name the columns that number the trials with --columns trial=COLUMN."
    numbers = [rows.numbers(column, way_out) for column in columns["trial"]]
    for column, values in zip(columns["trial"], numbers, strict=True):
        _refuse_empty(rows, np.isnan(values), column)
    keys = np.array([*reversed(numbers), participants.codes])
    order = np.lexsort(keys)
    repeated = (np.diff(keys[:, order]) == 0).all(axis=0)
    if not numbers:
        repeated &= np.diff(rows.origins()["source"].cat.codes.to_numpy()[order]) != 0
    if repeated.any():
        first, second = order[repeated.argmax() :][:2]
        person = "+".join(columns["participant"])
        clash = "has the same trial twice" if numbers else "is in two files with no trial numbers"
        raise InputError(
            f"Participant {participants.names[participants.codes[first]]} {clash}: "
            f"{rows.place(first)} and {rows.place(second)}. Remove duplicate trials. If ids are "
            f"reused, use --columns participant={FILE}+{person} or participant=condition+{person}; "
            "if numbers restart in each block, --columns trial=block+trial."
        )
    if len(numbers) == 1:
        whole = (numbers[0] % 1 == 0).all() and np.abs(numbers[0]).max() < 2**53
        return order, numbers[0].astype(np.int64) if whole else numbers[0]
    people = participants.codes[order]
    return order, (np.arange(len(order)) - np.searchsorted(people, people) + 1)[np.argsort(order)]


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
            "person had several conditions, use --columns condition=,phase=condition."
        )
