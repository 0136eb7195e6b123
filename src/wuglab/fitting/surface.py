"""What searches and profiles need from a log likelihood over the unit cube."""

import math
from typing import NamedTuple, Protocol

from scipy.special import ndtri, stdtrit

from wuglab.data.arrays import Floats
from wuglab.fitting.ascent import Peak

FEWEST_FOR_ROBUST = 5

_CRITICAL = float(ndtri(0.975))


class Measure(NamedTuple):
    by_person: Floats
    variance: float = 0.0  # of the total, from Monte Carlo error

    def drop_to(self, other: "Measure") -> float:
        return float((self.by_person - other.by_person).sum())

    def margin(self, other: "Measure") -> float:
        """A difference up to this size could be Monte Carlo error."""
        return 2 * math.sqrt(self.variance + other.variance)

    def rejection_of(self, other: "Measure") -> float:
        """The evidence against another point. Above 1, it lies outside the 95% interval.

        One person's trials are not independent evidence about people in general. So with several
        participants, the drop must be both larger than chance allows and reliable across them.
        Close to the peak, the second condition gives the sandwich interval.
        """
        drops = self.by_person - other.by_person
        total, people = max(float(drops.sum()) - self.margin(other), 0.0), len(drops)
        evidence = math.sqrt(2 * total) / _CRITICAL
        if people < FEWEST_FOR_ROBUST or evidence == 0:
            return evidence
        spread = math.sqrt(people) * float(drops.std(ddof=1)) * float(stdtrit(people - 1, 0.975))
        return min(evidence, 2 * float(drops.sum()) / spread) if spread else evidence


class Surface(Protocol):
    @property
    def precision(self) -> float:
        """How close to 1 the rejection at an interval's end is worth making."""

    def height(self, point: Floats) -> float:
        """Quick, and perhaps noisy."""

    def measure(self, point: Floats) -> Measure: ...

    def climb(self, start: Floats, held: int | None = None, near: Peak | None = None) -> Peak:
        """The axis `held` does not move. `near` is a known peak close to the start."""
