import baselines
import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose
from samples import binary_trials, general_trials
from scipy.special import expit

from wuglab import Exemplar, Prototype, Space, Static

EXACT = {"rtol": 0, "atol": 1e-9}


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(("bandwidth", "weight"), [(0.6, 1), (0.1, 0.2), (3, 2), (0.4, 0)])
def test_exemplar_equals_the_baseline(bandwidth, weight, repeats):
    x, labels = binary_trials(1, 815)
    x = x.round(1) if repeats else x
    ours = Exemplar(bandwidth=bandwidth, unlabeled_weight=weight).run(x, labels)
    assert_allclose(ours[:, 1], baselines.exemplar(x, labels, bandwidth, weight), **EXACT)


@pytest.mark.parametrize(("count", "mean", "scale"), [(12, 0, 1), (0.5, 0.3, 0.4), (200, -1, 2)])
def test_prototype_equals_the_baseline(count, mean, scale):
    x, labels = binary_trials(2, 815)
    ours = Prototype(prior_count=count, prior_mean=mean, prior_scale=scale).run(x, labels)
    assert_allclose(ours[:, 1], baselines.prototype(x, labels, count, mean, scale), **EXACT)


@pytest.mark.parametrize("self_label", ["soft", "hard"])
@pytest.mark.parametrize(("features", "categories"), [(1, 3), (2, 2), (5, 4), (20, 10)])
def test_any_number_of_features_and_categories(features, categories, self_label):
    x, labels, space = general_trials(3, 60, features, categories)
    options, hard = {"unlabeled_weight": 0.4, "self_label": self_label}, self_label == "hard"
    widths = np.linspace(1, 2, features)
    assert_allclose(
        Exemplar(bandwidth=widths, **options).run(x, labels, space=space),
        twins.exemplar(x, labels, categories, widths, 0.4, hard),
        **EXACT,
    )
    means = np.random.default_rng(0).normal(size=(categories, features))
    for covariance in ("diagonal", "full"):
        model = Prototype(
            prior_count=3,
            prior_scale=widths,
            category_means=means,
            covariance=covariance,
            **options,
        )
        expected = twins.prototype(x, labels, 3, means, widths, 0.4, hard, covariance == "full")
        assert_allclose(model.run(x, labels, space=space), expected, **EXACT)


def test_exemplar_prior_is_a_cloud_of_weighted_exemplars():
    x, labels, space = general_trials(4, 20, 1, 2)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    cloud = [
        (mean + 0.5 * node, 3 * weight / weights.sum() * np.eye(2)[category])
        for category, mean in enumerate([-1, 0.5])
        for node, weight in zip(nodes, weights, strict=True)
    ]
    model = Exemplar(bandwidth=0.7, category_means=[-1, 0.5], prior_count=3, prior_scale=0.5)
    expected = twins.exemplar(x, labels, 2, 0.7, memory=cloud)
    assert_allclose(model.run(x, labels, space=space), expected, **EXACT)


@pytest.mark.parametrize("bandwidth", [1e-2, 1e-5, 1e-40])
def test_a_narrow_kernel_follows_the_nearest_exemplar(bandwidth):
    beliefs = Exemplar(bandwidth=bandwidth).run([0, 10, 4, 8], ["a", "b", None, None])
    assert_allclose(beliefs[2:], [[1, 0], [0, 1]], **EXACT)


def test_weightless_exemplars_do_not_hide_the_labeled_ones():
    model = Exemplar(bandwidth=0.01, unlabeled_weight=0)
    assert_allclose(model.run([0, 10, 4, 4], ["a", "b", None, None])[3], [1, 0], **EXACT)


def test_a_narrow_prototype_follows_the_nearest_mean():
    model = Prototype(category_means=[0, 10], prior_scale=1e-4, unlabeled="ignore")
    assert_allclose(model.run([4, 6], [None, None], categories="ab"), np.eye(2), **EXACT)


def test_prototype_keeps_its_digits_far_from_zero():
    x, labels = binary_trials(5, 300)
    assert_allclose(Prototype().run(x + 1e7, labels), Prototype().run(x, labels), atol=1e-6)


def test_defaults_are_the_thesis_values_on_its_range():
    x, labels = binary_trials(6, 50)
    space = Space.of({"x": (-2, 2)}, [0, 1])
    assert_allclose(
        Exemplar().run(x, labels, space=space)[:, 1], baselines.exemplar(x, labels, 0.6)
    )
    assert_allclose(
        Prototype().run(x, labels, space=space)[:, 1], baselines.prototype(x, labels, 12)
    )


def test_static_is_a_logistic_curve():
    x = np.linspace(10, 30, 5)
    beliefs = Static(slopes=0.3, offsets=-1).run(x, [0, 1, 0, 0, 0])
    assert_allclose(beliefs[:, 1], expit(-1 + 0.3 * (x - 20)), **EXACT)


def test_response_rule():
    x, labels, space = general_trials(7, 30, 2, 3)
    strength = np.array([1, 2, 0.5]) * Prototype().run(x, labels, space=space) ** 2.5
    expected = 0.1 / 3 + 0.9 * strength / strength.sum(axis=1, keepdims=True)
    model = Prototype(lapse=0.1, determinism=2.5, bias={2: 0.5, 0: 1, 1: 2})
    assert_allclose(model.run(x, labels, space=space), expected, **EXACT)


def test_high_determinism_does_not_underflow():
    x, labels, space = general_trials(7, 30, 2, 3)
    plain = Prototype().run(x, labels, space=space)[15:]
    sharp = Prototype(determinism=1e6).run(x, labels, space=space)[15:]
    assert_allclose(sharp, np.eye(3)[plain.argmax(axis=1)], **EXACT)
