"""All data here are simulated."""

import baselines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import quick_compare, responses_from
from scipy import optimize, stats

import wuglab
from wuglab import Exemplar, InputError, Prototype, Rational, Static
from wuglab.fitting import ascent, rough
from wuglab.fitting.differences import advantage
from wuglab.fitting.responses import Scores

SOURCE = Prototype(prior_count=3, prior_scale=1, unlabeled_weight=0.8, lapse=0.1)
SIMPLE = "exemplar(unlabeled_weight=0.5)"


@pytest.fixture(scope="module")
def table():
    return responses_from(SOURCE, people=24)


def baseline_log_likelihood(rows, bandwidth, lapse):
    total = 0.0
    for _, own in rows.groupby("participant"):
        labels = own["label"].map({"A": 0, "B": 1}).to_numpy(float)
        second = lapse / 2 + (1 - lapse) * baselines.exemplar(
            own["x"].to_numpy(), labels, bandwidth, 0.5
        )
        total += np.log(np.where(own["response"] == "B", second, 1 - second)).sum()
    return total


def baseline_fit(rows, narrowest=0.2):
    return optimize.minimize(
        lambda at: -baseline_log_likelihood(rows, *at),
        [0.6, 0.1],
        method="Nelder-Mead",
        bounds=[(narrowest, 3), (0, 1)],
        options={"fatol": 1e-6, "xatol": 1e-5},
    )


def estimates(result, column="estimate"):
    return result.parameters.set_index("parameter")[column]


def test_fit_criteria_and_heldout_loss_match_an_independent_fit(table):
    rows = table[table["participant"] < "s04"]
    result, found = quick_compare(rows, SIMPLE), baseline_fit(rows)
    row = result.comparison.iloc[0]
    assert_allclose(estimates(result), found.x, atol=2e-3)
    assert row["log_likelihood"] == pytest.approx(-found.fun, abs=1e-3)
    assert row["aic"] == pytest.approx(2 * found.fun + 4, abs=1e-2)
    assert row["bic"] == pytest.approx(2 * found.fun + 2 * np.log(320), abs=1e-2)
    heldout = sum(
        baseline_log_likelihood(own, *baseline_fit(rows[rows["participant"] != name]).x)
        for name, own in rows.groupby("participant")
    )
    assert row["heldout_log_loss"] == pytest.approx(-heldout / 320, abs=2e-4)


def test_one_persons_interval_is_where_the_profile_drops_by_1_92(table):
    rows = table[table["participant"] == "s01"]
    result = quick_compare(rows, SIMPLE)
    for end in ("low", "high"):
        bandwidth = estimates(result, end)["bandwidth"]
        best = optimize.minimize_scalar(
            lambda lapse, h=bandwidth: -baseline_log_likelihood(rows, h, lapse), bounds=(0, 1)
        )
        assert result.comparison["log_likelihood"][0] + best.fun == pytest.approx(1.92, abs=0.1)
    assert "Nobody was held out" in quick_compare(rows, [SIMPLE, "static"]).answer


def test_with_people_who_differ_the_interval_is_the_sandwich():
    rows = responses_from(lambda n: Static(slopes=1.5, offsets=np.sin(n * 2.0)), people=60)
    result = quick_compare(rows, "static(lapse=0)")
    slope, offset = estimates(result)
    design = np.column_stack([rows["x"], np.ones(len(rows))])
    p = 1 / (1 + np.exp(-design @ [slope, offset]))
    scores = pd.DataFrame(design * ((rows["response"] == "B") - p).to_numpy()[:, None])
    scores = scores.groupby(rows["participant"]).sum().to_numpy()
    naive = np.linalg.inv(design.T * p * (1 - p) @ design)
    error = np.sqrt((naive @ scores.T @ scores @ naive)[1, 1] * 60 / 59)
    width = (estimates(result, "high") - estimates(result, "low"))["offsets[B]"]
    assert error > 2 * np.sqrt(naive[1, 1])
    assert width == pytest.approx(2 * stats.t.ppf(0.975, 59) * error, rel=0.04)


