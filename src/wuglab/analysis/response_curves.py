"""People's responses beside models' predictions for the same trials, in bins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from wuglab.data.arrays import Floats
from wuglab.data.trials import Trials

MOST_CURVES = 12
_MOST_BINS = 15


@dataclass(frozen=True)
class Curves:
    """`people` has condition, x, share, error; `models` has the same rows and a column a model."""

    x_label: str
    y_label: str
    people: pd.DataFrame
    models: pd.DataFrame
    levels: tuple[str, ...] = ()


def by_feature(trials: Trials, predictions: Mapping[str, Floats]) -> list[Curves]:
    curves = (
        _binned(trials, predictions, values, target, feature.name, label, feature.levels)
        for feature, values in zip(trials.space.features, trials.sequences.items.T, strict=True)
        for label, target in _each_category(trials)
    )
    return list(islice(curves, MOST_CURVES))


def over_time(trials: Trials, predictions: Mapping[str, Floats]) -> list[Curves]:
    starts = trials.sequences.starts
    position = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts)) + 1.0
    targets = list(_each_category(trials))
    correct = trials.presented()["truth"].reindex(trials.table.index, fill_value=-1).to_numpy()
    if (correct[trials.responses >= 0] >= 0).mean() > 0.2:
        targets.insert(0, ("Share correct", correct))
    return [
        _binned(trials, predictions, position, target, "Trial", label)
        for label, target in targets[:MOST_CURVES]
    ]


def _each_category(trials: Trials) -> Iterator[tuple[str, np.ndarray]]:
    categories = trials.space.categories
    for place in range(len(categories) == 2, len(categories)):
        yield f"Share of \u201c{categories[place]}\u201d", np.full(len(trials.responses), place)


def _binned(
    trials: Trials,
    predictions: Mapping[str, Floats],
    x: Floats,
    target: np.ndarray,
    x_label: str,
    y_label: str,
    levels: tuple[object, ...] = (),
) -> Curves:
    rows = np.flatnonzero((trials.responses >= 0) & (target >= 0) & ~np.isnan(x))
    person = np.searchsorted(trials.sequences.starts, rows, side="right") - 1
    frame = pd.DataFrame(
        {
            "condition": trials.table["condition"].cat.codes.to_numpy()[rows],
            "person": person,
            "x": x[rows],
            "share": trials.responses[rows] == target[rows],
        }
    )
    frame["bin"] = frame["x"] if levels else frame.groupby("condition")["x"].transform(bins_of)
    cell = [frame["condition"], frame["bin"]]
    people = frame.groupby(cell)[["x", "share"]].mean()

    # The standard error treats each participant, and not each trial, as one observation.
    residual = frame["share"] - frame.groupby(cell)["share"].transform("mean")
    totals = residual.groupby([*cell, frame["person"]]).sum().groupby(level=[0, 1])
    people["error"] = np.sqrt(totals.var() * totals.size()) / frame.groupby(cell).size()
    names = np.array([*trials.table["condition"].cat.categories, ""])
    people["condition"] = names[people.index.get_level_values(0)]
    models = pd.DataFrame({name: p[rows, target[rows]] for name, p in predictions.items()})
    return Curves(
        x_label,
        y_label,
        people.reset_index(drop=True),
        models.groupby(cell).mean().reset_index(drop=True),
        tuple(map(str, levels)),
    )


def bins_of(values: pd.Series) -> pd.Series:
    if values.nunique() <= _MOST_BINS:
        return values
    count = int(np.clip(len(values) // 20, 4, _MOST_BINS - 3))
    edges = np.linspace(values.min(), values.max(), count + 1)
    return pd.Series(np.searchsorted(edges[1:-1], values).astype(float), values.index)
