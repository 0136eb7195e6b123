"""Which condition the next arrival gets."""

import random
from collections import Counter

from wuglab.server.runs import Run


def least_filled(
    holders: list[Run], targets: dict[str, int], capped: bool, now: float, rng: random.Random
) -> str | None:
    """By share of its target, with ties drawn. None if every target is met and `capped`.

    Someone who would otherwise wait alone gets the next arrival as a partner.
    """
    counts = Counter(run.condition for run in holders)
    single = Counter(
        run.condition
        for run in holders
        if run.script["paired"] and run.pair is None and run.status(now) == "live"
        if not plays_with_a_model(run)
    )
    wanted = [name for name in targets if single[name] % 2]
    wanted = wanted or [name for name in targets if counts[name] < targets[name] or not capped]
    return min(wanted, key=lambda n: (counts[n] / targets[n], rng.random()), default=None)


def least_used(holders: list[Run], condition: str, count: int, rng: random.Random) -> int:
    """Of the arrangements of keys and sides."""
    used = Counter(run.arrangement for run in holders if run.condition == condition)
    return min(range(count), key=lambda number: (used[number], rng.random()))


def plays_with_a_model(run: Run) -> bool:
    settings = run.script["settings"]
    return bool(settings["partner"]) and settings["partner_when"] == "always"
