"""A smooth stand-in for a noisy or jagged likelihood: Gaussian-process regression on samples.

The regression is linear in the values, so one fit serves every participant, and so every fold.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Peak

_LENGTHS = (1.5, 3, 6, 12)  # in units of the samples' own spread
_NOISE_RATIOS = np.geomspace(1e-9, 1, 28)


@dataclass(frozen=True)
class Smoother:
    """The regression's settings: how distances are measured, and how much noise there is."""

    metric: Floats
    noise_ratio: float

    @classmethod
    def chosen_for(cls, points: Floats, heights: Floats) -> "Smoother":
        """By marginal likelihood, after turning ridges among the samples into round hills."""
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        whitening = directions / np.sqrt(variances.clip(1e-8) * points.shape[1])
        excess = heights - np.quantile(heights, 0.05)
        options = []
        for length in _LENGTHS:
            metric = whitening / length * math.sqrt(5)
            values, vectors = np.linalg.eigh(_matern(cdist(points @ metric, points @ metric)))
            spectrum = values.clip(0) + _NOISE_RATIOS[:, None]
            amplitude = ((excess @ vectors) ** 2 / spectrum).mean(axis=1) + 1e-300
            cost = np.log(amplitude) + np.log(spectrum).mean(axis=1)
            options.append((cost.min(), cls(metric, float(_NOISE_RATIOS[cost.argmin()]))))
        return min(options, key=lambda option: option[0])[1]

    def through(self, points: Floats, by_person: Floats) -> "Smoothed":
        centres, heights = points @ self.metric, by_person.sum(axis=1)
        # Far from any sample the surface sinks to a poor value, so a climb stays among them.
        floor = by_person[heights <= np.quantile(heights, 0.1)].mean(axis=0)
        gram = _matern(cdist(centres, centres)) + self.noise_ratio * np.eye(len(points))
        return Smoothed(self.metric, centres, cho_solve(cho_factor(gram), by_person - floor), floor)


@dataclass(frozen=True)
class Smoothed:
    metric: Floats
    centres: Floats
    weights: Floats  # (samples, people)
    floor: Floats

    def only(self, people: Integers) -> "Smoothed":
        return replace(self, weights=self.weights[:, people], floor=self.floor[people])

    def by_person(self, point: Floats) -> Floats:
        return self.floor + _matern(cdist([point @ self.metric], self.centres)[0]) @ self.weights

    def climb(self, start: Floats, held: int | None = None) -> Peak:
        weights = self.weights.sum(axis=1)

        def descent(point: Floats) -> tuple[float, Floats]:
            gaps = point @ self.metric - self.centres
            distance = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
            decayed = weights * np.exp(-distance)
            height = decayed @ (1 + distance + distance**2 / 3)
            return -height, self.metric @ (decayed * (1 + distance) / 3 @ gaps)

        bounds = [(at, at) if axis == held else (0, 1) for axis, at in enumerate(start)]
        found = minimize(descent, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
        return Peak(found.x, float(self.floor.sum() - found.fun))


def _matern(distance: Floats) -> Floats:
    similarity: Floats = (1 + distance + distance**2 / 3) * np.exp(-distance)
    return similarity
