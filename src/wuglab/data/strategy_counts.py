"""A table of how many people used each strategy in each condition."""

from dataclasses import replace

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.board_reading import keep_item_rows
from wuglab.data.layout import Layout
from wuglab.data.ordering import required_names
from wuglab.data.rows import Rows, Sources
from wuglab.errors import InputError

_COLUMNS = ("condition", "strategy", "count")


def read_counts(sources: Sources) -> tuple[list[str], list[str], Floats]:
    """The conditions, the strategies, and a row of counts for each condition."""
    rows = Rows(sources, replace(Layout.of(_COLUMNS), has_features=False))
    keep_item_rows(rows, list(_COLUMNS))
    conditions, strategies = (required_names(rows, {name: [name]}, name) for name in _COLUMNS[:2])
    counts = rows.numbers("count", "Correct it.")
    wrong = ~(counts >= 0) | (np.nan_to_num(counts) % 1 != 0)
    if wrong.any():
        raise InputError(f"{rows.place(wrong.argmax())}: count must be a number of people.")
    table = np.full((len(conditions.names), len(strategies.names)), np.nan)
    table[conditions.codes, strategies.codes] = counts
    if table.size != len(rows) or min(table.shape) < 2 or not (table.sum(axis=1) > 0).all():
        raise InputError(
            "Give one count for each condition and strategy, with two or more of both, and "
            "somebody in each condition."
        )
    return conditions.names, strategies.names, table
