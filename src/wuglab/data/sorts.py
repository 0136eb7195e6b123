"""Finished sorts, from a long table or from one with a column for each person."""

from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from wuglab.data.arrays import Integers
from wuglab.data.board_reading import by_condition, keep_item_rows, sort_columns
from wuglab.data.layout import SORT_ROLES, Layout, ReadOptions
from wuglab.data.names import Names, key
from wuglab.data.ordering import refuse_merged_ids, required_names
from wuglab.data.rows import Rows, Sources
from wuglab.errors import InputError, listed

UNDECIDED_PILE = "undecided"


class Sorts(NamedTuple):
    """One condition's. Piles are numbered from 0 within each sorter."""

    condition: str
    sorters: list[str]
    items: list[str]
    piles: Integers  # (sorters, items)
    simulated: bool


def read_sorts(sources: Sources, **options: Unpack[ReadOptions]) -> list[Sorts]:
    rows = Rows(sources, Layout.of(SORT_ROLES, **options))
    layout = rows.layout
    unused = layout.features, layout.discrete, layout.ranges, layout.categories
    if any((*unused, layout.labeled_when, layout.score_when)):
        raise InputError("Finished sorts take only the options columns, where and encoding.")
    if not rows.has("pile") and "pile" not in layout.columns:
        return read_sorts(_lengthened(rows))
    columns = sort_columns(rows)
    columns["participant"] = columns["participant"] or ["run" if rows.has("run") else "participant"]
    keep_item_rows(rows, [*columns["item"], *columns["pile"]])
    people, items, piles = (
        required_names(rows, columns, r) for r in ("participant", "item", "pile")
    )
    refuse_merged_ids(rows, {**columns, "trial": columns["item"]})
    undecided = piles.among([UNDECIDED_PILE]).codes == 0
    # An item that was left undecided is in a pile with no other.
    numbers = np.where(undecided, len(piles.names) + items.codes, piles.codes)
    simulated = rows.names(columns["simulated"]).among(["true", "1", "yes"]).codes >= 0
    return [
        Sorts(
            condition, *_matrix(rows, places, people, items, numbers), bool(simulated[places].any())
        )
        for condition, places in by_condition(rows, columns)
    ]


def _matrix(
    rows: Rows, places: Integers, people: Names, items: Names, numbers: Integers
) -> tuple[list[str], list[str], Integers]:
    (who, row), (what, column) = (
        np.unique(names.codes[places], return_inverse=True) for names in (people, items)
    )
    sorters, names = [people.names[n] for n in who], [items.names[n] for n in what]
    twice = pd.Series(row * len(what) + column).duplicated().to_numpy()
    if twice.any():
        at = int(twice.argmax())
        raise InputError(
            f"{rows.place(places[at])}: {sorters[row[at]]} sorts {names[column[at]]} twice."
        )
    if len(places) < len(who) * len(what):
        person = np.bincount(row).argmin()
        lacking = [names[n] for n in np.setdiff1d(np.arange(len(what)), column[row == person])]
        raise InputError(
            f"{sorters[person]} has no pile for {listed(lacking, 5)}, which others in that "
            "condition sorted. Correct the item's name, or leave that participant out with --where."
        )
    piles = np.empty((len(who), len(what)), np.int64)
    piles[row, column] = numbers[places]
    return sorters, names, numbered_by_first(piles)


def numbered_by_first(piles: Integers) -> Integers:
    """Each row's piles as 0, 1, ... in the order of their first items."""
    apart = piles + np.arange(len(piles))[:, None] * (piles.max() + 1)
    numbers = pd.factorize(apart.ravel())[0].reshape(piles.shape)
    return (numbers - numbers[:, :1]).astype(np.int64)


def _lengthened(rows: Rows) -> pd.DataFrame:
    """The items are in the first column, unless one is named for them."""
    headers = list(rows.sources[0].frame.columns)
    long_signs = {"participant", "subject", "run", "label", "condition"} & set(map(key, headers))
    if long_signs or len(rows.sources) > 1:
        raise InputError(
            f"{rows.sources[0].source} has no column 'pile'. Name it with --columns pile=COLUMN, "
            "or give one table with the items first and then a column for each person."
        )
    (item,) = rows.layout.columns.get("item", ["item"] if rows.has("item") else headers[:1])
    people = [header for header in headers if header and key(header) != key(item)]
    keep_item_rows(rows, people)
    names = required_names(rows, {"item": [item]}, "item")
    if len(names.names) < len(rows):
        raise InputError(
            f"The first column, '{item}', must name each item once. Or add --columns pile=COLUMN."
        )
    parts = {
        person: pd.DataFrame(
            {
                "item": names.column(),
                "pile": required_names(rows, {"pile": [person]}, "pile").column(),
            }
        )
        for person in people
    }
    return pd.concat(parts, names=["participant", None]).reset_index(0).astype(object)
