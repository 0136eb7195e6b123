"""A model's free parameters as a point in the unit cube, whatever the data's units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.base import RESPONSE_PARAMETERS, Parameterised
from wuglab.learners.parameters import FIT, Parameter

# A log scale whose range includes zero turns linear within this share of the range's end.
_LINEAR_SHARE = 1 / 500


class Axis(NamedTuple):
    """One free number. A length is one number for all features: a share of each one's range."""

    name: str
    declared: Parameter
    entry: tuple[int, ...]

    def relative(self, position: Any) -> Any:
        low, high = self.declared.search or (0, 1)
        warp, unwarp = self._scale()
        value = unwarp(warp(low) + position * (warp(high) - warp(low)))
        value = low if position <= 0 else high if position >= 1 else float(value)
        return round(value) if self.declared.integer else value

    def position(self, relative: Any) -> float:
        low, high = self.declared.search or (0, 1)
        warp, _ = self._scale()
        return float((warp(relative) - warp(low)) / (warp(high) - warp(low)))

    def _scale(self) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
        low, high = self.declared.search or (0, 1)
        if not self.declared.log:
            return float, float
        if low > 0:
            return np.log, np.exp
        knee = _LINEAR_SHARE * max(-low, high)
        return (lambda value: np.arcsinh(value / knee)), (lambda value: knee * np.sinh(value))


@dataclass(frozen=True)
class Coordinates:
    """The learner's axes come first, and then the response rule's."""

    model: Parameterised  # with every free parameter at a placeholder
    space: Space
    axes: tuple[Axis, ...]
    idle: tuple[Axis, ...] = ()  # have no effect on the trials at hand, and stay mid-range

    @classmethod
    def of(cls, model: Parameterised, free: list[str], space: Space) -> "Coordinates":
        axes = []
        for name in sorted(free, key=lambda name: name in RESPONSE_PARAMETERS):
            declared = model.parameters[name]
            shape = declared.shape(space)
            indices = list(np.ndindex(shape[:-1] if declared.unit == "length" else shape))
            # Only ratios of biases matter, so the first stays at 1.
            axes += [Axis(name, declared, index) for index in indices[name == "bias" :]]
        return cls(model, space, tuple(axes))

    @classmethod
    def free(cls, model: Parameterised, space: Space, has_unlabeled: bool = True) -> "Coordinates":
        """Those marked `fit`, and the model's main ones that have no value."""
        names = [name for name, value in model.given.items() if value == FIT]
        names += [
            name
            for name in model.fitted_by_default()
            if may_fit(model, name) and (has_unlabeled or name != "unlabeled_weight")
        ]
        found = cls.of(model, sorted(names, key=list(model.parameters).index), space)
        if len(found) > limits.FREE_PARAMETERS:
            raise InputError(
                f"{model!r} would have {len(found):,} free parameters; the limit is "
                f"{limits.FREE_PARAMETERS}. Fix some, or use fewer features."
            )
        means = np.tile(space.middle, (len(space.categories), 1))
        return replace(found, model=found.model_at(found.default_point(means)))

    def __len__(self) -> int:
        return len(self.axes)

    @cached_property
    def learner_axes(self) -> int:
        return sum(axis.name not in RESPONSE_PARAMETERS for axis in self.axes)

    def values(self, point: Floats) -> dict[str, Any]:
        """In the data's units."""
        values: dict[str, Any] = {}
        arrays: dict[str, Floats] = {}
        positions = point.tolist() + [0.5] * len(self.idle)
        for axis, position in zip(self.axes + self.idle, positions, strict=True):
            if not axis.declared.is_array:
                values[axis.name] = axis.relative(position)
                continue
            if axis.name not in arrays:
                arrays[axis.name] = np.ones(axis.declared.shape(self.space))
            arrays[axis.name][axis.entry] = axis.relative(position)
        for name, relative in arrays.items():
            array = self.model.parameters[name].in_data_units(relative, self.space).tolist()
            values[name] = tuple(tuple(row) if isinstance(row, list) else row for row in array)
        return values

    def without_idle(self, predictions: Callable[[Any], Floats]) -> "Coordinates":
        """An axis is idle if going from end to end changes no prediction, from several points."""
        typical = self.default_point(np.tile(self.space.middle, (len(self.space.categories), 1)))
        points = [typical, *np.random.default_rng(0).uniform(0.2, 0.8, (4, len(self)))]

        def matters(place: int, point: Floats) -> bool:
            ends = (np.where(np.arange(len(self)) == place, end, point) for end in (0.02, 0.98))
            low, high = (predictions(self.model_at(end)) for end in ends)
            return not np.allclose(low, high, rtol=0, atol=1e-12)

        idle = [
            axis
            for place, axis in enumerate(self.axes[: self.learner_axes])
            if not any(matters(place, point) for point in points)
        ]
        return replace(self, axes=tuple(a for a in self.axes if a not in idle), idle=tuple(idle))

    def model_at(self, point: Floats) -> Parameterised:
        return self.model.with_checked(self.values(point))

    def readings(self, axis: Axis, position: float) -> dict[str, float]:
        """An axis in the data's units, by the names that users see."""
        declared, features = axis.declared, self.space.names
        tags = [str(declared.rows(self.space)[axis.entry[0]])] if declared.per != "model" else []
        converted = np.atleast_1d(declared.in_data_units(axis.relative(position), self.space))
        if declared.unit == "plain" or len(features) == 1:
            by_tags = [(tags, converted[0])]
        elif declared.unit != "length":
            by_tags = [([*tags, features[axis.entry[-1]]], converted[axis.entry[-1]])]
        elif len(set(self.space.span)) == 1:
            by_tags = [(tags, converted[0])]
        else:
            by_tags = [
                ([*tags, feature.name], value)
                for feature, value in zip(self.space.features, converted, strict=True)
                if not (feature.levels and self.model.counts_levels)
            ]
        return {
            f"{axis.name}[{', '.join(tags)}]" if tags else axis.name: float(value)
            for tags, value in by_tags
        }

    def all_readings(self, point: Floats) -> dict[str, float]:
        pairs = zip(self.axes, point, strict=True)
        return {name: v for axis, at in pairs for name, v in self.readings(axis, at).items()}

    def default_point(self, category_means: Floats) -> Floats:
        """The declared defaults, inside the bounds, with the given guess at the category means."""
        shares = (category_means - self.space.middle) / self.space.span + 0.5
        point = []
        for axis in self.axes:
            default = {"lapse": 0.1, "bias": 1.0}.get(axis.name, axis.declared.default)
            if axis.name == "category_means":
                default = shares[axis.entry]
            low, high = axis.declared.search or (0, 1)
            point.append(0.5 if default is None else axis.position(min(max(default, low), high)))
        return np.clip(point, 0.02, 0.98)


def may_fit(model: Parameterised, name: str) -> bool:
    return name not in model.given and name not in model.unused()
