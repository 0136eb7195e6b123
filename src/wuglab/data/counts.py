"""A table of choice counts: one row an item, with how often each response was given to it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd

from wuglab.data.arrays import Floats, Integers
from wuglab.data.features import feature_column, feature_names_of, read_feature
from wuglab.data.layout import Layout, ReadOptions
from wuglab.data.names import YES, Names, key, natural_order, spelling
from wuglab.data.opening import completed
from wuglab.data.ordering import refuse_merged_ids, required_names
from wuglab.data.rows import Rows, Sources
from wuglab.data.space import Space, distinct_items
from wuglab.data.trials import Reading
from wuglab.errors import InputError, listed

COUNT_ROLES = ("participant", "condition", "label", "response", "simulated")

Counted: TypeAlias = str | Sequence[str] | Mapping[Any, str]

_LIKE_A_COUNT = re.compile(r"n|counts?|freq(uency)?|tally|total|(n|count)[_. ](?!trial|back).+")
_FORMS = (
    "--counts A=COLUMN,B=COLUMN; or --counts B=COLUMN --total COLUMN; or, with a row for each "
    "response, --counts COLUMN"
)


@dataclass(frozen=True)
class Counts:
    """Rows are sorted by whose they are: a participant's, or else a whole condition's."""

    table: pd.DataFrame = field(repr=False)
    space: Space
    items: Floats = field(repr=False)
    labels: Integers = field(repr=False)
    given: Floats = field(repr=False)  # (rows, categories)
    starts: Integers = field(repr=False)
    participants: list[str] = field(repr=False)  # empty names, if counts are over people
    conditions: list[str] = field(repr=False)
    reading: Reading

    @property
    def over_people(self) -> bool:
        return not any(self.participants)

    @property
    def sources(self) -> list[str]:
        return list(self.reading.rows_by_source)

    @property
    def simulated(self) -> bool:
        return "simulated" in self.table and bool(self.table["simulated"].any())

    def noting(self, *notes: str) -> "Counts":
        return replace(self, reading=self.reading._replace(notes=[*self.reading.notes, *notes]))

    def with_probabilities(self, probabilities: Floats) -> pd.DataFrame:
        return self.table.assign(**_by_category("p", self.space, probabilities))

    def summary(self) -> list[str]:
        size, who = len(self.participants), "condition" if self.over_people else "participant"
        return [
            f"Read {sum(self.reading.rows_by_source.values()):,} rows as counts of "
            f"{self.given.sum():,.0f} {'simulated ' * self.simulated}responses to "
            f"{self.table['item'].max():,} items, from {size:,} {who}{'s' * (size != 1)}.",
            *(f"Dropped {count:,}: {reason}." for reason, count in self.reading.dropped.items()),
            f"Space: {self.space}.",
            *self.reading.notes,
        ]


def refuse_counts(headers: Collection[str], layout: Layout) -> None:
    """For a table that is about to be read as trials."""
    if "trial" in headers or "trial" in layout.columns:
        return
    for header in sorted(headers):
        if _LIKE_A_COUNT.fullmatch(header) and not layout.expects(header):
            raise InputError(
                f"The table has a column '{header}' and no trial numbers, so it may hold counts "
                f"and not trials. If it does, compare takes it with {_FORMS}. If each row is one "
                "trial, in order, give --columns trial= (with nothing after it)."
            )


def read_counts(
    sources: Sources,
    counts: Counted,
    total: str | None = None,
    space: Space | None = None,
    **options: Unpack[ReadOptions],
) -> Counts:
    """With a study's `space`, the table needs no labels. docs/counts.md describes the rest."""
    layout, counted = Layout.of(COUNT_ROLES, **options), _counted(counts, total)
    layout = layout if space is None else layout.in_space(space)
    if layout.keys or layout.feedback:
        raise InputError("--keys and --feedback are for trials. Name categories in --counts.")
    # So that they help to find the header.
    numeric = {"counts": [*counted.values(), *filter(None, [total])]}
    rows = completed(Rows(sources, replace(layout, columns=layout.columns | numeric)), None)
    feature_names = feature_names_of(rows)
    blank = [rows.names([name]).codes < 0 for name in [*feature_names, *numeric["counts"]]]
    rows.drop(np.all(blank, axis=0), "no feature or count")
    if not len(rows):
        raise InputError(f"There are no counts in {listed(rows.read)}.")
    columns = {role: layout.columns.get(role, [role] * rows.has(role)) for role in COUNT_ROLES}
    if space is None and "label" not in layout.columns:
        rows.cells("label", "Name the training labels with --columns label=COLUMN, or a --study. ")

    labels = rows.names(columns["label"], valid=layout.categories)
    labels = Names(np.where(rows.passing(layout.labeled_when), labels.codes, -1), labels.names)
    categories, given, answers = _responses(rows, counted, total, columns["response"], labels)
    given[~rows.passing(layout.score_when)] = 0
    labels = labels.among(categories)
    features, values = zip(*(read_feature(rows, name) for name in feature_names), strict=True)
    items = np.column_stack(values)
    listed_items = space.items if space else distinct_items(items)
    found = space is None or space.items_found
    space = Space(features, tuple(categories), items=listed_items, items_found=found)
    for row, place in np.argwhere(np.isnan(items)):
        raise InputError(f"{rows.place(row)} has no {feature_names[place]}. Fill it in.")

    participants = required_names(rows, columns, "participant")
    refuse_merged_ids(rows, columns)
    conditions = rows.names(columns["condition"])
    owners = participants.codes if columns["participant"] else conditions.codes
    if columns["condition"]:
        required_names(rows, columns, "condition")
    numbers = pd.factorize(np.unique(items, axis=0, return_inverse=True)[1])[0]
    cells = (owners + 1) * len(rows) + numbers
    _refuse_repeats(rows, cells * len(categories) + answers)
    _refuse_changes(rows, owners, conditions.codes, "participant is in another condition")
    _refuse_changes(rows, cells, labels.codes, "item has another label")

    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    summed = pd.DataFrame(given).groupby(cell).sum().to_numpy()
    starts = np.append(np.unique(owners[first], return_index=True)[1], len(first))
    for row in first[starts[:-1]][np.add.reduceat(summed.sum(axis=1), starts[:-1]) == 0]:
        raise InputError(
            f"{rows.place(row)}: this {'participant' if columns['participant'] else 'condition'} "
            "has no response to score. Leave it out with --where."
        )
    table = {
        "participant": participants.column(),
        "condition": conditions.column(),
        "item": numbers + 1,
        **{f.name: feature_column(f, v) for f, v in zip(features, values, strict=True)},
        "label": labels.column(),
    }
    if columns["simulated"]:
        table["simulated"] = rows.names(columns["simulated"]).among(YES).codes >= 0
    frame = pd.DataFrame(table).iloc[first].reset_index(drop=True)
    names = frame.iloc[starts[:-1], :2].astype(object).fillna("")
    return Counts(
        frame.assign(**_by_category("n", space, summed.astype(np.int64))),
        space,
        items[first],
        labels.codes[first],
        summed,
        starts,
        names["participant"].tolist(),
        names["condition"].tolist(),
        Reading(rows.read, dict(rows.dropped), rows.notes),
    )


