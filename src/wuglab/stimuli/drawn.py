"""How a study's features drive the dimensions of a drawn stimulus."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.errors import InputError, listed, suggestion
from wuglab.stimuli.base import Stimulus


def _one_complaint(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    # pydantic would complain once for each side of the union.
    try:
        return validate(value)
    except ValueError:
        raise ValueError(
            "give one number, or two: [at the feature's low end, at its high end]"
        ) from None


Size = Annotated[int, Field(ge=32, le=1024)]
_Number = Annotated[float, Field(strict=True)]
Dimension = Annotated[_Number | tuple[_Number, _Number], WrapValidator(_one_complaint)]
Bounds = dict[str, tuple[float, float]]
Look = Mapping[str, float]  # one picture's value on each dimension


class Drawn(Stimulus):
    """A kind declares a `Dimension` field for each dimension, their `bounds`, and `picture`."""

    bounds_depend_on: ClassVar[str] = ""  # the keys to change for more room
    decimals: ClassVar[dict[str, int]] = {}  # where finer steps would not show

    size: Size = 256
    """The picture's width and height, in pixels."""
    vary: tuple[str, ...] | None = None
    """The dimension that each of the study's features drives, in order. By default, the first."""

    @abstractmethod
    def bounds(self) -> Bounds:
        """The least and the most that can be drawn on each dimension, in their default order."""

    @abstractmethod
    def picture(self, look: Look) -> Image.Image:
        """One RGB picture."""

    def check(self, space: Space, folder: Path) -> None:
        driven = self._driven(space)
        for name, (least, most) in self.bounds().items():
            setting = getattr(self, name)
            is_range = isinstance(setting, tuple)
            if name in driven and np.ptp(setting) == 0:
                raise InputError(
                    f"stimulus.{name} is fixed, so feature '{space.names[driven.index(name)]}' "
                    f"would not show. Give {name} two different ends, as [low, high], or name "
                    "another dimension in stimulus.vary."
                )
            # By value, since a study that has been saved and read back spells out its defaults.
            if name not in driven and is_range and setting != type(self).model_fields[name].default:
                raise InputError(
                    f"stimulus.{name} is a range, but no feature drives it. Give one number, "
                    f"or name {name} in stimulus.vary."
                )
            for value in setting if name in driven else [np.mean(setting)]:
                if not least <= value <= most:
                    room = self.bounds_depend_on and f", or change {self.bounds_depend_on}"
                    raise InputError(
                        f"stimulus.{name} reaches {value:g}. Keep it between {least:g} and "
                        f"{most:g}{room}."
                    )

    def draw(self, items: Floats, space: Space, folder: Path) -> list[Image.Image]:
        return [self.picture(look) for look in self.looks(items, space, folder)]

    def looks(self, items: Floats, space: Space, folder: Path) -> list[Look]:
        columns = self._columns(items, space, folder)
        rows = range(len(items))
        return [{name: float(column[row]) for name, column in columns.items()} for row in rows]

    def require_showable(self, items: Floats, space: Space, folder: Path) -> None:
        self._columns(items, space, folder)

    def _driven(self, space: Space) -> tuple[str, ...]:
        known, count = tuple(self.bounds()), len(space.features)
        if count > len(known):
            raise InputError(
                f"This stimulus.kind has {len(known)} dimensions ({listed(known)}), and the study "
                f'has {count} features. Choose another kind; kind = "images" takes any number.'
            )
        if self.vary is None:
            return known[:count]
        for name in self.vary:
            if name not in known:
                raise InputError(f"stimulus.vary cannot hold '{name}'. {suggestion(name, known)}")
        if len(self.vary) != count or len(set(self.vary)) != count:
            raise InputError(
                f"stimulus.vary is [{listed(self.vary)}]. Name one dimension for each feature "
                f"({listed(space.names)}), and none twice."
            )
        return self.vary

    def _columns(self, items: Floats, space: Space, folder: Path) -> dict[str, Floats]:
        """Every item's value on each dimension."""
        self.check(space, folder)
        bounds = self.bounds()
        columns = {name: np.full(len(items), np.mean(getattr(self, name))) for name in bounds}
        for name, feature, given in zip(self._driven(space), space.features, items.T, strict=True):
            start, end = getattr(self, name)
            values = start + (end - start) * (given - feature.low) / feature.span
            # Rounding error must not push an end out of bounds, or a whole pixel off the grid.
            values = values.round(self.decimals.get(name, 9))
            least, most = bounds[name]
            # Clipping would show one picture for items that the models tell apart.
            beyond = ~((values >= least - 1e-9) & (values <= most + 1e-9))
            if beyond.any():
                raise InputError(
                    f"An item with {feature.name} = {given[beyond][0]:g} has no picture: its "
                    f"stimulus.{name} would be outside {least:g} to {most:g}. Widen the feature's "
                    f"range ({feature.low:g} to {feature.high:g}) to take in every item."
                )
            columns[name] = values
        return columns
