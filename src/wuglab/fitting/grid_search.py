"""The thesis's search (section 4.2): every combination of a few values of each parameter."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.errors import InputError
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.profiles import Profile
from wuglab.fitting.search import Fit, Task
from wuglab.fitting.surface import Surface
from wuglab.learners.coordinates import Axis, Coordinates

Grid = Mapping[str, Sequence[float]]

_LAPSES = (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1)
_DEFAULT_POINTS = 3000
_BLOCKS = 20


def grid_lines(coordinates: Coordinates, grid: Grid) -> list[Floats]:
    """The positions on each axis: the user's values, or an even spread over the search range."""
    count = min(25, max(3, int(_DEFAULT_POINTS ** (1 / max(1, coordinates.learner_axes)))))
    lines = []
    for axis in coordinates.axes:
        values = grid.get(axis.name, _LAPSES if axis.name == "lapse" else None)
        if values is None:
            lines.append((np.arange(count) + 0.5) / count)
        else:
            lines.append(np.unique([_position(coordinates, axis, value) for value in values]))
    size = math.prod(map(len, lines))
    if size > limits.GRID_POINTS:
        raise InputError(
            f"The grid for {coordinates.model.name} has {size:,} points; the limit is "
            f"{limits.GRID_POINTS:,}. Fix some parameters, give fewer values with --grid, or use "
            "--search multistart."
        )
    return lines


def _position(coordinates: Coordinates, axis: Axis, value: float) -> float:
    if axis.declared.is_shared and len(set(coordinates.space.span)) > 1:
        raise InputError(
            f"--grid {axis.name} is ambiguous, since the features' ranges differ. Give them one "
            "range with --range LOW,HIGH."
        )
    return coordinates.position_of(axis, value)


def grid_search(grid: Grid, task: Task) -> Fit:
    likelihood = task.likelihood
    lines = grid_lines(likelihood.coordinates, grid)
    # The response rule's axes vary fastest, so the learner runs once for each of its own points.
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    sets = np.zeros((1 + len(task.training_sets), len(likelihood.people)))
    sets[0] = 1
    for row, training in enumerate(task.training_sets, 1):
        sets[row, training] = 1
    flat, found = points.reshape(-1, len(lines)), []
    for number, block in enumerate(np.array_split(flat, _BLOCKS)):
        task.report("grid", number / _BLOCKS)
        found += task.workers.batch(partial(_set_heights, likelihood, sets), list(block))
    best = flat[np.argmax(found, axis=0)]
    heights = np.array(found)[:, 0].reshape(points.shape[:-1])
    axes = range(len(lines) if task.intervals else 0)
    profiles = [_profile(task.surface, points, heights, axis) for axis in axes]
    return Fit(
        likelihood.coordinates,
        best[0],
        True,
        profiles,
        [Fit(likelihood.coordinates, point, True) for point in best[1:]],
        [line[[0, -1]] for line in lines],
    )


def _set_heights(likelihood: Likelihood, sets: Floats, point: Floats) -> Floats:
    return sets @ likelihood.by_person(point)


def _profile(surface: Surface, points: Floats, heights: Floats, axis: int) -> Profile:
    """The interval runs out to the nearest rejected grid values: nothing between was tried."""
    size = heights.shape[axis]
    best = np.moveaxis(heights, axis, 0).reshape(size, -1).argmax(axis=1)
    ridge = np.moveaxis(points, axis, 0).reshape(size, -1, points.shape[-1])[range(size), best]
    measures = [surface.measure(point) for point in ridge]
    top = max(measures, key=lambda measure: measure.by_person.sum())
    chosen = np.unravel_index(heights.argmax(), heights.shape)[axis]
    accepted = sorted([chosen, *np.flatnonzero([top.rejection_of(each) <= 1 for each in measures])])
    drops = np.array([top.drop_to(each) for each in measures])
    edges = [0.0, *ridge[:, axis], 1.0]
    return Profile(ridge, drops, edges[accepted[0]], edges[accepted[-1] + 2])
