"""People's responses beside models' predictions for the same trials, in bins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtrit

from wuglab.analysis.intervals import FEWEST_FOR_SKEWED
from wuglab.data.arrays import Floats
from wuglab.data.counts import Counts
from wuglab.data.space import Space
from wuglab.data.trials import Trials

MOST_CURVES = 12
_MOST_BINS, _COARSE_BINS = 15, 6


@dataclass(frozen=True)
class Curves:
    """`people` has condition, x, share, and its error and 95% margin. `models` has the same rows,
    and a column a model.

    `cells` takes flattened (rows, categories) counts of responses to the shares.
    """

    x_label: str
    y_label: str
    people: pd.DataFrame
    models: pd.DataFrame
    cells: sparse.csr_array
    levels: tuple[str, ...] = ()
    apart: bool = False  # if so, nothing lies between one x and the next


class _Binner:
    """Trials and counts alike are rows, each with how often each response was given."""

    def __init__(self, data: Trials | Counts, predictions: Mapping[str, Floats]) -> None:
        self.predictions, self.conditions = predictions, data.table["condition"].cat
        self.data, self.width = data, len(data.space.categories)
        if isinstance(data, Counts):
            self.asked, starts = data.given.sum(axis=1), data.starts
        else:
            self.asked, starts = (data.responses >= 0).astype(np.int64), data.sequences.starts
        self.person = np.repeat(np.arange(len(starts) - 1), np.diff(starts))

    def curves(
        self, x: Floats, target: Any, x_label: str, y_label: str, binned: bool = True, **how: Any
    ) -> Curves:
        """`target` is the response whose share is wanted: one for all rows, or one for each."""
        target = np.broadcast_to(target, len(x))
        rows = np.flatnonzero((self.asked > 0) & (target >= 0) & ~np.isnan(x))
        if isinstance(self.data, Counts):
            hits = self.data.given[rows, target[rows]]
        else:
            records = self.data.records
            rows = rows[records.offered[records.problems[rows], target[rows]]]
            hits = records.responses[rows] == target[rows]
        codes, values = self.conditions.codes.to_numpy()[rows], pd.Series(x[rows])
        bins = values.groupby(codes).transform(bins_of) if binned else values
        cell = values.groupby([codes, bins]).ngroup().to_numpy()
        asked = self.asked[rows]
        sizes = np.bincount(cell, asked)
        shares = np.bincount(cell, hits) / sizes

        # The standard error treats each participant, and not each trial, as one observation.
        residual = pd.Series(hits - asked * shares[cell])
        totals = residual.groupby([cell, self.person[rows]]).sum().groupby(level=0)
        people_in = totals.size()
        error = (totals.var() * people_in) ** 0.5 / sizes
        names = np.array([*self.conditions.categories, ""])
        people = {
            "condition": names[codes[np.unique(cell, return_index=True)[1]]],
            "x": values.groupby(cell).mean(),
            "share": shares,
            "error": error,
            "margin": (error * stdtrit(people_in - 1, 0.975)).where(people_in >= FEWEST_FOR_SKEWED),
        }
        cells = sparse.csr_array(
            (1 / sizes[cell], (cell, rows * self.width + target[rows])),
            (len(sizes), len(x) * self.width),
        )
        models = {
            name: np.bincount(cell, asked * p[rows, target[rows]]) / sizes
            for name, p in self.predictions.items()
        }
        return Curves(x_label, y_label, pd.DataFrame(people), pd.DataFrame(models), cells, **how)


def named_curves(data: Trials | Counts, predictions: Mapping[str, Floats]) -> dict[str, Curves]:
    """By the names of their figures, with the first of each kind first."""
    binner = _Binner(data, predictions)
    kinds = (
        {"responses": _by_item(data, binner)}
        if isinstance(data, Counts)
        else {"responses": _by_feature(data, binner), "over-time": _over_time(data, binner)}
    )
    numbered = [
        (number, f"{kind}-{number}", curves)
        for kind, found in kinds.items()
        for number, curves in enumerate((c for c in islice(found, MOST_CURVES) if len(c.people)), 1)
    ]
    return {name: curves for _, name, curves in sorted(numbered, key=lambda entry: entry[0])}


def _by_feature(trials: Trials, binner: _Binner) -> Iterator[Curves]:
    """If there are too many, those along which responses change most come first."""
    space, items = trials.space, trials.sequences.items
    pairs = [(column, *each) for column in range(items.shape[1]) for each in _each_category(space)]
    if len(pairs) > MOST_CURVES:
        changes = [_change_along(values, trials, binner) for values in items.T]
        pairs.sort(key=lambda pair: -changes[pair[0]][pair[2]])
    for column, label, target in pairs:
        name, levels = space.names[column], tuple(map(str, space.features[column].levels))
        yield binner.curves(items[:, column], target, name, label, not levels, levels=levels)


def _change_along(values: Floats, trials: Trials, binner: _Binner) -> Floats:
    """Each response's sum of squares between bins of a feature, within conditions."""
    rows = np.flatnonzero((trials.responses >= 0) & ~np.isnan(values))
    if not len(rows):
        return np.zeros(binner.width)
    edges = np.linspace(values[rows].min(), values[rows].max(), _COARSE_BINS + 1)[1:-1]
    conditions = binner.conditions.codes.to_numpy(np.int64)[rows] + 1
    shape = conditions.max() + 1, _COARSE_BINS, binner.width
    cells = conditions, np.searchsorted(edges, values[rows]), trials.responses[rows]
    given = np.bincount(np.ravel_multi_index(cells, shape), minlength=np.prod(shape)).reshape(shape)
    sizes = given.sum(axis=2, keepdims=True)
    shares = given.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True).clip(1)
    squares: Floats = ((given - sizes * shares) ** 2 / sizes.clip(1)).sum(axis=(0, 1))
    return squares


def _over_time(trials: Trials, binner: _Binner) -> Iterator[Curves]:
    position, correct = trials.records.positions.astype(float) + 1, trials.right_answers
    x_label = (
        "Trial of the problem" if len(trials.records.offered) > len(trials.records) else "Trial"
    )
    if (correct[trials.responses >= 0] >= 0).mean() > 0.2:
        yield binner.curves(position, correct, x_label, "Share correct")
        if binner.width >= MOST_CURVES:  # a few of many categories would add nothing
            return
    for label, target in _each_category(trials.space):
        yield binner.curves(position, target, x_label, label)


def _by_item(counts: Counts, binner: _Binner) -> Iterator[Curves]:
    """Along the feature, if there is just one and it is a measurement."""
    feature, *others = counts.space.features
    apart = bool(others or feature.levels)
    x = counts.table["item"].to_numpy(float) if apart else counts.items[:, 0]
    for label, target in _each_category(counts.space):
        yield binner.curves(x, target, "Item" if apart else feature.name, label, False, apart=apart)


def _each_category(space: Space) -> Iterator[tuple[str, int]]:
    for place in range(len(space.categories) == 2, len(space.categories)):
        yield f"Share of \u201c{space.categories[place]}\u201d", place


def bins_of(values: pd.Series) -> pd.Series:
    if values.nunique() <= _MOST_BINS:
        return values
    count = int(np.clip(len(values) // 20, 4, _MOST_BINS - 3))
    edges = np.linspace(values.min(), values.max(), count + 1)
    return pd.Series(np.searchsorted(edges[1:-1], values).astype(float), values.index)
