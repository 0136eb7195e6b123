from functools import partial
from itertools import pairwise, permutations

import baselines
import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose
from samples import binary_trials, general_trials

from wuglab import InputError, Rational, Space, limits
from wuglab.learners.inputs import one_sequence
from wuglab.learners.vector_math import uniform

BITS = Space.of({f"x{n}": {0, 1} for n in range(1, 5)}, [0, 1])
PRIOR = {"prior_mean": 0.2, "prior_scale": 0.8, "mean_strength": 0.5, "variance_strength": 3}
NORMAL = partial(twins.normal_evidence, mean=0.2, scale=0.8, kappa=0.5, nu=3)
WHOLE = [{"inference": "exact"}, {"particles": 1000}]


def bits(texts):
    return np.array([[int(bit) for bit in text] for text in texts])


@pytest.mark.parametrize("inference", WHOLE)
def test_equals_enumeration_with_mixed_and_missing_features(inference):
    x, labels, _ = general_trials(1, 6, 4, 3)
    x[:, 2], x[:, 3] = [0, 2, 2, 1, 0, 2], [1, 1, 0, 1, 0, 0]
    x[1, 0] = x[2, 2] = x[4] = np.nan
    space = Space.of({"a": (-3, 3), "b": (-3, 3), "c": {0, 1, 2}, "d": {0, 1}}, range(3))
    levels = [partial(twins.level_evidence, levels=count, prior=0.7) for count in (3, 2)]
    model = Rational(concentration=1.3, label_prior=0.4, level_prior=0.7, **PRIOR, **inference)
    expected = twins.enumerated(x, labels, 3, 1.3, [NORMAL, NORMAL, *levels], 0.4)
    assert_allclose(model.run(x, labels, space=space), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("inference", WHOLE)
def test_prior_knowledge_is_one_labeled_cluster_a_category(inference):
    x, labels, space = general_trials(2, 5, 1, 2)
    known = [[([mean + side * 0.8], k) for side in (-1, 1)] for k, mean in enumerate([-1, 1.5])]
    model = Rational(concentration=2, category_means=[-1, 1.5], prior_count=2, **PRIOR, **inference)
    expected = twins.enumerated(x, labels, 2, 2, [NORMAL], known=known)
    assert_allclose(model.run(x, labels, space=space), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("particles", "concentration"), [(1, 1), (7, 5), (100, 0.3), (300, 2)])
def test_equals_the_baseline_filter_given_the_same_draws(particles, concentration, monkeypatch):
    x, labels = binary_trials(3, 400)
    thin, draws = baselines.thin, (uniform.py_func(9, step) for step in range(len(x)))

    class Draw:
        def __init__(self):
            with np.errstate(over="ignore"):
                self.value = next(draws)

        def random(self):
            return self.value

    monkeypatch.setattr(baselines, "thin", lambda weight, size, _: thin(weight, size, Draw()))
    model = Rational(concentration=concentration, particles=particles, prior_mean=0, prior_scale=1)
    expected = baselines.rational(x, labels, concentration, particles)
    assert_allclose(model.run(x, labels, seed=9)[:, 1], expected, rtol=0, atol=1e-9)


def test_converges_as_particles_grow():
    x, labels = binary_trials(4, 10, labeled=0.6)
    exact = Rational(concentration=1, inference="exact").run(x, labels)
    errors = [
        np.sqrt(np.mean([(model.run(x, labels, seed=seed) - exact) ** 2 for seed in range(20)]))
        for model in (Rational(concentration=1, particles=n) for n in (3, 30, 300, 3000))
    ]
    assert all(later < earlier / 2 for earlier, later in pairwise(errors))
    assert errors[-1] < 5e-4


def test_draws_are_uniform_and_independent():
    with np.errstate(over="ignore"):
        draws = np.array([[uniform.py_func(seed, n) for n in range(60)] for seed in range(60)])
    assert np.abs(np.sort(draws.ravel()) - np.linspace(0, 1, 3600)).max() < 0.03
    assert abs(np.corrcoef(draws[1:].ravel(), draws[:-1].ravel())[0, 1]) < 0.06
    assert abs(np.corrcoef(draws[:, 1:].ravel(), draws[:, :-1].ravel())[0, 1]) < 0.06


def test_local_map_gives_andersons_figure_1(reference):
    figure = reference["anderson1991_fig1"]
    model, order = Rational(coupling=0.5, inference="local_map"), figure["order_label_last"]
    state = model.init(BITS)
    for row, printed in zip(
        bits(order), figure["prior_times_likelihood_existing_then_new"], strict=True
    ):
        assert_allclose(
            model.cluster_scores(state, row[:4], row[4]), printed, atol=figure["tolerance"]
        )
        state = model.learn(state, row[:4], row[4])
    found = [[order[trial - 1] for trial in trials] for trials in model.clusters(state)["trials"]]
    assert found == figure["partition"]


@pytest.mark.parametrize("coupling", ["0.1", "0.3"])
def test_local_map_gives_sanborns_correlations(reference, coupling):
    study = reference["medin_schaffer1978_exp1"]
    model, transfer = (
        Rational(coupling=float(coupling), inference="local_map"),
        bits(study["transfer"]),
    )
    frozen, runs = np.arange(18) >= 6, []
    for order in permutations(bits(study["training_order_label_last"])):
        x, labels = (
            np.vstack([np.array(order)[:, :4], transfer]),
            [r[4] for r in order] + [None] * 12,
        )
        runs.append(model.run(x, labels, space=BITS, frozen=frozen)[6:, 1])
    r = np.corrcoef(np.mean(runs, axis=0), study["rating"])[0, 1]
    assert r == pytest.approx(
        study["recomputed_local_map_r_over_all_720_orders"][coupling], abs=1e-3
    )
    assert r == pytest.approx(study["published_r_one_block"]["local_map"][coupling], abs=5e-3)


@pytest.mark.parametrize("inference", [{"inference": "local_map"}, {"particles": 20}])
def test_there_is_no_cap_on_clusters(inference):
    model = Rational(concentration=1e9, **inference)
    learner = model.start(Space.of({"x": (0, 300)}, "ab"))
    for x in range(300):
        learner.learn(x, "ab"[x % 2])
    assert model.clusters(learner.state)["trials"].tolist() == [[t] for t in range(1, 301)]


@pytest.mark.parametrize("moves", [0, 20])
def test_clusters_describe_their_own_members(moves):
    x, labels, space = general_trials(5, 40, 1, 2)
    model = Rational(concentration=3, particles=30, rejuvenation=moves, **PRIOR)
    learner = model.start(space)
    for item, label in zip(x, labels, strict=True):
        learner.learn(item, label)
    clusters = model.clusters(learner.state)
    assert sorted(np.concatenate(clusters["trials"].tolist())) == list(range(1, 41))
    assert len(clusters) > 1
    for cluster in clusters.itertuples():
        members = np.array(cluster.trials) - 1
        shown = [labels[member] for member in members if labels[member] is not None]
        assert cluster.size == len(members)
        assert cluster.mean_x1 == pytest.approx((x[members].sum() + 0.1) / (len(members) + 0.5))
        assert cluster.p_1 == pytest.approx((sum(shown) + 1) / (len(shown) + 2))


def test_many_features_do_not_underflow():
    x = np.repeat([[0.0], [1000.0], [1.0], [999.0]], 200, axis=1)
    model = Rational(prior_scale=1, label_prior=0.01, mean_strength=1e-6)
    assert_allclose(model.run(x, ["a", "b", None, None])[2:], np.eye(2), atol=0.02)


def test_exact_refuses_too_many_partitions():
    x, labels = binary_trials(6, 12, labeled=1)
    with pytest.raises(InputError, match="for 11 trials that teach; here there are 12"):
        Rational(inference="exact").run(x, labels)
    with pytest.raises(InputError, match="for 9 trials"):
        Rational(inference="exact", category_means=[-1, 1]).run(x, labels)
    assert Rational(inference="exact").run(x, labels, frozen=np.arange(12) > 4).shape == (12, 2)


def test_refuses_a_state_that_outgrows_memory(monkeypatch):
    monkeypatch.setattr(limits, "RATIONAL_STATE_BYTES", 1e6)
    with pytest.raises(InputError, match="Use fewer particles"):
        Rational(concentration=100, particles=1000).run(*binary_trials(7, 300))


def mean_run(model, x, labels, space, runs):
    """Over seeds, with its standard error."""
    one = one_sequence(x, labels, space, None, None)[0]
    many = one.of(np.zeros(runs, int))
    beliefs = model.beliefs(many, np.arange(runs)).reshape(runs, len(x), -1)
    return beliefs.mean(axis=0), beliefs.std(axis=0) / runs**0.5


def test_rejuvenation_keeps_the_posterior_with_mixed_and_missing_features():
    """With so many moves for each item, an error in one would be all that was left."""
    x, labels, _ = general_trials(1, 8, 4, 3)
    x[:, 2], x[:, 3] = [0, 2, 2, 1, 0, 2, 1, 2], [1, 1, 0, 1, 0, 0, 1, 1]
    x[1, 0] = x[2, 2] = x[4] = np.nan
    space = Space.of({"a": (-3, 3), "b": (-3, 3), "c": {0, 1, 2}, "d": {0, 1}}, range(3))
    levels = [partial(twins.level_evidence, levels=count, prior=0.7) for count in (3, 2)]
    model = Rational(concentration=1.3, label_prior=0.4, level_prior=0.7, **PRIOR)
    expected = twins.enumerated(x, labels, 3, 1.3, [NORMAL, NORMAL, *levels], 0.4)
    found, error = mean_run(model.replace(particles=40, rejuvenation=40), x, labels, space, 1200)
    assert 1e-5 < error.max() < 1e-3
    assert (np.abs(found - expected) < 4 * error + 2e-4).all()
    whole = model.replace(particles=5000, rejuvenation=3).run(x, labels, space=space)
    assert_allclose(whole, expected, rtol=0, atol=1e-12)


def test_rejuvenation_keeps_the_posterior_with_prior_knowledge():
    x, labels, space = general_trials(2, 6, 1, 2)
    known = [[([mean + side * 0.8], k) for side in (-1, 1)] for k, mean in enumerate([-1, 1.5])]
    model = Rational(concentration=2, category_means=[-1, 1.5], prior_count=2, **PRIOR)
    expected = twins.enumerated(x, labels, 2, 2, [NORMAL], known=known)
    found, error = mean_run(model.replace(particles=40, rejuvenation=30), x, labels, space, 1200)
    assert (np.abs(found - expected) < 4 * error + 2e-4).all()


def test_rejuvenation_shrinks_the_effect_of_order():
    """Two labeled items, then 200 unlabeled ones upwards or downwards, and then probes."""
    space, rising = Space.of({"x": (-2, 2)}, "ab"), np.linspace(-2, 2, 200)
    labels, frozen = [*"ab" * 5, *[None] * 205], np.arange(215) >= 210

    def gap(model):
        up, down = (
            np.mean([model.run(x, labels, space=space, frozen=frozen, seed=s) for s in range(8)], 0)
            for x in (np.r_[[-1, 1] * 5, rising[::way], np.linspace(-1, 1, 5)] for way in (1, -1))
        )
        return np.abs(up - down)[-5:].max()

    plain, moved = gap(Rational(particles=20)), gap(Rational(particles=20, rejuvenation=200))
    assert plain > 0.2
    assert moved < plain / 4


def test_rejuvenation_gives_the_same_in_steps_as_at_once():
    x, labels, space = general_trials(3, 80, 2, 2)
    model = Rational(particles=9, rejuvenation=5, concentration=20)
    learner, stepped = model.start(space, 4), []
    for item, label in zip(x, labels, strict=True):
        stepped.append(learner.predict(item))
        learner.learn(item, label)
    assert_allclose(stepped, model.run(x, labels, space=space, seed=4), atol=1e-12)


@pytest.mark.parametrize("other", [{"inference": "local_map"}, {"labels": "open"}])
def test_rejuvenation_needs_particles_and_fixed_labels(other):
    with pytest.raises(InputError, match="rejuvenation has no effect"):
        Rational(rejuvenation=5, **other)
