"""How kernels are compiled and cached.

Kernels are serial and release the GIL; work is spread over cores once, outside them.
"""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from wuglab.learners.quick_compiling import HELPER_OPTIONS
from wuglab.learners.quick_loading import load_quickly

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    # Reordering sums lets loops vectorise. The other fast-math flags would break NaN and infinity.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    # Kernels never allocate, so they can do without reference counts in their inner loops.
    "_nrt": False,
    # A wrapper for calls from C would be a second copy to compile.
    "no_cfunc_wrapper": True,
}


def inlined(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it."""
    options = OPTIONS | HELPER_OPTIONS
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **options)(function))


def template(function: Function) -> Function:
    """A helper that takes other helpers as arguments, which is cacheable only if expanded early."""
    return cast(Function, njit(inline="always", **OPTIONS)(function))


def kernel(function: Function) -> Function:
    """An entry point from Python, compiled on first use and kept on disk."""
    # Numba checks only the kernel's own file for edits. It names its cache after the function,
    # so a name that changes with the helpers' files keeps stale code from being loaded.
    function.__qualname__ += f"_{_source_fingerprint():08x}"
    try:
        compiled, how_often = (
            njit(cache=True, nogil=True, **OPTIONS)(function),
            "This happens once",
        )
        load_quickly(compiled)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        compiled = njit(nogil=True, **OPTIONS)(function)
        how_often = "Set NUMBA_CACHE_DIR to a writable folder, and it will happen only once"
    subject = function.__module__.rpartition(".")[2].replace("_", " ")
    _NOTICES[compiled] = (
        f"Compiling the code for {subject}, which takes a few seconds. {how_often}."
    )
    return cast(Function, compiled)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba tells of a compilation only when its cache has nothing."""

    def on_start(self, happening: Any) -> None:
        notice = _NOTICES.get(happening.data["dispatcher"])
        if notice and notice not in _ANNOUNCED:
            _ANNOUNCED.add(notice)
            logging.getLogger("wuglab").warning(notice)

    def on_end(self, happening: Any) -> None:
        pass


_NOTICES: dict[Any, str] = {}
_ANNOUNCED: set[str] = set()
event.register("numba:compile", _Announcer())


@cache
def _source_fingerprint() -> int:
    learners = Path(__file__).parent
    sources = [learners.parent / "data" / "arrays.py", *sorted(learners.rglob("*.py"))]
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))
