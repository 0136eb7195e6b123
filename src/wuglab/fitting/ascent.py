"""Climbing a smooth likelihood inside the unit cube.

The trials' own slopes give the curvature for nothing (Berndt, Hall, Hall and Hausman 1974), so a
damped Newton step follows the long ridges of these models in far fewer runs of the learner than a
general optimiser needs.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Flags, Floats

_MOST_STEPS = 200
_LONGEST_MOVE = 0.25
_CLEAR_OF_NOISE = 4


class Peak(NamedTuple):
    point: Floats
    height: float
    converged: bool = True
    curvature: Floats | None = None  # if rough, in units of the drop that stands out from noise
    summit: Floats | None = None  # if rough, the highest jag


class Local(NamedTuple):
    """A surface at one point."""

    height: float
    slopes: Callable[[], tuple[Floats, Floats]]  # the gradient and curvature, if they are wanted
    noise: float = 0.0  # by how much the height can be out
    by_person: Floats | None = None  # given if it can be out by more, from one point to the next


def ascend(
    evaluate: Callable[[Floats], Local],
    start: Floats,
    held: int | None = None,
    gain: float = 1e-4,
    promise: float = 1e-6,
    first_damping: float = 1e-3,
) -> Iterator[Peak]:
    """The start, and then where each step ends. The axis `held` does not move.

    It has converged when two steps in a row yield less than `gain` nats, or when the next one
    promises less than `promise`.
    """
    point, here = start.copy(), evaluate(start)
    axes = np.array([axis for axis in range(len(point)) if axis != held], np.int64)
    yield Peak(point, here.height, not len(axes))
    damping, small_gains = first_damping, 0
    for _ in range(_MOST_STEPS if len(axes) else 0):
        gradient, curvature = here.slopes()
        if held is not None:
            gradient, curvature = gradient[axes], curvature[axes][:, axes]
        settled = damping <= first_damping
        while True:
            move = bounded_step(point[axes], gradient, curvature, damping)
            promised, length = float(move @ (gradient - curvature @ move / 2)), float(move @ move)
            if promised < promise and (settled or promised <= 0):
                yield Peak(point, here.height, True, curvature)
                return
            trial = point.copy()
            trial[axes] = np.clip(point[axes] + move, 0, 1)
            there = evaluate(trial)
            gained = _gained(here, there, trial - point, promised)
            if gained > 0:
                break
            shortfall = min(promised - gained, 10 * promised)
            damping, settled = max(damping * 8, 0.1 * shortfall / length), True
        point, here = trial, there
        if gained > 0.6 * promised:
            damping /= 5
        elif gained < 0.3 * promised:
            damping = max(damping * 3, 0.3 * promised / length)
        small_gains = small_gains + 1 if gained < gain else 0
        yield Peak(point, here.height, small_gains == 2, curvature)
        if small_gains == 2:
            return


def _gained(here: Local, there: Local, move: Floats, promised: float) -> float:
    """Where noise in the heights would hide a step's gain, the slopes at its ends give it."""
    gained, noise = there.height - here.height, here.noise
    if here.by_person is not None and there.by_person is not None:
        changes = there.by_person - here.by_person
        noise = max(noise, float(np.sqrt(len(changes) * changes.var())))
    if promised > _CLEAR_OF_NOISE * noise or gained < -noise:
        return gained
    return float((here.slopes()[0] + there.slopes()[0]) @ move / 2)


def summit(steps: Iterable[Peak]) -> Peak:
    return deque(steps, maxlen=1)[0]


def bounded_step(point: Floats, gradient: Floats, curvature: Floats, damping: float) -> Floats:
    """The damped Newton step. An axis that would cross a bound stops there, and the rest adjust."""
    move = np.zeros(len(point))
    free: Flags = ~((point <= 0) & (gradient < 0) | (point >= 1) & (gradient > 0))
    matrix = curvature + np.diag(damping + 1e-10 * curvature.diagonal() + 1e-12)
    while free.any():
        direction = np.zeros(len(point))
        direction[free] = np.linalg.solve(matrix[free][:, free], (gradient - matrix @ move)[free])
        ends = np.where(
            direction > 0, np.minimum(1 - point, _LONGEST_MOVE), -np.minimum(point, _LONGEST_MOVE)
        )
        moving = np.abs(direction) > 1e-100
        room = np.divide(ends - move, direction, out=np.ones(len(point)), where=moving)
        first = room.argmin()
        if room[first] >= 1:
            return move + direction
        move += room[first] * direction
        move[first], free[first] = ends[first], False
    return move
