"""ALCOVE: Kruschke 1992, with the city-block metric and exponential similarity."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.lanes import Number, Numbers, anywhere, where
from wuglab.learners.layout import Layout
from wuglab.learners.online.compiled import (
    drive,
    pair_of,
    require_ordered_features,
    softmax2,
    whole_blocks,
    widened,
)
from wuglab.learners.online.hidden_units import fixed_units
from wuglab.learners.online.self_training import Supervised, share
from wuglab.learners.online.side_by_side import Needs, least_label
from wuglab.learners.parameters import parameter
from wuglab.learners.repeats import place_of, repeats
from wuglab.learners.sweep import sweep
from wuglab.learners.vector_math import LOG2_E, exp2

_USUAL_RATE = 0.1
_STABLE_GAIN = 0.3  # of an error, corrected by one trial
_LARGEST = 1e6  # a rate that is too high makes errors grow without end


class Memory(NamedTuple):
    """A place beyond the units has 0 for `present` and `activation`."""

    unlabeled_weight: Number
    hard: bool
    decisiveness: Number
    attention_rate: Number
    weight_rate: Number
    steadies: bool  # whether the rate is lowered on a trial that makes many units active
    grows: bool  # whether units are placed as items are met
    corners: bool  # whether the units are the corners of a box, with the last feature fastest
    block: int
    specificity: Numbers  # (features)
    middle: Floats  # (features)
    point: Floats  # (features): where an item's unit goes
    placed: Integers  # (1): how many units there are
    units: Floats  # (features, room)
    keys: Integers  # (room)
    present: Numbers  # (room)
    attention: Numbers  # (features)
    weights: Numbers  # (categories, room)
    activation: Numbers  # (room)
    blame: Numbers  # (room): the error passed back to each unit, times its activation
    output: Numbers  # (categories)


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for feature in range(len(memory.attention)):
        memory.attention[feature] = 1 / len(memory.attention)
    for unit in range(memory.placed[0]):
        memory.present[unit], memory.activation[unit] = not memory.grows, 0.0
        for category in range(len(memory.weights)):
            memory.weights[category, unit] = 0.0
    if memory.grows:
        memory.placed[0] = 0


@inlined
def _is_full(memory: Memory) -> bool:
    return memory.placed[0] + BLOCK > len(memory.present)


@inlined
def _activate(memory: Memory, item: Floats, scanned: int) -> None:
    """Equation 1."""
    activation = memory.activation
    for feature in range(len(item)):
        value = item[feature]
        steepness = LOG2_E * memory.specificity[feature] * memory.attention[feature]
        value, steepness = (value, steepness) if value == value else (0.0, 0.0 * steepness)
        for unit in range(scanned):
            before = activation[unit] if feature else 0.0
            activation[unit] = before - steepness * abs(memory.units[feature, unit] - value)
    for unit in range(scanned):
        activation[unit] = exp2(activation[unit]) * memory.present[unit]


@inlined
def _activate_corners(memory: Memory, item: Floats) -> None:
    """Equation 1 as a product over features, with an exponential a feature and not a unit."""
    activation, filled = memory.activation, np.uint64(1)
    activation[0] = 1.0
    for feature in range(len(item) - 1, -1, -1):
        low, high = memory.units[feature, 0], memory.units[feature, memory.placed[0] - 1]
        value, steepness = item[feature], -LOG2_E * memory.specificity[feature]
        steepness *= memory.attention[feature]
        below, above = (abs(value - low), abs(value - high)) if value == value else (0.0, 0.0)
        least, most = min(below, above), max(below, above)
        near, far = exp2(steepness * least) if least else 1.0, exp2(steepness * most)
        added = filled if high > low else np.uint64(0)
        near_at = added * np.uint64(above < below)
        for unit in range(filled):
            before = activation[unit]
            activation[unit + added - near_at] = before * far
            activation[unit + near_at] = before * near
        filled += added


@inlined
def _predict(memory: Memory, item: Floats, belief: Numbers, _meeting: Any = None) -> float:
    """Equations 2 and 3."""
    scanned = whole_blocks(memory.placed[0], memory.block)
    if memory.corners:
        _activate_corners(memory, item)
    else:
        _activate(memory, item, scanned)
    for pair in range((len(belief) + 1) >> 1):
        first, second = pair_of(pair, len(belief))
        one = other = 0.0
        for unit in range(scanned):
            one += memory.activation[unit] * memory.weights[first, unit]
            other += memory.activation[unit] * memory.weights[second, unit]
        memory.output[first], memory.output[second] = one, other
        belief[first] = LOG2_E * memory.decisiveness * one
        belief[second] = LOG2_E * memory.decisiveness * other
    softmax2(belief)
    return math.nan


@inlined
def _place_unit(memory: Memory, item: Floats, teaches: Any) -> None:
    """A new unit has no links yet, so it would not have changed this trial's prediction."""
    for feature in range(len(item)):
        value = item[feature]
        memory.point[feature] = value if value == value else memory.middle[feature]
    unit = place_of(memory.point, memory.units, memory.keys, memory.placed[0])
    if unit == memory.placed[0]:
        memory.placed[0] += 1
        memory.present[unit] = 0.0
        for category in range(len(memory.weights)):
            memory.weights[category, unit] = 0.0
    memory.activation[unit] = memory.present[unit] = where(teaches, 1.0, memory.present[unit])


