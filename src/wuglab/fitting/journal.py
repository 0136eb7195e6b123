"""Finished jobs, kept on disk so that an interrupted command can carry on."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle
import numba
import numpy as np
import scipy
from platformdirs import user_cache_path

from wuglab.learners.base import Parameterised
from wuglab.learners.model_files import whole_source

_KEPT_SECONDS = 30 * 24 * 3600
_LARGEST_ENTRY = 50_000_000


@dataclass(frozen=True)
class Journal:
    """A command makes the same calls in the same order each time, so a call's number names it.

    Whatever cannot be written is simply done again.
    """

    folder: Path
    scope: str = ""
    _calls: Iterator[int] = field(default_factory=count)

    def within(self, scope: str) -> "Journal":
        """For a line of work that runs beside others."""
        return Journal(self.folder, f"{self.scope}/{scope}")

    def next_call(self, job: Any, size: int) -> list[Path]:
        name = getattr(getattr(job, "func", job), "__qualname__", "")
        call = _digest([self.scope, next(self._calls), name, size])
        return [self.folder / f"{call}-{place}" for place in range(size)]


def keep(entry: Path, packed: bytes) -> None:
    if len(packed) <= _LARGEST_ENTRY:
        with suppress(OSError):
            partial = entry.with_suffix(f".{os.getpid()}")
            partial.write_bytes(packed)
            partial.replace(entry)


def recall(entry: Path) -> tuple[Any, ...]:
    """The result alone, or nothing."""
    try:
        return (cloudpickle.loads(entry.read_bytes()),)
    except Exception:  # a power cut can leave any bytes at all
        return ()


class _Untraceable(Exception):
    """A model depends on something whose changes cannot be seen."""


@contextmanager
def journal_of(*inputs: Any) -> Iterator[Journal | None]:
    """`inputs` are all that the results depend on. It is removed when the work is done.

    There is none for a user's model, unless all that the model depends on is known.
    """
    home = user_cache_path("wuglab", appauthor=False) / "jobs"
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    versions = [sys.version, np.__version__, scipy.__version__, numba.__version__]
    try:
        folder = home / _digest([*inputs, *sources, *versions])
    except _Untraceable:
        folder = None
    if folder is None:
        yield None
        return
    with suppress(OSError):
        for old in home.glob("*"):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(old)
        home.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
    yield Journal(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _digest(parts: Any) -> str:
    digest = hashlib.blake2b(digest_size=12)
    for part in _as_bytes(parts):
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()


def _as_bytes(value: Any) -> Iterator[bytes]:
    if isinstance(value, list | tuple):
        yield str(len(value)).encode()
        for each in value:
            yield from _as_bytes(each)
    elif isinstance(value, Path):
        yield value.read_bytes()
    elif isinstance(value, np.ndarray):
        yield repr(value.shape).encode() + value.tobytes()
    elif isinstance(value, dict):
        yield from _as_bytes(list(value.items()))
    elif isinstance(value, Parameterised):
        yield repr(value).encode()
        yield from _code_of(value)
    else:
        yield repr(value).encode()


def _code_of(value: Any) -> Iterator[bytes]:
    """What a model's SPEC does not say: a user's code, in the model or in one that it holds."""
    if isinstance(value, Parameterised):
        if not type(value).__module__.startswith("wuglab."):
            if (texts := whole_source(type(value))) is None:
                raise _Untraceable
            yield from texts
        value = value.given
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _code_of(each)
    elif not isinstance(value, str | int | float | None):
        raise _Untraceable
