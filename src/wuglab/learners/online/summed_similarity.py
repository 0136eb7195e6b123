"""The kernel of the models that sum similarities to exemplars."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.lanes import REGISTER, Number, Numbers, anywhere, where
from wuglab.learners.layout import Layout
from wuglab.learners.online.compiled import (
    drive,
    pair_of,
    require_ordered_features,
    whole_blocks,
    widened,
)
from wuglab.learners.online.distance import FAR, FORGOTTEN, Distance, distance_to, finished, term
from wuglab.learners.online.self_training import SelfTraining, share
from wuglab.learners.online.side_by_side import Needs, least_label
from wuglab.learners.repeats import place_of, repeats
from wuglab.learners.sweep import sweep
from wuglab.learners.vector_math import exp2, log2, shifted_exp2

STORED, _NUMBER = range(2)
# Similarities are kept 2 ** 600 times too large, so that few items are too far for any to show.
_SHIFT = 600.0
_UNIT = 2.0**_SHIFT
_MOST_PAIRS = 200_000  # whose similarities are kept: more are slower to fetch than to compute


class Prior(NamedTuple):
    """Prior knowledge: for each category, `count` items as if at one point."""

    count: Number
    offset: Number  # added to each distance
    points: Numbers  # (categories, features)
    distance: Distance
    strength: Numbers  # (1): what is left of `count`
    distances: Numbers  # (categories)


class Table(NamedTuple):
    """The similarities among numbered items, for runs that share them."""

    items: Floats  # (features, numbers)
    numbers: Integers  # (room): each exemplar's
    similarity: Numbers  # (numbers, numbers)


class Memory(NamedTuple):
    """Similarity is 2 ** -distance. A place beyond those stored has no weight."""

    unlabeled_weight: Number
    hard: bool
    noise: Number
    retention: Number | None  # of a memory's strength, from one trial to the next
    distance: Distance
    prior: Prior | None
    table: Table | None
    block: int
    counters: Integers
    exemplars: Floats  # (features, room)
    keys: Integers  # (room)
    weights: Numbers  # (categories, room)
    similarity: Numbers  # (room)
    spare: Numbers  # (2, room)


@inlined
def reset(memory: Memory, _seed: int) -> None:
    for category in range(len(memory.weights)):
        for place in range(memory.counters[STORED]):
            memory.weights[category, place] = 0.0
    memory.counters[STORED] = 0
    _reset_prior(memory.prior)


@inlined
def _reset_prior(prior: Prior | None) -> None:
    if prior is not None:
        prior.strength[0] = prior.count


@inlined
def is_full(memory: Memory) -> bool:
    return memory.counters[STORED] + BLOCK > len(memory.similarity)


@inlined
def add_terms(distance: Distance, item: Floats, others: Floats, count: int, out: Numbers) -> None:
    for feature in range(len(item)):
        value, weight = item[feature], distance.weights[feature]
        for place in range(count):
            own = term(others[feature, place] - value, weight, distance.squares, distance.metric)
            out[place] = own + (out[place] if feature else 0.0)


@inlined
def _to_similarities(distance: Distance, nearest: Number, count: int, out: Numbers) -> None:
    for place in range(count):
        closeness = nearest - finished(out[place], distance.root, distance.outer)
        out[place] = shifted_exp2(where(closeness < 0.0, closeness, 0.0), _SHIFT)


@inlined
def _recalled(
    table: Table | None, memory: Memory, item: Floats, meeting: Any, belief: Numbers
) -> bool:
    """Adds the evidence by way of the table, if the item has a number."""
    if table is None:
        return False
    number = memory.counters[_NUMBER] = meeting[0]
    if number < 0:
        return False
    row, stored, weights = table.similarity[number], memory.counters[STORED], memory.weights
    if meeting[1]:
        for feature in range(len(item)):
            table.items[feature, number] = item[feature]
        add_terms(memory.distance, item, table.items, number + 1, row)
        _to_similarities(memory.distance, 0.0, number + 1, row)
        for other in range(number):
            table.similarity[other, number] = row[other]
    # Two exemplars a step. An odd one out is paired with the next place, which gets no weight.
    table.numbers[stored] = number
    for pair in range((len(belief) + 1) >> 1):
        first, second = pair_of(pair, len(belief))
        weights[first, stored] = weights[second, stored] = 0.0
        one, other, next_one, next_other = belief[first], belief[second], 0.0, 0.0
        for step in range((stored + 1) >> 1):
            place, beside = np.uint64(2 * step), np.uint64(2 * step + 1)
            similar = row[np.uint64(table.numbers[place])]
            next_similar = row[np.uint64(table.numbers[beside])]
            one += similar * weights[first, place]
            other += similar * weights[second, place]
            next_one += next_similar * weights[first, beside]
            next_other += next_similar * weights[second, beside]
        belief[first], belief[second] = one + next_one, other + next_other
    return True


@inlined
def _nearest(memory: Memory, prior: Prior | None) -> Number:
    """The distance of the nearest thing that has any weight."""
    nearest = FAR
    for place in range(memory.counters[STORED]):
        own = finished(memory.similarity[place], memory.distance.root, memory.distance.outer)
        for category in range(len(memory.weights)):
            nearest = where((memory.weights[category, place] > 0.0) & (own < nearest), own, nearest)
    if prior is not None:
        for category in range(len(memory.weights)):
            own = prior.distances[category]
            nearest = where((prior.strength[0] > 0.0) & (own < nearest), own, nearest)
    return nearest


@inlined
def _measure_prior(prior: Prior | None, item: Floats) -> None:
    if prior is not None:
        for category in range(len(prior.points)):
            own = distance_to(prior.points[category], item, prior.distance)
            prior.distances[category] = prior.offset + own


@inlined
def _start_with_prior(prior: Prior | None, nearest: Number, belief: Numbers) -> None:
    for category in range(len(belief)):
        belief[category] = 0.0 if prior is None else prior_similarity(prior, category, nearest)


@inlined
def prior_similarity(prior: Prior, category: int, nearest: Number) -> Number:
    closeness = nearest - prior.distances[category]
    return prior.strength[0] * shifted_exp2(where(closeness < 0.0, closeness, 0.0), _SHIFT)


@inlined
def _add_evidence(memory: Memory, scanned: int, belief: Numbers) -> None:
    for pair in range((len(belief) + 1) >> 1):
        first, second = pair_of(pair, len(belief))
        one, other = belief[first], belief[second]
        for place in range(scanned):
            one += memory.similarity[place] * memory.weights[first, place]
            other += memory.similarity[place] * memory.weights[second, place]
        belief[first], belief[second] = one, other


@inlined
def evidence(
    memory: Memory, item: Floats, belief: Numbers, meeting: Any
) -> tuple[Number, Number, Number]:
    """Fills in the summed similarities. Returns their total, the noise in the same units, and the
    distance that they are relative to: 0, unless a narrow kernel would make them all underflow."""
    scanned = whole_blocks(memory.counters[STORED], memory.block)
    nearest, total, noise, again = 0.0, 0.0, memory.noise * _UNIT, False
    _measure_prior(memory.prior, item)
    _start_with_prior(memory.prior, nearest, belief)
    while True:
        if again or not _recalled(memory.table, memory, item, meeting, belief):
            add_terms(memory.distance, item, memory.exemplars, scanned, memory.similarity)
            if again:
                nearest = where(total < 1.0, _nearest(memory, memory.prior), 0.0)
                level = log2(memory.noise) + _SHIFT + nearest
                raised = exp2(where(level < 1000.0, level, 1000.0))
                noise = where((total < 1.0) & (noise > 0.0), raised, noise)
                _start_with_prior(memory.prior, nearest, belief)
            _to_similarities(memory.distance, nearest, scanned, memory.similarity)
            _add_evidence(memory, scanned, belief)
        total = 0.0
        for category in range(len(belief)):
            total += belief[category]
        if again or not anywhere(total < 1.0):
            return total, noise, nearest
        again = True


@inlined
def to_beliefs(total: Number, noise: Number, belief: Numbers) -> None:
    whole = total + noise * len(belief)
    inverse = 1.0 / whole
    for category in range(len(belief)):
        own = (belief[category] + noise) * inverse
        belief[category] = where(whole == 0.0, 1.0 / len(belief), own)


@inlined
def _predict(memory: Memory, item: Floats, belief: Numbers, meeting: Any = None) -> Number:
    """Gibson's 2.5."""
    total, noise, nearest = evidence(memory, item, belief, meeting)
    to_beliefs(total, noise, belief)
    return where(total > 0.0, log2(total * (1.0 / _UNIT)) - nearest, math.nan)


