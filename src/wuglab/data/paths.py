"""Folders and patterns become files. A Windows shell leaves patterns to the program."""

import glob
import re
from collections.abc import Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab import limits
from wuglab.data.exported import export_folder, responses_in, set_aside
from wuglab.data.text import unpacked_name
from wuglab.errors import InputError, listed

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DATA = (".csv", ".tsv", ".tab", ".txt", ".dat", ".json", ".jsonl", *WORKBOOKS)


def files_in(source: str | PathLike[str]) -> list[Path]:
    """A folder's files, an export's responses, a pattern's matches or one file; p2 before p10."""
    path = Path(source).expanduser()
    if export_folder(path):
        return [responses_in(path)]
    if path.is_dir():
        pattern = str(Path(glob.escape(str(path)), "*"))
    elif re.search(r"[*?\[]", str(path)) and not path.exists():
        pattern = str(path)
    else:
        return [path]
    matches = map(Path, glob.iglob(pattern, recursive=True))  # noqa: PTH207 (it may be absolute)
    # Excel keeps a ~$ file beside each open workbook.
    files = (each for each in matches if not each.name.startswith("~$") and each.is_file())
    found = list(islice(files, limits.FILES + 1))
    if len(found) > limits.FILES:
        raise InputError(f"{source} holds more than the limit of {limits.FILES:,} files.")
    return sorted(found, key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), str(each)))


def expanded(sources: Any, aside: Sequence[Path], notes: list[str]) -> list[Path | pd.DataFrame]:
    """`aside` are files with another job, which a folder or pattern does not stand for."""
    several = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not several:
        raise InputError("Give at least one file or data frame of trials.")
    found: list[Path | pd.DataFrame] = []
    for source in several:
        if isinstance(source, pd.DataFrame):
            found.append(source)
        elif isinstance(source, str | PathLike):
            found += _data_files(Path(source).expanduser(), aside, notes)
        else:
            raise InputError(f"Trials come as a path or a data frame, not {type(source).__name__}.")
    seen = set()
    for path in (each for each in found if isinstance(each, Path)):
        if (real := path.resolve()) in seen:
            raise InputError(f"{path} is given twice. Give each file once.")
        seen.add(real)
    if len(found) > limits.FILES:
        raise InputError(f"There are {len(found):,} files; the limit is {limits.FILES:,}.")
    return found


def _data_files(source: Path, aside: Sequence[Path], notes: list[str]) -> list[Path]:
    files = files_in(source)
    if export_folder(source):
        unread = [each.name for each in set_aside(source)]
        notes += [f"Not read in {source}: {listed(unread, 8)}."] * bool(unread)
        return files
    if files == [source]:
        return files
    for other in aside:
        files = [f for f in files if f.name != other.name or f.resolve() != other.resolve()]
    if not source.is_dir():
        if not files:
            raise InputError(f"No file matches {source}.")
        return files
    data = [file for file in files if unpacked_name(file).suffix.lower() in _DATA]
    kinds = sorted({file.name[len(unpacked_name(file).stem) :].lower() for file in data})
    if len(kinds) > 1:  # often the same people twice
        raise InputError(
            f"{source} holds files of several kinds ({listed(kinds)}). Pick one with a pattern, "
            f"as in '{source / ('*' + kinds[0])}'."
        )
    data = data or [file for file in files if file.suffix.lower().startswith(".edat")]
    if not data:
        raise InputError(
            f"{source} holds no data files ({listed(_DATA)}). For those in its subfolders, or "
            f"with other endings, give a pattern, as in '{source / '**' / '*.csv'}'."
        )
    passed_over = sorted(
        {f"*{file.suffix}" if file.suffix else file.name for file in set(files) - set(data)}
    )
    passed_over += sorted(
        f"{each.name}/" for each in source.iterdir() if each.name[0] != "." and each.is_dir()
    )
    if passed_over:
        notes.append(f"Not read in {source}: {listed(passed_over, 8)}.")
    return data
