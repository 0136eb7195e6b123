"""The contract that every trial-by-trial model meets."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from wuglab.data.arrays import FROZEN, NO_RESPONSE, UNLABELED, Floats, Integers
from wuglab.data.seeds import checked_seed
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.data.trial_records import previous_responses
from wuglab.errors import InputError, users_code
from wuglab.learners.base import RESPONSE_PARAMETERS, Parameterised
from wuglab.learners.inputs import label_codes, one_sequence, response_codes
from wuglab.learners.layout import SideBySide
from wuglab.learners.parameters import as_tuples, parameter
from wuglab.learners.response import ResponseRule
from wuglab.learners.sweep import Responses, likelihoods_of_run

UNWANTED = np.empty(0)

# At least one parameter, each in the data's units and with the shape (values, *its own shape).
Values = Mapping[str, Floats]


def count_of(values: Values) -> int:
    return len(next(iter(values.values())))


def varies(values: Values) -> bool:
    """Whether any of the learner's own parameters differs between the values."""
    return any(
        (own[1:] != own[:1]).any()
        for name, own in values.items()
        if name not in RESPONSE_PARAMETERS
    )


class Model(Parameterised):
    """Frozen parameters and three methods. What has been learned lives in a separate state.

    >>> class Counter(Model):
    ...     '''Expects each category as often as it has been shown.'''
    ...     head_start: float = parameter(1.0, search=(0.01, 100), log=True)
    ...     def init(self, space, seed):
    ...         return np.full(len(space.categories), self.head_start)
    ...     def predict(self, state, x):
    ...         return state / state.sum()
    ...     def learn(self, state, x, label):
    ...         if label is not None:
    ...             state[label] += 1
    ...         return state
    >>> Counter(head_start=0.5).run([1, 2, 3], ["a", None, "b"])
    array([[0.5 , 0.5 ],
           [0.75, 0.25],
           [0.75, 0.25]])
    """

    unlabeled: str = parameter(
        "learn", "whether unlabeled trials teach anything", choices=("learn", "ignore")
    )
    range_from: str = parameter(
        "taught",
        "the items that set a range which nobody declared: all that teach, or only the labeled",
        choices=("taught", "labeled"),
    )
    repetition: float = parameter(
        0.0,
        "log odds added to the person's previous response",
        search=(-8, 8),
        fit=False,
        allowed=(-100, 100),
    )
    category_means: Any = parameter(
        None,
        "prior knowledge: where each category is expected before the first trial",
        search=(-0.5, 1.5),
        fit=False,
        unit="position",
        per="category",
    )

    def init(self, space: Space, seed: int) -> Any:
        """The state before the first trial. Any randomness must come from `seed`."""
        raise InputError(f"{self.name} needs the method init(self, space, seed).")

    def predict(self, state: Any, x: Floats) -> Any:
        """One probability for each category, before the response rule. The state stays as it is."""
        raise InputError(f"{self.name} needs the method predict(self, state, x).")

    def learn(self, state: Any, x: Floats, label: int | None) -> Any:
        """The state after item `x`. `label` is the shown category's position, or None."""
        raise InputError(f"{self.name} needs the method learn(self, state, x, label).")

    def log_density(self, state: Any, x: Floats) -> float:
        """Optional: how expected an item is, up to a constant. It sets "most typical" sliders."""
        return np.nan

    #: If False, prior knowledge is given by showing each category's mean once, labeled.
    reads_category_means: ClassVar[bool] = False

    #: If True, a fit to one person adds nothing to the parameters that the field fits.
    published_for_one_person: ClassVar[bool] = False
    #: Values that it takes when it is fitted to choice counts, unless others are given.
    values_for_counts: ClassVar[Mapping[str, Any]] = {}

    def stands_in_for(self) -> dict[str, tuple[str, ...]]:
        """Response parameters that it does not need, each with its own that do that work."""
        return {}

    @property
    def learns_from_unlabeled(self) -> bool:
        return self.unlabeled == "learn"

    def own_space(self, space: Space) -> Space:
        """A range that was taken from the data would tell a twin about the unlabeled items."""
        return space.of_labeled() if self._ranges_by_labels else space

    @property
    def _ranges_by_labels(self) -> bool:
        return self.unlabeled == "ignore" or self.range_from == "labeled"

    def response_rule(self, space: Space) -> ResponseRule:
        return super().response_rule(space)._replace(repetition=self.repetition)

    def require_no_repetition(self, task: str) -> None:
        if self.repetition != 0:
            raise InputError(f"{self.name}: repetition has no effect on {task}. Leave it out.")

    def shown_first(self, space: Space) -> tuple[Floats, Integers]:
        """Each category's mean and label, if that is how this model gets prior knowledge."""
        if self.category_means is None or self.reads_category_means:
            return np.empty((0, len(space.features))), np.empty(0, np.int64)
        means = self.array("category_means", space)
        for column, feature in zip(means.T, space.features, strict=True):
            if feature.levels:
                column[:] = np.rint(column).clip(feature.low, feature.high)
        order = np.lexsort(means.T)  # which must not follow the categories' names
        return means[order], order

    def without_knowledge(self, *names: str) -> dict[str, str]:
        """For `unused`: parameters that matter only with prior knowledge."""
        return dict.fromkeys(names if self.category_means is None else (), "without category_means")

    def run(
        self,
        x: Any,
        labels: Any,
        *,
        space: Space | None = None,
        categories: Sequence[Hashable] | None = None,
        frozen: Any = None,
        responses: Any = None,
        seed: int = 0,
    ) -> Floats:
        """Response probabilities, (trials, categories), each made before that trial's label.

        `labels` has None or NaN where no label was shown. Without a `space`, the ranges come from
        `x`, and the categories are the sorted labels. Trials marked in `frozen` teach nothing.
        `responses` are the person's own, written like labels; `repetition` acts only on these.
        """
        sequences, incomplete = one_sequence(x, labels, space, categories, frozen)
        self.require_values()
        if incomplete:
            self.require_complete(sequences.items, lambda row: f"Trial {row + 1}")
        if space is None and self._ranges_by_labels:
            space = sequences.space.noting_labeled(sequences.items, sequences.labels)
            sequences = sequences._replace(space=space)
        beliefs = self.beliefs(sequences, np.array([checked_seed(seed)]))
        previous = None
        if responses is not None:
            given = response_codes(responses, sequences.space, len(beliefs))
            previous = previous_responses(given, sequences.starts)
        return self.response_rule(sequences.space).apply(beliefs, previous)

    def start(self, space: Space, seed: int = 0) -> "Learner":
        """A learner to be stepped one trial at a time."""
        self.require_values()
        return Learner(self, space, checked_seed(seed))

    def beliefs(
        self, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        """Every participant's predictions before the response rule, each from a fresh start.

        If given, `densities` receives each item's `log_density`.
        """
        space, items, labels, starts = sequences
        beliefs = np.empty((len(items), len(space.categories)))
        for first, end, seed in zip(starts[:-1], starts[1:], seeds.tolist(), strict=True):
            with users_code(repr(self)):
                learner, own = Learner(self, space, seed), slice(first, end)
            beliefs[own] = self.carry_on(learner, items[own], labels[own], densities[own])
        return beliefs

    def many_beliefs(self, values: Values, sequences: Sequences, seeds: Integers) -> Floats:
        """`beliefs` at many parameter values, as (trials, categories, values).

        Every value gets the same seeds.
        """
        return np.stack([model.beliefs(sequences, seeds) for model in self.each_of(values)], -1)

    def many_likelihoods(
        self,
        values: Values,
        sequences: Sequences,
        seeds: Integers,
        responses: Integers,
        previous: Integers,
        by_trial: bool = False,
    ) -> Floats:
        """Log likelihoods of the responses under one run, as (sequences, values).

        `values` can vary the response rule too. With `by_trial` there is a row for each trial,
        which is 0 where there is no response.
        """
        scored, count = Responses(responses, previous, by_trial), count_of(values)
        if not varies(values):
            model = next(self.each_of({name: own[:1] for name, own in values.items()}))
            layout = SideBySide(self, sequences.space, 0, values)
            return likelihoods_of_run(layout, model.beliefs(sequences, seeds), sequences, scored)
        learners = [own for name, own in values.items() if name not in RESPONSE_PARAMETERS]
        table = np.hstack([own.reshape(count, -1) for own in learners])
        runs = np.unique(table, axis=0, return_inverse=True)[1].ravel()
        logs = np.empty((len(responses) if by_trial else len(seeds), count))
        for own in np.split(runs.argsort(kind="stable"), np.bincount(runs).cumsum()[:-1]):
            shared = {name: array[own] for name, array in values.items()}
            logs[:, own] = Model.many_likelihoods(self, shared, sequences, seeds, *scored)
        return logs

    def attention_slopes(self, sequences: Sequences) -> Floats | None:
        """(trials, categories, features): the derivative of each log belief with respect to the
        log of each attention weight, up to a constant for the trial. None if it has no formula."""
        return None

    def each_of(self, values: Values) -> Iterator[Self]:
        """The model at each of many values."""
        for own in zip(*(array.tolist() for array in values.values()), strict=True):
            yield self.with_checked(dict(zip(values, map(as_tuples, own), strict=True)))

    def carry_on(
        self, learner: "Learner", items: Floats, labels: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        """Takes a learner through more trials, and returns its beliefs."""
        beliefs = np.empty((len(items), len(learner.space.categories)))
        asked, taught = items.copy(), items.copy()  # a model may keep or change what it is handed
        with users_code(repr(self)):
            for step, label in enumerate(labels.tolist()):
                beliefs[step] = learner.believe(asked[step])
                if len(densities):
                    densities[step] = self.log_density(learner.state, asked[step])
                learner.teach(taught[step], label)
        return _validated(self, beliefs)


class Learner:
    """A model together with its state, for one trial at a time. `Model.start` makes one.

    >>> from wuglab import Exemplar
    >>> learner = Exemplar(bandwidth=1).start(Space.of({"x": (-2, 2)}, ["a", "b"]))
    >>> learner.learn(-1, "a").learn(1, "b").predict(0.5).round(3)
    array([0.269, 0.731])
    """

    def __init__(self, model: Model, space: Space, seed: int) -> None:
        model.check_space(space)
        self.model, self.space, self.previous = model, space, np.array([NO_RESPONSE])
        self.state = model.init(model.own_space(space), seed)
        for mean, category in zip(*model.shown_first(space), strict=True):
            self.teach(mean, int(category))

    def predict(self, x: Any) -> Floats:
        """Response probabilities for one item. Nothing is learned."""
        beliefs = _validated(self.model, np.array([self.believe(self.encoded(x))], dtype=float))
        return self.model.response_rule(self.space).apply(beliefs, self.previous)[0]

    def learn(self, x: Any, label: Hashable | None = None, response: Hashable = None) -> Self:
        """Take one trial, with the category that was shown and the one that was said, if any."""
        said = None if response is None else response_codes([response], self.space, 1)
        self.teach(self.encoded(x), int(label_codes([label], self.space.categories)[0][0]))
        if said is not None and said[0] != NO_RESPONSE:
            self.previous = said
        return self

    def encoded(self, x: Any) -> Floats:
        sequence, incomplete = one_sequence([x], [None], self.space, None, None)
        if incomplete:
            self.model.require_complete(sequence.items, lambda _: "The item")
        return sequence.items[0]

    def believe(self, item: Floats) -> Any:
        belief = self.model.predict(self.state, item)
        if not hasattr(belief, "__len__") or len(belief) != len(self.space.categories):
            raise InputError(
                f"{self.model.name}.predict must return one probability for each of the "
                f"{len(self.space.categories)} categories; it returned {belief!r}."
            )
        return belief

    def teach(self, item: Floats, label: int) -> None:
        if label == FROZEN or (label == UNLABELED and self.model.unlabeled == "ignore"):
            return
        state = self.model.learn(self.state, item, None if label == UNLABELED else label)
        if state is None and self.state is not None:
            raise InputError(f"{self.model.name}.learn must return the state.")
        self.state = state


def _validated(model: Model, beliefs: Floats) -> Floats:
    valid = (beliefs >= 0).all(axis=1) & (np.abs(beliefs.sum(axis=1) - 1) < 1e-6)
    if not valid.all():
        raise InputError(
            f"{model!r} predicted {beliefs[~valid][0].tolist()}. predict must return "
            "probabilities that sum to 1, at every value in the parameters' search ranges."
        )
    return beliefs
