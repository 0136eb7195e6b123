"""How kernels are compiled and cached.

Kernels are serial and release the GIL; work is spread over cores once, outside them.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    # Reordering sums lets loops vectorise. The other fast-math flags would break NaN and infinity.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    # Kernels never allocate, so they can do without reference counts in their inner loops.
    "_nrt": False,
}


def inlined(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def template(function: Function) -> Function:
    """A helper that takes other helpers as arguments, which is cacheable only if expanded early."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """An entry point from Python, compiled on first use and kept on disk."""
    # Numba checks only the kernel's own file for edits. It names its cache after the function,
    # so a name that changes with the helpers' files keeps stale code from being loaded.
    function.__qualname__ += f"_{_source_fingerprint():08x}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


@cache
def _source_fingerprint() -> int:
    learners = Path(__file__).parent
    sources = [learners.parent / "data" / "arrays.py", *sorted(learners.rglob("*.py"))]
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))
