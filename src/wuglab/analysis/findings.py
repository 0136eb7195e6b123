"""What an analysis hands to a report: sentences, tables, and the numbers behind each chart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import pandas as pd

Style = Literal[
    "line",
    "dashed",
    "points",
    "dots",
    "bars",
    "vertical",
    "span",
    "cards",
    "pins",
    "edges",
    "matrix",
]


@dataclass(frozen=True)
class Series:
    """Series with one label share a colour throughout a chart. No label means grey."""

    label: str
    x: Any
    y: Any = ()
    style: Style = "line"
    margin: Any = None  # half of each point's interval
    strength: Any = None  # of each card's colour, from 0 to 1


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]
    x_label: str = ""
    y_label: str = ""
    y_range: tuple[float, float] | None = None
    ticks: Sequence[str] = ()  # names for x = 0, 1, ...
    x_range: tuple[float, float] | None = None
    square: bool = False


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    caption: str
    panels: list[Panel]
    columns: int = 3


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    caption: str
    rows: pd.DataFrame
    shown: bool = True  # a long one is only saved
    saved: bool = True  # one that restates another is only shown


@dataclass(frozen=True)
class Finding:
    title: str
    sentences: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    photo: bytes | None = None  # a PNG
    tests: dict[str, float] = field(default_factory=dict)  # the main ones' p values, for power


SHARES = (-0.03, 1.03)


def p_text(p: float) -> str:
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"


Part = TypeVar("Part", Table, Chart)


def distinctly_named(findings: list[Finding]) -> list[Finding]:
    """A second analysis of one kind must not overwrite the first one's files."""
    seen: Counter[tuple[type, str]] = Counter()

    def renamed(part: Part) -> Part:
        seen[type(part), part.name] += 1
        count = seen[type(part), part.name]
        return part if count == 1 else replace(part, name=f"{part.name}-{count}")

    return [
        replace(
            each, tables=[renamed(t) for t in each.tables], charts=[renamed(c) for c in each.charts]
        )
        for each in findings
    ]
