"""What a learner knows before its first trial."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats, Integers
from wuglab.errors import InputError, listed, suggestion


class Feature(NamedTuple):
    """A continuous feature has a range. A discrete one has levels, coded 0, 1, ..."""

    name: str
    low: float
    high: float
    levels: tuple[Hashable, ...] = ()

    @classmethod
    def discrete(cls, name: str, levels: Sequence[Hashable]) -> "Feature":
        return cls(name, 0.0, len(levels) - 1.0, tuple(levels))

    @property
    def span(self) -> float:
        # A constant feature separates nothing, so any positive unit will do.
        return self.high - self.low or 1.0

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def __str__(self) -> str:
        if self.levels:
            return f"{self.name}: discrete ({listed(self.levels)})"
        return f"{self.name}: {self.low:g} to {self.high:g}"


@dataclass(frozen=True, slots=True)
class Space:
    """Feature ranges and kinds, and the categories. Defaults and search ranges derive from it.

    >>> space = Space.of({"size": (0, 10), "colour": {"red", "blue"}}, ["a", "b"])
    >>> print(space)
    size: 0 to 10; colour: discrete (blue, red); categories: a, b
    >>> space.encode([[2.5, "red"], [None, "blue"]])
    array([[2.5, 1. ],
           [nan, 0. ]])
    """

    features: tuple[Feature, ...]
    categories: tuple[Hashable, ...]
    open: bool = False  # whether there may be categories beyond these, as in a free sort
    # The items that it is known to hold, perhaps with repeats, if it is known to hold no others.
    items: Floats | None = field(default=None, compare=False, repr=False)
    # Whether those were found in data, and not declared: no learner may then know them in advance.
    items_found: bool = field(default=False, compare=False, repr=False)
    # Features whose range came from the data, with the narrower range of the labeled items.
    labeled: tuple[Feature, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= len(self.features) <= limits.FEATURES:
            raise InputError(
                f"There are {len(self.features):,} features; wuglab takes 1 to {limits.FEATURES}."
            )
        if len(self.categories) < 2 and not self.open:
            raise InputError(
                f"A learner needs two categories or more, and these data name "
                f"{listed(self.categories) or 'none'}. List them all with --categories "
                "(in Python, categories=[...])."
            )
        if len(self.categories) > limits.CATEGORIES:
            raise InputError(
                f"There are {len(self.categories):,} categories ({listed(self.categories, 5)}); "
                f"the limit is {limits.CATEGORIES}. Check the label and response columns."
            )
        if len(set(self.categories)) < len(self.categories):
            raise InputError(f"A category is named twice in: {listed(self.categories)}.")
        for name, low, high, levels in self.features:
            if not -limits.FEATURE_MAGNITUDE <= low <= high <= limits.FEATURE_MAGNITUDE:
                raise InputError(
                    f"Feature '{name}' runs from {low:g} to {high:g}. It needs finite values "
                    f"within {limits.FEATURE_MAGNITUDE:g} of zero, the lower one first."
                )
            if len(levels) > limits.FEATURE_LEVELS:
                raise InputError(
                    f"Discrete feature '{name}' has {len(levels):,} levels; the limit is "
                    f"{limits.FEATURE_LEVELS}. If it is a measurement, leave it continuous."
                )

    @classmethod
    def of(
        cls,
        features: Mapping[str, Sequence[float] | set[Any]],
        categories: Sequence[Hashable],
    ) -> "Space":
        """Give a continuous feature as (low, high), and a discrete one as a set of levels."""
        described = []
        for name, values in features.items():
            if isinstance(values, set):
                described.append(Feature.discrete(name, in_order(values)))
            elif len(values) == 2 and not any(isinstance(end, str) for end in values):
                described.append(Feature(name, float(values[0]), float(values[1])))
            else:
                raise InputError(f"Give feature '{name}' as (low, high) or as a set of levels.")
        return cls(tuple(described), tuple(categories))

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def span(self) -> Floats:
        return np.array([feature.span for feature in self.features])

    @property
    def middle(self) -> Floats:
        return np.array([feature.middle for feature in self.features])

    @property
    def has_one_boundary(self) -> bool:
        """Whether two categories divide one continuous feature."""
        return len(self.categories) == 2 and len(self.features) == 1 and not self.features[0].levels

    def noting_labeled(
        self, items: Floats, labels: Integers, declared: Collection[str] = ()
    ) -> "Space":
        """For ranges that were taken from these items, which the `declared` features' were not."""
        shown, narrower = labels >= 0, []
        if shown.all() or not shown.any():
            return self
        for feature, values in zip(self.features, items[shown].T, strict=True):
            low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
            if low < high and not feature.levels and feature.name not in declared:
                narrower.append(Feature(feature.name, low, high))
        return replace(self, labeled=tuple(narrower))

    def of_labeled(self) -> "Space":
        """The space that the labeled items alone would have given."""
        if not self.labeled:
            return self
        narrower = {feature.name: feature for feature in self.labeled}
        features = tuple(narrower.get(feature.name, feature) for feature in self.features)
        return replace(self, features=features, labeled=())

    def along(self, feature: int, steps: int) -> Floats:
        """Even steps along one feature, with the others at their middle or first level."""
        items = np.tile([0.0 if each.levels else each.middle for each in self.features], (steps, 1))
        items[:, feature] = np.linspace(*self.features[feature][1:3], steps)
        return items

    def encode(self, items: Any) -> Floats:
        """Items as a (trials, features) array: levels become codes, and a missing value NaN."""
        if hasattr(items, "columns") and set(self.names) <= set(items.columns):
            items = items[self.names]
        discrete = any(feature.levels for feature in self.features)
        table = as_table(items, object if discrete else np.float64)
        if table.shape[1] != len(self.features):
            raise InputError(
                f"The items have {table.shape[1]} features, and the space has "
                f"{len(self.features)} ({listed(self.names)}). Give one row a trial."
            )
        if not discrete:
            return table
        table = table.copy()
        for column, feature in zip(table.T, self.features, strict=True):
            if feature.levels:
                column[:] = [_level_code(value, feature) for value in column]
        return as_table(table, np.float64)

    def __str__(self) -> str:
        return "; ".join([*map(str, self.features), f"categories: {listed(self.categories)}"])


