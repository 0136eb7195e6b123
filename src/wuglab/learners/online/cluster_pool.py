"""The rational model's kernel: weighted hypotheses (particles) over a shared pool of clusters.

Hypotheses differ in few of their clusters. So each holds only places in the pool, and an item is
scored once for each distinct cluster, in vectorised passes. A cluster never changes: joining it
makes a child, shared by all the hypotheses that made that choice.

A hypothesis lists its clusters, then NEW: the empty cluster, which holds the prior.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.learners.blocks import BLOCK, copy_block, fill_block
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import drive
from wuglab.learners.online.resampling import keep_best, keep_distinct, threshold
from wuglab.learners.vector_math import exp2, from_bits, log2, to_bits, uniform

NEW = 0

# Rows of the pool. The label, then each feature, has a block of rows after SIZE.
SIZE, LABELS = range(2)
# In a continuous feature's block. GAMMA is the Student t's gamma((v + 1) / 2) / gamma(v / 2).
COUNT, MEAN, SQUARES, GAMMA = range(4)
# In a discrete feature's block or the label's, with the prior included in the counts.
TOTAL, LEVELS = range(2)

# Counters. WIDTH is the longest list, and EXTENT how much of the pool is in use.
HYPOTHESES, SLOTS, WIDTH, EXTENT, SIDE, SEED, STEP = range(7)

_LOG2_PI = math.log2(math.pi)
_HEADROOM = 2.0**20  # keeps log densities negative while their maximum is found through bits


class Memory(NamedTuple):
    mean_strength: float
    variance_strength: float
    greedy: bool
    label_concentration: float  # 0 with a fixed set of labels
    size: int  # the most hypotheses to keep
    first_row: Integers  # (features + 1)
    discrete: Any  # (features)
    first_pool: Floats  # (rows, clusters): NEW and the clusters known beforehand
    counters: Integers
    # One column for each cluster.
    pool: Floats
    mass: Floats  # total weight of the hypotheses that hold it
    score: Floats
    child: Any
    births: Any
    # One for each hypothesis. Where there are two rows, they swap between old and new.
    weight: Floats
    kept: Any
    parent: Any
    starts: Any
    # One for each slot: the hypotheses' lists, end to end.
    places: Any
    owner: Any
    slot_weight: Floats  # the owner's weight; within a trial, the weight of joining this slot
    shares: Any


@inlined
def reset(memory: Memory, seed: int) -> None:
    rows, extent = memory.first_pool.shape
    for cluster in range(extent):
        memory.mass[cluster] = memory.slot_weight[cluster] = 1.0
        memory.places[0, cluster], memory.owner[cluster] = (cluster + 1) % extent, 0
        for row in range(rows):
            memory.pool[row, cluster] = memory.first_pool[row, cluster]
    memory.weight[0], memory.starts[0, 1] = 1.0, extent
    counters = memory.counters
    counters[SLOTS] = counters[WIDTH] = counters[EXTENT] = extent
    counters[HYPOTHESES], counters[SIDE], counters[SEED], counters[STEP] = 1, 0, seed, 0


@inlined
def room_needed(memory: Memory) -> tuple[int, int, int]:
    """The columns for hypotheses, slots and clusters that one more trial can need."""
    counters = memory.counters
    hypotheses = min(memory.size, counters[SLOTS])
    clusters = counters[EXTENT] + min(hypotheses, counters[EXTENT])
    return hypotheses + 2, hypotheses * (counters[WIDTH] + 1) + BLOCK, clusters + BLOCK


@inlined
def is_full(memory: Memory) -> bool:
    hypotheses, slots, clusters = room_needed(memory)
    return (
        hypotheses > len(memory.weight) or slots > len(memory.owner) or clusters > len(memory.mass)
    )


@inlined
def _log_densities(memory: Memory, item: Floats) -> None:
    """Equations 2.18 to 2.23, in base 2. A missing feature is left out."""
    pool, score, extent = memory.pool, memory.score, memory.counters[EXTENT]
    scanned = (
        (extent + BLOCK - 1) // BLOCK * BLOCK
    )  # whole vectors; what lies beyond the extent is not read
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
def predict(memory: Memory, item: Floats, belief: Floats) -> float:
    """Equation 2.27. Leaves prior times density, up to a factor, in each cluster's score."""
    _log_densities(memory, item)
    pool, score, mass, extent = memory.pool, memory.score, memory.mass, memory.counters[EXTENT]
    least = to_bits(np.inf)
    for cluster in range(extent):
        least = min(least, to_bits(_HEADROOM - score[cluster] if mass[cluster] > 0 else np.inf))
    best = _HEADROOM - from_bits(least)
    for cluster in range(extent):
        joint = pool[SIZE, cluster] * exp2(score[cluster] - best)
        score[cluster] = joint if mass[cluster] > 0 else 0.0
    total = 0.0
    for category in range(len(belief)):
        matches, evidence = pool[LABELS + LEVELS + category], 0.0
        for cluster in range(extent):
            evidence += mass[cluster] * score[cluster] * matches[cluster] / pool[LABELS, cluster]
        belief[category] = evidence
        total += evidence
    for category in range(len(belief)):
        belief[category] /= total
    return best + log2(total)


