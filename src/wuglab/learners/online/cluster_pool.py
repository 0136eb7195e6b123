"""The rational model's kernel: weighted hypotheses (particles) over a shared pool of clusters.

Hypotheses differ in few of their clusters. So each holds only places in the pool, and an item is
scored once for each distinct cluster, in vectorised passes. A cluster never changes: joining it
makes a child, shared by all the hypotheses that made that choice.

A hypothesis lists its clusters, then NEW (an empty cluster), then NOTHING as padding.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import drive
from wuglab.learners.online.resampling import keep_best, keep_distinct, threshold
from wuglab.learners.vector_math import exp2, from_bits, log2, to_bits, uniform

NOTHING, NEW = range(2)

# Rows of the pool. The label, then each feature, has a block of rows after SIZE.
SIZE, LABELS = range(2)
# In a continuous feature's block. GAMMA is the Student t's gamma((v + 1) / 2) / gamma(v / 2).
COUNT, MEAN, SQUARES, GAMMA = range(4)
# In a discrete feature's block or the label's, with the prior included in the counts.
TOTAL, LEVELS = range(2)

HYPOTHESES, WIDTH, EXTENT, SIDE, SEED, STEP = range(6)

_LOG2_PI = math.log2(math.pi)
_HEADROOM = 2.0**20  # keeps log densities negative while their maximum is found through bits


class Memory(NamedTuple):
    mean_strength: float
    variance_strength: float
    greedy: bool
    size: int  # the most hypotheses to keep
    first_row: Integers  # (features)
    discrete: Any  # (features)
    first_pool: Floats  # (rows, clusters): NOTHING, NEW and the clusters known beforehand
    counters: Integers
    # One column for each cluster.
    pool: Floats
    mass: Floats  # total weight of the hypotheses that hold it
    score: Floats
    child: Any
    free: Any
    # One entry for each hypothesis. The first axis swaps between old and new.
    weight: Floats
    kept: Any
    parent: Any
    # One entry for each slot of each hypothesis, slot by slot.
    places: Any
    candidates: Floats
    shares: Any


@inlined
def _reset(memory: Memory, seed: int) -> None:
    rows, extent = memory.first_pool.shape
    for cluster in range(extent):
        memory.mass[cluster] = cluster != NOTHING
        for row in range(rows):
            memory.pool[row, cluster] = memory.first_pool[row, cluster]
    for slot in range(extent - 2):
        memory.places[0, slot] = slot + 2
    memory.places[0, extent - 2] = NEW
    memory.weight[0] = 1.0
    counters = memory.counters
    counters[HYPOTHESES], counters[WIDTH], counters[EXTENT] = 1, extent - 1, extent
    counters[SIDE], counters[SEED], counters[STEP] = 0, seed, 0


@inlined
def room_needed(memory: Memory) -> tuple[int, int, int]:
    """The hypotheses, slots and clusters that one more trial can need."""
    counters = memory.counters
    hypotheses = min(memory.size, counters[HYPOTHESES] * counters[WIDTH])
    clusters = counters[EXTENT] + min(hypotheses, counters[EXTENT])
    return hypotheses, hypotheses * (counters[WIDTH] + 1), clusters


@inlined
def _is_full(memory: Memory) -> bool:
    hypotheses, slots, clusters = room_needed(memory)
    return (
        hypotheses + 2 > len(memory.weight)
        or slots > len(memory.candidates)
        or clusters + 8 > len(memory.mass)
    )


@inlined
def _log_densities(memory: Memory, item: Floats) -> None:
    """Equations 2.18 to 2.23, in base 2. A missing feature is left out."""
    pool, score, extent = memory.pool, memory.score, memory.counters[EXTENT]
    scanned = (extent + 7) // 8 * 8  # whole vectors; what lies beyond the extent is not read
    mean_strength, variance_strength = memory.mean_strength, memory.variance_strength
    for cluster in range(scanned):
        score[cluster] = 0.0
    for feature, value in enumerate(item):
        if value != value:
            continue
        row = np.uint64(memory.first_row[feature])
        if memory.discrete[feature]:
            totals, matches = pool[row], pool[row + np.uint64(LEVELS + int(value))]
            for cluster in range(scanned):
                score[cluster] += log2(matches[cluster] / totals[cluster])
            continue
        counts, means = pool[row], pool[row + np.uint64(MEAN)]
        squares, gammas = pool[row + np.uint64(SQUARES)], pool[row + np.uint64(GAMMA)]
        for cluster in range(scanned):
            count, gap = counts[cluster], value - means[cluster]
            strength = mean_strength + count
            precision = strength / (squares[cluster] * (strength + 1))
            score[cluster] += 0.5 * (
                log2(gammas[cluster] ** 2 * precision)
                - _LOG2_PI
                - (variance_strength + count + 1) * log2(1 + gap * gap * precision)
            )


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> None:
    """Equation 2.27. Leaves prior times density, up to a factor, in each cluster's score."""
    _log_densities(memory, item)
    pool, score, mass, extent = memory.pool, memory.score, memory.mass, memory.counters[EXTENT]
    least = to_bits(np.inf)
    for cluster in range(extent):
        least = min(least, to_bits(_HEADROOM - score[cluster] if mass[cluster] > 0 else np.inf))
    best = _HEADROOM - from_bits(least)
    first = 0.0
    for cluster in range(extent):
        joint = pool[SIZE, cluster] * exp2(score[cluster] - best) if mass[cluster] > 0 else 0.0
        score[cluster] = joint
        share = mass[cluster] * joint / pool[LABELS + TOTAL, cluster]
        memory.candidates[cluster] = share
        first += share * pool[LABELS + LEVELS, cluster]
    belief[0] = total = first
    for category in range(1, len(belief)):
        evidence = 0.0
        for cluster in range(extent):
            evidence += memory.candidates[cluster] * pool[LABELS + LEVELS + category, cluster]
        belief[category] = evidence
        total += evidence
    for category in range(len(belief)):
        belief[category] /= total


