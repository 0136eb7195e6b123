"""The generalized context model: Nosofsky 1986."""

from typing import Any, ClassVar

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.layout import Layout
from wuglab.learners.online import summed_similarity as steps
from wuglab.learners.online.attention import AttentionWeighted
from wuglab.learners.online.compiled import drive, whole_blocks
from wuglab.learners.online.distance import add_falls, fall_by_term, term
from wuglab.learners.online.summed_similarity import Memory, Prior, SummedSimilarity
from wuglab.learners.parameters import parameter


@inlined
def _predict_with_falls(memory: Memory, item: Floats, row: Floats) -> float:
    """Each exemplar counts by its share of the category's evidence."""
    categories, distance, pull = len(memory.weights), memory.distance, memory.spare
    belief, scanned = row[:categories], whole_blocks(memory.counters[steps.STORED], memory.block)
    total, noise, nearest = steps.evidence(memory, item, belief, None)
    steps.add_terms(distance, item, memory.exemplars, scanned, pull[0])
    for place in range(scanned):
        pull[0, place] = fall_by_term(pull[0, place], distance.root, distance.outer)
    for category in range(categories):
        falls, own = row[categories + category * len(item) :], belief[category] + noise
        inverse = 1.0 / own if own > 1e-300 else 0.0
        for place in range(scanned):
            counts = memory.similarity[place] * memory.weights[category, place]
            pull[1, place] = pull[0, place] * (counts * inverse)
        for feature in range(len(item)):
            value, weight, fall = item[feature], distance.weights[feature], 0.0
            for place in range(scanned):
                gap = memory.exemplars[feature, place] - value
                fall += pull[1, place] * term(gap, weight, distance.squares, distance.metric)
            falls[feature] = fall
        _add_prior_falls(memory.prior, category, item, nearest, inverse, falls)
    steps.to_beliefs(total, noise, belief)
    return 0.0


@inlined
def _add_prior_falls(
    prior: Prior | None, category: int, item: Floats, nearest: float, inverse: float, falls: Floats
) -> None:
    if prior is not None:
        part = inverse * steps.prior_similarity(prior, category, nearest)
        add_falls(prior.points[category], item, prior.distance, part, falls)


@inlined
def _learn_from_row(memory: Memory, item: Floats, label: int, row: Floats) -> None:
    steps.learn(memory, item, label, row[: len(memory.weights)])


@kernel
def _differentiate(memory: Memory, batch: Any) -> int:
    return drive(steps.reset, steps.is_full, _predict_with_falls, _learn_from_row, memory, batch)


class GCM(AttentionWeighted, SummedSimilarity):
    """Nosofsky's generalized context model: summed similarity to exemplars, with attention.

    >>> x, labels = [[0, 0], [1, 1], [0, 1]], ["a", "b", None]
    >>> GCM(sensitivity=2, attention=[0.8, 0.2], noise=0).run(x, labels)[-1].round(3)
    array([0.769, 0.231])
    """

    name = "gcm"
    values_for_counts: ClassVar = {"noise": 0}
    differentiate = _differentiate

    noise: float = parameter(
        1.0,
        "B: background noise, added to each category's summed similarity",
        search=(0.0001, 1000),
        log=True,
        allowed=(0, 1e100),
    )

    def lay_out(self, layout: Layout) -> Memory:
        distance, knows = self.distance(layout), layout.has("category_means")
        prior = self.prior(layout, distance, np.zeros(1)) if knows else None
        return self.memory(layout, distance, prior, layout.values("noise"), self.retention(layout))