@pytest.mark.parametrize(
    ("source", "spec"),
    [
        (SOURCE, "prototype"),
        (Exemplar(bandwidth=0.4, unlabeled_weight=0.3, lapse=0.08), "exemplar"),
        (
            Exemplar(bandwidth=0.5, lapse=0.1, determinism=2),
            "exemplar(unlabeled_weight=1, determinism=fit)",
        ),
        (
            Prototype(
                prior_count=4, prior_scale=1, unlabeled_weight=0.5, lapse=0.1, self_label="hard"
            ),
            "prototype(self_label=hard)",
        ),
        (Rational(concentration=3, lapse=0.05, particles=300), "rational(lapse=0.05)"),
        (
            Rational(concentration=2, lapse=0.1, inference="local_map"),
            "rational(inference=local_map)",
        ),
    ],
    ids=str,
)
def test_known_parameters_are_recovered(source, spec):
    result = quick_compare(responses_from(source, people=100, seed=1), spec, folds=0)
    for row in result.parameters.itertuples():
        truth = getattr(source, row.parameter)
        assert row.converged
        assert row.estimate == pytest.approx(truth, rel=0.4, abs=0.04)
        # Half as wide again as 95%: these tests check about twenty intervals.
        assert (
            1.5 * (row.low - row.estimate)
            <= truth - row.estimate
            <= 1.5 * (row.high - row.estimate)
        )


def test_intervals_cover_the_truth_as_often_as_they_claim():
    source, covered = Exemplar(bandwidth=0.5, unlabeled_weight=0.5, lapse=0.15), []
    for seed in range(60):
        found = quick_compare(responses_from(source, 8, seed), SIMPLE, folds=0, starts=2).parameters
        covered += list((found["low"] < [0.5, 0.15]) & (found["high"] > [0.5, 0.15]))
    assert 0.91 <= np.mean(covered) < 1


def test_prior_knowledge_is_fitted_when_someone_never_sees_a_label():
    source = Prototype(category_means=[-1.2, 0.6], prior_count=10, prior_scale=0.7, lapse=0.05)
    rows = responses_from(lambda _: source.replace(unlabeled="ignore"), 60, 2)
    assert "category_means[A]" not in estimates(quick_compare(rows, "prototype", intervals=False))
    unaided = rows.assign(participant="n" + rows["participant"], label=None)
    second = wuglab.predict(unaided, source.replace(unlabeled="ignore"), categories="A,B")["p_B"]
    unaided["response"] = np.where(np.random.default_rng(0).random(len(rows)) < second, "B", "A")
    result = quick_compare([rows, unaided], "prototype(unlabeled=ignore)", folds=0)
    for name, truth in {"category_means[A]": -1.2, "category_means[B]": 0.6}.items():
        assert estimates(result, "low")[name] < truth < estimates(result, "high")[name]
        assert estimates(result)[name] == pytest.approx(truth, abs=0.3)


def test_default_line_up_finds_the_source_and_the_use_of_unlabeled_trials():
    result = quick_compare(
        responses_from(SOURCE, people=120), None, intervals=False, folds=2, starts=4
    )
    names = ["exemplar", "prototype", "rational"]
    assert set(result.comparison["model"]) == {
        *names,
        *(f"{n}(unlabeled=ignore)" for n in names),
        "static",
    }
    assert result.answer.startswith("prototype predicts held-out simulated participants best")
    assert "appear to have taught" in result.answer
    errors = result.comparison.set_index("model")["heldout_mc_error"]
    assert errors["rational"] > 0 == errors["prototype"]
    assert not result.comparison.isna().any(axis=None)


