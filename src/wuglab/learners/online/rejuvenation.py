"""The rational model's filter with Gibbs moves, which let it think again about earlier items.

A move takes one earlier item out of every hypothesis, and then each hypothesis draws a cluster for
it as if it had come last. That leaves the posterior as it is, since the model is exchangeable.
"""

from collections import namedtuple
from typing import Any

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online import cluster_pool
from wuglab.learners.online.cluster_pool import (
    COUNT,
    EXTENT,
    GAMMA,
    HYPOTHESES,
    LABELS,
    LEVELS,
    MEAN,
    NEW,
    SEED,
    SIDE,
    SIZE,
    SLOTS,
    SQUARES,
    TOTAL,
    WIDTH,
    commit,
    fold_in_label,
    place_children,
    predict,
    total_mass,
    weigh_candidates,
)
from wuglab.learners.online.compiled import drive
from wuglab.learners.online.resampling import NEGLIGIBLE
from wuglab.learners.vector_math import uniform

STORED, _DRAWS = range(2)  # in `tallies`

# The pool's memory, and then:
#   moves    for each trial
#   tallies
#   items    (features, room)
#   labels   (room)
#   seats    (2, hypotheses, room): each item's place in each hypothesis's list; the rows swap
#   item     (features): the one that is being moved
#   belief   (categories): scratch
Memory = namedtuple(  # type: ignore[misc]
    "Memory",
    [
        *cluster_pool.Memory._fields,
        "moves",
        "tallies",
        "items",
        "labels",
        "seats",
        "item",
        "belief",
    ],
)


def extended(memory: cluster_pool.Memory, moves: int, categories: int) -> Any:
    """With no room for items yet."""
    features = len(memory.discrete)
    arrays = np.zeros(2, np.int64), np.empty((features, 0)), np.empty(0, np.int64)
    seats = np.empty((2, memory.size, 0), np.uint32)
    return Memory._make([*memory, moves, *arrays, seats, np.empty(features), np.empty(categories)])


@inlined
def _reset(memory: Any, seed: int) -> None:
    cluster_pool.reset(memory, seed)
    memory.tallies[STORED] = memory.tallies[_DRAWS] = 0


@inlined
def room_needed(memory: Any) -> tuple[int, int, int]:
    """As the pool's, where each move too can begin a cluster, and no cluster need be shared."""
    longest = memory.first_pool.shape[1] + memory.tallies[STORED]
    width = min(memory.counters[WIDTH] + memory.moves, longest) + 1
    slots = memory.size * (width + 1) + BLOCK
    return memory.size + 2, slots, max(slots, memory.counters[EXTENT] + BLOCK)


@inlined
def _is_full(memory: Any) -> bool:
    hypotheses, slots, clusters = room_needed(memory)
    return bool(
        memory.tallies[STORED] == len(memory.labels)
        or hypotheses > len(memory.weight)
        or slots > len(memory.owner)
        or clusters > len(memory.mass)
    )


@inlined
def _draw(memory: Any) -> float:
    memory.tallies[_DRAWS] += 1
    return uniform(memory.counters[SEED], memory.tallies[_DRAWS])


@inlined
def _keep_all(memory: Any) -> int:
    """Returns how many candidates there are, or 0 if they do not fit."""
    survivors = 0
    for slot in range(memory.counters[SLOTS]):
        if memory.slot_weight[slot] > NEGLIGIBLE:
            if survivors == memory.size:
                return 0
            memory.kept[survivors] = slot
            survivors += 1
    return survivors


@inlined
def _keep_sample(memory: Any) -> None:
    """Stratified resampling. A heavy candidate is copied, so that its copies can move apart."""
    weights, slot, last = memory.slot_weight, 0, memory.counters[SLOTS] - 1
    while last > 0 and not weights[last] > 0:
        last -= 1
    total = weights[0]
    for survivor in range(memory.size):
        mark = (survivor + _draw(memory)) / memory.size
        while total <= mark and slot < last:
            slot += 1
            total += weights[slot]
        memory.kept[survivor] = slot
    for slot in range(memory.counters[SLOTS]):
        weights[slot] = 1 / memory.size


@inlined
def _store(memory: Any, item: Floats, label: int, survivors: int) -> None:
    """Each survivor takes its parent's seats, and the new item's."""
    stored, starts = memory.tallies[STORED], memory.starts[memory.counters[SIDE]]
    old, new = memory.seats[stored % 2], memory.seats[1 - stored % 2]
    for survivor in range(survivors):
        slot = memory.kept[survivor]
        parent = memory.owner[slot]
        for earlier in range(stored):
            new[survivor, earlier] = old[parent, earlier]
        new[survivor, stored] = slot - starts[parent]
    for feature in range(len(item)):
        memory.items[feature, stored] = item[feature]
    memory.labels[stored] = label
    memory.tallies[STORED] += 1


@inlined
def _lessen(pool: Floats, row: int, parent: int, child: int, amount: float) -> None:
    """Rounding must not take anything below the prior, which NEW holds."""
    pool[row, child] = max(pool[row, parent] - amount, pool[row, NEW])


