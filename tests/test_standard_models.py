import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import standard_baselines as twins
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import default_compare, general_trials, quick_compare
from scipy.stats import multivariate_normal, norm

import wuglab
from wuglab import GCM, MPM, Alcove, Boundary, Exemplar, InputError, Space, Sustain, check_model

cases = st.builds(
    general_trials, st.integers(0, 999), st.integers(1, 60), st.integers(1, 4), st.integers(2, 4)
)


def numbers(labels):
    return np.array(labels, dtype=float)


@pytest.mark.parametrize("name", ["alcove", "sustain"])
def test_equal_to_catlearn(shared, reference, name):
    path, values = shared / "reference" / "alcove_sustain.csv", reference["alcove_sustain"][name]
    kind = {"alcove": Alcove, "sustain": Sustain}[name]
    model, table = (
        kind(**{n: v for n, v in values.items() if n in kind.parameters}),
        pd.read_csv(path),
    )
    assert len(model.given) == 4
    for found in (
        model.run(table[["x1", "x2", "x3"]], table["label"])[:, 0],
        wuglab.predict(path, model)["p_A"],
        wuglab.predict(path, model, discrete="x1,x2,x3")["p_A"],
        wuglab.predict(table[:3], model)["p_A"],  # the corners not yet seen have units too
    ):
        assert_allclose(found, table[f"{name}_p_A"][: len(found)], rtol=0, atol=1e-9)


@pytest.mark.parametrize(("kind", "twin"), [(GCM, twins.gcm), (MPM, twins.mpm)])
@given(
    case=cases,
    metric=st.sampled_from([1, 2, 1.5, 0.7]),
    power=st.sampled_from([1, 2]),
    decay=st.sampled_from([0, 0.2]),
    weight=st.sampled_from([1, 0.3, 0]),
    ignores_first=st.booleans(),
)
def test_similarity_models_equal_their_twins(
    kind, twin, case, metric, power, decay, weight, ignores_first
):
    x, labels, space = case
    x, attention = x.round(), np.arange(1.0, x.shape[1] + 1)  # so that items repeat
    attention[0] *= not (ignores_first and len(attention) > 1)
    similarity = ("exponential", "gaussian")[power - 1]
    model = kind(sensitivity=0.4, attention=attention, metric=metric, similarity=similarity)
    model = model.replace(noise=0) if kind is GCM else model
    found = model.replace(decay=decay, unlabeled_weight=weight).run(x, labels, space=space)
    settings = 0.4, attention / attention.sum(), metric, power, decay, weight
    assert_allclose(found, twin(x, numbers(labels), len(space.categories), *settings), atol=1e-9)


@given(case=cases)
def test_the_exemplar_model_is_a_gcm(case):
    x, labels, space = case
    gcm = GCM(similarity="gaussian", metric=2, sensitivity=x.shape[1] / (2 * 0.6**2))
    gcm, exemplar = gcm.replace(unlabeled="learn", noise=0), Exemplar(bandwidth=0.6)
    assert_allclose(
        gcm.run(x, labels, space=space), exemplar.run(x, labels, space=space), atol=1e-9
    )


@pytest.mark.parametrize("kind", [GCM, MPM, Alcove])
def test_supervised_models_teach_themselves_only_when_asked(kind):
    x, labels, space = general_trials(0, 30, 2, 2)
    probed = kind(unlabeled="learn").run(x, labels, space=space, frozen=np.isnan(numbers(labels)))
    taught = kind(unlabeled="learn").run(x, labels, space=space)
    assert np.abs(taught - probed).max() > 1e-3
    for model in (kind(), kind(self_label="soft").replace(unlabeled="ignore")):
        assert not model.learns_from_unlabeled
        assert_allclose(model.run(x, labels, space=space), probed)
    for model in (kind(unlabeled_weight=1), kind(self_label="soft")):
        assert model.learns_from_unlabeled
        assert_allclose(model.run(x, labels, space=space), taught)


def test_background_noise_is_added_to_each_summed_similarity():
    found = GCM(sensitivity=2, noise=0.3).run([0, 1, 0.25, 900], ["a", "b", None, None])[:, 0]
    near, far = np.exp([-0.5, -1.5])
    after_one = (np.exp(-2) + 0.3) / (np.exp(-2) + 0.6)
    assert_allclose(found, [0.5, after_one, (near + 0.3) / (near + far + 0.6), 0.5])


