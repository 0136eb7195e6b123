import math
from typing import NamedTuple

import numpy as np

import wuglab


class State(NamedTuple):
    points: np.ndarray
    per_range: np.ndarray
    belief: np.ndarray


@wuglab.compiled
class FastDrifting(wuglab.Model):
    """One point for each category, which moves towards the items that it receives."""

    rate: float = wuglab.parameter(0.2, "share of the gap closed", search=(0.001, 1), log=True)
    sharpness: float = wuglab.parameter(20.0, "fall with distance", search=(0.1, 1000), log=True)

    def init(self, space, seed):
        count = len(space.categories)
        return State(np.tile(space.middle, (count, 1)), 1 / space.span, np.zeros(count))

    def predict(self, state, x):
        belief, nearest, total = state.belief, math.inf, 0.0
        for k in range(len(belief)):
            distance = 0.0
            for f in range(len(x)):
                distance += ((x[f] - state.points[k, f]) * state.per_range[f]) ** 2
            belief[k], nearest = distance, min(nearest, distance)
        for k in range(len(belief)):
            belief[k] = math.exp(-self.sharpness * (belief[k] - nearest))
            total += belief[k]
        for k in range(len(belief)):
            belief[k] /= total
        return belief

    def learn(self, state, x, label):
        if label is None:
            self.predict(state, x)
        for k in range(len(state.belief)):
            share = state.belief[k] if label is None else k == label
            for f in range(len(x)):
                state.points[k, f] += self.rate * share * (x[f] - state.points[k, f])
        return state
