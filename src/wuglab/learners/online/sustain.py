"""SUSTAIN: Love, Medin and Gureckis 2004, whose equation numbers these are."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Flags, Floats, Integers
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import State, drive, softmax2, widened
from wuglab.learners.online.free_sorting import FreeSorting, place_in_turn
from wuglab.learners.online.self_training import TIE
from wuglab.learners.parameters import parameter
from wuglab.learners.vector_math import LOG2_E, exp2, from_bits, log2, power, to_bits

if TYPE_CHECKING:
    import pandas as pd

_CLUSTERS, _WINNER = range(2)
_SAME = 1e-13  # activations this close tie, so that rounding cannot pick the winner


class Memory(NamedTuple):
    """A position has a row for each continuous feature, and for each level of a discrete one."""

    focus: float
    competition: float
    consistency: float
    learning_rate: float
    threshold: float
    per_range: Floats  # (features)
    middle: Floats  # (features)
    discrete: Flags  # (features)
    first_row: Integers  # (features + 1)
    tuning: Floats  # (features)
    positions: Floats  # (rows, room)
    weights: Floats  # (categories, room)
    taught: Floats  # (room): the labeled items that each cluster has won
    activation: Floats  # (room)
    slot_weight: Floats  # (room): the chance of each pile in a free sort
    output: Floats  # (categories + 1): the last is the winner's own
    counters: Integers


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    memory.counters[_CLUSTERS] = 0
    for feature in range(len(memory.tuning)):
        memory.tuning[feature] = 1.0


@inlined
def _is_full(memory: Memory) -> bool:
    return memory.counters[_CLUSTERS] + BLOCK > len(memory.activation)


@inlined
def _compared(memory: Memory, feature: int, value: float) -> tuple[int, float]:
    """The row and the value whose gap is the distance of equation 4."""
    if memory.discrete[feature]:
        return memory.first_row[feature] + int(value), 1.0
    return memory.first_row[feature], value


@inlined
def _activate(memory: Memory, item: Floats) -> None:
    """Equation 5. A missing feature is left out, as a queried one is."""
    activation, tuning, count = memory.activation, memory.tuning, memory.counters[_CLUSTERS]
    scanned, sharpest, total = (count + BLOCK - 1) // BLOCK * BLOCK, 0.0, 0.0
    for feature, value in enumerate(item):
        sharpest = max(sharpest, tuning[feature] if value == value else 0.0)
    for cluster in range(scanned):
        activation[cluster] = 0.0
    for feature, value in enumerate(item):
        if value == value:
            row, own = _compared(memory, feature, value)
            lesser = tuning[feature] < sharpest
            salience = power(tuning[feature] / sharpest, memory.focus) if lesser else 1.0
            steepness = LOG2_E * tuning[feature] * memory.per_range[feature]
            total += salience
            for cluster in range(scanned):
                gap = abs(memory.positions[row, cluster] - own)
                activation[cluster] += salience * exp2(-steepness * gap)
    scale = 1 / total if total else 0.0
    for cluster in range(scanned):
        activation[cluster] = activation[cluster] * scale if cluster < count else 0.0


@inlined
def _compete(memory: Memory, winner: int) -> float:
    """Equation 6: the winner's output."""
    activation, own, total = memory.activation, memory.activation[winner], 0.0
    if own == 0:
        return 0.0
    level, count = log2(own), memory.counters[_CLUSTERS]
    for cluster in range((count + BLOCK - 1) // BLOCK * BLOCK):
        exponent = min(memory.competition * (log2(activation[cluster]) - level), 1000.0)
        total += exp2(exponent) if cluster < count else 0.0
    return own / total


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    """Equations 7 and 8. Of clusters that tie, the oldest wins."""
    _activate(memory, item)
    count, best_bits, winner = memory.counters[_CLUSTERS], 0, 0
    for cluster in range((count + BLOCK - 1) // BLOCK * BLOCK):
        best_bits = max(best_bits, to_bits(memory.activation[cluster]))
    while count and memory.activation[winner] < from_bits(best_bits) * (1 - _SAME):
        winner += 1
    memory.counters[_WINNER] = winner
    memory.output[len(belief)] = strength = _compete(memory, winner) if count else 0.0
    for category in range(len(belief)):
        memory.output[category] = memory.weights[category, winner] * strength if count else 0.0
        belief[category] = LOG2_E * memory.consistency * memory.output[category]
    if len(belief):
        softmax2(belief)
    return math.nan


@inlined
def _chosen_cluster(memory: Memory, label: int) -> int:
    """Equations 10 and 11: the winner, or a new one after a surprise."""
    count, winner = memory.counters[_CLUSTERS], memory.counters[_WINNER]
    if count == 0:
        return 0
    activation = memory.activation[winner]
    if label == UNLABELED or not memory.taught[winner]:
        return count if activation < memory.threshold - _SAME else winner
    right = True
    for category in range(len(memory.weights)):
        right &= category == label or (
            memory.weights[category, winner] < memory.weights[label, winner] - TIE
        )
    # A second cluster on the same spot could never win.
    return winner if right or activation >= 1 - _SAME else count


@inlined
def _recruit(memory: Memory, item: Floats, cluster: int) -> None:
    memory.counters[_CLUSTERS] += 1
    memory.activation[cluster], memory.taught[cluster] = 1.0, 0.0
    for category in range(len(memory.weights)):
        memory.weights[category, cluster] = 0.0
    for feature, value in enumerate(item):
        first, end = memory.first_row[feature], memory.first_row[feature + 1]
        for row in range(first, end):
            if memory.discrete[feature]:
                place = 1.0 * (row - first == value) if value == value else 1 / (end - first)
            else:
                place = value if value == value else memory.middle[feature]
            memory.positions[row, cluster] = place


@inlined
def _join(memory: Memory, item: Floats, label: int, cluster: int) -> None:
    """Equations 9 and 12 to 14. The error is that of the outputs before any recruitment."""
    rate, categories = memory.learning_rate, len(memory.weights)
    strength, won = memory.output[categories], cluster == memory.counters[_WINNER]
    if cluster == memory.counters[_CLUSTERS]:
        _recruit(memory, item, cluster)
        won = False
    for feature, value in enumerate(item):
        if value == value:
            own_row, own = _compared(memory, feature, value)
            gap = abs(memory.positions[own_row, cluster] - own)
            reach = memory.tuning[feature] * memory.per_range[feature] * gap
            memory.tuning[feature] += rate * exp2(-LOG2_E * reach) * (1 - reach)
            for row in range(memory.first_row[feature], memory.first_row[feature + 1]):
                target = own if row == own_row else 0.0
                memory.positions[row, cluster] += rate * (target - memory.positions[row, cluster])
    if label == UNLABELED:
        return
    strength = strength if won else _compete(memory, cluster)
    memory.taught[cluster] += 1
    for category in range(categories):
        output = memory.output[category]
        error = max(1 - output, 0.0) if category == label else -max(output, 0.0)
        memory.weights[category, cluster] += rate * error * strength


@inlined
def _learn(memory: Memory, item: Floats, label: int, _belief: Floats) -> None:
    _join(memory, item, label, _chosen_cluster(memory, label))


@inlined
def _options(memory: Memory, item: Floats, label: int, belief: Floats, _power: float) -> int:
    _predict(memory, item, belief)
    count, chosen = memory.counters[_CLUSTERS] + 1, _chosen_cluster(memory, label)
    for cluster in range(count):
        memory.slot_weight[cluster] = cluster == chosen
    return int(count)


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


@kernel
def _place(memory: Memory, sorts: Any) -> int:
    return place_in_turn(_reset, _is_full, _options, _join, memory, sorts)


class Sustain(FreeSorting):
    """SUSTAIN: clusters that are recruited after a surprise, and compete to respond.

    >>> Sustain().run([[0, 0], [1, 1], [0, 0], [1, 1]], ["a", "b", "a", "b"]).round(3)[:, 0]
    array([0.5  , 0.628, 0.781, 0.256])
    """

    name = "sustain"
    advance = _advance
    place = _place
    reads_category_means = False
    takes_missing_values = True
    smooth = False
    open_without_bins = True

    focus: float = parameter(
        9.01245,
        "r: how much the best-tuned feature dominates",
        search=(0, 30),
        log=True,
        allowed=(0, 1000),
    )
    competition: float = parameter(
        1.252233,
        "beta: the higher, the less the losers inhibit the winner",
        search=(0, 30),
        log=True,
        allowed=(0, 1000),
    )
    consistency: float = parameter(
        16.924073, "d: from outputs to probabilities", search=(0.3, 100), log=True
    )
    learning_rate: float = parameter(
        0.092327, "eta: for all that it learns", search=(0.002, 1), log=True, allowed=(1e-9, 1)
    )
    threshold: float = parameter(
        0.5,
        "tau: an unlabeled item starts a cluster if none is this active",
        search=(0, 1),
        fit=False,
        allowed=(0, 1),
    )

    def unused(self) -> dict[str, str]:
        if self.labels == "open":
            return dict.fromkeys(("competition", "consistency"), "with labels=open")
        return {"threshold": "with unlabeled=ignore"} if self.unlabeled == "ignore" else {}

    def fitted_by_default(self) -> list[str]:
        return super().fitted_by_default() + ["threshold"] * (self.labels == "open")

    def stands_in_for(self) -> tuple[str, ...]:
        return ("determinism",)  # consistency

    def check_free_sort(self) -> None:
        if "determinism" in self.given:
            raise InputError("sustain: determinism has no effect on a free sort. Leave it out.")
        super().check_free_sort()

    def clusters(self, state: State) -> "pd.DataFrame":
        """One row a cluster, oldest first: its position, and its weight to each category."""
        import pandas as pd

        space, memory = state.space, state.memory
        names = [
            name
            for feature in space.features
            for name in [f"{feature.name}={level}" for level in feature.levels] or [feature.name]
        ]
        rows = np.vstack([memory.positions, memory.weights])[:, : memory.counters[_CLUSTERS]]
        return pd.DataFrame(rows.T, columns=names + [f"weight_{k}" for k in space.categories])

    def allocate(self, space: Space, trials: int) -> Memory:
        levels = np.array([len(feature.levels) for feature in space.features])
        first_row = np.append(0, np.cumsum(np.maximum(levels, 1)))
        categories, room = len(space.categories), (min(trials, 256) // BLOCK + 2) * BLOCK
        return Memory(
            self.focus,
            self.competition,
            self.consistency,
            self.learning_rate,
            self.threshold,
            np.where(levels > 0, 1, 1 / space.span),
            space.middle,
            levels > 0,
            first_row,
            np.empty(len(levels)),
            np.zeros((first_row[-1], room)),
            np.zeros((categories, room)),
            np.zeros(room),
            np.zeros(room),
            np.zeros(room),
            np.empty(categories + 1),
            np.zeros(2, np.int64),
        )

    def enlarge(self, memory: Memory) -> Memory:
        names, room = (
            ("positions", "weights", "taught", "activation", "slot_weight"),
            len(memory.taught),
        )
        return memory._replace(**{name: widened(getattr(memory, name), 2 * room) for name in names})