@pytest.mark.parametrize("kind", [GCM, MPM])
def test_prior_knowledge_is_items_at_the_means(kind):
    x, labels, space = general_trials(0, 30, 2, 2)
    means = np.array([[-1.0, 0], [1, 2]])
    knowing = kind(category_means=means, prior_count=3).run(x, labels, space=space)
    shown = kind().run(np.vstack([means] * 3 + [x]), [0, 1] * 3 + labels, space=space)
    assert_allclose(knowing, shown[6:], atol=1e-12)


@given(case=cases, weight=st.sampled_from([1, 0.3]))
def test_alcove_equals_its_twin(case, weight):
    x, labels, space = case
    model = Alcove(specificity=1.5, attention_rate=0.05, weight_rate=0.05, unlabeled_weight=weight)
    x = np.vstack([x, x[0] + 1, x[0] + 2, x[:5]])  # not binary, and with repeats
    labels, count = [*labels, None, None, *labels[:5]], len(space.categories)
    given = x, numbers(labels), count, np.unique(x, axis=0), 1.5, 2, 0.05, 0.05, weight
    declared = model.run(x, labels, space=replace(space, items=x))
    assert_allclose(declared, twins.alcove(*given), atol=1e-9)
    found = model.run(x, labels, categories=space.categories)
    assert_allclose(found, twins.alcove(*given, as_met=True), atol=1e-9)


@pytest.mark.parametrize("features", [1, 3, 6])
def test_alcove_has_every_corner_of_binary_features(features):
    rng, corners = np.random.default_rng(0), np.array([*itertools.product([0, 1], repeat=features)])
    x, labels = rng.integers(2, size=(40, features)), rng.integers(3, size=40)
    found = Alcove(specificity=3, weight_rate=0.05).run(x, labels)
    assert_allclose(found, twins.alcove(x, labels, 3, corners, 3, 2, 0.2, 0.05), atol=1e-9)


def test_alcoves_units_come_from_the_study_or_from_a_grid_if_asked():
    assert len(Alcove().unit_places(wuglab.load_study("test-item-order").space)) == 81
    drawn = wuglab.load_study("prior-exposure").space
    assert len(Alcove().unit_places(drawn)) == 0
    grid = Alcove(units="grid").unit_places(drawn)
    assert_allclose(np.diff(grid[:, 0]), np.ptp(grid) / 255)
    many = Space.of({f"x{n}": (0, 1) for n in range(20)}, "ab")
    assert Alcove(units="grid").unit_places(many).shape == (1024, 20)


@pytest.mark.parametrize("spec", ["alcove", "alcove(unlabeled=learn)", "alcove(weight_rate=0.3)"])
def test_alcove_knows_nothing_of_other_people_or_later_trials(spec):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"participant": np.repeat([1, 2], 60), "x": rng.uniform(0, 1, 120)})
    table.loc[:1, "x"] = 0, 1  # so that the range is the same throughout
    table["label"] = np.where(table["x"] > 0.5, "b", "a")
    table.loc[30:59, "label"] = None
    alone = wuglab.predict(table[:30], spec)["p_a"]
    assert np.ptp(alone) > 0.2
    for rows in (60, 120):
        assert_allclose(wuglab.predict(table[:rows], spec)["p_a"][:30], alone, atol=1e-12)


def test_alcove_places_no_unit_for_a_trial_that_teaches_nothing():
    x, labels, space = general_trials(0, 60, 2, 2)
    shown = ~np.isnan(numbers(labels))
    expected = Alcove().run(x[shown], numbers(labels)[shown], space=space)
    for found in (
        Alcove().run(x, labels, space=space),
        Alcove(unlabeled_weight=0).run(x, labels, space=space),
        Alcove(unlabeled="learn").run(x, labels, space=space, frozen=~shown),
    ):
        assert_allclose(found[shown], expected, atol=1e-12)


