"""Medin and Schaffer 1978, experiment 2."""

import numpy as np
import pandas as pd

from wuglab.analysis.findings import SHARES, Chart, Panel, Series
from wuglab.catalog.claims import (
    MODEL,
    Bench,
    Claim,
    Phenomenon,
    Replication,
    about_people,
    checked,
    number,
)
from wuglab.learners.model import Model

_CONTEXT = "gcm(noise=0)"  # Medin and Schaffer's model has no background noise
_A1, _A2 = "1110", "1010"
_OLD = (_A1, _A2, "1011", "1101", "0111", "1100", "0110", "0001", "0000")


def _by_item(bench: Bench, model: Model, phase: str) -> pd.Series:
    rows = bench.expected(model, phase)
    chances = rows.groupby(bench.study.space.names, observed=True)["p_A"].mean()
    return chances.set_axis(["".join(map(str, levels)) for levels in chances.index])


def _advantage(bench: Bench, model: Model) -> float:
    chances = _by_item(bench, model, "train")
    return float(chances[_A2] - chances[_A1])


ADVANTAGE = Phenomenon(
    "A2 advantage", "experiment 2", "accuracy in training, on A2 less on A1,", 0.01, _advantage
)


def _transfer_panel(bench: Bench, spec: str) -> Panel:
    chances = _by_item(bench, bench.model(spec), "transfer")
    names = [*_OLD, *(name for name in chances.index if name not in _OLD)]
    groups = {"A": range(5), "B": range(5, 9), "new": range(9, 16)}
    series = [
        Series(label, np.array(places), chances[names].to_numpy()[places], "bars")
        for label, places in groups.items()
    ]
    return Panel(spec, series, "item", "P(A)", SHARES, names)


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    reverse = _advantage(bench, bench.model("mpm"))
    claims = [
        about_people("People make fewer errors on A2 than on A1", "experiment 2", "yes"),
        ADVANTAGE.shown_by(bench, bench.model(_CONTEXT), "The context model favours A2", "yes"),
        checked(
            "A prototype model favours A1",
            "experiment 2",
            "yes",
            f"effect {number(reverse)}",
            MODEL,
            f"{ADVANTAGE.measure} is below -{ADVANTAGE.threshold:g}",
            reverse < -ADVANTAGE.threshold,
        ),
    ]
    panels = [_transfer_panel(bench, spec) for spec in (_CONTEXT, "mpm", "alcove", "sustain")]
    caption = "The chance of answering A in the transfer phase. A1 and A2 come first."
    return claims, [Chart("transfer", caption, panels, 2)]


FIVE_FOUR = Replication(_check, (ADVANTAGE,), paper="Medin and Schaffer 1978")
