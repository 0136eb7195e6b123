"""All data here are simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from statsmodels.stats.anova import AnovaRM, anova_lm
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.multitest import multipletests

import wuglab
from wuglab import InputError
from wuglab.analysis.intervals import mean_interval, share_interval
from wuglab.analysis.significance import holm
from wuglab.analysis.wording import differences
from wuglab.catalog.built_in import NAMES


def responses(x, second, **columns):
    return pd.DataFrame({"x": x, "label": None, "response": np.where(second, "b", "a"), **columns})


@given(
    seed=st.integers(0, 9999), steepness=st.sampled_from([0.5, -2, 1000]), count=st.integers(4, 60)
)
def test_curves_maximise_firths_penalised_likelihood(seed, steepness, count):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, count)
    y, design = rng.random(count) < special.expit(steepness * x), np.c_[np.ones(count), x]

    def cost(at):
        odds = design @ at
        information = design.T * special.expit(odds) * special.expit(-odds) @ design
        return (
            -special.log_expit(np.where(y, odds, -odds)).sum()
            - np.linalg.slogdet(information)[1] / 2
        )

    (row,) = wuglab.boundaries(responses(x, y), categories="a,b").itertuples()
    found = optimize.minimize(cost, [row.intercept, row.slope], method="Nelder-Mead", tol=1e-9)
    assert cost([row.intercept, row.slope]) == pytest.approx(found.fun, abs=1e-7)
    assert x.min() - 1e-12 <= row.boundary <= x.max() + 1e-12


def test_boundaries_under_separation_and_with_one_response():
    x = np.arange(100, 200, 10)
    people = {"sharp": x > 145, "all a": x < 0, "all b": x > 0, "shifted": x > 125}
    table = pd.concat(responses(x, second, participant=name) for name, second in people.items())
    found = wuglab.boundaries(table).set_index("participant")
    assert_allclose(found["boundary"][["sharp", "all a", "all b"]], [145, 190, 100])
    assert 120 < found["boundary"]["shifted"] < 130
    assert found["crosses"].to_dict() == {
        "all a": False,
        "all b": False,
        "sharp": True,
        "shifted": True,
    }
    assert np.isfinite(found["slope"]).all()


def test_disagreement_lies_between_the_true_boundaries():
    rng, x = np.random.default_rng(0), np.tile(np.linspace(-2, 2, 41), 100)
    table = pd.concat(
        responses(x, rng.random(len(x)) < special.expit(4 * (x - at)), participant=at, condition=at)
        for at in (-0.5, 0.75)
    )
    assert_allclose(wuglab.disagreement(table), [[-0.5, 0.75]], atol=0.05)


def test_log_odds_ratio():
    ours, theirs = wuglab.log_odds_ratio((4, 20), (15, 20)), Table2x2([[15, 5], [4, 16]])
    assert_allclose(
        ours[:4],
        [theirs.log_oddsratio, *theirs.log_oddsratio_confint(), theirs.log_oddsratio_pvalue()],
    )
    rows = pd.DataFrame({"y": np.repeat([1, 0, 1, 0], [4, 16, 15, 5]), "g": np.repeat([0, 1], 20)})
    assert ours.p_likelihood_ratio == pytest.approx(smf.logit("y ~ g", rows).fit(disp=0).llr_pvalue)
    assert np.isfinite(
        [*wuglab.log_odds_ratio((0, 5), (5, 5)), *wuglab.log_odds_ratio((0, 5), (0, 5))]
    ).all()


def scores(sizes, levels):
    rng, group = np.random.default_rng(1), np.repeat(range(len(sizes)), sizes)
    y = rng.normal(size=(len(group), levels)).cumsum(axis=1) + 0.4 * np.outer(group, range(levels))
    rows = [(p, f"g{group[p]}", f"t{t}", y[p, t]) for p, t in np.ndindex(y.shape)]
    return pd.DataFrame(rows, columns=["participant", "group", "time", "y"]), y, group


def test_repeated_measures_anova():
    table, y, _ = scores([12], 4)
    ours, theirs = (
        wuglab.anova(table, "y", within="time"),
        AnovaRM(table, "y", "participant", ["time"]).fit(),
    )
    assert_allclose(ours[["F", "df", "error_df", "p"]], theirs.anova_table)
    centred = np.cov((y - y.mean(axis=1, keepdims=True)).T)
    epsilon = centred.trace() ** 2 / (3 * (centred**2).sum())
    assert ours["p_corrected"][0] == pytest.approx(
        stats.f.sf(ours["F"][0], 3 * epsilon, 33 * epsilon)
    )


def test_balanced_mixed_anova():
    table, y, group = scores([6, 6, 6], 3)
    ours = wuglab.anova(table, "y", within="time", between="group")
    table["cell"] = table["group"] + table["time"]

    def residual(*factors):
        design = pd.get_dummies(table[list(factors)].astype(str)).to_numpy(float)
        return ((table["y"] - design @ np.linalg.lstsq(design, table["y"])[0]) ** 2).sum()

    people, timed, whole = (residual("participant", *more) for more in ([], ["time"], ["cell"]))
    between = stats.f_oneway(*(y[group == g].mean(axis=1) for g in range(3))).statistic
    assert_allclose(
        ours["F"],
        [between, (people - timed) / 2 / (whole / 30), (timed - whole) / 4 / (whole / 30)],
    )
    assert ours[["df", "error_df"]].to_numpy().tolist() == [[2, 15], [2, 30], [4, 30]]


def test_unbalanced_mixed_anova_is_type_three():
    table, y, group = scores([4, 9, 6], 2)
    changes = pd.DataFrame({"change": y[:, 1] - y[:, 0], "g": group})
    theirs = anova_lm(smf.ols("change ~ C(g, Sum)", changes).fit(), typ=3)
    ours = wuglab.anova(table, "y", within="time", between="group")
    assert_allclose(ours[["F", "p"]][1:], theirs[["F", "PR(>F)"]][:2])


def test_pairwise_tests_with_holm():
    table, y, group = scores([5, 8, 6], 3)
    pairs = [(0, 1), (0, 2), (1, 2)]
    paired = wuglab.pairwise(table, "y", within="time")
    assert_allclose(paired["p"], [stats.ttest_rel(y[:, a], y[:, b]).pvalue for a, b in pairs])
    means = [y[group == g].mean(axis=1) for g in range(3)]
    welch = wuglab.pairwise(table, "y", between="group")
    assert_allclose(
        welch[["t", "p"]],
        [tuple(stats.ttest_ind(means[a], means[b], equal_var=False)) for a, b in pairs],
    )
    ranked = welch.sort_values("p")
    assert_allclose(ranked["p_holm"], np.maximum.accumulate(ranked["p"] * [3, 2, 1]).clip(0, 1))
    assert wuglab.pairwise(table, "y", within="time", against="t1")["second"].tolist() == [
        "t0",
        "t2",
    ]


def test_incomplete_or_constant_tables_give_no_false_test():
    table, _, _ = scores([4], 2)
    with pytest.raises(InputError, match="lack a y: 3"):
        wuglab.anova(table[:-1], "y", within="time")
    constant = table.assign(y=np.where(table["time"] == "t0", 0.1, 0.3))
    assert wuglab.anova(constant, "y", within="time")["p"].isna().all()
    assert wuglab.pairwise(constant, "y", within="time")["p_holm"].isna().all()


def test_agreement_freezes_the_last_trials_and_splits_ties():
    table = pd.DataFrame({"x": [0, 10, 4, 4], "label": [*"abbb"], "response": [*"aaaa"]})
    models = {
        "learner": "exemplar(bandwidth=0.1)",
        "always a": "static(offsets=-9)",
        "guess": "static",
    }
    frozen = wuglab.agreement(table, models, last=2)
    assert frozen[["agreement", "best"]].to_numpy().tolist() == [[1, 0.5], [1, 0.5], [0.5, 0]]
    assert wuglab.agreement(table, models)["agreement"].tolist() == [(0.5 + 1 + 1 + 0) / 4, 1, 0.5]


def test_learning_curves_match_lme4(shared, reference):
    expected, path = (
        reference["glmer_learning_curves"],
        shared / "reference" / "learning_curves.csv",
    )
    fit = wuglab.learning_curves(path, conditions=["peak", "trough"])
    assert fit.coefficients["term"].tolist() == expected["terms"]
    assert_allclose(fit.coefficients["estimate"], expected["estimate"], atol=1e-3)
    assert_allclose(fit.coefficients["standard_error"], expected["standard_error"], rtol=0.03)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert_allclose(fit.contrasts["estimate"][:2], -np.array(expected["estimate"][2:]), atol=1e-3)

    rows = pd.read_csv(path)
    trials = rows.assign(
        x=rows["trial"], label="a", response=np.where(rows.pop("correct"), "a", "b")
    )
    again = wuglab.learning_curves(trials, conditions=["peak", "trough"], categories="a,b")
    assert_allclose(again.coefficients["estimate"], expected["estimate"], atol=1e-3)


@pytest.mark.parametrize("name", [name for name in NAMES if not wuglab.load_study(name).boards])
def test_each_built_in_study_is_analysed_whole(name, command, tmp_path):
    wuglab.simulate(name, "prototype(prior_count=1, lapse=0.1)", 5, out=tmp_path / "data.csv")
    code, output, _ = command("analyze", name, tmp_path / "data.csv", "--out", tmp_path / "out")
    assert code == 0
    assert "Not run" not in output
    assert "Simulated data." in (tmp_path / "out" / "report.html").read_text()
    tables = [pd.read_csv(path) for path in (tmp_path / "out").glob("*.csv")]
    assert len(tables) > 3
    assert all(table["simulated"].all() for table in tables)


def test_analyze_finds_the_shift_only_where_there_is_one():
    def interaction(spec):
        trials = wuglab.simulate("distribution-shift", spec, seed=1)
        return wuglab.analyze("distribution-shift", trials).tables["boundary-anova"].iloc[2]

    found = interaction("rational(lapse=0.05)")
    assert (found["effect"], found["df"], found["error_df"]) == ("condition by phase", 1, 20)
    assert found["p"] < 0.001 < 0.05 < interaction("rational(lapse=0.05, unlabeled=ignore)")["p"]


def test_each_participant_counts_once_for_an_item():
    rows = [("p", 0, "A"), ("p", 0, "A"), ("p", 0, "B"), ("q", 0, "B"), ("q", 1, "A")]
    table = pd.DataFrame(rows, columns=["participant", "x4", "response"])
    table = table.assign(x1=1, x2=0, x3=1, label="A", phase="train", condition="all")
    items = wuglab.analyze("five-four", table).tables["items"]
    assert items["participants"].tolist() == [2, 1]
    assert_allclose(items[["share_A", "share_B", "accuracy"]], [[1 / 3, 2 / 3, 1 / 3], [1, 0, 1]])


def test_slider_means_come_from_the_values():
    trials = wuglab.simulate("social-categories", "rational", 4)
    means = wuglab.analyze("social-categories", trials).tables["slider-means"]
    own = trials.query("phase == 'typical' and truth == 'B' and condition == 'L-labeled'")["value"]
    row = means.query("judgement == 'typical B' and condition == 'L-labeled'").iloc[0]
    assert_allclose(
        row[["low", "high"]].astype(float), stats.ttest_1samp(own, 0).confidence_interval()
    )


def test_analyze_on_partial_or_foreign_data():
    trials = wuglab.simulate("test-item-order", "prototype", 1)
    text = repr(wuglab.analyze("test-item-order", trials[trials["condition"] == "L-to-R"]))
    assert "Not run: disagreement" in text
    assert "There is no ANOVA" in text
    with pytest.raises(InputError, match=r"condition 'L-to-R'.*does not.*L-shift"):
        wuglab.analyze("distribution-shift", trials)
    with pytest.raises(InputError, match="--columns phase=COLUMN"):
        wuglab.analyze("test-item-order", trials.drop(columns="phase"))


@pytest.mark.parametrize("lost", ["response", "row"])
def test_missed_trials_do_not_change_which_model_agrees(lost):
    spec = "mixture(decision=boundary, block=200, lapse=0.2)"
    trials = wuglab.simulate("category-shift", spec, 10, seed=1)
    kept = np.random.default_rng(0).random(len(trials)) > 0.02
    trials = (
        trials[kept] if lost == "row" else trials.assign(response=trials["response"].where(kept))
    )
    best = wuglab.analyze("category-shift", trials).tables["agreement-means"].iloc[0]
    assert (best["model"], best["best_for"]) == ("SSL", 10)
    assert best["agreement"] == pytest.approx(0.9, abs=0.03)


def learning_study(**keys):
    items = {"uniform": True, "count": 20}
    phases = {
        "first": {"items": items, "feedback": 0.5},
        "pause": {"items": {"uniform": True, "count": 200}, "task": "one-back", "repeats": 0.1},
        "second": {"items": [items, {"values": [0.5], "category": "B"}], "feedback": 0.5},
    }
    conditions = {"paused": {}, "straight": {"sequence": ["first", "second"]}}
    return wuglab.Study(
        categories=["A", "B"],
        features={"x": [0, 10]},
        truth={"boundary": 4},
        **{"phases": phases, "conditions": conditions, **keys},
    )


def test_learning_time_is_the_trials_presented_in_its_phases():
    trials = wuglab.simulate(learning_study(), "exemplar(unlabeled=ignore, lapse=0.2)", 20)
    trials.loc[(trials["trial"] == 1) & (trials["condition"] == "paused"), "response"] = None
    fit = wuglab.learning_curves(trials, phases=["first", "second"])
    assert (fit.first_trial, fit.last_trial) == (1, 41)
    assert (fit.contrasts["p"] > 0.01).all()


def test_the_study_supplies_a_missing_truth_column():
    study = learning_study(analyses=[])
    trials = wuglab.simulate(study, "exemplar", 4)
    whole, bare = (
        wuglab.analyze(study, t).tables["overview"] for t in (trials, trials.drop(columns="truth"))
    )
    pd.testing.assert_frame_equal(bare, whole)
    assert whole["with_a_right_answer"].equals(whole["responses"])


def test_conditions_with_different_phases_all_stay_in_the_anova():
    study = learning_study(
        conditions={"both": {}, "one": {"sequence": ["second"]}}, analyses=[{"kind": "boundaries"}]
    )
    report = wuglab.analyze(study, wuglab.simulate(study, "exemplar", 5))
    assert report.tables["boundary-anova"][["effect", "error_df"]].to_numpy().tolist() == [
        ["condition", 8]
    ]
    assert report.tables["boundary-changes"]["condition"].tolist() == ["both"]
    assert "not every condition has: first" in repr(report)


def test_drop_outs_and_swapped_keys_are_named():
    trials = wuglab.simulate("distribution-shift", "rational", 4)
    swapped = trials["participant"] == "R-shift-2"
    trials.loc[swapped, "response"] = (
        trials.loc[swapped, "response"].astype(str).map({"A": "B", "B": "A"})
    )
    quit_early = (trials["participant"] == "L-shift-1") & (trials["trial"] > 797)
    report = wuglab.analyze("distribution-shift", trials[~quit_early])
    assert "swapped the responses: R-shift-2." in repr(report)
    assert ": L-shift-1 in late." in repr(report)
    assert report.tables["boundary-anova"]["error_df"].tolist() == [5, 5, 5]


def test_repeated_slider_settings_are_one_observation():
    trials = wuglab.simulate("social-categories", "rational", 3)
    twice = pd.concat([trials, trials[trials["task"] == "slider"]])
    pd.testing.assert_frame_equal(
        *(wuglab.analyze("social-categories", t).tables["slider-means"] for t in (trials, twice))
    )


@given(st.lists(st.floats(0, 1) | st.just(np.nan), min_size=1, max_size=8))
def test_holm_is_statsmodels(p):
    wanted = multipletests(np.nan_to_num(p, nan=1), method="holm")[1]
    assert_allclose(holm(np.array(p)), np.where(np.isnan(p), np.nan, wanted))


@pytest.mark.parametrize("people", [2, 4, 5, 12])
@pytest.mark.parametrize(("trials", "shape"), [(1, (8, 2)), (16, (3, 0.3)), (100, (5, 3))])
def test_an_interval_for_a_share_holds_its_level_or_is_empty(people, trials, shape):
    rng = np.random.default_rng(0)
    shares = rng.binomial(trials, rng.beta(*shape, 2000 * people)) / trials
    ends = share_interval(pd.Series(shares).groupby(np.arange(len(shares)) // people))
    if people < 5:
        assert ends.isna().all(axis=None)
    else:
        truth = shape[0] / sum(shape)
        assert ((ends["low"] <= truth) & (truth <= ends["high"])).mean() > 0.9


def test_an_interval_for_single_answers_is_clopper_and_pearsons():
    ends = share_interval(pd.Series([1.0] * 13 + [0] * 3).groupby([0] * 8 + [1] * 8))
    assert_allclose(ends, [stats.binomtest(right, 8).proportion_ci() for right in (8, 5)])


def test_identical_values_give_no_interval():
    assert mean_interval(pd.Series([0.1] * 3).groupby([0] * 3)).isna().all(axis=None)


@pytest.mark.parametrize("people", [2, 3, 4])
def test_the_odds_ratios_interval_holds_its_level_in_small_groups(people):
    counts = np.arange(people + 1)
    found = np.array(
        [[wuglab.log_odds_ratio((a, people), (b, people))[1:3] for b in counts] for a in counts]
    )
    for first, second in [(0.5, 0.5), (0.2, 0.75), (0.1, 0.9), (0.05, 0.5)]:
        truth = special.logit(second) - special.logit(first)
        chances = np.outer(*(stats.binom.pmf(counts, people, p) for p in (first, second)))
        assert chances[(found[..., 0] < truth) & (truth < found[..., 1])].sum() > 0.94


def test_a_sentence_names_the_higher_side():
    table = pd.DataFrame(
        {"first": [*"aab"], "second": [*"bcc"], "gap": [-1, 2, 3], "p_holm": [0.01, 0.2, 0.002]}
    )

    def said(rows):
        return differences("they differ", rows, "gap", lambda _, high, low: f"{high} > {low}")

    assert said(table) == (
        "There is reliable evidence that they differ: b > c (corrected p = 0.002); "
        "b > a (corrected p = 0.01)."
    )
    assert said(table[1:2]).startswith("There is no reliable evidence that they differ")
    assert said(table.assign(p_holm=np.nan)) == "These data cannot test whether they differ."
