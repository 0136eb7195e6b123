"""A model's free parameters as a point in the unit cube, whatever the data's units."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.base import RESPONSE_PARAMETERS, Parameterised
from wuglab.learners.parameters import FIT, Parameter, as_tuples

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
        # Always a float, or a whole-numbered bound would make a kernel compile again.
        value = float(low if position <= 0 else high if position >= 1 else value)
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
            indices = list(np.ndindex(shape[:-1] if declared.is_shared else shape))
            # Only ratios matter among biases and among attention weights, so one stays at 1.
            indices = indices[name == "bias" : -1 if declared.unit == "attention" else None]
            axes += [Axis(name, declared, index) for index in indices]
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
            values[name] = as_tuples(array)
        return values

    def without_idle(self, predictions: Callable[[Any], Floats]) -> "Coordinates":
        """An axis is idle if going from end to end changes no prediction, from several points."""
        typical = self.default_point(np.tile(self.space.middle, (len(self.space.categories), 1)))
        points = [typical, *np.random.default_rng(0).uniform(0.2, 0.8, (4, len(self)))]
        idle = [
            axis
            for place, axis in enumerate(self.axes[: self.learner_axes])
            if not axis_matters(place, points, lambda point: predictions(self.model_at(point)))
        ]
        return replace(self, axes=tuple(a for a in self.axes if a not in idle), idle=tuple(idle))

    def model_at(self, point: Floats) -> Parameterised:
        return self.model.with_checked(self.values(point))

    def readings(self, axis: Axis, position: float) -> dict[str, float]:
        """An axis in the data's units, by the names that users see."""
        declared, space = axis.declared, axis.declared.within(self.space)
        features = space.names
        if declared.unit == "attention":
            return self._attention_reading(axis, position)
        tags = [str(declared.rows(self.space)[axis.entry[0]])] if declared.per != "model" else []
        converted = np.atleast_1d(declared.in_data_units(axis.relative(position), self.space))
        if not declared.is_by_feature or len(self.space.features) == 1:
            by_tags = [(tags, converted[0])]
        elif not declared.is_shared:
            by_tags = [([*tags, features[axis.entry[-1]]], converted[axis.entry[-1]])]
        elif len(set(space.span)) == 1:
            by_tags = [(tags, converted[0])]
        else:
            by_tags = [
                ([*tags, feature.name], value)
                for feature, value in zip(space.features, converted, strict=True)
                if not (feature.levels and self.model.counts_levels)
            ]
        return {
            f"{axis.name}[{', '.join(tags)}]" if tags else axis.name: float(value)
            for tags, value in by_tags
        }

    def _attention_reading(self, axis: Axis, position: float) -> dict[str, float]:
        """Of more than two weights, one axis sets only a ratio. `derived` has the weights."""
        (place,), names = axis.entry, self.space.names
        relative = np.where(np.arange(len(names)) == place, axis.relative(position), 1.0)
        weights = axis.declared.in_data_units(relative, self.space)
        if len(names) == 2:
            return {f"{axis.name}[{names[0]}]": float(weights[0])}
        return {f"{axis.name}[{names[place]} / {names[-1]}]": float(weights[place] / weights[-1])}

    def derived(self, point: Floats) -> dict[str, float]:
        """Values that users want to see, and that belong to no one axis."""
        values, read = self.values(point), self.all_readings(point)
        weights = {
            f"{axis.name}[{feature}]": weight
            for axis in self.axes
            if axis.declared.unit == "attention"
            for feature, weight in zip(self.space.names, values[axis.name], strict=True)
        }
        return {name: weight for name, weight in weights.items() if name not in read}

    def position_of(self, axis: Axis, value: float) -> float:
        """Undoes `readings`. A length is in the first feature's units."""

        def reading(at: float) -> float:
            return next(iter(self.readings(axis, at).values()))

        low, high = reading(0), reading(1)
        slack = 1e-9 * (high - low)
        if not low - slack <= value <= high + slack:
            raise InputError(
                f"{self.model.name}: {axis.name}={value:g} is outside {low:g} to {high:g}."
            )
        from scipy.optimize import brentq

        return float(brentq(lambda at: reading(at) - min(max(value, low), high), 0, 1, xtol=1e-14))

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


def axis_matters(place: int, points: Iterable[Floats], outcome: Callable[[Floats], Any]) -> bool:
    def differs(point: Floats) -> bool:
        ends = (np.where(np.arange(len(point)) == place, end, point) for end in (0.02, 0.98))
        low, high = map(outcome, ends)
        return not np.allclose(low, high, rtol=0, atol=1e-12)

    return any(map(differs, points))


def may_fit(model: Parameterised, name: str) -> bool:
    return name not in model.given and name not in model.unused()
