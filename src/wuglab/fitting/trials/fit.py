"""One model's fit to one group's trials: the peak, its intervals, and each fold's peak."""

from dataclasses import replace
from functools import partial

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Peak
from wuglab.fitting.lineup import Candidate
from wuglab.fitting.profiles import Profile
from wuglab.fitting.search import Fit, Spread, Task, profiled
from wuglab.fitting.trial_responses import People
from wuglab.fitting.trials.search import TrialSearch
from wuglab.fitting.trials.surface import TrialSurface, spread_at
from wuglab.fitting.trials.wald import wald_ends
from wuglab.learners.coordinates import Coordinates

# With more, the errors of people's integrals add up to as much as a profile has to measure.
MOST_PROFILED_RESPONSES = 10_000
# A group's median lapse is searched by its log, since people's logits have no place for zero.
_MEDIAN_LAPSES = (1e-4, 0.9)


def suits(candidate: Candidate) -> bool:
    """Otherwise the jags or the noise are the model's own, and a pooled fit climbs those."""
    learner = candidate.coordinates.learner_only
    has_cheaper_version = learner.model.for_search() is not learner.model
    return bool(
        candidate.personal or candidate.plugged_in or learner.is_smooth or has_cheaper_version
    )


def fit_trials(candidate: Candidate, coordinates: Coordinates, people: People, task: Task) -> Fit:
    searched = _with_median_lapse(coordinates) if candidate.personal else coordinates
    search = TrialSearch(
        searched, people, candidate.personal, candidate.plugged_in, task.starts, task.seed
    )
    sets = [np.arange(len(people)), *task.training_sets]
    task.report("searching", 0.0)
    arriving, folds = task.workers.each(partial(_peaks, search), sets), []
    found, peaks = next(arriving)
    surface = replace(search, coordinates=found).surface(sets[0])
    for number, (own, (peak, *_)) in enumerate(arriving, 1):
        folds.append(_fit_at(own, peak, candidate.personal, coordinates))
        task.report(f"fold {number} of {len(sets) - 1}", 0.6 * (number + 1) / len(sets))
    if not task.intervals:
        return _fit_at(found, peaks[0], candidate.personal, coordinates)._replace(folds=folds)

    task.report("intervals", 0.6)
    profiles: list[Profile] = []
    # With priors or noise, a profile that rises is no sign of a better peak.
    exact = not (candidate.personal or surface.odds.rough)
    if _can_profile(surface, people):
        surface = surface.settled_at(peaks[0].point)
        peaks, profiles = profiled(surface, peaks, task, len(found), restart=exact)
    fit = _fit_at(found, peaks[0], candidate.personal, coordinates)._replace(folds=folds)
    if profiles and exact:
        return fit._replace(profiles=profiles)
    ((lows, highs),) = task.workers.each(partial(wald_ends, surface), [peaks[0].point])
    low, high = spread_at(lows[len(found) :]), spread_at(highs[len(found) :])
    spreads = {
        name: spread._replace(low=low[place], high=high[place])
        for place, (name, spread) in enumerate(fit.spreads.items())
    }
    for place, along in enumerate(profiles):
        # Noise can close a profile too soon, so a rough one only ever widens the interval.
        least, most = (lows[place], highs[place]) if surface.odds.rough else (1, 0)
        lows[place], highs[place] = min(along.low, least), max(along.high, most)
    ends = [_moved(found, coordinates, end, to_bounds=True) for end in (lows, highs)]
    profiles = [p._replace(points=_moved(found, coordinates, p.points)) for p in profiles]
    return fit._replace(spreads=spreads, profiles=profiles, ends=ends)


def _can_profile(surface: TrialSurface, people: People) -> bool:
    is_large = people.scored_counts.sum() > MOST_PROFILED_RESPONSES
    if surface.odds.rough:
        return surface.coordinates.learner_axes <= 1 and not (is_large or surface.is_wide)
    return not (surface.is_wide or (surface.personal and is_large))


def _peaks(search: TrialSearch, training: Integers) -> tuple[Coordinates, list[Peak]]:
    surface, peaks = search.peaks(training)
    return surface.coordinates, peaks


def _fit_at(found: Coordinates, peak: Peak, personal: tuple[str, ...], usual: Coordinates) -> Fit:
    estimates = spread_at(peak.point[len(found) :]).tolist()
    spreads = {name: Spread(value) for name, value in zip(personal, estimates, strict=True)}
    coordinates = replace(found, axes=usual.axes)
    return Fit(coordinates, _moved(found, usual, peak.point), peak.converged, spreads=spreads)


def _with_median_lapse(coordinates: Coordinates) -> Coordinates:
    axes = tuple(
        axis._replace(declared=replace(axis.declared, search=_MEDIAN_LAPSES))
        if axis.name == "lapse"
        else axis
        for axis in coordinates.axes
    )
    return replace(coordinates, axes=axes)


def _moved(
    searched: Coordinates, usual: Coordinates, points: Floats, to_bounds: bool = False
) -> Floats:
    """The same parameters on their usual axes. An interval that is open stays open."""
    points = points[..., : len(usual)]
    changed = np.array([a != b for a, b in zip(searched.axes, usual.axes, strict=True)], bool)
    positions = usual.scales.positions(searched.scales.relative(points))
    open_ended = to_bounds & ((points <= 0) | (points >= 1))
    return np.where(~open_ended & changed, positions, points)
