import math
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import adjusted_rand_score
from vong import FEATURES, STRATEGIES, items_and_counts

import wuglab
from wuglab import InputError, Rational, Space
from wuglab.analysis.partitions import adjusted_rand

PRIOR = {"prior_mean": 0.2, "prior_scale": 0.8, "mean_strength": 0.5, "variance_strength": 3}
NORMAL = partial(twins.normal_evidence, mean=0.2, scale=0.8, kappa=0.5, nu=3)
PAPERS_MODEL = "rational(labels=open, inference=local_map, coupling=0.3)"


def label_likelihood(shown, label, novelty):
    """The paper's three equations."""
    counts = Counter(each for each in shown if each is not None)
    total = counts.total() + novelty
    if label is None:
        return (novelty**2 + sum(n * n for n in counts.values())) / total**2
    return (counts[label] or novelty) / total


@given(seed=st.integers(0, 999), novelty=st.sampled_from([0.1, 1, 3]))
def test_open_labels_follow_the_papers_equations(seed, novelty):
    rng = np.random.default_rng(seed)
    x, labels = rng.normal(0, 2, 12), [None if y == 3 else int(y) for y in rng.integers(4, size=12)]
    model = Rational(
        labels="open", label_concentration=novelty, inference="local_map", concentration=2, **PRIOR
    )
    state, clusters = model.init(Space.of({"x": (-2, 2)}, "abc")), []
    for trial, (item, label) in enumerate(zip(x, labels, strict=True)):
        expected = [
            (len(members) or 2)
            / (trial + 2)
            * math.exp(NORMAL([*x[members], item]) - NORMAL(x[members]))
            * label_likelihood([labels[m] for m in members], label, novelty)
            for members in [*clusters, []]
        ]
        assert_allclose(model.cluster_scores(state, [item], label), expected)
        if np.argmax(expected) == len(clusters):
            clusters.append([])
        clusters[np.argmax(expected)].append(trial)
        state = model.learn(state, [item], label)
    assert model.clusters(state)["trials"].tolist() == [
        [m + 1 for m in members] for members in clusters
    ]


@pytest.mark.parametrize("inference", [{"inference": "exact"}, {"particles": 20}])
def test_sorts_are_draws_from_the_posterior_over_partitions(inference):
    x = np.array([-1, -0.5, 1, 2])
    items = pd.DataFrame({"item": [*"pqrs"], "x": x, "label": None})
    table = wuglab.sort(
        items, Rational(labels="open", concentration=1.5, **PRIOR, **inference), 6000
    )
    seen = Counter(map(tuple, table["pile"].to_numpy().reshape(-1, 4) - 1))
    joint = {
        z: math.prod(
            1.5 * math.gamma(z.count(k)) * math.exp(NORMAL(x[np.equal(z, k)])) for k in set(z)
        )
        for z in twins.partitions(4)
    }
    expected = 6000 * np.array(list(joint.values())) / sum(joint.values())
    assert stats.chisquare([seen[z] for z in joint], expected).pvalue > 0.01


def test_a_free_sort_has_no_cap_on_piles_and_ignores_the_order_of_rows():
    items = pd.DataFrame(
        {"item": range(200), "x": np.arange(200.0) ** 2, "label": ["a", *[None] * 199]}
    )
    assert (
        wuglab.sort(items, "rational(labels=open, concentration=1e9, particles=3)")[
            "pile"
        ].nunique()
        == 200
    )
    first, second = (
        wuglab.sort(t, PAPERS_MODEL, 3).sort_values(["run", "x"]) for t in (items, items[::-1])
    )
    assert first["pile"].tolist() == second["pile"].tolist()


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12))
def test_adjusted_rand_equals_scikit_learns(seed, items, piles):
    first, second = np.random.default_rng(seed).integers(piles, size=(2, 4, items))
    expected = [[adjusted_rand_score(a, b) for b in second] for a in first]
    assert_allclose(adjusted_rand(first, second), expected, atol=1e-12)


WIDE = pd.DataFrame(
    {
        "name": [*"abcde"],
        "p1": [1, 1, 2, 2, 2],
        "p2": [*"xxyyz"],
        "p3": [1, 2, 1, 2, 1],
        "p4": [7, 7, 3, 3, 3],
    }
)


def test_wide_and_long_tables_give_the_same_analyses():
    long = WIDE.melt("name", var_name="who", value_name="group").sample(frac=1, random_state=0)
    for analysis in (wuglab.sort_agreement, wuglab.cooccurrence, wuglab.consensus):
        mapped = analysis(long, columns="item=name,participant=who,pile=group")
        pd.testing.assert_frame_equal(mapped, analysis(WIDE))
    people = [WIDE[f"p{n}"].astype(str) for n in range(1, 5)]
    expected = [np.mean([adjusted_rand_score(a, b) for b in people if b is not a]) for a in people]
    assert_allclose(wuglab.sort_agreement(WIDE)["agreement"], expected)
    together = wuglab.cooccurrence(WIDE).set_index(["item", "other"])["share"]
    assert (together["a", "b"], together["c", "e"], together["a", "d"]) == (0.75, 0.75, 0)


