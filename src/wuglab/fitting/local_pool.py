"""The processes on this machine. They start early, and end with the one that started them.

This module imports no numerics, so that workers can load those while their parent does.
"""

import gc
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

from wuglab.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Linear algebra on one thread everywhere, so that sums are added up in the same order.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_NEEDED_BY_ALL = ("wuglab.fitting.workers", "scipy.linalg", "pandas")
_WATCH_SECONDS = 0.2
_RUNNING: ContextVar[tuple[int, Executor] | None] = ContextVar("local_pool", default=None)


def worker_count(asked: Any) -> int:
    """One for each core, unless a number is asked for."""
    import loky

    cores: int = loky.cpu_count()
    if asked is not None and not (isinstance(asked, int) and 1 <= asked <= max(64, 4 * cores)):
        raise InputError(f"--workers must be from 1 to {max(64, 4 * cores)}, not {asked}.")
    return asked or cores


def starts_workers(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a command with the keyword `workers`: they get ready while it reads its input."""

    @wraps(command)
    def started(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        count = worker_count(keywords.get("workers"))
        if count == 1 or keywords.get("scheduler") is not None:
            return command(*arguments, **keywords)
        with local_pool(count):
            return command(*arguments, **keywords)

    return started


@contextmanager
def local_pool(count: int) -> Iterator[Executor]:
    """Inside another pool of that size, it is the same one."""
    import loky

    if (running := _RUNNING.get()) and running[0] == count:
        yield running[1]
        return
    executor = loky.ProcessPoolExecutor(
        count, initializer=_get_ready, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    token = _RUNNING.set((count, executor))
    try:
        executor.submit(int)  # no process starts before the first job
        yield executor
    finally:
        _RUNNING.reset(token)
        executor.shutdown(kill_workers=True)  # after an error, some may still be busy


def _get_ready(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    gc.disable()  # importing makes many objects and no garbage
    for name in _NEEDED_BY_ALL:
        import_module(name)
    gc.freeze()
    gc.enable()


def _end_with(parent: int) -> None:
    """A killed parent can tell nobody, and its workers hold their own queue open."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)
