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
def _reset(_memory: Memory, _seed: int) -> None:
    pass


@inlined
def _predict(memory: Memory, item: Floats, belief: Floats) -> float:
    belief[0] = 0.0
    for contrast, log_odds in enumerate(memory.offsets):
        for feature, value in enumerate(item):
            if value == value:
                log_odds += memory.slopes[contrast, feature] * (value - memory.middle[feature])
        belief[contrast + 1] = LOG2_E * log_odds
    softmax2(belief)
    return math.nan


@inlined
def _learn(_memory: Memory, _item: Floats, _label: int, _belief: Floats) -> None:
    pass


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(_reset, never_full, _predict, _learn, memory, batch)


class Static(CompiledModel):
    """Learns nothing: log odds against the first category are linear in the features.

    >>> Static(slopes=2).run([-1, 0, 1], ["a", None, "b"]).round(3)
    array([[0.881, 0.119],
           [0.5  , 0.5  ],
           [0.119, 0.881]])
    """

    name = "static"
    advance = _advance
    takes_missing_values = True
    learns_from_unlabeled = False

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

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(("category_means", "unlabeled"), "in a model that learns nothing")

    def check_space(self, space: Space) -> None:
        require_ordered_features(self, space)

    def allocate(self, space: Space, trials: int) -> Memory:
        return Memory(space.middle, self.array("slopes", space), self.array("offsets", space))
