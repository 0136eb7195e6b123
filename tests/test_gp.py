import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import ndtr
from scipy.stats import multivariate_normal, norm

from wuglab import InputError, Space
from wuglab.learners.batch import expectation_propagation, gp
from wuglab.learners.batch.evidence import best_kernel_mixture, select_by_evidence
from wuglab.learners.batch.expectation_propagation import posterior
from wuglab.learners.batch.gp import GP
from wuglab.learners.inputs import one_board

seeds = st.integers(0, 10_000)


def rbf(x, length, amplitude):
    return amplitude**2 * np.exp(-(((x[:, None] - x) / length) ** 2).sum(axis=2) / 2)


def orthant(gram, signs):
    """The exact evidence: the chance that latent values plus unit noise have these signs."""
    covariance = (gram + np.eye(len(gram))) * np.outer(signs, signs)
    normal = multivariate_normal(cov=covariance, seed=0, abseps=1e-6)
    return normal.cdf(np.zeros(len(gram)))


def textbook(gram, y):
    """Rasmussen and Williams' Algorithm 3.5, one site at a time, with equation 3.65 as printed."""
    tau, nu, m, v, z = np.zeros((5, len(y)))
    sigma = gram.copy()
    for i in list(range(len(y))) * 40:
        v[i] = 1 / (1 / sigma[i, i] - tau[i])
        m[i] = v[i] * (sigma[i] @ nu / sigma[i, i] - nu[i])
        z[i] = y[i] * m[i] / np.sqrt(1 + v[i])
        ratio = np.exp(-(z[i] ** 2) / 2) / np.sqrt(2 * np.pi) / ndtr(z[i])
        mean = m[i] + y[i] * v[i] * ratio / np.sqrt(1 + v[i])
        variance = v[i] - v[i] ** 2 * ratio * (z[i] + ratio) / (1 + v[i])
        tau[i], nu[i] = 1 / variance - 1 / v[i], mean / variance - m[i] / v[i]
        sigma = np.linalg.solve(np.eye(len(y)) + gram * tau, gram)
    log = multivariate_normal(cov=gram + np.diag(1 / tau)).logpdf(nu / tau)
    log += (norm.logcdf(z) - norm.logpdf(m, nu / tau, np.sqrt(v + 1 / tau))).sum()
    return log, norm.cdf(sigma @ nu / np.sqrt(1 + sigma.diagonal()))


def test_ep_matches_gpml(reference):
    known = reference["gpml_ep_probit"]
    x, y, close = np.array(known["X"]), np.array(known["y"]), {"abs": known["tolerance"]}
    gram = rbf(x, 2, 1.5)
    fitted = posterior(gram, y)
    mean, variance = fitted.latent(gram, gram.diagonal())
    assert mean == pytest.approx(known["posterior_mean"], **close)
    assert variance == pytest.approx(known["posterior_var"], **close)
    assert fitted.weights == pytest.approx(known["alpha"], **close)
    model = GP(length_scale=2, amplitude=1.5)
    assert -model.log_evidence(x, y) == pytest.approx(known["nlZ"], abs=1e-6)
    z = np.array(known["posterior_mean"]) / np.sqrt(1 + np.array(known["posterior_var"]))
    assert model.run(x, y)[:, 1] == pytest.approx(norm.cdf(z), **close)


@pytest.mark.parametrize("accelerated", [0, 60])
@pytest.mark.parametrize("amplitude", [0.3, 2, 30])
def test_ep_matches_the_textbook(monkeypatch, amplitude, accelerated):
    monkeypatch.setattr(expectation_propagation, "_ACCELERATED", accelerated)
    rng = np.random.default_rng(1)
    x, y = rng.random((15, 2)), rng.choice([-1.0, 1.0], 15)
    log, probabilities = textbook(rbf(x, [0.2, 0.5], amplitude), y)
    model = GP(length_scale=[0.2, 0.5], amplitude=amplitude)
    assert model.log_evidence(x, y) == pytest.approx(log, abs=1e-7)
    assert model.run(x, y)[:, 1] == pytest.approx(probabilities, abs=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "laplace", "graph"])
@pytest.mark.parametrize("count", [2, 4])
def test_evidence_is_the_orthant_probability(kernel, count):
    x, signs = np.random.default_rng(2).random((12, 2)), [-1, 1, 1, -1][:count]
    gram, extra = rbf(x, 0.3, 1), {}
    if kernel == "laplace":
        gram = np.exp(-np.abs(x[:, None] - x).sum(axis=2) / 0.3)
    if kernel == "graph":
        edges = np.linalg.norm(x[:, None] - x, axis=2) <= 0.3
        pull, extra = 5 * (np.diag(edges.sum(axis=1)) - edges), {"radius": 0.3, "strength": 5}
        gram = gram - gram @ np.linalg.inv(np.eye(12) + pull @ gram) @ pull @ gram
    model = GP(kernel=kernel, length_scale=0.3, **extra)
    labels = signs + [None] * (12 - count)
    assert model.evidence(x, labels) == pytest.approx(
        orthant(gram[:count, :count], signs), abs=1e-4
    )
    covariance, rows = model.covariance(one_board(x, labels, None, None, None)), np.arange(12)
    assert covariance.between(rows, rows[:count]) == pytest.approx(gram[:, :count])
    assert covariance.variances(rows) == pytest.approx(gram.diagonal())


@given(seeds, st.floats(-3, 3), st.floats(-2, 1))
def test_ep_converges_on_hard_boards(seed, log_amplitude, log_length):
    rng = np.random.default_rng(seed)
    x = rng.random(60).round(1)
    labels = x + rng.choice([0, 1]) * rng.normal(size=60) > 0.5
    model = GP(amplitude=10**log_amplitude, length_scale=10**log_length)
    assert -np.inf < model.log_evidence(x, labels) < 0


