"""The bounded multi-start search, and what every search returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Peak
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.profiles import Profile, profile
from wuglab.fitting.rough import Rough
from wuglab.fitting.surface import Surface
from wuglab.fitting.workers import SERIAL, Workers
from wuglab.learners.base import Parameterised
from wuglab.learners.coordinates import Coordinates

_SCANNED_PER_AXIS_AND_START = 4
_MANY_TRIALS = 20_000
_RESTARTS = 4
_HIGHER = 0.01  # nats by which a profile must beat the peak to count as a better one


class Spread(NamedTuple):
    """A standard deviation between people, with its 95% interval."""

    estimate: float
    low: float = math.nan
    high: float = math.nan


class Fit(NamedTuple):
    coordinates: Coordinates
    point: Floats
    converged: bool
    profiles: Sequence[Profile] = ()  # one an axis, if asked for
    folds: Sequence["Fit"] = ()  # to each fold's training participants
    grid_ends: Sequence[Floats] = ()  # a grid's bounds are its own first and last values
    ends: Sequence[Floats] = ()  # the intervals' low and high ends, if not the profiles'
    draws: Floats | None = None  # from a posterior
    spreads: Mapping[str, Spread] = {}  # if people have response rules of their own

    @property
    def n_parameters(self) -> int:
        return self.coordinates.n_parameters + len(self.spreads)

    @property
    def model(self) -> Parameterised:
        return self.coordinates.model_at(self.point)


@dataclass(frozen=True)
class Task:
    """One model, fitted to one group of participants."""

    likelihood: Likelihood
    training_sets: Sequence[Integers]
    seed: int
    starts: int = 8
    intervals: bool = True
    workers: Workers = SERIAL
    report: Callable[[str, float], None] = lambda _stage, _done: None

    @property
    def surface(self) -> Surface:
        coordinates = self.likelihood.coordinates
        # The response rule is smooth, whatever the learner is.
        settled = not coordinates.learner_axes and not self.likelihood.noisy
        whole_numbers = any(axis.declared.integer for axis in coordinates.axes)
        smooth = settled or (
            self.likelihood.people.is_smooth(coordinates.model) and not whole_numbers
        )
        return self.likelihood if smooth else Rough(self.likelihood)


def _starting_points(task: Task) -> list[Floats]:
    """The defaults, and the best of an even spread over the search ranges."""
    from scipy.stats import qmc  # slow to load, and most workers never need it

    task.report("scanning", 0.0)
    coordinates = task.likelihood.coordinates
    default = coordinates.default_point(task.likelihood.people.response_means())
    axes = len(coordinates)
    size = math.ceil(math.log2(_SCANNED_PER_AXIS_AND_START * axes * max(task.starts, 4)))
    points = qmc.Sobol(axes, rng=task.seed).random_base2(min(size, 11))
    # Half keep sensible category means and response rule: in many dimensions chance finds none.
    informed = [
        axis.name == "category_means" or place >= coordinates.learner_axes
        for place, axis in enumerate(coordinates.axes)
    ]
    if not all(informed):
        points[: len(points) // 2, informed] = default[informed]
    heights = np.array(task.workers.batch(task.likelihood.height, list(points)))
    task.report("climbing", 0.1)
    return [default, *points[np.argsort(-heights, kind="stable")[: task.starts - 1]]]


def multi_start(task: Task) -> Fit:
    surface, large = task.surface, task.likelihood.people.size > _MANY_TRIALS
    # With much data each climb is slow, and there are few peaks to find.
    fold_starts = math.ceil(task.starts / 4) if large else task.starts
    alone = Task(task.likelihood, [], task.seed, fold_starts, intervals=False)
    peaks = distinct_peaks(list(task.workers.each(surface.climb, _starting_points(task))))
    task.report("intervals", 0.4)
    profiles: list[Profile] = []
    if task.intervals:
        peaks, profiles = profiled(surface, peaks, task, len(peaks[0].point))
    task.report("held-out fits", 0.8)
    folds = list(task.workers.each(partial(_refit, alone), task.training_sets))
    summits = [peak.summit for peak in peaks if peak.summit is not None]
    point = max(summits, key=surface.height) if summits else peaks[0].point
    profiles = [
        along._replace(low=min(along.low, at), high=max(along.high, at))
        for along, at in zip(profiles, point, strict=False)
    ]
    return Fit(task.likelihood.coordinates, point, peaks[0].converged, profiles, folds)


def distinct_peaks(peaks: list[Peak]) -> list[Peak]:
    """Highest first."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.height):
        if all(np.abs(peak.point - other.point).max() > 0.02 for other in kept):
            kept.append(peak)
    return kept


def profiled(
    surface: Surface, peaks: list[Peak], task: Task, count: int, restart: bool = True
) -> tuple[list[Peak], list[Profile]]:
    """Along the first `count` axes. A profile that rises above the peak has found a better one,
    and all start again from it."""
    axes = range(count)
    for restarts_left in range(_RESTARTS, -1, -1):
        measures = task.workers.batch(surface.measure, [peak.point for peak in peaks])
        measured = list(zip(peaks, measures, strict=True))
        profiles = list(task.workers.each(partial(profile, surface, measured), axes))
        highest = max(profiles, key=lambda along: along.rise, default=None)
        if highest is None or highest.rise < _HIGHER or not restart:
            return peaks, profiles
        if restarts_left:
            better = surface.climb(highest.points[highest.drops.argmin()])
            if better.height <= peaks[0].height:
                return peaks, profiles  # the rise was luck, and fresh seeds did not repeat it
            peaks = distinct_peaks([better, *peaks])
    return [peaks[0]._replace(converged=False), *peaks[1:]], profiles


def _refit(task: Task, training: Integers) -> Fit:
    """A search of its own: starting from everyone's peak would leak the held-out responses."""
    return multi_start(replace(task, likelihood=task.likelihood.only(training)))
