"""Crosshair cards: Gibson (2015), chapter 6."""

from typing import Literal

import numpy as np
from PIL import Image

from wuglab.stimuli.boxes import box, grey_picture
from wuglab.stimuli.drawn import Bounds, Dimension, Drawn, Look


class Crosshair(Drawn):
    """A vertical and a horizontal line of equal length, on white."""

    kind: Literal["crosshair"] = "crosshair"
    """Two crossing lines."""
    x: Dimension = (0.0, 1.0)
    """The vertical line's place, from 0 at the left to 1 at the right."""
    y: Dimension = (0.0, 1.0)
    """The horizontal line's place, from 0 at the bottom to 1 at the top."""

    def bounds(self) -> Bounds:
        return {"x": (0, 1), "y": (0, 1)}

    def picture(self, look: Look) -> Image.Image:
        margin, half = round(self.size / 16), max(1, round(self.size / 100))
        length = self.size - 2 * margin
        x, y = margin + length * look["x"], margin + length * (1 - look["y"])
        start, end = margin - half, margin + length + half
        vertical = box(self.size, x - half, start, x + half, end)
        horizontal = box(self.size, start, y - half, end, y + half)
        return grey_picture(np.multiply(1 - vertical, 1 - horizontal))