@inlined
def learn(memory: Memory, item: Floats, label: int, belief: Numbers) -> None:
    """A repeated item adds to its exemplar's weights, so time grows with distinct items only."""
    stored = memory.counters[STORED]
    _fade(memory.retention, memory.weights, stored, memory.prior)
    if label == UNLABELED and not anywhere(memory.unlabeled_weight > 0.0):
        return
    place = place_of(item, memory.exemplars, memory.keys, stored)
    if place == stored:
        memory.counters[STORED] += 1
        _note_number(memory.table, place, memory.counters[_NUMBER])
        for category in range(len(belief)):
            memory.weights[category, place] = 0.0
    for category in range(len(belief)):
        own = share(category, label, belief, memory.unlabeled_weight, memory.hard)
        memory.weights[category, place] += own


@inlined
def _note_number(table: Table | None, place: int, number: int) -> None:
    if table is not None:
        table.numbers[place] = number


@inlined
def _fade(retention: Number | None, weights: Numbers, stored: int, prior: Prior | None) -> None:
    if retention is None:
        return
    for category in range(len(weights)):
        for place in range(stored):
            strength = weights[category, place] * retention
            weights[category, place] = where(strength > FORGOTTEN, strength, 0.0)
    if prior is not None:
        strength = prior.strength[0] * retention
        prior.strength[0] = where(strength > FORGOTTEN, strength, 0.0)


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(reset, is_full, _predict, learn, memory, batch)


