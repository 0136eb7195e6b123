"""A model's free parameters as a point in the unit cube, whatever the data's units."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Flags, Floats, Integers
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
        value = float(Scales.of([self]).relative(np.array([position], dtype=float))[0])
        return round(value) if self.declared.integer else value

    def position(self, relative: Any) -> float:
        return float(Scales.of([self]).positions(np.array([relative]))[0])


class Scales(NamedTuple):
    """Several axes' linear or log scales, as arrays."""

    low: Floats
    high: Floats
    log: Flags
    knee: Floats  # where a log scale that includes zero turns linear; otherwise 0
    start: Floats  # the warped lower end
    length: Floats

    @classmethod
    def of(cls, axes: Sequence[Axis]) -> "Scales":
        return _scales(tuple((axis.declared.search or (0, 1), axis.declared.log) for axis in axes))

    def warped(self, values: Floats) -> Floats:
        warped, bent = values.astype(float), self.knee > 0
        np.log(warped, out=warped, where=self.log)
        return np.arcsinh(warped / np.where(bent, self.knee, 1), out=warped, where=bent)

    def positions(self, values: Floats) -> Floats:
        return (self.warped(values) - self.start) / self.length

    def relative(self, positions: Floats) -> Floats:
        values = self.start + positions * self.length
        np.exp(values, out=values, where=self.log)
        np.sinh(values, out=values, where=self.knee > 0)
        np.multiply(values, self.knee, out=values, where=self.knee > 0)
        return np.where(positions <= 0, self.low, np.where(positions >= 1, self.high, values))


@lru_cache(1024)
def _scales(ranges: tuple[tuple[tuple[float, float], bool], ...]) -> Scales:
    low, high = np.array([ends for ends, _ in ranges], dtype=float).reshape(-1, 2).T
    log = np.array([log for _, log in ranges], dtype=bool)
    knee = np.where(log & (low <= 0), _LINEAR_SHARE * np.maximum(-low, high), 0)
    scales = Scales(low, high, log & (low > 0), knee, low, high)
    start = scales.warped(low)
    return scales._replace(start=start, length=scales.warped(high) - start)


class _Block(NamedTuple):
    """The axes of one parameter."""

    declared: Parameter
    places: Integers  # among the axes
    entries: tuple[Any, ...]  # in the parameter's array
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Coordinates:
    """The learner's axes come first, and then the response rule's."""

    model: Parameterised  # with every free parameter at a placeholder
    space: Space
    axes: tuple[Axis, ...]
    idle: tuple[Axis, ...] = ()  # have no effect on the trials at hand, and stay mid-range
    plugged_in: tuple[str, ...] = ()  # parameters that were estimated with no search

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

    @property
    def n_parameters(self) -> int:
        return len(self) + sum(self.model.array(n, self.space).size for n in self.plugged_in)

    @property
    def is_smooth(self) -> bool:
        if not self.axes:
            return not self.model.stochastic
        return self.model.smooth and not any(axis.declared.integer for axis in self.axes)

    @cached_property
    def scales(self) -> Scales:
        return Scales.of(self.axes)

    @cached_property
    def learner_only(self) -> "Coordinates":
        idle = tuple(axis for axis in self.idle if axis.name not in RESPONSE_PARAMETERS)
        return replace(self, axes=self.axes[: self.learner_axes], idle=idle)

    @cached_property
    def _blocks(self) -> dict[str, _Block]:
        axes, blocks = self.axes + self.idle, {}
        for name in dict.fromkeys(axis.name for axis in axes):
            places = [place for place, axis in enumerate(axes) if axis.name == name]
            entries = tuple(np.array([axes[place].entry for place in places], np.int64).T)
            declared = self.model.parameters[name]
            blocks[name] = _Block(declared, np.array(places), entries, declared.shape(self.space))
        return blocks

    def many_values(self, points: Floats) -> dict[str, Any]:
        """In the data's units. Each parameter's array has one row for each point."""
        relative = self.scales.relative(points)
        if self.idle:
            middles = Scales.of(self.idle).relative(np.full((len(points), len(self.idle)), 0.5))
            relative = np.hstack([relative, middles])
        values = {}
        for name, (declared, places, entries, shape) in self._blocks.items():
            own = relative[:, places]
            own = np.rint(own).astype(np.int64) if declared.integer else own
            if not declared.is_array:
                values[name] = own[:, 0]
                continue
            array: Any = np.ones((len(points), *shape))
            if entries:
                array[:, *entries] = own[..., None] if declared.is_shared else own
            else:
                array[...] = own if shape else own[:, 0]
            values[name] = declared.in_data_units(array, self.space)
        return values

    def values(self, point: Floats) -> dict[str, Any]:
        """In the data's units."""
        many = self.many_values(point[None])
        return {name: as_tuples(array[0].tolist()) for name, array in many.items()}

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
        derived = {name: weight for name, weight in weights.items() if name not in read}
        for name in self.plugged_in:
            declared, array = self.model.parameters[name], self.model.array(name, self.space)
            tags = [declared.rows(self.space)] + [self.space.names] * (array.ndim - 1)
            for own, value in zip(product(*tags), array.flat, strict=True):
                derived[f"{name}[{', '.join(map(str, own))}]"] = float(value)
        return derived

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
        defaults = []
        for axis in self.axes:
            default = {"lapse": 0.1, "bias": 1.0}.get(axis.name, axis.declared.default)
            if axis.name == "category_means":
                default = shares[axis.entry]
            defaults.append(np.nan if default is None else default)
        scales = self.scales
        point = scales.positions(np.clip(np.array(defaults, dtype=float), scales.low, scales.high))
        return np.nan_to_num(point, nan=0.5).clip(0.02, 0.98)


def axis_matters(place: int, points: Iterable[Floats], outcome: Callable[[Floats], Any]) -> bool:
    def differs(point: Floats) -> bool:
        ends = (np.where(np.arange(len(point)) == place, end, point) for end in (0.02, 0.98))
        low, high = map(outcome, ends)
        return not np.allclose(low, high, rtol=0, atol=1e-12)

    return any(map(differs, points))


def may_fit(model: Parameterised, name: str) -> bool:
    return name not in model.given and name not in model.unused()
