"""A neutral schematic person, in place of the drawings of Gibson (2015), section 3.2."""

import math
from typing import ClassVar, Literal

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from wuglab.stimuli.drawn import Bounds, Dimension, Drawn, Look, Size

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
        person = _silhouette(width * _FINE, height * _FINE)
        # Fitting what was drawn to its box, from a whole pixel, makes the measurements exact.
        person = person.crop(person.getbbox()).resize(
            (round(width * _FINE), round(height * _FINE)), Image.Resampling.NEAREST
        )
        corner = (_FINE * math.floor((self.size - length) / 2) for length in (width, height))
        ink = Image.new("L", (self.size * _FINE,) * 2)
        ink.paste(person, (next(corner), next(corner)))
        return ImageOps.colorize(ink.reduce(_FINE), "white", _INK)


def _silhouette(width: float, height: float) -> Image.Image:
    """Lengths are shares of the height, with x from the midline and y from the top."""
    canvas = Image.new("L", (math.ceil(width) + 8, math.ceil(height) + 8))
    pen = ImageDraw.Draw(canvas)

    def place(x: float, y: float) -> tuple[float, float]:
        return canvas.width / 2 + x * height, 4 + y * height

    def stroke(*parts: np.ndarray | float) -> None:
        """Discs of a radius along a line of x and y, on both sides of the body."""
        for x, y, radius in np.column_stack(np.broadcast_arrays(*parts)).tolist():
            for side in x, -x:
                pen.ellipse(
                    [place(side - radius, y - radius), place(side + radius, y + radius)], 255
                )

    half = width / height / 2
    # Limbs thicken more slowly than the trunk, and the head not at all, as on a real body.
    arm = min(0.007 + 0.095 * half, 0.2 * half)
    gap = min(0.006 + 0.012 * half, 0.1 * half)
    waist = half - 2 * arm - gap
    head = min(0.066, 0.9 * half)
    stroke(0.0, head, head)

    # The arm's midline is a quarter of a superellipse, squarer on a narrower body.
    top, level = 2 * head + 0.014 + arm, 0.46
    turn = np.linspace(0, np.pi / 2, 400)
    power = 2 / (2 + 0.045 / half**1.7)
    x, y = (half - arm) * np.sin(turn) ** power, level - (level - top) * np.cos(turn) ** power
    x, y = np.append(x, half - arm), np.append(y, 0.55)
    along = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    even = np.linspace(0, along[-1], 240)
    x, y = np.interp(even, along, x), np.interp(even, along, y)

    leg = 0.47 * waist
    outline = [*zip(x, y, strict=True), (waist, 0.55)]
    for side in 1, -1:
        pen.polygon([place(0, top), *(place(side * a, b) for a, b in outline), place(0, 0.55)], 255)
    # The gap under each arm follows the arm, from the armpit down.
    dx, dy = np.gradient(x), np.gradient(y)
    inward = (arm + gap / 2) / np.hypot(dx, dy)
    under = np.column_stack([x - dy * inward, y + dx * inward])
    stroke(x, y, arm)
    for a, b in under[under[:, 1] > top + 0.11].tolist():
        for side in a, -a:
            r = gap / 2
            pen.ellipse([place(side - r, b - r), place(side + r, b + r)], 0)

    down = np.linspace(0, 1, 160)
    ankle = min(leg, 0.012 + 0.11 * half)
    radius = leg + (ankle - leg) * down
    stroke((waist - leg) * (1 - 0.22 * down), 0.53 + (0.47 - ankle) * down, radius)
    return canvas
