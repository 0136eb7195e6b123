"""The kernel of the models that sum similarities to exemplars or to category means."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.data.space import Space
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import drive, require_ordered_features, widened
from wuglab.learners.online.self_training import SelfTraining, share
from wuglab.learners.vector_math import exp2, from_bits, log2, power, to_bits

_STORED, _NEAREST = range(2)
_FAR = 1e300  # where unused places lie, so that loops can scan whole blocks
_FORGOTTEN = 1e-250  # arithmetic on the subnormal numbers below it is very slow


class Memory(NamedTuple):
    """Similarity is 2 ** -distance, with distance = (sum of |scale * gap| ** metric) ** outer."""

    unlabeled_weight: float
    hard: bool
    keeps_means: bool  # one place a category, in place of one a distinct item
    metric: float
    outer: float
    retention: float  # of a memory's strength, from one trial to the next
    prior_count: float
    noise: float
    scale: Floats  # (features)
    known: Floats  # (categories or 0, features): prior knowledge as stored items
    prior: Floats  # (categories or 0, features): or as the means of Gaussian clouds
    prior_precision: Floats  # (features)
    prior_offset: float
    exemplars: Floats  # (features, room)
    weights: Floats  # (categories, room)
    distance: Floats  # (room)
    similarity: Floats  # (room)
    mass: Floats  # (categories): the items behind each mean
    counters: Integers


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for place in range(memory.counters[_STORED]):
        memory.exemplars[0, place] = _FAR
        for category in range(len(memory.weights)):
            memory.weights[category, place] = 0.0
    memory.counters[_STORED] = len(memory.mass) if memory.keeps_means else len(memory.known)
    for category in range(len(memory.mass)):
        memory.mass[category] = memory.prior_count if len(memory.known) else 0.0
    for category in range(len(memory.known)):
        memory.weights[category, category] = 1.0 if memory.keeps_means else memory.prior_count
        for feature in range(len(memory.scale)):
            memory.exemplars[feature, category] = memory.known[category, feature]


@inlined
def _is_full(memory: Memory) -> bool:
    return memory.counters[_STORED] + BLOCK > len(memory.distance)


@inlined
def _measure(memory: Memory, item: Floats, scanned: int) -> int:
    """Fills in the distances, and returns the least one's bits. Each loop is free of branches."""
    exemplars, distance, metric = memory.exemplars, memory.distance, memory.metric
    nearest_bits = to_bits(_FAR)
    for feature in range(len(item)):
        value, scale = item[feature], memory.scale[feature]
        nearest_bits = to_bits(_FAR)
        if metric == 2 or metric == 1:
            for place in range(scanned):
                gap = abs(exemplars[feature, place] - value) * scale
                total = gap * (gap if metric == 2 else 1.0) + (distance[place] if feature else 0.0)
                distance[place] = total
                nearest_bits = min(nearest_bits, to_bits(total))
        else:
            for place in range(scanned):
                gap = abs(exemplars[feature, place] - value) * scale
                total = power(gap, metric) + (distance[place] if feature else 0.0)
                distance[place] = total
                nearest_bits = min(nearest_bits, to_bits(total))
    if memory.outer == 1:
        return nearest_bits
    if memory.outer == 0.5:
        for place in range(scanned):
            distance[place] = math.sqrt(distance[place])
    elif memory.outer == 2:
        for place in range(scanned):
            distance[place] *= distance[place]
    else:
        for place in range(scanned):
            distance[place] = power(distance[place], memory.outer)
    nearest_bits = to_bits(_FAR)
    for place in range(scanned):
        nearest_bits = min(nearest_bits, to_bits(distance[place]))
    return nearest_bits


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    """Gibson's 2.5, relative to the nearest exemplar so that a narrow kernel cannot underflow."""
    weights, distance, similarity = memory.weights, memory.distance, memory.similarity
    scanned = (memory.counters[_STORED] + BLOCK - 1) // BLOCK * BLOCK
    nearest_bits = _measure(memory, item, scanned)
    memory.counters[_NEAREST] = nearest_bits
    nearest = from_bits(nearest_bits)

    for category in range(len(memory.prior)):
        belief[category] = memory.prior_offset
        for feature in range(len(item)):
            gap = item[feature] - memory.prior[category, feature]
            belief[category] += gap * gap * memory.prior_precision[feature]
        nearest = min(nearest, belief[category])
    for category in range(len(belief)):
        known = category < len(memory.prior)
        belief[category] = memory.prior_count * exp2(nearest - belief[category]) if known else 0.0

    first = second = 0.0
    for place in range(scanned):
        similar = exp2(nearest - distance[place])
        similarity[place] = similar
        first += similar * weights[0, place]
        second += similar * weights[1, place]
    belief[0] += first
    belief[1] += second
    total = belief[0] + belief[1]
    for category in range(2, len(belief)):
        evidence = belief[category]
        for place in range(scanned):
            evidence += similarity[place] * weights[category, place]
        belief[category] = evidence
        total += evidence
    noise = exp2(min(log2(memory.noise) + nearest, 900.0)) if memory.noise else 0.0
    whole = total + noise * len(belief)
    for category in range(len(belief)):
        belief[category] = (belief[category] + noise) / whole if whole > 0 else 1 / len(belief)
    return log2(total) - nearest if total > 0 else np.nan


