"""The one loop behind every built-in learner: whole data sets, single steps and probes."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import FROZEN, UNLABELED, Flags, Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.jit import inlined, template
from wuglab.learners.lanes import Number, Numbers, where
from wuglab.learners.model import UNWANTED, Learner, Model
from wuglab.learners.vector_math import LN_2, exp2, log2

_KEEP_STATE = -1  # in place of a seed: carry on from what has been learned

_STEPS = ("init", "predict", "learn", "log_density")
_WHOLE_RUNS = ("beliefs", "carry_on", "many_beliefs", "many_likelihoods", "attention_slopes")

Batch = tuple[Floats, Integers, Integers, Integers, int, bool, Floats, Floats]


@template
def drive(
    reset: Callable[..., None],
    is_full: Callable[..., bool],
    predict: Callable[..., float],
    learn: Callable[..., None],
    memory: Any,
    batch: Batch,
) -> int:
    """Returns the trial at which memory ran out, or the number of trials.

    `predict` returns the item's base-2 log density, up to a constant for that state, or NaN.
    `learn` always follows `predict` on the same item, and may use its intermediate results.
    """
    items, labels, starts, seeds, resume, ignore_unlabeled, beliefs, densities = batch
    for person in range(len(seeds)):
        if starts[person] >= resume and seeds[person] != _KEEP_STATE:
            reset(memory, seeds[person])
        for signed_trial in range(max(starts[person], resume), starts[person + 1]):
            trial = np.uint64(signed_trial)  # spares the checks for a negative index
            item, belief, label = items[trial], beliefs[trial], labels[trial]
            teaches = label != FROZEN and not (ignore_unlabeled and label == UNLABELED)
            if teaches and is_full(memory):
                return signed_trial
            density = predict(memory, item, belief)
            if len(densities):
                densities[trial] = LN_2 * density
            if teaches:
                learn(memory, item, label, belief)
    return len(items)


@inlined
def never_full(_memory: Any) -> bool:
    return False


@inlined
def whole_blocks(count: int, block: int) -> int:
    """`count`, rounded up to a multiple of a power of two."""
    return (count + block - 1) & -block


@inlined
def pair_of(pair: int, categories: int) -> tuple[int, int]:
    """Sums for two categories at a time wait less on their own last steps. A last one doubles."""
    first = 2 * pair
    return first, first + 1 if first + 1 < categories else first


@inlined
def softmax2(scores: Numbers) -> Number:
    """Turns base-2 log scores into probabilities, in place. Returns the log of their sum."""
    best, total = scores[0], 0.0
    if len(scores) == 2:  # one exponential is enough
        lead = scores[1] - best
        odds = where(lead == lead, exp2(-abs(lead)), lead)
        best, total = where(lead > 0.0, scores[1], best), 1.0 + odds
        scores[0], scores[1] = where(lead > 0.0, odds, 1.0), where(lead > 0.0, 1.0, odds)
    else:
        for category in range(1, len(scores)):
            best = where(scores[category] > best, scores[category], best)
        for category in range(len(scores)):
            scores[category] = exp2(scores[category] - best)
            total += scores[category]
    inverse = 1.0 / total
    for category in range(len(scores)):
        scores[category] *= inverse
    return best + log2(total)


class State(NamedTuple):
    space: Space
    memory: Any
    history: Any = None


def _is_built_in(definition: Any) -> bool:
    return str(getattr(definition, "__module__", "")).startswith("wuglab.learners.")


def label_code(state: State, label: Any) -> int:
    if label is None:
        return UNLABELED
    if not isinstance(label, Real) or label not in range(len(state.space.categories)):
        raise InputError(f"A label here is a category's position or None, not {label!r}.")
    return int(float(label))


def checked_item(space: Space, x: Any) -> Floats:
    """As a table of one row. Kernels use a level's position as an index, and check nothing."""
    try:
        item = np.array(x, dtype=np.float64).reshape(1, -1)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"An item here is a number for each feature, not {x!r}.") from None
    if item.size != len(space.features):
        raise InputError(f"An item needs {len(space.features)} values, not {item.size}.")
    for value, (name, _, _, levels) in zip(item[0].tolist(), space.features, strict=True):
        if levels and value == value and value not in range(len(levels)):
            raise InputError(
                f"Feature '{name}' is {value:g}. It is discrete, so give a level's position, from "
                f"0 to {len(levels) - 1}, or use model.start(space), which takes the levels' names."
            )
        if abs(value) > limits.FEATURE_MAGNITUDE:
            raise InputError(
                f"Feature '{name}' is {value:g}. Items must be finite, within "
                f"{limits.FEATURE_MAGNITUDE:g} of zero."
            )
    return item


