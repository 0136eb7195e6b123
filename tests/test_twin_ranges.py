"""A model that ignores unlabeled trials does not learn of them through the data's range."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import wuglab
from wuglab import Model, Space
from wuglab.data.reading import read_trials
from wuglab.learners.parameters import parameter
from wuglab.learners.spec import as_model

X = np.array([-1.0, 1.0, 0.3, 2.0, -0.6, 0.8, -0.2, 0.1])
LABELS = ["a", "b", None, None, "a", "b", None, None]
MOVED, OTHERS = np.where(X == 2, 9, X), X != 2


class Sloping(Model):
    width: float = parameter(0.2, unit="length")

    def init(self, space, seed):
        return space.middle[0], self.array("width", space)[0]

    def predict(self, state, x):
        second = 1 / (1 + np.exp((state[0] - x[0]) / state[1]))
        return [1 - second, second]

    def learn(self, state, x, label):
        return state


def by_run(model, x):
    return model.run(x, LABELS)


def by_predict(model, x, **options):
    return wuglab.predict(pd.DataFrame({"x": x, "label": LABELS}), model, **options)[["p_a", "p_b"]]


def by_many_values(model, x):
    sequences = read_trials(pd.DataFrame({"x": x, "label": LABELS})).sequences
    values, seeds = {"lapse": np.array([0.1, 0.2])}, np.array([0])
    responses, previous = np.arange(8) % 2, np.full(8, -1)
    return model.many_likelihoods(values, sequences, seeds, responses, previous, by_trial=True)


def by_estimator(model, x):
    fitted = wuglab.LearnerClassifier(model, unlabeled=None).fit(x[:, None], LABELS)
    return fitted.predict_proba(X[:, None])


@pytest.mark.parametrize("way", [by_run, by_predict, by_many_values, by_estimator])
@pytest.mark.parametrize(
    "spec",
    ["exemplar", "prototype", "rational", "gcm", "mpm", "sustain", "alcove(units=grid)", Sloping],
)
def test_moving_an_unlabeled_item_changes_no_other_prediction_of_a_twin(spec, way):
    twin = as_model(spec).replace(unlabeled="ignore")
    assert_allclose(np.array(way(twin, MOVED))[OTHERS], np.array(way(twin, X))[OTHERS], atol=1e-12)


@pytest.mark.parametrize("spec", ["prototype", Sloping])
def test_a_twin_takes_the_labeled_range_and_a_learner_or_a_declared_range_the_whole(spec):
    learner = as_model(spec)
    twin = learner.replace(unlabeled="ignore")
    labeled, whole = (Space.of({"x": (-1, high)}, "ab") for high in (1, 2))
    assert_allclose(by_predict(twin, X), twin.run(X, LABELS, space=labeled))
    assert_allclose(by_predict(learner, X), learner.run(X, LABELS, space=whole))
    assert_allclose(by_predict(twin, X, range=(-1, 2)), twin.run(X, LABELS, space=whole))
    assert not np.allclose(by_predict(twin, X, range=(-1, 2)), by_predict(twin, X))


def test_a_feature_on_which_labeled_items_do_not_vary_keeps_its_whole_range():
    frame = pd.DataFrame({"x1": X, "x2": [0, 0, 3, -3, 0, 0, 1, 2], "label": LABELS})
    space = read_trials(frame).space
    assert space == Space.of({"x1": (-1, 2), "x2": (-3, 3)}, "ab")
    assert space.of_labeled() == Space.of({"x1": (-1, 1), "x2": (-3, 3)}, "ab")
    assert read_trials(frame.assign(label=None), categories="a,b").space.of_labeled() == space
