"""Timing that shares a noisy machine fairly between the contestants."""

import time
from collections.abc import Callable


def best_times(*jobs: Callable[[], object], rounds: int = 7) -> list[float]:
    """Each job's shortest time in seconds, after a warm-up. The jobs take turns."""
    calls = []
    for job in jobs:
        job()
        calls.append(max(1, int(0.03 / _mean_time(job, 1))))
    times = [list(map(_mean_time, jobs, calls)) for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def _mean_time(job: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        job()
    return (time.perf_counter() - start) / calls
