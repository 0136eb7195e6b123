"""A family of superformula solids, lit and seen from one place."""

from functools import cache

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.stimuli.raster import rasterise

# n1, n2 and n3 at the two ends of the path. It keeps clear of n2 = n3 = 2, a sphere, which
# people could name and use as a boundary.
_ENDS = np.array([[10.0, 4.0, 4.0], [2.6, 6.0, 6.0]])
_LOBES, _TIERS = 6, 8  # m: round the solid, and round a section through its poles
_RINGS = 96  # of the mesh: a multiple of both, so that every tip falls on a vertex
_SPIN, _TILT = np.radians([12, 28])
_KEY_LIGHT = np.array([-0.45, 0.6, 0.66])
_FILL_LIGHT = np.array([0.8, -0.2, 0.56])


def shades(position: float, stretch: float, size: int) -> np.ndarray:
    """Shades from 1 to 255, and 0 for the background. The path runs from position 0 to 1."""
    longitude = np.linspace(0, 2 * np.pi, 2 * _RINGS, endpoint=False)
    latitude = np.linspace(-np.pi / 2, np.pi / 2, _RINGS + 1)[:, None]
    around = _superformula(longitude, _LOBES, position)
    upright = _superformula(latitude, _TIERS, position)
    reach = around * upright * np.cos(latitude)
    x, z = reach * np.cos(longitude + _SPIN), reach * np.sin(longitude + _SPIN)
    y = stretch * upright * np.sin(latitude)
    cos, sin = np.cos(_TILT), np.sin(_TILT)
    points = np.stack([x, y * cos - z * sin, z * cos + y * sin])

    eastward = np.roll(points, -1, axis=2) - np.roll(points, 1, axis=2)
    normals = np.cross(np.gradient(points, axis=1), eastward, axis=0)
    # A pole is one point, so it borrows the normals of the ring beside it.
    normals[:, [0, -1]] = normals[:, [1, -2]]
    normals /= np.linalg.norm(normals, axis=0)
    # Hollows get less light, which shows the depth that direct light leaves flat.
    light = _light(normals) * (0.55 + 0.45 * around * upright)

    scale = 0.4 * size
    vertices = [
        size / 2 + scale * points[0],
        size / 2 - scale * points[1],
        0.5 + points[2] / 4,
        1 + 254 * light.clip(0, 1),
    ]
    return rasterise(np.reshape(vertices, (4, -1)), _triangles(), size)


def _superformula(angle: Floats, symmetry: int, position: float) -> Floats:
    """The radius at each angle, with 1 as the greatest."""
    n1, n2, n3 = _ENDS[0] ** (1 - position) * _ENDS[1] ** position
    quarter = symmetry * angle / 4
    radius = (np.abs(np.cos(quarter)) ** n2 + np.abs(np.sin(quarter)) ** n3) ** (-1 / n1)
    return radius / radius.max()


def _light(normals: Floats) -> Floats:
    halfway = _KEY_LIGHT + np.array([0, 0, 1])
    key, fill, glint = (
        np.tensordot(source / np.linalg.norm(source), normals, 1).clip(0)
        for source in (_KEY_LIGHT, _FILL_LIGHT, halfway)
    )
    return 0.16 + 0.62 * key + 0.14 * fill + 0.2 * glint**24


@cache
def _triangles() -> Integers:
    here = np.arange((_RINGS + 1) * 2 * _RINGS).reshape(_RINGS + 1, -1)
    east = np.roll(here, -1, axis=1)
    halves = [here[:-1], east[:-1], here[1:]], [east[:-1], east[1:], here[1:]]
    return np.concatenate(halves, axis=1).reshape(3, -1)
