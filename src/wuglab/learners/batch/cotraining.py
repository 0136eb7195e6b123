"""Co-training: Gibson 2015, Algorithm 5, played through the state machine of Algorithm 6."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.boards import Board
from wuglab.data.seeds import checked_seed, derived_seed
from wuglab.data.space import Space
from wuglab.design.pairs import PARTNERS, Pair
from wuglab.errors import InputError
from wuglab.learners.batch.base_learners import NEAREST, check_view, checked_base
from wuglab.learners.batch.cotrained import CoTrained
from wuglab.learners.batch.feature_views import checked_views, view_columns, view_space
from wuglab.learners.batch.partner import Partner
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.inputs import one_board
from wuglab.learners.parameters import Parameter, parameter


class _BaseParameter(Parameter):
    def checked(self, name: str, value: Any) -> Any:
        return checked_base(value)


class _ViewsParameter(Parameter):
    def checked(self, name: str, value: Any) -> Any:
        return None if value is None else checked_views(value)


class CoTraining(Sorter):
    """Two learners, one for each view, take turns to label their surest items for each other.

    >>> diamond = [[0.5, 0.85], [0.15, 0.5], [0.5, 0.15], [0.85, 0.5]]
    >>> CoTraining().fit(diamond, ["red", "blue", None, None]).labels.tolist()
    ['red', 'blue', 'red', 'blue']
    """

    name = "cotraining"

    speed: int = parameter(
        1, "s: items that each view labels in a round", allowed=(1, math.inf), integer=True
    )
    views: Any = _ViewsParameter(None, "two lists of feature names; by default, the two halves")
    base: Any = _BaseParameter(
        NEAREST, "each view's learner: nearest, exemplar, prototype, rational"
    )
    confidence: str = parameter(
        "own",
        "the base learner's own, or nearness to the closest labeled item",
        choices=("own", "nearness"),
    )
    own_picks: str = parameter(
        "ignore",
        "whether a view also learns from the items that it labeled itself",
        choices=("ignore", "learn"),
    )

    @property
    def stochastic(self) -> bool:
        return True

    def unused(self) -> dict[str, str]:
        reason = "with base=nearest, whose confidence is always nearness"
        return {"confidence": reason} if self.base == NEAREST else {}

    def check_space(self, space: Space) -> None:
        if len(space.categories) < 2:
            raise InputError(f"{self.name} needs two categories or more.")
        for columns in view_columns(self.views, space):
            check_view(self.base, self.confidence == "nearness", view_space(space, columns))

    def check_board(self, board: Board) -> None:
        if len(board.items) > limits.COTRAINING_ITEMS:
            raise InputError(
                f"There are {len(board.items):,} items; {self.name} takes up to "
                f"{limits.COTRAINING_ITEMS:,}."
            )
        super().check_board(board)

    def beliefs(self, board: Board, seed: int) -> Floats:
        """One run is certain of where each item went. Average over seeds for probabilities."""
        piles = play_pair(board, self, seed=seed).piles
        return np.eye(len(board.space.categories))[list(piles)]

    def fit(
        self,
        x: Any,
        labels: Any,
        *,
        space: Space | None = None,
        categories: Sequence[Hashable] | None = None,
        seed: int = 0,
    ) -> CoTrained:
        """Label every item. `labels` has None or NaN where an item has none."""
        board = one_board(x, labels, space, categories)
        return CoTrained(board.space, *_play(board, (self, self), seed))

    def partner(self, board: Board, side: int, seed: int = 0) -> Partner:
        """The learner of view 0 or 1, before the first round."""
        self.check_board(board)
        columns = view_columns(self.views, board.space)[side]
        own_seed = derived_seed(checked_seed(seed), "partner", side)
        return Partner(board, columns, self.base, self.confidence == "nearness", own_seed)


def play_pair(
    board: Board, first: CoTraining, second: CoTraining | None = None, *, seed: int = 0
) -> Pair:
    """Two model partners sort a board. The finished state's `moves` and `placements` are its log.

    The second partner is of the same kind as the first, unless it is given.
    """
    second = second or first
    views = [view_columns(model.views, board.space) for model in (first, second)]
    if first.speed != second.speed or views[0] != views[1]:
        raise InputError("Both partners need the same speed and the same views.")
    return _play(board, (first, second), seed)[0]


def _play(board: Board, models: Sequence[CoTraining], seed: int) -> tuple[Pair, list[Partner]]:
    partners = [models[side].partner(board, side, seed) for side in PARTNERS]
    pair = Pair.start(board.labels.tolist(), len(board.space.categories), models[0].speed, seed)
    while not pair.finished:
        earlier = len(pair.placements)
        for side in PARTNERS:
            for card, bin in partners[side].choose(pair.owed(side)):
                pair = pair.move(side, card, bin)
        for placed in pair.placements[earlier:]:
            for side in PARTNERS:
                learn = 1 - side in placed.picked_by or models[side].own_picks == "learn"
                partners[side].see(placed.card, placed.bin, learn)
    return pair, partners
