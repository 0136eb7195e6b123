"""The figures of a model comparison."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from wuglab.analysis.response_curves import Curves
from wuglab.report.drawing import GREY, INK, PALETTE, WIDTH, Line, drawn, panels, wrapped

MOST_CONDITIONS = 24
MOST_PROFILES = 24
MOST_PROFILE_LINES = 30
MOST_CHECKS = 12

_ALARM = "#b3261e"


@drawn
def ranking_figure(
    table: pd.DataFrame, lines: Mapping[str, Line], unit: str, theory_free: float | None
) -> Figure:
    figure = Figure((WIDTH, 0.9 + 0.36 * len(table)), layout="constrained")
    axes = figure.subplots()
    held_out = bool(table["heldout_log_loss"].notna().all())
    for place, row in enumerate(table.to_dict("records")):
        line = lines[row["model"]]
        behind = row["behind_best"] if held_out else row["bic"] - table["bic"].min()
        axes.plot([row["behind_best_low"], row["behind_best_high"]], [place] * 2, color=line.color)
        face = line.color if line.linestyle == "-" else "white"
        axes.plot(behind, place, "o", color=line.color, markerfacecolor=face, markersize=7)
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    if theory_free is not None:
        axes.axvline(theory_free - table["heldout_log_loss"].min(), color=INK, ls=":", zorder=0)
    axes.set_yticks(range(len(table)), [wrapped(name, 45) for name in table["model"]])
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    measure = f"Held-out loss (nats per {unit})" if held_out else "BIC"
    axes.set_xlabel(f"{measure} above the best model's; further right is worse")
    return figure


@drawn
def curves_figure(curves: Curves, lines: Mapping[str, Line]) -> Figure:
    conditions = list(curves.people["condition"].unique())[:MOST_CONDITIONS]
    legend_rows = math.ceil((len(lines) + 1) / 3)
    figure, axes = panels(
        conditions, extra_height=0.3 + 0.22 * legend_rows, sharex=True, sharey=True
    )
    for panel, condition in zip(axes, conditions, strict=True):
        here = curves.people["condition"] == condition
        people = curves.people[here]
        for name, line in reversed(list(lines.items())):
            marker = "_" if len(people) == 1 else None
            shares = curves.models.loc[here, name]
            panel.plot(
                people["x"],
                shares,
                lw=1.3,
                marker=marker,
                label=wrapped(name, 40),
                **line._asdict(),
            )
        margin = people["margin"].fillna(0)
        reach = np.minimum(margin, people["share"]), np.minimum(margin, 1 - people["share"])
        panel.errorbar(
            people["x"], people["share"], reach, fmt="o", ms=3, lw=0.8, color=INK, label="responses"
        )
        _name_levels(panel, curves)
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles[::-1], labels[::-1], loc="outside upper center", ncols=3)
    figure.supxlabel(wrapped(curves.x_label, 80))
    figure.supylabel(wrapped(curves.y_label, 40))
    return figure


def _name_levels(panel: Axes, curves: Curves) -> None:
    if curves.levels:
        panel.set_xticks(range(len(curves.levels)), [wrapped(v, 12) for v in curves.levels])


@drawn
def check_figure(checks: pd.DataFrame, curves: Sequence[Curves], line: Line) -> Figure:
    """One model's rows of the table."""
    shown = list(islice(checks.groupby(["curve", "condition"], sort=False), MOST_CHECKS))
    figure, axes = panels([str(name) for (_, name), _ in shown], extra_height=0.4, sharey=True)
    for panel, (_, rows) in zip(axes, shown, strict=True):
        own, band = curves[rows["curve"].iloc[0] - 1], (rows["x"], rows["low"], rows["high"])
        if own.levels or own.apart or len(rows) == 1:
            width = min(8, 100 / len(rows))
            panel.vlines(*band, color=line.color, alpha=0.35, lw=width, label="simulated, 95%")
        else:
            panel.fill_between(*band, color=line.color, alpha=0.3, lw=0, label="simulated, 95%")
        inside, outside = rows[~rows["outside"]], rows[rows["outside"]]
        panel.plot(inside["x"], inside["observed"], "o", ms=3, color=INK, label="responses")
        panel.plot(
            outside["x"], outside["observed"], "x", ms=5, mew=1.5, color=_ALARM, label="outside"
        )
        panel.set(xlabel=wrapped(own.x_label, 30), ylabel=wrapped(own.y_label, 22))
        _name_levels(panel, own)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