@inlined
def _learn(memory: Memory, item: Floats, label: int, belief: Numbers) -> None:
    """Equations 4 to 6. Without a label, the error is the one expected under its own belief."""
    activation, blame, weights = memory.activation, memory.blame, memory.weights
    whole, rate = 1.0 if label >= 0 else memory.unlabeled_weight, memory.weight_rate
    if not anywhere(whole > 0.0):
        return
    if memory.grows:
        _place_unit(memory, item, whole > 0.0)
    scanned = whole_blocks(memory.placed[0], memory.block)
    if memory.steadies:
        crowding = 0.0
        for unit in range(scanned):
            crowding += activation[unit] * activation[unit]
        rate = rate / where(crowding > 1.0, crowding, 1.0)
    for category in range(len(belief)):
        error = _error(memory, category, label, belief, whole)
        for unit in range(scanned):
            change, link = error * activation[unit], weights[category, unit]
            blame[unit] = change * link + (blame[unit] if category else 0.0)
            weights[category, unit] = link + rate * change
    if not anywhere(memory.attention_rate > 0.0):
        return
    for feature in range(len(item)):
        value = item[feature]
        if value == value:
            slope = 0.0
            for unit in range(scanned):
                slope += blame[unit] * abs(memory.units[feature, unit] - value)
            step = memory.attention_rate * memory.specificity[feature] * slope
            memory.attention[feature] = _within(memory.attention[feature] - step, 0.0)


@inlined
def _error(memory: Memory, category: int, label: int, belief: Numbers, whole: Number) -> Number:
    own = share(category, label, belief, memory.unlabeled_weight, memory.hard)
    short, over = 1.0 - memory.output[category], 1.0 + memory.output[category]
    error = own * where(short < 0.0, 0.0, short) - (whole - own) * where(over < 0.0, 0.0, over)
    return _within(error, -_LARGEST)


@inlined
def _within(value: Number, least: float) -> Number:
    return where(value < least, least, where(value > _LARGEST, _LARGEST, value))


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


@kernel
def _sweep(plan: Memory, scoring: Any, job: Any) -> None:
    sweep(_reset, _predict, _learn, plan, scoring, job)


class Alcove(Supervised):
    """ALCOVE: exemplar units whose links to the categories, and attention, learn from error.

    >>> x, labels = [[0, 0], [1, 1], [0, 0], [0, 1]], ["a", "b", "a", None]
    >>> Alcove(specificity=5, weight_rate=0.2).run(x, labels).round(3)[2:]
    array([[0.688, 0.312],
           [0.525, 0.475]])
    """

    name = "alcove"
    advance = _advance
    sweep = _sweep
    reads_category_means = False
    takes_missing_values = True

    specificity: Any = parameter(
        5.0, "c: how fast a unit's activation falls", search=(0.1, 200), log=True, unit="rate"
    )
    decisiveness: float = parameter(
        2.0, "phi: from outputs to probabilities", search=(0.1, 30), log=True
    )
    attention_rate: float = parameter(
        0.2, "lambda alpha: attention's learning rate", search=(0, 2), log=True, allowed=(0, 1e6)
    )
    weight_rate: float | None = parameter(
        None,
        "lambda w: the links' learning rate; by default 0.1, or less where units are crowded",
        search=(0.0001, 1),
        log=True,
        allowed=(0, 1e6),
    )
    units: str = parameter(
        "items",
        "a unit at each item; on an even grid; or at all listed items at once, or else on a grid",
        choices=("items", "grid", "listed"),
    )

    def stands_in_for(self) -> dict[str, tuple[str, ...]]:
        return {"determinism": ("decisiveness",)}

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def unit_places(self, space: Space) -> Floats:
        """The hidden units before the first trial, (units, features)."""
        return fixed_units(self.own_space(space), self.units).places

    def needs(self, sequences: Sequences) -> Needs:
        scanned = items = len(self.unit_places(sequences.space))
        if not items:
            found = repeats(sequences, least_label(self))
            items, scanned = found.most_taught, found.comparisons // max(len(sequences.items), 1)
        # One run alone vectorises over its units, which pays once they are many.
        return Needs(items, fewest=self.width * scanned / (scanned + 60))

    def lay_out(self, layout: Layout) -> Memory:
        space, specificity = layout.space, layout.values("specificity")
        places, corners = fixed_units(space, self.units)
        count, features = places.shape
        room, categories = layout.room(count or layout.items), len(space.categories)
        rate_given = layout.has("weight_rate")
        rate = layout.values("weight_rate") if rate_given else _stable_rate(places, specificity)
        return Memory(
            layout.parameter("unlabeled_weight"),
            self.self_label == "hard",
            layout.parameter("decisiveness"),
            layout.parameter("attention_rate"),
            layout.setting(rate),
            not (rate_given or count),
            not count,
            corners and count > 2 * layout.block,  # fewer take one pass of the vector unit
            layout.block,
            layout.setting(specificity),
            space.middle,
            np.empty(features),
            np.array([count]),
            widened(places.T, room),
            np.empty(room, np.int64),
            layout.array(room),
            layout.array(features),
            layout.array(categories, room),
            layout.array(room),
            layout.array(room),
            layout.array(categories),
        )

    def enlarge(self, memory: Memory) -> Memory:
        names, room = (
            ("units", "keys", "present", "weights", "activation", "blame"),
            len(memory.keys),
        )
        return memory._replace(**{name: widened(getattr(memory, name), 2 * room) for name in names})


def _stable_rate(units: Floats, specificity: Floats) -> Floats:
    """For the crowding round the median unit."""
    if not len(units):
        return np.array([_USUAL_RATE])
    gaps = np.abs(units - np.sort(units, axis=0)[(len(units) - 1) // 2])
    crowding = np.exp(specificity @ gaps.T * (-2 / units.shape[1])).sum(axis=1)
    return np.minimum(_STABLE_GAIN / crowding.clip(1), _USUAL_RATE)
