"""Many parameter values at once give what each gives alone, with the response rule in NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import wuglab
from wuglab import InputError, Space
from wuglab.data.arrays import FROZEN, UNLABELED
from wuglab.data.sequences import Sequences
from wuglab.data.trial_records import previous_responses
from wuglab.learners.layout import SideBySide
from wuglab.learners.spec import as_model

RULE = "lapse determinism bias repetition"
# Each SPEC, and the parameters that vary.
VARIED = {
    "prototype": "unlabeled_weight prior_count prior_scale prior_mean",
    "prototype(covariance=full, self_label=hard)": "prior_count category_means",
    "static": "slopes offsets",
    "exemplar": "bandwidth unlabeled_weight",
    "exemplar(unlabeled=ignore)": "bandwidth category_means prior_count prior_scale",
    "gcm": "sensitivity attention noise",
    "gcm(noise=0, unlabeled=learn)": "sensitivity attention metric decay category_means",
    "mpm": "sensitivity attention",
    "mpm(unlabeled=learn)": "sensitivity metric decay unlabeled_weight",
    "alcove": "specificity decisiveness attention_rate",
    "alcove(unlabeled=learn, weight_rate=0.02, attention_rate=0.01)": "unlabeled_weight",
    "sustain": "focus competition consistency learning_rate threshold",
    "boundary": "slopes offsets",
    "boundary(form=one_dimensional, features=x1)": "slopes criteria",
    "boundary(form=conjunctive)": "slopes criteria",
    "mixture(block=5)": "least_scale",
}


@pytest.fixture(autouse=True)
def _spoiled_workspace(monkeypatch):
    """Whatever a kernel reads before writing it then shows in the results."""
    usual = SideBySide.workspace

    def spoiled(layout, width):
        workspace = usual(layout, width)
        workspace[:] = np.nan
        return workspace

    monkeypatch.setattr(SideBySide, "workspace", spoiled)


def trials(seed, features, categories, items, lengths=(37, 1, 50)):
    """`items` is "binary", "few" that everyone shares, "own" few, or "distinct"."""
    rng, count = np.random.default_rng(seed), sum(lengths)
    x = rng.uniform(0, 1, (count, features))
    if items == "binary":
        x = x.round()
    elif items == "few":
        x = x[rng.integers(6, size=count)]
    elif items == "own":
        x = x[np.repeat(np.cumsum([0, *lengths[:-1]]), lengths) + rng.integers(5, size=count)]
    labels = rng.choice([FROZEN, UNLABELED, UNLABELED, *range(categories)], count)
    space = Space.of({f"x{n + 1}": (0, 1) for n in range(features)}, range(categories))
    space = Space(space.features, space.categories, items=x, items_found=True)
    sequences = Sequences(space, x, labels, np.cumsum([0, *lengths]))
    responses = rng.integers(-1, categories, size=count)
    return sequences, responses, previous_responses(responses, sequences.starts)


def drawn(model, names, space, count, seed=0):
    """Over each parameter's search range, with its lower end among them."""
    rng, values = np.random.default_rng(seed), {}
    for name in names.split():
        declared = model.parameters[name]
        (low, high), shape = declared.search, (count, *declared.shape(space))
        if declared.log and low >= 0:
            values[name] = np.exp(rng.uniform(math.log(low or high / 1e3), math.log(high), shape))
        else:
            values[name] = rng.uniform(max(low, -9), min(high, 9), shape)
        values[name][rng.integers(count)] = low
    return values


def one_by_one(model, values, sequences, responses, previous):
    beliefs, logs = [], []
    for each in model.each_of(values):
        beliefs.append(each.beliefs(sequences, np.zeros(len(sequences.starts) - 1, np.int64)))
        chances = each.response_rule(sequences.space).apply(beliefs[-1], previous)
        chosen = chances[np.arange(len(chances)), responses]
        logs.append(np.where(responses >= 0, np.log(chosen + 1e-300), 0))
    return np.stack(beliefs, -1), np.stack(logs, -1)


