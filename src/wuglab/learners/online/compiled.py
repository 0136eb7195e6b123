"""The one loop behind every built-in learner: whole data sets, single steps and probes."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wuglab.data.arrays import FROZEN, UNLABELED, Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.jit import inlined, template
from wuglab.learners.model import UNWANTED, Learner, Model
from wuglab.learners.vector_math import LN_2, exp2, log2

_KEEP_STATE = -1  # in place of a seed: carry on from what has been learned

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
def softmax2(scores: Floats) -> float:
    """Turns base-2 log scores into probabilities, in place. Returns the log of their sum."""
    best, total = scores[0], 0.0
    for score in scores:
        best = max(best, score)
    for category in range(len(scores)):
        scores[category] = exp2(scores[category] - best)
        total += scores[category]
    for category in range(len(scores)):
        scores[category] /= total
    return best + log2(total)


class State(NamedTuple):
    space: Space
    memory: Any
    history: Any = None


class CompiledModel(Model):
    """A model whose three methods are compiled. Its `learn` leaves the old state usable."""

    reads_category_means = True
    #: A cached wrapper that hands the model's own four steps to `drive`.
    advance: ClassVar[Callable[..., int]]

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
        if label is not None and label not in range(len(state.space.categories)):
            raise InputError(f"learn takes a category's position or None, not {label!r}.")
        memory = self.step(state, x, UNLABELED if label is None else int(label))[0]
        return state._replace(memory=memory)

    def log_density(self, state: State, x: Floats) -> float:
        density = np.empty(1)
        self.step(state, x, FROZEN, density)
        return float(density[0])

    def step(
        self, state: State, x: Floats, label: int, density: Floats = UNWANTED
    ) -> tuple[Any, Floats]:
        """One trial, on a copy of the memory."""
        item = np.array(x, dtype=np.float64).reshape(1, -1)
        if item.size != len(state.space.features):
            raise InputError(f"An item needs {len(state.space.features)} values, not {item.size}.")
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
        memory = state.memory._make(
            part.copy() if isinstance(part, np.ndarray) else part for part in state.memory
        )
        sequence = Sequences(state.space, items, labels, np.array([0, len(items)]))
        return self.drive_over(memory, sequence, np.array([_KEEP_STATE]), densities)

    def beliefs(
        self, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        self.check_space(sequences.space)
        typical_length = len(sequences.items) // len(seeds)
        memory = self.allocate(self.own_space(sequences.space), typical_length)
        if self.category_means is None or self.reads_category_means:
            beliefs = self.drive_over(memory, sequences, seeds, densities)[1]
        else:
            beliefs = self._drive_after_means(memory, sequences, seeds, densities)
        if math.isnan(beliefs.sum()):
            raise InputError(f"{self!r} overflows on these items. Give values in the data's units.")
        return beliefs

    def _drive_after_means(
        self, memory: Any, sequences: Sequences, seeds: Integers, densities: Floats
    ) -> Floats:
        space, items, labels, starts = sequences
        (means, named), people = self.shown_first(space), len(seeds)
        places = starts[:-1].repeat(len(means))
        longer = Sequences(
            space,
            np.insert(items, places, np.tile(means, (people, 1)), axis=0),
            np.insert(labels, places, np.tile(named, people)),
            starts + len(means) * np.arange(people + 1),
        )
        own = np.insert(np.ones(len(items), dtype=bool), places, False)
        all_densities = np.empty(len(own))
        beliefs = self.drive_over(memory, longer, seeds, all_densities)[1]
        densities[:] = all_densities[own][: len(densities)]
        return beliefs[own]

    def drive_over(
        self, memory: Any, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
    ) -> tuple[Any, Floats]:
        space, items, labels, starts = sequences
        beliefs = np.empty((len(items), len(space.categories)))
        advance, ignore, done = type(self).advance, self.unlabeled == "ignore", 0
        while True:
            done = advance(memory, (items, labels, starts, seeds, done, ignore, beliefs, densities))
            if done == len(items):
                return memory, beliefs
            memory = self.enlarge(memory)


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
