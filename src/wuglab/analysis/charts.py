"""Pieces that several charts share."""

import numpy as np
import pandas as pd

from wuglab.analysis.findings import Panel, Series, Style
from wuglab.analysis.intervals import interval_margin
from wuglab.analysis.response_curves import bins_of


def mean_curve(
    label: str, x: pd.Series, y: pd.Series, style: Style = "line", fine: bool = False
) -> Series:
    """The mean of y in bins of x. `fine` keeps up to a hundred distinct values apart."""
    bins = x if fine and x.nunique() <= 100 else bins_of(x)
    return Series(label, x.groupby(bins).mean(), y.groupby(bins).mean(), style)


def strip_panel(title: str, rows: pd.DataFrame, value: str, along: str, y_label: str) -> Panel:
    """Each participant's value, and each condition's mean with its 95% interval."""
    levels = list(pd.Categorical(rows[along]).remove_unused_categories().categories)
    groups, series = rows.groupby("condition", observed=True), []
    for place, (name, own) in enumerate(groups):
        shift = (place - (len(groups) - 1) / 2) * 0.6 / len(groups)
        x = pd.Series(pd.Index(levels).get_indexer(pd.Index(own[along])) + shift, own.index)
        cells = own[value].groupby(x)
        means, margin = cells.mean(), interval_margin(cells)
        spread = np.linspace(-0.1, 0.1, len(own)) / len(groups)
        series.append(Series(str(name), x + spread, own[value], "dots"))
        series.append(Series(str(name), means.index, means, "points", margin.fillna(0)))
    return Panel(title, series, y_label=y_label, ticks=[*map(str, levels)])