@inlined
def _learn(memory: Memory, item: Floats, label: int, belief: Floats) -> None:
    stored = memory.counters[_STORED]
    if memory.keeps_means:
        return _move_means(memory, item, label, belief)
    if memory.retention != 1:
        _fade(memory, stored)
    if label == UNLABELED and memory.unlabeled_weight == 0:
        return None
    place = 0
    if memory.counters[_NEAREST] == 0:
        # A repeated item adds to its exemplar's weights, so time grows with distinct items only.
        for other in range((stored + BLOCK - 1) // BLOCK * BLOCK):
            place = max(place, other if memory.distance[other] == 0 else 0)
    else:
        place = stored
        memory.counters[_STORED] += 1
        for feature in range(len(item)):
            memory.exemplars[feature, place] = item[feature]
    for category in range(len(belief)):
        memory.weights[category, place] += share(
            category, label, belief, memory.unlabeled_weight, memory.hard
        )
    return None


@inlined
def _fade(memory: Memory, stored: int) -> None:
    for category in range(len(memory.weights)):
        for place in range(stored):
            strength = memory.weights[category, place] * memory.retention
            memory.weights[category, place] = strength if strength > _FORGOTTEN else 0.0


@inlined
def _move_means(memory: Memory, item: Floats, label: int, belief: Floats) -> None:
    for category in range(len(belief)):
        weight = share(category, label, belief, memory.unlabeled_weight, memory.hard)
        before = memory.mass[category] * memory.retention
        before = before if before > _FORGOTTEN else 0.0
        memory.mass[category] = before + weight
        if weight > 0:
            memory.weights[category, category] = 1.0
            rate = weight / (before + weight)
            for feature, value in enumerate(item):
                mean = memory.exemplars[feature, category] if before else value
                memory.exemplars[feature, category] = mean + rate * (value - mean)


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


class SummedSimilarity(SelfTraining):
    advance = _advance

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def empty_memory(self, space: Space, trials: int, scale: Floats) -> Memory:
        """With a Gaussian kernel, and no decay or prior knowledge."""
        categories, nothing = len(space.categories), np.empty((0, len(scale)))
        room = ((trials + categories) // BLOCK + 2) * BLOCK
        return Memory(
            self.unlabeled_weight,
            self.self_label == "hard",
            keeps_means=False,
            metric=2.0,
            outer=1.0,
            retention=1.0,
            prior_count=0.0,
            noise=0.0,
            scale=scale,
            known=nothing,
            prior=nothing,
            prior_precision=scale,
            prior_offset=0.0,
            exemplars=np.full((len(scale), room), _FAR),
            weights=np.zeros((categories, room)),
            distance=np.empty(room),
            similarity=np.empty(room),
            mass=np.empty(categories),
            counters=np.zeros(2, np.int64),
        )

    def enlarge(self, memory: Memory) -> Memory:
        room = len(memory.distance)
        return memory._replace(
            exemplars=np.hstack([memory.exemplars, np.full_like(memory.exemplars, _FAR)]),
            weights=widened(memory.weights, 2 * room),
            distance=np.empty(2 * room),
            similarity=np.empty(2 * room),
        )
