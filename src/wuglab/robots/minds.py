"""How a model answers each kind of step."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from wuglab.data.arrays import UNLABELED
from wuglab.data.boards import Board
from wuglab.data.neighbours import graph_of_edges
from wuglab.data.seeds import derived_seed
from wuglab.data.sorts import numbered_by_first
from wuglab.errors import users_code
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model
from wuglab.learners.spec import as_any_model, as_model
from wuglab.server.script import Step
from wuglab.server.versions import space_of
from wuglab.simulation import sliders
from wuglab.simulation.boards import partner_model, sorter_for, without_bins
from wuglab.simulation.responding import responses_at

USUAL = {"trials": "prototype(lapse=0.1)", "bins": "nearest", "piles": "rational(labels=open)"}
_usual: Callable[[str], Model | Sorter] = cache(lambda kind: as_any_model(USUAL[kind]))


class TrialMind:
    def __init__(self, model: Model | Sorter | None, view: dict[str, Any], seed: int) -> None:
        self.model = as_model(model or _usual("trials"))
        self.space = space_of(view)
        self.learner = self.model.start(self.space, derived_seed(seed, "learner"))
        self.rule, self.rng = self.model.response_rule(self.space), np.random.default_rng(seed)
        self.previous: Any = None

    def respond(self, step: Step) -> int | None:
        """Practice teaches it nothing, and it never errs on a one-back trial."""
        item, choice, label = np.array(step["item"]), None, step.get("label", UNLABELED)
        with users_code(self.model.name):
            belief = self.learner.believe(item.copy())
            if step["task"] == "classify":
                chances = self.rule.apply(np.array([belief], float), self.learner.previous)
                choice = int(responses_at(chances, self.rng.random(1))[0])
            elif step["task"] == "one-back":
                choice = None if "first" in step else int(step["item"] != self.previous)
                label = UNLABELED
            if not step["practice"]:
                self.learner.teach(item, label)
                if step["task"] == "classify":
                    self.learner.previous = np.array([choice])
        self.previous = step["item"]
        return choice

    def slide(self, step: Step) -> int | None:
        probes, state = self.space.along(step["feature"], sliders.PROBES), self.learner.state
        with users_code(self.model.name):
            beliefs = np.array([self.learner.believe(each) for each in probes.copy()], float)
            densities = np.array([self.model.log_density(state, each) for each in probes.copy()])
        x, read = np.linspace(0, step["stops"] - 1, len(probes)), self.rule.apply(beliefs)
        (stop,) = sliders.setting(
            step["judge"], step["asked"], x, read[None], densities[None], self.model.lapse
        )
        return None if np.isnan(stop) else round(stop)


def sorting(model: Model | Sorter | None, step: Step, seed: int) -> list[tuple[int, int]]:
    """The (card, pile) of each move. It does the practice as it is meant to be done."""
    given, rng = step["board"], np.random.default_rng(seed)
    order = rng.permutation(len(given["pins"]))
    if step["practice"]:
        piles = [int("square" in n) for n in given["names"]] if given["free"] else given["truth"]
    elif given["free"]:
        model = without_bins(model or _usual("piles"))
        piles = numbered_by_first(model.partitions(_board(given), 1, seed))[0].tolist()
    else:
        sorter, board = sorter_for(model or _usual("bins")), _board(given)
        chances = sorter.sort(board, seed).probabilities
        piles = responses_at(chances, rng.random(len(chances))).tolist()
        if (turns := sorter.turns(board, seed)) is not None:
            order = order[turns[order].argsort(kind="stable")]
    return [(c, piles[c]) for c in order.tolist() if given["free"] or given["pins"][c] < 0]


class PartnerMind:
    """It knows its own view, and the bins in which cards turn up."""

    def __init__(self, model: Model | Sorter | None, given: dict[str, Any], seed: int) -> None:
        board, self.rng = _board(given), np.random.default_rng(seed)
        self.model = partner_model(model or _usual("bins"), given["views"], given["speed"])
        self.partner = self.model.partner(board, given["side"], seed)
        self.chances = self.model.response_rule(board.space).apply(np.eye(len(given["bins"])))
        self.placed, self.round = {card for card, pin in enumerate(given["pins"]) if pin >= 0}, 0
        self.picks: list[tuple[int, int]] = []

    def pick(self, status: dict[str, Any]) -> tuple[int, int]:
        piles = status["piles"]
        if status["round"] != self.round:
            for card in {card for card, pile in enumerate(piles) if pile >= 0} - self.placed:
                learn = card in status["theirs"] or self.model.own_picks == "learn"
                self.partner.see(card, piles[card], learn)
                self.placed.add(card)
            self.round = status["round"]
            self.picks = [
                (card, int(responses_at(self.chances[bin][None], self.rng.random(1))[0]))
                for card, bin in self.partner.choose(status["owed"])
            ]
        return next(pick for pick in self.picks if piles[pick[0]] < 0)


def _board(given: dict[str, Any]) -> Board:
    space = replace(space_of(given), open=given["free"])
    ends = np.array(given["edges"], int).reshape(-1, 2)
    graph = graph_of_edges(ends[:, 0], ends[:, 1], len(given["pins"]))
    return Board(space, np.array(given["items"]), np.array(given["pins"]), graph)
