"""Whether two views meet the conditions for co-training (Gibson 2015, 8.1), and which do best."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.analysis.dependence import dependence
from wuglab.analysis.splits import Split, cheapest_splits, split_count
from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.seeds import checked_seed, derived_seed
from wuglab.errors import InputError
from wuglab.learners.batch.base_learners import NEAREST, check_view, checked_base
from wuglab.learners.batch.feature_views import view_columns, view_space
from wuglab.learners.batch.partner import Partner, seeded_order
from wuglab.learners.inputs import one_board

FOLDS = 5
# Both measures take time as the square of the items, so large categories are sampled.
_CHECKED, _SEARCHED, _FOR_DEPENDENCE = 5_000, 1_000, 400

Columns = Sequence[Sequence[int]]
Groups = list[Integers]  # each category's rows


class ViewSearch(NamedTuple):
    """The result of `search_views`.

    >>> labels = np.arange(200) % 2
    >>> noise = np.random.default_rng(0).normal(0, 0.1, (200, 2))
    >>> found = search_views(labels[:, None] + noise[:, [0, 1, 0, 1]], labels)
    >>> found.views, found.exhaustive, len(found.splits)
    ([['x1', 'x3'], ['x2', 'x4']], True, 7)
    """

    views: list[list[str]]
    checks: pd.DataFrame  # as from check_views, on items that the search never saw
    splits: pd.DataFrame  # every split that was tried, best first
    exhaustive: bool


class _Accuracy(NamedTuple):
    """Held-out shares, in which every category counts equally."""

    first: float
    second: float
    agreement: float
    chance_agreement: float


def check_views(
    x: Any,
    labels: Any,
    views: Any = None,
    *,
    base: Any = NEAREST,
    tolerance: float = 0.05,
    alpha: float = 0.05,
    permutations: int = 199,
    seed: int = 0,
) -> pd.DataFrame:
    """One row for compatibility, one for each view's sufficiency, and one for independence.

    `views` and `base` are as in `CoTraining`. Items without a label are left out.

    >>> labels = np.arange(200) % 2
    >>> x = labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (200, 1))
    >>> check_views(np.hstack([x, x]), labels)[["condition", "value", "p", "met"]].round(3)
                    condition  value      p    met
    0           compatibility    1.0    NaN   True
    1   first view sufficient    1.0    NaN   True
    2  second view sufficient    1.0    NaN   True
    3            independence    1.0  0.005  False
    """
    _check_criteria(tolerance, alpha, permutations)
    board, groups = _grouped(x, labels, FOLDS, seed)
    columns = view_columns(views, board.space)
    return _checks(board, groups, columns, checked_base(base), tolerance, alpha, permutations, seed)


def search_views(
    x: Any,
    labels: Any,
    *,
    base: Any = NEAREST,
    budget: int = 511,
    tolerance: float = 0.05,
    alpha: float = 0.05,
    permutations: int = 199,
    seed: int = 0,
) -> ViewSearch:
    """The split of all the features with the least shortfall, among at most `budget` splits.

    The shortfall is the sum of both views' errors, their disagreement and their dependence.
    Half of the items choose the split and the other half check it, since the best of many splits
    looks better than it is on the items that chose it.
    """
    _check_criteria(tolerance, alpha, permutations)
    if not isinstance(budget, int | np.integer) or budget < 1:
        raise InputError(f"budget must be a whole number, at least 1, not {budget!r}.")
    board, groups = _grouped(x, labels, 2 * FOLDS, seed)
    view_columns(None, board.space)
    base, names = checked_base(base), board.space.names
    searched = _sampled([rows[::2] for rows in groups], _SEARCHED)
    rng = np.random.default_rng(derived_seed(seed, "splits"))

    def columns(split: Split) -> list[list[int]]:
        return [[place for place, side in enumerate(split) if side == s] for s in (False, True)]

    @cache
    def measured(split: Split) -> dict[str, Any]:
        views = columns(split)
        first, second, agreement, _ = _accuracy(board, searched, views, base, seed)
        dependent, _ = dependence(_tables(board, searched), views, 0, rng)
        return {
            "first": [names[place] for place in views[0]],
            "second": [names[place] for place in views[1]],
            "shortfall": 3 - first - second - agreement + max(dependent, 0),
            "agreement": agreement,
            "first_accuracy": first,
            "second_accuracy": second,
            "dependence": dependent,
        }

    splits = cheapest_splits(lambda split: measured(split)["shortfall"], len(names), budget, rng)
    best, unseen = measured(splits[0]), [rows[1::2] for rows in groups]
    return ViewSearch(
        [best["first"], best["second"]],
        _checks(board, unseen, columns(splits[0]), base, tolerance, alpha, permutations, seed),
        pd.DataFrame(map(measured, splits)),
        len(splits) == split_count(len(names)),
    )


def _checks(
    board: Board,
    groups: Groups,
    views: Columns,
    base: Any,
    tolerance: float,
    alpha: float,
    permutations: int,
    seed: int,
) -> pd.DataFrame:
    groups = _sampled(groups, _CHECKED)
    first, second, agreement, chance = _accuracy(board, groups, views, base, seed)
    tables, rng = _tables(board, groups), np.random.default_rng(derived_seed(seed, "shuffles"))
    dependent, p = dependence(tables, views, permutations, rng)
    enough, items = 1 - tolerance - 1e-12, sum(map(len, groups))
    # Two views that always give the same category agree, and that shows nothing.
    compatible = agreement >= enough and agreement > (1 + chance) / 2
    return pd.DataFrame(
        {
            "condition": [
                "compatibility",
                "first view sufficient",
                "second view sufficient",
                "independence",
            ],
            "measure": ["agreement", "accuracy", "accuracy", "squared distance correlation"],
            "value": [agreement, first, second, dependent],
            "chance": [chance, 1 / len(groups), 1 / len(groups), 0.0],
            "p": [np.nan, np.nan, np.nan, p],
            "items": [items, items, items, sum(map(len, tables))],
            "met": [compatible, first >= enough, second >= enough, p > alpha],
        }
    )


def _accuracy(board: Board, groups: Groups, views: Columns, base: Any, seed: int) -> _Accuracy:
    rows = np.concatenate(groups)
    items, truth, folds = board.items[rows], board.labels[rows], np.arange(len(rows)) % FOLDS
    said = np.empty((2, len(rows)), np.int64)
    for side, columns in enumerate(views):
        # Confidence plays no part here, so a classifier need not have one.
        check_view(base, True, view_space(board.space, columns))
        for fold in range(FOLDS):
            held_out = folds == fold
            taught = Board(board.space, items[~held_out], truth[~held_out])
            learner = Partner(taught, columns, base, seed=derived_seed(seed, side, fold))
            said[side, held_out] = learner.classify(items[held_out])[0]

    def share(flags: Any) -> float:
        return float(np.mean(np.bincount(truth, flags) / np.bincount(truth)))

    chance = sum(share(said[0] == bin) * share(said[1] == bin) for bin in range(len(groups)))
    return _Accuracy(
        share(said[0] == truth), share(said[1] == truth), share(said[0] == said[1]), chance
    )


def _grouped(x: Any, labels: Any, least: int, seed: int) -> tuple[Board, Groups]:
    """The labeled items, and each category's rows in a seeded order."""
    board = one_board(x, labels, None, None)
    labeled = board.labels != UNLABELED
    incomplete = np.flatnonzero(labeled & np.isnan(board.items).any(axis=1))
    if len(incomplete):
        raise InputError(f"Item {incomplete[0] + 1} lacks a feature value. Fill it in or drop it.")
    board = Board(board.space, board.items[labeled], board.labels[labeled])
    order, bins = seeded_order(board, np.random.default_rng(checked_seed(seed)))
    groups = [order[board.labels[order] == bin] for bin in bins]
    for bin, rows in zip(bins, groups, strict=True):
        if len(rows) < least:
            raise InputError(
                f"Category {board.space.categories[bin]!r} has {len(rows)} labeled items, "
                f"and each needs at least {least}."
            )
    return board, groups


def _sampled(groups: Groups, most: int) -> Groups:
    """About `most` rows, in proportion, except that a rare category keeps enough to measure."""
    share = most / sum(map(len, groups))
    return [rows[: max(10 * FOLDS, round(share * len(rows)))] for rows in groups]


def _tables(board: Board, groups: Groups) -> list[Floats]:
    return [board.items[rows[:_FOR_DEPENDENCE]] for rows in groups]


def _check_criteria(tolerance: float, alpha: float, permutations: int) -> None:
    if not (0 <= tolerance < 0.5 and 0 < alpha < 1):
        raise InputError("tolerance must be from 0 to under 0.5, and alpha between 0 and 1.")
    if not isinstance(permutations, int | np.integer) or (permutations + 1) * alpha < 1:
        raise InputError(
            f"permutations must be a whole number, at least {np.ceil(1 / alpha) - 1:.0f}: with "
            f"fewer, no data could fail the test of independence at alpha={alpha:g}."
        )
