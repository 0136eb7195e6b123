"""The bounded multi-start search for a smooth likelihood, and what every search returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Peak
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.profiles import Profile, Surface, profile
from wuglab.fitting.workers import SERIAL, Workers

_SCANNED_PER_AXIS = 32
_RESTARTS = 4
_HIGHER = 0.01  # nats by which a profile must beat the peak to count as a better one


class Fit(NamedTuple):
    point: Floats
    converged: bool
    profiles: list[Profile]  # one an axis, if asked for
    fold_points: list[Floats]  # fitted to each fold's training participants
    grid_ends: Sequence[Floats] = ()  # a grid's bounds are its own first and last values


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


def scan_points(task: Task) -> Floats:
    """The defaults, then an even spread over the learner's axes."""
    coordinates = task.likelihood.coordinates
    default = coordinates.default_point(task.likelihood.people.response_means())
    axes = len(coordinates)
    size = math.ceil(math.log2(max(_SCANNED_PER_AXIS * axes, 2 * task.starts)))
    points = qmc.Sobol(axes, rng=task.seed).random_base2(min(size, 10))
    # Half keep sensible category means and response rule: in many dimensions chance finds none.
    informed = [
        axis.name == "category_means" or place >= coordinates.learner_axes
        for place, axis in enumerate(coordinates.axes)
    ]
    if not all(informed):
        points[: len(points) // 2, informed] = default[informed]
    return np.vstack([default, points])


def multi_start(task: Task) -> Fit:
    likelihood, workers = task.likelihood, task.workers
    task.report("scanning", 0.0)
    points = scan_points(task)
    heights = np.sum(workers.batch(likelihood.by_person, list(points)), axis=1)
    best_scanned = 1 + np.argsort(-heights[1:], kind="stable")[: task.starts - 1]
    task.report("climbing", 0.1)
    peaks = distinct_peaks(list(workers.each(likelihood.climb, list(points[[0, *best_scanned]]))))
    task.report("intervals", 0.4)
    peaks, profiles = profiled(likelihood, peaks, task) if task.intervals else (peaks, [])
    task.report("held-out fits", 0.8)
    return Fit(peaks[0].point, peaks[0].converged, profiles, fold_points(likelihood, peaks, task))


def distinct_peaks(peaks: list[Peak]) -> list[Peak]:
    """Highest first."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.height):
        if all(np.abs(peak.point - other.point).max() > 0.02 for other in kept):
            kept.append(peak)
    return kept


def profiled(surface: Surface, peaks: list[Peak], task: Task) -> tuple[list[Peak], list[Profile]]:
    """A profile that rises above the peak has found a better one, and all start again from it."""
    axes = range(len(peaks[0].point))
    for _ in range(_RESTARTS):
        profiles = list(task.workers.each(partial(profile, surface, peaks), axes))
        highest = min(profiles, key=lambda along: along.drops.min())
        if highest.drops.min() > -_HIGHER:
            return peaks, profiles
        peaks = distinct_peaks([surface.climb(highest.points[highest.drops.argmin()]), *peaks])
    profiles = list(task.workers.each(partial(profile, surface, peaks), axes))
    settled = min(along.drops.min() for along in profiles) > -_HIGHER
    return [peaks[0]._replace(converged=peaks[0].converged and settled), *peaks[1:]], profiles


def fold_points(surface: Surface, peaks: list[Peak], task: Task) -> list[Floats]:
    return list(task.workers.each(partial(_refit, surface, peaks), task.training_sets))


def _refit(surface: Surface, peaks: list[Peak], training: Integers) -> Floats:
    """Only the training participants choose among the peaks, and they alone move them."""
    surface = surface.only(training)
    starts = sorted((peak.point for peak in peaks), key=lambda at: -surface.by_person(at).sum())
    return max(map(surface.climb, starts[:3]), key=lambda peak: peak.height).point
