"""Triangles to pixels, in NumPy alone."""

import numpy as np

from wuglab.data.arrays import Floats, Integers


def rasterise(vertices: Floats, triangles: Integers, size: int) -> np.ndarray:
    """The shade of the nearest surface at each pixel, and 0 where there is none.

    `vertices` has rows of x and y in pixels, nearness from 0 to 1, and shade from 1 to 255.
    `triangles` has three rows of vertex numbers. Those that face away are skipped.
    """
    x, y, nearness, shade = vertices
    a, b, c = triangles
    facing = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a]) > 1e-9
    triangles = triangles[:, facing]
    top, middle, bottom = np.take_along_axis(triangles, y[triangles].argsort(axis=0), axis=0)

    # Each row of pixels crosses a triangle's long edge, and one of its two others.
    rows = np.ceil(y - 0.5).astype(np.int64).clip(0, size)
    owner, row = _runs(rows[top], rows[bottom])
    top, middle, bottom = top[owner], middle[owner], bottom[owner]
    upper = row < rows[middle]

    def crossing(start: Integers, end: Integers) -> Floats:
        share = (row + 0.5 - y[start]) / (y[end] - y[start])
        return np.array([v[start] + share * (v[end] - v[start]) for v in (x, nearness, shade)])

    one = crossing(top, bottom)
    other = crossing(np.where(upper, top, middle), np.where(upper, middle, bottom))
    ends = np.ceil([one[0] - 0.5, other[0] - 0.5]).astype(np.int64).clip(0, size)
    span, column = _runs(ends.min(axis=0), ends.max(axis=0))
    share = (column + (0.5 - one[0])[span]) / (other[0] - one[0])[span]
    near, lit = (one[v][span] + share * (other[v] - one[v])[span] for v in (1, 2))

    # With nearness in the high bits, the greatest number at a pixel carries the visible shade.
    pixels = np.zeros(size * size, np.int32)
    packed = (near * 2**22).astype(np.int32) << 8 | (lit + 0.5).astype(np.int32)
    np.maximum.at(pixels, (row * size)[span] + column, packed)
    return pixels.astype(np.uint8).reshape(size, size)


def _runs(starts: Integers, stops: Integers) -> tuple[Integers, Integers]:
    """Many ranges end to end: which range each number is from, and the numbers."""
    counts = stops - starts
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (stops - counts.cumsum())[owner]
