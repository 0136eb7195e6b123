"""The scores that are reported: full-size runs, on seeds that no search has used."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from wuglab.data.arrays import Flags, Floats
from wuglab.fitting.likelihood import FINAL_DRAWS, People
from wuglab.learners.model import Model
from wuglab.learners.runs import beliefs_by_run


class Scores(NamedTuple):
    """Each participant's log likelihood. A stochastic model has further rows, each without one
    draw of seeds, from which the jackknife gives the Monte Carlo error."""

    rows: Floats

    @property
    def values(self) -> Floats:
        return self.rows[0]

    @property
    def monte_carlo_error(self) -> float:
        """The standard error of the total. Participants' seeds are independent."""
        draws = len(self.rows) - 1
        return float(np.sqrt((draws - 1) * self.rows[1:].var(axis=0).sum())) if draws else 0.0


def score(model: Model, people: People) -> tuple[Scores, Floats]:
    """Also returns the response probabilities, averaged over the draws."""
    rule, draws = (
        model.response_rule(people.sequences.space),
        FINAL_DRAWS if model.stochastic else 1,
    )
    total, chosen = np.zeros(1), []
    for draw in range(draws):
        runs = beliefs_by_run(model, people.sequences, people.seeds, draw, model.runs_to_average)
        probabilities = np.mean([rule.apply(beliefs) for beliefs in runs], axis=0)
        total = total + probabilities
        chosen.append(probabilities.take(people.chosen))
    means = [np.mean(chosen, axis=0)]
    if model.stochastic:
        means += [np.delete(chosen, draw, axis=0).mean(axis=0) for draw in range(draws)]
    rows = [people.totals(people.log_probabilities(mean)) for mean in means]
    return Scores(np.array(rows)), total / draws


def as_someone_else(by_donor: Sequence[Scores], allowed: Flags) -> Scores:
    """A new person is taken to be like one of the fitted ones, each as likely as the next.

    `allowed` is (donors, people), and False where the donor is that same person.
    """
    weights = allowed / allowed.sum(axis=0)
    rows = np.array([scores.rows for scores in by_donor])
    return Scores(logsumexp(rows, axis=0, b=weights[:, None, :]))
