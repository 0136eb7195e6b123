import baselines
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import wuglab
from wuglab import InputError, Study
from wuglab.catalog.built_in import NAMES
from wuglab.design.schedule import realise


def study(*phases, **keys):
    keys = {"categories": ["A", "B"], "features": {"x": [0, 10]}, "truth": {"boundary": 4}, **keys}
    return Study(phases={f"p{n}": phase for n, phase in enumerate(phases, 1)}, **keys)


def wide(table, column="x"):
    return table.pivot(index="participant", columns="trial", values=column).to_numpy()


def shown(*phases, people=3, column="x", seed=0, **keys):
    return wide(wuglab.simulate(study(*phases, **keys), "static", people, seed=seed), column)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"order": "fixed"}, [5, 1, 8, 5, 1, 8, 2, 6]),
        ({"order": "ascending"}, [1, 1, 2, 5, 5, 6, 8, 8]),
        ({"order": "descending"}, [8, 8, 6, 5, 5, 2, 1, 1]),
        ({"order": "converging"}, [8, 8, 1, 1, 2, 6, 5, 5]),
        ({"order": "converging", "towards": 8}, [1, 1, 2, 5, 5, 6, 8, 8]),
        ({"order": "ascending", "arrange": "blocked", "blocks": 2}, [1, 1, 5, 5, 8, 8, 2, 6] * 2),
    ],
)
def test_orders(keys, expected):
    items = [{"values": [5, 1, 8], "repeat": 2}, {"grid": [2, 6], "count": 2}]
    assert_array_equal(shown({"items": items, **keys}), [expected] * 3)


def test_shuffles_are_even_and_fresh_for_each_block():
    x = shown({"items": {"values": [1, 2, 3]}, "blocks": 2}, people=3600)
    assert (np.sort(x.reshape(-1, 3)) == [1, 2, 3]).all()
    counts = np.unique(x, axis=0, return_counts=True)[1]
    assert len(counts) == 36
    assert stats.chisquare(counts).pvalue > 0.01


def test_drawn_once_for_all_or_for_each():
    def draws(seed, **keys):
        items = {"uniform": True, "count": 6, "draw": keys.pop("draw", "once")}
        return shown({"items": items, **keys}, seed=seed, conditions={"a": {}, "b": {}})

    def distinct(rows):
        return len(np.unique(rows, axis=0))

    assert distinct(np.sort(draws(0, draw="participant"))) == 6
    assert distinct(np.sort(np.vstack([draws(0), draws(1)]))) == 1
    assert distinct(draws(0)) > 1
    assert distinct(np.vstack([draws(seed, same_order=True) for seed in (0, 1)])) == 1


def test_mixtures_in_two_dimensions():
    covariance = [[1, 0.6], [0.6, 0.5]]
    mixture = [
        {"mean": [5, 5], "covariance": covariance, "weight": 3, "category": "A"},
        {"mean": [0, 8], "sd": [2, 0.1], "weight": 1, "category": "B"},
    ]
    plane = study(
        {"items": {"mixture": mixture, "count": 40}}, features={"x": [0, 10], "y": [0, 10]}
    )
    table = wuglab.simulate(plane, "static", 500)
    first, second = (rows for _, rows in table.groupby("truth", observed=True))
    assert (first.groupby("participant").size() == 30).all()
    assert_allclose(first[["x", "y"]].cov(), covariance, atol=0.04)
    assert stats.kstest(second["x"], stats.halfnorm(0, 2).cdf).pvalue > 0.01


def test_uniform_draws_and_grids_cover_levels_and_regions():
    features = {"x": [0, 10], "spots": {"levels": ["no", "few", "many"]}}
    phases = (
        {"items": {"grid": {"x": [2, 4]}, "count": 3}},
        {"items": {"uniform": [1, 3], "count": 300}},
    )
    table = wuglab.simulate(study(*phases, features=features), "rational(particles=2)", 10)
    grid, drawn = (rows for _, rows in table.groupby("phase"))
    assert grid.groupby(["x", "spots"]).size().tolist() == [10] * 9
    assert stats.kstest(drawn["x"], stats.uniform(1, 2).cdf).pvalue > 0.01
    assert stats.chisquare(drawn["spots"].value_counts()).pvalue > 0.01


def test_labels_are_shown_only_as_the_study_says():
    items = [
        {"uniform": True, "count": 20},
        {"values": [1], "category": "B", "task": "observe"},
        {"values": [9], "feedback": False},
    ]
    table = wuglab.simulate(study({"items": items, "feedback": 0.25, "blocks": 2}), "exemplar", 30)
    observed, plain = table[table["x"] == 1], table[~table["x"].isin([1, 9])]
    assert (set(observed["label"]), set(observed["task"])) == ({"B"}, {"observe"})
    assert table["response"].isna().equals(table["x"] == 1)
    assert table.loc[table["x"] == 9, "label"].isna().all()
    assert (plain.groupby(["participant", "block"])["label"].count() == 5).all()
    assert (plain["truth"] == np.where(plain["x"] > 4, "B", "A")).all()
    labeled = plain.dropna(subset="label")
    assert labeled["label"].tolist() == labeled["truth"].tolist()


