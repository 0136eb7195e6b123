import tracemalloc
from typing import ClassVar

import baselines
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import binary_trials, general_trials

import wuglab
from wuglab import Exemplar, InputError, Model, Prototype, Rational, Space, check_model
from wuglab.data.sequences import Sequences
from wuglab.learners.contract import ContractError
from wuglab.learners.spec import as_model, built_in

SPECS = [
    *(
        name
        for name, kind in built_in().items()
        if issubclass(kind, Model) and name != "proportion"
    ),
    "mixture(block=3, spread=ratio)",
    "exemplar(self_label=hard, unlabeled_weight=0.3, lapse=0.1)",
    "exemplar(unlabeled=ignore, determinism=2)",
    "prototype(covariance=full, prior_count=1)",
    "prototype(self_label=hard, prior_count=2)",
    "rational(inference=local_map, concentration=2)",
    "rational(particles=5, concentration=4)",
    "rational(unlabeled=ignore)",
]
every_model = pytest.mark.parametrize("model", [as_model(spec) for spec in SPECS], ids=SPECS)
cases = st.builds(
    general_trials, st.integers(0, 999), st.integers(1, 40), st.integers(1, 3), st.integers(2, 4)
)


@pytest.mark.parametrize(
    "spec", [*SPECS, "rational(inference=exact)", "static(slopes=0.01, offsets=1)"]
)
def test_our_models_pass(spec):
    assert len(check_model(spec)) == 10


@pytest.mark.parametrize("name", ["exemplar", "prototype", "rational"])
def test_our_models_pass_with_prior_knowledge_and_levels(name):
    space = Space.of({"x": (0, 9), "spots": {"no", "yes"}}, "abc")
    spec = f"{name}(category_means=[[1, 0.2], [4, 0.5], [8, 1]], bias=[1, 2, 3])"
    assert len(check_model(spec, space)) == 10


@every_model
@given(case=cases, choice=st.data())
def test_no_label_affects_its_own_or_an_earlier_prediction(model, case, choice):
    x, labels, space = case
    trial = choice.draw(st.integers(0, len(x) - 1))
    later = st.lists(st.sampled_from([None, *space.categories]), min_size=len(x), max_size=len(x))
    changed = labels[:trial] + choice.draw(later)[trial:]
    before, after = (model.run(x, each, space=space)[: trial + 1] for each in (labels, changed))
    assert_array_equal(before, after)


@every_model
@given(case=cases)
def test_stepping_with_probes_equals_a_whole_run(model, case):
    x, labels, space = case
    learner, stepped = model.start(space, seed=3), []
    for item, label in zip(x, labels, strict=True):
        stepped.append(learner.predict(item))
        learner.predict(item + 0.5)
        learner.learn(item, label)
    assert_allclose(stepped, model.run(x, labels, space=space, seed=3), atol=1e-12)


@every_model
@given(case=cases, scale=st.floats(1e-6, 1e6), shift=st.floats(-100, 100))
def test_units_and_names_do_not_matter(model, case, scale, shift):
    x, labels, space = case
    scales = scale ** np.resize([1, -1, 0.5], x.shape[1])
    names = ["zebra", -1, "mole", 0.5][: len(space.categories)]
    ranges = {f"f{n}": ((shift - 3) * s, (shift + 3) * s) for n, s in enumerate(scales)}
    renamed = [None if label is None else names[label] for label in labels]
    other = model.run((x + shift) * scales, renamed, space=Space.of(ranges, names[::-1]))
    assert_allclose(other[:, ::-1], model.run(x, labels, space=space), atol=1e-7)


@every_model
def test_participants_do_not_affect_each_other(model):
    x, labels, space = general_trials(0, 300, 2, 3)
    codes, starts = (
        np.array([-1 if y is None else y for y in labels]),
        np.array([0, 3, 250, 251, 300]),
    )
    together = model.beliefs(Sequences(space, x, codes, starts), np.arange(4))
    for seed in range(4):
        alone = Sequences(space, x, codes, starts).of(np.array([seed]))
        expected = model.beliefs(alone, np.array([seed]))
        assert_allclose(together[starts[seed] : starts[seed + 1]], expected, atol=1e-12)


@every_model
def test_learn_leaves_the_old_state_usable(model):
    x, _, space = general_trials(0, 2, 1, 2)
    first = model.learn(model.init(space), x[0], 0)
    before = model.predict(first, x[1])
    model.learn(first, x[1], 1)
    assert_array_equal(model.predict(first, x[1]), before)


