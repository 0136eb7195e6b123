"""ALCOVE: Kruschke 1992, with the city-block metric and exponential similarity."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.space import Space, distinct_items
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import drive, never_full, require_ordered_features, softmax2
from wuglab.learners.online.self_training import Supervised, share
from wuglab.learners.parameters import parameter
from wuglab.learners.vector_math import LOG2_E, exp2

_GRID_UNITS = 256
_USUAL_RATE = 0.1
_STABLE_GAIN = 0.3  # of an error, corrected by one trial
_LARGEST = 1e6  # a rate that is too high makes errors grow without end


class Memory(NamedTuple):
    """Units are padded to whole blocks with copies whose `present` is 0."""

    unlabeled_weight: float
    hard: bool
    decisiveness: float
    attention_rate: float
    weight_rate: float
    specificity: Floats  # (features)
    units: Floats  # (features, units)
    present: Floats  # (units)
    attention: Floats  # (features)
    weights: Floats  # (categories, units)
    activation: Floats  # (units)
    blame: Floats  # (units): the error passed back to each
    output: Floats  # (categories)


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for feature in range(len(memory.attention)):
        memory.attention[feature] = 1 / len(memory.attention)
    for category in range(len(memory.weights)):
        for unit in range(len(memory.present)):
            memory.weights[category, unit] = 0.0


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    """Equations 1 to 3."""
    units, activation, weights = memory.units, memory.activation, memory.weights
    for feature, value in enumerate(item):
        steepness = LOG2_E * memory.specificity[feature] * memory.attention[feature]
        value, steepness = (value, steepness) if value == value else (0.0, 0.0)
        for unit in range(len(activation)):
            before = activation[unit] if feature else 0.0
            activation[unit] = before - steepness * abs(units[feature, unit] - value)
    first = second = 0.0
    for unit in range(len(activation)):
        active = exp2(activation[unit]) * memory.present[unit]
        activation[unit] = active
        first += active * weights[0, unit]
        second += active * weights[1, unit]
    memory.output[0], memory.output[1] = first, second
    for category in range(2, len(belief)):
        output = 0.0
        for unit in range(len(activation)):
            output += activation[unit] * weights[category, unit]
        memory.output[category] = output
    for category in range(len(belief)):
        belief[category] = LOG2_E * memory.decisiveness * memory.output[category]
    softmax2(belief)
    return math.nan


@inlined
def _learn(memory: Memory, item: Floats, label: int, belief: Floats) -> None:
    """Equations 4 to 6. Without a label, the error is the one expected under its own belief."""
    activation, blame, weights = memory.activation, memory.blame, memory.weights
    whole = 1.0 if label >= 0 else memory.unlabeled_weight
    for category in range(len(belief)):
        output = memory.output[category]
        own = share(category, label, belief, memory.unlabeled_weight, memory.hard)
        error = own * max(1 - output, 0.0) - (whole - own) * max(1 + output, 0.0)
        error = min(max(error, -_LARGEST), _LARGEST)
        step = memory.weight_rate * error
        for unit in range(len(activation)):
            blame[unit] = error * weights[category, unit] + (blame[unit] if category else 0.0)
            weights[category, unit] += step * activation[unit]
    if memory.attention_rate == 0:
        return
    for feature, value in enumerate(item):
        if value == value:
            slope = 0.0
            for unit in range(len(activation)):
                slope += blame[unit] * activation[unit] * abs(memory.units[feature, unit] - value)
            step = memory.attention_rate * memory.specificity[feature] * slope
            memory.attention[feature] = min(max(memory.attention[feature] - step, 0.0), _LARGEST)


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, never_full, _predict, _learn, memory, batch)


class Alcove(Supervised):
    """ALCOVE: exemplar units whose links to the categories, and attention, learn from error.

    >>> x, labels = [[0, 0], [1, 1], [0, 0], [0, 1]], ["a", "b", "a", None]
    >>> Alcove(specificity=5, weight_rate=0.2).run(x, labels).round(3)[2:]
    array([[0.688, 0.312],
           [0.525, 0.475]])
    """

    name = "alcove"
    advance = _advance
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
        "a unit at each item of the space, if it lists them, or on an even grid",
        choices=("items", "grid"),
    )

    def stands_in_for(self) -> tuple[str, ...]:
        return ("determinism",)  # decisiveness

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def allocate(self, space: Space, trials: int) -> Memory:
        units, specificity = self.unit_places(space), self.array("specificity", space)
        rate = self.weight_rate
        if rate is None:
            gaps = np.abs(units - np.sort(units, axis=0)[(len(units) - 1) // 2])
            crowding = np.exp(gaps @ specificity * (-2 / len(specificity))).sum()
            rate = _STABLE_GAIN / max(float(crowding), _STABLE_GAIN / _USUAL_RATE)
        room = -(-len(units) // BLOCK) * BLOCK
        return Memory(
            self.unlabeled_weight,
            self.self_label == "hard",
            self.decisiveness,
            self.attention_rate,
            rate,
            specificity,
            units.T.take(np.arange(room), axis=1, mode="clip"),
            (np.arange(room) < len(units)).astype(np.float64),
            np.empty(len(specificity)),
            np.empty((len(space.categories), room)),
            np.empty(room),
            np.empty(room),
            np.empty(len(space.categories)),
        )

    def unit_places(self, space: Space) -> Floats:
        """The hidden units, (units, features). Two-valued features get every corner."""
        low, high = np.array([feature[1:3] for feature in space.features]).T
        listed = None if self.units == "grid" else space.items
        items = None if listed is None else distinct_items(listed)
        if items is None or not len(items):
            return _grid(space, low, high)
        few_corners = 2 ** int((high > low).sum()) <= limits.LISTED_ITEMS
        if few_corners and ((items == low) | (items == high)).all():
            return _product(low, high, [2] * len(low))
        return items


def _grid(space: Space, low: Floats, high: Floats) -> Floats:
    """Kruschke's covering map. With too many features for a grid, it is a fixed random sample."""
    continuous = np.array([not feature.levels for feature in space.features])
    if 2 ** len(low) > limits.LISTED_ITEMS:
        shares = np.random.default_rng(0).random((limits.LISTED_ITEMS, len(low)))
        return low + (high - low) * np.where(continuous, shares, shares.round())
    room = _GRID_UNITS / 2 ** (~continuous).sum()
    steps = max(2, int(room ** (1 / max(continuous.sum(), 1)) + 1e-9))
    return _product(low, high, np.where(continuous, steps, 2).tolist())


def _product(low: Floats, high: Floats, steps: list[int]) -> Floats:
    counts = np.where(high > low, steps, 1)
    places = np.indices(counts.tolist()).reshape(len(low), -1).T
    return low + (high - low) * places / np.maximum(counts - 1, 1)