@inlined
def _write_without(memory: Any, parent: int, child: int, label: int) -> None:
    """The pool's update of a cluster, backwards."""
    pool, first_row = memory.pool, memory.first_row
    pool[SIZE, child] = max(pool[SIZE, parent] - 1, NEGLIGIBLE)
    _lessen(pool, LABELS + TOTAL, parent, child, label != UNLABELED)
    for row in range(LABELS + LEVELS, first_row[0]):
        _lessen(pool, row, parent, child, row - LABELS - LEVELS == label)
    for feature in range(len(memory.item)):
        first, value = first_row[feature], memory.item[feature]
        if memory.discrete[feature]:
            _lessen(pool, first + TOTAL, parent, child, value == value)
            for row in range(first + LEVELS, first_row[feature + 1]):
                _lessen(pool, row, parent, child, row - first - LEVELS == value)
        elif value != value:
            for row in range(first, first_row[feature + 1]):
                pool[row, child] = pool[row, parent]
        else:
            _lessen(pool, first + COUNT, parent, child, 1.0)
            count, gap = pool[first + COUNT, child], value - pool[first + MEAN, parent]
            strength, gamma = memory.mean_strength + count, pool[first + GAMMA, parent]
            # With nothing left it is the prior, which a tiny strength would lose to rounding.
            mean = pool[first + MEAN, parent] - gap / strength
            pool[first + MEAN, child] = mean if count > 0 else pool[first + MEAN, NEW]
            lost = gap * gap * (strength + 1) / strength if count > 0 else np.inf
            _lessen(pool, first + SQUARES, parent, child, lost)
            pool[first + GAMMA, child] = (memory.variance_strength + count) / (2 * gamma)


@inlined
def _take_out(memory: Any, moved: int) -> None:
    counters, stored = memory.counters, memory.tallies[STORED]
    places, starts = memory.places[counters[SIDE]], memory.starts[counters[SIDE]]
    seats, known = memory.seats[stored % 2], memory.first_pool.shape[1] - 1
    for hypothesis in range(counters[HYPOTHESES]):
        memory.kept[hypothesis] = starts[hypothesis] + seats[hypothesis, moved]
    for birth in range(place_children(memory, counters[HYPOTHESES])):
        _write_without(
            memory, memory.births[0, birth], memory.births[1, birth], memory.labels[moved]
        )
    first = end = 0
    for hypothesis in range(counters[HYPOTHESES]):
        own, seat, last = memory.kept[hypothesis], seats[hypothesis, moved], starts[hypothesis + 1]
        emptied = seat >= known and memory.pool[SIZE, places[own]] == 1
        places[own] = memory.child[places[own]]
        for slot in range(first, last):
            if not (emptied and slot == own):
                places[end], memory.owner[end] = places[slot], hypothesis
                memory.slot_weight[end] = memory.weight[hypothesis]
                end += 1
        first, starts[hypothesis + 1] = last, end
        if emptied:
            for other in range(stored):
                seats[hypothesis, other] -= seats[hypothesis, other] > seat
    counters[SLOTS] = end
    total_mass(memory)


@inlined
def _draw_seats(memory: Any, moved: int) -> None:
    """In each hypothesis, by prior times likelihood."""
    counters, score = memory.counters, memory.score
    places, starts = memory.places[counters[SIDE]], memory.starts[counters[SIDE]]
    predict(memory, memory.item, memory.belief)
    if memory.labels[moved] != UNLABELED:
        fold_in_label(memory, memory.labels[moved])
    for hypothesis in range(counters[HYPOTHESES]):
        first, last = starts[hypothesis], starts[hypothesis + 1] - 1
        total = 0.0
        for slot in range(first, last + 1):
            total += score[places[slot]]
        slot, left = first, total * _draw(memory) - score[places[first]]
        while left >= 0 and slot < last:
            slot += 1
            left -= score[places[slot]]
        memory.kept[hypothesis] = slot
        memory.seats[memory.tallies[STORED] % 2, hypothesis, moved] = slot - first


@inlined
def _learn(memory: Any, item: Floats, label: int, _belief: Floats) -> None:
    weigh_candidates(memory, label)
    # While every partition fits, the filter is exact, and a move could only add noise.
    survivors, moves = _keep_all(memory), 0
    if survivors == 0 or memory.counters[HYPOTHESES] == memory.size:
        _keep_sample(memory)
        survivors, moves = memory.size, memory.moves
    _store(memory, item, label, survivors)
    for feature in range(len(item)):
        memory.item[feature] = item[feature]
    for move in range(moves + 1):  # the new item first, so that `commit` is compiled once
        if move:
            moved = int(_draw(memory) * memory.tallies[STORED])
            label = memory.labels[moved]
            for feature in range(len(item)):
                memory.item[feature] = memory.items[feature, moved]
            _take_out(memory, moved)
            _draw_seats(memory, moved)
        commit(memory, memory.item, label, survivors, 0.0)


@kernel
def advance(memory: Any, batch: Any) -> int:
    return drive(_reset, _is_full, predict, _learn, memory, batch)
