"""How a model declares a parameter: its default, the values it allows, and where to search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.errors import InputError, listed, suggestion

FIT = "fit"

Unit = Literal["plain", "length", "position", "slope", "rate", "sensitivity", "attention"]
Per = Literal["model", "category", "contrast"]

_SWITCH = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


@dataclass(frozen=True)
class Parameter:
    """See `parameter`."""

    default: Any
    doc: str = ""
    search: tuple[float, float] | None = None
    log: bool = False
    fit: bool = False
    allowed: tuple[float, float] = (-math.inf, math.inf)
    choices: tuple[str, ...] = ()
    unit: Unit = "plain"
    per: Per = "model"
    integer: bool = False
    features: tuple[str, ...] = ()  # if it has a value for only some
    powers: tuple[float, float] = (1.0, 1.0)  # r and p of exp(-c (sum of w |gap|^r)^(p / r))

    def __post_init__(self) -> None:
        if self.search and not -math.inf < self.search[0] < self.search[1] < math.inf:
            raise InputError(f"search={self.search} must be finite, with the lower end first.")

    @property
    def is_array(self) -> bool:
        return self.unit != "plain" or self.per != "model"

    @property
    def is_shared(self) -> bool:
        """Whether a fit finds one number for all features, relative to each one's range."""
        return self.unit in ("length", "rate")

    @property
    def is_by_feature(self) -> bool:
        return self.unit not in ("plain", "sensitivity")

    def within(self, space: Space) -> Space:
        """The space of the features that have a value."""
        if not self.features:
            return space
        for name in (name for name in self.features if name not in space.names):
            raise InputError(f"There is no feature '{name}'. {suggestion(name, space.names)}")
        own = tuple(space.features[space.names.index(name)] for name in self.features)
        return replace(space, features=own, items=None)

    def checked(self, name: str, value: Any) -> Any:
        """The value in its stored form, or an error that says what is allowed."""
        if isinstance(value, str) and value == FIT:
            if self.search is None:
                raise InputError(f"{name} cannot be fitted: it has no search range. Give a value.")
            return FIT
        if self.choices:
            if not isinstance(value, str) or value not in self.choices:
                raise InputError(f"{name} cannot be {value!r}. {suggestion(value, self.choices)}")
            return value
        if value is None and (self.default is None or self.unit != "plain"):
            return None
        if isinstance(self.default, bool) and not self.is_array:
            # Python would take any word, even "false", as true.
            word = str(value).lower()
            if word not in _SWITCH:
                raise InputError(f"{name} must be true or false, not {word}.")
            return _SWITCH[word]
        if isinstance(self.default, str | tuple | list | dict) and not self.is_array:
            return value
        if isinstance(value, Mapping) and self.per != "model":
            return {key: self._numbers(name, entry) for key, entry in value.items()}
        return self._numbers(name, value)

    def _numbers(self, name: str, value: Any) -> Any:
        if self.is_array and isinstance(value, list | tuple | np.ndarray):
            return tuple(self._numbers(name, entry) for entry in value)
        value = value.item() if isinstance(value, np.generic) else value
        if type(value) not in (int, float) or not abs(value) <= 1e100:
            raise InputError(
                f"{name} must be a finite number, within 1e100 of zero, not {value!r}."
            )
        low, high = self.allowed
        if not low <= float(value) <= high:
            raise InputError(f"{name} is {value}, and must be {self.allowed_text}.")
        if self.integer and float(value) % 1:
            raise InputError(f"{name} must be a whole number, not {value}.")
        return int(float(value)) if self.integer else float(value)

    @property
    def allowed_text(self) -> str:
        low, high = self.allowed
        if self.allowed == POSITIVE:
            return "above 0 (from 1e-100 to 1e100)"
        return f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"

    def rows(self, space: Space) -> tuple[Any, ...]:
        """The categories that have a value of their own."""
        if self.per == "model":
            return ()
        return space.categories[1:] if self.per == "contrast" else space.categories

    def shape(self, space: Space) -> tuple[int, ...]:
        rows = () if self.per == "model" else (len(self.rows(space)),)
        return (*rows, len(self.features or space.features)) if self.is_by_feature else rows

    def in_data_units(self, relative: Any, space: Space) -> Any:
        """Defaults and search ranges are shares of the range; this undoes that."""
        if self.unit == "plain":
            return relative
        space, (metric, power) = self.within(space), self.powers
        if self.unit in ("attention", "sensitivity"):
            least = min(feature.span for feature in space.features)
            weights = [(least / feature.span) ** metric for feature in space.features]
            if self.unit == "sensitivity":
                return relative * (sum(weights) / len(weights)) ** (power / metric) / least**power
            weighted = relative * np.array(weights)
            return weighted / weighted.sum(axis=-1, keepdims=True)
        if self.unit == "length":
            return relative * space.span
        if self.unit == "position":
            return space.middle + (relative - 0.5) * space.span
        return relative / space.span

    def as_array(self, name: str, value: Any, space: Space) -> Floats:
        """A given value, or else the default, with one entry for each category and feature."""
        shape = self.shape(space)
        if value is None:
            value = self.in_data_units(self.default, space)
        if isinstance(value, dict):
            value = self._by_category(name, value, space)
        array = np.empty(shape)
        try:
            if isinstance(value, tuple):
                value = np.array(value)
                one_feature = len(shape) == 2 and shape[1] == 1
                value = value[:, None] if one_feature and value.ndim == 1 else value
                if value.shape != shape:
                    raise ValueError
            elif self.per == "category" and isinstance(value, float):
                raise ValueError
            array[...] = value
        except ValueError:
            wanted = [f"category ({listed(self.rows(space))})"] * (self.per != "model")
            wanted += [f"feature ({listed(self.features or space.names)})"] * self.is_by_feature
            each = f" for each {' and each '.join(wanted)}" if wanted else ""
            raise InputError(f"{name} needs one value{each}.") from None
        return array

    def _by_category(self, name: str, values: dict[Any, Any], space: Space) -> tuple[Any, ...]:
        by_text = {str(key).casefold(): value for key, value in values.items()}
        rows = self.rows(space)
        found = [values.get(row, by_text.get(str(row).casefold())) for row in rows]
        if len(values) != len(rows) or None in found:
            raise InputError(f"{name} names {listed(values)}, and must name {listed(rows)}.")
        return tuple(found)


def as_tuples(value: Any) -> Any:
    """Nested lists in the form in which a model stores them."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


POSITIVE = (1e-100, 1e100)


def parameter(
    default: Any,
    doc: str = "",
    *,
    search: tuple[float, float] | None = None,
    log: bool = False,
    fit: bool | None = None,
    allowed: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    unit: Unit = "plain",
    per: Per = "model",
    integer: bool = False,
) -> Any:
    """Declare a parameter in a model's class body.

    `search` is the range in which fitting looks, on a log scale if `log` (linear close to zero, if
    the range includes it). A parameter that has a range is fitted unless the user gives a value;
    with `fit=False`, only when they write `name=fit`.
    `allowed` bounds what a user may give, and `choices` makes it one of a few words.

    With a `unit` of "length", "position", "slope" or "rate" (one over a length), users give values
    in the data's units, while `default` and `search` are relative to each feature's range.
    `per="category"` gives each category a value, and `per="contrast"` each but the first. Read
    these with `Model.array`.
    """
    if allowed is None:
        allowed = POSITIVE if log and search and search[0] > 0 else (-math.inf, math.inf)
    fit = search is not None if fit is None else fit
    return Parameter(default, doc, search, log, fit, allowed, choices, unit, per, integer)