def test_truth_by_nearest_centre_scales_each_feature():
    keys = {
        "features": {"x": [0, 1], "y": [0, 1000]},
        "truth": {"centres": {"A": [0, 0], "B": [1, 400]}},
    }
    phase = {"items": {"values": [[0.9, 0], [0.1, 400]]}, "order": "fixed"}
    assert shown(phase, column="truth", **keys)[0].tolist() == ["B", "A"]


@given(share=st.floats(0.02, 0.9), distinct=st.integers(2, 60))
def test_one_back_has_exactly_its_share_of_repeats(share, distinct):
    items = {"grid": True, "count": distinct, "repeat": 60 // distinct}
    phase = {"task": "one-back", "repeats": share, "items": items, "feedback": True}
    table = wuglab.simulate(study(phase), "static", 5)
    x = wide(table)
    same = x[:, 1:] == x[:, :-1]
    assert (same.sum(axis=1) == round(share * x.shape[1])).all()
    assert_array_equal(wide(table, "truth")[:, 1:], np.where(same, "same", "different"))
    assert table["label"].isna().all()


@pytest.mark.parametrize("in_a_row", [1, 2])
def test_training_stops_at_the_criterion_and_teaches_no_further(in_a_row):
    train = {"items": {"grid": True, "count": 8}, "feedback": True, "blocks": 6}
    phases = (
        {**train, "criterion": {"accuracy": 0.75, "blocks": in_a_row}},
        {"items": {"uniform": True, "count": 5}},
    )
    table = wuglab.simulate(study(*phases), "exemplar(bandwidth=2)", 60, probabilities=True)
    lengths = set()
    for _, rows in table.groupby("participant"):
        trained = rows[rows["phase"] == "p1"]
        right = trained["response"].astype(str) == trained["label"].astype(str)
        met = (right.groupby(trained["block"]).mean() >= 0.75).rolling(in_a_row).sum() == in_a_row
        assert not met.iloc[:-1].any()
        assert met.iloc[-1] or len(met) == 6
        assert rows["trial"].tolist() == list(range(1, len(rows) + 1))
        labels = rows["label"].cat.codes.replace(-1, np.nan).to_numpy(float)
        assert_allclose(rows["p_B"], baselines.exemplar(rows["x"].to_numpy(), labels, 2))
        lengths.add(len(met))
    assert len(lengths) > 2


def test_one_back_keeps_the_items_shares_and_order():
    def one_back(items, **keys):
        return shown({"task": "one-back", "repeats": 0.1, "items": items, **keys}, people=200)

    uneven = one_back([{"values": [1], "repeat": 40}, {"values": [6, 7, 8], "repeat": 20}])
    assert (uneven == 1).mean() == pytest.approx(0.4, abs=0.02)
    assert (np.diff(one_back({"uniform": True, "count": 50}, order="ascending")) >= 0).all()
    with pytest.raises(InputError, match="over half"):
        one_back([{"values": [1], "repeat": 80}, {"values": [8, 9], "repeat": 10}])
    with pytest.raises(InputError, match="shuffled, interleaved"):
        one_back({"values": [1, 3, 5], "repeat": 4}, order="ascending")


@pytest.mark.parametrize(
    ("levels", "truth", "expected"),
    [
        ([1, 2, 3, 4], {"boundary": 2.5}, {"1": "A", "2": "A", "3": "B", "4": "B"}),
        ([10, 1, 7, 2], {"centres": {"A": 1, "B": 10}}, {"1": "A", "2": "A", "7": "B", "10": "B"}),
        ([1, 0], {"centres": {"A": 0, "B": 1}}, {"0": "A", "1": "B"}),
        (["red", "blue"], {"centres": {"A": "blue", "B": "red"}}, {"red": "B", "blue": "A"}),
    ],
)
def test_truth_and_order_use_levels_as_written(levels, truth, expected):
    phase = {"items": {"grid": True}, "order": "ascending", "feedback": True}
    table = wuglab.simulate(
        study(phase, features={"x": {"levels": levels}}, truth=truth), "rational", 1
    )
    assert list(zip(table["x"], table["label"], strict=True)) == list(expected.items())


def test_a_shared_set_is_the_same_wherever_a_condition_puts_it():
    shared = {"uniform": True, "count": 4, "draw": "once"}
    conditions = {
        "a": {},
        "b": {"phases": {"p1": {"items": [{"values": [5]}, shared], "order": "fixed"}}},
    }
    base = {"items": [shared, {"values": [5]}], "order": "converging", "towards": 3}
    assert_array_equal(*np.sort(shown(base, people=1, conditions=conditions)))


def test_responses_follow_their_probabilities():
    three = study({"items": {"values": [5], "repeat": 100}}, categories=[*"ABC"], truth=None)
    responses = wuglab.simulate(three, "static(offsets=[1, -1], lapse=0.3)", 100)["response"]
    expected = 0.1 + 0.7 * np.exp([0, 1, -1]) / np.exp([0, 1, -1]).sum()
    assert stats.chisquare(responses.value_counts(sort=False), 10_000 * expected).pvalue > 0.01


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("exemplar(bandwidth=1, lapse=0.2)", [4.7, 2.1, 7.3]),
        ("prototype(category_means=[2.1, 7.3], prior_scale=1)", [4.7, 2.1, 7.3]),
        ("mixture(least_scale=1)", [4.7, 2.1, 7.3]),
        (
            "rational(prior_mean=4.7, prior_scale=0.5, mean_strength=1e-6, label_prior=0.01)",
            [4.7, 2.1, 7.3],
        ),
        ("static(slopes=1, offsets=2)", [3, np.nan, np.nan]),
        ("static", [np.nan] * 3),
    ],
)
def test_sliders_read_the_model_and_teach_nothing(spec, expected):
    train = {"items": {"values": [2.1, 7.3], "repeat": 5}, "feedback": True}
    sliders = [
        {"task": "slider", "judge": judge} for judge in ("boundary", "typical", "remembered")
    ]
    test = {"items": {"values": [1, 6]}, "order": "fixed"}
    table = wuglab.simulate(study(train, *sliders, test), spec, 2, probabilities=True)
    assert_allclose(wide(table, "value")[:, 10:15], [[*expected, np.nan, np.nan]] * 2, atol=0.03)
    without = wuglab.simulate(study(train, test), spec, 2, probabilities=True)
    assert_allclose(wide(table, "p_B")[:, -2:], wide(without, "p_B")[:, -2:], atol=1e-12)


