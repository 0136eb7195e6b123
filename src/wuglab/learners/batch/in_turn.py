"""A trial-by-trial learner at a board with fixed bins."""

import numpy as np

from wuglab.data.arrays import FROZEN, Floats
from wuglab.data.boards import Board
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.learners.base import RESPONSE_PARAMETERS
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model


class InTurn(Sorter):
    """Learns the pinned items and then the others, each in a random order, and judges them all."""

    stochastic = True
    _learner: Model

    @classmethod
    def of(cls, learner: Model) -> "InTurn":
        sorter = cls(**{name: getattr(learner, name) for name in RESPONSE_PARAMETERS})
        vars(sorter).update(
            _learner=learner, name=learner.name, takes_missing_values=learner.takes_missing_values
        )
        return sorter

    def check_space(self, space: Space) -> None:
        self._learner.require_values()
        self._learner.check_space(space)

    def beliefs(self, board: Board, seed: int) -> Floats:
        count = len(board.items)
        order = np.lexsort([np.random.default_rng(seed).random(count), board.labels < 0])
        items = np.vstack([board.items[order], board.items])
        labels = np.append(board.labels[order], np.full(count, FROZEN))
        sequence = Sequences(board.space, items, labels, np.array([0, 2 * count]))
        return self._learner.beliefs(sequence, np.array([seed]))[count:]