def assert_as_alone(model, values, sequences, responses, previous):
    beliefs, logs = one_by_one(model, values, sequences, responses, previous)
    seeds = np.zeros(len(sequences.starts) - 1, np.int64)
    assert_allclose(model.many_beliefs(values, sequences, seeds), beliefs, rtol=1e-7, atol=1e-200)
    given = values, sequences, seeds, responses, previous
    assert_allclose(model.many_likelihoods(*given, by_trial=True), logs, rtol=1e-7, atol=1e-7)
    totals = np.add.reduceat(logs, sequences.starts[:-1])
    assert_allclose(model.many_likelihoods(*given), totals, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("spec", VARIED)
def test_many_values_equal_each_alone(spec):
    model = as_model(spec)
    shapes = [(2, 2, "few", 19), (3, 3, "binary", 16), (2, 5, "distinct", 9), (3, 2, "own", 35)]
    for seed, (features, categories, items, count) in enumerate(shapes):
        data = trials(seed, features, categories, items)
        names = f"{VARIED[spec]} {RULE if seed % 2 else ''}"
        assert_as_alone(model, drawn(model, names, data[0].space, count, seed), *data)


@pytest.mark.parametrize("count", [1, 2, 17])
def test_any_number_of_values_with_a_fixed_rule(count):
    model = wuglab.Prototype(lapse=0.1, determinism=2, bias=[1, 3], repetition=0.5)
    data = trials(0, 1, 2, "distinct")
    assert_as_alone(model, drawn(model, "prior_count", data[0].space, count), *data)


@pytest.mark.parametrize("name", ["alcove", "sustain"])
def test_prior_knowledge_is_shown_first_at_every_value(name):
    model, data = as_model(f"{name}(category_means=[0.2, 0.7])"), trials(0, 1, 2, "few")
    own = {"alcove": "specificity", "sustain": "learning_rate"}[name]
    for names in (own, f"{own} category_means"):
        assert_as_alone(model, drawn(model, names, data[0].space, 9), *data)


@pytest.mark.parametrize("name", ["alcove", "sustain", "static", "boundary"])
def test_missing_values_at_many_values(name):
    for items in ("binary", "few"):
        model, data = as_model(name), trials(1, 3, 2, items)
        data[0].items[np.random.default_rng(0).random(data[0].items.shape) < 0.2] = np.nan
        assert_as_alone(model, drawn(model, VARIED[name], data[0].space, 9), *data)


def test_the_rule_takes_certain_beliefs_at_any_determinism():
    model, data = wuglab.Exemplar(bandwidth=0.001), trials(2, 1, 3, "few")
    values = {"determinism": np.array([0, 0.05, 1, 50, 1e6]), "lapse": np.array([0, 0, 0, 0.1, 0])}
    assert_as_alone(model, values, *data)


class Counting(wuglab.Model):
    head_start: float = wuglab.parameter(1.0, search=(0.1, 10))
    starts = []  # noqa: RUF012

    def init(self, space, seed):
        self.starts.append(self.head_start)
        return np.full(len(space.categories), self.head_start)

    def predict(self, state, x):
        return state / state.sum()

    def learn(self, state, x, label):
        return state + (np.arange(len(state)) == label)


def test_one_run_serves_every_response_rule():
    model, data = Counting(), trials(0, 1, 2, "few", lengths=[30])
    values = drawn(model, RULE, data[0].space, 20) | {"head_start": np.resize([3.0, 1, 2], 20)}
    model.many_likelihoods(values, data[0], np.zeros(1, np.int64), *data[1:])
    assert sorted(Counting.starts) == [1, 2, 3]
    assert_as_alone(model, values, *data)


def test_long_tables_are_numbered_afresh_when_they_change():
    model, data = wuglab.Exemplar(), trials(0, 1, 2, "few", lengths=(600, 600))
    values = drawn(model, "bandwidth", data[0].space, 3)
    assert_as_alone(model, values, *data)
    data[0].items[5::7] += 0.1
    assert_as_alone(model, values, *data)


def test_overflow_is_an_error_at_many_values():
    sequences, responses, previous = trials(0, 1, 2, "few")
    given = sequences._replace(items=1e100 * sequences.items), np.zeros(3, np.int64)
    values = {"prior_scale": np.array([[1], [1e-100]])}
    with pytest.raises(InputError, match="overflows"):
        wuglab.Prototype().many_likelihoods(values, *given, responses, previous)


@pytest.mark.parametrize(
    "spec",
    [
        "gcm",
        "gcm(noise=0, sensitivity=3000)",
        "gcm(metric=2, decay=0.1, category_means=[[0, 0, 1], [1, 0, 0], [0, 1, 0.5]])",
        "mpm",
        "mpm(metric=1.5, similarity=gaussian, decay=0.1)",
    ],
)
@pytest.mark.parametrize("items", ["binary", "distinct"])
def test_attention_slopes_equal_finite_differences(spec, items):
    weights, (sequences, _, _) = np.array([0.5, 3, 1.2]), trials(3, 3, 3, items)
    model, steps = as_model(spec).replace(attention=weights), 1e-6 * np.eye(3)
    values = {"attention": weights * np.exp(np.vstack([steps, -steps]))}
    beliefs = model.many_beliefs(values, sequences, np.zeros(3, np.int64))
    possible = beliefs.min(axis=2) > 1e-250
    logs = np.log(beliefs.clip(1e-250))
    slopes = model.attention_slopes(sequences)
    slopes -= (beliefs.mean(axis=2, keepdims=True) * slopes).sum(axis=1, keepdims=True)
    expected = (logs[..., :3] - logs[..., 3:]) / 2e-6
    assert np.abs(expected[possible]).max() > 0.05
    assert_allclose(slopes[possible], expected[possible], atol=1e-5)


def test_self_training_has_no_formula_for_slopes():
    assert wuglab.GCM(unlabeled="learn").attention_slopes(trials(0, 2, 2, "few")[0]) is None
