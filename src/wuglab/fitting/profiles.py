"""Profile likelihoods, and the 95% intervals that come from them.

One person's trials are not independent evidence about people in general. So with several
participants, a value is rejected only if the likelihood drops by more than chance allows, and the
drop is also reliable across participants. Close to the peak, that is the sandwich interval.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Peak

FEWEST_FOR_ROBUST = 5

_CRITICAL = float(ndtri(0.975))
_SHOWN_TO = 1.3  # in units of the critical value
_FIRST_STEP = 0.02
_MOST_POINTS = 14
_PRECISION = 0.02


class Surface(Protocol):
    """A smooth log likelihood over the unit cube."""

    def by_person(self, point: Floats) -> Floats: ...
    def climb(self, start: Floats, held: int | None = None) -> Peak: ...
    def only(self, people: Integers) -> Self: ...


class Profile(NamedTuple):
    """Along one axis, with every other parameter refitted."""

    points: Floats
    drops: Floats
    low: float
    high: float


class _Stop(NamedTuple):
    distance: float
    point: Floats
    drop: float
    rejection: float


def rejection(drops: Floats) -> float:
    """The evidence against a point, from each participant's loss there. Above 1, it is rejected."""
    total, people = max(float(drops.sum()), 0.0), len(drops)
    evidence = math.sqrt(2 * total) / _CRITICAL
    if people < FEWEST_FOR_ROBUST or evidence == 0:
        return evidence
    spread = math.sqrt(people) * float(drops.std(ddof=1)) * float(stdtrit(people - 1, 0.975))
    return min(evidence, 2 * total / spread) if spread else evidence


def profile(surface: Surface, peaks: Sequence[Peak], axis: int) -> Profile:
    """`peaks` has the highest first. The interval spans every other one that is not rejected."""
    top = surface.by_person(peaks[0].point)
    rivals = [peak.point for peak in peaks if rejection(top - surface.by_person(peak.point)) < 1]
    stops, ends = [_Stop(0, peaks[0].point, 0, 0)], []
    for direction in (-1, 1):
        origin = max(rivals, key=lambda point: direction * point[axis])
        walked = _walk(surface, top, origin, axis, direction)
        ends.append(float(np.clip(origin[axis] + direction * _crossing(walked), 0, 1)))
        stops += walked
    stops.sort(key=lambda stop: stop.point[axis])
    return Profile(np.array([s.point for s in stops]), np.array([s.drop for s in stops]), *ends)


def _walk(surface: Surface, top: Floats, origin: Floats, axis: int, direction: int) -> list[_Stop]:
    room = 1 - origin[axis] if direction > 0 else origin[axis]
    drops = top - surface.by_person(origin)
    stops = [_Stop(0.0, origin, drops.sum(), rejection(drops))]
    while len(stops) < _MOST_POINTS and (distance := _next_distance(stops, room)) is not None:
        inner = [stop for stop in stops if stop.distance < distance]
        guesses = [inner[-1].point.copy()]
        if len(inner) > 1:
            ahead = (distance - inner[-1].distance) / (inner[-1].distance - inner[-2].distance)
            guesses.append(np.clip(guesses[0] + ahead * (guesses[0] - inner[-2].point), 0, 1))
        guesses += [stop.point.copy() for stop in stops[len(inner) :][:1]]
        for guess in guesses:
            guess[axis] = np.clip(origin[axis] + direction * distance, 0, 1)
        start = max(guesses, key=lambda guess: surface.by_person(guess).sum())
        point = surface.climb(start, axis).point
        drops = top - surface.by_person(point)
        stops.insert(len(inner), _Stop(distance, point, drops.sum(), rejection(drops)))
    return stops


def _next_distance(stops: list[_Stop], room: float) -> float | None:
    last = stops[-1]
    if last.rejection < _SHOWN_TO and last.distance < room:
        if len(stops) == 1:
            return min(room, _FIRST_STEP)
        # Rejection grows about linearly; aim half a unit further, in steps of bounded growth.
        stride = last.distance - stops[-2].distance
        rise = max(last.rejection - stops[-2].rejection, 1e-9)
        return min(room, last.distance + min(stride * min(0.5 / rise, 3), 0.2))
    bracket = _bracket(stops)
    if bracket is None or min(abs(stop.rejection - 1) for stop in bracket) < _PRECISION:
        return None
    inside, outside = (stop.distance for stop in bracket)
    margin = (outside - inside) / 10
    return None if margin < 1e-7 else min(max(_crossing(stops), inside + margin), outside - margin)


def _bracket(stops: list[_Stop]) -> tuple[_Stop, _Stop] | None:
    outermost = max(index for index, stop in enumerate(stops) if stop.rejection <= 1)
    return None if outermost == len(stops) - 1 else (stops[outermost], stops[outermost + 1])


def _crossing(stops: list[_Stop]) -> float:
    bracket = _bracket(stops)
    if bracket is None:
        return math.inf
    inside, outside = bracket
    share = (1 - inside.rejection) / (outside.rejection - inside.rejection)
    return inside.distance + share * (outside.distance - inside.distance)