@pytest.mark.parametrize("seed", [0, 11, 12])
def test_alcoves_default_rate_is_stable_among_crowded_units(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=800)
    labels = (rng.random(800) < norm.cdf(x)).astype(float)
    assert np.abs(Alcove().run(x, labels)[400:, 1] - norm.cdf(x[400:])).mean() < 0.15
    assert np.isfinite(Alcove(weight_rate=1e6, attention_rate=1e6).run(x, labels)).all()


@given(case=cases, threshold=st.sampled_from([0.5, 0.9]))
def test_sustain_equals_its_twin(case, threshold):
    x, labels, space = case
    model = Sustain(focus=3, competition=2, consistency=8, learning_rate=0.2, threshold=threshold)
    settings = len(space.categories), 3, 2, 8, 0.2, threshold
    expected, _ = twins.sustain((x + 3) / 6, numbers(labels), *settings)
    assert_allclose(model.run(x, labels, space=space), expected, atol=1e-9)


def test_sustain_counts_unordered_levels_as_equally_far_apart():
    learner = Sustain().start(Space.of({"hue": {"red", "green", "blue"}}, "ab")).learn("red", "a")
    learned = 0.092327 * np.exp(-(1 + 0.092327))  # the weight, times one mismatch's activation
    expected = 1 / (1 + np.exp(-16.924073 * learned))
    assert_allclose([learner.predict(hue)[0] for hue in ("green", "blue")], expected)
    assert learner.model.clusters(learner.state)["hue=red"].tolist() == [1]


def test_sustain_sorts_freely_as_its_twin_does_over_all_orders():
    x = np.array([0, 0.3, 0.45, 0.7, 1])
    together = np.zeros((5, 5))
    for order in map(list, itertools.permutations(range(5))):
        joined = twins.sustain(x[order, None], np.full(5, np.nan), 2, 9, 1, 1, 0.3, 0.7)[1]
        piles = np.array(joined)[np.argsort(order)]
        together += (piles[:, None] == piles) / 120
    items = pd.DataFrame({"item": list("abcde"), "x": x, "label": None})
    sorts = wuglab.sort(items, "sustain(learning_rate=0.3, threshold=0.7)", runs=4000)
    piles = sorts["pile"].to_numpy().reshape(-1, 5)
    assert 0.2 < together[1, 2] < 0.95
    assert_allclose((piles[:, :, None] == piles[:, None]).mean(axis=0), together, atol=0.03)


def test_sustains_threshold_is_recovered_from_free_sorts():
    sorts = wuglab.simulate("free-sort", "sustain(threshold=0.8, lapse=0.02)", participants=4)
    fitted = "sustain(focus=9, learning_rate=0.09)"
    result = default_compare(sorts, fitted, study="free-sort", folds=0, intervals=False, starts=2)
    assert result.fitted().threshold == pytest.approx(0.8, abs=0.06)


def test_a_linear_bound_is_the_chance_of_the_highest_noisy_score():
    x, labels, space = general_trials(1, 6, 2, 3)
    slopes, offsets = np.array([[1, -0.5], [0.3, 0.8]]), np.array([0.2, -0.4])
    found = Boundary(slopes=slopes, offsets=offsets).run(x, labels, space=space)
    for item, row in zip(x, found, strict=True):
        scores = np.append(0, slopes @ item + offsets)
        leads = [own - np.delete(scores, place) for place, own in enumerate(scores)]
        assert_allclose(
            row, multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]]).cdf(leads), atol=1e-4
        )
    two = Boundary(slopes=[[1, -0.5]], offsets=0.2).run(
        x, [0, 1] * 3, space=general_trials(1, 6, 2, 2)[2]
    )
    assert_allclose(two[:, 1], norm.cdf(x @ [1, -0.5] + 0.2))


@pytest.mark.parametrize("sign", [1, -1])
def test_rules_follow_their_equations(sign):
    x, labels, space = general_trials(2, 20, 3, 3)
    rule = Boundary(form="one_dimensional", features="x2", criteria=[-1, 0.5], slopes=2 * sign)
    expected = np.diff(norm.cdf([-np.inf, -1, 0.5, np.inf], x[:, [1]], 0.5))
    assert_allclose(rule.run(x, labels, space=space), expected[:, ::sign], atol=1e-12)
    both = Boundary(
        form="conjunctive", features=["x3", "x1"], criteria=[1, 0], slopes=[2, sign], inside=1
    )
    inside = norm.cdf(2 * (x[:, 2] - 1)) * norm.cdf(sign * x[:, 0])
    assert_allclose(
        both.run(x, labels, space=space).T, [(1 - inside) / 2, inside, (1 - inside) / 2]
    )
    assert_allclose(
        Boundary(form="guessing", bias=[1, 1, 2]).run(x, labels, space=space)[:, 2], 0.5
    )


