"""The no-learning baseline: one fixed logistic curve."""

import math
from typing import Any, NamedTuple

from wuglab.data.arrays import Floats
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.lanes import Numbers
from wuglab.learners.layout import Layout
from wuglab.learners.online.compiled import drive, never_full, require_ordered_features, softmax2
from wuglab.learners.online.side_by_side import Needs, SideBySideModel
from wuglab.learners.parameters import parameter
from wuglab.learners.repeats import repeats
from wuglab.learners.sweep import no_learning, no_reset, sweep
from wuglab.learners.vector_math import LOG2_E

_MOST_KEPT = 32_768  # beliefs in one category about one item; more would not stay in the cache


class Memory(NamedTuple):
    middle: Floats  # (features)
    slopes: Numbers  # (categories - 1, features)
    offsets: Numbers  # (categories - 1)


@inlined
def linear_scores(memory: Any, item: Floats, scores: Numbers, unit: float) -> None:
    """Each category's lead over the first. A missing value counts as the middle."""
    scores[0] = 0.0
    for contrast in range(len(memory.offsets)):
        lead = memory.offsets[contrast]
        for feature in range(len(item)):
            gap = item[feature] - memory.middle[feature]
            lead += memory.slopes[contrast, feature] * (gap if gap == gap else 0.0)
        scores[contrast + 1] = unit * lead


@inlined
def _predict(memory: Memory, item: Floats, belief: Numbers, _meeting: Any = None) -> float:
    linear_scores(memory, item, belief, LOG2_E)
    softmax2(belief)
    return math.nan


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(no_reset, never_full, _predict, no_learning, memory, batch)


@kernel
def _sweep(plan: Memory, scoring: Any, job: Any) -> None:
    sweep(no_reset, _predict, no_learning, plan, scoring, job)


class Unchanging(SideBySideModel):
    takes_missing_values = True
    learns_from_unlabeled = False
    learns = False

    def needs(self, sequences: Sequences) -> Needs:
        """An item that comes again gets the same beliefs."""
        items = repeats(sequences, 0).overall
        few = items.distinct * len(sequences.space.categories) <= _MOST_KEPT
        return Needs(0, items) if few and 2 * items.distinct <= len(sequences.items) else Needs()

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(("category_means", "unlabeled"), "in a model that learns nothing")

    def stands_in_for(self) -> dict[str, tuple[str, ...]]:
        return {"determinism": ("slopes",), "bias": ("offsets", "criteria")}

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)


class Static(Unchanging):
    """Learns nothing: log odds against the first category are linear in the features.

    >>> Static(slopes=2).run([-1, 0, 1], ["a", None, "b"]).round(3)
    array([[0.881, 0.119],
           [0.5  , 0.5  ],
           [0.119, 0.881]])
    """

    name = "static"
    advance = _advance
    sweep = _sweep

    slopes: Any = parameter(
        0.0,
        "change in log odds for one unit of a feature",
        search=(-500, 500),
        log=True,
        unit="slope",
        per="contrast",
    )
    offsets: Any = parameter(
        0.0, "log odds at the middle of the range", search=(-250, 250), log=True, per="contrast"
    )

    def lay_out(self, layout: Layout) -> Memory:
        return Memory(layout.space.middle, layout.parameter("slopes"), layout.parameter("offsets"))