def _by_category(prefix: str, space: Space, values: Any) -> dict[str, Any]:
    return {f"{prefix}_{name}": own for name, own in zip(space.categories, values.T, strict=True)}


def _counted(counts: Counted, total: str | None) -> dict[str, str]:
    """Each category's column, or under "" the one that counts each row's response."""
    if isinstance(counts, Mapping):
        pairs = list(counts.items())
    else:
        texts = [counts] if isinstance(counts, str) else counts
        pairs = [part.rpartition("=")[::2] for text in texts for part in str(text).split(",")]
    found = {spelling(category): str(column).strip() for category, column in pairs}
    columns = [*found.values(), *filter(None, [total])]
    distinct = len({*map(key, found)}) == len(pairs) and len({*map(key, columns)}) == len(columns)
    if not (found and all(columns) and distinct) or ("" in found and len(columns) > 1):
        raise InputError(f"Cannot read --counts {counts}. Give {_FORMS}. Name each thing once.")
    return found


def _responses(
    rows: Rows, counted: dict[str, str], total: str | None, response: list[str], labels: Names
) -> tuple[list[str], Floats, Integers]:
    """The categories, each row's counts of them, and its response if it is about only one."""
    numbers = _whole_numbers(rows, [*counted.values(), *filter(None, [total])])
    shown = [labels.names[code] for code in np.unique(labels.codes) if code >= 0]
    answers = Names(np.zeros(len(rows), np.int64), list(counted))
    if "" in counted:
        rows.cells((response or ["response"])[0], f"Give {_FORMS}. ")
        answers = required_names(rows, {"response": response}, "response")
    named = {key(name): name for name in [*answers.names, *shown]}
    categories = rows.layout.categories or sorted(named.values(), key=natural_order)
    for name in (name for name in named.values() if key(name) not in map(key, categories)):
        raise InputError(f"'{name}' is not one of the categories ({listed(categories)}).")
    places = Names(np.arange(len(answers.names)), answers.names).among(categories).codes
    missing = np.setdiff1d(np.arange(len(categories)), places)
    given = np.zeros((len(rows), len(categories)))
    if len(missing) > bool(total) and not ("" in counted and rows.layout.categories):
        raise InputError(
            f"There are counts of {listed(answers.names)}, and none of "
            f"{listed(categories[place] for place in missing)}. Labels and counts must use the "
            "same names; --total supplies one category, and --labeled-when 'COLUMN!=VALUE' sets "
            "aside a value that stands for no label."
        )
    if len(categories) < 2:
        raise InputError(f"Only {listed(categories)} is named. List all with --categories.")
    if "" in counted:
        given[np.arange(len(rows)), places[answers.codes]] = numbers[:, 0]
        return categories, given, answers.codes
    given[:, places] = numbers[:, : len(places)]
    if total:
        rest = numbers[:, -1] - given.sum(axis=1)
        given[:, missing] = rest[:, None]
        for row in np.flatnonzero(rest < 0 if len(missing) else rest != 0):
            raise InputError(
                f"{rows.place(row)}: {total} is {numbers[row, -1]:g}, and the counts add up to "
                f"{numbers[row, :-1].sum():g}."
            )
    return categories, given, answers.codes