@given(st.integers(0, 999))
def test_the_consensus_of_noisy_copies_is_the_best_of_all_sorts(seed):
    rng = np.random.default_rng(seed)
    piles = np.where(rng.random((9, 6)) < 0.15, rng.integers(3, size=(9, 6)), [0, 0, 1, 1, 2, 2])
    found = wuglab.consensus(pd.DataFrame(piles.T).add_prefix("p").assign(item=range(6)))
    assert found["agreement"][0] == pytest.approx(
        np.mean([adjusted_rand_score(found["pile"], p) for p in piles])
    )
    assert found["agreement"][0] == pytest.approx(
        adjusted_rand(np.array([*twins.partitions(6)]), piles).mean(1).max()
    )


def test_strategies_split_ties_and_name_the_rest_other():
    items = pd.DataFrame({"item": [*"abcd"], "rows": [1, 1, 2, 2], "columns": [1, 2, 1, 2]})
    sorts = pd.DataFrame({"item": [*"dcba"], "p1": [5, 5, 6, 6], "p2": [1, 2, 2, 1]})
    shares = partial(wuglab.strategies, sorts, items, ["rows", "columns"])
    assert shares()[["rows", "columns"]].to_numpy().tolist() == [[1, 0], [0.5, 0.5]]
    assert shares(other=0.5)[["rows", "columns", "other"]].to_numpy().tolist() == [
        [1, 0, 0],
        [0, 0, 1],
    ]
    with pytest.raises(InputError, match="not in the table of items: d"):
        wuglab.strategies(sorts, items[:3], ["rows"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "a", 1), (1, "a", 2)], "row 2: 1 sorts a twice"),
        ([(1, "a", 1), (1, "b", 1), (2, "a", 1), (2, "c", 1)], "1 has no pile for c"),
        ([(1, "a", 1), (1, "b", None)], "row 2 has no pile"),
        ([(1, "a", 1), (1, "b", 1)], "needs two or more"),
    ],
)
def test_bad_sorts(rows, message):
    with pytest.raises(InputError, match=message):
        wuglab.consensus(pd.DataFrame(rows, columns=["participant", "item", "pile"]))


def test_aromas_have_a_consensus_that_beats_every_sorter(shared):
    path = shared / "data" / "aroma_sorts" / "sorts.csv"
    sorts, found = pd.read_csv(path, index_col=0), wuglab.consensus(path).set_index("item")

    def mean_index(piles):
        return np.mean([adjusted_rand_score(piles, sorts[person]) for person in sorts])

    assert found["agreement"].iloc[0] == pytest.approx(mean_index(found["pile"][sorts.index]))
    assert found["agreement"].iloc[0] > max(mean_index(sorts[person]) for person in sorts)
    assert found["pile"]["Lemon"] == found["pile"]["Grapefruit"]


def test_the_papers_model_matches_people_and_heeds_labels_where_structure_is_unclear(shared):
    items, counts = items_and_counts(shared)
    sorts = wuglab.sort(items, PAPERS_MODEL, 5000, features=FEATURES)
    shares = wuglab.strategies(sorts, items, STRATEGIES).groupby("condition")[STRATEGIES].mean()
    ours = shares.stack()[list(zip(counts["condition"], counts["strategy"], strict=True))]
    assert np.corrcoef(ours, counts["human_prop"])[0, 1] >= 0.92
    assert np.corrcoef(ours, counts["rmc_prop"])[0, 1] == pytest.approx(0.97, abs=0.01)
    moved = shares.groupby(shares.index.str.partition("/").get_level_values(0)).std().sum(axis=1)
    assert moved["ambiguous"] > 2 * moved["distinct"]
    fit = wuglab.fit_strategies(counts, items, PAPERS_MODEL, features=FEATURES)
    assert fit.scores["rmse"]["baseline"] == pytest.approx(0.114, abs=1e-3)
    assert_allclose(
        fit.shares["fitted"],
        shares.stack()[list(zip(fit.shares["condition"], fit.shares["strategy"], strict=True))],
        atol=0.03,
    )


