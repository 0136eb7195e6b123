"""The outline of a standing person, at any width."""

import math

import numpy as np
from PIL import Image, ImageDraw

from wuglab.data.arrays import Floats

_HIPS = 0.5
_HALF_TURN = np.linspace(0, np.pi, 120)


def silhouette(proportion: float, height: float) -> Image.Image:
    """A mask about `height` pixels tall, and `proportion` times as wide.

    Lengths below are shares of the height, with x from the midline and y from the top.
    """
    canvas = Image.new("L", (math.ceil(proportion * height) + 8, math.ceil(height) + 8))
    pen = ImageDraw.Draw(canvas)

    def fill(x: Floats, y: Floats, *, ink: int = 255) -> None:
        """A polygon, and its mirror image."""
        for side in x, -x:
            corners = np.column_stack([canvas.width // 2 + side * height, 4 + y * height])
            pen.polygon(corners.round().ravel().tolist(), ink)

    half = proportion / 2
    # Limbs thicken more slowly than the trunk, and the head not at all, as on a real body.
    arm = min(0.006 + 0.09 * half, 0.2 * half)
    gap = min(0.006 + 0.02 * half, 0.1 * half)
    waist = half - 2 * arm - gap
    head = min(0.066, 0.9 * half)
    fill(head * np.sin(_HALF_TURN), head - head * np.cos(_HALF_TURN))

    # The arm's midline is a quarter of a superellipse, so a wider body has more sloping shoulders.
    top = 2 * head + 0.012 + arm
    power = 2 / (2.15 + 0.018 / half**2)
    across, drop = np.sin(_HALF_TURN / 2) ** power, 1 - np.cos(_HALF_TURN / 2) ** power
    x = np.append((half - arm) * across, half - arm)
    y = np.append(top + (_HIPS - top) * drop, _HIPS + 0.04)
    fill(np.append(x[:-1], 0), np.append(y[:-1], _HIPS))
    fill(*_stroke(x, y, arm))
    # The gap under the arm follows it, from the armpit down.
    inner_x, inner_y = _beside(x, y, -arm - gap / 2)
    below = np.linspace(top + 0.1, _HIPS + 0.04, 60)
    fill(*_stroke(np.interp(below, inner_y, inner_x), below, gap / 2), ink=0)

    # A leg goes on from the trunk's side without a corner, and narrows to the ankle.
    down = np.linspace(0, 1, 60)
    narrowing = (1 - np.cos(np.pi * down**0.8 * 0.85)) / (1 - np.cos(np.pi * 0.85))
    thigh = (waist - 0.6 * gap) / 2
    ankle = min(thigh, 0.009 + 0.11 * half)
    radius = thigh + (ankle - thigh) * narrowing
    middle = waist - thigh - 0.3 * (thigh - ankle) * narrowing
    level = _HIPS + (1 - ankle - _HIPS) * down
    foot = middle[-1] + ankle * np.cos(_HALF_TURN), level[-1] + ankle * np.sin(_HALF_TURN)
    fill(*np.hstack([(middle + radius, level), foot, ((middle - radius)[::-1], level[::-1])]))
    fill(np.array([0, waist - thigh, waist - thigh, 0]), _HIPS + np.array([0, 0, 0.07, 0.07]))
    crotch = np.interp(_HIPS + 0.07, level, middle - radius)
    fill(crotch * np.cos(_HALF_TURN), _HIPS + 0.071 - crotch * np.sin(_HALF_TURN), ink=0)
    return canvas


def _beside(x: Floats, y: Floats, distance: float) -> tuple[Floats, Floats]:
    """A parallel line: to the right of one that runs down the picture."""
    heading = np.arctan2(np.gradient(y), np.gradient(x))
    return x + distance * np.sin(heading), y - distance * np.cos(heading)


def _stroke(x: Floats, y: Floats, radius: float) -> Floats:
    """The outline of a thick line with round ends."""
    parts = []
    for a, b in (x, y), (x[::-1], y[::-1]):
        cap = np.arctan2(b[-1] - b[-2], a[-1] - a[-2]) - np.pi / 2 + _HALF_TURN
        parts += [
            _beside(a, b, radius),
            (a[-1] + radius * np.cos(cap), b[-1] + radius * np.sin(cap)),
        ]
    return np.hstack(parts)
