"""`@wuglab.compiled`: the same answers as the class gives in plain Python, and clear failures."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import quick_compare, responses_from
from test_many_values import RULE, assert_as_alone, drawn, trials

import wuglab
from wuglab import InputError, Model
from wuglab.learners.spec import as_model

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
FAST, PLAIN = f"{EXAMPLES}/fast_drifting.py:FastDrifting", f"{EXAMPLES}/drifting.py:Drifting"
SEEDS = np.zeros(3, np.int64)


@pytest.fixture(scope="module")
def fast():
    return as_model(FAST)


def test_the_example_passes_and_equals_the_plain_one(fast, caplog, monkeypatch):
    assert len(wuglab.check_model(fast)) == 10
    data, means = trials(0, 2, 3, "distinct"), [[0, 1], [0.5, 0], [1, 1]]
    values = drawn(fast, f"rate sharpness {RULE}", data[0].space, 19)
    for given in ({}, {"unlabeled": "ignore", "category_means": means}):
        expected = as_model(PLAIN).replace(**given).many_beliefs(values, data[0], SEEDS)
        with monkeypatch.context() as patch:
            patch.delattr(Model, "beliefs")  # so that nothing can fall back on plain Python
            model = fast.replace(**given)
            assert_allclose(model.many_beliefs(values, data[0], SEEDS), expected, atol=1e-10)
            assert_as_alone(model, values, *data)
    assert "one parameter value at a time" not in caplog.text


def test_the_example_reaches_workers(fast):
    table = responses_from(fast.replace(lapse=0.1), people=4, trials=30)
    options = {"by": "pooled", "folds": 2, "intervals": False, "starts": 1}
    found = quick_compare(table, FAST, workers=2, **options).comparison["log_likelihood"]
    expected = quick_compare(table, PLAIN, **options).comparison["log_likelihood"]
    assert_allclose(found, expected, atol=0.01)


class Counts(NamedTuple):
    counts: np.ndarray
    belief: np.ndarray
    steps: np.ndarray
    seen: np.ndarray
    start: float


def squashed(value, bend):
    return np.tanh(value) ** bend + math.log(1 + value) + math.sqrt(value)


class Counter(Model):
    head_start: float = wuglab.parameter(1.0, search=(0.1, 10))
    bend: float = wuglab.parameter(1.0, search=(0.5, 3))
    patience: int = 20

    def init(self, space, seed):
        count = len(space.categories)
        counts = np.full(count, self.head_start)
        return Counts(counts, np.zeros(count), np.zeros(1, int), np.zeros(count, bool), 0.5)

    def strength(self, state, k):
        return squashed(state.counts[k], self.bend) + state.start * state.seen[k]

    def predict(self, state, x):
        total = 0.0
        for k in range(len(state.belief)):
            total += self.strength(state, k)
        for k in range(len(state.belief)):
            state.belief[k] = self.strength(state, k) / total
        return state.belief

    def learn(self, state, x, label):
        state.steps[0] += 1
        if label is not None and state.steps[0] < self.patience:
            state.counts[label] += 1
            state.seen[label] = True
        return state


def compiled_with(**methods):
    return wuglab.compiled(type("Own", (Counter,), {"__module__": __name__, **methods}))()


def test_helpers_counters_and_a_start_that_depends_on_a_parameter(caplog, monkeypatch):
    model, (sequences, _, _) = compiled_with(), trials(1, 1, 3, "few")
    cases = [drawn(model, names, sequences.space, 5) for names in ("bend", "bend head_start")]
    expected = [Counter().many_beliefs(values, sequences, SEEDS) for values in cases]
    monkeypatch.delattr(Model, "beliefs")
    for values, beliefs in zip(cases, expected, strict=True):
        assert_allclose(model.many_beliefs(values, sequences, SEEDS), beliefs, atol=1e-12)
    assert "one parameter value at a time" not in caplog.text


def test_a_choice_that_depends_on_a_parameter_is_compiled_for_one_value(caplog):
    def predict(self, state, x):
        strength = state.counts**2 if self.bend > 1 else state.counts
        return strength / strength.sum()

    model, (sequences, _, _) = compiled_with(predict=predict), trials(1, 1, 2, "few")
    values = {"bend": np.array([0.5, 2, 1])}
    expected = [Model.beliefs(each, sequences, SEEDS) for each in model.each_of(values)]
    assert_allclose(model.many_beliefs(values, sequences, SEEDS), np.stack(expected, -1))
    assert "one parameter value at a time" in caplog.text
    assert f"line {predict.__code__.co_firstlineno + 1}" in caplog.text


def test_a_random_start_follows_each_persons_seed():
    def init(self, space, seed):
        state = Counter.init(self, space, seed)
        return state._replace(counts=1 + np.random.default_rng(seed).random(2))

    model, sequences = compiled_with(init=init, stochastic=True), trials(1, 1, 2, "few")[0]
    seeds = np.array([4, 5, 6])
    assert_allclose(model.beliefs(sequences, seeds), Model.beliefs(model, sequences, seeds))


def past_the_end(self, state, x, label):
    state.counts[state.steps[0]] += 1
    state.steps[0] += 1
    return state


def new_state(self, state, x, label):
    return Counts(state.counts, state.belief, state.steps, state.seen, state.start + 1)


def unknown_call(self, state, x):
    return Path(x)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"learn": past_the_end}, rf"line {past_the_end.__code__.co_firstlineno + 1}: IndexError"),
        ({"learn": new_state}, "in place, and return the state"),
        ({"predict": unknown_call}, rf"line {unknown_call.__code__.co_firstlineno + 1}: .*Path"),
        ({"predict": lambda self, state, x: state.counts}, "sum to 1"),
        ({"init": lambda self, space, seed: {"counts": 1}}, "named tuple"),
    ],
)
def test_mistakes_are_named(methods, message):
    model, (sequences, _, _) = compiled_with(**methods), trials(1, 1, 2, "few")
    with pytest.raises(InputError, match=message):
        model.many_beliefs({"bend": np.array([1.0, 2])}, sequences, SEEDS)


def test_only_a_users_own_model_is_compiled():
    with pytest.raises(InputError, match="built-in"):
        wuglab.compiled(type("Own", (wuglab.Exemplar,), {}))
    with pytest.raises(InputError, match=r"subclass of wuglab\.Model"):
        wuglab.compiled(Counts)
