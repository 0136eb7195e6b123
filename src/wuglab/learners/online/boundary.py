"""Decision bounds with Gaussian noise (Ashby and Gott 1988), and guessing."""

import math
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.space import Space
from wuglab.errors import InputError, listed, suggestion
from wuglab.learners import lane_functions  # noqa: F401 (erfc for lanes)
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.lanes import Number, Numbers, where
from wuglab.learners.layout import Layout
from wuglab.learners.online.compiled import drive, never_full
from wuglab.learners.online.static import Unchanging, linear_scores
from wuglab.learners.parameters import parameter
from wuglab.learners.sweep import no_learning, no_reset, sweep
from wuglab.learners.vector_math import LOG2_E, exp2

_FORMS = ("linear", "one_dimensional", "conjunctive", "guessing")
_LINEAR, _ONE_DIMENSIONAL, _CONJUNCTIVE, _GUESSING = range(4)
_USED = {
    "linear": ("features", "slopes", "offsets"),
    "one_dimensional": ("features", "slopes", "criteria"),
    "conjunctive": ("features", "slopes", "criteria", "inside"),
    "guessing": (),
}
# Of the winning score, in standard deviations from the highest mean.
_LEVELS = np.arange(-9, 7, 0.3)
_ROOT_2 = math.sqrt(2)


class Memory(NamedTuple):
    form: int
    inside: int
    middle: Floats  # (features)
    used: Integers  # the features that a rule looks at
    slopes: Numbers  # (categories - 1, features) if linear, or else (1, used)
    offsets: Numbers  # (categories - 1) if linear, or else the criteria
    scores: Numbers  # (categories)
    below: Numbers  # (categories)


@inlined
def _normal_below(z: Number) -> Number:
    return 0.5 * math.erfc(z * (-1 / _ROOT_2))


@inlined
def _highest_with_noise(scores: Numbers, below: Numbers, belief: Numbers) -> None:
    """Each score has independent noise, of which any difference has variance 1."""
    if len(scores) == 2:
        unlikely = _normal_below(-abs(scores[1]))
        belief[0] = where(scores[1] > 0.0, unlikely, 1.0 - unlikely)
        belief[1] = where(scores[1] > 0.0, 1.0 - unlikely, unlikely)
        return
    best = total = 0.0
    for category in range(len(scores)):
        best, belief[category] = max(best, scores[category]), 0.0
    for level in _LEVELS:
        all_below = 1.0
        for category in range(len(scores)):
            below[category] = _normal_below(level + _ROOT_2 * (best - scores[category]))
            all_below *= below[category]
        for category in range(len(scores)):
            z = level + _ROOT_2 * (best - scores[category])
            belief[category] += exp2(-LOG2_E / 2 * z * z) * all_below / below[category]
    for category in range(len(scores)):
        total += belief[category]
    for category in range(len(scores)):
        belief[category] /= total


@inlined
def _between_criteria(memory: Memory, value: float, belief: Numbers) -> None:
    """The criteria are in the order in which the slope crosses them."""
    slope, last = memory.slopes[0, 0], len(belief) - 1
    start, before = -math.inf, 0.0
    for category in range(len(belief)):
        # Each tail is the smaller one, so that it keeps its digits.
        end = slope * (memory.offsets[category] - value) if category < last else math.inf
        tail = _normal_below(-abs(end)) if category < last else 0.0
        inner = where(end > 0.0, 1.0 - tail, tail) - before
        belief[category] = max(where(start > 0.0, before - tail, inner), 0.0)
        start, before = end, tail


@inlined
def _value(memory: Memory, item: Floats, place: int) -> float:
    value: float = item[memory.used[place]]
    return value if value == value else memory.middle[memory.used[place]]


@inlined
def _predict(memory: Memory, item: Floats, belief: Numbers, _meeting: Any = None) -> float:
    if memory.form == _LINEAR:
        linear_scores(memory, item, memory.scores, 1.0)
        _highest_with_noise(memory.scores, memory.below, belief)
    elif memory.form == _ONE_DIMENSIONAL:
        _between_criteria(memory, _value(memory, item, 0), belief)
    else:
        inside = 1.0 if memory.form == _CONJUNCTIVE else 1 / len(belief)
        for place in range(len(memory.used)):
            beyond = _value(memory, item, place) - memory.offsets[place]
            inside *= _normal_below(memory.slopes[0, place] * beyond)
        for category in range(len(belief)):
            others = (1.0 - inside) / (len(belief) - 1)
            belief[category] = inside if category == memory.inside else others
    return math.nan


