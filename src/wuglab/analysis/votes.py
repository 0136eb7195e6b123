"""Sorts into fixed bins, set against each other and against models: Gibson 2015, section 6.4."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.agreement import choices
from wuglab.data.arrays import Floats, Integers
from wuglab.data.boards import UNDECIDED
from wuglab.data.sorted_boards import SortedBoard
from wuglab.data.sorts import UNDECIDED_PILE
from wuglab.design.board_analyses import OTHER
from wuglab.design.boards import BoardPlan
from wuglab.errors import InputError
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model
from wuglab.simulation.boards import mean_probabilities, sorter_for

ATTRIBUTED_ABOVE = 0.75


def vote_shares(each: SortedBoard) -> Floats:
    """(items, categories). An undecided card is shared evenly."""
    count = len(each.board.space.categories)
    held = np.stack([(each.piles == place).mean(axis=0) for place in range(count)], axis=1)
    return held + (each.piles == UNDECIDED).mean(axis=0)[:, None] / count


def winners(shares: Floats) -> Integers:
    best = choices(shares)
    return np.where(best.max(axis=1) == 1, best.argmax(axis=1), UNDECIDED)


def vote_table(each: SortedBoard) -> pd.DataFrame:
    shares, names = vote_shares(each), [*map(str, each.board.space.categories)]
    return pd.DataFrame(
        {
            "condition": each.condition,
            "item": each.items,
            "label": np.array([*names, None])[each.board.labels],
            "majority": np.array([*names, UNDECIDED_PILE])[winners(shares)],
            **{f"share_{name}": column for name, column in zip(names, shares.T, strict=True)},
            "sorters": len(each.sorters),
        }
    )


def matches(piles: Integers, wanted: Floats) -> Floats:
    """Each row's share of cards in the `wanted` bins, (items, categories), with ties split."""
    hits = wanted[np.arange(len(wanted)), piles]
    return np.where(piles == UNDECIDED, 1 / wanted.shape[1], hits).mean(axis=1)


def model_choices(
    each: SortedBoard, models: Mapping[str, Model | Sorter], plan: BoardPlan | None, seed: int
) -> dict[str, Floats]:
    """Each model's likeliest bins for the unpinned cards."""
    loose = each.board.labels < 0
    if not loose.any():
        raise InputError(f"Every card of {each.condition or 'the board'} is pinned.")
    return {
        name: choices(mean_probabilities(sorter_for(model, plan), each.board, seed))[loose]
        for name, model in models.items()
    }


def identical(predicted: Mapping[str, Floats]) -> list[list[str]]:
    """Groups of models that no sort of this board can tell apart."""
    groups: dict[bytes, list[str]] = {}
    for name, own in predicted.items():
        groups.setdefault(own.tobytes(), []).append(name)
    return [names for names in groups.values() if len(names) > 1]


def majority_accuracy(each: SortedBoard, predicted: Mapping[str, Floats]) -> dict[str, float]:
    """Table 6.1."""
    majority = choices(vote_shares(each))[each.board.labels < 0]
    return {name: float((own * majority).sum(axis=1).mean()) for name, own in predicted.items()}


def attribution_table(
    each: SortedBoard, predicted: Mapping[str, Floats], threshold: float
) -> pd.DataFrame:
    """One row for each sorter and model. `attributed` is 1 for their best, split in a tie.

    If even the best is not above the threshold, it goes to "other".
    """
    piles = each.piles[:, each.board.labels < 0]
    accuracy = np.column_stack([matches(piles, own) for own in predicted.values()])
    unlike: Any = accuracy.max(axis=1, keepdims=True) <= threshold + 1e-12
    names = [*predicted, OTHER]
    return pd.DataFrame(
        {
            "condition": each.condition,
            "participant": np.repeat(each.sorters, len(names)),
            "model": np.tile(names, len(piles)),
            "accuracy": np.hstack([accuracy, np.full(unlike.shape, np.nan)]).ravel(),
            "attributed": np.hstack([choices(accuracy) * ~unlike, unlike]).ravel(),
        }
    )
