"""The conditions for co-training, on data where the answer is known by construction."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from test_cotraining import CROSS, DIAGONAL, DIAMOND

from wuglab import InputError
from wuglab.analysis.dependence import dependence
from wuglab.analysis.views import check_views, search_views


def two_views(seed=0, count=300, gaps=(8, 8), categories=2):
    labels = np.arange(count) % categories
    return labels[:, None] * gaps + np.random.default_rng(seed).normal(size=(count, 2)), labels


def met(*arguments, **settings):
    return check_views(*arguments, **settings)["met"].tolist()


def test_the_cross_meets_the_conditions_and_the_diagonal_does_not():
    assert met(DIAMOND, CROSS) == [True] * 4
    assert met(DIAMOND, DIAGONAL) == [False] * 4


def test_each_condition_fails_when_it_is_broken():
    assert met(*two_views(categories=3)) == [True] * 4
    assert met(*two_views(gaps=(8, 0))) == [False, True, False, True]
    assert met(*two_views(gaps=(0, 8))) == [False, False, True, True]
    x, labels = two_views(gaps=(0, 0))
    uncorrelated = np.column_stack([x[:, 0], np.abs(x[:, 0])]) + 10 * labels[:, None]
    assert met(uncorrelated, labels) == [True, True, True, False]
    opposed = np.column_stack([x[:, 0], x[:, 0] * (2 * labels - 1)]) + 10 * labels[:, None]
    assert met(opposed, labels) == [True, True, True, False]


def test_accuracy_and_agreement_match_the_normal_distribution():
    checks = check_views(
        *two_views(count=4000, gaps=(2, 1)), base=LogisticRegression(), permutations=19
    )
    first, second = norm.cdf(1), norm.cdf(0.5)
    agreement = first * second + (1 - first) * (1 - second)
    assert checks["value"].tolist() == pytest.approx([agreement, first, second, 0], abs=0.02)
    assert checks["chance"].tolist() == pytest.approx([0.5, 0.5, 0.5, 0], abs=0.01)
    assert checks["items"].tolist() == [4000, 4000, 4000, 800]


def test_always_saying_the_common_category_meets_nothing():
    x, labels = two_views(gaps=(0, 0))[0], np.arange(300) < 10
    checks = check_views(x, labels, base=LogisticRegression())
    assert checks["value"][:3].tolist() == [1, 0.5, 0.5]
    assert not checks["met"][:3].any()


def test_dependence_equals_its_definition_as_a_mean_over_quadruples():
    x = np.random.default_rng(0).normal(size=(7, 2))
    a, b = (np.abs(column[:, None] - column) for column in x.T)

    def covariance(a, b):
        quadruples = permutations(range(7), 4)
        return np.mean([a[i, j] * (b[i, j] + b[k, m] - 2 * b[i, k]) for i, j, k, m in quadruples])

    expected = covariance(a, b) / np.sqrt(covariance(a, a) * covariance(b, b))
    assert dependence([x], [[0], [1]], 0, None)[0] == pytest.approx(expected)


def test_independence_is_rejected_at_the_stated_rate():
    rng = np.random.default_rng(0)
    p = [dependence(rng.normal(size=(2, 15, 2)), [[0], [1]], 19, rng)[1] for _ in range(600)]
    assert 0.025 < np.mean(np.array(p) <= 0.05) < 0.075
    assert np.mean(p) == pytest.approx(0.525, abs=0.04)


def test_a_view_that_is_constant_within_categories_is_independent():
    x, labels = two_views()
    x[:, 1] = 0.1 + 0.2 * labels
    assert check_views(x, labels).loc[3, ["value", "p"]].tolist() == [0, 1]


def test_names_row_order_units_and_unlabeled_items_change_nothing():
    x, labels = two_views(count=90, gaps=(2, 1), categories=3)
    order = np.random.default_rng(1).permutation(90)
    frame = pd.DataFrame(x[order] * [1e4, 1e-3] + 5, columns=["size", "hue"])
    names = [["z", "a", "m"][label] for label in labels[order]]
    other = check_views(frame, names, [["size"], ["hue"]])
    pd.testing.assert_frame_equal(check_views(x, labels), other)
    pd.testing.assert_frame_equal(check_views(np.vstack([x, x]), [*labels, *[None] * 90]), other)


def planted(features, seed):
    """Each feature shares its noise with the rest of its view, and with no other."""
    rng = np.random.default_rng(seed)
    x, labels = two_views(seed, 160)
    sides = rng.permutation(features) < features // 3
    frame = pd.DataFrame(x[:, sides.astype(int)] + rng.normal(0, 0.4, (160, features)))
    frame = frame.add_prefix("f")
    return frame, labels, {frozenset(frame.columns[sides == side]) for side in (True, False)}


@pytest.mark.parametrize(("features", "budget"), [(6, 511), (14, 150)])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_a_planted_split(features, budget, seed):
    frame, labels, truth = planted(features, seed)
    found = search_views(frame, labels, budget=budget, seed=seed)
    assert set(map(frozenset, found.views)) == truth
    assert (found.exhaustive, len(found.splits)) == ((True, 31) if features == 6 else (False, 150))
    assert found.splits["shortfall"].is_monotonic_increasing
    assert found.checks["met"][:3].all()
    assert found.checks["items"].tolist() == [80] * 4


def test_the_search_gives_each_view_a_useful_feature():
    x, labels = two_views()
    found = search_views(np.hstack([x, two_views(1, gaps=(0, 0))[0]]), labels)
    assert [len({"x1", "x2"} & set(view)) for view in found.views] == [1, 1]


def test_the_winner_among_noise_checks_at_chance():
    chosen, checked = [], []
    for seed in range(48):
        x = np.random.default_rng(seed).random((60, 5))
        found = search_views(x, np.arange(60) % 2, permutations=19)
        chosen.append(
            found.splits.loc[0, ["agreement", "first_accuracy", "second_accuracy"]].mean()
        )
        checked.append(found.checks["value"][:3].mean())
    assert np.mean(chosen) > 0.55
    assert np.mean(checked) == pytest.approx(0.5, abs=0.04)


def test_bad_input_is_refused():
    x, labels = two_views()
    for call, message in [
        (lambda: check_views(x[:8], labels[:8]), "at least 5"),
        (lambda: search_views(x[:18], labels[:18]), "at least 10"),
        (lambda: search_views(x[:, 0], labels), "two features"),
        (lambda: search_views(x, labels, budget=0), "budget"),
        (lambda: check_views(x, labels, permutations=18), "at least 19"),
        (lambda: check_views(x, labels, tolerance=5), "tolerance"),
        (lambda: check_views(x, labels, [["x1"], ["size"]]), "no feature"),
        (lambda: check_views(x * [1, np.nan], labels), "lacks a feature"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