class CompiledModel(Model):
    """A model whose three methods are compiled. Its `learn` leaves the old state usable."""

    reads_category_means = True
    #: A cached wrapper that hands the model's own four steps to `drive`.
    advance: ClassVar[Callable[..., int]]

    #: The methods of one trial that a user's subclass has replaced.
    replaced: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        """The kernels know only the built-in's steps. A subclass with its own is run by those."""
        super().__init_subclass__()
        ours = next(base for base in cls.__mro__ if _is_built_in(base))
        cls.replaced = tuple(
            name for name in (*_STEPS, "beliefs") if getattr(cls, name) is not getattr(ours, name)
        )
        for name in _WHOLE_RUNS if cls.replaced else ():
            if _is_built_in(getattr(cls, name)):
                setattr(cls, name, getattr(Model, name))

    def allocate(self, space: Space, trials: int) -> Any:
        """A tuple of settings and arrays, with a first guess at the room that `trials` need."""
        raise NotImplementedError

    def enlarge(self, memory: Any) -> Any:
        """The same contents with more room."""
        raise NotImplementedError

    def init(self, space: Space, seed: int = 0) -> State:
        self.require_values()
        self.check_space(space)
        space = self.own_space(space)
        nothing = np.empty((0, len(space.features)))
        sequence = Sequences(space, nothing, np.empty(0, np.int64), np.zeros(2, np.int64))
        return State(space, self.drive_over(self.allocate(space, 8), sequence, np.array([seed]))[0])

    def predict(self, state: State, x: Floats) -> Floats:
        return self.step(state, x, FROZEN)[1][0]

    def learn(self, state: State, x: Floats, label: int | None) -> State:
        return state._replace(memory=self.step(state, x, label_code(state, label))[0])

    def log_density(self, state: State, x: Floats) -> float:
        density = np.empty(1)
        self.step(state, x, FROZEN, density)
        return float(density[0])

    def step(
        self, state: State, x: Floats, label: int, density: Floats = UNWANTED
    ) -> tuple[Any, Floats]:
        """One trial, on a copy of the memory."""
        item = checked_item(state.space, x)
        self.require_complete(item, lambda _: "The item")
        return self._from(state, item, np.array([label]), density)

    def carry_on(
        self, learner: Learner, items: Floats, labels: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        memory, beliefs = self._from(learner.state, items, labels, densities)
        if (labels != FROZEN).any():
            learner.state = State(learner.space, memory)
        return beliefs

    def _from(
        self, state: State, items: Floats, labels: Integers, densities: Floats
    ) -> tuple[Any, Floats]:
        memory = _copied(state.memory)
        sequence = Sequences(state.space, items, labels, np.array([0, len(items)]))
        return self.drive_over(memory, sequence, np.array([_KEEP_STATE]), densities)

    def beliefs(
        self, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        self.check_space(sequences.space)
        typical_length = len(sequences.items) // len(seeds)
        memory = self.allocate(self.own_space(sequences.space), typical_length)
        longer, own = after_means(self, sequences)
        if own is None:
            return self.finite(self.drive_over(memory, sequences, seeds, densities)[1])
        all_densities = np.empty(len(own))
        beliefs = self.drive_over(memory, longer, seeds, all_densities)[1]
        densities[:] = all_densities[own][: len(densities)]
        return self.finite(beliefs[own])

    def finite(self, results: Floats) -> Floats:
        if math.isnan(results.sum()):
            raise InputError(f"{self!r} overflows on these items. Give values in the data's units.")
        return results

    def drive_over(
        self, memory: Any, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
    ) -> tuple[Any, Floats]:
        beliefs = np.empty((len(sequences.items), len(sequences.space.categories)))
        return self.fill(beliefs, type(self).advance, memory, sequences, seeds, densities), beliefs

    def fill(
        self,
        rows: Floats,
        advance: Callable[..., int],
        memory: Any,
        sequences: Sequences,
        seeds: Integers,
        densities: Floats = UNWANTED,
    ) -> Any:
        """Runs a wrapper of `drive` to the end, and returns the memory, which may have grown."""
        (_, items, labels, starts), ignore, done = sequences, self.unlabeled == "ignore", 0
        while True:
            done = advance(memory, (items, labels, starts, seeds, done, ignore, rows, densities))
            if done == len(items):
                return memory
            memory = self.enlarge(memory)


def _copied(memory: Any) -> Any:
    if isinstance(memory, tuple):
        parts = map(_copied, memory)
        return memory._make(parts) if hasattr(memory, "_make") else tuple(parts)
    return memory.copy() if isinstance(memory, np.ndarray) else memory


def after_means(model: Model, sequences: Sequences) -> tuple[Sequences, Flags | None]:
    """The sequences with any prior knowledge shown first, and then which rows are their own."""
    if model.category_means is None or model.reads_category_means:
        return sequences, None
    space, items, labels, starts = sequences
    (means, named), people = model.shown_first(space), len(starts) - 1
    places = starts[:-1].repeat(len(means))
    longer = Sequences(
        space,
        np.insert(items, places, np.tile(means, (people, 1)), axis=0),
        np.insert(labels, places, np.tile(named, people)),
        starts + len(means) * np.arange(people + 1),
    )
    return longer, np.insert(np.ones(len(items), dtype=bool), places, False)


def widened(array: Any, columns: int) -> Any:
    """A copy with more room on the last axis, filled with zeros."""
    wider = np.zeros((*array.shape[:-1], columns), array.dtype)
    wider[..., : array.shape[-1]] = array
    return wider


def require_ordered_features(model: Model, space: Space) -> None:
    """Two levels can be read as 0 and 1; more have no distances between them."""
    for feature in space.features:
        if len(feature.levels) > 2:
            raise InputError(
                f"{model.name} needs distances between items, and discrete feature "
                f"'{feature.name}' has {len(feature.levels)} unordered levels. Code it as one "
                "0/1 column for each level, or use the rational model."
            )
