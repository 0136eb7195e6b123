"""The dashboard's response curves, as points in a unit square."""

from collections import Counter, defaultdict
from typing import Any

from wuglab.server import tally
from wuglab.server.lab import Lab
from wuglab.server.runs import Run

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#57606a")


def curves(lab: Lab, runs: list[Run]) -> list[dict[str, Any]]:
    """With two categories a line is a phase, and with more it is a category."""
    space, panels, colours = lab.version.space, [], dict[str, str]()
    axes: tuple[Any, ...]
    names = [*map(str, space.categories)]
    for condition in lab.study.targets:
        lines: Any = defaultdict(lambda: defaultdict(lambda: defaultdict(Counter)))
        for phase, place, bin, choice, count in tally.responses(
            [r for r in runs if r.condition == condition]
        ):
            lines[place][phase if len(names) == 2 else ""][bin][choice] += count
        for place, own in lines.items():
            if place is None:
                shares, axes = _piles(own), ("piles", 1, tally.BINS, "share of sorts")
            else:
                up = f"share {names[1]}" if len(names) == 2 else "share"
                shares, axes = _choices(own, names), (*space.features[place][:3], up)
            for name in shares:
                colours.setdefault(name, _COLOURS[len(colours) % len(_COLOURS)])
            drawn = [(name, colours[name], points) for name, points in shares.items()]
            panels.append({"title": condition, "axes": axes, "lines": drawn})
    return panels


def _choices(counts: Any, names: list[str]) -> dict[str, list[tuple[float, float]]]:
    return {
        phase if len(names) == 2 else names[choice]: [
            ((bin + 0.5) / tally.BINS, own[choice] / own.total())
            for bin, own in sorted(bins.items())
        ]
        for phase, bins in counts.items()
        for choice in ([1] if len(names) == 2 else range(len(names)))
    }


def _piles(counts: Any) -> dict[str, list[tuple[float, float]]]:
    sorts = Counter[int]()
    for piles, own in counts[""].items():
        sorts[min(piles, tally.BINS)] += own.total()
    return {"": [(n / (tally.BINS - 1), sorts[n + 1] / sorts.total()) for n in range(tally.BINS)]}
