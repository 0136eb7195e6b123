"""Gabor patches: Gibson (2015), sections 5.3 and 8.3."""

from typing import ClassVar, Literal

import numpy as np
from PIL import Image

from wuglab.stimuli.boxes import grey_picture
from wuglab.stimuli.drawn import Bounds, Dimension, Drawn, Look

_SPREAD = 0.15  # of the picture's width: the stripes have faded by its edge


class Gabor(Drawn):
    """Soft stripes that fade into mid grey."""

    bounds_depend_on: ClassVar[str] = "stimulus.size, since a cycle needs 3 pixels"

    kind: Literal["gabor"] = "gabor"
    """A Gabor patch."""
    frequency: Dimension = (8.0, 18.0)
    """Cycles across the picture's width."""
    orientation: Dimension = (0.0, 100.0)
    """The stripes' angle, in degrees clockwise from horizontal."""
    contrast: Dimension = (0.6, 1.0)
    """At the centre, from 0 for none to 1 for black and white."""

    def bounds(self) -> Bounds:
        return {"frequency": (1, self.size / 3), "orientation": (-360, 360), "contrast": (0, 1)}

    def picture(self, look: Look) -> Image.Image:
        x = (np.arange(self.size) + 0.5) / self.size - 0.5
        y = x[:, None]
        angle = np.radians(look["orientation"])
        # A sine, so that the mean brightness gives no clue to the frequency.
        stripes = np.sin(2 * np.pi * look["frequency"] * (y * np.cos(angle) - x * np.sin(angle)))
        envelope = np.exp(-(x**2 + y**2) / (2 * _SPREAD**2))
        return grey_picture((128 + 127 * look["contrast"] * stripes * envelope) / 255)
