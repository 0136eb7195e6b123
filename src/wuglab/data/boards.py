"""A board: items that are all in view at once, a few of them pinned to their categories."""

from typing import Any, NamedTuple

from wuglab.data.arrays import Floats, Integers
from wuglab.data.space import Space

UNDECIDED = -1  # in place of a pile


class Board(NamedTuple):
    space: Space
    items: Floats  # (items, features), in the data's units
    labels: Integers  # a pinned item's category; otherwise UNLABELED
    graph: Any = None  # which items are neighbours, if that is given: a symmetric sparse array


class Sorting(NamedTuple):
    """One sort of a board into fixed bins. A pile is a category's place."""

    piles: Integers
    probabilities: Floats
