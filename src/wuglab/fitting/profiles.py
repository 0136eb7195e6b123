"""Profile likelihoods, and the 95% intervals that come from them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.fitting.ascent import Peak
from wuglab.fitting.surface import Measure, Surface

_SHOWN_TO = 1.3  # in units of the critical value
_FIRST_STEP = 0.02
_MOST_POINTS = 14


class Profile(NamedTuple):
    """Along one axis, with every other parameter refitted."""

    points: Floats
    drops: Floats
    low: float
    high: float
    rise: float = 0.0  # how far its highest point is above the peak, beyond Monte Carlo error


class _Stop(NamedTuple):
    distance: float
    point: Floats
    measure: Measure
    rejection: float


def profile(surface: Surface, peaks: Sequence[tuple[Peak, Measure]], axis: int) -> Profile:
    """`peaks` has the highest first. The interval spans every other one that is not rejected."""
    top = peaks[0][1]
    rivals = [(peak, measure) for peak, measure in peaks if top.rejection_of(measure) < 1]
    stops, ends = [], []
    for direction in (-1, 1):
        reach = -math.inf
        for peak, measure in rivals:
            if direction * peak.point[axis] > reach:
                walked = _walk(surface, top, peak, measure, axis, direction)
                reach = direction * peak.point[axis] + _crossing(walked)
                stops += walked
        ends.append(float(np.clip(direction * reach, 0, 1)))
    stops.sort(key=lambda stop: stop.point[axis])
    drops = np.array([top.drop_to(stop.measure) for stop in stops])
    rise = -min(drops + [top.margin(stop.measure) for stop in stops])
    return Profile(np.array([stop.point for stop in stops]), drops, ends[0], ends[1], rise)


def _walk(
    surface: Surface, top: Measure, peak: Peak, measure: Measure, axis: int, direction: int
) -> list[_Stop]:
    def stop_at(distance: float, point: Floats) -> _Stop:
        measure = surface.measure(point)
        return _Stop(distance, point, measure, top.rejection_of(measure))

    origin = peak.point[axis]
    room = 1 - origin if direction > 0 else origin
    stops = [_Stop(0.0, peak.point, measure, top.rejection_of(measure))]
    while (distance := _next_distance(stops, room, surface.precision)) is not None:
        inner = [stop for stop in stops if stop.distance < distance]
        along_ridge = direction * (distance - inner[-1].distance) * _ridge(peak, axis)
        guesses = [inner[-1].point.copy(), np.clip(inner[-1].point + along_ridge, 0, 1)]
        if len(inner) > 1:
            ahead = (distance - inner[-1].distance) / (inner[-1].distance - inner[-2].distance)
            guesses.append(np.clip(guesses[0] + ahead * (guesses[0] - inner[-2].point), 0, 1))
        guesses += [stop.point.copy() for stop in stops[len(inner) :][:1]]
        for guess in guesses:
            guess[axis] = np.clip(origin + direction * distance, 0, 1)
        start = max(guesses, key=surface.height)
        stop = stop_at(distance, surface.climb(start, axis, peak).point)
        if stop.rejection > 1 and stop.measure.variance:
            # A noisy climb can end lower than it began, which would close the interval too soon.
            stop = min(stop, stop_at(distance, start), key=lambda each: top.drop_to(each.measure))
        stops.insert(len(inner), stop)
    return stops


def _ridge(peak: Peak, axis: int) -> Floats:
    """How the other axes follow this one, close to the peak."""
    if peak.curvature is None:
        return np.zeros(len(peak.point))
    # The added curvature keeps flat axes, and those at a bound, from being flung about.
    stiffness = np.where((peak.point > 0) & (peak.point < 1), 20, 1e9)
    stiffness = stiffness + 1e-9 * peak.curvature.diagonal()
    column: Floats = np.linalg.inv(peak.curvature + np.diag(stiffness))[axis]
    return column / float(column[axis])


def _next_distance(stops: list[_Stop], room: float, precision: float) -> float | None:
    if len(stops) == _MOST_POINTS:
        return None
    last = stops[-1]
    if last.rejection < _SHOWN_TO and last.distance < room:
        if len(stops) == 1:
            return min(room, _FIRST_STEP)
        # Rejection grows about linearly; aim half a unit further, in steps of bounded growth.
        stride = last.distance - stops[-2].distance
        rise = max(last.rejection - stops[-2].rejection, 1e-9)
        return min(room, last.distance + min(stride * min(0.5 / rise, 3), 0.2))
    bracket = _bracket(stops)
    if bracket is None or min(abs(stop.rejection - 1) for stop in bracket) < precision:
        return None
    inside, outside = (stop.distance for stop in bracket)
    if outside - inside < precision * outside:
        return None
    margin = (outside - inside) / 10
    return min(max(_crossing(stops), inside + margin), outside - margin)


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
