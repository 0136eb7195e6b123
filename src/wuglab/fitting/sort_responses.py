"""Finished sorts, as fitting takes them.

A model that varies from run to run gives a whole sort the mean of its probabilities under each run.
Every sorter is set against the same runs, and a search keeps to one set of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

from wuglab import limits
from wuglab.data.arrays import Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.names import key
from wuglab.data.seeds import derived_seed
from wuglab.data.sorted_boards import SortData
from wuglab.data.sorts import numbered_by_first
from wuglab.data.space import Space
from wuglab.design.boards import BoardPlan
from wuglab.errors import InputError, listed
from wuglab.fitting.responses import FINAL_DRAWS, Scores
from wuglab.learners.response import log_of_mixture
from wuglab.simulation.boards import sorter_for

RUNS = 32  # in a draw


class Sorts(NamedTuple):
    """One board's. Sorters who did the same are scored once."""

    condition: str
    board: Board
    plan: BoardPlan | None
    distinct: Integers  # (distinct sorts, cards) of piles; a negative one is not scored
    made: Integers  # each sorter's place among them
    owners: Integers  # and among the participants

    def kept(self, places: Integers) -> "Sorts":
        """`places` has each participant's new place, or -1."""
        stay = places[self.owners] >= 0
        used, made = np.unique(self.made[stay], return_inverse=True)
        owners = places[self.owners[stay]]
        return self._replace(distinct=self.distinct[used], made=made, owners=owners)


@dataclass(frozen=True)
class BinSorters:
    """A row is a card that someone placed. A participant may have sorted several boards."""

    space: Space
    boards: list[Sorts]
    count: int
    seed: int
    unit = "card"
    weights = 1.0

    def __len__(self) -> int:
        return self.count

    @cached_property
    def _rows(self) -> tuple[Integers, Integers]:
        """Each row's participant, and its place among all the boards' distinct sorts' cards."""
        owners, places, first = [], [], 0
        for each in self.boards:
            sorter, card = np.nonzero(each.distinct[each.made] >= 0)
            owners.append(each.owners[sorter])
            places.append(first + each.made[sorter] * each.distinct.shape[1] + card)
            first += each.distinct.size
        return np.concatenate(owners), np.concatenate(places)

    def _by_row(self, by_board: list[Floats]) -> Floats:
        return np.concatenate(by_board, axis=None)[self._rows[1]]

    @property
    def size(self) -> int:
        return len(self._rows[0])

    @property
    def chosen(self) -> Integers:
        return np.arange(self.size)

    @property
    def scored_counts(self) -> Integers:
        return np.bincount(self._rows[0], minlength=self.count)

    @property
    def guessing(self) -> Floats:
        return -self.scored_counts * np.log(len(self.space.categories))

    def only(self, people: Integers) -> Self:
        places = np.full(self.count, -1)
        places[people] = np.arange(len(people))
        boards = [each.kept(places) for each in self.boards if (places[each.owners] >= 0).any()]
        return replace(self, boards=boards, count=len(people))

    def rows_of(self, people: Integers) -> Integers:
        return np.flatnonzero(np.isin(self._rows[0], people))

    def totals(self, by_response: Floats) -> Floats:
        return np.bincount(self._rows[0], by_response, self.count).astype(float)

    def response_means(self) -> Floats:
        return np.tile(self.space.middle, (len(self.space.categories), 1))

    def is_noisy(self, model: Any) -> bool:
        return False

    def is_smooth(self, model: Any) -> bool:
        return model.smooth and not any(each.plan and each.plan.co_training for each in self.boards)

    def varies(self, model: Any) -> bool:
        return any(sorter_for(model, each.plan).stochastic for each in self.boards)

    def probe(self, model: Any) -> Floats:
        return self.logs(model, self.runs(model))

    def runs(self, model: Any, draw: int = FINAL_DRAWS, repeats: int = 1) -> list[Any]:
        return [self._draw(model, each, FINAL_DRAWS) for each in self.boards]

    def logs(self, model: Any, runs: list[Any]) -> Floats:
        pairs = zip(self.boards, runs, strict=True)
        return self._by_row([self._logs(model, each, own) for each, own in pairs])

    def score(self, model: Any) -> tuple[Scores, Floats]:
        draws = FINAL_DRAWS if self.varies(model) else 1
        used = np.vstack([np.ones(draws), *(1 - np.eye(draws) if draws > 1 else [])])
        used /= used.sum(axis=1, keepdims=True)
        rows, likeliest = np.zeros((len(used), self.count)), []
        for each in self.boards:
            runs = (self._draw(model, each, draw) for draw in range(draws))
            logs = np.array([self._logs(model, each, own) for own in runs])
            pooled = np.array([logsumexp(logs.sum(axis=2), 0, row[:, None]) for row in used])
            rows[:, each.owners] += pooled[:, each.made]
            likeliest.append(np.exp(logs.max(axis=0)))
        return Scores(rows, shared_seeds=True), self._by_row(likeliest)[:, None]

    def _rng(self, each: Sorts, draw: int) -> np.random.Generator:
        return np.random.default_rng(derived_seed(self.seed, key(each.condition), draw))

    def _draw(self, model: Any, each: Sorts, draw: int) -> Any:
        sorter = sorter_for(model, each.plan)
        seeds = self._rng(each, draw).integers(2**62, size=RUNS if sorter.stochastic else 1)
        beliefs = sorter.beliefs_by_run(each.board, seeds)
        return beliefs, _novelty(beliefs[:, each.board.labels < 0])

    def _chances(self, model: Any, each: Sorts, runs: Any) -> Floats:
        """(distinct sorts, runs, cards)."""
        (beliefs, novelty), rule = runs, model.response_rule(each.board.space)
        chances = rule.apply(beliefs.reshape(-1, beliefs.shape[2])).reshape(beliefs.shape)
        chances = chances + novelty * (chances.mean(axis=0) - chances)
        # The pile -1, of a card that is not scored, finds the added column.
        chances = np.dstack([chances, np.ones(beliefs.shape[:2])])
        return chances[:, np.arange(beliefs.shape[1]), each.distinct].swapaxes(0, 1)

    def _logs(self, model: Any, each: Sorts, runs: Any) -> Floats:
        chances = np.ascontiguousarray(self._chances(model, each, runs))
        logs = np.empty(each.distinct.shape)
        log_of_mixture(chances, np.empty(chances.shape[1]), logs)
        return logs


