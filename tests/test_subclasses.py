"""A built-in model's single steps, and what a user builds on them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import quick_compare, responses_from

import wuglab
from wuglab import InputError, Space
from wuglab.data.sequences import Sequences
from wuglab.learners.spec import as_model

NAMES = ["exemplar", "prototype", "rational", "gcm", "alcove", "sustain", "static", "mixture"]
SPACE = Space.of({"x": (0, 1)}, "ab")
X, LABELS = np.array([[0.1], [0.9], [0.3], [0.6]]), np.array([0, 1, -1, 0])
TRIALS, SEEDS = Sequences(SPACE, X, LABELS, np.array([0, 4])), np.zeros(1, np.int64)


class Stubborn:
    def predict(self, state, x):
        return np.array([0.9, 0.1])


@pytest.mark.parametrize("name", NAMES)
def test_a_subclass_is_run_by_its_own_predict_everywhere(name):
    model = type("Own", (Stubborn, type(as_model(name))), {})()
    own = next(name for name in model.fitted_by_default() if name != "unlabeled_weight")
    values = {own: np.linspace(0.2, 0.8, 9).reshape(-1, *model.parameters[own].shape(SPACE))}
    assert_allclose(model.run(X, [*"ab", None, "a"])[:, 0], 0.9)
    assert_allclose(model.carry_on(model.start(SPACE), X, LABELS)[:, 0], 0.9)
    assert_allclose(model.many_beliefs(values, TRIALS, SEEDS)[:, 0], 0.9)
    responses, previous = np.array([0, 0, 1, -1]), np.full(4, -1)
    found = model.many_likelihoods(
        values | {"lapse": np.zeros(9)}, TRIALS, SEEDS, responses, previous
    )
    assert_allclose(found, np.log(0.9 * 0.9 * 0.1))
    assert model.attention_slopes(TRIALS) is None


class Contrary(wuglab.Exemplar):
    def learn(self, state, x, label):
        return super().learn(state, x, None if label is None else 1 - label)


class Primed(wuglab.Exemplar):
    def init(self, space, seed=0):
        return self.learn(super().init(space, seed), [0.5], 1)


class Typical(wuglab.Exemplar):
    def log_density(self, state, x):
        return 7.0


class Wider(wuglab.Exemplar):
    bandwidth = 0.4


def test_each_replaced_method_is_used():
    parent, labels = wuglab.Exemplar(), [*"ab", None, "a"]
    assert_allclose(Contrary().run(X, labels), parent.run(X, labels)[:, ::-1])
    primed = parent.run([[0.5], *X], ["b", *labels], space=SPACE)[1:]
    assert_allclose(Primed().run(X, labels, space=SPACE), primed)
    Typical().beliefs(TRIALS, SEEDS, densities := np.empty(4))
    assert_allclose(densities, 7)
    assert Wider.beliefs is wuglab.Exemplar.beliefs  # new defaults keep the compiled steps


def test_a_subclass_is_not_scored_as_its_parent():
    table = responses_from(wuglab.Exemplar(lapse=0.1), people=2, trials=30)
    models = [kind(bandwidth=0.6, unlabeled_weight=1) for kind in (wuglab.Exemplar, Contrary)]
    found = quick_compare(table, models, by="pooled", folds=0, intervals=False, starts=1).comparison
    assert np.ptp(found["log_likelihood"]) > 5


def test_a_free_sort_refuses_steps_that_it_cannot_use():
    items = pd.DataFrame({"item": list("abc"), "x": [0, 0.4, 1], "label": None})
    with pytest.raises(InputError, match="its own predict"):
        wuglab.sort(items, type("Own", (Stubborn, wuglab.Sustain), {})(), runs=2)


@pytest.mark.parametrize("name", [*NAMES, "mpm", "boundary", "proportion"])
def test_single_steps_refuse_what_is_no_item_or_label(name):
    model, two_levels = as_model(name), Space.of({"spots": {"no", "yes"}}, "ab")
    steps = [model.predict, model.log_density, lambda state, x: model.learn(state, x, 0)]
    steps += [model.cluster_scores] if name == "rational" else []
    either = [np.inf, -np.inf, 1e101, "yes", [0, 1], []]
    for space, values in [(two_levels, [1e9, -1, 0.5, 2, *either]), (SPACE, either)]:
        state = model.learn(model.init(space), [1], 1)
        for step in steps:
            for value in values:
                with pytest.raises(InputError):
                    step(state, value)
        assert model.predict(state, [0]).sum() == pytest.approx(1)
    for step in [model.learn, *steps[3:]]:
        for label in (2, -1, 0.5, 10**9, "a", np.nan, [0]):
            with pytest.raises(InputError, match="position"):
                step(state, [1], label)
