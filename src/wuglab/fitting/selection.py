"""Random-effects model selection: people may differ in which model they follow.

The frequencies of the models have a flat Dirichlet prior (Stephan et al. 2009). The omnibus risk
and the protection against it are from Rigoux et al. (2014). Everything comes from one adaptive
importance sample of the posterior. Its draws are independent, whereas a Gibbs sampler barely moves
when models have nearly equal evidence.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy.special import betaln, digamma, expit, gammaln, log_expit, logsumexp, polygamma, softmax

from wuglab.data.arrays import Floats
from wuglab.errors import InputError

SELECTION_COLUMNS = ["model", "frequency", "exceedance", "protected_exceedance", "omnibus_risk"]

_BATCH, _MOST_BATCHES, _MOST_ADAPTATIONS = 4096, 200, 60
_WANTED, _FEWEST = 50_000, 1_000  # effective draws: a probability is then within 0.005, or 0.03
_PEOPLE_A_LOG = 16
_WIDENING = 1.15  # a proposal's tails must be no lighter than the posterior's


@dataclass(frozen=True, repr=False)
class Selection:
    models: pd.DataFrame
    posteriors: pd.DataFrame  # (participants, models): the chance that each follows each

    @property
    def omnibus_risk(self) -> float:
        """The probability that all the models are equally frequent."""
        return float(self.models["omnibus_risk"].iloc[0])

    def __repr__(self) -> str:
        return self.models.round(3).to_string(index=False)

    def _repr_html_(self) -> str:
        return self.models.round(3).to_html(index=False)


def select(log_evidence: pd.DataFrame) -> Selection:
    """From a (participants, models) table. The same table always gives the same answer."""
    logs = log_evidence.to_numpy(float)
    evidence = np.exp(logs - logs.max(axis=1, keepdims=True))
    people, models = evidence.shape
    frequencies, log_weights = _importance_sample(evidence)
    weights = softmax(log_weights)
    exceedance = np.bincount(frequencies.argmax(axis=0), weights, models)
    all_equal = np.log(evidence.mean(axis=1)).sum()
    risk = expit(all_equal - logsumexp(log_weights) + np.log(len(weights)))
    protected = (1 - risk) * exceedance + risk / models
    posteriors = _posteriors(evidence, frequencies, weights)
    expected = (1 + posteriors.sum(axis=0)) / (people + models)
    columns = log_evidence.columns, expected, exceedance, protected, risk
    table = dict(zip(SELECTION_COLUMNS, columns, strict=True))
    return Selection(
        pd.DataFrame(table), pd.DataFrame(posteriors, log_evidence.index, log_evidence.columns)
    )


class _Proposal(NamedTuple):
    """For the log odds of each split of a tree of models: a linear mix of logit-beta variables.

    Under a Dirichlet the splits are independent betas, so this family holds the posterior both
    when everyone's model is certain and when the models cannot be told apart.
    """

    mean: Floats
    covariance: Floats

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """(splits, draws), and the log density of each draw."""
        root = np.linalg.cholesky(self.covariance)
        spread = root.diagonal()[:, None]
        # Shapes whose logit has about this mean and variance. The scale makes up the difference.
        a, b = ((1 + np.exp(side * self.mean[:, None])) / spread**2 + 0.5 for side in (1, -1))
        a, b = a / _WIDENING, b / _WIDENING
        scale = np.sqrt(_WIDENING / (polygamma(1, a) + polygamma(1, b)))
        shape = len(root), _BATCH
        odds = np.log(rng.standard_gamma(a, shape) / rng.standard_gamma(b, shape))
        density = (a + b) * log_expit(odds) - b * odds - betaln(a, b) - np.log(scale * spread)
        centred = scale * (odds - digamma(a) + digamma(b))
        return self.mean[:, None] + root @ centred, density.sum(axis=0)


def _importance_sample(evidence: Floats) -> tuple[Floats, Floats]:
    """(models, draws) of frequencies, and log weights whose mean is the marginal likelihood."""
    left, right = _splits(evidence)
    rng, models = np.random.default_rng(0), evidence.shape[1]

    def batch(proposal: _Proposal) -> tuple[Floats, Floats, Floats]:
        odds, density = proposal.draw(rng)
        logs = (left + right) @ log_expit(odds) - right @ odds
        frequencies, log_prior = np.exp(logs), gammaln(models) + logs.sum(axis=0)
        return odds, frequencies, _log_likelihood(evidence, frequencies) + log_prior - density

    a, b = left.sum(axis=0), right.sum(axis=0)
    proposal = _Proposal(digamma(a) - digamma(b), np.diag(polygamma(1, a) + polygamma(1, b)))
    for _ in range(_MOST_ADAPTATIONS):
        odds, _, log_weights = batch(proposal)
        # Tempered weights move the proposal only as far as enough of its draws can vouch for.
        power = 1.0
        while _effective(power * log_weights) < _BATCH / 4:
            power *= 0.8
        weights = softmax(power * log_weights)
        proposal = _Proposal(odds @ weights, np.atleast_2d(np.cov(odds, aweights=weights)))
        if power == 1:
            break

    draws, log_weights = [], np.empty(0)
    for _ in range(_MOST_BATCHES):
        _, frequencies, own = batch(proposal)
        draws.append(frequencies)
        log_weights = np.append(log_weights, own)
        if _effective(log_weights) >= _WANTED:
            break
    if _effective(log_weights) < _FEWEST:
        raise InputError(f"The frequencies of {models} models cannot be sampled well. Give fewer.")
    return np.hstack(draws), log_weights


def _splits(evidence: Floats) -> tuple[Floats, Floats]:
    """(models, splits): which models are on each side. Models with like evidence part last."""
    groups, sides = list(np.eye(evidence.shape[1])), []
    distances = scipy.spatial.distance.pdist(evidence.T)
    for first, second in scipy.cluster.hierarchy.linkage(distances, "average")[:, :2].astype(int):
        sides.append((groups[first], groups[second]))
        groups.append(groups[first] + groups[second])
    left, right = np.array(sides[::-1]).transpose(1, 2, 0)
    return left, right


def _log_likelihood(evidence: Floats, frequencies: Floats) -> Floats:
    total = np.zeros(frequencies.shape[1])
    for first in range(0, len(evidence), _PEOPLE_A_LOG):
        chances = evidence[first : first + _PEOPLE_A_LOG] @ frequencies
        total += np.log(chances.prod(axis=0).clip(np.finfo(float).tiny))
    return total


def _posteriors(evidence: Floats, frequencies: Floats, weights: Floats) -> Floats:
    total, step = np.zeros_like(evidence), _BATCH // 16
    for first in range(0, len(weights), step):
        own = frequencies[:, first : first + step]
        total += (weights[first : first + step] / (evidence @ own)) @ own.T
    return evidence * total


def _effective(log_weights: Floats) -> float:
    """Kish's effective sample size."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))
