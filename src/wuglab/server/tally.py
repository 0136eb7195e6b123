"""Counts of a run's responses, from which the dashboard draws its curves."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from wuglab.data.layout import TASKS
from wuglab.data.space import Space
from wuglab.server.messages import Event
from wuglab.server.runs import Run

BINS = 12
ERRORS = "errors"
_FEATURES = 2
_CLASSIFY = TASKS.index("classify")


def count_event(run: Run, event: Event) -> None:
    if event.what in ("error", "refused"):
        run.tally[ERRORS] += 1
    elif event.kind == "answer" and event.choice is not None:
        step = run.script["steps"][event.step]
        counts = step["type"] == "trial" and not step["practice"]
        if counts and run.deal.task[step["trial"]] == _CLASSIFY:
            item = run.deal.items[step["trial"]].tolist()
            run.tally.update(_keys(run.version.space, step["phase"], item, event.choice))


def count_sort(run: Run, board: dict[str, Any], piles: list[int]) -> None:
    if board["free"]:
        run.tally[json.dumps(["", None, len(set(piles)), None])] += 1
        return
    for item, pin, pile in zip(board["items"], board["pins"], piles, strict=True):
        run.tally.update(_keys(run.version.space, "", item, pile) if pin < 0 else ())


def _keys(space: Space, phase: str, item: list[float], choice: int) -> Iterator[str]:
    for place, feature in enumerate(space.features[:_FEATURES]):
        share = (item[place] - feature.low) / feature.span
        yield json.dumps([phase, place, min(BINS - 1, int(share * BINS)), choice])


def responses(runs: list[Run]) -> list[tuple[Any, ...]]:
    """Rows of phase, feature, bin, choice and count. A free sort has only its number of piles."""
    total = Counter[str]()
    for run in runs:
        total.update(run.tally)
    return [(*json.loads(name), count) for name, count in total.items() if name != ERRORS]
