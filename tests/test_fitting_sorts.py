"""The likelihood of a sort, against enumeration and simulation, and `compare` on sort tables."""

from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import wuglab
from wuglab import InputError
from wuglab.data.boards import Board
from wuglab.data.sorts import numbered_by_first

CHAINS = Path(__file__).parents[1] / "docs" / "examples" / "two-chains.toml"
FOUR = pd.DataFrame({"item": [*"pqrs"], "x": [0, 1, 3, 7], "label": ["a", None, "b", None]})
PARTITIONS = np.unique(numbered_by_first(np.array([*product(range(4), repeat=4)])), axis=0)


def compare(*given, **options):
    return wuglab.compare(*given, **{"workers": 1, "progress": False, "starts": 2, **options})


def exact_chances(model):
    space = wuglab.Space.of({"x": (0, 7)}, ["a", "b"])
    board = Board(space, FOUR[["x"]].to_numpy(float), np.array([0, -1, 1, -1]))
    orders = np.array([*permutations(range(4))])
    steps = [
        model.placement_chances(board, orders, numbered_by_first(p[orders])) for p in PARTITIONS
    ]
    return np.prod(steps, axis=2).mean(axis=1)


@pytest.mark.parametrize(
    "values",
    [
        {"particles": 1},
        {"inference": "local_map"},
        {"particles": 1, "lapse": 0.2, "determinism": 3},
        {"inference": "local_map", "lapse": 0.3},
    ],
)
def test_free_sorts_have_the_chances_with_which_they_are_made(values):
    model = wuglab.Rational(labels="open", concentration=1.5, **values)
    chances = exact_chances(model)
    assert (len(chances), chances.sum()) == (15, pytest.approx(1))
    made = wuglab.sort(FOUR, model, 40_000)["pile"].to_numpy().reshape(-1, 1, 4) - 1
    assert (made == PARTITIONS).all(axis=2).mean(axis=0) == pytest.approx(chances, abs=0.008)


def test_the_reported_likelihood_of_free_sorts_is_the_exact_one_within_its_error():
    model = wuglab.Rational(labels="open", particles=1, concentration=1.5, lapse=0.2)
    sorts = pd.concat(FOUR.assign(participant=n, pile=p) for n, p in enumerate(PARTITIONS))
    row = compare(sorts, model).comparison.iloc[0]
    error = row["log_likelihood"] - np.log(exact_chances(model)).sum()
    assert abs(error) < 4 * row["log_likelihood_mc_error"] < 2
    assert row["n_scored"] == 60


def test_a_rule_with_a_lapse_has_the_binomial_fit():
    sorts = wuglab.simulate(CHAINS, "harmonic(radius=2.5, lapse=0.3)", participants=10)
    loose = sorts[sorts["label"].isna()]
    wrong = (loose["pile"] != loose["truth"]).mean()
    result = compare(sorts, ["nearest", "harmonic(radius=2.5)"], study=CHAINS)
    best = result.comparison.iloc[0]
    assert result.fitted().lapse == pytest.approx(2 * wrong, abs=2e-3)
    assert best["log_likelihood"] == pytest.approx(
        200 * (wrong * np.log(wrong) + (1 - wrong) * np.log(1 - wrong)), abs=1e-3
    )
    assert (best["n_scored"], result.comparison["worse_than_best"].tolist()) == (200, [False, True])
    own = result.predictions.query("model != 'nearest' and item == 'low-1' and pile == 'dax'")
    assert own["predicted"].tolist() == pytest.approx([1 - wrong] * 2, abs=1e-3)


class Coin(wuglab.Sorter):
    """Puts everything in one bin or the other."""

    stochastic = True

    def beliefs(self, board, seed):
        return np.eye(2)[np.full(len(board.items), seed % 2)]