@pytest.mark.parametrize("learner", [Exemplar, Prototype, Rational])
def test_a_twin_treats_unlabeled_trials_as_probes(learner):
    x, labels = binary_trials(1, 60)
    space = Space.of({"x": (x.min(), x.max())}, [0, 1])
    twin = learner(unlabeled="ignore").run(x, labels, space=space)
    assert_array_equal(twin, learner().run(x, labels, space=space, frozen=np.isnan(labels)))
    assert np.abs(twin - learner().run(x, labels)).max() > 0.01


@pytest.mark.parametrize("learner", [Exemplar, Prototype, Rational])
def test_memory_is_far_below_trials_squared(learner):
    x, labels = binary_trials(1, 20_000)
    learner().run(x[:20], labels[:20])
    tracemalloc.start()
    learner().run(x, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(x)


@pytest.mark.parametrize(
    "labels",
    [
        [1, -1, None, 1],
        np.array([1, -1, np.nan, 1], dtype=np.float32),
        ["b", "a", float("nan"), "b"],
        np.array(["b", "a", "", "b"]),
        pd.Series([10, 9, None, 10], dtype="Int64"),
        pd.Series(["b", "a", None, "b"], dtype="string"),
        pd.Categorical(["b", "a", None, "b"]),
        [True, False, None, True],
    ],
)
def test_labels_in_any_form(labels):
    x = np.array([1.0, 0.0, 0.2, 0.4])
    expected = baselines.exemplar(x, np.array([1, 0, np.nan, 1]), 1)
    for items in (x.tolist(), x[:, None], pd.DataFrame({"x": x}), np.repeat(x, 2)[::2]):
        assert_allclose(Exemplar(bandwidth=1).run(items, labels)[:, 1], expected)


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        ([1, 2], ["a"], "2 items and 1 labels"),
        ([1, 2], ["a", "a"], "two categories"),
        ([1, "big"], ["a", "b"], "must be numbers"),
        ([1, np.inf], ["a", "b"], "finite"),
        ([1, np.nan], ["a", "b"], "Trial 2 lacks a feature"),
        (np.zeros((2, 201)), ["a", "b"], "201 features"),
        (np.zeros(100_001), [], "limit is 100,000"),
        (np.zeros(500), np.arange(500.0), "limit is 100"),
    ],
)
def test_bad_arrays(x, labels, message):
    with pytest.raises(InputError, match=message):
        Exemplar().run(x, labels)


class Counter(Model):
    def init(self, space, seed):
        return np.ones(len(space.categories))

    def predict(self, state, x):
        return state / state.sum()

    def learn(self, state, x, label):
        return state + (np.arange(len(state)) == label)


class LearnsFromProbes(Counter):
    def predict(self, state, x):
        state += 1
        return super().predict(state, x)


class SharesState(Counter):
    counts: ClassVar[dict] = {}

    def init(self, space, seed):
        return self.counts.setdefault(len(space.categories), super().init(space, seed))

    def learn(self, state, x, label):
        state += np.arange(len(state)) == label
        return state


class HasUnits(Counter):
    def learn(self, state, x, label):
        return state + np.abs(x[0]) * (np.arange(len(state)) == label)


class FavoursTheFirst(Counter):
    def predict(self, state, x):
        return np.eye(len(state))[state.argmax()]


class SecretlyRandom(Counter):
    def init(self, space, seed):
        return np.random.default_rng(seed).random(len(space.categories))


class Unnormalised(Counter):
    def predict(self, state, x):
        return state


class ForgetsToReturn(Counter):
    def learn(self, state, x, label):
        pass


class BreaksAtABound(Counter):
    spread: float = wuglab.parameter(1.0, search=(0, 5))

    def init(self, space, seed):
        return np.full(len(space.categories), 1 / self.spread)


@pytest.mark.parametrize(
    ("broken", "check"),
    [
        (LearnsFromProbes, "probes"),
        (LearnsFromProbes, "stepping"),
        (SharesState, "repeatable"),
        (SharesState, "no_look_ahead"),
        (HasUnits, "units"),
        (FavoursTheFirst, "category_names"),
        (SecretlyRandom, "seed"),
        (Unnormalised, "probabilities"),
        (ForgetsToReturn, "probabilities: .*must return the state"),
        (BreaksAtABound, r"search_ranges: .*line \d+: ZeroDivisionError"),
    ],
)
def test_check_model_catches(broken, check):
    with pytest.raises(ContractError, match=f"- {check}"):
        check_model(broken)


def test_a_users_model_gets_prior_knowledge_as_labeled_means():
    beliefs = HasUnits(category_means=[1, 3]).run([0], [None], categories="ab")
    assert_allclose(beliefs, [[2 / 6, 4 / 6]])
    assert check_model(Counter)
