import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import wuglab
from wuglab import InputError

CHAINS = """item,x1,x2,label
a0,0,0,left
a1,1,0,
a2,2,0,
a3,3,0,
b0,4,2,right
b1,3,2,
b2,2,2,
far,9,9,
"""


@pytest.fixture
def items(tmp_path):
    (tmp_path / "items.csv").write_text(CHAINS)
    return tmp_path / "items.csv"


def test_sort_follows_the_graph_and_reports_what_is_cut_off(command, items, tmp_path):
    out = tmp_path / "sorted.csv"
    code, output, _ = command(
        "sort", items, "--model", "harmonic(radius=1.1)", "--runs", 2, "--out", out
    )
    assert code == 0
    assert "Undecided: 2 of 16 rows." in output
    table = pd.read_csv(out)
    assert table["pile"].tolist() == (["left"] * 4 + ["right"] * 3 + ["undecided"]) * 2
    assert table["run"].tolist() == [1] * 8 + [2] * 8
    assert_allclose(table["p_right"][:8], [0, 0, 0, 0, 1, 1, 1, 0.5], atol=1e-6)
    assert table["simulated"].all()


@pytest.mark.parametrize(
    "spec",
    [
        "gp",
        "gp(kernel=laplace)",
        "gp(kernel=graph)",
        "harmonic",
        "nearest",
        "nearest(propagate=true)",
        "cotraining",
        "exemplar",
        "rational",
    ],
)
def test_every_model_sorts_clear_clusters_in_any_units_and_row_order(spec):
    rng, truth = np.random.default_rng(0), np.arange(45) % 3
    x = truth[:, None] + rng.normal(0, 0.05, (45, 2))
    table = pd.DataFrame({"item": range(45), "x1": x[:, 0], "x2": 500 * x[:, 1] - 70})
    table["label"] = np.where(table["item"] < 6, np.array([*"cab"])[truth], None)
    shuffled = table.sample(frac=1, random_state=1)
    result = wuglab.sort(shuffled, spec)
    assert result["item"].astype(int).tolist() == shuffled["item"].tolist()
    assert result["pile"].tolist() == np.array([*"cab"])[truth[shuffled["item"]]].tolist()
    rescaled = wuglab.sort(table.assign(x2=x[:, 1]), spec)
    assert_allclose(result["p_a"], rescaled["p_a"][shuffled["item"]], atol=1e-5)


def test_a_learner_that_ignores_unlabeled_items_judges_from_the_pins_alone(items):
    result = wuglab.sort(items, "exemplar(bandwidth=2, unlabeled=ignore, lapse=0.2)")
    x = result[["x1", "x2"]].to_numpy()
    left, right = (np.exp(-((x - pin) ** 2).sum(axis=1) / 8) for pin in ([0, 0], [4, 2]))
    assert_allclose(result["p_right"], 0.1 + 0.8 * right / (left + right))


def test_each_condition_is_a_board_and_a_users_sorter_works(items):
    class Halves(wuglab.Sorter):
        def beliefs(self, board, seed):
            return np.eye(2)[(board.items[:, 0] > board.space.middle[0]).astype(int)]

    table = pd.read_csv(items)
    both = pd.concat([table.assign(condition="all"), table[:7].assign(condition="near")] * 2)
    piles = wuglab.sort(both, Halves).query("item == 'a3'")
    assert piles[["condition", "pile"]].to_numpy().tolist() == [["all", "left"], ["near", "right"]]


@pytest.mark.parametrize(
    ("old", "new", "spec", "message"),
    [
        ("a1,1,0,", "a0,0,0,right", "nearest", "a0 has conflicting labels: .*row 2 and .*row 3"),
        ("a1,1,0,", "a2,1,0,", "nearest", "a2 has conflicting features"),
        ("x1,x2", "x,y", "nearest", "columns x, y. Say which are the features"),
        ("far,", "Total,", "nearest", "row 9: 'Total' looks like a summary row"),
        ("item,", "name,", "nearest", "--columns item=COLUMN"),
        ("a1,1,0,", "a1,,0,", "gp", "row 3 lacks a feature value"),
        ("right", "left", "gp", "two categories"),
        ("right", "undecided", "gp", "is kept for items"),
        ("", "", "rational(labels=open, lapse=0.1)", "no effect on a free sort"),
    ],
)
def test_bad_boards(items, old, new, spec, message):
    items.write_text(CHAINS.replace(old, new))
    with pytest.raises(InputError, match=message):
        wuglab.sort(items, spec)


def test_a_board_with_no_labels_needs_a_free_sorter(items):
    bare = pd.read_csv(items).assign(label=None)
    with pytest.raises(InputError, match=r"needs labeled items.*labels=open"):
        wuglab.sort(bare, "harmonic")
    assert wuglab.sort(bare, "rational(labels=open)")["pile"].min() == 1


def test_a_sorter_is_refused_where_trials_are_needed(items):
    with pytest.raises(InputError, match="Use it in sort"):
        wuglab.predict(items, "gp")


@pytest.mark.parametrize("spec", ["prototype", "gp"])
def test_another_condition_changes_nothing(spec):
    first = pd.DataFrame(
        {
            "condition": "one",
            "item": range(4),
            "x1": [0, 4.6, 5, 10],
            "x2": [*"uvuv"],
            "label": ["a", None, None, "b"],
        }
    )
    second = first.assign(
        condition="two", x2=[*"wuwu"], label=["c", None, None, "a"], x1=[3, 2, 1, -50]
    )
    alone, beside = (
        wuglab.sort(t, spec, discrete="x2")[:4] for t in (first, pd.concat([first, second]))
    )
    assert beside["pile"].tolist() == alone["pile"].tolist()
    assert_allclose(beside[["p_a", "p_b", "p_c"]], alone[["p_a", "p_b"]].assign(p_c=0))
