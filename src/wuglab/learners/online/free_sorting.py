"""A learner whose clusters can be the piles of a free sort."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.boards import Board
from wuglab.errors import InputError
from wuglab.learners.jit import template
from wuglab.learners.online.compiled import CompiledModel
from wuglab.learners.parameters import parameter

Sorts = tuple[Floats, Integers, Integers, float, float, Floats, Integers, Floats, Floats]


@template
def place_in_turn(
    reset: Callable[..., None],
    is_full: Callable[..., bool],
    options: Callable[..., int],
    join: Callable[..., None],
    memory: Any,
    sorts: Sorts,
) -> int:
    """Each row of `slots` says where the items of one order go, for good.

    Piles are numbered as they are begun. `options` puts the chance of each, and of a new one, in
    `memory.slot_weight`, and returns how many those are. A negative slot is drawn with that step's
    `luck`, and filled in. `chances` gets each step's probability. Returns the run at which memory
    ran out, or the number of runs.
    """
    items, labels, orders, lapse, determinism, belief, slots, luck, chances = sorts
    for run in range(len(orders)):
        reset(memory, 0)
        for step in range(orders.shape[1]):
            if is_full(memory):
                return run
            item, label = items[orders[run, step]], labels[orders[run, step]]
            offered = memory.slot_weight[: options(memory, item, label, belief, determinism)]
            slot = slots[run, step]
            for pile in range(len(offered)):
                offered[pile] = lapse / len(offered) + (1 - lapse) * offered[pile]
            if slot < 0:
                slot, left = 0, luck[run, step] - offered[0]
                while left >= 0 and slot + 1 < len(offered):
                    slot += 1
                    left -= offered[slot]
            slots[run, step], chances[run, step] = slot, offered[slot]
            join(memory, item, label, slot)
    return len(orders)


class FreeSorting(CompiledModel):
    labels: str = parameter(
        "fixed",
        "whether the set of labels is known, or open as in a free sort",
        choices=("fixed", "open"),
    )

    #: A cached wrapper that hands the model's own steps to `place_in_turn`.
    place: ClassVar[Callable[..., int]]
    #: If True, labels=open changes none of its equations, so a board with no bins implies it.
    open_without_bins: ClassVar[bool] = False

    @property
    def has_one_hypothesis(self) -> bool:
        """Whether each item is placed for good as it comes."""
        return True

    def check_free_sort(self) -> None:
        self.require_no_repetition("a free sort")
        if self.replaced:
            raise InputError(
                f"{self.name} has its own {self.replaced[0]}, which a free sort cannot use: the "
                "piles are made by the built-in model's compiled steps."
            )
        for name in sorted(self.given.keys() & {"bias", "unlabeled"}):
            raise InputError(f"{self.name}: {name} has no effect on a free sort. Leave it out.")
        if self.category_means is not None and not self.reads_category_means:
            raise InputError(f"{self.name}: category_means has no effect on a free sort.")
        self.require_values()

    def partitions(self, board: Board, runs: int, seed: int) -> Integers:
        """Each item's cluster, (runs, items), with the items in a new random order each run."""
        self.check_free_sort()
        count, rng = len(board.items), np.random.default_rng(seed)
        orders = rng.spawn(1)[0].permuted(np.tile(np.arange(count), (runs, 1)), axis=1)
        return self.piles_in_order(board, orders, rng)

    def piles_in_order(self, board: Board, orders: Integers, rng: np.random.Generator) -> Integers:
        piles = np.full(orders.shape, -1)
        self._one_by_one(board, orders, piles, rng.random(piles.shape))
        return np.take_along_axis(piles, orders.argsort(axis=1), axis=1)

    def placement_chances(self, board: Board, orders: Integers, slots: Integers) -> Floats:
        """The chance of each step of some sorts, given the steps before it, with one hypothesis.

        A row of `slots` has the piles of that row of `orders`, numbered as they are begun.
        """
        return self._one_by_one(board, orders, slots, np.empty(slots.shape))

    def _one_by_one(self, board: Board, orders: Integers, slots: Integers, luck: Floats) -> Floats:
        memory, done = self.allocate(board.space, len(board.items)), 0
        chances, belief = np.empty(slots.shape), np.empty(len(board.space.categories))
        rule = float(self.lapse), float(self.determinism)
        while True:
            rest = orders[done:], *rule, belief, slots[done:], luck[done:], chances[done:]
            done += type(self).place(memory, (board.items, board.labels, *rest))
            if done == len(orders):
                return chances
            memory = self.enlarge(memory)
