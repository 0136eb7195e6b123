"""SUSTAIN: Love, Medin and Gureckis 2004, whose equation numbers these are."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wuglab.data.arrays import UNLABELED, Flags, Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.blocks import BLOCK
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.lanes import REGISTER, Number, Numbers, anywhere, larger, pick, put, where
from wuglab.learners.layout import Layout
from wuglab.learners.online.compiled import State, drive, softmax2, whole_blocks, widened
from wuglab.learners.online.free_sorting import FreeSorting, place_in_turn
from wuglab.learners.online.self_training import TIE
from wuglab.learners.online.side_by_side import Needs, SideBySideModel
from wuglab.learners.parameters import parameter
from wuglab.learners.sweep import sweep
from wuglab.learners.vector_math import LOG2_E, exp2, log2, power

if TYPE_CHECKING:
    import pandas as pd

_CLUSTERS, _WINNER = range(2)
_SAME = 1e-13  # activations this close tie, so that rounding cannot pick the winner


class Memory(NamedTuple):
    """A position has a row for each continuous feature, and for each level of a discrete one."""

    focus: Number
    competition: Number
    consistency: Number
    learning_rate: Number
    threshold: Number
    block: int
    per_range: Floats  # (features)
    middle: Floats  # (features)
    discrete: Flags  # (features)
    first_row: Integers  # (features + 1)
    tuning: Numbers  # (features)
    positions: Numbers  # (rows, room)
    weights: Numbers  # (categories, room)
    taught: Numbers  # (room): the labeled items that each cluster has won
    activation: Numbers  # (room)
    slot_weight: Numbers  # (room): the chance of each pile in a free sort
    output: Numbers  # (categories + 1): the last is the winner's own
    counters: Numbers
    most: Integers  # (1): clusters, in the lane that has most


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    memory.counters[_CLUSTERS], memory.most[0] = 0.0, 0
    for feature in range(len(memory.tuning)):
        memory.tuning[feature] = 1.0


@inlined
def _is_full(memory: Memory) -> bool:
    return memory.most[0] + BLOCK > len(memory.activation)


@inlined
def _compared(memory: Memory, feature: int, value: float) -> tuple[int, float]:
    """The row and the value whose gap is the distance of equation 4."""
    if memory.discrete[feature]:
        return memory.first_row[feature] + int(value), 1.0
    return memory.first_row[feature], value


@inlined
def _activate(memory: Memory, item: Floats) -> Number:
    """Equation 5. Returns the highest. A missing feature is left out, as a queried one is."""
    activation, tuning, count = memory.activation, memory.tuning, memory.counters[_CLUSTERS]
    scanned, sharpest, total = whole_blocks(memory.most[0], memory.block), 0.0, 0.0
    for feature in range(len(item)):
        if item[feature] == item[feature]:
            sharpest = larger(sharpest, tuning[feature])
    for cluster in range(scanned):
        activation[cluster] = 0.0
    for feature in range(len(item)):
        if item[feature] == item[feature]:
            row, own = _compared(memory, feature, item[feature])
            lesser, salience = tuning[feature] < sharpest, 1.0
            if anywhere(lesser):
                salience = where(lesser, power(tuning[feature] / sharpest, memory.focus), 1.0)
            steepness = -LOG2_E * tuning[feature] * memory.per_range[feature]
            total += salience
            for cluster in range(scanned):
                gap = abs(memory.positions[row, cluster] - own)
                activation[cluster] += salience * exp2(steepness * gap)
    scale, best = where(total > 0.0, 1.0 / total, 0.0), 0.0
    for cluster in range(scanned):
        activation[cluster] = active = where(cluster < count, activation[cluster] * scale, 0.0)
        best = larger(best, active)
    return best


@inlined
def _compete(memory: Memory, own: Number) -> Number:
    """Equation 6: the output of the cluster that has this activation."""
    level, count, total = log2(own), memory.counters[_CLUSTERS], 0.0
    for cluster in range(whole_blocks(memory.most[0], memory.block)):
        exponent = memory.competition * (log2(memory.activation[cluster]) - level)
        total += where(cluster < count, exp2(where(exponent < 1000.0, exponent, 1000.0)), 0.0)
    return where(own > 0.0, own / total, 0.0)


@inlined
def _predict(memory: Memory, item: Floats, belief: Numbers, _meeting: Any = None) -> float:
    """Equations 7 and 8. Of clusters that tie, the oldest wins."""
    least, most = _activate(memory, item) * (1 - _SAME), memory.most[0]
    winner, searching = 0.0, True
    for cluster in range(most):
        searching &= memory.activation[cluster] < least
        if not anywhere(searching):
            break
        winner += searching
    memory.counters[_WINNER] = winner
    strength = _compete(memory, pick(memory.activation, winner, most)) if most else 0.0
    memory.output[len(belief)] = strength
    for category in range(len(belief)):
        output = pick(memory.weights[category], winner, most) * strength if most else 0.0
        memory.output[category], belief[category] = output, LOG2_E * memory.consistency * output
    if len(belief):
        softmax2(belief)
    return math.nan


@inlined
def _chosen_cluster(memory: Memory, label: int) -> Number:
    """Equations 10 and 11: the winner, or a new one after a surprise."""
    count, winner, most = memory.counters[_CLUSTERS], memory.counters[_WINNER], memory.most[0]
    if most == 0:
        return count
    activation = pick(memory.activation, winner, most)
    chosen = where(activation < memory.threshold - _SAME, count, winner)
    if label == UNLABELED:
        return chosen
    own, wrong = pick(memory.weights[label], winner, most), False
    for category in range(len(memory.weights)):
        if category != label:
            wrong |= pick(memory.weights[category], winner, most) >= own - TIE
    # A second cluster on the same spot could never win.
    after_label = where(wrong & (activation < 1 - _SAME), count, winner)
    return where(pick(memory.taught, winner, most) > 0.0, after_label, chosen)


@inlined
def _first_place(memory: Memory, feature: int, row: int, value: float) -> float:
    """Of a cluster that is recruited by an item with this value."""
    first, end = memory.first_row[feature], memory.first_row[feature + 1]
    if memory.discrete[feature]:
        return 1.0 * (row - first == value) if value == value else 1 / (end - first)
    return value if value == value else memory.middle[feature]


@inlined
def _join(memory: Memory, item: Floats, label: int, cluster: Number) -> None:
    """Equations 9 and 12 to 14. The error is that of the outputs before any recruitment."""
    rate, categories = memory.learning_rate, len(memory.weights)
    new = cluster == memory.counters[_CLUSTERS]
    memory.counters[_CLUSTERS] += new
    memory.most[0] += anywhere(memory.counters[_CLUSTERS] > memory.most[0])
    most = memory.most[0]
    for feature in range(len(item)):
        value = item[feature]
        own_row, own = _compared(memory, feature, value) if value == value else (-1, 0.0)
        for row in range(memory.first_row[feature], memory.first_row[feature + 1]):
            positions = memory.positions[row]
            first_place = _first_place(memory, feature, row, value)
            position = where(new, first_place, pick(positions, cluster, most))
            if row == own_row:
                reach = memory.tuning[feature] * memory.per_range[feature] * abs(position - own)
                memory.tuning[feature] += rate * exp2(-LOG2_E * reach) * (1.0 - reach)
            if value == value:
                position += rate * ((own if row == own_row else 0.0) - position)
            put(positions, cluster, most, position)
    if label == UNLABELED and not anywhere(new):
        return
    strength, upset = memory.output[categories], new | (cluster != memory.counters[_WINNER])
    if label == UNLABELED:
        strength = 0.0
    elif anywhere(upset):
        active = where(new, 1.0, pick(memory.activation, cluster, most))
        put(memory.activation, cluster, most, active)
        strength = where(upset, _compete(memory, active), strength)
    taught = where(new, 0.0, pick(memory.taught, cluster, most))
    put(memory.taught, cluster, most, taught + (label != UNLABELED))
    for category in range(categories):
        output, weights = memory.output[category], memory.weights[category]
        error = larger(1.0 - output, 0.0) if category == label else -larger(output, 0.0)
        weight = where(new, 0.0, pick(weights, cluster, most))
        put(weights, cluster, most, weight + rate * error * strength)


@inlined
def _learn(memory: Memory, item: Floats, label: int, _belief: Numbers) -> None:
    _join(memory, item, label, _chosen_cluster(memory, label))


@inlined
def _options(memory: Memory, item: Floats, label: int, belief: Floats, _power: float) -> int:
    _predict(memory, item, belief)
    count, chosen = memory.most[0] + 1, _chosen_cluster(memory, label)
    for cluster in range(count):
        memory.slot_weight[cluster] = cluster == chosen
    return int(count)


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, _is_full, _predict, _learn, memory, batch)


@kernel
def _sweep(plan: Memory, scoring: Any, job: Any) -> None:
    sweep(_reset, _predict, _learn, plan, scoring, job)


@kernel
def _place(memory: Memory, sorts: Any) -> int:
    return place_in_turn(_reset, _is_full, _options, _join, memory, sorts)


class Sustain(FreeSorting, SideBySideModel):
    """SUSTAIN: clusters that are recruited after a surprise, and compete to respond.

    >>> Sustain().run([[0, 0], [1, 1], [0, 0], [1, 1]], ["a", "b", "a", "b"]).round(3)[:, 0]
    array([0.5  , 0.628, 0.781, 0.256])
    """

    name = "sustain"
    advance = _advance
    sweep = _sweep
    width = REGISTER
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

    def stands_in_for(self) -> dict[str, tuple[str, ...]]:
        return {"determinism": ("consistency",)}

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
        rows = np.vstack([memory.positions, memory.weights])[:, : memory.most[0]]
        return pd.DataFrame(rows.T, columns=names + [f"weight_{k}" for k in space.categories])

    def needs(self, sequences: Sequences) -> Needs:
        return Needs(int(np.diff(sequences.starts).max()), fewest=3)

    def allocate(self, space: Space, trials: int) -> Memory:
        return super().allocate(space, min(trials, 256))

    def lay_out(self, layout: Layout) -> Memory:
        space, room = layout.space, layout.room(layout.items)
        levels = np.array([len(feature.levels) for feature in space.features])
        first_row = np.append(0, np.cumsum(np.maximum(levels, 1)))
        return Memory(
            layout.parameter("focus"),
            layout.parameter("competition"),
            layout.parameter("consistency"),
            layout.parameter("learning_rate"),
            layout.parameter("threshold"),
            layout.block,
            np.where(levels > 0, 1, 1 / space.span),
            space.middle,
            levels > 0,
            first_row,
            layout.array(len(levels)),
            layout.array(int(first_row[-1]), room),
            layout.array(len(space.categories), room),
            layout.array(room),
            layout.array(room),
            layout.array(room),
            layout.array(len(space.categories) + 1),
            layout.array(2),
            np.zeros(1, np.int64),
        )

    def enlarge(self, memory: Memory) -> Memory:
        names, room = (
            ("positions", "weights", "taught", "activation", "slot_weight"),
            len(memory.taught),
        )
        return memory._replace(**{name: widened(getattr(memory, name), 2 * room) for name in names})
