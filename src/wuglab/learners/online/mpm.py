"""The multiplicative prototype model: Minda and Smith 2011."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.lanes import Number, Numbers, where
from wuglab.learners.layout import Layout
from wuglab.learners.online.attention import AttentionWeighted
from wuglab.learners.online.compiled import drive, never_full, softmax2
from wuglab.learners.online.distance import FAR, FORGOTTEN, Distance, add_falls, distance_to
from wuglab.learners.online.self_training import share
from wuglab.learners.sweep import sweep


class Memory(NamedTuple):
    unlabeled_weight: Number
    hard: bool
    retention: Number  # of the items behind a mean, from one trial to the next
    fades: bool
    prior_count: Number  # 0 without prior knowledge
    prior_means: Numbers  # (categories, features)
    distance: Distance
    means: Numbers  # (categories, features)
    mass: Numbers  # (categories): the items behind each mean
    seen: Numbers  # (categories): 1 once the category has a mean


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    for category in range(len(memory.mass)):
        memory.mass[category] = memory.prior_count
        memory.seen[category] = memory.prior_count > 0.0
        for feature in range(memory.means.shape[1]):
            memory.means[category, feature] = memory.prior_means[category, feature]


@inlined
def _predict(memory: Memory, item: Floats, belief: Numbers, _meeting: Any = None) -> Number:
    for category in range(len(belief)):
        own = distance_to(memory.means[category], item, memory.distance)
        belief[category] = -where(memory.seen[category] > 0.0, own, FAR)
    density = softmax2(belief)
    return where(density > -FAR, density, math.nan)


@inlined
def _learn(memory: Memory, item: Floats, label: int, belief: Numbers) -> None:
    every = label < 0 or memory.fades
    first, end = (0, len(belief)) if every else (label, label + 1)
    for category in range(np.uint64(first), np.uint64(end)):
        weight = share(category, label, belief, memory.unlabeled_weight, memory.hard)
        before = memory.mass[category] * memory.retention
        before = where(before > FORGOTTEN, before, 0.0)
        memory.mass[category] = before + weight
        memory.seen[category] = where(weight > 0.0, 1.0, memory.seen[category])
        rate = where(weight > 0.0, weight / (before + weight), 0.0)
        for feature in range(len(item)):
            mean = memory.means[category, feature]
            moved = mean + rate * (item[feature] - mean)
            memory.means[category, feature] = where(rate == 1.0, item[feature], moved)


@inlined
def _predict_with_falls(memory: Memory, item: Floats, row: Floats) -> float:
    categories = len(memory.mass)
    for place in range(categories, len(row)):
        row[place] = 0.0
    for category in range(categories):
        if memory.seen[category]:
            falls = row[categories + category * len(item) :]
            add_falls(memory.means[category], item, memory.distance, 1.0, falls)
    return float(_predict(memory, item, row[:categories]))


@inlined
def _learn_from_row(memory: Memory, item: Floats, label: int, row: Floats) -> None:
    _learn(memory, item, label, row[: len(memory.mass)])


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, never_full, _predict, _learn, memory, batch)


@kernel
def _sweep(plan: Memory, scoring: Any, job: Any) -> None:
    sweep(_reset, _predict, _learn, plan, scoring, job)


@kernel
def _differentiate(memory: Memory, batch: Any) -> int:
    return drive(_reset, never_full, _predict_with_falls, _learn_from_row, memory, batch)


class MPM(AttentionWeighted):
    """Minda and Smith's prototype model: the GCM's similarity, to each category's mean.

    >>> MPM(sensitivity=1).run([0, 2, 4, 3], ["a", "a", "b", None])[-1].round(3)
    array([0.269, 0.731])
    """

    name = "mpm"
    advance = _advance
    sweep = _sweep
    differentiate = _differentiate

    def stands_in_for(self) -> dict[str, tuple[str, ...]]:
        return {"determinism": ("sensitivity",)}

    def lay_out(self, layout: Layout) -> Memory:
        shape = len(layout.space.categories), len(layout.space.features)
        retention, knows = self.retention(layout), layout.has("category_means")
        return Memory(
            layout.parameter("unlabeled_weight"),
            self.self_label == "hard",
            layout.setting(np.ones(1) if retention is None else retention),
            retention is not None,
            layout.setting(layout.values("prior_count") if knows else np.zeros(1)),
            layout.setting(layout.values("category_means") if knows else np.zeros((1, *shape))),
            self.distance(layout),
            layout.array(*shape),
            layout.array(shape[0]),
            layout.array(shape[0]),
        )
