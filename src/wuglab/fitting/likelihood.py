"""The likelihood of some participants' responses, as a function of a point in the unit cube."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Local, Peak, ascend, summit
from wuglab.fitting.responses import FINAL_DRAWS, Responses
from wuglab.fitting.surface import Measure
from wuglab.fitting.trial_responses import People
from wuglab.learners.coordinates import Coordinates

_STEP = 1e-7


@dataclass
class Likelihood:
    coordinates: Coordinates
    people: Responses
    repeats: int = 1  # of a stochastic model's runs, to average over
    precision = 0.02
    _last: tuple[Any, Any] = field(default=(None, None), init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {"coordinates": self.coordinates, "people": self.people, "repeats": self.repeats}

    @property
    def noisy(self) -> bool:
        return self.people.is_noisy(self.coordinates.model)

    def only(self, people: Integers) -> "Likelihood":
        return replace(self, people=self.people.only(people))

    def by_trial(self, point: Floats, draw: int = FINAL_DRAWS) -> Floats:
        """The learner runs again only if its own parameters, or the draw of seeds, changed."""
        model, people = self.coordinates.model_at(point), self.people
        learner = point[: self.coordinates.learner_axes].tobytes(), draw
        last = self._last
        if learner != last[0]:
            last = self._last = learner, people.runs(model, draw, self.repeats)
        return people.logs(model, last[1])

    def by_person(self, point: Floats, draw: int = FINAL_DRAWS) -> Floats:
        return self.people.totals(self.by_trial(point, draw))

    @property
    def side_by_side(self) -> bool:
        """Whether many points are scored in one call. They would all get the same seeds."""
        return isinstance(self.people, People) and not self.noisy

    def by_person_at(self, points: Floats, first_draw: int) -> Floats:
        """(participants, points). A stochastic model has fresh seeds at each point."""
        people: Any = self.people
        if self.side_by_side:
            values = self.coordinates.many_values(points)
            return people.many_totals(self.coordinates.model, values, first_draw)
        return np.column_stack([self.by_person(at, n) for n, at in enumerate(points, first_draw)])

    def height(self, point: Floats) -> float:
        return float(self.by_trial(point).sum())

    def measure(self, point: Floats) -> Measure:
        return Measure(self.by_person(point))

    def climb(self, start: Floats, held: int | None = None, near: Peak | None = None) -> Peak:
        gain = 1e-4 if held is None else 2e-3
        return summit(ascend(self._local, start, held, gain, gain / 100))

    def _local(self, point: Floats) -> Local:
        logs = self.by_trial(point)

        def slopes() -> tuple[Floats, Floats]:
            by_axis = np.empty((len(point), len(logs)))
            # The response rule's axes are last. Taken first, they reuse the learner's latest run.
            for axis in reversed(range(len(point))):
                nudged, step = point.copy(), _STEP if point[axis] < 0.5 else -_STEP
                nudged[axis] += step
                by_axis[axis] = (self.by_trial(nudged) - logs) / step
            return by_axis.sum(axis=1), by_axis / self.people.weights @ by_axis.T

        return Local(float(logs.sum()), slopes)
