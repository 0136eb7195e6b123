"""The rows of one or several sources, narrowed step by step, with a record of what left."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.data.arrays import Flags, Floats
from wuglab.data.cells import Cells, frame_cells, read_cells, read_headers
from wuglab.data.layout import Layout, RowTest
from wuglab.data.names import AS_A_NAME, MISSING, Names, key
from wuglab.errors import InputError, suggestion

Source = str | PathLike[str] | pd.DataFrame
Sources = Source | Sequence[Source]

FILE = "file"  # stands for the source's own name, unless a column has this one


class Rows:
    def __init__(self, sources: Sources, layout: Layout) -> None:
        self.layout = layout
        self.sources = _read_all(sources, layout)
        self.read = {cells.source: len(cells.frame) for cells in self.sources}
        self.dropped: Counter[str] = Counter()
        if len(self) > limits.ROWS:
            raise InputError(f"There are {len(self):,} rows; the limit is {limits.ROWS:,}.")

    def __len__(self) -> int:
        return sum(len(cells.frame) for cells in self.sources)

    def has(self, column: str) -> bool:
        return any(cells.find(column) is not None for cells in self.sources)

    def cells(self, column: str, way_out: str = "") -> pd.Series:
        parts = []
        for cells in self.sources:
            if key(column) == FILE and cells.find(FILE) is None:
                parts.append(pd.Series(self._short_name(cells), cells.frame.index))
            else:
                parts.append(cells.column(column, way_out))
        return pd.concat(parts, ignore_index=True)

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

    def numbers(self, column: str, way_out: str) -> Floats:
        decimal = self.layout.decimal
        return np.concatenate([cells.numbers(column, decimal, way_out) for cells in self.sources])

    def passing(self, tests: list[RowTest]) -> Flags:
        passes = np.ones(len(self), dtype=bool)
        for test in tests:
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

    def drop(self, unwanted: Flags, reason: str) -> None:
        if not unwanted.any():
            return
        self.dropped[reason] += int(unwanted.sum())
        ends = np.cumsum([len(cells.frame) for cells in self.sources])[:-1]
        self.sources = [
            replace(cells, frame=cells.frame[~part])
            for cells, part in zip(self.sources, np.split(unwanted, ends), strict=True)
        ]

    def origins(self) -> pd.DataFrame:
        lengths = [len(cells.frame) for cells in self.sources]
        source: Any = np.repeat(np.arange(len(lengths)), lengths)
        return pd.DataFrame(
            {
                "source": pd.Categorical.from_codes(source, pd.Index(list(self.read))),
                "row": np.concatenate([cells.frame.index for cells in self.sources]),
                "position": np.arange(len(self)),
            }
        )

    def place(self, position: Any) -> str:
        source, row, _ = self.origins().iloc[int(position)]
        return f"{source}, row {row}"

    def _short_name(self, cells: Cells) -> str:
        stems = [key(Path(other.source).stem) for other in self.sources]
        return Path(cells.source).stem if len(set(stems)) == len(stems) else cells.source


def first_headers(sources: Sources, layout: Layout) -> set[str]:
    """The keys of the first source's column names, without parsing its rows."""
    first = sources[0] if isinstance(sources, list | tuple) and sources else sources
    if isinstance(first, str | PathLike):
        return set(map(key, read_headers(Path(first), layout.encoding, layout.expects)))
    return set(map(key, _read_all(first, layout)[0].frame.columns))


def _read_all(sources: Sources, layout: Layout) -> list[Cells]:
    several = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not several:
        raise InputError("Give at least one file or data frame of trials.")
    read, seen = [], set()
    for number, source in enumerate(several, 1):
        if isinstance(source, pd.DataFrame):
            read.append(frame_cells(source, f"table {number}"))
        elif isinstance(source, str | PathLike):
            path = Path(source)
            if path.resolve() in seen:
                raise InputError(f"{path} is given twice. Give each file once.")
            seen.add(path.resolve())
            read.append(read_cells(path, layout.encoding, layout.expects))
        else:
            raise InputError(f"Trials come as a path or a data frame, not {type(source).__name__}.")
    return read
