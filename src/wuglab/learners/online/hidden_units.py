"""Where ALCOVE's units are before the first trial. Only `listed` looks at anyone's trials."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.space import Feature, Space, distinct_items

_GRID_UNITS = 256


class Units(NamedTuple):
    places: Floats  # (units, features); none if they are placed as items are met
    corners: bool = False


def fixed_units(space: Space, units: str) -> Units:
    """Two-valued features get every corner, and declared items a unit each."""
    low, high = np.array([feature[1:3] for feature in space.features]).T
    items = space.items
    if units == "listed":
        items = None if items is None else distinct_items(items)
    if units == "grid" or (units == "listed" and (items is None or not len(items))):
        return Units(_grid(space, low, high))
    if items is None:
        two_valued = all(feature.levels for feature in space.features)
    else:
        two_valued = bool(((items == low) | (items == high) | np.isnan(items)).all())
    if two_valued and 2 ** int((high > low).sum()) <= limits.LISTED_ITEMS:
        return Units(_corners(space.features), corners=True)
    hidden = space.items_found and units != "listed"
    declared = None if items is None or hidden else distinct_items(items)
    return Units(np.empty((0, len(low))) if declared is None else declared)


@lru_cache(maxsize=8)
def _corners(features: tuple[Feature, ...]) -> Floats:
    low, high = np.array([feature[1:3] for feature in features]).T
    places = _product(low, high, [2] * len(low))
    places.flags.writeable = False
    return places


def _grid(space: Space, low: Floats, high: Floats) -> Floats:
    """Kruschke's covering map. With too many features for a grid, it is a fixed random sample."""
    continuous = np.array([not feature.levels for feature in space.features])
    if 2 ** len(low) > limits.LISTED_ITEMS:
        shares = np.random.default_rng(0).random((limits.LISTED_ITEMS, len(low)))
        return low + (high - low) * np.where(continuous, shares, shares.round())
    room = _GRID_UNITS / 2 ** (~continuous).sum()
    steps = max(2, int(room ** (1 / max(continuous.sum(), 1)) + 1e-9))
    return _product(low, high, np.where(continuous, steps, 2).tolist())


def _product(low: Floats, high: Floats, steps: list[int]) -> Floats:
    counts = np.where(high > low, steps, 1)
    places = np.indices(counts.tolist()).reshape(len(low), -1).T
    return low + (high - low) * places / np.maximum(counts - 1, 1)
