"""Responses to each item, for studies that show the same few again and again."""

import numpy as np
import pandas as pd

from wuglab.analysis.findings import SHARES, Chart, Finding, Panel, Series, Table
from wuglab.analysis.intervals import share_interval
from wuglab.analysis.wording import clauses, in_condition
from wuglab.data.features import feature_column
from wuglab.data.space import Space
from wuglab.errors import InputError

_MOST_ITEMS, _MOST_DRAWN = 1000, 40


def items_finding(rows: pd.DataFrame, space: Space) -> Finding:
    """Each participant counts once for an item, however often they saw it."""
    cell = ["condition", "phase", *space.names]
    if len(rows.drop_duplicates(space.names)) > _MOST_ITEMS:
        raise InputError(f"There are over {_MOST_ITEMS:,} distinct items.")
    shares = {f"share_{name}": rows["response"] == n for n, name in enumerate(space.categories)}
    accuracy = (rows["response"] == rows["truth"]).where(rows["truth"] >= 0).astype(float)
    people = rows.assign(**shares, accuracy=accuracy).groupby([*cell, "participant"], observed=True)
    cells = people[[*shares, "accuracy"]].mean().groupby(cell, observed=True)
    table = cells.mean().join(share_interval(cells["accuracy"]).add_prefix("accuracy_"))
    table.insert(0, "participants", cells.size())
    table = table.reset_index()
    for feature in space.features:
        table[feature.name] = feature_column(feature, table[feature.name].to_numpy())
    panels = [
        _panel(f"{condition}: {phase}", own, space)
        for (condition, phase), own in table.groupby(cell[:2], observed=True)
        if len(own) <= _MOST_DRAWN
    ]
    caption = "Means over participants, with a 95% interval on accuracy"
    return Finding(
        "Responses to each item",
        [_extremes(table, space)],
        tables=[Table("items", caption, table, shown=len(table) <= 2 * _MOST_DRAWN)],
        charts=[Chart("items", f"Items are named by {', '.join(space.names)}.", panels, 2)],
    )


def _names(items: pd.DataFrame, space: Space) -> list[str]:
    return [" ".join(map(str, values)) for values in items[space.names].to_numpy()]


def _extremes(table: pd.DataFrame, space: Space) -> str:
    parts = []
    for (condition, phase), own in table.groupby(["condition", "phase"], observed=True):
        column, what = "accuracy", "accuracy"
        if own["accuracy"].isna().all():
            column, what = f"share_{space.categories[0]}", f"the share of {space.categories[0]}"
        ends = own.loc[[own[column].idxmin(), own[column].idxmax()]]
        (low, high), (lowest, highest) = ends[column], _names(ends, space)
        told = f"runs from {low:.2f} on item ({lowest}) to {high:.2f} on item ({highest})"
        if low == high:
            told = f"is {low:.2f} on every item"
        parts.append(f"for {phase}{in_condition(condition)}, {what} {told}")
    text = clauses(parts)
    return f"{text[0].upper()}{text[1:]}. Differences between items are not tested."


def _panel(title: str, items: pd.DataFrame, space: Space) -> Panel:
    series = [
        Series(str(name), np.arange(len(items)), items[f"share_{name}"], "points")
        for name in space.categories
    ]
    return Panel(title, series, "item", "share of responses", SHARES, _names(items, space))
