"""Upright boxes whose edges may fall between pixels."""

import numpy as np
from PIL import Image

from wuglab.data.arrays import Floats


def box(size: int, left: float, top: float, right: float, bottom: float) -> Floats:
    """The share of each pixel that is covered, so that a step of under a pixel still shows."""
    starts = np.arange(size)
    across = np.clip(right - starts, 0, 1) - np.clip(left - starts, 0, 1)
    down = np.clip(bottom - starts, 0, 1) - np.clip(top - starts, 0, 1)
    return np.outer(down, across)


def grey_picture(levels: Floats) -> Image.Image:
    """From 0 for black and 1 for white."""
    return Image.fromarray(np.rint(255 * levels).astype(np.uint8)).convert("RGB")
