"""Logistic curves and their boundaries, for two categories along one feature."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from wuglab.data.arrays import Floats
from wuglab.data.space import Feature, Space
from wuglab.errors import InputError, listed, suggestion

_MOST_STEPS = 200


def boundary_feature(space: Space, name: str | None) -> Feature:
    continuous = {feature.name: feature for feature in space.features if not feature.levels}
    if len(space.categories) != 2 or not continuous:
        raise InputError(f"A boundary needs two categories and a continuous feature, not {space}.")
    if name is None and len(space.features) == 1:
        return space.features[0]
    if name not in continuous:
        raise InputError(
            f"Say which feature the boundary lies along. {suggestion(name, continuous)}"
        )
    return continuous[name]


def fit_curves(rows: pd.DataFrame, feature: str, by: list[str]) -> pd.DataFrame:
    """One curve for each group of rows: P(second category) = logistic(slope * (x - boundary)).

    Where a curve does not cross one half among the items shown, as when someone always gave one
    response, `crosses` is False and the boundary is the end of those items on that side.
    """
    rows = rows.dropna(subset=feature)
    groups = rows.groupby(by, observed=True)
    table = groups[feature].agg(trials="size", low="min", high="max")
    group, low, high = groups.ngroup().to_numpy(np.int64), table.pop("low"), table.pop("high")
    middle, reach = ((low + high) / 2).to_numpy(), ((high - low) / 2).to_numpy()
    scaled = (rows[feature].to_numpy() - middle[group]) / np.where(reach, reach, 1)[group]
    offset, slope = _firth(scaled, rows["response"].to_numpy(float), group)

    # A flat curve has no direction of its own, and takes that of everyone together.
    usual = 1 if np.sign(slope).sum() >= 0 else -1
    share = groups["response"].mean().to_numpy()
    crosses = (np.abs(offset) < np.abs(slope)) & (share > 0) & (share < 1)
    crossing = np.divide(-offset, slope, out=-np.sign(offset) * usual, where=crosses)
    return table.assign(
        boundary=middle + reach * crossing,
        slope=slope / np.where(reach, reach, 1),
        crosses=crosses,
        reversed=crosses & (slope * usual < 0),
        intercept=offset - slope * middle / np.where(reach, reach, 1),
    ).reset_index()


def _firth(x: Floats, y: Floats, group: Any) -> Floats:
    """Firth's (1993) penalised logistic regression for all groups at once. Unlike maximum
    likelihood, it is finite when the responses are perfectly separated."""

    def moments(values: Floats, count: int) -> list[Any]:
        return [np.bincount(group, values * x**power) for power in range(count)]

    def state(at: Floats) -> tuple[Floats, Floats]:
        odds = at[0][group] + at[1][group] * x
        p, weight = expit(odds), expit(odds) * expit(-odds)
        a, b, c = moments(weight, 3)
        c = c + 1e-12 * a  # all at one item, there is no slope to find
        determinant = (a * c - b * b).clip(1e-300)
        leverage = weight * (c[group] - 2 * b[group] * x + a[group] * x * x) / determinant[group]
        first, second = moments(y - p + leverage * (0.5 - p), 2)
        height = np.bincount(group, y * odds + log_expit(-odds)) + np.log(determinant) / 2
        return height, np.array([c * first - b * second, a * second - b * first]) / determinant

    point = np.zeros((2, group.max() + 1))
    (height, step), length = state(point), np.ones(point.shape[1])
    for _ in range(_MOST_STEPS):
        if np.abs(step * length).max() < 1e-9:
            break
        trial_height, trial_step = state(point + step * length)
        better = trial_height >= height
        point = np.where(better, point + step * length, point)
        height, step = np.where(better, trial_height, height), np.where(better, trial_step, step)
        length = np.where(better, np.minimum(2 * length, 1), length / 4)
    return point


def disagreement_range(rows: pd.DataFrame, feature: str) -> pd.DataFrame:
    """The stretches on which two conditions' pooled curves lie on opposite sides of one half."""
    curves, low, high = (
        fit_curves(rows, feature, ["condition"]),
        rows[feature].min(),
        rows[feature].max(),
    )
    if len(curves) != 2:
        raise InputError(
            f"A disagreement needs two conditions, not: {listed(curves['condition'])}."
        )
    cuts = np.unique([low, high, *curves["boundary"][curves["crosses"]]])
    odds = np.outer(curves["slope"], (cuts[1:] + cuts[:-1]) / 2) + curves[["intercept"]].to_numpy()
    apart = odds[0] * odds[1] < 0
    return pd.DataFrame({"low": cuts[:-1][apart], "high": cuts[1:][apart]})
