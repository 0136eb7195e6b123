"""Progress on the error stream: bars in a terminal or notebook, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress(
    labels: Sequence[str], show: bool
) -> Iterator[Callable[[str, str, float], None]]:
    console, started = Console(stderr=True, quiet=not show, soft_wrap=True), time.monotonic()
    if not (console.is_terminal or console.is_jupyter):
        last_line = dict.fromkeys(labels, started)

        def log(label: str, stage: str, done: float) -> None:
            now = time.monotonic()
            if done == 1 or now - last_line[label] > _SECONDS_BETWEEN_LINES:
                last_line[label] = now
                console.print(f"[{now - started:4.0f} s] {label}: {stage}", markup=False)

        yield log
        return
    columns = (
        TextColumn("{task.description:.50}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[stage]}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, disable=not show) as bars:
        tasks = {label: bars.add_task(label, total=1, stage="waiting") for label in labels}
        yield lambda label, stage, done: bars.update(tasks[label], completed=done, stage=stage)
