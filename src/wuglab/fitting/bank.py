"""Parameter draws that are scored for one participant, or for a few at once.

Draws come from a growing mixture of normal distributions, and are weighted against the whole
mixture (adaptive multiple importance sampling, Cornuet et al. 2012). They are in probits of the
unit cube, so that they have no bounds.
"""

from dataclasses import dataclass

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.fitting.normals import Mixture, from_top


@dataclass(frozen=True)
class Bank:
    sources: Mixture | None
    points: Floats  # (axes, draws)
    log_density: Floats  # of the draws, under all the sources together
    logs: Floats  # (participants, draws) log likelihoods

    @classmethod
    def empty(cls, people: int, axes: int) -> "Bank":
        return cls(None, np.empty((axes, 0)), np.empty(0), np.empty((people, 0)))

    def __len__(self) -> int:
        return len(self.log_density)

    def grown(self, more: Mixture, points: Floats, logs: Floats) -> "Bank":
        if self.sources is None:
            return Bank(more, points, more.log_density(points), logs)
        sources = self.sources.plus(more)
        density = np.logaddexp(self.log_density, more.log_density(self.points))
        return Bank(
            sources,
            np.hstack([self.points, points]),
            np.append(density, sources.log_density(points)),
            np.hstack([self.logs, logs]),
        )

    def log_prior_weights(self, means: Floats, spreads: Floats) -> Floats:
        standard = (self.points - means[:, None]) / spreads[:, None]
        return -np.einsum("ik,ik->k", standard, standard) / 2 - self.log_density

    def weights(self, means: Floats, spreads: Floats) -> Floats:
        """(participants, draws): each one's posterior in this group, as shares of its highest."""
        return from_top(self.logs + self.log_prior_weights(means, spreads))
