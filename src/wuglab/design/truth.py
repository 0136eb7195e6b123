"""The rule that gives an item its true category."""

from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.design.format import Truth
from wuglab.design.mistakes import Keys, MistakeError, place_of
from wuglab.errors import listed


class Rule(NamedTuple):
    feature: int
    cuts: Floats
    centres: Floats | None
    span: Floats

    def categories(self, items: Floats) -> Any:
        if self.centres is None:
            return np.searchsorted(self.cuts, items[..., self.feature])
        distances = [(((items - centre) / self.span) ** 2).sum(axis=-1) for centre in self.centres]
        return np.argmin(distances, axis=0)


def feature_place(name: str | None, space: Space, keys: Keys) -> int:
    return 0 if name is None else place_of(name, space.names, keys, "feature")


def rule_of(truth: Truth, space: Space) -> Rule:
    count = len(space.categories)
    if (truth.boundary is None) == (truth.centres is None):
        raise MistakeError(("truth",), "give either boundary or centres.")
    if truth.centres is None:
        cuts, place = (
            np.array(truth.boundary),
            feature_place(truth.feature, space, ("truth", "feature")),
        )
        feature = space.features[place]
        if len(cuts) != count - 1 or (np.diff([feature.low, *cuts, feature.high]) <= 0).any():
            raise MistakeError(
                ("truth", "boundary"),
                f"{count} categories need {count - 1} rising cuts inside the space ({feature}).",
            )
        return Rule(place, cuts, None, space.span)
    if truth.feature is not None:
        raise MistakeError(("truth", "feature"), "it has no effect on centres. Leave it out.")
    for name, centre in truth.centres.items():
        keys = ("truth", "centres", name)
        place_of(name, space.categories, keys, "category")
        if len(centre) != len(space.features):
            raise MistakeError(keys, f"give one value for each of: {listed(space.names)}.")
    if len(truth.centres) != count:
        raise MistakeError(
            ("truth", "centres"), f"give one for each of: {listed(space.categories)}."
        )
    centres = np.array([truth.centres[str(name)] for name in space.categories])
    return Rule(0, np.empty(0), centres, space.span)
