"""Fitting the free sorter to how many people used each strategy in each condition."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from wuglab.analysis.partitions import adjusted_rand, strategy_shares
from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.seeds import derived_seed
from wuglab.errors import InputError
from wuglab.fitting.coordinates import Coordinates
from wuglab.fitting.workers import Workers
from wuglab.learners.online.rational import Rational
from wuglab.learners.parameters import FIT

SEARCH_RUNS, FINAL_RUNS = 1000, 5000
_MOST_FREE = 3
_AVOIDANCES = np.linspace(0, 0.99, 100)


class Cell(NamedTuple):
    """One condition."""

    name: str
    board: Board
    canonical: Integers  # (strategies, items)
    counts: Floats

    @property
    def conflicts(self) -> Flags:
        """Whether each strategy puts two different labels in one pile."""
        pinned = self.board.labels >= 0
        labels = self.board.labels[pinned]
        return np.array(
            [
                len(set(zip(piles, labels, strict=True))) > len(set(piles))
                for piles in self.canonical[:, pinned]
            ]
        )


@dataclass(frozen=True)
class CountFit:
    coordinates: Coordinates
    point: Floats
    avoidance: float
    fitted: Floats  # (conditions, strategies) shares
    heldout: Floats  # each condition's, from the fit to the others
    baseline: Floats
    unmatched: Floats  # each condition's share of sorts that are like no strategy

    def estimates(self, cells: list[Cell], avoidance: bool) -> list[tuple[str, float, bool]]:
        """Names, values, and whether each is at a bound."""
        found = [("avoidance", self.avoidance, self.avoidance in _AVOIDANCES[[0, -1]])] * avoidance
        one_space = len({cell.board.space.features for cell in cells}) == 1
        for axis, at in zip(self.coordinates.axes, self.point, strict=True):
            readings = self.coordinates.readings(axis, at)
            if axis.declared.unit != "plain" and not one_space:
                name = axis.name if axis.declared.unit == "length" else next(iter(readings))
                readings = {f"{name} (share of each board's range)": axis.relative(at)}
            found += [(name, value, not 0.01 < at < 0.99) for name, value in readings.items()]
        return found


@dataclass(frozen=True)
class _Problem:
    coordinates: Coordinates
    cells: list[Cell]
    avoidances: Floats
    seed: int
    runs: int

    def likeness(self, point: Floats, cell: Cell) -> Floats:
        """Each run's index with each strategy. Every point gets the same orders of items."""
        # A fitted length is a share of the range, and each board has its own.
        model = replace(self.coordinates, space=cell.board.space).model_at(point)
        assert isinstance(model, Rational)
        seed = derived_seed(self.seed, cell.name.casefold())
        return adjusted_rand(model.partitions(cell.board, self.runs, seed), cell.canonical)

    def unmatched(self, point: Floats) -> Floats:
        best = (self.likeness(point, cell).max(axis=1) for cell in self.cells)
        return np.array([(index <= 0).mean() for index in best])

    def shares(self, point: Floats) -> Floats:
        """(avoidances, conditions, strategies)."""
        # Half a run for each strategy keeps one that never came up from being impossible.
        shares = [strategy_shares(self.likeness(point, c)).sum(axis=0) + 0.5 for c in self.cells]
        kept = 1 - self.avoidances[:, None, None] * [cell.conflicts for cell in self.cells]
        return kept * shares / (kept * shares).sum(axis=2, keepdims=True)

    def heights(self, point: Floats) -> Floats:
        """Multinomial log likelihoods, (avoidances, conditions)."""
        return (np.log(self.shares(point)) * [cell.counts for cell in self.cells]).sum(axis=2)

    def cost(self, point: Floats) -> float:
        return -float(self.heights(point).sum(axis=1).max())


def fit_counts(
    model: Rational, cells: list[Cell], avoidance: float | None, seed: int, workers: Workers
) -> CountFit:
    """An `avoidance` of None is fitted."""
    from scipy.stats import qmc

    free = [name for name, value in model.given.items() if value == FIT]
    coordinates = Coordinates.of(model, free, cells[0].board.space)
    if len(coordinates) > _MOST_FREE:
        raise InputError(
            f"At most {_MOST_FREE} parameters can be fitted to counts. Fix the others."
        )
    if avoidance is None and all(len(set(cell.conflicts)) == 1 for cell in cells):
        raise InputError("avoidance has no effect on these boards, so it cannot be fitted.")
    avoidances = _AVOIDANCES if avoidance is None else np.array([avoidance])
    problem, points = _Problem(coordinates, cells, avoidances, seed, SEARCH_RUNS), np.empty((1, 0))
    if free:
        points = qmc.Sobol(len(coordinates), rng=seed).random_base2(4 + 2 * len(coordinates))
    # The scan serves every fold. From there on, each sees only its own conditions.
    scanned = np.array(workers.batch(problem.heights, list(points)))
    sets = [np.arange(len(cells)) != left_out for left_out in range(-1, len(cells))]
    starts = [(used, points[scanned[..., used].sum(axis=2).max(axis=1).argmax()]) for used in sets]
    (point, avoided, fitted), *folds = workers.each(partial(_fit_from, problem), starts)
    for place, axis in enumerate(coordinates.axes):
        low, high = (np.where(np.arange(len(point)) == place, end, point) for end in (0.02, 0.98))
        if np.array_equal(problem.shares(low), problem.shares(high)):
            raise InputError(f"{axis.name} has no effect on these boards, so it cannot be fitted.")
    heldout = np.array([shares[place] for place, (_, _, shares) in enumerate(folds)])
    baseline = np.array([_ignoring_labels(cell, cells) for cell in cells])
    return CountFit(
        coordinates, point, avoided, fitted, heldout, baseline, problem.unmatched(point)
    )


def _fit_from(problem: _Problem, start: tuple[Flags, Floats]) -> tuple[Floats, float, Floats]:
    """The best point and avoidance for some conditions, and every condition's shares there."""
    used, point = start
    training = replace(
        problem, cells=[c for c, kept in zip(problem.cells, used, strict=True) if kept]
    )
    if len(point):
        inward = np.where(point < 0.5, 0.03, -0.03)
        simplex = np.vstack([point, point + np.diag(inward)])
        options: Any = {"initial_simplex": simplex, "xatol": 0.002, "fatol": 0.1}
        point = minimize(
            training.cost,
            point,
            method="Nelder-Mead",
            bounds=[(0.0, 1.0)] * len(point),
            options=options,
        ).x
    best = training.heights(point).sum(axis=1).argmax()
    final = replace(problem, seed=derived_seed(problem.seed, "final"), runs=FINAL_RUNS)
    return point, float(problem.avoidances[best]), final.shares(point)[best]


def _ignoring_labels(cell: Cell, cells: list[Cell]) -> Floats:
    def stimuli(of: Cell) -> Floats:
        return of.board.items[np.lexsort(of.board.items.T)]

    others = [other for other in cells if other is not cell]
    alike = [
        other for other in others if np.array_equal(stimuli(other), stimuli(cell), equal_nan=True)
    ]
    pooled = np.sum([other.counts for other in alike or others], axis=0)
    return pooled / pooled.sum()
