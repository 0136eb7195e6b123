"""One half of a co-training pair: a base learner that sees one view of a board."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.data.boards import Board
from wuglab.learners.batch.base_learners import NEAREST, Lesson, judge, scaled
from wuglab.learners.batch.feature_views import view_space
from wuglab.learners.batch.nearness import Nearness


def seeded_order(board: Board, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """The items and the categories, shuffled in a way that ignores row order, names and units."""
    by_value = np.lexsort((board.labels == UNLABELED, *board.items.T))
    cards = rng.permutation(by_value)
    pins = board.labels[cards]
    pinned = list(dict.fromkeys(pins[pins != UNLABELED].tolist()))
    others = [bin for bin in range(len(board.space.categories)) if bin not in pinned]
    return cards, rng.permutation(pinned + others)


class Partner:
    """It starts from the pinned cards. Every tie goes to the earliest in its seeded order.

    >>> from wuglab.learners.inputs import one_board
    >>> board = one_board([[0, 0], [9, 9], [1, 5], [6, 9]], ["a", "b", None, None], None, None)
    >>> Partner(board, [0]).choose(2), Partner(board, [1]).choose(2)
    ([(2, 0), (3, 1)], [(3, 1), (2, 1)])
    """

    def __init__(
        self,
        board: Board,
        columns: Sequence[int],
        base: Any = NEAREST,
        by_nearness: bool = False,
        seed: int = 0,
    ) -> None:
        self._columns, self._base, self._seed = list(columns), base, seed
        self._by_nearness = by_nearness or base == NEAREST
        self._space = view_space(board.space, columns)
        # Arrays below are in the seeded order, and a "place" is a position in it.
        self._cards, self._precedence = seeded_order(board, np.random.default_rng(seed))
        self._places = np.argsort(self._cards)
        self._items = board.items[self._cards][:, self._columns]
        self._scaled = scaled(self._items, self._space)
        self._bins = board.labels[self._cards]
        self._open = self._bins == UNLABELED
        self._taught: list[int] = []
        self._nearness = Nearness(self._scaled)
        self._teach(np.flatnonzero(~self._open))

    def see(self, card: int, bin: int, learn: bool) -> None:
        """A card has been placed, and can no longer be chosen."""
        place = self._places[card]
        self._open[place] = False
        if learn:
            self._bins[place] = bin
            self._teach(np.array([place]))

    def choose(self, count: int) -> list[tuple[int, int]]:
        """The (card, bin) of the open cards that it is surest of, surest first."""
        places = np.flatnonzero(self._open)
        bins, confidence = self._judge(self._items, self._nearness, places)
        chosen = []
        for _ in range(min(count, len(places))):
            best = confidence.argmax()
            confidence[best] = -np.inf
            chosen.append((int(self._cards[places[best]]), int(bins[best])))
        return chosen

    def classify(self, items: Floats) -> tuple[Integers, Floats]:
        """Bins and confidences for items with all the board's features. Nothing is learned."""
        items, taught = items[:, self._columns], np.array(self._taught)
        nearness = Nearness(scaled(items, self._space))
        if self._by_nearness:
            nearness.add(self._scaled[taught], taught)
        return self._judge(items, nearness, np.arange(len(items)))

    def _teach(self, places: Integers) -> None:
        self._taught += places.tolist()
        if self._by_nearness:
            self._nearness.add(self._scaled[places], places)

    def _judge(self, items: Floats, nearness: Nearness, rows: Integers) -> tuple[Integers, Floats]:
        if self._base == NEAREST or not len(rows):
            return self._bins[nearness.nearest[rows]], -nearness.steps[rows]
        taught = self._items[self._taught], self._bins[self._taught]
        lesson = Lesson(self._space, *taught, self._precedence, self._seed)
        bins, confidence = judge(self._base, lesson, items[rows])
        return bins, -nearness.steps[rows] if self._by_nearness else confidence