def test_a_users_model_can_set_the_typical_slider():
    class Fixed(wuglab.Model):
        def init(self, space, seed):
            return None

        def predict(self, state, x):
            return [0.5, 0.5]

        def learn(self, state, x, label):
            return None

        def log_density(self, state, x):
            return -((x[0] - 3.33) ** 2)

    phases = {"items": {"values": [1]}}, {"task": "slider", "judge": "typical"}
    assert_allclose(wuglab.simulate(study(*phases), Fixed, 1)["value"][1:], 3.33)


@pytest.mark.parametrize("name", [name for name in NAMES if not wuglab.load_study(name).boards])
def test_a_schedule_depends_only_on_its_seed(name):
    built_in = wuglab.load_study(name)
    for condition in built_in.plans:
        few, many, other = (
            realise(built_in, condition, *each) for each in ((1, 2), (1, 60), (2, 2))
        )
        for small, large in zip(few, many, strict=True):
            assert_array_equal(small, large[:2])
        assert name == "test-item-order" or not np.array_equal(
            few.items, other.items, equal_nan=True
        )


@pytest.mark.parametrize(
    ("name", "participants", "trials", "labeled"),
    [
        ("distribution-shift", 22, 815, 20),
        ("social-categories", 43, 384, 10),
        ("test-item-order", 40, 91, 10),
        ("category-shift", 49, 350, 50),
        ("prior-exposure", 80, 410, 100),
    ],
)
def test_built_in_studies_have_the_thesis_sizes(name, participants, trials, labeled):
    table = wuglab.simulate(name, "prototype")
    counts = table.groupby("participant")[["x", "label"]].count()
    assert counts.to_numpy().tolist() == [[trials, labeled]] * participants
    assert table["simulated"].all()


def test_simulate_writes_the_table_and_spares_real_data(command, tmp_path):
    out, arguments = (
        tmp_path / "t.csv",
        ["simulate", "social-categories", "--model", "rational", "--seed", 4],
    )
    for _ in range(2):
        assert command(*arguments, "--participants", 2, "--out", out)[0] == 0
    expected = wuglab.simulate("social-categories", "rational", 2, seed=4)
    written = pd.read_csv(out)
    assert_allclose(written[["x", "value"]], expected[["x", "value"]])
    assert written["response"].dropna().tolist() == expected["response"].dropna().tolist()
    out.write_text("participant,x,label,response\n")
    assert "did not write" in command(*arguments, "--out", out)[2]


@pytest.mark.parametrize(
    ("participants", "message"), [(0, "from 1 up"), (10**9, "limit is 5,000,000")]
)
def test_bad_sizes(participants, message):
    with pytest.raises(InputError, match=message):
        wuglab.simulate("test-item-order", "static", participants)
