"""Gibson 2015, chapter 6."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.board_charts import board_panel
from wuglab.analysis.board_findings import highlighting_finding
from wuglab.analysis.findings import Chart
from wuglab.catalog.claims import (
    COUNTS,
    MODEL,
    Bench,
    Claim,
    Phenomenon,
    Replication,
    about_people,
    checked,
    number,
    values,
)
from wuglab.data.arrays import Integers
from wuglab.data.boards import UNDECIDED, Board
from wuglab.design.study import Study
from wuglab.learners.batch.axis import AxisRule
from wuglab.learners.batch.evidence import KernelMixture, best_kernel_mixture
from wuglab.learners.batch.gp import GP
from wuglab.learners.batch.harmonic import Harmonic
from wuglab.learners.batch.nearest import Nearest
from wuglab.learners.batch.sorter import Sorter
from wuglab.simulation.boards import mean_probabilities, sorter_for
from wuglab.simulation.study_models import study_models

SIX = ("2-grid", "2-moons", "2-moons-h", "4-grid", "4-moons", "4-moons-h")
HIGHLIGHTED = ("2-moons-h", "4-moons-h")
# Footnote 4, for the 23 people in 4-moons-h.
_LEAPS = (0, 1, 2, 4, 10, 13, 13, 14, 14, 15, 15, 16, 18, 19, 20, 21, 22, 24, 25, 27, 33, 36, 36)

_RULES: dict[str, Sorter] = {
    "graph": Harmonic(),
    "1NN-l2": Nearest(),
    "1NN-l1": Nearest(metric="manhattan"),
    "multi-v": AxisRule(feature=1, boundaries="multiple"),
    "multi-h": AxisRule(feature=2, boundaries="multiple"),
    "single-v": AxisRule(feature=1),
    "single-h": AxisRule(feature=2),
}


def rule_piles(name: str, board: Board) -> Integers:
    return _RULES[name].sort(board).piles


def disagreements(study: Study, gps: Mapping[str, GP]) -> pd.DataFrame:
    """By model and condition: cards in opposite bins, and cards that only the rule or GP places."""
    counts = {}
    for name, gp in gps.items():
        for condition in SIX:
            board = study.boards[condition].board
            rule, piles = rule_piles(name, board), _on_highlighting(gp).sort(board).piles
            placed = (rule != UNDECIDED) & (piles != UNDECIDED)
            counts[name, condition] = [((rule != piles) & kind).sum() for kind in (placed, ~placed)]
    return pd.DataFrame(counts, index=["opposite", "undecided"]).T


def evidence(gps: Mapping[Any, GP], board: Board) -> pd.Series:
    return pd.Series({name: np.exp(gp.board_log_evidence(board)) for name, gp in gps.items()})


def best_mixture(gps: Mapping[str, GP], board: Board) -> KernelMixture:
    labels = [None if pin < 0 else board.space.categories[pin] for pin in board.labels]
    return best_kernel_mixture(gps, board.items, labels, space=board.space, graph=board.graph)


def _on_highlighting(gp: GP) -> GP:
    """In section 6.3 the graph model has only the graph that is shown, unlike in the tables."""
    return gp if gp.radius is None else gp.replace(radius=None)


def seven_gps(study: Study) -> dict[str, GP]:
    models = next(filter(None, study_models(study)))
    return {name: model for name, model in models.items() if isinstance(model, GP)}


def _matching(study: Study, gps: Mapping[str, GP]) -> list[Claim]:
    counts = disagreements(study, gps)
    left = counts["undecided"].groupby(level=0, sort=False).sum()[lambda each: each > 0]
    plain = [study.boards[name].board for name in SIX if name not in HIGHLIGHTED]
    unlike = sum((rule_piles("graph", b) != rule_piles("1NN-l2", b)).sum() for b in plain)
    return [
        checked(
            "Seven GPs sort the six boards as the seven rules do",
            "6.3",
            "exactly",
            f"{counts['opposite'].sum()} cards in opposite bins. With four labels two single "
            "boundaries are equally good, so those rules leave the cards between them undecided, "
            f"and the GPs place them: {values(left)}",
            MODEL,
            "no card is in opposite bins",
            not counts["opposite"].any(),
        ).tuned("the kernels were tuned to those rules, as the thesis's were"),
        checked(
            "With no highlighting, the graph model is supervised",
            "6.3",
            "yes",
            f"{unlike} cards differ from 1NN's sort, over four boards",
            MODEL,
            "none differs",
            not unlike,
        ).by_construction("with no graph, harmonic is defined to be 1NN"),
    ]


def _selection(study: Study, gps: Mapping[str, GP]) -> list[Claim]:
    boards = [study.boards[name].board for name in HIGHLIGHTED]
    two, four = (evidence(gps, board) for board in boards)
    few, many = (best_mixture(gps, board) for board in boards)

    def listing(found: pd.Series) -> str:
        return ", ".join(f"{name} {value:.3g}" for name, value in found.items())

    def mixed(mixture: KernelMixture) -> str:
        return f"weight {number(mixture.weights['graph'])}, evidence {mixture.evidence:.3g}"

    rows = [
        (
            "With two labels, evidence does not favour the graph kernel",
            "graph 0.249, the others 0.249 to 0.250",
            listing(two),
            "another kernel has more",
            two["graph"] < two.max(),
        ),
        (
            "With four labels, the graph kernel has the most evidence",
            "graph 0.0626, 1NN-l2 0.0591, single-v 0.0341, single-h 0.0342, the others 0.0625",
            f"{listing(four)}; the margin depends on our coordinates and kernels",
            "it has the most, and over 1/16",
            four.idxmax() == "graph" and four["graph"] > 1 / 16,
        ),
        (
            "With two labels, the best mixture of kernels leaves out the graph",
            "weight 0, evidence 0.25",
            mixed(few),
            "its weight is under 0.01",
            few.weights["graph"] < 0.01,
        ),
        (
            "With four labels, the best mixture is the graph kernel alone",
            "weight 1, evidence 0.0626",
            mixed(many),
            "its weight is over 0.99",
            many.weights["graph"] > 0.99,
        ),
    ]
    why = "it rests on the seven tuned GPs, and on boards that we built"
    return [checked(row[0], "6.6", *row[1:3], MODEL, *row[3:]).tuned(why) for row in rows]


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    study, gps = bench.study, seven_gps(bench.study)
    followers = highlighting_finding(bench.sorts("nearest(propagate=true)", 1, "4-moons-h"), {})
    leaps = next(table for table in followers.tables if table.name == "leaps").rows["leaps"].sum()
    shuffled = highlighting_finding(bench.sorts("harmonic", 1, "4-moons-h", "4-moons-hR"), {})
    consistent = shuffled.tables[0].rows.groupby("condition", sort=False)["consistent"].mean()
    claims = [
        *_matching(study, gps),
        about_people("With two labels people use one boundary, highlighted or not", "6.4", "yes"),
        about_people("With four labels and no highlighting, people miss the moons", "6.4", "yes"),
        about_people(
            "With four labels and highlighting, people follow the moons",
            "6.4",
            "the graph GP matches 0.97 of the majority vote, and 0.39 of people",
        ),
        checked(
            "The listed leaps of faith have the printed mean",
            "6.5",
            "17",
            number(float(np.mean(_LEAPS))),
            COUNTS,
            "it rounds to 17",
            round(np.mean(_LEAPS)) == 17,
        ),
        checked(
            "Propagating 1NN makes no leap of faith",
            "6.5",
            "0",
            str(leaps),
            MODEL,
            "none in 4-moons-h",
            leaps == 0,
        ).by_construction("it only ever labels a neighbour of a labeled card"),
        checked(
            "A model that follows the highlighting does so when it is random too",
            "6.5",
            "predicted",
            f"harmonic's share of cards with the nearest pin: {values(consistent)}",
            MODEL,
            "over 0.99 in both",
            consistent.min() > 0.99,
        ).by_construction("the model sees only the graph, and shuffling keeps its shape"),
        about_people(
            "People do not follow random highlighting",
            "6.5",
            "its GP matches 0.46 of the majority vote, and no person",
        ),
        *_selection(study, gps),
    ]
    panels = [
        board_panel(f"{name}, {condition}", plan, _on_highlighting(gp).sort(plan.board).piles)
        for name, gp in gps.items()
        for condition, plan in study.boards.items()
        if "grid" in condition or condition in HIGHLIGHTED
    ]
    return claims, [Chart("predictions", "Figure 6.4: the seven GPs' sorts.", panels, 4)]


def _moons_followed(bench: Bench, model: Any) -> float:
    plan = bench.study.boards["2-moons-h"]
    shares = mean_probabilities(sorter_for(model, plan), plan.board, bench.seed)
    likeliest = shares >= shares.max(axis=1, keepdims=True)
    return float(np.mean(likeliest[range(len(shares)), plan.cards.truth] / likeliest.sum(axis=1)))


FOLLOWING = Phenomenon(
    "following a manifold",
    "6.4",
    "the share of highlighted cards whose likeliest bin is their moon's, with two labels,",
    0.95,
    _moons_followed,
)
MANIFOLDS = Replication(
    _check,
    (FOLLOWING,),
    notes=(
        "The thesis had 139 participants in its six conditions, and 30 more with random "
        "highlighting. This study's sizes for the six add up to 93: five of them are only the "
        "smallest that give Table 6.2's shares.",
    ),
)
