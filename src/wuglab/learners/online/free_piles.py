"""The rational model's kernels for a free sort, where its clusters are the piles."""

from typing import Any

from wuglab.data.arrays import Floats, Integers
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.cluster_pool import (
    HYPOTHESES,
    NEW,
    SIDE,
    SLOTS,
    Memory,
    commit,
    is_full,
    learn,
    predict,
    reset,
    weigh_candidates,
)
from wuglab.learners.online.resampling import keep_best
from wuglab.learners.vector_math import uniform


@kernel
def partition(
    memory: Memory,
    items: Floats,
    labels: Integers,
    orders: Integers,
    seeds: Integers,
    history: Any,
    belief: Floats,
    piles: Integers,
) -> int:
    """Takes the items in each order, then draws one hypothesis by its weight, and traces back
    where that put them. Returns the run at which memory ran out, or the number of runs."""
    counters = memory.counters
    for run, order in enumerate(orders):
        reset(memory, seeds[run])
        for step, place in enumerate(order):
            if is_full(memory):
                return run
            predict(memory, items[place], belief)
            learn(memory, items[place], labels[place], belief)
            for survivor in range(counters[HYPOTHESES]):
                parent = history[step, 0, survivor] = memory.parent[survivor]
                history[step, 1, survivor] = (
                    memory.kept[survivor] - memory.starts[1 - counters[SIDE], parent]
                )
        chosen, left = 0, uniform(seeds[run], len(order)) * memory.mass[NEW] - memory.weight[0]
        while left > 0 and chosen + 1 < counters[HYPOTHESES]:
            chosen += 1
            left -= memory.weight[chosen]
        for step in range(len(order) - 1, -1, -1):
            piles[run, order[step]] = history[step, 1, chosen]
            chosen = history[step, 0, chosen]
    return len(orders)


@inlined
def _respond(memory: Memory, chances: Floats, lapse: float, determinism: float) -> None:
    """The response rule, over the piles so far and a new one."""
    keep_best(chances, memory.kept)
    best, total = memory.kept[0], 0.0
    most = chances[best]
    for slot in range(len(chances)):
        if memory.greedy:
            chances[slot] = slot == best
        elif determinism != 1:
            chances[slot] = (chances[slot] / most) ** determinism
        total += chances[slot]
    for slot in range(len(chances)):
        chances[slot] = lapse / len(chances) + (1 - lapse) * chances[slot] / total


@kernel
def one_by_one(
    memory: Memory,
    items: Floats,
    labels: Integers,
    orders: Integers,
    rule: tuple[float, float],
    belief: Floats,
    slots: Integers,
    luck: Floats,
    chances: Floats,
) -> int:
    """A sorter with one hypothesis. Each row of `slots` says where the items of one order go.

    Piles are numbered as they are begun. A negative slot is drawn with that step's `luck`, and
    filled in. `chances` gets each step's probability. Returns as `partition` does.
    """
    for run, order in enumerate(orders):
        reset(memory, 0)
        for step, place in enumerate(order):
            if is_full(memory):
                return run
            predict(memory, items[place], belief)
            weigh_candidates(memory, labels[place])
            options, slot = memory.slot_weight[: memory.counters[SLOTS]], slots[run, step]
            _respond(memory, options, *rule)
            if slot < 0:
                slot, left = 0, luck[run, step] - options[0]
                while left >= 0 and slot + 1 < len(options):
                    slot += 1
                    left -= options[slot]
            slots[run, step], chances[run, step], memory.kept[0] = slot, options[slot], slot
            commit(memory, items[place], labels[place], 1, 1.0)
    return len(orders)