def _whole_numbers(rows: Rows, columns: list[str]) -> Floats:
    """A row with none at all is of an item that was only taught."""
    numbers = np.column_stack([rows.numbers(column, "Correct it.") for column in columns])
    numbers[np.isnan(numbers).all(axis=1)] = 0
    for row, place in np.argwhere(~((numbers >= 0) & (numbers % 1 == 0) & (numbers < 2**53))):
        value = numbers[row, place]
        raise InputError(
            f"{rows.place(row)}: {columns[place]} is {'empty' if np.isnan(value) else value}, and "
            "a count is a whole number from 0 up. Turn proportions into counts first."
        )
    return numbers


def _refuse_repeats(rows: Rows, cells: Integers) -> None:
    for row in np.flatnonzero(pd.Series(cells).duplicated()):
        raise InputError(
            f"{rows.place((cells == cells[row]).argmax())} and {rows.place(row)} count the same "
            "item. Tell them apart with --columns participant=COLUMN or condition=COLUMN, keep one "
            "with --where, or add them up. Counts cannot follow learning from block to block."
        )


def _refuse_changes(rows: Rows, groups: Integers, values: Integers, what: str) -> None:
    for row in np.flatnonzero(pd.Series(values).groupby(groups).transform("first") != values):
        raise InputError(
            f"{rows.place(row)}: this {what} in {rows.place((groups == groups[row]).argmax())}."
        )