def test_no_effect_of_unlabeled_trials_is_not_reported_as_one():
    source = Prototype(prior_count=3, lapse=0.1, unlabeled="ignore")
    for seed in range(10):
        rows, line_up = (
            responses_from(source, 12, seed),
            ["prototype", "prototype(unlabeled=ignore)", "static"],
        )
        assert "appear to have taught" not in quick_compare(rows, line_up, intervals=False).answer


def test_a_sharper_curve_in_people_who_never_learn_is_not_called_learning():
    rows, pair = responses_from(Static(slopes=4), 20), ["rational", "rational(unlabeled=ignore)"]
    for line_up in (pair, [*pair, "static"]):
        result = quick_compare(rows, line_up, intervals=False, folds=3, starts=4)
        assert "appear to have taught" not in result.answer


@pytest.mark.parametrize("spec", ["prototype", "prototype(self_label=hard)", "rational"])
def test_a_held_out_score_owes_nothing_to_the_same_fold(table, spec):
    rows = table[table["participant"] < "s06"]
    first = quick_compare(rows, spec, folds=2, intervals=False)
    watched, *mates = (f"s{person:02}" for person in first.ranking.groups[0].folds[0])
    changed = rows.assign(response=rows["response"].where(~rows["participant"].isin(mates), "A"))
    second = quick_compare(changed, spec, folds=2, intervals=False)
    scores = (r.participants.set_index("participant").loc[watched] for r in (first, second))
    difference = next(scores).iloc[-2:] - next(scores).iloc[-2:]
    assert difference["heldout_log_likelihood"] == 0 != difference["log_likelihood"]


def test_a_parameter_with_no_effect_is_neither_reported_nor_paid_for(table):
    labeled = (
        table["label"].fillna(table["response"]).where(table["condition"] == "up", table["label"])
    )
    result = quick_compare(table.assign(label=labeled), "exemplar", by="condition")
    assert result.comparison["n_parameters"][0] == 5
    assert result.parameters.query("parameter == 'unlabeled_weight'")["condition"].tolist() == [
        "down"
    ]
    assert "no effect: unlabeled_weight (1 of 2 fits)" in " ".join(result.cautions)


def test_a_whole_number_is_fitted_as_one():
    class Recent(wuglab.Model):
        window: int = wuglab.parameter(3, search=(1, 10), integer=True)

        def init(self, space, seed):
            return [0, 1] * 5

        def predict(self, state, x):
            return np.bincount(state[-self.window :], minlength=2) / self.window

        def learn(self, state, x, label):
            return [*state, int(x[0] > 0) if label is None else label]

    rows = responses_from(Recent(window=7, lapse=0.05), 20, trials=30)
    assert estimates(quick_compare(rows, Recent, folds=0))["window"] == 7


def test_units_and_category_names_do_not_change_a_fit(table):
    names = {"A": "z", "B": "-1"}
    other = table.assign(
        x=250 * table["x"] + 1000,
        label=table["label"].map(names),
        response=table["response"].map(names),
    )
    first, second = (quick_compare(rows, "prototype") for rows in (table, other))
    columns = ["log_likelihood", "heldout_log_loss"]
    assert_allclose(second.comparison[columns], first.comparison[columns], rtol=1e-5)
    for column in ("estimate", "low", "high"):
        assert_allclose(
            estimates(second, column), estimates(first, column) * [1, 1, 250, 1], rtol=2e-2
        )


def test_by_condition_equals_separate_fits(table):
    together = quick_compare(table, SIMPLE, by="condition")
    apart = [quick_compare(rows, SIMPLE) for _, rows in table.groupby("condition")]
    for column in ("log_likelihood", "bic", "n_parameters"):
        assert together.comparison[column][0] == pytest.approx(
            sum(r.comparison[column][0] for r in apart)
        )
    assert together.parameters["condition"].tolist() == ["down", "down", "up", "up"]
    assert together.fitted(group="up").bandwidth == pytest.approx(apart[1].fitted().bandwidth)
    expected = pd.concat([r.predictions for r in apart]).sort_values(
        ["participant", "trial"], key=lambda c: c.astype(str).str.zfill(3)
    )
    assert_allclose(together.predictions["p_B"], expected["p_B"])