def test_a_model_that_varies_is_a_mixture_over_whole_sorts():
    sorts = wuglab.simulate(CHAINS, Coin(lapse=0.2), participants=15)
    dax = sorts[sorts["label"].isna()].eval("pile == 'dax'").to_numpy().reshape(-1, 10).sum(axis=1)

    def loss(lapse):
        slip = lapse / 2
        sides = [slip**wrong * (1 - slip) ** (10 - wrong) for wrong in (dax, 10 - dax)]
        return -np.log(np.mean(sides, axis=0)).sum()

    exact, result = minimize_scalar(loss, bounds=(0.01, 0.99)), compare(sorts, Coin, study=CHAINS)
    assert result.fitted().lapse == pytest.approx(exact.x, abs=0.01)
    assert result.comparison["log_likelihood"][0] == pytest.approx(-exact.fun, abs=1)


def test_the_free_sorters_parameters_are_recovered():
    source = "rational(labels=open, particles=1, concentration=1, lapse=0.1)"
    sorts = wuglab.simulate("free-sort", source, participants=60, seed=2)
    result = compare(
        sorts, "rational(labels=open)", study="free-sort", folds=0, where="condition=ambiguous-none"
    )
    found = result.parameters.set_index("parameter")
    for name, value in {"concentration": 1, "lapse": 0.1}.items():
        assert found["low"][name] < value < found["high"][name] < 3 * value
    assert result.comparison["model"][0] == "rational(labels=open, particles=1)"


@pytest.mark.parametrize("by", ["pooled", "condition", "participant"])
def test_one_name_on_two_boards_is_one_person_unless_conditions_are_apart(by):
    sorts = wuglab.simulate(CHAINS, "nearest(lapse=0.3)", participants=4)
    sorts["participant"] = sorts["participant"].str[-1]
    result = compare(sorts, "nearest(lapse=0.3)", study=CHAINS, by=by)
    assert result.participants["n_scored"].tolist() == ([10] * 8 if by == "condition" else [20] * 4)
    loose = sorts[sorts["label"].isna()]
    right = (loose["pile"] == "dax") == (10 * loose["x1"] + 4 * loose["x2"] < 70)
    wanted = np.log(np.where(right, 0.85, 0.15)).sum()
    assert result.participants["log_likelihood"].sum() == pytest.approx(wanted)
    assert result.participants["heldout_log_likelihood"].sum() == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("harmonic", "needs fixed bins"),
        ("rational(labels=open, particles=5)", "no likelihood"),
        ("rational(labels=open, bias=[1, 2, 3])", "no effect"),
    ],
)
def test_a_model_without_a_likelihood_for_free_piles_is_refused(model, message):
    sorts = wuglab.simulate("free-sort", "rational(labels=open)", participants=2)
    with pytest.raises(InputError, match=message):
        compare(sorts, model, study="free-sort")


def test_the_command_takes_a_sort_table_without_its_study(command, tmp_path):
    wuglab.simulate(CHAINS, "axis(feature=2, lapse=0.2)", out=tmp_path / "s.csv")
    models = ["--model", "axis(feature=2)", "--model", "exemplar(bandwidth=3, unlabeled_weight=0)"]
    code, output, _ = command("compare", tmp_path / "s.csv", *models, "--out", tmp_path / "o")
    assert (code, "axis(feature=2) predicts held-out simulated" in output) == (0, True)
    page = (tmp_path / "o" / "report.html").read_text()
    assert "nats per scored card" in page
    assert "trial" not in page.partition("<h1>")[2]


class Erratic(wuglab.Sorter):
    """Sure of every card, and never the same twice."""

    stochastic = True

    def beliefs(self, board, seed):
        return np.eye(2)[(np.random.default_rng(seed).random(len(board.items)) < 0.15) * 1]


def test_runs_that_never_repeat_are_not_taken_for_lapses():
    sorts = wuglab.simulate("manifolds", Erratic(lapse=0.2), participants=30)
    result = compare(sorts, Erratic, study="manifolds", folds=0, intervals=False)
    assert result.fitted().lapse == pytest.approx(0.2, abs=0.05)