@kernel
def _sweep(plan: Memory, scoring: Any, job: Any) -> None:
    sweep(reset, _predict, learn, plan, scoring, job)


class SummedSimilarity(SelfTraining):
    advance = _advance
    sweep = _sweep
    width = REGISTER

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def needs(self, sequences: Sequences) -> Needs:
        """Similarities are kept for everyone, or else for each person, if that saves half."""
        found = repeats(sequences, least_label(self))
        for numbering in (found.overall, found.by_sequence):
            kept = numbering.distinct * (numbering.distinct + 1) // 2
            computed = kept if numbering is found.overall else found.pairs
            if kept <= _MOST_PAIRS and 2 * computed <= found.comparisons:
                return Needs(found.most_taught, numbering)
        # One run alone vectorises over its exemplars, which pays once they are many.
        scanned = found.comparisons / max(len(sequences.items), 1)
        return Needs(found.most_taught, fewest=self.width * scanned / (scanned + 60))

    def memory(
        self,
        layout: Layout,
        distance: Distance,
        prior: Prior | None,
        noise: Floats,
        retention: Floats | None = None,
    ) -> Memory:
        features, room = len(layout.space.features), layout.room(layout.items)
        table, numbers = None, layout.numbered
        if layout.block == 1:
            pairs = layout.array(
                numbers, numbers | 1
            )  # an odd length spreads a column over the cache
            table = Table(np.empty((features, numbers)), np.empty(room, np.int64), pairs)
        return Memory(
            layout.parameter("unlabeled_weight"),
            self.self_label == "hard",
            layout.setting(noise),
            None if retention is None else layout.setting(retention),
            distance,
            prior,
            table,
            layout.block,
            np.zeros(2, np.int64),
            np.zeros((features, room)),
            np.empty(room, np.int64),
            layout.array(len(layout.space.categories), room),
            layout.array(room),
            layout.array(2, room),
        )

    def prior(self, layout: Layout, distance: Distance, offset: Floats) -> Prior:
        return Prior(
            layout.parameter("prior_count"),
            layout.setting(offset),
            layout.parameter("category_means"),
            distance,
            layout.array(1),
            layout.array(len(layout.space.categories)),
        )

    def enlarge(self, memory: Memory) -> Memory:
        names, room = (
            ("exemplars", "keys", "weights", "similarity", "spare"),
            len(memory.similarity),
        )
        return memory._replace(**{name: widened(getattr(memory, name), 2 * room) for name in names})
