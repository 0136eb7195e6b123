"""Slow, obvious versions of the learners, for any number of features and categories."""

import math
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, softmax


def self_label(belief, label, weight, hard):
    if label is not None:
        return np.eye(len(belief))[label]
    winners = np.isclose(belief, belief.max(), rtol=0, atol=1e-12)
    return weight * (winners / winners.sum() if hard else belief)


def exemplar(x, labels, categories, bandwidth, weight=1.0, hard=False, memory=()):
    memory, beliefs = list(memory), []
    for item, label in zip(x, labels, strict=True):
        evidence = np.zeros(categories)
        for old, shares in memory:
            evidence += math.exp(-0.5 * (((item - old) / bandwidth) ** 2).sum()) * shares
        belief = evidence / evidence.sum() if evidence.any() else np.ones(categories) / categories
        beliefs.append(belief)
        memory.append((item, self_label(belief, label, weight, hard)))
    return np.array(beliefs)


def prototype(x, labels, count, means, scale, weight=1.0, hard=False, full=False):
    counts, sums = np.full(len(means), float(count)), count * means
    squares = np.array([count * (np.diag(scale**2) + np.outer(mean, mean)) for mean in means])
    beliefs = []
    for item, label in zip(x, labels, strict=True):
        scores = []
        for n, total, square in zip(counts, sums, squares, strict=True):
            covariance = square / n - np.outer(total / n, total / n)
            covariance = covariance if full else np.diag(covariance.diagonal())
            scores.append(
                math.log(n) + stats.multivariate_normal.logpdf(item, total / n, covariance)
            )
        beliefs.append(softmax(scores))
        shares = self_label(beliefs[-1], label, weight, hard)
        counts, sums = counts + shares, sums + np.outer(shares, item)
        squares = squares + shares[:, None, None] * np.outer(item, item)
    return np.array(beliefs)


def partitions(count, known=0):
    """Every assignment of items to `known` existing clusters and any new ones."""
    if count == 0:
        yield ()
        return
    for rest in partitions(count - 1, known):
        for cluster in range(max([known - 1, *rest]) + 2):
            yield (*rest, cluster)


def normal_evidence(values, mean, scale, kappa, nu):
    """The Normal-Gamma marginal likelihood in closed form, with no running updates."""
    n, alpha, beta = len(values), nu / 2, nu / 2 * scale**2
    if n == 0:
        return 0.0
    after = (
        beta
        + n * np.var(values) / 2
        + kappa * n * (np.mean(values) - mean) ** 2 / (2 * (kappa + n))
    )
    return (
        gammaln(alpha + n / 2)
        - gammaln(alpha)
        + alpha * math.log(beta)
        - (alpha + n / 2) * math.log(after)
        + math.log(kappa / (kappa + n)) / 2
        - n / 2 * math.log(2 * math.pi)
    )


def level_evidence(values, levels, prior):
    counts = np.bincount(np.array(values, dtype=int), minlength=levels)
    if levels == 2:
        return betaln(*(counts + prior)) - betaln(prior, prior)
    return (
        (gammaln(counts + prior) - gammaln(prior)).sum()
        + gammaln(levels * prior)
        - gammaln(levels * prior + counts.sum())
    )


def enumerated(x, labels, categories, concentration, evidences, label_prior=1.0, known=()):
    """Sums the joint probability over every partition. `known` lists clusters of (item, label)."""

    def joint(trials, assignment):
        total = 0.0
        for cluster in range(max([len(known) - 1, *assignment]) + 1):
            members = [trial for trial, z in zip(trials, assignment, strict=True) if z == cluster]
            if cluster < len(known):
                members += known[cluster]
            else:
                total += math.log(concentration)
            total += gammaln(len(members))
            shown = [label for _, label in members if label is not None]
            total += level_evidence(shown, categories, label_prior)
            for feature, evidence in enumerate(evidences):
                total += evidence(
                    [item[feature] for item, _ in members if not np.isnan(item[feature])]
                )
        return math.exp(total)

    beliefs = np.zeros((len(x), categories))
    for t, guess in product(range(len(x)), range(categories)):
        trials = [*zip(x[:t], labels[:t], strict=True), (x[t], guess)]
        beliefs[t, guess] = sum(joint(trials, z) for z in partitions(t + 1, len(known)))
    return beliefs / beliefs.sum(axis=1, keepdims=True)