@kernel
def _advance(memory: Memory, batch: Any) -> int:
    return drive(no_reset, never_full, _predict, no_learning, memory, batch)


@kernel
def _sweep(plan: Memory, scoring: Any, job: Any) -> None:
    sweep(no_reset, _predict, no_learning, plan, scoring, job)


class Boundary(Unchanging):
    """A fixed decision bound with Gaussian noise: a line, a rule on one feature, or a conjunction.

    >>> rule = Boundary(form="one_dimensional", criteria=5, slopes=0.5)
    >>> rule.run([3, 5, 9], ["a", None, "b"]).round(3)
    array([[0.841, 0.159],
           [0.5  , 0.5  ],
           [0.023, 0.977]])
    """

    name = "boundary"
    published_for_one_person = True
    advance = _advance
    sweep = _sweep

    form: str = parameter("linear", "the bound's shape", choices=_FORMS)
    features: Any = parameter((), "the features that it looks at; by default all")
    slopes: Any = parameter(
        0.0,
        "one over the noise's standard deviation; the sign says which side is which",
        search=(-300, 300),
        log=True,
        unit="slope",
        per="contrast",
    )
    offsets: Any = parameter(
        0.0,
        "a linear bound's distance from the middle of the range, in standard deviations",
        search=(-150, 150),
        log=True,
        per="contrast",
    )
    criteria: Any = parameter(
        0.5, "where a rule cuts each feature", search=(-0.1, 1.1), unit="position", per="contrast"
    )
    inside: Any = parameter("", "the category of the conjunction; by default the last")

    def redeclared(self) -> dict[str, dict[str, Any]]:
        named = self.features if isinstance(self.features, tuple | list) else [self.features]
        own = {"features": tuple(map(str, named))}
        if len(set(named)) < len(named):
            raise InputError(f"boundary: features names one twice: {listed(named)}.")
        return {
            "slopes": own | ({} if self.form == "linear" else {"per": "model"}),
            "criteria": own | ({"per": "model"} if self.form == "conjunctive" else {}),
        }

    def unused(self) -> dict[str, str]:
        names = {name for used in _USED.values() for name in used} - {*_USED[self.form]}
        if self.form == "guessing" and self.given.get("bias") is None:
            names.add("lapse")
        return super().unused() | dict.fromkeys(sorted(names), f"with form={self.form}")

    def stands_in_for(self) -> dict[str, tuple[str, ...]]:
        return {"determinism": ()} if self.form == "guessing" else super().stands_in_for()

    def check_space(self, space: Space) -> None:
        own = self.parameters["slopes"].within(space)
        if self.form != "guessing":
            super().check_space(own)
        if self.form == "one_dimensional" and len(own.features) > 1:
            raise InputError(
                f"boundary: a one-dimensional rule needs one feature of {listed(space.names)}, as "
                f"in boundary(form=one_dimensional, features={space.names[0]}). "
                "Give a model for each."
            )

    def lay_out(self, layout: Layout) -> Memory:
        space = layout.space
        names = [] if self.form == "guessing" else self.parameters["slopes"].within(space).names
        used = np.array([space.names.index(name) for name in names], np.int64)
        slopes = layout.values("slopes")
        if self.form == "linear":
            offsets, given = layout.values("offsets"), slopes
            slopes = np.zeros((*given.shape[:2], len(space.features)))
            slopes[..., used] = given
        else:
            criteria = layout.values("criteria")
            slopes, offsets = slopes[:, None], criteria.reshape(len(criteria), -1)
        if self.form == "one_dimensional":
            rising = np.sort(offsets, axis=1)
            offsets = np.where(slopes[:, 0, :1] < 0, rising[:, ::-1], rising)
        return Memory(
            _FORMS.index(self.form),
            self._inside(space),
            space.middle,
            used,
            layout.setting(slopes),
            layout.setting(offsets),
            layout.array(len(space.categories)),
            layout.array(len(space.categories)),
        )

    def _inside(self, space: Space) -> int:
        if self.inside == "":
            return len(space.categories) - 1
        for place, category in enumerate(space.categories):
            if category == self.inside or str(category).casefold() == str(self.inside).casefold():
                return place
        hint = suggestion(self.inside, space.categories)
        raise InputError(f"boundary: inside={self.inside} is not a category. {hint}")