def test_graph_kernel_follows_two_strands():
    x = np.array([(along, across) for across in (0, 0.2) for along in np.linspace(0, 1, 21)])
    labels, truth = ["a", *[None] * 40, "b"], np.repeat([0, 1], 21)
    plain = GP(length_scale=0.15)
    warped = plain.replace(kernel="graph", radius=0.07)
    assert (warped.run(x, labels).argmax(axis=1) == truth).all()
    assert (plain.run(x, labels).argmax(axis=1) != truth).any()
    edges = np.linalg.norm(x[:, None] - x, axis=2) <= 0.07
    own = plain.replace(kernel="graph")
    assert own.run(x, labels, graph=edges) == pytest.approx(warped.run(x, labels))
    assert (own.run(x, labels, graph=sparse.csr_array((42, 42))) == plain.run(x, labels)).all()


def test_three_categories_are_each_set_against_the_rest():
    x, labels = [0, 1, 2, 0.4, 500], ["a", "b", "c", None, None]
    model = GP(length_scale=1)
    two_way = [[label and int(label == one) for label in labels] for one in "abc"]
    each = np.column_stack([model.run(x, labels)[:, 1] for labels in two_way])
    assert model.run(x, labels) == pytest.approx(each / each.sum(axis=1, keepdims=True))
    assert model.log_evidence(x, labels) == pytest.approx(
        sum(model.log_evidence(x, labels) for labels in two_way)
    )
    assert model.sort(one_board(x, labels, None, None, None)).piles.tolist() == [0, 1, 2, 0, -1]


@pytest.mark.parametrize(("middle", "block"), [(None, 6), ("c", 6), ("c", 18)])
def test_blocks_do_not_change_predictions(monkeypatch, middle, block):
    x, labels = np.arange(11), ["a", *[None] * 4, middle, *[None] * 4, "b"]
    whole = GP().run(x, labels)
    monkeypatch.setattr(gp, "_BLOCK", block)
    assert GP().run(x, labels) == pytest.approx(whole)


def test_memory_with_few_labels_and_refusal_with_many():
    x, labels = np.random.default_rng(0).random((50_000, 2)), np.full(50_000, np.nan)
    labels[:10] = np.arange(10) % 2
    GP().run(x[:20], labels[:20])
    tracemalloc.start()
    GP().run(x, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    start = time.perf_counter()
    with pytest.raises(InputError, match="50,000 items with kernel=graph"):
        GP(kernel="graph").run(x, labels)
    with pytest.raises(InputError, match="50,000 labeled items"):
        GP().evidence(x, np.arange(50_000.0) % 2)
    assert time.perf_counter() - start < 2


def test_refusals():
    with pytest.raises(InputError, match="no effect"):
        GP(radius=1)
    with pytest.raises(InputError, match="no effect"):
        GP(kernel="graph", radius=1, neighbors=2)
    with pytest.raises(InputError, match="needs labeled"):
        GP().evidence([0, 1], [None, None], categories="ab")
    with pytest.raises(InputError, match="unordered"):
        GP().run([["r"], ["g"]], "ab", space=Space.of({"hue": {"r", "g", "b"}}, "ab"))
    with pytest.raises(InputError, match="log_evidence"):
        GP(length_scale=0.01).evidence(np.arange(1100), np.arange(1100) % 2)
    with pytest.raises(InputError, match="accurately"):
        GP(kernel="graph", strength=1e8, amplitude=1e3).run(range(50), ["a", *[None] * 48, "b"])


X, LABELS = np.array([[0, 0], [0.1, 1], [0.9, 0.1], [1, 0.9], [0.5, 0.1], [0.6, 1]]), "aabbab"
MODELS = {
    "v": GP(length_scale=[0.4, 9]),
    "h": GP(length_scale=[9, 0.4]),
    "flat": GP(length_scale=9),
}


def test_selection_is_bayes_rule():
    evidence = np.array([model.evidence(X, LABELS) for model in MODELS.values()])
    table = select_by_evidence(MODELS, X, LABELS, {"flat": 0, "h": 3, "v": 1})
    assert table.model.tolist() == list(MODELS)
    assert table.evidence.to_numpy() == pytest.approx(evidence)
    joint = evidence * [1, 3, 0]
    assert table.posterior.to_numpy() == pytest.approx(joint / joint.sum())
    for prior in ([1, 2], [0, 0, 0], [1, -1, 1], [1, np.nan, 1], {"v": 1}, "abc"):
        with pytest.raises(InputError, match="prior"):
            select_by_evidence(MODELS, X, LABELS, prior)
    for models in ([], [GP(), GP()], ["gp"]):
        with pytest.raises(InputError):
            select_by_evidence(models, X, LABELS)


def test_best_mixture_beats_a_grid():
    x = np.random.default_rng(3).random((30, 2))
    signs, lengths = np.sign(x.sum(axis=1) - 1), ([0.4, 9], [9, 0.4], 0.01)
    models = [GP(length_scale=length, amplitude=3) for length in lengths]
    best, grams = best_kernel_mixture(models, x, signs), [rbf(x, one, 3) for one in lengths]

    def log_evidence(weights):
        return posterior(np.tensordot(weights, grams, 1), signs).log_evidence

    weights = list(best.weights.values())
    assert sum(weights) == pytest.approx(1)
    assert min(weights[:2]) > 0.1
    assert best.log_evidence == pytest.approx(log_evidence(weights))
    grid = [np.array([a, b, 10 - a - b]) / 10 for a in range(11) for b in range(11 - a)]
    assert best.log_evidence >= max(map(log_evidence, grid))
