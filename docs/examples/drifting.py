import numpy as np

import wuglab


class Drifting(wuglab.Model):
    """One point for each category, which moves towards the items that it receives."""

    rate: float = wuglab.parameter(0.2, "share of the gap closed", search=(0.001, 1), log=True)
    sharpness: float = wuglab.parameter(20.0, "fall with distance", search=(0.1, 1000), log=True)

    def init(self, space, seed):
        points = np.tile(space.middle, (len(space.categories), 1))
        return {"points": points, "span": space.span}

    def predict(self, state, x):
        distance = (((x - state["points"]) / state["span"]) ** 2).sum(axis=1)
        strength = np.exp(-self.sharpness * (distance - distance.min()))
        return strength / strength.sum()

    def learn(self, state, x, label):
        points = state["points"]
        shares = self.predict(state, x) if label is None else np.arange(len(points)) == label
        points += self.rate * shares[:, None] * (x - points)
        return state
