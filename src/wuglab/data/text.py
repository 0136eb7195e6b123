"""A file's text."""

import gzip
import io
import zlib
from pathlib import Path

from wuglab.errors import InputError

GZIP = ".gz"


def unpacked_name(path: Path) -> Path:
    """What a compressed file would be called once unpacked."""
    return path.with_suffix("") if path.suffix.lower() == GZIP else path


def check_size(path: Path, most_bytes: int) -> None:
    try:
        if path.stat().st_size > most_bytes:
            raise InputError(f"{path} is over the limit of {most_bytes / 1e6:,g} MB.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path, encoding: str, most_bytes: int, option: str = "--encoding") -> str:
    check_size(path, most_bytes)
    try:
        if path.suffix.lower() == GZIP:
            text = io.TextIOWrapper(_unpacked(path, most_bytes), encoding).read()
        else:
            text = path.read_text(encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except LookupError:
        raise InputError(f"{option} {encoding} is unknown. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8 text, or name a data file's "
            f"encoding: {option} cp1252, or {option} utf-16 for an E-Prime export."
        )
    return text.removeprefix("\ufeff")


def _unpacked(path: Path, most_bytes: int) -> io.BytesIO:
    try:
        with gzip.open(path) as file:
            content = file.read(most_bytes + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole gzip file ({error}). Copy it again, or if it is already "
            f"unpacked, take {GZIP} off its name."
        ) from None
    if len(content) > most_bytes:
        raise InputError(f"{path} unpacks to over the limit of {most_bytes / 1e6:,g} MB.")
    return io.BytesIO(content)
