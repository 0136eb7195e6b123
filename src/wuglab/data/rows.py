"""The rows of one or several sources, narrowed step by step, with a record of what left."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.data.layout import Layout, RowTest
from wuglab.data.loading import Hints, read_all, read_headers, source_names
from wuglab.data.names import AS_A_NAME, MISSING, NO, YES, Names, are_empty, key
from wuglab.data.paths import expanded
from wuglab.data.text import unpacked_name
from wuglab.errors import InputError, listed, suggestion

Source = str | PathLike[str] | pd.DataFrame
Sources = Source | Sequence[Source]

FILE = "file"  # stands for the source's own name, unless a column has this one
SOURCE = "(file)"  # stands for it regardless


class Rows:
    def __init__(
        self, sources: Sources, layout: Layout, expects: Callable[[str], bool] | None = None
    ) -> None:
        """`expects` tells the header from the rows above it."""
        self.layout, self.notes = layout, list[str]()
        several = expanded(sources, layout.side_files, self.notes)
        self.sources = read_all(several, _hints(layout, expects), self.notes)
        self._places = {name: place for place, name in enumerate(source_names(several))}
        counts = np.bincount(self.files(), minlength=len(several)).tolist()
        self.read: dict[str, int] = dict(zip(self._places, counts, strict=True))
        self.dropped: Counter[str] = Counter()
        self._filtered: set[RowTest] = set()
        if len(self) > limits.ROWS:
            raise InputError(f"There are {len(self):,} rows; the limit is {limits.ROWS:,}.")

    def __len__(self) -> int:
        return sum(len(cells.frame) for cells in self.sources)

    def __str__(self) -> str:
        return listed((Path(source).name for source in self.read), 5)

    @property
    def headers(self) -> list[str]:
        """Of all the sources, each once."""
        found = {k: names[0] for cells in self.sources for k, names in cells.headers.items() if k}
        return list(found.values())

    @property
    def shared_headers(self) -> list[str]:
        """Those that each source has once."""
        return [
            header
            for header in self.headers
            if all(len(cells.headers.get(key(header), [])) == 1 for cells in self.sources)
        ]

    def has(self, column: str) -> bool:
        return any(cells.find(column) is not None for cells in self.sources)

    def cells(self, column: str, way_out: str = "") -> pd.Series:
        if column == SOURCE or (key(column) == FILE and not self.has(FILE)):
            stems = [unpacked_name(Path(source)).stem for source in self.read]
            names = stems if len(set(map(key, stems))) == len(stems) else list(self.read)
            return pd.Series(Names(self.files(), names).column())
        parts = [cells.column(column, way_out) for cells in self.sources]
        return pd.concat(parts, ignore_index=True)

    def empty(self, *columns: str, valid: Collection[str] = ()) -> Flags:
        """The rows with nothing in any of these columns."""
        empty = np.ones(len(self), dtype=bool)
        for column in columns:
            empty[empty] = are_empty(self.cells(column)[empty], valid)
        return empty

    def put(self, column: str, values: Any) -> None:
        """Adds or replaces a column."""
        parts = zip(self.sources, self._parts(np.asarray(values)), strict=True)
        self.sources = [cells.with_column(column, part) for cells, part in parts]

    def names(
        self, columns: list[str], way_out: str = "", valid: Collection[str] = AS_A_NAME
    ) -> Names:
        """One column, or several joined. With none, every row is empty."""
        if not columns:
            return Names(np.full(len(self), -1), [])
        names = Names.of(self.cells(columns[0], way_out), valid)
        for column in columns[1:]:
            more = Names.of(self.cells(column, way_out), valid)
            pairs, codes = np.unique(
                (names.codes + 1) * (len(more.names) + 1) + more.codes + 1, return_inverse=True
            )
            left, right = ["", *names.names], ["", *more.names]
            joined = [
                f"{left[first]} / {right[second]}" if first or second else ""
                for first, second in zip(*np.divmod(pairs, len(right)), strict=True)
            ]
            distinct = Names.of(np.array(joined, dtype=object))
            names = Names(distinct.codes[codes], distinct.names)
        return names

    def flags(self, columns: list[str], role: str) -> Flags:
        """A column of yes and no, where empty is no."""
        marks = self.names(columns, valid=())
        stray = (marks.codes >= 0) & (marks.among([*YES, *NO]).codes < 0)
        if stray.any():
            raise InputError(
                f"{self.place(stray.argmax())}: {role} is '{marks.at(stray.argmax())}', and not "
                f"true or false. If the column means something else, add --columns {role}=."
            )
        return marks.among(YES).codes >= 0

    def numbers(self, column: str, way_out: str) -> Floats:
        decimal = self.layout.decimal
        return np.concatenate([cells.numbers(column, decimal, way_out) for cells in self.sources])

    def passing(self, tests: list[RowTest]) -> Flags:
        passes = np.ones(len(self), dtype=bool)
        for test in (test for test in tests if test not in self._filtered):
            found = self.names([test.column], f"{test.option} names it. ")
            places = {key(name): place for place, name in enumerate(found.names)}
            places = dict.fromkeys(MISSING, -1) | places
            for value in test.values:
                if key(value) not in places:
                    raise InputError(
                        f"{test}: no row has '{value}' in {test.column}. "
                        f"{suggestion(value, found.names)}"
                    )
            wanted = [places[key(value)] for value in test.values]
            wanted += [places["none"]] * ("" in test.values)
            passes &= np.isin(found.codes, wanted) != test.negated
        return passes

    def keep_where(self, tests: list[RowTest]) -> None:
        tests = [test for test in tests if test not in self._filtered]
        self.drop(~self.passing(tests), f"left out by {listed(tests)}")
        self._filtered.update(tests)

    def drop(self, unwanted: Flags, reason: str) -> None:
        if not unwanted.any():
            return
        self.dropped[reason] += int(unwanted.sum())
        parts = zip(self.sources, self._parts(unwanted), strict=True)
        self.sources = [cells.only(~part) for cells, part in parts]

    def files(self) -> Integers:
        """Each row's place among the sources that were read."""
        places = (np.array([self._places[name] for name in c.files]) for c in self.sources)
        return np.concatenate([own[c.origin] for own, c in zip(places, self.sources, strict=True)])

    def origins(self) -> pd.DataFrame:
        """Sorting by `position` gives the order of the input."""
        files = self.files()
        return pd.DataFrame(
            {
                "source": Names(files, list(self.read)).column(),
                "row": np.concatenate([cells.frame.index for cells in self.sources]),
                "position": files * len(self) + np.arange(len(self)),
            },
            copy=False,
        )

    def place(self, position: Any) -> str:
        source, row, _ = self.origins().iloc[int(position)]
        return f"{source}, row {row}"

    def note(self, text: str) -> None:
        """Something that the reader decided, or that the user should know."""
        self.notes += [text] * (text not in self.notes)

    def summary(self) -> list[str]:
        return [*(f"Dropped {n:,}: {reason}." for reason, n in self.dropped.items()), *self.notes]

    def _parts(self, values: Any) -> list[Any]:
        return np.split(values, np.cumsum([len(cells.frame) for cells in self.sources])[:-1])


def first_headers(sources: Sources, layout: Layout) -> list[str]:
    """The keys of the first source's column names."""
    first = expanded(sources, layout.side_files, [])[0]
    return [*map(key, read_headers(first, _hints(layout)))]


def _hints(layout: Layout, expects: Callable[[str], bool] | None = None) -> Hints:
    return Hints(
        expects or layout.expects,
        layout.encoding,
        layout.sheet,
        layout.decimal,
        layout.storage,
    )
