"""Fitting to choice counts. The data are simulated, except Nosofsky's."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import quick_compare

import wuglab
from wuglab import InputError
from wuglab.data.counts import read_counts

TABLE = pd.DataFrame(
    {
        "x": [-2, -1, -0.4, 0.3, 1, 2],
        "label": ["a", "a", None, None, "b", "b"],
        "n_a": [37, 30, 22, 11, 9, 1],
        "n_b": [3, 12, 14, 19, 41, 29],
    }
)
WIDE = "a=n_a,b=n_b"
STUDY = """
version = 1
categories = ["a", "b"]

[features]
x = [-2, 2]

[phases.training]
feedback = true
blocks = 2
items = { values = [-1, -1, -1, 1.5], category = ["a", "a", "a", "b"] }

[phases.test]
items = { grid = true, count = 9 }
"""


def test_a_logistic_curve_equals_a_binomial_regression():
    result = quick_compare(TABLE, "static(lapse=0)", counts=WIDE)
    known = sm.GLM(TABLE[["n_b", "n_a"]], TABLE[["x"]].assign(one=1), sm.families.Binomial()).fit()
    assert_allclose(result.parameters["estimate"], known.params, atol=2e-3)
    assert_allclose(result.parameters[["low", "high"]], known.conf_int(), atol=0.03)
    assert_allclose(result.predictions["p_b"], known.fittedvalues, atol=1e-3)
    row = result.comparison.iloc[0]
    height = TABLE["n_b"] @ np.log(known.fittedvalues) + TABLE["n_a"] @ np.log1p(
        -known.fittedvalues
    )
    assert row["log_likelihood"] == pytest.approx(height, abs=1e-3)
    assert row["bic"] == pytest.approx(2 * np.log(228) - 2 * height, abs=1e-2)
    assert np.isnan(row["heldout_log_loss"])
    assert "taken as independent" in " ".join(result.cautions)


def test_a_model_learns_the_labeled_items_and_nothing_from_the_probes():
    result = quick_compare(TABLE, "exemplar(bandwidth=0.8, lapse=0)", counts=WIDE)
    similarity = np.exp(-(np.subtract.outer([*TABLE["x"]], [-2, -1, 1, 2]) ** 2) / (2 * 0.8**2))
    assert_allclose(result.predictions["p_b"], similarity[:, 2:].sum(1) / similarity.sum(1))
    assert result.comparison["log_likelihood_mc_error"][0] == 0


def test_large_counts_are_weights_and_not_rows():
    many = TABLE.assign(n_a=TABLE["n_a"] * 10**7, n_b=TABLE["n_b"] * 10**7)
    small, large = (
        quick_compare(t, "exemplar", counts=WIDE, intervals=False) for t in (TABLE, many)
    )
    assert_allclose(large.parameters["estimate"], small.parameters["estimate"], rtol=0.02)
    assert large.comparison["converged"][0]


class Last(wuglab.Model):
    def init(self, space, seed):
        return 0

    def predict(self, state, x):
        return np.eye(2)[state]

    def learn(self, state, x, label):
        return state if label is None else label


def test_the_order_of_rows_is_not_an_order_of_training():
    first, second = (quick_compare(t, Last(lapse=0.1), counts=WIDE) for t in (TABLE, TABLE[::-1]))
    assert_allclose(first.predictions["p_b"], second.predictions["p_b"])
    assert first.predictions["p_b"][0] == pytest.approx(0.5, abs=0.25)
    assert first.comparison["log_likelihood_mc_error"][0] > 0


@settings(max_examples=10)
@given(st.integers(2, 4), st.integers(4, 9), st.integers(0, 99))
def test_every_form_reads_the_same(categories, items, seed):
    rng, names = np.random.default_rng(seed), [*"abcd"[:categories]]
    counts = rng.integers(1, 30, (items, categories))
    table = pd.DataFrame({"x": rng.permutation(items), "label": np.resize(names, items)})
    wide = table.assign(**dict(zip(names, counts.T, strict=True)), all=counts.sum(axis=1))
    long = wide.melt(["x", "label"], names, "response", "n")
    for found in (
        read_counts(wide, {name: name for name in names[::-1]}),
        read_counts(wide, [f"{name}={name}" for name in names[1:]], "all"),
        read_counts(long, "n"),
    ):
        assert_allclose(found.given, counts)
        assert_allclose(found.items[:, 0], table["x"])
        assert found.labels.tolist() == [place % categories for place in range(items)]


def test_features_can_come_from_a_stimulus_table():
    named = TABLE.assign(stimulus=[*"uvwxyz"])
    found = read_counts(named.drop(columns="x"), WIDE, stimuli=named[["stimulus", "x"]][::-1])
    assert_allclose(found.items[:, 0], TABLE["x"])


@pytest.mark.parametrize("by", ["pooled", "participant"])
def test_participants_counts_fit_as_their_trials_do(by):
    rng, x = np.random.default_rng(0), np.tile(TABLE["x"].repeat(8), 6)
    trials = pd.DataFrame({"participant": np.arange(len(x)) // 48, "x": x})
    trials["label"] = np.where(x < 0, "a", "b")
    trials["response"] = np.where(rng.logistic(size=len(x)) < x, "b", "a")
    counts = trials.value_counts().reset_index()
    first = quick_compare(trials, "static(lapse=0)", by=by, starts=2)
    second = quick_compare(counts, "static(lapse=0)", by=by, starts=2, counts="count")
    columns = ["log_likelihood", "heldout_log_loss", "bic", "n_scored"]
    assert_allclose(first.comparison[columns], second.comparison[columns], rtol=1e-3)
    columns = ["estimate", "low", "high"]
    assert_allclose(first.parameters[columns], second.parameters[columns], atol=0.01)
    with pytest.raises(InputError, match="'count' and no trial numbers"):
        quick_compare(counts, "static", by=by)
    with pytest.raises(InputError, match="'count' and no trial numbers"):
        wuglab.predict(counts, "static")
    assert quick_compare(counts, "static", columns="trial=", intervals=False, folds=0).comparison[
        "n_scored"
    ][0] == len(counts)


def test_a_study_supplies_the_training_without_its_test(tmp_path):
    (study := tmp_path / "study.toml").write_text(STUDY)
    table = TABLE.drop(columns="label")
    result = quick_compare(
        table, "exemplar(bandwidth=0.8, lapse=0, unlabeled_weight=1)", counts=WIDE, study=study
    )
    similarity = np.exp(-(np.subtract.outer([*TABLE["x"]], [-1, 1.5]) ** 2) / (2 * 0.8**2)) * [6, 2]
    assert_allclose(result.predictions["p_b"], similarity[:, 1] / similarity.sum(axis=1))
    assert "training of the study (8 trials)" in repr(result)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"counts": None}, "may hold counts"),
        ({}, {"counts": "b=n_b"}, "none of a"),
        ({}, {"counts": "A1=n_a,B1=n_b"}, "none of a, b"),
        ({}, {"counts": "a=n_a,b=n_a"}, "Name each thing once"),
        ({}, {"counts": "n_b"}, "no column 'response'"),
        ({}, {"counts": "b=n_b", "total": "n_a"}, "row 4: n_a is 11, and the counts add up to 19"),
        ({"all": 40}, {"total": "all"}, "row 2: all is 40"),
        ({}, {"counts": None, "total": "n_a"}, "goes with --counts"),
        ({"n_b": 0.25}, {}, "proportions"),
        ({"n_b": -1}, {}, "whole number"),
        ({"n_b": [1, None, 1, 1, 1, 1]}, {}, "row 2: n_b is empty"),
        ({"n_a": 0, "n_b": 0}, {}, "no response to score"),
        ({"x": [0, 1, 2, 3, 4, 0]}, {}, "row 1 and table 1, row 6 count the same item"),
        ({"x": [0, 1, 2, 3, 4, None]}, {}, "row 6 has no x"),
        ({"label": [*"aa--bb"]}, {}, "stands for no label"),
        ({"participant": 1, "condition": [*"uuuvvv"]}, {}, "another condition"),
        ({}, {"keys": "f=a,j=b"}, "are for trials"),
        ({}, {"by": "hierarchical"}, "each participant's own counts"),
    ],
)
def test_bad_tables(changes, options, message):
    with pytest.raises(InputError, match=message):
        quick_compare(TABLE.assign(**changes), "static", **{"counts": WIDE, **options})


def test_the_gcm_recovers_nosofskys_table_5(command, shared, reference, tmp_path):
    code, *_ = command(
        *("compare", shared / "data" / "nosofsky1989" / "choices.csv", "--features", "angle,size"),
        *("--counts", "1=obs_cat", "--total", "N", "--columns", "label=true_cat"),
        *("--model", "gcm(similarity=gaussian, metric=2, bias=fit, lapse=0, noise=0)"),
        *("--by", "condition", "--workers", 1, "--no-intervals", "--out", tmp_path),
    )
    assert code == 0
    found = pd.read_csv(tmp_path / "parameters.csv").set_index(["condition", "parameter"])
    table = reference["nosofsky1989_table5"]
    for condition, published in table["published"].items():
        own = found["estimate"][condition]
        ours = own["sensitivity"], own["attention[angle]"], 1 / (1 + own["bias[1]"])
        assert_allclose(ours, table["recomputed"][condition], atol=0.004)
        assert_allclose(ours, published, rtol=0.035)
    assert len(pd.read_csv(tmp_path / "checks.csv")) == 64
