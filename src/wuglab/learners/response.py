"""The response rule: from what a learner believes to what a person says.

    strength[k] = bias[k] * belief[k] ** determinism * exp(repetition if k was just said, or 0)
    P(k) = lapse / K + (1 - lapse) * normalised(strength)

It stands apart from the learner, so its parameters can be refitted without learning again.
"""

from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.learners.jit import kernel
from wuglab.learners.vector_math import LN_2, log2

# A response that a model calls impossible costs 690 nats, and not infinity.
SMALLEST_PROBABILITY = 1e-300


class ResponseRule(NamedTuple):
    lapse: float
    determinism: float
    bias: Floats | None
    repetition: float = 0.0

    def apply(self, beliefs: Floats, previous: Integers | None = None) -> Floats:
        """Response probabilities from (trials, categories) beliefs.

        `previous` has the response before each trial, and is negative where there was none.
        """
        choice = self.before_lapse(beliefs, previous)
        if self.lapse == 0:
            return choice
        return self.lapse / beliefs.shape[1] + (1 - self.lapse) * choice

    def before_lapse(self, beliefs: Floats, previous: Integers | None = None) -> Floats:
        repeats = previous is not None and self.repetition != 0
        if self.determinism == 1 and self.bias is None and not repeats:
            return beliefs
        # Reducing over categories is fast only when each is a long, contiguous row.
        strength = np.array(beliefs.T, order="C")
        if self.determinism != 1:
            strength /= strength.max(axis=0)  # or a high power would underflow every category
            strength **= self.determinism
        if self.bias is not None:
            strength *= self.bias[:, None]
        if repeats:
            strength[np.arange(len(strength))[:, None] == previous] *= np.exp(self.repetition)
        strength /= strength.sum(axis=0)
        return strength.T


@kernel
def log_of_mixture(chances: Floats, weights: Floats, out: Floats) -> None:
    """Each step's log probability given the steps before it, when one run made all of a sort.

    `chances` is (sorts, runs, steps), and `weights` is room for the runs' posterior.
    """
    for sort in range(len(out)):
        total = float(len(weights))
        for run in range(len(weights)):
            weights[run] = 1.0
        for step in range(out.shape[1]):
            before, total = total, 0.0
            for run in range(len(weights)):
                weights[run] = weights[run] / before * max(chances[sort, run, step], 1e-150)
                total += weights[run]
            out[sort, step] = LN_2 * log2(total)
