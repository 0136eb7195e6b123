"""Predictive checks: what each fitted model would give if the same people did the study again."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import solve_triangular

from wuglab.analysis.response_curves import Curves
from wuglab.data.arrays import Floats
from wuglab.data.seeds import derived_seed
from wuglab.fitting.comparison import Ranking
from wuglab.fitting.count_responses import Tallies
from wuglab.fitting.fits import ModelFit, rule_group
from wuglab.fitting.hierarchical import KEPT_DRAWS
from wuglab.fitting.responses import FINAL_DRAWS
from wuglab.fitting.search import Fit
from wuglab.fitting.trial_responses import People
from wuglab.fitting.trials.marginal import new_people

CHECK_COLUMNS = [
    *("model", "curve", "measure", "against", "condition", "x", "observed", "low", "high"),
    "outside",
]

_FOR_EACH_DRAW = 5
REPLICATES = KEPT_DRAWS * _FOR_EACH_DRAW
_SMOOTH_STEP, _ROUGH_STEP = 0.002, 0.04
_FLAT_PRECISION = 12  # of a flat prior on the unit interval
_LEAST_CHANCE = 1e-9


def predictive_checks(ranking: Ranking, curves: Sequence[Curves]) -> pd.DataFrame:
    """For each model and point of a curve, the central 95% of the simulated shares."""
    if not curves:
        return pd.DataFrame(columns=CHECK_COLUMNS)
    people: Any = ranking.people
    cells = sparse.vstack([each.cells for each in curves], "csr")
    points = pd.concat(
        each.people.assign(curve=number, measure=each.y_label, against=each.x_label)
        for number, each in enumerate(curves, 1)
    ).rename(columns={"share": "observed"})
    parts = []
    for fit in ranking.fits:
        rng = np.random.default_rng(derived_seed(ranking.settings.seed, "checks"))
        shares = [
            cells @ people.simulated(probabilities, rng).ravel()
            for probabilities in _probabilities(ranking, fit, rng)
            for _ in range(_FOR_EACH_DRAW)
        ]
        # With these quantiles, one more replicate falls inside 95% of the time.
        low, high = np.quantile(shares, [0.025, 0.975], axis=0, method="weibull")
        outside = np.maximum(low - points["observed"], points["observed"] - high) > 1e-9
        parts.append(points.assign(model=fit.candidate.label, low=low, high=high, outside=outside))
    return pd.concat(parts, ignore_index=True)[CHECK_COLUMNS]


def _probabilities(ranking: Ranking, fit: ModelFit, rng: np.random.Generator) -> Iterator[Floats]:
    """Everyone's response probabilities, under each draw of the parameters."""
    people: Any = ranking.people
    rows = np.concatenate([people.rows_of(group.members) for group in ranking.groups]).argsort()
    by_group = [
        _way_to_simulate(own)(own, people.only(group.members), rng)
        for group, own in zip(ranking.groups, fit.fits, strict=True)
    ]
    return (np.vstack(parts)[rows] for parts in zip(*by_group, strict=True))


def _way_to_simulate(fit: Fit) -> Callable[[Fit, Any, np.random.Generator], Iterator[Floats]]:
    if fit.spreads:
        return _from_group
    return _linearised if fit.draws is None else _sampled


def _from_group(fit: Fit, people: People, rng: np.random.Generator) -> Iterator[Floats]:
    return islice(new_people(rule_group(fit, fit.model), people, rng), KEPT_DRAWS)


def _sampled(fit: Fit, people: People | Tallies, _rng: np.random.Generator) -> Iterator[Floats]:
    assert fit.draws is not None
    coordinates = fit.coordinates
    model: Any = coordinates.model
    can_batch = len(coordinates) and not model.stochastic and len(people.space.categories) == 2
    if can_batch and isinstance(people, People) and people.records.offered.all():
        # The likelihood of always giving the first response has all the draws side by side.
        (part,), values = people.records.parts, coordinates.many_values(fit.draws)
        firsts, seeds = np.zeros_like(part.responses), part.seeds(people.seeds)
        logs = model.many_likelihoods(values, part.sequences, seeds, firsts, part.previous, True)
        chances = np.exp(logs.T).clip(0, 1)
        yield from np.stack([chances, 1 - chances], axis=-1)
        return
    for draw, point in enumerate(fit.draws, FINAL_DRAWS):
        yield people.probabilities(coordinates.model_at(point), draw)


def _linearised(fit: Fit, people: People | Tallies, rng: np.random.Generator) -> Iterator[Floats]:
    """The delta method. Drawing the parameters themselves from a normal distribution would leave
    the likelihood's curved ridges, and give bands far too wide."""
    model: Any = fit.model
    centre = people.probabilities(model, FINAL_DRAWS)
    step, slopes = _SMOOTH_STEP if model.smooth else _ROUGH_STEP, []
    for nudge in step * np.eye(len(fit.point)):
        ends = np.clip([fit.point - nudge, fit.point + nudge], 0, 1)
        low, high = (people.probabilities(fit.coordinates.model_at(at), FINAL_DRAWS) for at in ends)
        slopes.append((high - low).ravel() / (ends[1] - ends[0]).sum())
    by_axis = np.reshape(slopes, (len(slopes), centre.size))
    weights = people.asked[:, None] / centre.clip(_LEAST_CHANCE)
    information = by_axis * weights.ravel() @ by_axis.T + _FLAT_PRECISION * np.eye(len(slopes))
    errors = solve_triangular(np.linalg.cholesky(information), by_axis, lower=True)
    for draw in range(FINAL_DRAWS, FINAL_DRAWS + KEPT_DRAWS):
        if model.stochastic:
            centre = people.probabilities(model, draw)
        moved = (centre + (rng.standard_normal(len(errors)) @ errors).reshape(centre.shape)).clip(0)
        yield moved / (moved @ np.ones((moved.shape[1], 1)))