BOUNDS = {
    "boundary": "slopes=[[0.8, -0.02]], offsets=0.3",
    "boundary(form=one_dimensional, features=tilt)": "slopes=-0.05, criteria=130",
    "boundary(form=conjunctive)": "slopes=[1.5, -0.05], criteria=[4, 200]",
    "boundary(form=guessing, bias=fit)": "bias=[1, 3]",
}


def answered(model, trials, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"size": rng.uniform(0, 10, trials), "tilt": rng.uniform(0, 300, trials)})
    table["label"] = np.where(table["size"] + table["tilt"] / 60 > 7, "b", "a")
    table["participant"] = np.arange(trials) // 60
    second = wuglab.predict(table, model, features="size,tilt")["p_b"]
    return table.assign(response=np.where(rng.random(trials) < second, "b", "a"), simulated=True)


@pytest.mark.parametrize("form", BOUNDS)
def test_each_bound_wins_on_its_own_responses(form):
    opening = form.replace(", bias=fit", "").replace(")", ", ") if "(" in form else f"{form}("
    table = answered(f"{opening}{BOUNDS[form]})", 600)
    result = quick_compare(
        table, list(BOUNDS), features="size,tilt", folds=0, intervals=False, starts=4
    )
    assert result.comparison["model"].iloc[0] == form
    assert result.comparison.set_index("model")["n_parameters"][list(BOUNDS)].tolist() == [
        4,
        3,
        5,
        2,
    ]


def test_a_gcm_fit_is_in_the_datas_units_and_does_not_depend_on_them():
    table = answered("gcm(sensitivity=1.5, attention=[0.98, 0.02], noise=0)", 3000)
    options = {"features": "size,tilt", "folds": 0, "starts": 2}
    fit = quick_compare(table, "gcm(lapse=0, noise=0)", **options)
    found = fit.parameters.set_index("parameter")
    assert found["low"]["sensitivity"] < 1.5 < found["high"]["sensitivity"] < 2
    assert 0.97 < found["low"]["attention[size]"] < 0.98 < found["high"]["attention[size]"]
    other = quick_compare(
        table.assign(tilt=table["tilt"] / 1000), "gcm(lapse=0, noise=0)", **options
    )
    heights = [each.comparison["log_likelihood"].iloc[0] for each in (fit, other)]
    assert heights[0] == pytest.approx(heights[1], abs=0.001)


@pytest.mark.parametrize(
    "spec",
    [
        "gcm(sensitivity=0.02, attention=[3, 1], metric=2, decay=0.1)",
        "gcm(category_means=[[0, 100], [1, 200]])",
        "mpm(sensitivity=0.001, similarity=gaussian, self_label=hard)",
        "alcove(specificity=[4, 0.01], category_means=[[0, 100], [1, 200]])",
        "sustain(threshold=0.9, category_means=[[0, 100], [1, 200]])",
        "boundary(features=x2, slopes=0.01, offsets=1)",
    ],
)
def test_given_values_keep_the_contract(spec):
    assert len(check_model(spec, Space.of({"x1": (0, 1), "x2": (100, 400)}, "ab"))) == 10


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gcm(attention=[1, 2, 3])", "one value for each feature"),
        ("gcm(attention=[0, 0])", "a weight above 0"),
        ("gcm(sensitivity=[1, 2])", "sensitivity needs one value."),
        ("boundary(form=one_dimensional)", "needs one feature of size, tilt"),
        ("boundary(features=sise)", "size"),
        ("boundary(form=conjunctive, inside=c)", "not a category"),
        ("boundary(criteria=3)", "no effect with form=linear"),
    ],
)
def test_mistakes_are_named(spec, message):
    with pytest.raises(InputError, match=message):
        answered(spec, 60)
