"""propL: Gibson 2015, equation 5.10, for any number of categories along one feature."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import drive, require_ordered_features, widened
from wuglab.learners.online.refitting import REFITTED, STORED, Refitting, block_ends

_LABELED, _MERGED = 3, 4  # further counters: labeled items, and unlabeled ones of past blocks
_COUNT, _SUM = range(2)


class Memory(NamedTuple):
    block: int
    prior: Floats  # (categories or 0): means, each shown once
    counters: Integers
    totals: Floats  # (2, categories)
    intervals: Floats  # (categories, 2): a category has the items above one end, up to the other
    items: Floats  # (3, room): the unlabeled, the labeled, and this block's unlabeled; each sorted


@inlined
def _insert(values: Floats, count: int, value: float) -> None:
    while count > 0 and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value


@inlined
def _merge(values: Floats, count: int, more: Floats, total: int) -> None:
    """From the top down, so that each value moves once in a block."""
    for waiting in range(total - count, 0, -1):
        while count > 0 and values[count - 1] > more[waiting - 1]:
            values[count + waiting - 1] = values[count - 1]
            count -= 1
        values[count + waiting - 1] = more[waiting - 1]


@inlined
def _divide(memory: Memory, values: Floats, count: int) -> None:
    """Categories take the sorted items in the order of their means, each its labeled share."""
    counts, sums, labeled = memory.totals[_COUNT], memory.totals[_SUM], memory.counters[_LABELED]
    for category in range(len(counts)):
        below = through = 0.0
        for other in range(len(counts)):
            gap = sums[other] / counts[other] - sums[category] / counts[category]
            below += counts[other] if gap < 0 else 0.0
            through += counts[other] if gap <= 0 else 0.0
        for end, share in enumerate((below, through)):
            rank = int(share * count / labeled + 0.5)
            # The thesis cuts at an item. Halfway to the next divides them alike, and is symmetric.
            cut = -math.inf if rank == 0 else math.inf
            if 0 < rank < count:
                cut = (values[rank - 1] + values[rank]) / 2
            memory.intervals[category, end] = cut


@inlined
def _store_labeled(memory: Memory, value: float, label: int) -> None:
    if not memory.counters[REFITTED]:  # after that, only their totals count
        _insert(memory.items[1], memory.counters[_LABELED], value)
    memory.counters[_LABELED] += 1
    memory.totals[_COUNT, label] += 1
    memory.totals[_SUM, label] += value
    if not memory.counters[REFITTED]:
        _divide(memory, memory.items[1], memory.counters[_LABELED])


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for counter in range(len(memory.counters)):
        memory.counters[counter] = 0
    for category in range(len(memory.intervals)):
        memory.totals[_COUNT, category] = memory.totals[_SUM, category] = 0.0
        memory.intervals[category, 0], memory.intervals[category, 1] = -math.inf, math.inf
    for category, mean in enumerate(memory.prior):
        _store_labeled(memory, mean, category)


@inlined
def _is_full(memory: Memory) -> bool:
    return max(memory.counters[STORED], memory.counters[_LABELED]) == memory.items.shape[1]


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    """An item on a boundary is shared."""
    total = 0.0
    for category in range(len(belief)):
        belief[category] = memory.intervals[category, 0] <= item[0] <= memory.intervals[category, 1]
        total += belief[category]
    for category in range(len(belief)):
        belief[category] /= total
    return math.nan


@inlined
def _learn(memory: Memory, item: Floats, label: int, _belief: Floats) -> None:
    counters = memory.counters
    if label == UNLABELED:
        _insert(memory.items[2], counters[STORED] - counters[_MERGED], item[0])
    else:
        _store_labeled(memory, item[0], label)
    if block_ends(counters, label, memory.block) and counters[_LABELED]:
        _merge(memory.items[0], counters[_MERGED], memory.items[2], counters[STORED])
        counters[_MERGED] = counters[STORED]
        _divide(memory, memory.items[0], counters[STORED])
        counters[REFITTED] = 1


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


class Proportion(Refitting):
    """Puts its boundary where the unlabeled items divide as the labeled ones did.

    >>> x, labels = [0, 1, 2, 9, 4, 5, 6, 7, 6.4, 6.6], [*"aaab", *[None] * 6]
    >>> Proportion(block=4).run(x, labels)[-2:]
    array([[1., 0.],
           [0., 1.]])
    """

    name = "proportion"
    advance = _advance
    smooth = False

    def stands_in_for(self) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(("determinism", "bias", "repetition"), ())  # its beliefs are 0 or 1

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)
        if len(space.features) > 1:
            raise InputError("proportion divides one feature. Pick it with --features.")

    def allocate(self, space: Space, trials: int) -> Memory:
        categories, known = len(space.categories), self.category_means is not None
        return Memory(
            self.block,
            self.array("category_means", space).ravel() if known else np.empty(0),
            np.zeros(5, np.int64),
            np.empty((2, categories)),
            np.empty((categories, 2)),
            np.empty((3, trials + categories + 1)),
        )

    def enlarge(self, memory: Memory) -> Memory:
        return memory._replace(items=widened(memory.items, 2 * memory.items.shape[1]))
