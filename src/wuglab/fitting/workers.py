"""The one place where work is spread over cores."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import loky
from threadpoolctl import threadpool_limits

from wuglab.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Linear algebra on one thread everywhere, so that sums are added up in the same order.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


@dataclass(frozen=True)
class Workers:
    """With no executor, everything runs in the calling thread."""

    count: int = 1
    executor: Executor | None = None

    def each(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """For long jobs: results in order, as they arrive."""
        return self.executor.map(job, items) if self.executor else map(job, items)

    def batch(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """For many short jobs that share their data, which is sent once to each worker."""
        if self.executor is None:
            return list(map(job, items))
        return list(
            self.executor.map(job, items, chunksize=math.ceil(len(items) / self.count) or 1)
        )

    def together(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """For jobs that hand out work themselves: while one waits, the others keep cores busy."""
        if self.executor is None:
            return list(map(job, items))
        threads = ThreadPoolExecutor(len(items))
        try:
            futures = [threads.submit(job, item) for item in items]
            for future in as_completed(futures):
                future.result()  # the first failure ends the wait
            return [future.result() for future in futures]
        finally:
            threads.shutdown(wait=False)


SERIAL = Workers()


@contextmanager
def local_workers(count: int | None) -> Iterator[Workers]:
    """`count` processes, or one for each core."""
    cores = loky.cpu_count()
    if count is not None and not (isinstance(count, int) and 1 <= count <= max(64, 4 * cores)):
        raise InputError(f"--workers must be from 1 to {max(64, 4 * cores)}, not {count}.")
    count = count or cores
    with threadpool_limits(1):
        if count == 1:
            yield SERIAL
            return
        executor = loky.ProcessPoolExecutor(count, env=_ONE_THREAD)
        try:
            yield Workers(count, executor)
        finally:
            executor.shutdown(kill_workers=True)  # after an error, some may still be busy