@inlined
def fold_in_label(memory: Memory, label: int) -> None:
    """Multiplies each cluster's score by its likelihood of the label, or of having none."""
    pool, score, extent = memory.pool, memory.score, memory.counters[EXTENT]
    totals, first, novelty = pool[LABELS + TOTAL], LABELS + LEVELS, memory.label_concentration
    if not novelty:
        for cluster in range(extent):
            score[cluster] *= pool[first + label, cluster] / totals[cluster]
        return
    # Vong, Perfors and Navarro's open set. Each label's row starts at an even share of novelty.
    unseen = pool[first, NEW] if memory.first_row[0] > first else 0.0
    for cluster in range(extent):
        if label == UNLABELED:
            squares = novelty * novelty
            for row in range(first, memory.first_row[0]):
                squares += (pool[row, cluster] - unseen) ** 2
            score[cluster] *= squares / totals[cluster] ** 2
        else:
            seen = pool[first + label, cluster] - unseen
            score[cluster] *= (seen if seen > 0 else novelty) / totals[cluster]


@inlined
def weigh_candidates(memory: Memory, label: int) -> None:
    """Equation 2.17, with the label folded in on its own trial."""
    score, counters = memory.score, memory.counters
    extent, places = counters[EXTENT], memory.places[counters[SIDE]]
    if label != UNLABELED or memory.label_concentration:
        fold_in_label(memory, label)
    total = 0.0
    for cluster in range(extent):
        total += memory.mass[cluster] * score[cluster]
    for cluster in range(extent):
        score[cluster] /= total
    for slot in range(counters[SLOTS]):
        memory.slot_weight[slot] *= score[places[slot]]


@inlined
def place_children(memory: Memory, survivors: int) -> int:
    """Finds each distinct cluster that a survivor joined, and a vacant place for its child."""
    counters, child = memory.counters, memory.child
    extent, places = counters[EXTENT], memory.places[counters[SIDE]]
    parents, vacancies = memory.births[0], memory.births[1]
    for cluster in range(extent):
        child[cluster] = 0
    for survivor in range(survivors):
        child[places[memory.kept[survivor]]] = 1
    vacant = joined = np.uint64(0)
    for cluster in range(extent):
        parents[joined] = vacancies[vacant] = cluster
        joined += np.uint64(child[cluster])
        vacant += np.uint64(memory.mass[cluster] == 0)
    for birth in range(vacant, joined):
        vacancies[birth] = counters[EXTENT]
        counters[EXTENT] += 1
    for birth in range(joined):
        child[parents[birth]] = vacancies[birth]
    return np.int64(joined)  # type: ignore[return-value]


@inlined
def _inherit(memory: Memory, births: int, row: int, increase: float) -> None:
    values, parents, children = memory.pool[row], memory.births[0], memory.births[1]
    for birth in range(births):
        values[children[birth]] = values[parents[birth]] + increase


