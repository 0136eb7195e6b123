"""Finished sorts, from a long table or from one with a column for each person."""

from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from wuglab.data.arrays import Integers
from wuglab.data.board_reading import by_condition, item_names, keep_item_rows, sort_columns
from wuglab.data.layout import SORT_ROLES, Layout, ReadOptions
from wuglab.data.names import Names, as_written, key
from wuglab.data.ordering import LIKE_PARTICIPANT, refuse_merged_ids, required_names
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
    rows = Rows(sources, replace(Layout.of(SORT_ROLES, **options), has_features=False))
    layout = rows.layout
    unused = layout.features, layout.discrete, layout.ranges, layout.categories
    if any((*unused, layout.labeled_when, layout.score_when)):
        raise InputError("Finished sorts take only the options columns, where and encoding.")
    if not rows.has("pile") and "pile" not in layout.columns:
        return read_sorts(_lengthened(rows))
    columns = sort_columns(rows)
    columns["participant"] = columns["participant"] or ["run" if rows.has("run") else "participant"]
    keep_item_rows(rows, [*columns["item"], *columns["pile"]])
    people, piles = (required_names(rows, columns, role) for role in ("participant", "pile"))
    items = item_names(rows, columns)
    _refuse_merged_piles(rows, columns["pile"], people)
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
    given, (cells, *more) = rows.layout.columns, rows.sources
    headers = list(cells.frame.columns)
    (item,) = given.get("item", ["item"] if rows.has("item") else headers[:1])[:1] or [""]
    long_signs = {"participant", "subject", "run", "label", "condition"} & set(map(key, headers))
    if (
        more
        or long_signs
        or given.keys() - {"item", "participant"}
        or LIKE_PARTICIPANT.fullmatch(key(item))
    ):
        raise InputError(
            f"{cells.source} has no column 'pile'. Name it with --columns pile=COLUMN, or give one "
            "table with a row for each item: its name, and then a column for each person."
        )
    if any(
        not name and (cells.frame.iloc[:, n] != "").any() for n, name in enumerate(headers) if n
    ):
        raise InputError(f"{cells.source} has a column of piles with no name above it. Add one.")
    if not item:  # the corner that R and pandas leave empty
        rows.sources = [replace(cells, frame=cells.frame.set_axis(["item", *headers[1:]], axis=1))]
        item = "item"
    aside = {"", key(item), *(key(test.column) for test in rows.layout.where)}
    people = given.get("participant") or [name for name in headers if key(name) not in aside]
    keep_item_rows(rows, people)
    names = item_names(rows, {"item": [item]})
    if len(names.names) < len(rows) or not people:
        raise InputError(
            f"The column '{item}' must name each item once, beside the people's columns. Name the "
            "right one with --columns item=COLUMN, or a long table's piles with pile=COLUMN."
        )
    parts = {}
    for person in people:
        piles = required_names(rows, {"pile": [person]}, "pile")
        if "participant" not in given and len(piles.names) in (1, len(rows)):
            raise InputError(
                f"The column '{person}' has {len(piles.names)} values for {len(rows)} items, so it "
                "may not be a sort. List the people's columns, as in --columns participant=a+b+c."
            )
        parts[person] = pd.DataFrame({"item": names.column(), "pile": rows.cells(person)})
    return pd.concat(parts, names=["participant", None]).reset_index(0).astype(object)


def _refuse_merged_piles(rows: Rows, columns: list[str], people: Names) -> None:
    """One sorter's `A` and `a`, or `1.1` and `1.10`, may be two piles."""
    for column in columns:
        codes, cells = pd.factorize(rows.cells(column))
        texts = np.array([as_written(cell) for cell in cells])
        if len(set(texts)) == len({key(cell) for cell in cells}):
            continue
        used = pd.DataFrame({"who": people.codes, "text": texts[codes]}).drop_duplicates()
        clash = used.assign(text=used["text"].map(key)).duplicated()
        if clash.any():
            row = int(clash.index[clash][0])
            raise InputError(
                f"{people.names[people.codes[row]]} has a pile '{texts[codes[row]]}' and another "
                "that is spelt almost alike. Spell them the same, or make them clearly different."
            )