@inlined
def _weigh_candidates(memory: Memory, label: int) -> None:
    """Equation 2.17, with the label folded in on its own trial."""
    pool, score, counters = memory.pool, memory.score, memory.counters
    hypotheses, extent, places = counters[HYPOTHESES], counters[EXTENT], memory.places[counters[SIDE]]
    if label != UNLABELED:
        matches = pool[LABELS + LEVELS + label]
        for cluster in range(extent):
            score[cluster] *= matches[cluster] / pool[LABELS + TOTAL, cluster]
    total = 0.0
    for cluster in range(extent):
        total += memory.mass[cluster] * score[cluster]
    scale = 1 / total
    candidates = memory.candidates
    for slot in range(counters[WIDTH]):
        first = np.uint64(slot * hypotheses)
        for hypothesis in range(np.uint64(hypotheses)):
            candidates[first + hypothesis] = (
                scale * memory.weight[hypothesis] * score[places[first + hypothesis]]
            )


@inlined
def _write_child(memory: Memory, parent: Any, child: Any, item: Floats, label: int) -> None:
    pool = memory.pool
    for row in range(len(pool)):
        pool[row, child] = pool[row, parent]
    pool[SIZE, child] = 1.0 if parent == NEW else pool[SIZE, parent] + 1
    if label != UNLABELED:
        pool[LABELS + TOTAL, child] += 1
        pool[np.uint64(LABELS + LEVELS + label), child] += 1
    for feature, value in enumerate(item):
        if value != value:
            continue
        row = np.uint64(memory.first_row[feature])
        count = pool[row, parent]
        pool[row, child] = count + 1
        if memory.discrete[feature]:
            pool[row + np.uint64(LEVELS + int(value)), child] += 1
            continue
        gap = value - pool[row + np.uint64(MEAN), parent]
        step = gap / (memory.mean_strength + count + 1)
        pool[row + np.uint64(MEAN), child] += step
        pool[row + np.uint64(SQUARES), child] += (memory.mean_strength + count) * gap * step
        pool[row + np.uint64(GAMMA), child] = (memory.variance_strength + count) / (
            2 * pool[row + np.uint64(GAMMA), parent]
        )


