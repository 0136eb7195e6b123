"""Boards in study files: their checks, their simulation, and the reading of their sorts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import wuglab
from wuglab import InputError, limits

CHAINS = Path(__file__).parents[1] / "docs" / "examples" / "two-chains.toml"
PAIRS = 'policy = "co-training"\nviews = [["x1"], ["x2"]]'


@pytest.fixture
def edited(tmp_path):
    def load(old, new):
        assert old in CHAINS.read_text()
        (tmp_path / "s.toml").write_text(CHAINS.read_text().replace(old, new, 1))
        return wuglab.load_study(tmp_path / "s.toml")

    return load


@pytest.fixture(scope="module")
def sorts():
    return wuglab.simulate(CHAINS, "harmonic(lapse=0.3)", participants=6, seed=1).astype(object)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('pinned = "ends"', 'pinned = "end"', "line 27.*no set or card 'end'.*ends"),
        ('pinned = "ends"', 'pinned = { ends = "dax", left = "wug" }', "two categories"),
        ('pinned = "ends"', 'pinned = { left = "fep" }', "category 'fep'"),
        ('pinned = "ends"', "pinned = []", "needs labeled items|pinned cards"),
        ('pinned = "ends"', 'pinned = ["ends", "low", "high"]', "none is left to sort"),
        ('pinned = "ends"', 'pinned = "ends"\ncards = ["low"]', "no set or card 'ends' on"),
        ('pinned = "ends"', 'pinned = "ends"\nspeed = 2', "co-training"),
        ('pinned = "ends"', 'pinned = "ends"\npolicy = "co-training"', "each partner's features"),
        ('pinned = "ends"', f'bins = "free"\n{PAIRS}', "need fixed bins"),
        ('"left", "right"', '"left", "LEFT"', "left|LEFT"),
        ('"left", "right"', '"left"', "one for each of the 2"),
        ("{ radius = 2.5 }", "{ radius = 0.1 }", "no two cards would light up"),
        ("{ radius = 2.5 }", "{ radius = 2.5, neighbors = 2 }", "exactly one"),
        ("{ radius = 2.5 }", '{ edges = [["left", "low-9"]] }', "low-9"),
        ('nearest = "nearest"', 'other = "nearest"', "results use that name"),
        ('nearest = "nearest"', 'mine = "evil.py:Model"', "only built-in"),
        ('kind = "highlighting"', 'kind = "boundaries"', "board"),
        ('kind = "highlighting"', 'kind = "first-picks"', "co-training"),
        ("[board]", "[cards.many]\nuniform = true\ncount = 10000\n[board]", "over 10,000 cards"),
    ],
)
def test_a_bad_board_is_refused(edited, old, new, message):
    with pytest.raises(InputError, match=message):
        edited(old, new)


def test_a_process_too_large_for_memory_is_refused_with_the_file(edited, monkeypatch):
    monkeypatch.setattr(limits, "GP_BYTES", 1000)
    with pytest.raises(InputError, match="exact Gaussian process on 12 items"):
        edited('"nearest"', '"gp(kernel=graph)"')


def test_the_moons_are_two_chains_and_shuffling_keeps_their_shape():
    boards = wuglab.load_study("manifolds").boards
    assert [len(plan.pins) for plan in boards.values()] == [82] * 7
    lit, shuffled = boards["4-moons-h"], boards["4-moons-hR"]
    near = (cdist(lit.cards.items, lit.cards.items) <= 0.07) & ~np.eye(82, dtype=bool)
    assert (lit.graph.toarray() == near).all()
    assert near.sum(axis=1).min() >= 2
    for plan in (lit, shuffled):
        count, part = connected_components(plan.graph)
        assert count == 2
        assert len(set(zip(part[:4], plan.pins[:4], strict=True))) == 2
    spectra = [np.linalg.eigvalsh(plan.graph.toarray()) for plan in (lit, shuffled)]
    assert spectra[0] == pytest.approx(spectra[1], abs=1e-9)
    assert (shuffled.graph.toarray() * near).sum() < near.sum() / 5


def test_simulated_sorters_follow_the_graph_only_where_it_is_lit():
    table = wuglab.simulate(CHAINS, "harmonic(lapse=0.2)", participants=2000, seed=3)
    loose = table[table["label"].isna()]
    assert (table["pile"] == table["label"]).sum() == len(table) - len(loose) == 8000
    dax = (
        (loose["pile"] == "dax").groupby([loose["condition"], loose["item"]], observed=True).mean()
    )
    nearer_left = {"low-1", "low-2", "high-1", "high-2", "high-3"}
    for (condition, item), share in dax.items():
        wanted = item.startswith("low") if condition == "lit" else item in nearer_left
        assert share == pytest.approx(0.9 if wanted else 0.1, abs=0.03)
    assert table["simulated"].all()


def test_partners_share_one_sort_and_count_once(edited):
    study = edited('pinned = "ends"', f'pinned = "ends"\n{PAIRS}')
    table = wuglab.simulate(study, "nearest(lapse=0.4)", participants=6)
    assert (table.groupby(["pair", "item"], observed=True)["pile"].nunique() == 1).all()
    assert (table.groupby("pair", observed=True)["view"].nunique() == 2).all()
    assert set(wuglab.majority_vote(table, study=study)["sorters"]) == {3}


def test_a_saved_table_reads_like_the_clean_one(sorts, tmp_path):
    messy = sorts.sample(frac=1, random_state=0)[lambda rows: rows["label"].isna()]
    messy = messy[["participant", "condition", "item", "pile"]].map(str.upper)
    messy.iloc[::2, 3] = messy["pile"].iloc[::2].str.lower()
    text = messy.rename(columns=str.title).to_csv(sep=";", index=False)
    (tmp_path / "s.csv").write_text(f"My sorts\n\n{text}\n;;;\n")
    clean, read = (wuglab.majority_vote(s, study=CHAINS) for s in (sorts, tmp_path / "s.csv"))
    pd.testing.assert_frame_equal(clean.drop(columns="simulated"), read.drop(columns="simulated"))


@pytest.mark.parametrize(
    ("column", "row", "value", "message"),
    [
        ("item", 3, "low-9", "no card 'low-9'"),
        ("pile", 3, "dux", "no bin 'dux'.*dax"),
        ("pile", 0, "wug", "left is pinned"),
        ("label", 3, "dax", "label of low-2"),
        ("x1", 3, 9, "x1 of low-2"),
        ("item", 3, "low-1", "low-1"),
    ],
)
def test_a_sort_that_cannot_be_of_this_board_is_refused(sorts, column, row, value, message):
    wrong = sorts.copy()
    wrong.loc[row, column] = value
    with pytest.raises(InputError, match=message):
        wuglab.analyze(CHAINS, wrong)


def test_an_unfinished_sort_is_named_and_left_out(sorts):
    report = wuglab.analyze(CHAINS, sorts.drop(index=4))
    assert f"Left out 1 who did not finish: {sorts['participant'][4]}" in repr(report)
    assert report.tables["overview"]["sorts"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("study", "model"),
    [("manifolds", "gp"), ("co-training", "nearest"), ("free-sort", "rational(labels=open)")],
)
def test_each_built_in_board_study_goes_through_the_commands(command, tmp_path, study, model):
    file, table = tmp_path / "s.toml", tmp_path / "sorts.csv"
    for arguments in (
        ("new", file, "--from", study),
        ("simulate", file, "--model", model, "--participants", 4, "--out", table),
        ("analyze", file, table, "--out", tmp_path / "analysis"),
    ):
        code, output, _ = command(*arguments)
        assert (code, "Not run" in output) == (0, False)
    assert "Simulated data" in (tmp_path / "analysis" / "report.html").read_text()
