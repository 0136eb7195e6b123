"""`Model.run`, with its input checks, against plain NumPy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import baselines
import numpy as np
import standard_baselines as twins
from baselines import Array
from scipy.special import ndtr, softmax
from sklearn.mixture import GaussianMixture

import wuglab
from speed.inputs import SHAPES, clusters, shifted_mixture
from speed.timing import Contest, Job

PRIOR = {"prior_mean": 0, "prior_scale": 1}


def _both(second: Job) -> Array:
    chance = second()
    return np.column_stack([1 - chance, chance])


def _gaussian_mixture(x: Array, labels: Array, categories: int) -> Array:
    groups = [x[labels == label] for label in range(categories)]
    fit = GaussianMixture(
        categories,
        covariance_type="diag",
        tol=1e-6,
        reg_covar=0,
        max_iter=1000,
        init_params="random",  # the cheapest; the three below replace it
        weights_init=np.array([*map(len, groups)]) / sum(map(len, groups)),
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[1 / group.var(axis=0) for group in groups],
    )
    return fit.fit(x[np.isnan(labels)]).means_


def _of_size(size: str, x: Array, labels: Array, categories: int) -> Iterator[Contest]:
    features, given = x.shape[1], (x, labels, categories)
    equal, simple = np.full(features, 1 / features), (features, categories) == (1, 2)

    def contest(model: wuglab.Model, *peers: Job, tolerance: float | None = 1e-6) -> Contest:
        ours, fastest = partial(model.run, x, labels), peers[-1] if simple else peers[0]
        return Contest(model.name, size, ours, {"NumPy": fastest}, tolerance)

    def for_two(baseline: Job, *settings: float) -> Job:
        return partial(_both, partial(baseline, x[:, 0], labels, *settings))

    gaussian = partial(twins.gcm, *given, features / 0.72, equal, 2, 2)
    yield contest(wuglab.Exemplar(bandwidth=0.6), gaussian, for_two(baselines.exemplar, 0.6))
    prototypes = partial(twins.prototype, *given, 12), for_two(baselines.prototype, 12)
    yield contest(wuglab.Prototype(**PRIOR), *prototypes)
    filters = partial(twins.rational, *given, 1, 100), for_two(baselines.rational, 1, 100)
    yield contest(wuglab.Rational(concentration=1, **PRIOR), *filters, tolerance=None)
    similar = {"sensitivity": 2, "attention": 1, "unlabeled": "learn"}
    yield contest(wuglab.GCM(**similar, noise=0), partial(twins.gcm, *given, 2, equal))
    yield contest(wuglab.MPM(**similar), partial(twins.mpm, *given, 2, equal))
    alcove = wuglab.Alcove(specificity=2, weight_rate=0.002, unlabeled="learn")
    units = np.unique(x, axis=0)
    yield contest(alcove, partial(twins.alcove, *given, units, 2, 2, 0.2, 0.002, as_met=True))
    scaled, usual = (
        (x - x.min(axis=0)) / np.ptp(x, axis=0),
        (9.01245, 1.252233, 16.924073, 0.092327),
    )
    yield contest(wuglab.Sustain(), lambda: twins.sustain(scaled, labels, categories, *usual)[0])

    slopes = np.linspace(-1, 1, (categories - 1) * features).reshape(-1, features)

    middle = (x.min(axis=0) + x.max(axis=0)) / 2

    def scores() -> Array:
        return np.column_stack([np.zeros(len(x)), (x - middle) @ slopes.T])

    yield contest(wuglab.Static(slopes=slopes), lambda: softmax(scores(), axis=1))
    yield contest(
        wuglab.Boundary(slopes=slopes),
        lambda: twins.highest_with_noise(scores()),
        partial(_both, lambda: ndtr(scores()[:, 1])),
    )
    yield Contest("mixture", size, partial(wuglab.Mixture().run, x, labels))
    one_fit = partial(wuglab.Mixture(least_scale=1e-9).fit, x, labels)
    peer = {"scikit-learn": partial(_gaussian_mixture, *given)}
    if size != "design":  # whose labeled items have no spread
        yield Contest("mixture, one fit", size, lambda: one_fit().means, peer, 1e-6)
    if features == 1:
        yield Contest("proportion", size, partial(wuglab.Proportion().run, x, labels))


def contests(rng: np.random.Generator, _folder: Path) -> Iterator[Contest]:
    for size, shape in SHAPES.items():
        yield from _of_size(size, *clusters(rng, *shape), shape[2])
    yield from _of_size("design", *shifted_mixture(rng), 2)