@inlined
def _make_children(memory: Memory, survivors: int, item: Floats, label: int) -> None:
    """One child for each distinct cluster that a survivor joined, in a place that nobody holds."""
    counters, child, free = memory.counters, memory.child, memory.free
    extent, places = counters[EXTENT], memory.places[counters[SIDE]]
    for cluster in range(extent):
        child[cluster] = NOTHING
    for survivor in range(survivors):
        child[places[memory.kept[survivor]]] = 1
    vacant = joined = np.uint64(0)
    for cluster in range(NEW, extent):
        free[0, vacant] = free[1, joined] = cluster
        vacant += np.uint64(memory.mass[cluster] == 0)
        joined += np.uint64(child[cluster])
    for number in range(joined):
        place = free[0, number] if number < vacant else np.uint32(extent + number - vacant)
        child[free[1, number]] = place
        _write_child(memory, free[1, number], place, item, label)
    counters[EXTENT] = extent + max(0, np.int64(joined) - np.int64(vacant))


@inlined
def _pass_on(memory: Memory, survivors: int, cut: float) -> None:
    """Each survivor takes its parent's clusters, with the child in place of the one it joined."""
    counters, kept, parent, weight = memory.counters, memory.kept, memory.parent, memory.weight
    hypotheses, width = counters[HYPOTHESES], counters[WIDTH]
    old, new = memory.places[counters[SIDE]], memory.places[1 - counters[SIDE]]
    count = np.uint64(survivors)
    inverse = 1 / hypotheses
    for survivor in range(count):
        slot = np.int32((kept[survivor] + 0.5) * inverse)
        parent[0, survivor] = kept[survivor] - slot * hypotheses
        parent[1, survivor] = slot
    for slot in range(width):
        source, target = np.uint64(slot * hypotheses), np.uint64(slot * survivors)
        for survivor in range(count):
            new[target + survivor] = old[source + parent[0, survivor]]
    for survivor in range(count):
        new[np.uint64(width * survivors) + survivor] = NOTHING
    for survivor in range(count):
        weight[survivor] = max(memory.candidates[kept[survivor]], cut)
        joined, place = old[kept[survivor]], parent[1, survivor] * count + survivor
        new[place] = memory.child[joined]
        new[place + count] = NEW if joined == NEW else new[place + count]

    width += 1
    while True:
        last = NOTHING
        for survivor in range(count):
            last |= new[np.uint64((width - 1) * survivors) + survivor]
        if last != NOTHING:
            break
        width -= 1
    counters[HYPOTHESES], counters[WIDTH], counters[SIDE] = survivors, width, 1 - counters[SIDE]

    mass = memory.mass
    for cluster in range(counters[EXTENT]):
        mass[cluster] = 0.0
    for survivor in range(count):
        place, share = np.uint64(survivor), weight[survivor]
        for _ in range(width - 1):
            mass[new[place]] += share
            place += count
    total = 0.0
    for survivor in range(count):
        total += weight[survivor]
    mass[NOTHING], mass[NEW] = 0.0, total
    while mass[counters[EXTENT] - 1] == 0:
        counters[EXTENT] -= 1


@inlined
def _learn(memory: Memory, item: Floats, label: int, _belief: Floats) -> None:
    counters = memory.counters
    _weigh_candidates(memory, label)
    candidates = memory.candidates[: counters[HYPOTHESES] * counters[WIDTH]]
    if memory.greedy:
        survivors, cut = 1, keep_best(candidates, memory.kept)
    else:
        cut, draw = threshold(candidates, memory.size), uniform(counters[SEED], counters[STEP])
        survivors = keep_distinct(
            candidates, counters[HYPOTHESES], memory.size, cut, draw, memory.shares, memory.kept
        )
    counters[STEP] += 1
    _make_children(memory, survivors, item, label)
    _pass_on(memory, survivors, cut)


@kernel
def advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


@kernel
def log_densities(memory: Memory, item: Floats) -> None:
    _log_densities(memory, item)
