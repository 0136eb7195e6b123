"""Searching a likelihood that has no usable slope: a particle filter's, or one with hard choices.

Differential evolution finds the top. Samples then spread over the region that the intervals will
need, and a smooth surface through them gives the folds and profiles. Every sample has fresh seeds,
so that noise averages out and no lucky run is chased.
"""

from functools import partial

import numpy as np
from scipy.optimize import differential_evolution

from wuglab.data.arrays import Floats
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.profiles import FEWEST_FOR_ROBUST, Profile
from wuglab.fitting.scoring import FINAL_DRAWS
from wuglab.fitting.search import Fit, Task, distinct_peaks, fold_points, profiled, scan_points
from wuglab.fitting.smoothing import Smoother

_MOST_GENERATIONS = 40
_SPREADING_ROUNDS = 8
_CHECKING_ROUNDS = 2
_MOST_SMOOTHED = 900
_LEAST_DEPTH = 8.0  # nats: about four times the drop at the end of a plain 95% interval


class _Samples:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.points = np.empty((0, len(task.likelihood.coordinates)))
        self.by_person = np.empty((0, len(task.likelihood.people)))

    def take(self, points: Floats) -> Floats:
        draws = list(enumerate(points, FINAL_DRAWS + len(self.points)))
        values = np.array(self.task.workers.batch(partial(_sample, self.task.likelihood), draws))
        self.points = np.vstack([self.points, points])
        self.by_person = np.vstack([self.by_person, values])
        heights: Floats = values.sum(axis=1)
        return heights

    def losses(self) -> Floats:
        """Each participant's loss at each sample, against the average of the best few."""
        best = np.argsort(-self.by_person.sum(axis=1), kind="stable")[:5]
        losses: Floats = self.by_person[best].mean(axis=0) - self.by_person
        return losses

    def best(self) -> Floats:
        point: Floats = self.points[self.by_person.sum(axis=1).argmax()]
        return point

    def noise(self) -> float:
        """The standard deviation of the log likelihood between seeds, at the best sample."""
        if not self.task.likelihood.coordinates.model.stochastic:
            return 0.0
        self.take(np.tile(self.best(), (6, 1)))
        return float(np.sqrt(self.by_person[-6:].var(axis=0, ddof=1).sum()))


def _sample(likelihood: Likelihood, numbered: tuple[int, Floats]) -> Floats:
    return likelihood.by_person(numbered[1], draw=numbered[0])


def rough_search(task: Task) -> Fit:
    samples, rng = _Samples(task), np.random.default_rng(task.seed)
    spread = _evolve(samples, rng)
    depth = _spread_out(samples, rng)

    task.report("smoothing", 0.8)
    drops = samples.losses().sum(axis=1)
    near = np.flatnonzero(drops <= max(4 * depth, np.sort(drops)[20]))[-_MOST_SMOOTHED:]
    kept = list(near)
    smoother = Smoother.chosen_for(samples.points[near], _softened(samples, depth)[near].sum(axis=1))
    profiles: list[Profile] = []
    for checks_left in range(_CHECKING_ROUNDS, -1, -1):
        surface = smoother.through(samples.points[kept], _softened(samples, depth)[kept])
        starts = samples.points[near[np.argsort(drops[near], kind="stable")[: task.starts]]]
        peaks = distinct_peaks([surface.climb(start) for start in starts])
        if task.intervals:
            peaks, profiles = profiled(surface, peaks, task)
        if checks_left:
            # Wherever a result will rest on the surface, hold it to the real likelihood.
            claims = np.vstack([[peak.point for peak in peaks], *(p.points for p in profiles)])
            kept += range(len(samples.points), len(samples.points) + len(claims))
            samples.take(claims)

    # Without noise the jags are real, and the estimate is the highest point that was found.
    point = peaks[0].point if task.likelihood.coordinates.model.stochastic else samples.best()
    profiles = [
        along._replace(low=min(along.low, at), high=max(along.high, at))
        for along, at in zip(profiles, point, strict=False)
    ]
    converged = spread <= depth / 2 and peaks[0].converged
    return Fit(point, converged, profiles, fold_points(surface, peaks, task))


def _evolve(samples: _Samples, rng: np.random.Generator) -> float:
    """Returns how far the last generation's heights still differ."""
    task, axes = samples.task, samples.points.shape[1]
    task.report("scanning", 0.0)
    scanned = scan_points(task)
    ranked = np.argsort(-samples.take(scanned), kind="stable")
    size, tolerance, generations = task.starts + 3 * axes, max(samples.noise() / 2, 0.3), []

    def cost(columns: Floats) -> Floats:
        generations.append(None)
        task.report("searching", 0.1 + 0.4 * len(generations) / (_MOST_GENERATIONS + 1))
        return -samples.take(columns.T)

    found = differential_evolution(
        cost,  # type: ignore[arg-type]
        [(0, 1)] * axes,
        init=scanned[ranked[: max(size, 5)]],
        maxiter=_MOST_GENERATIONS,
        mutation=(0.4, 0.9),
        recombination=0.9,
        tol=0,
        atol=tolerance,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=rng,
    )
    return float(np.std(found.population_energies))


def _spread_out(samples: _Samples, rng: np.random.Generator) -> float:
    """Fills the region within some depth of the top, and returns that depth."""
    axes, people = samples.points.shape[1], samples.by_person.shape[1]
    depth = least = max(_LEAST_DEPTH, 6 * samples.noise())
    count = 10 * axes + 10
    for round_ in range(_SPREADING_ROUNDS):
        samples.task.report("mapping the peak", 0.5 + 0.3 * round_ / _SPREADING_ROUNDS)
        losses = samples.losses()
        drops = losses.sum(axis=1)
        slope = (drops > depth / 4) & (drops < depth)
        if people >= FEWEST_FOR_ROBUST and slope.any() and round_ < _SPREADING_ROUNDS // 2:
            # Where participants differ, an interval reaches further down, by this design effect.
            effect = np.median(people * losses[slope].var(axis=1, ddof=1) / (2 * drops[slope]))
            depth = max(least, _LEAST_DEPTH * float(effect))
        inside = samples.points[drops <= max(depth, np.sort(drops)[2 * axes])][-2 * count :]
        base, towards, away = inside[rng.integers(len(inside), size=(3, count))]
        moves = rng.uniform(0.3, 1, (count, 1)) * (towards - away)
        # Some jump along one axis alone, to cross plateaus that the population has not spanned.
        jumpers = count // 5
        moves[:jumpers] = np.eye(axes)[rng.integers(axes, size=jumpers)]
        moves[:jumpers] *= rng.normal(0, 0.2, (jumpers, 1))
        samples.take(np.clip(base + moves, 0, 1))
    return depth


def _softened(samples: _Samples, depth: float) -> Floats:
    """Log likelihoods up to a constant, with cliffs far below the top made shallow."""
    losses = samples.losses()
    excess = (losses.sum(axis=1, keepdims=True) / (2 * depth)).clip(1)
    softened: Floats = -losses * (1 + np.log(excess)) / excess
    return softened
