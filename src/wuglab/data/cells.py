"""A delimited text file as a table of cells, however it was saved."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.names import MISSING, key, spelling
from wuglab.errors import InputError, suggestion

_SEPARATORS = ",;\t| "
_ROWS_ABOVE_HEADER = 50
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


@dataclass(frozen=True)
class Cells:
    """One source. The frame's index holds row numbers, as a spreadsheet would show them."""

    source: str
    frame: pd.DataFrame
    usual_decimal: str = "."

    def find(self, name: str) -> str | None:
        """The header that matches a name, whatever its case and stray spaces."""
        matches = [header for header in self.frame.columns if key(header) == key(name)]
        exact = [header for header in matches if header == name]
        if len(exact or matches) > 1:
            raise InputError(f"{self.source} has more than one column '{name}'. Rename one.")
        return next(iter(exact or matches), None)

    def column(self, name: str, way_out: str = "") -> pd.Series:
        header = self.find(name)
        if header is None:
            known = suggestion(name, (header for header in self.frame.columns if header))
            raise InputError(f"{self.source} has no column '{name}'. {way_out}{known}")
        return self.frame[header]

    def numbers(self, name: str, decimal: str | None, way_out: str) -> Floats:
        """A numeric column, with NaN for an empty cell."""
        cells = self.column(name)
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, distinct = pd.factorize(cells)
            texts = [str(text).strip() for text in distinct.tolist()]

            def place(index: int) -> str:
                row = cells.index[codes == index][0]
                return f"{self.source}, row {row}: {name} is '{texts[index][:60]}'"

            plain = _with_decimal_points(texts, decimal, self.usual_decimal, place)
            values = np.append(_parsed(plain, place, way_out), np.nan)[codes]
        beyond = np.abs(values) > limits.FEATURE_MAGNITUDE
        if beyond.any():
            raise InputError(
                f"{self.source}, row {cells.index[beyond][0]}: {name} is "
                f"{values[beyond][0]:g}. It must be within {limits.FEATURE_MAGNITUDE:g} of zero."
            )
        return values


def frame_cells(frame: pd.DataFrame, source: str) -> Cells:
    if any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    headers = [str(header).strip() for header in frame.columns]
    return Cells(source, frame.set_axis(headers, axis=1).set_axis(range(1, len(frame) + 1)))


def read_cells(path: Path, encoding: str, is_expected: Callable[[str], bool]) -> Cells:
    """The header is the first row with the most expected names, under any separator."""
    text = read_text(path, encoding, limits.FILE_BYTES)
    if text.count("\n") > limits.ROWS + 1:
        raise InputError(f"{path} has more than the limit of {limits.ROWS:,} rows.")
    separator, above, headers, body = _header(text, is_expected)
    if not any(headers):
        raise InputError(f"{path} is empty. It needs a header, and then one row a trial.")
    width = len(headers)
    # pandas takes the width from the first row. The spare column catches rows that are too long.
    ruler = separator.join(["ruler"] * (width + 1))
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{ruler}\n{text[body:]}".encode()),
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
        ).iloc[1:]
    except pd.errors.ParserError as error:
        cause = re.sub(
            r"(?s).*(?:line|row) (\d+).*", lambda found: f"{int(found[1]) + above}", str(error)
        )
        raise InputError(
            f"{path}, near row {cause}: there are more cells than the header's {width}, or a "
            f"quote is not closed. Put quotes round any cell that holds '{separator}'."
        ) from None
    frame.index = pd.RangeIndex(above + 2, above + 2 + len(frame))
    frame, extra = frame.iloc[:, :width], frame.iloc[:, width] != ""
    if extra.any():
        raise InputError(
            f"{path}, row {extra.idxmax()} has more cells than the header's {width}. Put quotes "
            f"round any cell that holds '{separator}'; from R, write with row.names=FALSE."
        )
    if separator == " ":
        short = (frame.iloc[:, 0] != "") & (frame.iloc[:, -1] == "")
        if short.any():
            raise InputError(
                f"{path}, row {short.idxmax()} has fewer cells than the header, and spaces do not "
                "show which are empty. Write NA in them, or save the file with commas."
            )
    return Cells(str(path), frame.set_axis(headers, axis=1), "," if separator == ";" else ".")


def read_headers(path: Path, encoding: str, is_expected: Callable[[str], bool]) -> list[str]:
    return _header(read_text(path, encoding, limits.FILE_BYTES), is_expected)[2]


def read_text(path: Path, encoding: str, most_bytes: int) -> str:
    try:
        if path.stat().st_size > most_bytes:
            raise InputError(f"{path} is over the limit of {most_bytes / 1e6:,g} MB.")
        text = path.read_text(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except LookupError:
        raise InputError(
            f"--encoding {encoding} is unknown. Try utf-8, utf-16 or cp1252."
        ) from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8 text, or name a data file's "
            "encoding: "
            "--encoding cp1252, or --encoding utf-16."
        )
    return text


def _header(text: str, is_expected: Callable[[str], bool]) -> tuple[str, int, list[str], int]:
    """The separator, the rows above the header, its names, and where the rest begins."""
    best: tuple[tuple[int, bool, int], tuple[str, int, list[str], int]]
    best = (-1, False, 0), (",", 0, [], 0)
    for separator in _SEPARATORS:
        opening = io.StringIO(text[:1_000_000])
        rows = csv.reader(opening, delimiter=separator, skipinitialspace=separator != "\t")
        try:
            for above, row in enumerate(islice(rows, _ROWS_ABOVE_HEADER)):
                names = [spelling(name) for name in row]
                names = [name for name in names if name or separator != " "]
                # A title may hold expected words, but it does not come one word to a cell.
                words = separator == " " and above > 0
                expected = 0 if words else sum(map(is_expected, names))
                # With none expected, the first full row. Its corner may be empty, as R writes it.
                width = sum(map(bool, names[1:])) + any(names)
                rank = expected, separator != " ", 0 if expected else width
                if rank > best[0]:
                    best = rank, (separator, above, names, opening.tell())
        except csv.Error:
            continue
    return best[1]


def _with_decimal_points(
    texts: list[str], decimal: str | None, usual: str, place: Callable[[int], str]
) -> list[str]:
    joined = "".join(texts)
    marks = [mark for mark in ".," if mark in joined]
    if decimal is None and marks not in ([], [usual]):
        unusual = "." if usual == "," else ","
        marked = [index for index, text in enumerate(texts) if unusual in text]
        if len(marks) == 2 or all(_THOUSANDS.fullmatch(texts[index]) for index in marked):
            raise InputError(
                f"{place(marked[0])}, where '{unusual}' could mark decimals or thousands. "
                "Name the decimal mark: --decimal . or --decimal ,"
            )
        decimal = unusual
    if (decimal or usual) == "." and "," not in marks:
        return texts
    decimal = decimal or usual
    grouping = "," if decimal == "." else "."
    for index, text in enumerate(texts):
        if grouping in text and not _THOUSANDS.fullmatch(text.partition(decimal)[0]):
            raise InputError(f"{place(index)}, but the decimal mark is '{decimal}'. Correct it.")
    return [text.replace(grouping, "").replace(decimal, ".") for text in texts]


def _parsed(texts: list[str], place: Callable[[int], str], way_out: str) -> Floats:
    values = np.empty(len(texts))
    for index, text in enumerate(texts):
        try:
            # Python reads 1_2 as twelve.
            values[index] = float(text.replace("_", "?").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            if text.casefold() not in MISSING:
                raise InputError(f"{place(index)}, which is not a number. {way_out}") from None
            values[index] = np.nan
    return values
