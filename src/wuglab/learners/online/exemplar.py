"""The semi-supervised exemplar model: Gibson 2015, Algorithm 1 and section 4.2."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.data.space import Space
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import drive, require_ordered_features, widened
from wuglab.learners.online.prior import PseudoItems
from wuglab.learners.online.self_training import SelfTraining, share
from wuglab.learners.parameters import parameter
from wuglab.learners.vector_math import LOG2_E, exp2, from_bits, log2, to_bits

_STORED, _NEAREST = range(2)
_FAR = 1e300  # where unused places lie, so that loops can scan whole blocks


class Memory(NamedTuple):
    """Distances are squared and scaled, so that similarity is 2 ** -distance."""

    unlabeled_weight: float
    hard: bool
    prior_count: float
    scale: Floats  # (features)
    prior: Floats  # (categories or 0, features) means
    prior_precision: Floats  # (features)
    prior_offset: float
    exemplars: Floats  # (features, room)
    weights: Floats  # (categories, room)
    distance: Floats  # (room)
    similarity: Floats  # (room)
    counters: Integers


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for place in range(memory.counters[_STORED]):
        memory.exemplars[0, place] = _FAR
        for category in range(len(memory.weights)):
            memory.weights[category, place] = 0.0
    memory.counters[_STORED] = 0


@inlined
def _is_full(memory: Memory) -> bool:
    return memory.counters[_STORED] + BLOCK > len(memory.distance)


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    """Equation 2.5, relative to the nearest exemplar so that a narrow kernel cannot underflow."""
    exemplars, weights = memory.exemplars, memory.weights
    distance, similarity = memory.distance, memory.similarity
    scanned = (memory.counters[_STORED] + BLOCK - 1) // BLOCK * BLOCK
    nearest_bits = to_bits(_FAR)
    for feature in range(len(item)):
        value, scale = item[feature], memory.scale[feature]
        nearest_bits = to_bits(_FAR)
        for place in range(scanned):
            gap = (exemplars[feature, place] - value) * scale
            total = gap * gap + (distance[place] if feature else 0.0)
            distance[place] = total
            nearest_bits = min(nearest_bits, to_bits(total))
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
    for category in range(len(belief)):
        belief[category] = belief[category] / total if total > 0 else 1 / len(belief)
    return log2(total) - nearest if total > 0 else np.nan


@inlined
def _learn(memory: Memory, item: Floats, label: int, belief: Floats) -> None:
    if label == UNLABELED and memory.unlabeled_weight == 0:
        return
    stored = memory.counters[_STORED]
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


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


class Exemplar(SelfTraining, PseudoItems):
    """Remembers every item, and weighs the remembered labels by Gaussian similarity.

    >>> Exemplar(bandwidth=0.6).run([-1, 1, 0.2, 0.1], ["a", "b", None, None]).round(3)
    array([[0.5  , 0.5  ],
           [1.   , 0.   ],
           [0.248, 0.752],
           [0.288, 0.712]])
    """

    name = "exemplar"
    advance = _advance

    bandwidth: Any = parameter(
        0.15, "h: width of the similarity kernel", search=(0.005, 4), log=True, unit="length"
    )

    def unused(self) -> dict[str, str]:
        return super().unused() | self.without_knowledge("prior_count", "prior_scale")

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def allocate(self, space: Space, trials: int) -> Memory:
        bandwidth = self.array("bandwidth", space)
        prior, precision, offset = np.empty((0, len(bandwidth))), bandwidth, 0.0
        if self.category_means is not None:
            # The kernel averaged over a Gaussian cloud of pseudo-items is a wider, lower kernel.
            prior = self.array("category_means", space)
            width = np.hypot(bandwidth, self.array("prior_scale", space))
            precision, offset = LOG2_E / 2 / width**2, float(np.log2(width / bandwidth).sum())
        room = (trials // BLOCK + 2) * BLOCK
        return Memory(
            self.unlabeled_weight,
            self.self_label == "hard",
            self.prior_count,
            math.sqrt(LOG2_E / 2) / bandwidth,
            prior,
            precision,
            offset,
            np.full((len(bandwidth), room), _FAR),
            np.zeros((len(space.categories), room)),
            np.empty(room),
            np.empty(room),
            np.zeros(2, np.int64),
        )

    def enlarge(self, memory: Memory) -> Memory:
        room = len(memory.distance)
        return memory._replace(
            exemplars=np.hstack([memory.exemplars, np.full_like(memory.exemplars, _FAR)]),
            weights=widened(memory.weights, 2 * room),
            distance=np.empty(2 * room),
            similarity=np.empty(2 * room),
        )
