from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import binary_trials, general_trials, quick_compare
from scipy import optimize, stats
from sklearn.mixture import GaussianMixture

import wuglab
from wuglab import InputError, Mixture, Proportion, Space, check_model

LINE = Space.of({"x": (-3, 3)}, [0, 1])
TWELVE = [
    dict(zip(("means", "weight", "spread"), each, strict=True))
    for each in product(("free", "fixed"), ("free", "fixed"), ("free", "ratio", "fixed"))
]
twelve = pytest.mark.parametrize("constraints", TWELVE, ids=lambda each: "-".join(each.values()))


def labeled_fit(x, labels, categories):
    groups = [x[[label == k for label in labels]] for k in range(categories)]
    sizes = np.array([len(group) for group in groups])
    return sizes / sizes.sum(), *(
        np.array([f(g, axis=0) for g in groups]) for f in (np.mean, np.var)
    )


def densities(x, weights, means, variances):
    return weights * stats.norm.pdf(x[:, None], means, np.sqrt(variances)).prod(axis=2)


@pytest.mark.parametrize(("features", "categories"), [(1, 2), (1, 3), (4, 3)])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-7])
def test_unconstrained_equals_scikit_learn(features, categories, tolerance):
    x, labels, space = general_trials(1, 400, features, categories)
    weights, means, variances = labeled_fit(x, labels, categories)
    theirs = GaussianMixture(
        categories,
        covariance_type="diag",
        tol=tolerance,
        reg_covar=0,
        max_iter=1000,
        weights_init=weights,
        means_init=means,
        precisions_init=1 / variances,
    ).fit(x[[label is None for label in labels]])
    ours = Mixture(tolerance=tolerance, least_scale=1e-9).fit(x, labels, space=space)
    assert len(ours.trace) == theirs.n_iter_
    assert ours.trace[-1] == pytest.approx(theirs.lower_bound_, abs=1e-10)
    for pair in (
        (ours.weights, theirs.weights_),
        (ours.means, theirs.means_),
        (ours.variances, theirs.covariances_),
    ):
        assert_allclose(*pair, atol=1e-9)


@twelve
@given(
    seed=st.integers(0, 9999),
    shift=st.floats(-3, 3),
    floor=st.sampled_from([1e-3, 0.5]),
    features=st.integers(1, 2),
)
def test_constraints_hold_and_the_likelihood_never_falls(constraints, seed, shift, floor, features):
    x, labels, space = general_trials(seed, 60, features, 3)
    labels[:3], unlabeled = [0, 1, 2], [n > 2 and label is None for n, label in enumerate(labels)]
    x[unlabeled] = (x[unlabeled] + shift).round(1)
    weights, means, variances = labeled_fit(x, labels, 3)
    variances = variances.clip(floor**2)
    fit = Mixture(**constraints, least_scale=floor).fit(x, labels, space=space)
    assert (np.diff(fit.trace) >= -1e-9 * (1 + np.abs(fit.trace[:-1]))).all()
    assert (fit.variances >= floor**2 * (1 - 1e-9)).all()
    kept = {
        "means": (fit.means, means),
        "weight": (fit.weights, weights),
        "spread": (fit.variances, variances),
    }
    for name in (name for name, rule in constraints.items() if rule == "fixed"):
        assert_allclose(*kept[name], atol=1e-12)
    if constraints["spread"] == "ratio":
        assert_allclose(fit.variances / fit.variances[0], variances / variances[0])


