"""Plain NumPy twins for any number of features and categories, straight from the equations.

They are reference answers and the speed baseline. `x` is (trials, features), and `labels` holds a
category's position or NaN. Each returns (trials, categories), predicted before the trial's label.
"""

import numpy as np
from baselines import Array, thin
from scipy.special import gammaln, ndtr


def _similarity(
    gaps: Array, sensitivity: float, attention: Array, metric: float, power: int
) -> Array:
    return np.exp(-sensitivity * (np.abs(gaps) ** metric @ attention) ** (power / metric))


def _taught(label: float, belief: Array, unlabeled_weight: float) -> Array:
    if np.isnan(label):
        return unlabeled_weight * belief
    return (np.arange(len(belief)) == label).astype(float)


def gcm(
    x: Array,
    labels: Array,
    categories: int,
    sensitivity: float,
    attention: Array,
    metric: float = 1,
    power: int = 1,
    decay: float = 0,
    unlabeled_weight: float = 1,
) -> Array:
    p = np.full((len(x), categories), 1 / categories)
    strength = np.zeros_like(p)
    for t in range(len(x)):
        evidence = _similarity(x[:t] - x[t], sensitivity, attention, metric, power) @ strength[:t]
        if evidence.sum() > 0:
            p[t] = evidence / evidence.sum()
        if decay:
            strength[:t] *= np.exp(-decay)
        strength[t] = _taught(labels[t], p[t], unlabeled_weight)
    return p


def mpm(
    x: Array,
    labels: Array,
    categories: int,
    sensitivity: float,
    attention: Array,
    metric: float = 1,
    power: int = 1,
    decay: float = 0,
    unlabeled_weight: float = 1,
) -> Array:
    p = np.full((len(x), categories), 1 / categories)
    count, total = np.zeros(categories), np.zeros((categories, x.shape[1]))
    retention = np.exp(-decay)
    for t in range(len(x)):
        seen = count > 0
        if seen.any():
            means = total / np.where(seen, count, 1)[:, None]
            evidence = seen * _similarity(means - x[t], sensitivity, attention, metric, power)
            p[t] = evidence / evidence.sum()
        share = _taught(labels[t], p[t], unlabeled_weight)
        count, total = retention * count + share, retention * total + np.outer(share, x[t])
    return p


def alcove(
    x: Array,
    labels: Array,
    categories: int,
    units: Array,
    specificity: float,
    decisiveness: float,
    attention_rate: float,
    weight_rate: float,
    unlabeled_weight: float = 1,
    as_met: bool = False,
) -> Array:
    """With `as_met`, a unit is silent until its item comes."""
    p, weights = np.empty((len(x), categories)), np.zeros((categories, len(units)))
    placed = np.full(len(units), not as_met)
    attention = np.full(x.shape[1], 1 / x.shape[1])
    for t in range(len(x)):
        gaps = np.abs(units - x[t])
        if as_met:
            placed |= ~gaps.any(axis=1)
        hidden = placed * np.exp(-specificity * gaps @ attention)
        output = weights @ hidden
        strength = np.exp(decisiveness * (output - output.max()))
        p[t] = strength / strength.sum()
        share = _taught(labels[t], p[t], unlabeled_weight)
        if_right, if_wrong = np.maximum(output, 1) - output, np.minimum(output, -1) - output
        error = share * if_right + (share.sum() - share) * if_wrong
        step = attention_rate * specificity * (error @ weights * hidden) @ gaps
        attention = np.maximum(attention - step, 0)
        weights += weight_rate * np.outer(error, hidden)
    return p