def test_counts_recover_their_parameters_and_a_held_out_cell_plays_no_part():
    grid = pd.DataFrame(
        {"item": range(8), "x1": [0, 1, 0, 1, 6, 7, 6, 7], "x2": [0, 1, 4, 5, 0, 1, 4, 5]}
    )
    grid = grid.assign(four=np.arange(8) // 2, across=np.arange(8) // 4, down=np.arange(8) // 2 % 2)
    pins = {
        "bare": [None] * 8,
        "pinned": ["a", None, "b", *[None] * 5],
        "other": ["a", *[None] * 3, "b", *[None] * 3],
    }
    items = pd.concat(grid.assign(condition=name, label=labels) for name, labels in pins.items())
    names, spec = ["four", "across", "down"], "rational(labels=open, particles=1, concentration={})"
    sorts = wuglab.strategies(wuglab.sort(items, spec.format(0.7), 4000, seed=5), items, names)
    counts = sorts.groupby("condition")[names].sum().rename_axis(columns="strategy").stack()
    counts[("pinned", "across")] *= 0.4
    counts[("other", "down")] *= 0.4
    counts = counts.round().rename("count").reset_index()
    fitting = partial(
        wuglab.fit_strategies, items=items, model=spec.format("fit"), avoidance="fit", workers=1
    )
    fit = fitting(counts)
    assert fit.parameters == pytest.approx({"concentration": 0.7, "avoidance": 0.6}, rel=0.25)
    changed = fitting(counts.assign(count=counts["count"].mask(counts["condition"] == "bare", 500)))
    assert_allclose(changed.shares["heldout"][:3], fit.shares["heldout"][:3])
    assert changed.parameters != fit.parameters


@pytest.mark.parametrize("header", [",p1,p2", "word,p1,p2"])
def test_a_wide_file_as_r_writes_it_keeps_its_first_item(tmp_path, header):
    (tmp_path / "w.csv").write_text(f"{header}\ncat,x,pets\ndog,x,pets\ncar,y,road\nbus,y,road")
    found = wuglab.consensus(tmp_path / "w.csv")
    assert dict(zip(found["item"], found["pile"], strict=True)) == {
        "bus": 1,
        "car": 1,
        "cat": 2,
        "dog": 2,
    }
    assert set(found["sorters"]) == {2}


def test_other_columns_of_a_wide_table_are_not_taken_for_people():
    for table, options in (
        (WIDE.assign(keep=[1, 1, 1, 1, 0]), {"where": "keep=1"}),
        (WIDE.assign(size=range(5)), {"columns": "participant=p1+p2+p3+p4"}),
    ):
        assert wuglab.sort_agreement(table, **options)["participant"].tolist() == [
            "p1",
            "p2",
            "p3",
            "p4",
        ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WIDE.assign(size=range(5)), "'size' has 5 values for 5 items"),
        (WIDE.rename(columns={"name": "participant_id"}), "a row for each item"),
        (WIDE.replace({"name": {"e": "Total"}}), "summary row"),
        (WIDE.assign(p2=["A", "A", "a", "a", "b"]), "p2 has a pile 'a' and another"),
        (WIDE.assign(p2=["1.1", "1.1", "1.10", "2", "2"]), "p2 has a pile '1.10'"),
    ],
)
def test_ambiguous_wide_tables(table, message):
    with pytest.raises(InputError, match=message):
        wuglab.consensus(table)


def three_boards():
    board = pd.DataFrame(
        {
            "x": [0, 1, 5, 6, 10, 11],
            "label": None,
            "pairs": [1, 1, 2, 2, 3, 3],
            "halves": [1, 1, 1, 2, 2, 2],
        }
    )
    items = pd.concat(
        [
            board.assign(condition="A", item=[*"pqrstu"]),
            board.assign(condition="B", item=[*"utsrqp"]),
            board.assign(condition="C", item=[*"pqrstu"], x=100 * board["x"]),
        ]
    )
    counts = pd.DataFrame(
        {"condition": [*"AABBCC"], "strategy": ["halves", "pairs"] * 3, "count": [5, 5, 7, 3, 1, 9]}
    )
    return partial(wuglab.fit_strategies, counts, items, workers=1)


def test_a_count_fit_does_not_depend_on_item_names_or_one_boards_units():
    fit = three_boards()("rational(labels=open, particles=1, prior_scale=fit)")
    assert fit.shares["baseline"][:2].tolist() == [0.7, 0.3]
    assert list(fit.parameters) == ["prior_scale (share of each board's range)"]
    assert "like no strategy" in repr(
        three_boards()("rational(labels=open, concentration=1e6, particles=1)")
    )


@pytest.mark.parametrize(
    ("free", "avoidance"), [("bias=fit", 0), ("label_concentration=fit", 0), ("", "fit")]
)
def test_a_count_fit_refuses_what_has_no_effect(free, avoidance):
    with pytest.raises(InputError, match="has no effect"):
        three_boards()(f"rational(labels=open, particles=1, {free})", avoidance=avoidance)
