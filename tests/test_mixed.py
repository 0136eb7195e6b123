"""The default fit to trials. All data here are simulated."""

import numpy as np
import pandas as pd
import pytest
from calibration.cases import LEARNERS
from calibration.populations import LINE, Population, Session, curve, learner, long_run, triangle
from numpy.testing import assert_allclose
from samples import default_compare
from scipy import special, stats

import wuglab
from wuglab import InputError
from wuglab.api.jobs import models_for
from wuglab.data.reading import read_trials
from wuglab.fitting.contest import on_trials
from wuglab.fitting.settings import Settings
from wuglab.fitting.trials.search import TrialSearch
from wuglab.learners.spec import as_model

RULE = {"lapse", "determinism", "bias[B]", "repetition"}
QUICK = {"intervals": False, "folds": 0, "starts": 2}


@pytest.fixture(scope="module")
def table():
    return Population(learner(LEARNERS["prototype"], 1.5), people=12, repetition=0.5).table(0)


def brute_force(rows, model, spreads, space):
    """One person's log likelihood, over an even sample of the group's rules."""
    plain = model.replace(lapse=0, determinism=1, bias=None, repetition=0)
    logs = np.log(plain.run(rows[space.names], rows["label"], space=space) + 1e-300)
    count, given = len(space.categories), rows["response"].map(space.categories.index).to_numpy()
    z = stats.qmc.MultivariateNormalQMC(np.zeros(3 + count), rng=0).random(2**14)[..., None]
    power = model.determinism * np.exp(spreads["determinism"] * z[:, 0])
    lapse = special.expit(special.logit(model.lapse) + spreads["lapse"] * z[:, 1])
    pull = model.repetition + spreads["repetition"] * z[:, 2]
    bias = np.log(model.bias) + spreads["bias"] / np.sqrt(2) * z[:, 3:, 0]
    said = np.vstack([np.zeros(count), np.eye(count)[given[:-1]]])
    chances = special.softmax(power[..., None] * logs + pull[..., None] * said + bias[:, None], 2)
    own = lapse / count + (1 - lapse) * chances[:, np.arange(len(given)), given]
    return special.logsumexp(np.log(own).sum(axis=1), b=1 / len(z)), own.mean(axis=0)


@pytest.mark.parametrize("categories", [2, 3])
def test_each_persons_rule_is_integrated_out(table, categories):
    if categories == 3:
        table = Population(learner(wuglab.Prototype(prior_count=3)), triangle, 12).table(1)
    result = default_compare(table, "prototype", **QUICK)
    spreads = result.population.set_index("parameter")["estimate"]
    scores = result.participants.set_index("participant")["log_likelihood"]
    for name, rows in list(result.predictions.groupby("participant", observed=True))[:3]:
        rows = rows.astype({"response": str})
        wanted, chances = brute_force(rows, result.fitted(), spreads, result.space)
        assert scores[name] == pytest.approx(wanted, abs=0.12)
        predicted = [row[f"p_{row['response']}"] for row in rows.to_dict("records")]
        assert_allclose(predicted, chances, atol=0.01)


def test_a_heldout_person_is_integrated_over_the_other_folds_group(table):
    result = default_compare(table, "prototype", intervals=False, folds=3)
    fit = result.ranking.fits[0].fits[0].folds[0]
    person = result.participants.iloc[result.ranking.groups[0].folds[0][0]]
    rows = table[table["participant"] == person["participant"]]
    spreads = {name: each.estimate for name, each in fit.spreads.items()}
    wanted = brute_force(rows, fit.model, spreads, result.space)[0]
    assert person["heldout_log_likelihood"] == pytest.approx(wanted, abs=0.12)


@pytest.mark.parametrize("spec", ["prototype", "rational", "sustain"])
def test_a_heldout_score_owes_nothing_to_the_same_fold(table, spec):
    first = default_compare(table, spec, folds=2, intervals=False)
    watched, *mates = first.ranking.groups[0].folds[0]
    others = table["participant"].isin(first.participants["participant"][mates])
    changed = table.assign(response=table["response"].where(~others, "A"))
    second = default_compare(changed, spec, folds=2, intervals=False)
    before, after = (each.participants.iloc[watched] for each in (first, second))
    assert before["heldout_log_likelihood"] == after["heldout_log_likelihood"]
    assert before["log_likelihood"] != after["log_likelihood"]


def two_problems_with_their_own_categories(seed):
    first = Population(learner(wuglab.Prototype(prior_count=3)), triangle, 8).table(seed)
    names = {"A": "A", "B": "D", "C": "D"}
    second = first.assign(label=first["label"].map(names), response=first["response"].map(names))
    return pd.concat([first.assign(problem=1), second.assign(problem=2)])


