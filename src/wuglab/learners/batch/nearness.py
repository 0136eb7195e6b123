"""Each point's nearest teacher, kept up to date as teachers are added."""

import math

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.learners.jit import kernel

# Distances are counted in whole steps, so that a tie on a grid is still one after a change of
# units. With a power of two, round numbers do not fall halfway between steps.
STEPS = 2.0**30


@kernel
def _approach(
    points: Floats,
    teachers: Floats,
    numbers: Integers,
    steps: Floats,
    nearest: Integers,
    squares: Floats,
) -> None:
    for teacher in range(len(teachers)):
        for feature in range(len(points)):
            value = teachers[teacher, feature]
            for point in range(len(steps)):
                gap = points[feature, point] - value
                squares[point] = gap * gap + (squares[point] if feature else 0.0)
        number = numbers[teacher]
        for point in range(len(steps)):
            new, old, known = (
                np.rint(math.sqrt(squares[point]) * STEPS),
                steps[point],
                nearest[point],
            )
            nearer = (new < old) | ((new == old) & (number < known))
            steps[point] = new if nearer else old
            nearest[point] = number if nearer else known


class Nearness:
    """A new teacher costs one pass over the points. Of equally near ones, the lowest number wins.

    >>> nearness = Nearness(np.array([[0.0], [0.5], [0.75]]))
    >>> nearness.add(np.array([[1.0], [0.0]]), np.array([7, 3]))
    >>> nearness.nearest, nearness.steps / STEPS
    (array([3, 3, 7]), array([0.  , 0.5 , 0.25]))
    """

    def __init__(self, points: Floats) -> None:
        self._points = np.array(points.T, order="C")
        self._squares = np.empty(len(points))
        self.steps = np.full(len(points), np.inf)
        self.nearest = np.zeros(len(points), np.int64)

    def add(self, teachers: Floats, numbers: Integers) -> None:
        teachers = np.ascontiguousarray(teachers)
        _approach(self._points, teachers, numbers, self.steps, self.nearest, self._squares)
