"""The no-learning baseline: one fixed logistic curve."""

import math
from typing import Any, NamedTuple

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.online.compiled import (
    CompiledModel,
    drive,
    never_full,
    require_ordered_features,
    softmax2,
)
from wuglab.learners.parameters import parameter
from wuglab.learners.vector_math import LOG2_E


class Memory(NamedTuple):
    middle: Floats  # (features)
    slopes: Floats  # (categories - 1, features)
    offsets: Floats  # (categories - 1)


@inlined
def no_reset(_memory: Any, _seed: int) -> None:
    pass


@inlined
def no_learning(_memory: Any, _item: Floats, _label: int, _belief: Floats) -> None:
    pass


@inlined
def linear_scores(memory: Any, item: Floats, scores: Floats, unit: float) -> None:
    """Each category's lead over the first. A missing value counts as the middle."""
    scores[0] = 0.0
    for contrast, lead in enumerate(memory.offsets):
        for feature, value in enumerate(item):
            if value == value:
                lead += memory.slopes[contrast, feature] * (value - memory.middle[feature])
        scores[contrast + 1] = unit * lead


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    linear_scores(memory, item, belief, LOG2_E)
    softmax2(belief)
    return math.nan


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(no_reset, never_full, _predict, no_learning, memory, batch)


class Unchanging(CompiledModel):
    takes_missing_values = True
    learns_from_unlabeled = False

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(("category_means", "unlabeled"), "in a model that learns nothing")

    def stands_in_for(self) -> tuple[str, ...]:
        return ("determinism", "bias")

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

    def allocate(self, space: Space, trials: int) -> Memory:
        return Memory(space.middle, self.array("slopes", space), self.array("offsets", space))
