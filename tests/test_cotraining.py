"""Co-training, against the thesis's outcomes and a slow twin."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from wuglab import Exemplar, InputError, Model, Rational, Space
from wuglab.design.pairs import Pair
from wuglab.learners.batch.cotraining import CoTraining, play_pair
from wuglab.learners.batch.nearness import STEPS, Nearness
from wuglab.learners.inputs import one_board


def clusters(centres, radius):
    """Each is a 5 x 5 grid without its corners and one rim point, with its centre first."""
    grid = [p for p in product(range(-2, 3), repeat=2) if abs(p[0] * p[1]) < 4 and p != (2, 1)]
    grid = np.array(sorted(grid, key=any)) * radius / 2
    return np.vstack([centre + grid for centre in centres])


def pinned(truth, rows):
    return np.where(np.isin(np.arange(len(truth)), rows), truth, np.nan)


DIAMOND = clusters([(0.5, 0.85), (0.15, 0.5), (0.5, 0.15), (0.85, 0.5)], 0.1)
CROSS, DIAGONAL = np.repeat([0, 1, 0, 1], 20), np.repeat([0, 1, 1, 0], 20)
PINS = pinned(CROSS, [0, 20])


def lone_nearest(x, labels):
    known = ~np.isnan(labels)
    return KNeighborsClassifier(1).fit(x[known], labels[known]).predict(x)


@pytest.mark.parametrize("own_picks", ["ignore", "learn"])
def test_the_diamond_gives_the_cross_where_a_lone_learner_gives_the_diagonal(own_picks):
    assert (lone_nearest(DIAMOND, PINS) == DIAGONAL).all()
    fits = [CoTraining(own_picks=own_picks).fit(DIAMOND, PINS, seed=seed) for seed in range(100)]
    assert sum((fit.labels == CROSS).all() for fit in fits) == 100
    assert len({fit.pair.moves for fit in fits}) == 100


@pytest.mark.parametrize("own_picks", ["ignore", "learn"])
def test_eight_clusters_alternate(own_picks):
    x = clusters([*product([0.125, 0.625], repeat=2), *product([0.375, 0.875], repeat=2)], 0.06)
    truth = np.repeat([0, 1], 80)
    labels = pinned(truth, [0, 140])
    assert (lone_nearest(x, labels) == truth).mean() <= 0.75
    fits = [CoTraining(own_picks=own_picks).fit(x, labels, seed=seed) for seed in range(40)]
    assert sum((fit.labels == truth).all() for fit in fits) == 40


def nearest_rule(taught, labels, asked):
    distance = cdist(asked, taught)
    return np.array(labels)[distance.argmin(axis=1)], -distance.min(axis=1)


def kernel_rule(taught, labels, asked):
    similarity = np.exp(-cdist(asked, taught, "sqeuclidean") / (2 * 0.3**2))
    evidence = similarity @ np.eye(max(labels) + 1)[labels]
    return evidence.argmax(axis=1), evidence.max(axis=1) / evidence.sum(axis=1)


def logistic_rule(taught, labels, asked):
    p = LogisticRegression().fit(taught, labels).predict_proba(asked)
    return p.argmax(axis=1), p.max(axis=1)


def twin(x, labels, views, speed, own_picks, coins, rule):
    """Algorithm 5 as printed, retraining from nothing. Only the coins are borrowed."""
    known = [{row: int(y) for row, y in enumerate(labels) if y == y} for _ in views]
    left, moves = [row for row in range(len(x)) if row not in known[0]], []

    def ask(side, items):
        view = views[side]
        return rule(x[list(known[side])][:, view], list(known[side].values()), items[:, view])

    while left:
        picks = []
        for side in (0, 1):
            said, sure = ask(side, x[left])
            picks.append({left[best]: said[best] for best in np.argsort(-sure)[:speed]})
            moves += [(side, *pick) for pick in picks[side].items()]
        for row in {*picks[0], *picks[1]}:
            said = {mine[row] for mine in picks if row in mine}
            label = picks[coins[row]][row] if len(said) == 2 else said.pop()
            for side in (0, 1):
                if row in picks[1 - side] or own_picks == "learn":
                    known[side][row] = label
            left.remove(row)
    return moves, ask


def random_board(seed, count=40):
    rng = np.random.default_rng(seed)
    x, categories = rng.random((count, rng.integers(2, 6))), rng.integers(2, 5)
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    return x, pinned(np.arange(count) % categories, range(categories + 2)), rng


@pytest.mark.parametrize(
    ("settings", "rule", "seeds"),
    [
        ({}, nearest_rule, 40),
        ({"base": KNeighborsClassifier(1), "confidence": "nearness"}, nearest_rule, 3),
        ({"base": Exemplar(bandwidth=0.3)}, kernel_rule, 6),
        ({"base": LogisticRegression()}, logistic_rule, 2),
    ],
)
def test_every_move_and_prediction_equals_the_twin(settings, rule, seeds):
    for seed in range(seeds):
        x, labels, rng = random_board(seed)
        views = np.split(rng.permutation(x.shape[1]), [rng.integers(1, x.shape[1])])
        names = [[f"x{column + 1}" for column in view] for view in views]
        speed, own_picks = int(rng.integers(1, 5)), ["ignore", "learn"][seed % 2]
        model = CoTraining(speed=speed, views=names, own_picks=own_picks, **settings)
        fit = model.fit(x, labels, seed=seed)
        coins = {placed.card: placed.coin for placed in fit.pair.placements}
        moves, ask = twin(x, labels, views, speed, own_picks, coins, rule)
        assert list(fit.pair.moves) == moves
        new = rng.uniform(-0.2, 1.2, (30, x.shape[1]))
        (first, first_sure), (second, second_sure) = ask(0, new), ask(1, new)
        assert (fit.predict(new) == np.where(first_sure > second_sure, first, second)).all()


@pytest.mark.parametrize("features", [1, 2, 7])
def test_the_kernel_equals_all_distances_with_ties(features):
    rng = np.random.default_rng(features)
    points, teachers = rng.integers(0, 6, (101, features)), rng.integers(0, 6, (23, features))
    nearness = Nearness(points / 10 + 0.3)
    for numbers in np.array_split(rng.permutation(23), 5):
        nearness.add(teachers[numbers] / 10 + 0.3, numbers)
    exact = ((points[:, None] - teachers) ** 2).sum(axis=2)
    assert (nearness.nearest == exact.argmin(axis=1)).all()
    assert nearness.steps / STEPS == pytest.approx(np.sqrt(exact.min(axis=1)) / 10, abs=1e-9)


@pytest.mark.parametrize(
    "base", ["nearest", "exemplar", "prototype", "rational", RandomForestClassifier(2), SVC()]
)
def test_names_row_order_and_units_change_nothing(base):
    grid = np.array(list(product(range(5), repeat=2))) / 10  # full of ties
    labels = np.full(25, None)
    labels[[0, 12, 24]] = ["a", "b", "c"]
    renamed = {"a": 7, "b": -1, "c": 3, None: None}
    model, scale, shift = CoTraining(base=base, speed=3), [1e3 / 7, 1e-4], [-50, 0.003]
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(25)
        one = model.fit(grid, labels, seed=seed)
        other = model.fit(grid[order] * scale + shift, map(renamed.get, labels[order]), seed=seed)
        assert [renamed[name] for name in one.labels[order]] == other.labels.tolist()
        assert one.placements["item"].tolist() == order[other.placements["item"]].tolist()
        said = [renamed[name] for name in one.predict(grid + 0.05)]
        assert said == other.predict((grid + 0.05) * scale + shift).tolist()


@pytest.mark.parametrize("base", ["nearest", "exemplar"])
@pytest.mark.parametrize("middle", [[1, 1], [0, 2]])
def test_ties_are_fair(base, middle):
    x, labels, model = [[0, 0], [2, 2], middle], ["a", "b", None], CoTraining(base=base)
    placed = [model.fit(x, labels, seed=seed).labels[2] for seed in range(200)]
    new = [model.fit(x[:2], labels[:2], seed=seed).predict([middle])[0] for seed in range(200)]
    assert model.stochastic
    assert 75 < placed.count("a") < 125
    assert 75 < new.count("a") < 125


class Means(Model):
    def init(self, space, seed):
        return [[] for _ in space.categories]

    def predict(self, state, x):
        near = np.array(
            [np.exp(-np.sum((np.mean(seen, 0) - x) ** 2)) if seen else 1 for seen in state]
        )
        return near / near.sum()

    def learn(self, state, x, label):
        state[label].append(x)
        return state


@pytest.mark.parametrize(
    "settings",
    [
        {"base": Means()},
        # Its default prior is too wide for two pins to mark out the middle cluster.
        {"base": Rational(prior_scale=0.05, mean_strength=0.01)},
        {"base": SVC()},
        {"base": OutputCodeClassifier(SVC(), code_size=4), "confidence": "nearness"},
    ],
)
def test_other_learners_sort_three_clear_clusters(settings):
    truth = np.arange(18) % 3
    x = truth[:, None] + np.random.default_rng(0).normal(0, 0.03, (18, 2))
    fit = CoTraining(speed=3, **settings).fit(x, pinned(truth, range(6)))
    assert (fit.labels == truth).all()
    assert fit.predict([[0, 0], [1, 1], [2, 2]]).tolist() == [0, 1, 2]
    assert len(fit.predict(np.empty((0, 2)))) == 0


def test_the_log_the_sort_and_the_fit_tell_one_story():
    x, labels, _ = random_board(1)
    board, model = one_board(x, labels, None, None), CoTraining(speed=2)
    pair, fit = play_pair(board, model, seed=5), model.fit(x, labels, seed=5)
    start = Pair.start(board.labels, len(board.space.categories), 2, seed=5)
    assert start.replay(pair.moves) == pair == fit.pair
    assert tuple(model.sort(board, 5).piles) == pair.piles
    assert tuple(model.run(x, labels, seed=5).argmax(axis=1)) == pair.piles
    assert sorted(fit.placements["item"]) == np.flatnonzero(np.isnan(labels)).tolist()
    mixed = play_pair(board, model, model.replace(base="exemplar"), seed=5)
    assert mixed.moves[:2] == pair.moves[:2]
    assert mixed.moves != pair.moves
    with pytest.raises(InputError, match="same speed"):
        play_pair(board, model, CoTraining())


def test_a_frame_is_read_by_its_column_names():
    frame = pd.DataFrame({"x3": np.arange(80), "x2": DIAMOND[:, 1], "x1": DIAMOND[:, 0]})
    model = CoTraining(views=["x1", "x2"])
    fit = model.fit(frame, PINS)
    assert (fit.labels == CROSS).all()
    assert (model.run(frame, PINS)[:, 1] == CROSS).all()
    assert (fit.predict(frame[["x1", "x2", "x3"]]) == CROSS).all()
    with pytest.raises(InputError, match="need the columns"):
        fit.predict(frame.rename(columns={"x1": "size"}))
    with pytest.raises(InputError, match="finite"):
        fit.predict([[0, 0, np.nan]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"speed": 0}, "at least 1"),
        ({"speed": 1.5}, "whole number"),
        ({"views": [["x1"]]}, "two lists"),
        ({"views": [["x1"], []]}, "two lists"),
        ({"views": [["x1"], ["x1", "x2"]]}, "twice"),
        ({"views": [["x1"], ["y"]]}, "no feature 'y'"),
        ({"base": "print(1)"}, "base cannot be"),
        ({"base": LinearRegression()}, "classifier"),
        ({"base": SVC}, "classifier"),
        ({"base": SVC(class_weight={0: 2})}, "each class"),
        ({"base": SVC(decision_function_shape="ovo")}, "nearness"),
        ({"base": KNeighborsClassifier(5)}, "n_neighbors"),
        ({"base": Exemplar(bandwidth="fit")}, "Give a value"),
        ({"confidence": "nearness"}, "no effect"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        CoTraining(**settings).fit(DIAMOND, PINS)


def test_bad_boards_are_refused():
    model = CoTraining()
    with pytest.raises(InputError, match="two features"):
        model.fit(DIAMOND[:, 0], PINS)
    with pytest.raises(InputError, match="needs labeled items"):
        model.fit(DIAMOND, [None] * 80, categories=[0, 1])
    with pytest.raises(InputError, match="lacks a feature"):
        model.fit([[0, 0], [1, np.nan]], [0, 1])
    with pytest.raises(InputError, match="up to 100,000"):
        model.fit(np.zeros((100_002, 2)), np.arange(100_002) % 2)
    space, x = Space.of({"x": (0, 1), "hue": {"r", "g", "b"}}, [0, 1]), [[0, "r"], [1, "g"]] * 2
    with pytest.raises(InputError, match="unordered"):
        model.fit(x, [0, 1, None, None], space=space)
    fit = CoTraining(base="rational").fit(x, [0, 1, None, None], space=space)
    assert fit.labels.tolist() == [0, 1, 0, 1]