def distinct_items(items: Floats) -> Floats | None:
    """The complete items, once each and sorted, unless they are too many to list."""
    found = items[:0]
    # A few at first, so that endless items are given up on early.
    for part in np.split(
        items, range(2 * limits.LISTED_ITEMS, len(items), 64 * limits.LISTED_ITEMS)
    ):
        found = np.vstack([found, part])
        found = found[np.lexsort(found.T)]
        found = found[
            np.append(True, (found[1:] != found[:-1]).any(axis=1))[: len(found)]
            & ~np.isnan(found.sum(1))
        ]
        if len(found) > limits.LISTED_ITEMS:
            return None
    return found


def as_table(items: Any, dtype: type) -> Any:
    """One writable C-ordered layout, so that each kernel compiles once."""
    try:
        table: Any = np.ascontiguousarray(items, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Items must be numbers, one row a trial ({error}). "
            "Declare a feature that has named levels as discrete, in a Space."
        ) from None
    if table.ndim > 2:
        raise InputError(f"Items must have one row a trial; these have shape {table.shape}.")
    if not table.flags.writeable:
        table = table.copy()
    return table[:, None] if table.ndim == 1 else table


def is_missing(value: Any) -> bool:
    # pandas' NA is matched by name, so that a model runs without importing pandas.
    return value is None or type(value).__name__ == "NAType" or value != value or value == ""


def in_order(names: Any) -> list[Any]:
    """Numbers by value, then text alphabetically."""
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _level_code(value: Any, feature: Feature) -> float:
    if is_missing(value):
        return math.nan
    if value not in feature.levels:
        raise InputError(
            f"Feature '{feature.name}' has no level {value!r}. {suggestion(value, feature.levels)}"
        )
    return feature.levels.index(value)