@pytest.mark.parametrize("by", ["mixed", "pooled"])
@pytest.mark.parametrize("spec", ["prototype", "static", "gcm"])
def test_the_gradient_is_the_heights(spec, by):
    rows = two_problems_with_their_own_categories(0)
    noise = np.random.default_rng(0).normal(size=(len(rows), 4))
    rows[["x3", "x4", "x5", "x6"]] = noise  # enough for the GCM's own formula
    contest = on_trials(read_trials(rows), [as_model(spec)], Settings(by))
    (candidate,) = contest.candidates
    search = TrialSearch(candidate.coordinates, contest.people, candidate.personal, (), 1, 0)
    surface = search.surface(np.arange(1, 8))
    point = surface.usual + np.random.default_rng(1).uniform(-0.03, 0.03, len(surface.usual))
    learner_point = point[: candidate.coordinates.learner_axes]
    surface = surface.settled_at(point).settled_at(point)
    at = surface.evaluate(point, surface.odds.at(learner_point), surface.modes)
    gradient = surface.derivatives(at, surface.odds.slopes(learner_point))[0].sum(axis=0)
    nudges = (1e-3 if by == "mixed" else 1e-5) * np.eye(len(point))
    heights = [[surface.measure(point + s * n).by_person.sum() for s in (1, -1)] for n in nudges]
    wanted = np.subtract(*np.transpose(heights)) / (2 * nudges.max())
    slack = 0.05 if by == "mixed" else 1e-5
    assert_allclose(gradient, wanted, rtol=slack, atol=slack * np.abs(wanted).mean())
    if by == "pooled":
        model = candidate.coordinates.model_at(point)
        predicted = wuglab.predict(rows, model).astype({"response": str, "participant": str})
        own = predicted[predicted["participant"] != "p001"].to_dict("records")
        wanted = sum(np.log(row[f"p_{row['response']}"]) for row in own)
        assert at.by_person.sum() == pytest.approx(wanted)


def test_the_group_is_recovered():
    truth = pd.Series({"slopes[B]": 4, "offsets[B]": 0.7, "repetition": 1})
    covered, spreads = [], []
    for seed in range(8):
        rows = Population(curve(), people=150, repetition=1).table(seed)
        result = default_compare(rows, "static", folds=0)
        estimates = result.parameters.set_index("parameter")
        own = estimates.loc[truth.index]
        covered += list(truth.between(own["low"], own["high"]))
        assert_allclose(own["estimate"], truth, rtol=0.4)
        spreads.append(
            result.population.set_index("parameter")["estimate"][["determinism", "bias"]]
        )
    assert_allclose(np.mean(spreads, axis=0), [0.3, 0.5], atol=0.08)
    assert np.mean(covered) > 0.85
    assert estimates["varies"].to_dict() == {n: n in RULE for n in estimates.index}


def fitted_names(table, spec, **options):
    result = default_compare(table, spec, **QUICK | options)
    return {*result.parameters["parameter"]} & RULE, {*result.population["parameter"]}


def test_every_model_gets_the_same_rule_unless_it_has_its_own_or_a_value(table):
    everything = {"lapse", "determinism", "bias", "repetition"}
    for spec in ("exemplar(unlabeled=ignore)", "rational", "gcm"):
        assert fitted_names(table, spec) == (RULE, everything)
    assert fitted_names(table, "static") == ({"lapse", "repetition"}, everything)
    assert fitted_names(table, "static(slopes=3)")[1] == everything - {"determinism"}
    assert fitted_names(table, "alcove") == (RULE - {"determinism"}, everything)
    given = "prototype(determinism=2, bias=none, lapse=0.1)"
    assert fitted_names(table, given) == ({"repetition"}, {"repetition"})
    assert fitted_names(table, "prototype", by="pooled") == (RULE, set())
    assert fitted_names(table, "prototype", rule="Lapse") == ({"lapse"}, {"lapse"})
    assert fitted_names(table, "prototype", rule="none") == (set(), set())
    assert fitted_names(table, "boundary", by="participant") == ({"lapse"}, set())
    with pytest.raises(InputError, match="Did you mean 'repetition'"):
        default_compare(table, "static", rule="repitition")