@twelve
def test_each_fit_is_a_maximum_under_its_constraints(constraints):
    x, labels = binary_trials(2, 300)
    x = np.where(np.isnan(labels), 0.3 + 1.1 * x, x)[:, None]
    fit = Mixture(**constraints, tolerance=1e-13).fit(x, labels)
    free = [constraints["weight"] == "free", *[constraints["means"] == "free"] * 2]
    free += [constraints["spread"] != "fixed", constraints["spread"] == "free"]

    def height(moves):
        weight, first, second, both, one = np.multiply(moves, free)
        changed = (
            fit.weights + np.array([weight, -weight]),
            fit.means + np.array([[first], [second]]),
            fit.variances * np.exp([[both + one], [both]]),
        )
        return np.log(densities(x[np.isnan(labels)], *changed).sum(axis=1)).mean()

    assert fit.trace[-1] == pytest.approx(height(np.zeros(5)))
    assert np.abs(optimize.approx_fprime(np.zeros(5), height)).max() < 1e-5


def test_a_trial_is_predicted_from_the_fit_at_the_last_block_end():
    x, labels = binary_trials(3, 90, labeled=1)
    labels[20:] = np.nan
    model = Mixture(block=30)
    beliefs = model.run(x, labels, space=LINE)
    for first, end, seen in ((20, 50, 20), (50, 80, 50), (80, 90, 80)):
        fit = model.fit(x[:seen], labels[:seen], space=LINE)
        joint = densities(x[first:end, None], fit.weights, fit.means, fit.variances)
        assert_allclose(beliefs[first:end], joint / joint.sum(axis=1, keepdims=True), atol=1e-12)


def test_the_step_is_at_the_most_central_of_two_crossings():
    x, labels, grid = [-2, 2, 0.9, 1.5], [0, 0, 1, 1], np.linspace(-3, 3, 61)
    fit = Mixture().fit(x, labels, space=LINE)
    assert len(fit.boundaries) == 2
    assert abs(fit.boundaries[0]) < abs(fit.boundaries[1])
    assert_allclose(*densities(np.c_[fit.boundaries], fit.weights, fit.means, fit.variances).T)
    stepped = Mixture(decision="boundary", block=99).run(
        [*x, *grid], labels + [None] * 61, space=LINE
    )
    assert_array_equal(stepped[4:, 1], grid > fit.boundaries[0])


def test_proportion_keeps_the_labeled_shares():
    rng, labels = np.random.default_rng(4), ["b"] * 2 + ["c"] * 5 + ["a"] * 3
    items = rng.normal(size=200)
    x = np.concatenate([np.arange(10), items, items])
    chosen = Proportion(block=200).run(x, labels + [None] * 400)[210:].argmax(axis=1)
    assert chosen[items.argsort()].tolist() == [1] * 40 + [2] * 100 + [0] * 60


@pytest.mark.parametrize(
    "spec",
    [
        "proportion(block=2)",
        "proportion(block=3, category_means=[-1, 2])",
        "mixture(block=2, decision=boundary)",
        "mixture(block=2, means=fixed, category_means=[-1, 2])",
    ],
)
def test_they_meet_the_contract(spec):
    assert check_model(spec, LINE)


def test_stepping_past_the_first_room_equals_a_run():
    x, labels = binary_trials(5, 70)
    for model in (Mixture(block=7), Proportion(block=7)):
        learner, stepped = model.start(LINE), []
        for item, label in zip(x, labels, strict=True):
            stepped.append(learner.predict(item))
            learner.learn(item, label)
        assert_allclose(stepped, model.run(x, labels, space=LINE), atol=1e-12)


def test_they_can_be_compared():
    source, rivals = "mixture(means=fixed)", ["mixture", "proportion", "prototype"]
    rows = wuglab.simulate("category-shift", "mixture(means=fixed, lapse=0.1)", 10)
    result = quick_compare(rows, [source, *rivals], study="category-shift")
    assert result.answer.startswith(f"{source} predicts")
    assert result.fitted().lapse == pytest.approx(0.1, abs=0.03)


def test_they_refuse_what_they_cannot_divide():
    x, labels, _ = general_trials(0, 20, 2, 2)
    for model in (Proportion(), Mixture(decision="boundary")):
        with pytest.raises(InputError, match="one feature"):
            model.run(x, labels)
    with pytest.raises(InputError, match="labeled item of every category"):
        Mixture().fit([1, 2], [0, None], space=LINE)