@drawn
def selection_figure(posteriors: pd.DataFrame, lines: Mapping[str, Line]) -> Figure:
    chances = posteriors.to_numpy()
    order = np.lexsort([-chances.max(axis=1), chances.argmax(axis=1)])
    figure = Figure((WIDTH, 0.7 + 0.42 * len(lines)), layout="constrained")
    axes = figure.subplots(len(lines), sharex=True)
    for panel, (name, line), own in zip(axes, lines.items(), chances[order].T, strict=True):
        panel.stairs(own, np.arange(len(own) + 1), fill=True, color=line.color)
        panel.set(xlim=(0, len(own)), ylim=(0, 1), yticks=[], facecolor="#f1f3f5")
        panel.set_ylabel(wrapped(name, 35), rotation=0, ha="right", va="center")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[-1].set_xlabel("Participants, in order of their likeliest model")
    return figure


@drawn
def people_figure(estimates: pd.DataFrame, population: pd.DataFrame, line: Line) -> Figure:
    """One model's rows of both tables."""
    names = list(population["parameter"].unique())[:MOST_PROFILES]
    figure, axes = panels(names, extra_height=0.3)
    for panel, name in zip(axes, names, strict=True):
        rows = estimates[estimates["parameter"] == name].sort_values("estimate")
        medians = population[
            population["statistic"].eq("median") & population["parameter"].eq(name)
        ]
        first = 1
        for group in medians.to_dict("records"):
            own = rows[rows["condition"] == group["condition"]] if group["condition"] else rows
            places, first = first + np.arange(len(own)), first + len(own)
            width = min(1.5, 60 / len(rows))
            panel.vlines(places, own["low"], own["high"], color=line.color, alpha=0.45, lw=width)
            panel.plot(places, own["estimate"], ".", color=line.color, ms=2 + 2 * width)
            panel.hlines(group["estimate"], places[0], places[-1], color=INK, lw=0.8, zorder=3)
        if 0 < 30 * rows["low"].min() < rows["high"].max():
            panel.set_yscale("log")
            _plain_log_ticks(panel.yaxis)
    figure.supxlabel("Participants, in order of their estimates")
    return figure


def _plain_log_ticks(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(numticks=4))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


@drawn
def profile_figure(profiles: pd.DataFrame, estimates: pd.DataFrame, line: Line) -> Figure:
    """One model's rows of both tables."""
    names = list(profiles["parameter"].unique())[:MOST_PROFILES]
    figure, axes = panels(names, extra_height=0.3)
    for panel, name in zip(axes, names, strict=True):
        rows = profiles[profiles["parameter"] == name]
        groups = list(rows.groupby(["condition", "participant"], sort=False))[:MOST_PROFILE_LINES]
        for number, (_, group) in enumerate(groups):
            color = line.color if len(groups) == 1 else PALETTE[number % len(PALETTE)]
            width = 1.4 if len(groups) == 1 else 0.7
            panel.plot(group["value"], -group["drop"], ".-", color=color, lw=width, ms=3 * width)
        if len(groups) == 1:
            estimate = estimates[estimates["parameter"] == name].iloc[0]
            panel.axvspan(estimate["low"], estimate["high"], color=line.color, alpha=0.12, lw=0)
            panel.axvline(estimate["estimate"], color=INK, lw=0.7)
        low, high = rows["value"].min(), rows["value"].max()
        panel.xaxis.set_major_locator(MaxNLocator(4))
        if rows["log_scale"].iloc[0] and 0 < 30 * low < high:
            panel.set_xscale("log")
            _plain_log_ticks(panel.xaxis)
        # One cliff would flatten the rest, and a flat profile should look flat.
        depth = max(3.0, min(rows["drop"].max(), 4 * rows["drop"].quantile(0.75)))
        panel.set_ylim(-1.05 * depth, max(0.0, -rows["drop"].min()) + 0.06 * depth)
    figure.supylabel("Log likelihood, from peak")
    return figure
