"""Loading cached kernels without the compiler's libraries, which saves each process 0.2 s.

Before it loads any kernel, Numba imports all that compiling could need. Skipping that reaches into
its private parts, so it is done only with versions that the tests have passed on. With any other,
or if anything is amiss, kernels load the usual way.
"""

from contextlib import suppress
from typing import Any

import numba

CHECKED_NUMBAS = {(0, 68)}


def load_quickly(compiled: Any) -> None:
    # A user's kernel may call anything, and so need those libraries.
    ours = compiled.__module__.startswith("wuglab.")
    if not ours or numba.version_info.short not in CHECKED_NUMBAS:
        return
    with suppress(AttributeError):
        usual = compiled._cache.load_overload

        def load(signature: Any, context: Any) -> Any:
            try:
                return usual(signature, _OnlyLoading(context))
            except Exception:
                return usual(signature, context)

        compiled._cache.load_overload = load


class _OnlyLoading:
    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        from numba.core.runtime import rtsys

        rtsys.initialize(self._context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)
