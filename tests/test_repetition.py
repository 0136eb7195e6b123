"""The pull of the previous response, wherever a model responds."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr
from serving import example, short_study

import wuglab
from wuglab import Exemplar, InputError, Static
from wuglab.learners.response import ResponseRule
from wuglab.learners.spec import as_model
from wuglab.planning.forecasts import Forecaster
from wuglab.planning.goals import Discriminate, Effort
from wuglab.simulation.adaptive import Picker
from wuglab.simulation.error_curves import ErrorCurves
from wuglab.simulation.participants import simulate_study
from wuglab.simulation.plausible import plausible_models
from wuglab.simulation.responding import expected_chances


def pulled(belief, previous, repetition, lapse=0.0):
    strength = np.array(belief, float)
    if previous is not None:
        strength[previous] *= np.exp(repetition)
    return lapse / len(strength) + (1 - lapse) * strength / strength.sum()


def every_history(beliefs, asked, repetition, lapse):
    """Each sequence of responses, with its probability."""
    for said in itertools.product(range(beliefs.shape[1]), repeat=sum(asked)):
        chance, previous = 1.0, None
        for belief, response in zip(beliefs[np.array(asked, bool)], said, strict=True):
            chance *= pulled(belief, previous, repetition, lapse)[response]
            previous = response
        yield said, chance


def test_run_and_learner_use_the_last_response_that_there_was():
    x, labels, said = [-1, 1, 0.2, 0.4], ["a", "b", None, None], [None, "b", None, "a"]
    model = Exemplar(bandwidth=1, repetition=1.5, lapse=0.1)
    beliefs = Exemplar(bandwidth=1).run(x, labels)
    expected = [pulled(b, p, 1.5, 0.1) for b, p in zip(beliefs, [None, None, 1, 1], strict=True)]
    assert_allclose(model.run(x, labels, responses=said), expected)
    learner = model.start(wuglab.Space.of({"x": (-1, 1)}, "ab"))
    for item, label, response, chances in zip(x, labels, said, expected, strict=True):
        assert_allclose(learner.predict(item), chances)
        learner.learn(item, label, response)
    for bad, message in ((["a"], "4 items and 1 responses"), ([*"abac"], "'c' is not a category")):
        with pytest.raises(InputError, match=message):
            model.run(x, labels, responses=bad)


@given(st.lists(st.booleans(), min_size=1, max_size=5), st.integers(2, 3), st.floats(-4, 4))
def test_expected_chances_equal_a_sum_over_every_history(asked, categories, repetition):
    beliefs = np.random.default_rng(len(asked)).dirichlet(np.ones(categories), len(asked))
    rule = ResponseRule(0.1, 1.0, None, repetition)
    found = expected_chances(rule, beliefs[None], np.array([asked]))[0, asked]
    expected = np.zeros(found.shape)
    for said, chance in every_history(beliefs, asked, repetition, 0.1):
        expected[np.arange(len(said)), np.array(said, int)] += chance
    assert_allclose(found, expected, atol=1e-12)


def mixed_study():
    items = {"values": [1, 4, 6, 9]}
    adaptive = {"goal": "discriminate", "trials": 3, "models": ["exemplar(repetition=2)", "mpm"]}
    phases = {
        "train": {"feedback": True, "items": items, "blocks": 6, "criterion": {"accuracy": 0.75}},
        "watch": {"task": "observe", "items": items},
        "spot": {"task": "one-back", "repeats": 0.25, "items": items},
        "set": {"task": "slider", "judge": "boundary"},
        "picked": {"items": items, "adaptive": adaptive},
    }
    return short_study(truth={"boundary": 5}, phases=phases)


def test_simulated_probabilities_follow_each_persons_own_last_response():
    study, rng = mixed_study(), np.random.default_rng(0)
    own = {
        f"all-{n}": Exemplar(bandwidth=3 + n // 3, lapse=0.2, repetition=rng.normal(0, 2))
        for n in range(1, 10)
    }
    table = simulate_study(study, own["all-1"], 9, 0, True, own)
    assert table.groupby("participant", observed=True).size().nunique() > 1
    for name, rows in table.astype(object).groupby("participant"):
        model, previous = own[name], None
        learner = Exemplar(bandwidth=model.bandwidth).start(study.space)
        for row in rows[rows["task"] != "slider"].itertuples():
            chances = pulled(learner.predict(row.x), previous, model.repetition, 0.2)
            assert_allclose([row.p_dax, row.p_wug], chances)
            learner.learn(row.x, row.label)
            if row.task == "classify":
                previous = ["dax", "wug"].index(row.response)
        train = rows[rows["phase"] == "train"]
        met = (train["response"] == train["truth"]).groupby(train["block"]).mean() >= 0.75
        assert not met.iloc[:-1].any()
        assert met.iloc[-1] or len(met) == 6


def test_predict_gives_back_the_probabilities_of_a_simulation():
    model, study = "exemplar(repetition=1.5, lapse=0.2)", mixed_study()
    table = wuglab.simulate(study, model, 4, probabilities=True).query("task != 'slider'")
    again = wuglab.predict(table.drop(columns=["p_dax", "p_wug"]), model, study=study)
    assert_allclose(again["p_wug"], table["p_wug"])


@pytest.mark.parametrize("served", [False, True])
def test_a_guesser_repeats_as_often_as_the_log_odds_say(served, tmp_path):
    study = short_study(phases={"all": {"items": {"uniform": True, "count": 150}}})
    if served:
        with wuglab.serve(study, tmp_path / "s.db", 0, wait=False) as server:
            crowd = wuglab.bots(server.url, 4, Static(repetition=1.5))
        said = np.array([bot.responses for bot in crowd.bots])
    else:
        said = np.reshape(
            wuglab.simulate(study, Static(repetition=1.5), 4)["response"].tolist(), (4, -1)
        )
    assert (said[:, 1:] == said[:, :-1]).mean() == pytest.approx(1 / (1 + np.exp(-1.5)), abs=0.05)


def test_error_curves_are_the_mean_of_many_simulations():
    items = {"values": [1, 2, 3, 8, 9]}
    phases = {"train": {"feedback": True, "order": "ascending", "items": items, "blocks": 3}}
    conditions = {"short": {"phases": {"train": {"blocks": 2}}}, "long": {}}
    study = short_study(truth={"boundary": 5}, phases=phases, conditions=conditions)
    model = Exemplar(bandwidth=4, repetition=2.5)
    rows = wuglab.simulate(study, model, 4000)
    wrong = rows["response"].astype(str) != rows["truth"].astype(str)
    sampled = wrong.groupby([rows["block"], rows["condition"]], observed=True).mean().unstack()
    curves = ErrorCurves(study, 2, 0)
    assert_allclose(curves.of(model), sampled, atol=0.015)
    assert np.nanmax(np.abs(curves.of(model.replace(repetition=0)) - sampled)) > 0.04


def test_the_forecast_of_recovery_is_that_of_an_ideal_judge():
    """The two models differ in nothing else, so a forecast that ignored it would be a half."""
    study = short_study(phases={"all": {"order": "fixed", "items": {"values": [1, 4, 6, 9, 5]}}})
    models = {r: Static(slopes=0.2, offsets=0, lapse=0.1, repetition=r) for r in (2, -1)}
    beliefs = Static(slopes=0.2).run([1, 4, 6, 9, 5], [None] * 5, space=study.space)
    chances = [[c for _, c in every_history(beliefs, [True] * 5, r, 0.1)] for r in models]
    goal = Discriminate(plausible_models(study, {str(r): model for r, model in models.items()}))
    forecast = goal.scores(study, ["all"], 0, Effort(100, 1)).mean()
    assert forecast == pytest.approx(np.max(chances, axis=0).sum() / 2, abs=0.015)
    last = sum(c * said[-1] for said, c in every_history(beliefs, [True] * 5, 2, 0.1))
    assert Forecaster.of(study, "all", 0, 1).chances(models[2])[0, -1, 1] == pytest.approx(last)


def test_the_picker_looks_ahead_from_each_possible_response():
    space, grid = example("adaptive").space, np.linspace(-2, 2, 41)
    slopes, pulls = (2, 1, 3), (2.5, 0, -1)
    specs = [[f"static(slopes={s}, repetition={r})"] for s, r in zip(slopes, pulls, strict=True)]
    pool = {"items": grid[:, None], "truth": [-1] * 41, "label": [-1] * 41}
    picker = Picker.of(space, {"goal": "discriminate", "hypotheses": specs, **pool})
    shown, picks = [0.3, -0.2, 0.9, 0.1], []

    def chances(x, previous):
        pairs = zip(slopes, pulls, strict=True)
        return np.array([pulled([1, np.exp(s * x)], previous, r) for s, r in pairs])

    for last in (0, 1, -1):
        weights, previous = np.ones(3), None
        for x, response in zip(shown, [0, 1, -1, last], strict=True):
            if response >= 0:
                weights *= 0.0005 + 0.999 * chances(x, previous)[:, response]
                previous = response
        weights /= weights.sum()
        ahead = [chances(x, previous) for x in grid]
        picks.append(np.argmax([entr(weights @ p).sum() - weights @ entr(p).sum(1) for p in ahead]))
    assert picker.options(np.array(shown)[:, None], [-1] * 4, [0, 1, -1, -1], True) == picks
    assert picks[0] != picks[1]


@pytest.mark.parametrize(
    "use",
    [
        lambda model: wuglab.simulate("manifolds", model, 1),
        lambda model: wuglab.simulate("co-training", model, 2),
        lambda model: wuglab.simulate("free-sort", model.replace(labels="open"), 1),
        lambda model: wuglab.LearnerClassifier(model).fit([[0], [1]], [0, 1]),
        lambda model: wuglab.SorterClassifier(model).fit([[0], [1]], [0, 1]),
    ],
)
def test_where_no_response_follows_another_it_is_refused(use):
    with pytest.raises(InputError, match="repetition has no effect on a"):
        use(as_model("rational(repetition=1)"))
