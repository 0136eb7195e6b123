"""Analyses of sorts, against answers worked by hand or by other libraries."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import wuglab
from wuglab import InputError
from wuglab.catalog.co_training import PUBLISHED
from wuglab.catalog.manifolds import SIX, rule_piles, seven_gps

CHAINS = Path(__file__).parents[1] / "docs" / "examples" / "two-chains.toml"
CARDS = [f"{chain}-{n}" for chain in ("low", "high") for n in range(1, 6)]
BINS = {"d": "dax", "w": "wug", "-": None}


def table(**sorters):
    rows = [
        (name, "lit", card, BINS[pile])
        for name, piles in sorters.items()
        for card, pile in zip(CARDS, piles, strict=True)
    ]
    return pd.DataFrame(rows, columns=["participant", "condition", "item", "pile"])


def test_votes_and_attribution():
    # The chain model sorts dddddwwwww, and the nearest one ddwwwdddww.
    sorts = table(a="dddddwwwww", b="ddwwwdddww", c="dddddddwww", d="wwdddddwdd")
    votes = wuglab.majority_vote(sorts, study=CHAINS).set_index("item").loc[CARDS]
    assert (4 * votes["share_dax"]).tolist() == [3, 3, 3, 3, 3, 3, 3, 1, 1, 1]
    models = {"chain": "harmonic", "nearest": "nearest"}
    found = wuglab.attribution(sorts, models, study=CHAINS)
    accuracy = found.pivot(index="participant", columns="model", values="accuracy")
    assert accuracy["chain"].tolist() == pytest.approx([1, 0.4, 0.8, 0.4])
    assert accuracy["nearest"].tolist() == pytest.approx([0.4, 1, 0.6, 0.2])
    assert found.query("attributed == 1")["model"].tolist() == [
        "chain",
        "nearest",
        "chain",
        "other",
    ]
    strict = wuglab.attribution(sorts, models, study=CHAINS, threshold=0.8)
    assert strict.query("participant == 'c'")["attributed"].tolist() == [0, 0, 1]
    split = wuglab.majority_vote(sorts.query("participant < 'c'"), study=CHAINS)
    assert (split["majority"] == "undecided").sum() == 6


def test_leaps_of_faith_count_every_move_and_consistency_goes_by_steps():
    order = [*CARDS[:5], *CARDS[:4:-1]]
    along = [("a", card, "dax" if "low" in card else "wug") for card in order]
    # Two leaps: low-3 before its neighbours, and high-1 into a bin that its neighbour is not in.
    about = [("b", "low-3", "dax"), ("b", "low-3", None), *(("b", *m[1:]) for m in along)]
    about.append(("b", "high-1", "dax"))
    moves = pd.DataFrame(along + about, columns=["participant", "item", "pile"])
    moves["move"] = moves.groupby("participant").cumcount() + 1
    sorts = table(a="dddddwwwww", b="ddddddwwww")
    tables = wuglab.analyze(CHAINS, sorts, moves=moves.sample(frac=1, random_state=1)).tables
    assert tables["leaps"][["leaps", "classifications"]].to_numpy().tolist() == [[0, 10], [2, 12]]
    paths = tables["path-consistency"].set_index("item").loc[CARDS]
    assert paths["path_length"].tolist() == [1, 2, 3, 4, 5, 5, 4, 3, 2, 1]
    assert paths["consistent"].tolist() == [1] * 5 + [0.5] + [1] * 4
    with pytest.raises(InputError, match="moves of b do not end in their sort"):
        wuglab.analyze(CHAINS, sorts, moves=moves[:-1])


def test_sorting_by_a_rule_is_attributed_to_its_process():
    study = wuglab.load_study("manifolds")
    gps, plan = seven_gps(study), study.boards["4-moons-h"]
    rules = [name for name in gps if not name.startswith("single")]
    sorts = pd.concat(
        pd.DataFrame({"item": plan.cards.names, "pile": np.array(["blue", "red"])[piles]}).assign(
            participant=name, condition="4-moons-h"
        )
        for name in rules
        for piles in [rule_piles(name, plan.board)]
    )
    found = wuglab.analyze(study, sorts).tables["attribution"].query("attributed > 0")
    assert dict(zip(found["participant"], found["model"], strict=True)) == {n: n for n in rules}
    assert set(found["accuracy"]) == {1}


def test_each_process_places_every_card_that_its_rule_does():
    study = wuglab.load_study("manifolds")
    for name, gp in seven_gps(study).items():
        for board in (study.boards[condition].board for condition in SIX):
            wanted = rule_piles(name, board)
            piles = (gp.replace(radius=None) if name == "graph" else gp).sort(board).piles
            assert (piles == wanted)[wanted >= 0].all()
            assert (wanted >= 0).all() or (name[:6], (board.labels >= 0).sum()) == ("single", 4)


def test_models_that_cannot_be_told_apart_are_named():
    sorts = wuglab.simulate("manifolds", "nearest", participants=2)
    report = wuglab.analyze("manifolds", sorts)
    assert "In 4-grid these sort alike, so always tie: graph = 1NN-l2" in repr(report)


def test_patterns_by_cluster_majority():
    study = wuglab.load_study("co-training")
    cards, pins = study.boards["NS"].cards, study.boards["NS"].pins
    x, y = cards.items.T
    red = {
        "cross": abs(y - 0.5) > 0.2,
        "horz": y > 0.7,
        "vert": x > 0.3,
        "diag": x + y > 1,
        "other": y < 0.3,
    }
    sorts = pd.concat(
        pd.DataFrame({"item": cards.names, "pile": np.where(own, "red", "blue")})[pins < 0].assign(
            participant=name, condition="NS"
        )
        for name, own in red.items()
    )
    found = wuglab.analyze(study, sorts).tables["patterns"].set_index("participant")
    assert found[list(red)].idxmax(axis=1).to_dict() == {name: name for name in red}


def test_the_printed_chi_squares():
    assert wuglab.chi_square(PUBLISHED.loc[["CS", "CI"]]).p == pytest.approx(0.51, abs=0.005)
    groups = [PUBLISHED.loc[[f"{policy}S", f"{policy}I"]].sum() for policy in "FN"]
    assert wuglab.chi_square(groups).p == pytest.approx(0.70, abs=0.005)


@given(st.lists(st.lists(st.integers(1, 30), min_size=3, max_size=3), min_size=2, max_size=4))
def test_chi_square_is_scipys(counts):
    ours, theirs = wuglab.chi_square(counts), chi2_contingency(counts, correction=False)
    assert (ours.chi_square, ours.df, ours.p) == pytest.approx(
        (theirs.statistic, theirs.dof, theirs.pvalue)
    )
