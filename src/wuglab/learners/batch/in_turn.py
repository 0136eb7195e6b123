"""A trial-by-trial learner at a board with fixed bins."""

from dataclasses import replace

import numpy as np

from wuglab.data.arrays import FROZEN, Floats, Integers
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
        learner.require_no_repetition("a sort")
        shared = [name for name in RESPONSE_PARAMETERS if name in cls.parameters]
        sorter = cls(**{name: getattr(learner, name) for name in shared})
        vars(sorter).update(
            _learner=learner, name=learner.name, takes_missing_values=learner.takes_missing_values
        )
        return sorter

    def check_space(self, space: Space) -> None:
        self._learner.require_values()
        self._learner.check_space(space)

    def beliefs(self, board: Board, seed: int) -> Floats:
        return self.beliefs_by_run(board, np.array([seed]))[0]

    def beliefs_by_run(self, board: Board, seeds: Integers) -> Floats:
        count, runs = len(board.items), len(seeds)
        luck = np.array([np.random.default_rng(seed).random(count) for seed in seeds.tolist()])
        orders = np.argsort(luck + (board.labels < 0), axis=1)
        judged = np.broadcast_to(np.arange(count), orders.shape)
        items = board.items[np.hstack([orders, judged]).ravel()]
        labels = np.hstack([board.labels[orders], np.full(orders.shape, FROZEN)]).ravel()
        space = replace(board.space, items=board.items)
        sequences = Sequences(space, items, labels, 2 * count * np.arange(runs + 1))
        return self._learner.beliefs(sequences, seeds).reshape(runs, 2, count, -1)[:, 1]