def test_any_number_of_workers_gives_the_same_result(table):
    first, second = (default_compare(table, ["rational", "gcm"], workers=n) for n in (1, 2))
    assert first.theory_free_loss == second.theory_free_loss
    for name in ("comparison", "parameters", "population", "predictions"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def test_the_filter_is_finished_at_the_size_that_is_scored(table, monkeypatch):
    sizes, beliefs = [], wuglab.Rational.beliefs

    def noting(self, *arguments):
        sizes.append(self.particles)
        return beliefs(self, *arguments)

    contest = on_trials(read_trials(table), [wuglab.Rational()], Settings("pooled"))
    search = TrialSearch(contest.candidates[0].coordinates, contest.people, (), (), 2, 0)
    monkeypatch.setattr(wuglab.Rational, "beliefs", noting)
    surface, _ = search.peaks(np.arange(12))
    assert min(sizes) < 100 == max(sizes)
    assert surface.odds.finishing.particles == 100


def wide_table(features, categories, people=6, trials=120, seed=0):
    rng = np.random.default_rng(seed)
    centres, kinds = (
        rng.normal(size=(categories, features)),
        rng.integers(categories, size=people * trials),
    )
    x = centres[kinds] + rng.normal(0, 0.5, (len(kinds), features))
    given = np.where(rng.random(len(kinds)) < 0.8, kinds, rng.permutation(kinds))
    table = pd.DataFrame(x).rename(columns=lambda n: f"x{n + 1}")
    return table.assign(participant=np.arange(len(x)) // trials, label=kinds, response=given)


@pytest.mark.parametrize(("features", "categories"), [(200, 2), (4, 30)])
def test_the_default_line_up_takes_wide_data(features, categories):
    rows = wide_table(features, categories)
    result = default_compare(rows, folds=2, starts=2)
    table = result.comparison.set_index("model")
    assert len(table) == 4
    assert table["n_parameters"]["static"] > (features + 1) * (categories - 1)
    assert table["heldout_log_loss"]["static"] < 0.85 * np.log(categories)
    slopes = result.parameters["parameter"].str.startswith("slopes[")
    assert slopes.sum() == features * (categories - 1)


def test_attention_to_one_of_many_features_is_found():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((1600, 24))).rename(columns=lambda n: f"x{n + 1}")
    rows = rows.assign(
        participant=np.arange(1600) // 80, label=np.where(rows["x7"] > 0.5, "b", "a")
    )
    source = wuglab.GCM(sensitivity=10, attention=[1] * 6 + [30] + [1] * 17, noise=0.01, lapse=0.05)
    rows["response"] = np.where(rng.random(1600) < wuglab.predict(rows, source)["p_b"], "b", "a")
    result = default_compare(rows, "gcm", folds=0)
    attention = np.array(result.fitted().attention)
    assert attention[6] > 3 * np.delete(attention, 6).max()
    assert result.parameters.set_index("parameter")["low"].notna()["sensitivity"]


def test_a_default_result_gives_values_to_plan_with(table):
    result = default_compare(table, ["prototype", "static"], folds=0, study="test-item-order")
    estimates = result.parameters.query("model == 'prototype'").set_index("parameter")
    (plausible,) = models_for(wuglab.load_study("test-item-order"), "prototype", result)
    ranges = plausible.ranges().set_index("parameter")
    assert_allclose(
        ranges.loc[estimates.index, ["low", "high"]], estimates[["estimate"] * 2], atol=1e-6
    )
    assert result.fitted("prototype").repetition == estimates["estimate"]["repetition"]


def test_one_person_is_fitted_alone_and_a_few_get_no_intervals(table):
    alone = default_compare(table[table["participant"] == "p001"], ["exemplar", "static"])
    assert alone.population.empty
    assert alone.parameters["low"].notna().all()
    assert alone.winner is alone.theory_free_loss is None
    few = default_compare(Population(curve(), people=4).table(0), ["exemplar", "static"])
    assert few.parameters["low"].isna().all()
    assert few.comparison[["heldout_low", "behind_best_low"]].isna().all(axis=None)
    assert few.winner is None
    assert "Fewer than 5 participants" in " ".join(few.cautions)
    assert "nan" not in few._repr_html_().lower()


class Threshold(wuglab.Model):
    cut: float = wuglab.parameter(0.0, search=(-1.5, 1.5))
    smooth = False

    def beliefs(self, sequences, seeds):
        return np.eye(2)[(sequences.items[:, 0] > self.cut).astype(int)]


def test_a_model_with_no_slopes_is_still_searched():
    def beyond(session, _):
        return 500 * np.column_stack([session.x < 0.73, session.x > 0.73])

    rows = Population(beyond, long_run, 10, differ=False, lapse=0.1).table(0)
    result = default_compare(rows, [Threshold, "static"], folds=2)
    assert result.fitted("Threshold").cut == pytest.approx(0.73, abs=0.005)
    assert not result.comparison.set_index("model")["worse_than_best"]["Threshold"]


def test_a_prior_does_not_close_an_interval_that_the_data_leave_open():
    """With two labeled items, the twin's bandwidth and determinism are one parameter."""

    def two_labels(_condition, _rng):
        x = np.append([-1.0, 1.0], np.linspace(-2, 2, 81))
        return Session(LINE, x[:, None], ["A", "B", *[None] * 81])

    twin = wuglab.Exemplar(bandwidth=0.25, unlabeled="ignore")
    rows = Population(learner(twin, 0.2), two_labels, 130).table(0)
    rows.loc[rows["trial"] < 3, "response"] = None
    result = default_compare(rows, "exemplar(unlabeled=ignore)", folds=0)
    assert result.profiles.empty
    ends = result.parameters.set_index("parameter")
    assert ends["low"]["bandwidth"] < 0.25 < ends["high"]["bandwidth"]
    assert ends["low"]["determinism"] < 0.2 < ends["high"]["determinism"]
