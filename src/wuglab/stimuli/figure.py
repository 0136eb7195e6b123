"""A neutral schematic person, in place of the drawings of Gibson (2015), section 3.2."""

import math
from typing import ClassVar, Literal

import numpy as np
from PIL import Image, ImageOps

from wuglab.stimuli.drawn import Bounds, Dimension, Drawn, Look, Size
from wuglab.stimuli.silhouette import silhouette

_FINE = 4  # samples across a pixel
_INK = (62, 76, 94)


class Figure(Drawn):
    """A standing pictogram of a person, on white."""

    bounds_depend_on: ClassVar[str] = "stimulus.size"

    kind: Literal["figure"] = "figure"
    """A schematic human figure."""
    size: Size = 400
    """The picture's width and height, in pixels."""
    width: Dimension = (50.0, 230.0)
    """From the outside of one arm to the outside of the other, in pixels."""
    height: Dimension = (300.0, 380.0)
    """From head to foot, in pixels."""

    def bounds(self) -> Bounds:
        return {"width": (8, self.size), "height": (16, self.size)}

    def picture(self, look: Look) -> Image.Image:
        width, height = look["width"], look["height"]
        # Past these proportions a body has no sensible outline, and is only stretched.
        person = silhouette(np.clip(width / height, 0.1, 0.9), height * _FINE)
        # Fitting what was drawn to its box, from a whole pixel, makes the measurements exact.
        person = person.crop(person.getbbox()).resize(
            (round(width * _FINE), round(height * _FINE)), Image.Resampling.NEAREST
        )
        left, top = (_FINE * math.floor((self.size - side) / 2) for side in (width, height))
        ink = Image.new("L", (self.size * _FINE,) * 2)
        ink.paste(person, (left, top))
        return ImageOps.colorize(ink.reduce(_FINE), "white", _INK)
