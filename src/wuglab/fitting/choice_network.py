"""A conditional logit over summaries of history, and a small neural network for what it misses.

Both score each offered category with the same weights, which no library's classifier does.
"""

from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.histories import Summaries

_LOGIT_CELLS = 30_000  # trials times choices, past which its few weights hardly change
_NEWTON_STEPS = 8
_HIDDEN, _BATCH, _MOST_STEPS, _PASSES = 32, 256, 700, 8
_RATE, _DECAY = 0.01, 20.0  # Adam's first step size, and the prior precision of a weight
_LEAST_SPREAD = 0.05  # or a term that was rare in training could be huge later


class Inputs(NamedTuple):
    """Of the network."""

    terms: Any
    context: Any
    categories: Integers
    logs: Any  # the logit's log probabilities


class ChoiceNetwork:
    def __init__(self, trials: Summaries, categories: int, rng: np.random.Generator) -> None:
        """`trials` are in random order."""
        first = trials.only(slice(max(1, _LOGIT_CELLS // trials.history.shape[1])))
        terms = _centred_terms(first)
        self.spread = terms.std(axis=(0, 1)) + _LEAST_SPREAD
        self.context_mean = first.context.mean(axis=0)
        self.context_spread = first.context.std(axis=0) + _LEAST_SPREAD
        self.weights = _logit_weights(terms / self.spread, first)
        self.layers = _trained(self._inputs(trials), trials.responses, categories, rng)
        self.lapse = 1 / (len(trials.responses) + 1)

    def log_likelihoods(self, trials: Summaries) -> Floats:
        logs = _forward(self.layers, self._inputs(trials))[1]
        chances = np.exp(logs[np.arange(len(logs)), trials.responses], dtype=np.float64)
        guess = 1 / (trials.categories >= 0).sum(axis=1)
        return np.asarray(np.log(chances + self.lapse * (guess - chances)))

    def _inputs(self, trials: Summaries) -> Inputs:
        terms = _centred_terms(trials) / self.spread
        scores = _times(terms, self.weights)
        logs = _log_softmax(scores, trials.categories)
        opinion = np.stack([scores / 3, 2 * np.exp(logs) - 1], -1)
        return Inputs(
            np.concatenate([terms[..., : trials.history.shape[2]], opinion], axis=2),
            ((trials.context - self.context_mean) / self.context_spread).clip(-5, 5),
            trials.categories,
            logs,
        )


def _centred_terms(trials: Summaries) -> Any:
    terms = np.concatenate([trials.history, trials.item], axis=2)
    offered = (trials.categories >= 0).astype(np.float32)
    terms -= (offered / offered.sum(axis=1, keepdims=True))[:, None] @ terms
    terms *= offered[..., None]
    return terms


def _times(terms: Any, weights: Any) -> Any:
    """One matrix product, where `@` would do one for each trial."""
    return np.tensordot(terms, weights, 1)


def _log_softmax(scores: Any, categories: Integers) -> Any:
    # With the choices first, NumPy's reductions run along the long axis, which is far quicker.
    scores = np.where(categories >= 0, scores, -np.inf).T.copy()
    scores = np.maximum(scores - scores.max(axis=0), -40)
    return (scores - np.log(np.exp(scores).sum(axis=0))).T


def _logit_weights(terms: Any, trials: Summaries) -> Any:
    """Newton's method, with a normal prior on the history's weights and another on the item's.

    Each prior's precision maximises the evidence (MacKay 1992), so little data means little trust.
    """
    chosen, count = (np.arange(len(terms)), trials.responses), terms.shape[2]
    groups = np.split(np.arange(count), [trials.history.shape[2]])
    weights, precision = np.zeros(count, np.float32), np.full(count, 10.0)
    logs, observed = _log_softmax(_times(terms, weights), trials.categories), terms[chosen]
    for step in range(_NEWTON_STEPS):
        chances = np.exp(logs)
        expected = (chances[:, None] @ terms)[:, 0]
        spread = ((terms - expected[:, None]) * np.sqrt(chances)[..., None]).reshape(-1, count)
        covariance = np.linalg.inv(spread.T @ spread + np.diag(precision))
        move = covariance @ ((observed - expected).sum(axis=0) - precision * weights)
        before = logs[chosen].sum(dtype=float) - precision @ weights**2 / 2
        for share in 0.5 ** np.arange(10):
            tried = (weights + share * move).astype(np.float32)
            new = _log_softmax(_times(terms, tried), trials.categories)
            if new[chosen].sum(dtype=float) - precision @ tried**2 / 2 >= before:
                weights, logs = tried, new
                break
        if step < _NEWTON_STEPS - 2:
            for group in groups:
                determined = (1 - precision * np.diag(covariance))[group].sum()
                precision[group] = np.clip(determined / (sum(weights[group] ** 2) + 1e-9), 1, 1e6)
    return weights


def _forward(layers: list[Any], inputs: Inputs) -> tuple[Any, Any]:
    of_terms, of_context, of_category, output = layers
    hidden = _times(inputs.terms, of_terms) + (inputs.context @ of_context)[:, None]
    hidden = np.maximum(hidden + of_category[inputs.categories], 0)
    return hidden, _log_softmax(inputs.logs + _times(hidden, output), inputs.categories)


def _trained(
    inputs: Inputs, responses: Integers, categories: int, rng: np.random.Generator
) -> list[Any]:
    """One rectified layer, by Adam (Kingma & Ba 2015). It starts from the logit's predictions."""
    count, _, terms = inputs.terms.shape
    layers = [
        rng.normal(0, 0.5 / size**0.5, (size, _HIDDEN)).astype(np.float32)
        for size in (terms, inputs.context.shape[1])
    ]
    layers += [rng.normal(0, 0.1, (categories, _HIDDEN)).astype(np.float32)]
    layers += [np.zeros(_HIDDEN, np.float32)]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    steps, one_hot = min(_MOST_STEPS, _PASSES * count // _BATCH), np.eye(categories, dtype="f4")
    for step in range(1, steps + 1):
        rows = rng.integers(count, size=_BATCH)
        batch = Inputs._make(column[rows] for column in inputs)
        hidden, logs = _forward(layers, batch)
        errors = np.exp(logs)
        errors[np.arange(_BATCH), responses[rows]] -= 1
        inner = (hidden > 0) * (errors[..., None] * layers[-1])
        flat = inner.reshape(-1, _HIDDEN)
        slopes = [
            batch.terms.reshape(-1, terms).T @ flat,
            batch.context.T @ inner.sum(axis=1),
            one_hot[batch.categories.ravel()].T @ flat,
            errors.ravel() @ hidden.reshape(-1, _HIDDEN),
        ]
        for layer, mean, square, total in zip(layers, means, squares, slopes, strict=True):
            slope = total / _BATCH + _DECAY / count * layer
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            layer -= _RATE * (1 - step / steps) * mean / np.sqrt(square / (1 - 0.99**step) + 1e-16)
    return layers