def sustain(
    x: Array,
    labels: Array,
    categories: int,
    focus: float,
    competition: float,
    consistency: float,
    learning_rate: float,
    threshold: float = 0.5,
) -> tuple[Array, list[int]]:
    """Features run from 0 to 1. Also returns each item's cluster."""
    p, tuning, joined = np.empty((len(x), categories)), np.ones(x.shape[1]), []
    positions, weights = np.empty((0, x.shape[1])), np.empty((0, categories))

    def compete(item: Array) -> tuple[int, float, float]:
        salience = tuning**focus
        active = np.exp(-tuning * np.abs(positions - item)) @ salience / salience.sum()
        best = int(active.argmax())
        return best, active[best], active[best] ** (competition + 1) / (active**competition).sum()

    for t, (item, label) in enumerate(zip(x, labels, strict=True)):
        output, surprised = np.zeros(categories), True
        if t:
            winner, activation, strength = compete(item)
            output = weights[winner] * strength
            if np.isnan(label) or not weights[winner].any():
                surprised = activation < threshold
            else:
                surprised = output.argmax() != label and activation < 1
        p[t] = np.exp(consistency * output) / np.exp(consistency * output).sum()
        if surprised:
            positions, weights = np.vstack([positions, item]), np.vstack([weights, 0 * output])
            winner, _, strength = compete(item)
        reach = tuning * np.abs(positions[winner] - item)
        tuning = tuning + learning_rate * np.exp(-reach) * (1 - reach)
        positions[winner] += learning_rate * (item - positions[winner])
        if not np.isnan(label):
            right = np.arange(categories) == label
            target = np.where(right, np.maximum(output, 1), np.minimum(output, 0))
            weights[winner] += learning_rate * (target - output) * strength
        joined.append(winner)
    return p, joined


def prototype(x: Array, labels: Array, categories: int, prior_count: float) -> Array:
    """With a diagonal covariance, and a prior of mean 0 and variance 1."""
    p, count = np.empty((len(x), categories)), np.full((categories, 1), float(prior_count))
    total, squares = np.zeros((categories, x.shape[1])), count * np.ones(x.shape[1])
    for t, item in enumerate(x):
        mean = total / count
        variance = squares / count - mean**2
        score = np.log(count[:, 0]) - (np.log(variance) + (item - mean) ** 2 / variance).sum(1) / 2
        strength = np.exp(score - score.max())
        p[t] = strength / strength.sum()
        share = _taught(labels[t], p[t], 1)[:, None]
        count, total, squares = count + share, total + share * item, squares + share * item**2
    return p


def rational(
    x: Array, labels: Array, categories: int, concentration: float, particles: int
) -> Array:
    """`baselines.rational` at its default priors, vectorised over features too."""
    rng, p, width = np.random.default_rng(0), np.empty((len(x), categories)), x.shape[1]
    # Per particle and cluster: items, each mean, each sum of squares, each label's count.
    empty = np.repeat([0.0, 0, 1, 0], [1, width, width, categories])
    means, sums, named = (
        slice(1, 1 + width),
        slice(1 + width, -categories),
        slice(-categories, None),
    )
    state, weight, degrees = empty.reshape(1, 1, -1).copy(), np.ones(1), 1 + np.arange(len(x) + 1)
    constant = width * (gammaln((degrees + 1) / 2) - gammaln(degrees / 2))
    for t, (item, label) in enumerate(zip(x, labels, strict=True)):
        if state[:, -1, 0].any():
            state = np.concatenate([state, np.tile(empty, (len(state), 1, 1))], axis=1)
        n = state[..., 0]
        prior = n.copy()
        prior[np.arange(len(n)), (n > 0).sum(1)] = concentration
        spread = state[..., sums] * (1 + 1 / (1 + n))[..., None]
        tail = (n + 2) / 2 * np.log((1 + (item - state[..., means]) ** 2 / spread).prod(2))
        joint = weight[:, None] * prior * np.exp(constant[n.astype(int)] - tail)
        joint /= np.sqrt(spread.prod(2))
        chances = (state[..., named] + 1) / (state[..., named].sum(2, keepdims=True) + categories)
        p[t] = np.tensordot(joint, chances) / joint.sum()
        if not np.isnan(label):
            joint *= chances[..., int(label)]
        kept, weight = thin(joint.ravel() / joint.sum(), particles, rng)
        parent, cluster = np.divmod(kept, joint.shape[1])
        state, rows = state[parent], np.arange(len(kept))
        chosen = state[rows, cluster]
        strength, gap = 1 + chosen[:, :1], item - chosen[:, means]
        chosen[:, 0] += 1
        chosen[:, means] += gap / (strength + 1)
        chosen[:, sums] += strength * gap**2 / (strength + 1)
        if not np.isnan(label):
            chosen[:, int(label) - categories] += 1
        state[rows, cluster] = chosen
    return p


def highest_with_noise(scores: Array) -> Array:
    """A linear bound's probabilities, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(32)
    leads = np.sqrt(2) * (scores[:, :, None] - scores[:, None, :])
    chances = ndtr(leads[..., None] + nodes).prod(axis=2) / ndtr(nodes) @ weights
    return chances / chances.sum(axis=1, keepdims=True)