class FreeSorters(BinSorters):
    """A run is an order of the cards, each of which joins a pile or begins one."""

    @property
    def guessing(self) -> Floats:
        """With every way to divide the cards equally likely."""
        ways = (len(each.made) * _log_bell(len(each.board.items)) for each in self.boards)
        return -self.scored_counts * sum(ways) / self.size

    def is_smooth(self, model: Any) -> bool:
        return getattr(model, "inference", "") == "particles"

    def varies(self, model: Any) -> bool:
        return True

    def _draw(self, model: Any, each: Sorts, draw: int) -> Any:
        sorts, cards = each.distinct.shape
        orders = self._rng(each, draw).permuted(np.tile(np.arange(cards), (RUNS, 1)), axis=1)
        slots = numbered_by_first(each.distinct[:, orders].reshape(-1, cards))
        return np.tile(orders, (sorts, 1)), slots

    def _chances(self, model: Any, each: Sorts, runs: Any) -> Floats:
        chances: Floats = model.placement_chances(each.board, *runs)
        return chances.reshape(len(each.distinct), RUNS, -1)


def _novelty(beliefs: Floats) -> float:
    """How far a run is from its nearest other one, as a share of how far it is from a typical one.

    A sorter's own run is that far from ours. Unless each of ours is blurred that much towards their
    mean, the gap is taken for lapses.
    """
    gaps = pdist(beliefs.reshape(len(beliefs), -1), "cityblock")
    if not gaps.any():
        return 0.0
    return float(np.sort(squareform(gaps), axis=1)[:, 1].mean() / gaps.mean())


def _log_bell(count: int) -> float:
    """By Dobinski's formula."""
    piles = np.arange(1, 2 * count + 50)
    return float(logsumexp(count * np.log(piles) - np.cumsum(np.log(piles)))) - 1


def sorters_of(
    data: SortData, plans: Mapping[str, BoardPlan], apart: bool, seed: int
) -> tuple[BinSorters, list[str], list[str]]:
    """With the participants' names and conditions.

    One name in several conditions is one participant, unless conditions are kept `apart`.
    """
    free = [each.condition for each in data.boards if each.free]
    if 0 < len(free) < len(data.boards):
        raise InputError(
            f"No model takes both fixed bins and the free piles of {listed(free)}. Compare them "
            "separately, with --where condition=NAME."
        )
    boards, people = [], dict[tuple[str, str], list[str]]()
    for each in data.boards:
        piles = each.piles if free else np.where(each.board.labels < 0, each.piles, -1)
        for sorter in np.array(each.sorters)[(piles < 0).all(axis=1)]:
            raise InputError(f"{sorter} has no card to score: all are pinned or undecided.")
        names = [(sorter, each.condition * apart) for sorter in each.sorters]
        for name in names:
            people.setdefault(name, []).append(each.condition)
        places = {name: place for place, name in enumerate(people)}
        owners = np.array([places[name] for name in names])
        distinct, made = np.unique(piles, axis=0, return_inverse=True)
        plan = plans.get(each.condition)
        boards.append(Sorts(each.condition, each.board, plan, distinct, made, owners))
    size = sum(each.piles.size for each in data.boards)
    if size > limits.FITTED_CARDS:
        raise InputError(f"There are {size:,} sorted cards; compare takes {limits.FITTED_CARDS:,}.")
    sorters = (FreeSorters if free else BinSorters)(data.space, boards, len(people), seed)
    return sorters, [name for name, _ in people], ["+".join(own) for own in people.values()]