def test_by_participant_predicts_each_person_from_the_others(table):
    rows = table[table["participant"] < "s04"]
    result, people = (
        quick_compare(rows, SIMPLE, by="participant"),
        dict(iter(rows.groupby("participant"))),
    )
    fits = result.parameters.groupby("participant")["estimate"].agg(list)
    for row in result.participants.itertuples():
        by_fit = {
            name: baseline_log_likelihood(people[row.participant], *at) for name, at in fits.items()
        }
        assert row.log_likelihood == pytest.approx(by_fit.pop(row.participant))
        assert row.log_likelihood >= -baseline_fit(people[row.participant]).fun - 1e-3
        pooled = baseline_fit(rows[rows["participant"] != row.participant], narrowest=0.02).x
        alike = np.exp(baseline_log_likelihood(people[row.participant], *pooled))
        wanted = np.log((np.mean(np.exp(list(by_fit.values()))) + alike) / 2)
        assert row.heldout_log_likelihood == pytest.approx(wanted, abs=0.02)


def test_grid_search_picks_the_best_grid_point(table):
    widths, lapses = [0.2, 0.4, 0.6, 0.8, 1.2], [0.01, 0.1, 0.2]
    result = quick_compare(
        table, SIMPLE, search="grid", grid={"bandwidth": widths, "lapse": lapses}
    )
    height, *best = max(
        (baseline_log_likelihood(table, h, e), h, e) for h in widths for e in lapses
    )
    assert_allclose(estimates(result), best)
    assert result.comparison["log_likelihood"][0] == pytest.approx(height)
    assert estimates(result, "low")["bandwidth"] < best[0] < estimates(result, "high")["bandwidth"]
    edge = quick_compare(table, SIMPLE, search="grid", grid="bandwidth=2,3,4")
    assert estimates(edge, "at_bound")["bandwidth"]


@pytest.mark.parametrize("by", ["pooled", "participant"])
def test_any_number_of_workers_gives_the_same_result(table, by):
    rows, line_up = table[table["participant"] < "s05"], ["rational", "exemplar"]
    first, *others = (quick_compare(rows, line_up, by=by, workers=n) for n in (1, 2, 3))
    for other in others:
        for name in ("comparison", "parameters", "predictions"):
            pd.testing.assert_frame_equal(
                getattr(first, name), getattr(other, name), check_exact=True
            )


def test_the_reported_monte_carlo_error_is_the_spread_between_seeds(table):
    spec = "rational(concentration=2, particles=16, lapse=0.1)"
    rows = pd.concat([quick_compare(table, spec, seed=seed).comparison for seed in range(40)])
    assert rows["log_likelihood_mc_error"].mean() == pytest.approx(
        rows["log_likelihood"].std(), rel=0.3
    )


def test_a_difference_is_a_paired_t_interval_and_must_outsize_monte_carlo_error():
    rng, counts = np.random.default_rng(0), np.full(30, 50)
    first = rng.normal(-20, 3, (1, 30))
    second = first - rng.normal(0.1, 0.05, 30)
    gap = advantage(Scores(first), Scores(second), counts)
    assert_allclose(gap[1:3], stats.ttest_rel(first[0] / 50, second[0] / 50).confidence_interval())
    assert gap.above_zero
    noisy = Scores(np.vstack([first, first + rng.normal(0, 0.5, (8, 30))]))
    assert not advantage(noisy, Scores(second), counts).above_zero