@inlined
def _write_children(memory: Memory, births: int, item: Floats, label: int) -> None:
    pool, first_row = memory.pool, memory.first_row
    parents, children = memory.births[0], memory.births[1]
    _inherit(memory, births, SIZE, 1.0)
    if parents[0] == NEW:  # whose size is the concentration
        pool[SIZE, children[0]] = 1.0
    _inherit(memory, births, LABELS + TOTAL, label != UNLABELED)
    for row in range(LABELS + LEVELS, first_row[0]):
        _inherit(memory, births, row, row - LABELS - LEVELS == label)
    for feature, value in enumerate(item):
        first = first_row[feature]
        if value != value or memory.discrete[feature]:
            _inherit(memory, births, first + TOTAL, value == value)
            for row in range(first + LEVELS, first_row[feature + 1]):
                _inherit(memory, births, row, row - first - LEVELS == value)
            continue
        counts, means = pool[first + COUNT], pool[first + MEAN]
        squares, gammas = pool[first + SQUARES], pool[first + GAMMA]
        for birth in range(births):
            parent, child = parents[birth], children[birth]
            count, mean, square, gamma = (
                counts[parent],
                means[parent],
                squares[parent],
                gammas[parent],
            )
            strength = memory.mean_strength + count
            step = (value - mean) / (strength + 1)
            counts[child], means[child] = count + 1, mean + step
            squares[child] = square + strength * (value - mean) * step
            gammas[child] = (memory.variance_strength + count) / (2 * gamma)


@inlined
def _pass_on(memory: Memory, survivors: int, cut: float) -> None:
    """Each survivor takes its parent's clusters, with the child in place of the one it joined."""
    counters, kept, weight, side = (
        memory.counters,
        memory.kept,
        memory.weight,
        memory.counters[SIDE],
    )
    old, new = memory.places[side], memory.places[1 - side]
    old_starts, new_starts = memory.starts[side], memory.starts[1 - side]
    for survivor in range(survivors):
        weight[survivor] = max(memory.slot_weight[kept[survivor]], cut)
        memory.parent[survivor] = memory.owner[kept[survivor]]
    end = width = np.uint64(0)
    for survivor in range(survivors):
        parent, slot, share = memory.parent[survivor], kept[survivor], weight[survivor]
        first = np.uint64(old_starts[parent])
        length = np.uint64(old_starts[parent + np.uint32(1)]) - first
        joined = old[slot]
        child = memory.child[joined]
        # Whole blocks need no branch on the length; the next survivor overwrites the excess.
        done = np.uint64(0)
        while done <= length:
            copy_block(new, end + done, old, first + done)
            fill_block(memory.owner, end + done, survivor)
            fill_block(memory.slot_weight, end + done, share)
            done += np.uint64(BLOCK)
        new[end + slot - first], new[end + length] = child, NEW
        length += np.uint64(joined == NEW)
        end += length
        width = max(width, length)
        new_starts[survivor + 1] = end
    counters[HYPOTHESES], counters[SLOTS], counters[WIDTH] = survivors, end, width
    counters[SIDE] = 1 - side


@inlined
def total_mass(memory: Memory) -> None:
    counters, mass = memory.counters, memory.mass
    places = memory.places[counters[SIDE]]
    for cluster in range(counters[EXTENT]):
        mass[cluster] = 0.0
    for slot in range(counters[SLOTS]):
        mass[places[slot]] += memory.slot_weight[slot]
    while mass[counters[EXTENT] - 1] == 0:
        counters[EXTENT] -= 1


@inlined
def learn(memory: Memory, item: Floats, label: int, _belief: Floats) -> None:
    counters = memory.counters
    weigh_candidates(memory, label)
    candidates = memory.slot_weight[: counters[SLOTS]]
    if memory.greedy:
        survivors, cut = 1, keep_best(candidates, memory.kept)
    else:
        cut, draw = threshold(candidates, memory.size), uniform(counters[SEED], counters[STEP])
        survivors = keep_distinct(candidates, memory.size, cut, draw, memory.shares, memory.kept)
    commit(memory, item, label, survivors, cut)


@inlined
def commit(memory: Memory, item: Floats, label: int, survivors: int, cut: float) -> None:
    """The slots in `kept` become the hypotheses."""
    memory.counters[STEP] += 1
    births = place_children(memory, survivors)
    _write_children(memory, births, item, label)
    _pass_on(memory, survivors, cut)
    total_mass(memory)


@kernel
def advance(memory: Memory, batch: Any) -> int:
    return drive(reset, is_full, predict, learn, memory, batch)


@kernel
def log_likelihoods(memory: Memory, item: Floats, label: int) -> None:
    """Leaves each cluster's base-2 log likelihood of one trial in its score."""
    _log_densities(memory, item)
    for cluster in range(memory.counters[EXTENT]):
        memory.mass[cluster], memory.score[cluster] = memory.score[cluster], 1.0
    if label != UNLABELED or memory.label_concentration:
        fold_in_label(memory, label)
    for cluster in range(memory.counters[EXTENT]):
        memory.score[cluster] = memory.mass[cluster] + log2(memory.score[cluster])
