"""Each source goes to the reader for its kind."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from wuglab import limits
from wuglab.data.cells import Cells, frame_cells
from wuglab.data.delimited import Delimited, find_header, parse_together
from wuglab.data.paths import WORKBOOKS
from wuglab.data.records import record_cells
from wuglab.data.text import check_size, read_text, unpacked_name
from wuglab.data.workbooks import sheet_cells
from wuglab.errors import InputError, listed

_JSON = re.compile(r'\s*(\[\s*)*\{\s*["}]')  # JATOS saves it as .txt
_EXPORT = "Open it in E-DataAid, export it as tab-delimited text, and give that file."


class Hints(NamedTuple):
    expects: Callable[[str], bool]  # of a header
    encoding: str = "utf-8"
    sheet: str | None = None
    decimal: str | None = None
    storage: Callable[[str], str] = lambda _: "object"
    prefix: str = "--"  # of the options that give these


def read_cells(source: Path | pd.DataFrame, hints: Hints) -> Cells:
    return read_all([source], hints, [])[0]


def read_all(sources: Sequence[Path | pd.DataFrame], hints: Hints, notes: list[str]) -> list[Cells]:
    """Files with one header become one table, which is far quicker when they are many."""
    texts: dict[Any, list[Delimited]] = {}
    tables: dict[Any, list[Cells]] = {}
    seen: dict[str, Path] = {}
    copies = []
    for source, each in zip(sources, _opened(sources, hints), strict=True):
        if isinstance(each, Delimited):
            texts.setdefault(each.form, []).append(each)
            if len(sources) > 1 and (first := seen.setdefault(each.text, each.path)) != each.path:
                copies.append(f"{each.path.name} and {first.name}")
        else:  # a data frame's columns have types of their own
            form = tuple(each.frame.columns) if isinstance(source, Path) else each.source
            tables.setdefault(form, []).append(each)
    if copies:
        notes.append(f"Identical files: {listed(copies, 3)}. If one is a copy, remove it.")
    parsed = (parse_together(files, hints.decimal, hints.storage) for files in texts.values())
    return [*chain.from_iterable(parsed), *map(Cells.joined, tables.values())]


def source_names(sources: Sequence[Path | pd.DataFrame]) -> list[str]:
    return [str(s) if isinstance(s, Path) else f"table {n}" for n, s in enumerate(sources, 1)]


def read_headers(source: Path | pd.DataFrame, hints: Hints) -> list[str]:
    """Without parsing the rows of a text file."""
    (first,) = _opened([source], hints)
    return first.headers if isinstance(first, Delimited) else list(first.frame.columns)


def _opened(sources: Sequence[Path | pd.DataFrame], hints: Hints) -> Iterator[Cells | Delimited]:
    expects, rows = cache(hints.expects), 0
    by_first_line: dict[str, Delimited] = {}
    for source, name in zip(sources, source_names(sources), strict=True):
        opened: Cells | Delimited
        if isinstance(source, pd.DataFrame):
            opened = frame_cells(source, name)
        elif source.suffix.lower().startswith((".edat", ".emrg")):
            raise InputError(f"{source} is in E-Prime's own binary format. {_EXPORT}")
        elif source.suffix.lower() in WORKBOOKS:
            check_size(source, limits.FILE_BYTES)
            opened = sheet_cells(source, hints.sheet, expects, f"{hints.prefix}sheet")
        else:
            text = read_text(source, hints.encoding, limits.FILE_BYTES, f"{hints.prefix}encoding")
            if text.startswith("*** Header Start ***"):
                raise InputError(f"{source} is E-Prime's log. Find its .edat file. {_EXPORT}")
            if unpacked_name(source).suffix.lower() in (".json", ".jsonl") or _JSON.match(text):
                opened = record_cells(source, text)
            else:
                line = text[: text.find("\n")]
                opened = find_header(source, text, expects, by_first_line.get(line))
                by_first_line[line] = opened
        rows += opened.text.count("\n") - 1 if isinstance(opened, Delimited) else len(opened.frame)
        if rows > limits.ROWS:
            raise InputError(f"There are more rows than the limit of {limits.ROWS:,}.")
        yield opened