def test_bounds_and_failed_searches_are_flagged(table, monkeypatch):
    result = quick_compare(table.assign(response=np.where(table["x"] > 0, "B", "A")), "static")
    assert estimates(result, "at_bound")["lapse"]
    assert "at a bound" in result.cautions[0]
    monkeypatch.setattr(ascent, "_MOST_STEPS", 1)
    result = quick_compare(table, "prototype", intervals=False)
    assert not result.comparison["converged"][0]
    assert "did not converge" in result.cautions[0]
    monkeypatch.setattr(rough, "_FROM_AFAR", (1, 3))
    assert not quick_compare(table, "rational", intervals=False).comparison["converged"][0]


def test_one_stray_response_does_not_decide_the_heldout_loss():
    """Only a has been shown, so without a lapse the last person's b is impossible."""
    table = pd.DataFrame(
        {"participant": np.repeat(range(4), 6), "x": [*range(6)] * 4, "label": "a", "response": "a"}
    )
    table.loc[table["x"] == 0, "response"] = None
    table.loc[23, "response"] = "b"
    result = quick_compare(table, "exemplar(bandwidth=1)", folds=4, intervals=False)
    stray = 1 / (15 + 2) / 2
    heldout = result.participants["heldout_log_likelihood"].iloc[-1]
    assert heldout == pytest.approx(4 * np.log(1 - stray) + np.log(stray))
    apart = quick_compare(table, "exemplar(bandwidth=1)", by="participant", intervals=False)
    strays = np.array([stray, 1 / (20 + 2) / 2])
    heldout = apart.participants["heldout_log_likelihood"].iloc[-1]
    assert heldout == pytest.approx(np.log(np.mean((1 - strays) ** 4 * strays)))


def test_impossible_responses_give_a_finite_flagged_score(table):
    result = quick_compare(table, "exemplar(bandwidth=0.001, lapse=0, unlabeled_weight=1)")
    assert np.isfinite(result.comparison["log_likelihood"][0])
    assert "all but impossible" in " ".join(result.cautions)


def test_participants_without_responses_are_reported(table):
    rows = table.assign(response=table["response"].where(table["participant"] != "s03"))
    assert "Dropped 80: participants with nothing to score (s03)" in repr(
        quick_compare(rows, "static")
    )


def test_three_categories_and_two_features_in_different_units():
    rng, source = np.random.default_rng(3), Exemplar(bandwidth=(0.2, 40), lapse=0.1)
    x = np.vstack([[[0, 0], [1, 1]], rng.random((2998, 2))])
    rows = pd.DataFrame({"participant": np.arange(3000) // 100, "x1": x[:, 0], "x2": 200 * x[:, 1]})
    rows["label"] = np.where(x[:, 0] < 0.4, "a", np.where(x[:, 1] < 0.5, "b", "c"))
    p = wuglab.predict(rows, source)[["p_a", "p_b", "p_c"]].to_numpy()
    rows["response"] = [rng.choice(list("abc"), p=row) for row in p]
    result = quick_compare(rows, "exemplar")
    assert result.comparison["n_parameters"][0] == 2
    assert_allclose(estimates(result)[["bandwidth[x1]", "bandwidth[x2]"]], [0.2, 40], rtol=0.1)
    assert len(result.figures) == 1 + 6 + 4 + 1 + 1


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (["static", "static"], {}, "given twice"),
        ("static", {"by": "person"}, "Choose from: mixed"),
        ("static", {"folds": 1}, "--folds"),
        ("static", {"workers": 0}, "--workers"),
        ("static", {"seed": -1}, "seed"),
        ("exemplar", {"grid": "bandwidth=1,2"}, "--search grid"),
        ("exemplar", {"search": "grid", "grid": "width=1,2"}, "Did you mean 'bandwidth'"),
        ("exemplar", {"search": "grid", "grid": "bandwidth=1,200"}, "outside 0.02 to 16"),
        ("rational(inference=exact)", {}, "Use inference=particles"),
        ("static", {"columns": "response="}, "can be scored"),
    ],
)
def test_bad_options(table, model, options, message):
    with pytest.raises(InputError, match=message):
        quick_compare(table, model, **options)
