"""The rule that gives an item its true category."""

from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.space import Feature, Space
from wuglab.design.format import Truth
from wuglab.design.items import encoded_point
from wuglab.design.mistakes import Keys, MistakeError, place_of
from wuglab.errors import listed


class Rule(NamedTuple):
    space: Space
    feature: int
    cuts: Floats
    centres: Floats | None

    def categories(self, items: Floats) -> Any:
        features = self.space.features
        if self.centres is None:
            return np.searchsorted(
                self.cuts, along(features[self.feature], items[..., self.feature])
            )
        distances = [
            sum(_gap(feature, items[..., n], centre[n]) ** 2 for n, feature in enumerate(features))
            for centre in self.centres
        ]
        return np.argmin(distances, axis=0)


def is_numeric(feature: Feature) -> bool:
    """Continuous, or with levels that are all numbers."""
    try:
        return bool(np.isfinite(np.array(feature.levels, dtype=float)).all())
    except ValueError:
        return False


def along(feature: Feature, coded: Any) -> Any:
    """Values as the study file writes them. Levels that are not numbers keep their places."""
    if feature.levels and is_numeric(feature):
        return np.array(feature.levels, dtype=float)[np.asarray(coded, dtype=int)]
    return coded


def extent(feature: Feature) -> tuple[float, float]:
    values = along(feature, np.arange(len(feature.levels)) if feature.levels else feature[1:3])
    return min(values), max(values)


def _gap(feature: Feature, first: Any, second: Any) -> Any:
    if not is_numeric(feature):
        return 1.0 * (first != second)
    return (along(feature, first) - along(feature, second)) / np.ptp(extent(feature))


def feature_place(name: str | None, space: Space, keys: Keys) -> int:
    return 0 if name is None else place_of(name, space.names, keys, "feature")


def rule_of(truth: Truth, space: Space) -> Rule:
    count = len(space.categories)
    if count < 2:
        raise MistakeError(("truth",), "it needs two categories or more.")
    if (truth.boundary is None) == (truth.centres is None):
        raise MistakeError(("truth",), "give either boundary or centres.")
    if truth.centres is None:
        place = feature_place(truth.feature, space, ("truth", "feature"))
        cuts, feature = np.array(truth.boundary), space.features[place]
        if not is_numeric(feature):
            raise MistakeError(
                ("truth", "boundary"), f"{feature.name} has no numbers to cut. Use centres."
            )
        low, high = extent(feature)
        if len(cuts) != count - 1 or cuts[0] < low or (np.diff([*cuts, high]) <= 0).any():
            raise MistakeError(
                ("truth", "boundary"),
                f"{count} categories need {count - 1} rising cuts inside the space ({feature}).",
            )
        return Rule(space, place, cuts, None)
    if truth.feature is not None:
        raise MistakeError(("truth", "feature"), "it has no effect on centres. Leave it out.")
    centres = np.empty((count, len(space.features)))
    for name, centre in truth.centres.items():
        keys = ("truth", "centres", name)
        centres[place_of(name, space.categories, keys, "category")] = encoded_point(
            centre, space, keys
        )
    if len(truth.centres) != count or len(np.unique(centres, axis=0)) < count:
        problem = f"give a different one for each of: {listed(space.categories)}."
        raise MistakeError(("truth", "centres"), problem)
    return Rule(space, 0, np.empty(0), centres)
