"""Coloured squares: the integral stimuli of Gibson (2015), section 8.3."""

from colorsys import hsv_to_rgb
from typing import Literal

from PIL import Image

from wuglab.stimuli.drawn import Bounds, Dimension, Drawn, Look


class Colour(Drawn):
    """A square of one colour, given as hue, saturation and brightness (HSV)."""

    kind: Literal["colour"] = "colour"
    """A coloured square."""
    brightness: Dimension = (0.25, 0.75)
    """From 0 for black to 1."""
    # The thesis prints 0.9 x + 0.5, which passes 1. We read 0.05.
    saturation: Dimension = (0.05, 0.95)
    """From 0 for grey to 1."""
    hue: Dimension = (150.0, 270.0)
    """In degrees: 0 and 360 are red, 120 is green and 240 is blue."""

    def bounds(self) -> Bounds:
        return {"brightness": (0, 1), "saturation": (0, 1), "hue": (-360, 720)}

    def picture(self, look: Look) -> Image.Image:
        shares = hsv_to_rgb(look["hue"] / 360 % 1, look["saturation"], look["brightness"])
        return Image.new("RGB", (self.size, self.size), tuple(round(255 * s) for s in shares))
