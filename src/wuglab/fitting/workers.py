"""The one place where work is spread over cores, or over a cluster."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from wuglab.errors import InputError
from wuglab.fitting.journal import Journal, keep, recall
from wuglab.fitting.local_pool import local_pool, worker_count
from wuglab.learners.model_files import Setting, current_setting, enter

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Workers:
    """With no executor, everything runs in the calling thread."""

    count: int = 1
    executor: Executor | None = None
    journal: Journal | None = None

    def within(self, scope: str) -> "Workers":
        return replace(self, journal=self.journal and self.journal.within(scope))

    def each(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """For long jobs: results in order, as they arrive."""
        entries = self.journal.next_call(job, len(items)) if self.journal else [None] * len(items)
        packed = cloudpickle.dumps(job) if self.executor else b""
        waiting = [self._start(job, packed, *pair) for pair in zip(items, entries, strict=True)]
        return (result() for result in waiting)

    def batch(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """For many short jobs that share their data, which is sent once to each worker."""

        def spread(items: Sequence[Item]) -> list[Result]:
            size = math.ceil(len(items) / self.count) or 1
            chunks = [items[first : first + size] for first in range(0, len(items), size)]
            parts = replace(self, journal=None).each(partial(_all, job), chunks)
            return [result for part in parts for result in part]

        # Kept whole, so that it can be recalled with any number of workers.
        return next(Workers(journal=self.journal).each(spread, [items]))

    def _start(
        self, job: Callable[[Any], Any], packed: bytes, item: Any, entry: Path | None
    ) -> Callable[[], Any]:
        if entry and (earlier := recall(entry)):
            return lambda: earlier[0]
        if self.executor is None:
            return partial(_run_here, job, item, entry)
        future = self.executor.submit(
            _run_packed, current_setting(), packed, cloudpickle.dumps(item)
        )
        if entry:
            future.add_done_callback(partial(_keep_result, entry))
        return lambda: cloudpickle.loads(future.result())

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


def _all(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(map(job, items))


def _run_here(job: Callable[[Item], Result], item: Item, entry: Path | None) -> Result:
    result = job(item)
    if entry:
        with suppress(Exception):  # with one worker, a user's model need not be picklable
            keep(entry, cloudpickle.dumps(result))
    return result


def _run_packed(setting: Setting, job: bytes, item: bytes) -> bytes:
    """Packed by us, since Dask would look for a user's model by its module's name."""
    enter(setting)
    try:
        function, argument = _unpacked(setting, job), cloudpickle.loads(item)
    except ModuleNotFoundError as error:
        raise InputError(
            f"A worker cannot import '{error.name}', which a model needs. Put it beside the "
            "model's file, in a folder that the workers see at the same path, or install it there."
        ) from None
    _settle_in()
    return cloudpickle.dumps(function(argument))


@lru_cache(1)  # one job comes with many items
def _unpacked(_setting: Setting, job: bytes) -> Any:
    return cloudpickle.loads(job)


@cache
def _settle_in() -> None:
    _one_thread()
    gc.freeze()  # loky collects garbage every second, and need not search the libraries for it


def _one_thread() -> Any:
    import scipy.linalg  # noqa: F401 (its own BLAS has to be loaded before it can be limited)

    return threadpool_limits(1)


def _keep_result(entry: Path, future: Future[bytes]) -> None:
    if not future.cancelled() and future.exception() is None:
        keep(entry, future.result())


@contextmanager
def workers_for(count: int | None, scheduler: Any = None) -> Iterator[Workers]:
    """`count` processes, or one for each core; or else a Dask scheduler's address, or a client."""
    if count is not None and scheduler is not None:
        raise InputError("A cluster has its own workers. Leave out --workers or --scheduler.")
    count = worker_count(count)
    with _one_thread():
        if scheduler is not None:
            yield from _on_cluster(scheduler)
        elif count == 1:
            yield SERIAL
        else:
            with local_pool(count) as executor:
                yield Workers(count, executor)


def _on_cluster(scheduler: Any) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    client: Any = scheduler
    if not isinstance(scheduler, Client):
        try:
            client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    executor = client.get_executor(pure=False)
    try:
        # A cluster that scales on demand has no workers until there are jobs.
        yield Workers(max(2, sum(client.nthreads().values())), executor)
    finally:
        executor.shutdown(wait=False)
        if client is not scheduler:
            client.close()
