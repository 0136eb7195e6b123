"""The contract that every trial-by-trial model meets."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from wuglab.data.arrays import FROZEN, UNLABELED, Floats, Integers
from wuglab.data.seeds import checked_seed
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError, suggestion, users_code
from wuglab.learners.inputs import label_codes, one_sequence
from wuglab.learners.parameters import FIT, Parameter, parameter
from wuglab.learners.response import ResponseRule

RESPONSE_PARAMETERS = ("lapse", "determinism", "bias")
UNWANTED = np.empty(0)


class Model:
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
    category_means: Any = parameter(
        None,
        "prior knowledge: where each category is expected before the first trial",
        search=(-0.5, 1.5),
        fit=False,
        unit="position",
        per="category",
    )
    lapse: float = parameter(
        0.0, "share of responses that are guesses", search=(0, 1), log=True, allowed=(0, 1)
    )
    determinism: float = parameter(
        1.0,
        "power on the beliefs: 1 matches them, more favours the likeliest category",
        search=(0.05, 50),
        log=True,
        fit=False,
        allowed=(0, 1e100),
    )
    bias: Any = parameter(
        None,
        "relative preference for each response",
        search=(0.01, 100),
        log=True,
        fit=False,
        per="category",
    )

    name: ClassVar[str]
    parameters: ClassVar[dict[str, Parameter]]
    given: Mapping[str, Any]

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

    # What a model may say about itself. The defaults suit most.

    takes_missing_values: ClassVar[bool] = False
    #: If True, a discrete feature's levels are counted, and lengths do not apply to it.
    counts_levels: ClassVar[bool] = False
    #: If False, prior knowledge is given by showing each category's mean once, labeled.
    reads_category_means: ClassVar[bool] = False

    @property
    def stochastic(self) -> bool:
        """Whether predictions depend on the seed."""
        return False

    @property
    def smooth(self) -> bool:
        """Whether predictions change smoothly with the parameters, so that slopes can be used."""
        return not self.stochastic

    @property
    def runs_to_average(self) -> int:
        """How many seeds a search averages predictions over."""
        return 8 if self.stochastic else 1

    @property
    def learns_from_unlabeled(self) -> bool:
        return self.unlabeled == "learn"

    def unused(self) -> dict[str, str]:
        """Parameters that have no effect with these settings, each with the reason."""
        return {}

    def fitted_by_default(self) -> list[str]:
        return [name for name, declared in self.parameters.items() if declared.fit]

    def for_search(self, effort: int = 1) -> Self:
        """A cheaper version, good enough to search with, at `effort` times the cost."""
        return self

    def check_space(self, space: Space) -> None:
        """Raise InputError if the model cannot learn in this space."""

    # The same for every model.

    def __init_subclass__(cls) -> None:
        cls.name = cls.__dict__.get("name", cls.__name__)
        cls.parameters = _declared_parameters(cls)

    def __init__(self, **values: Any) -> None:
        given = {}
        for name, value in values.items():
            if name not in self.parameters:
                raise InputError(
                    f"{self.name} has no parameter '{name}'. {suggestion(name, self.parameters)}"
                )
            given[name] = self.parameters[name].checked(f"{self.name}: {name}", value)
        self.__dict__.update(given, given=given)
        for name, reason in self.unused().items():
            if given.get(name) is not None:
                raise InputError(f"{self.name}: {name} has no effect {reason}. Leave it out.")

    def replace(self, **values: Any) -> Self:
        """A copy with some parameters changed."""
        return type(self)(**{**self.given, **values})

    def with_checked(self, values: Mapping[str, Any]) -> Self:
        """`replace` for values known to be valid, as inside a search."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **values, given={**self.given, **values})
        return copy

    def array(self, name: str, space: Space) -> Floats:
        """A parameter in the data's units, with one value for each feature or category."""
        return self.parameters[name].as_array(name, getattr(self, name), space)

    def response_rule(self, space: Space) -> ResponseRule:
        bias = None if self.bias is None else self.array("bias", space)
        return ResponseRule(self.lapse, self.determinism, bias)

    def run(
        self,
        x: Any,
        labels: Any,
        *,
        space: Space | None = None,
        categories: Sequence[Hashable] | None = None,
        frozen: Any = None,
        seed: int = 0,
    ) -> Floats:
        """Response probabilities, (trials, categories), each made before that trial's label.

        `labels` has None or NaN where no label was shown. Without a `space`, the ranges come from
        `x`, and the categories are the sorted labels. Trials marked in `frozen` teach nothing.
        """
        sequences, incomplete = one_sequence(x, labels, space, categories, frozen)
        self.require_values()
        if incomplete:
            self.require_complete(sequences.items, lambda row: f"Trial {row + 1}")
        beliefs = self.beliefs(sequences, np.array([checked_seed(seed)]))
        return self.response_rule(sequences.space).apply(beliefs)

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
            # A model may keep or change the item that it is handed.
            asked, taught = items[first:end].copy(), items[first:end].copy()
            with users_code(repr(self)):
                learner = Learner(self, space, seed)
                for step, label in enumerate(labels[first:end].tolist()):
                    beliefs[first + step] = learner.believe(asked[step])
                    if len(densities):
                        densities[first + step] = self.log_density(learner.state, asked[step])
                    learner.teach(taught[step], label)
        return _validated(self, beliefs)

    def require_values(self) -> None:
        for name, value in self.given.items():
            if value == FIT:
                raise InputError(
                    f"{self.name}: {name}=fit needs responses to fit to. "
                    "Give a value, or use compare."
                )

    def require_complete(self, items: Floats, place: Callable[[int], str]) -> None:
        incomplete = np.flatnonzero(np.isnan(items).any(axis=1))
        if len(incomplete) and not self.takes_missing_values:
            raise InputError(
                f"{place(int(incomplete[0]))} lacks a feature value ({len(incomplete):,} in all), "
                f"and {self.name} needs complete items. Fill them in, leave those trials out, "
                "or use the rational model, which takes missing values."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(
            f"A model is frozen, so '{name}' cannot be set. Keep what is learned in the state, "
            "and change a parameter with replace()."
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and type(other) is type(self) and other.given == self.given

    def __hash__(self) -> int:
        return hash((type(self), frozenset(self.given)))

    def __repr__(self) -> str:
        """The model as a SPEC."""
        values = ", ".join(f"{name}={_spec_text(value)}" for name, value in self.given.items())
        return f"{self.name}({values})" if values else self.name


class Learner:
    """A model together with its state, for one trial at a time. `Model.start` makes one.

    >>> from wuglab import Exemplar
    >>> learner = Exemplar(bandwidth=1).start(Space.of({"x": (-2, 2)}, ["a", "b"]))
    >>> learner.learn(-1, "a").learn(1, "b").predict(0.5).round(3)
    array([0.269, 0.731])
    """

    def __init__(self, model: Model, space: Space, seed: int) -> None:
        model.check_space(space)
        self.model, self.space = model, space
        self.state = model.init(space, seed)
        if model.category_means is not None and not model.reads_category_means:
            for category, mean in enumerate(model.array("category_means", space)):
                for place, feature in enumerate(space.features):
                    if feature.levels:
                        mean[place] = np.clip(np.rint(mean[place]), feature.low, feature.high)
                self.teach(mean, category)

    def predict(self, x: Any) -> Floats:
        """Response probabilities for one item. Nothing is learned."""
        beliefs = _validated(self.model, np.array([self.believe(self.encoded(x))], dtype=float))
        return self.model.response_rule(self.space).apply(beliefs)[0]

    def learn(self, x: Any, label: Hashable | None = None) -> Self:
        """Take one trial, with the name of the category that was shown, if any."""
        self.teach(self.encoded(x), int(label_codes([label], self.space.categories)[0][0]))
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


def _declared_parameters(cls: type[Model]) -> dict[str, Parameter]:
    """Collect declarations, and leave each one's default in its place on the class."""
    own = {}
    inherited: dict[str, Parameter] = {}
    for base in cls.__mro__[1:]:
        for name, declared in vars(base).get("parameters", {}).items():
            if name in vars(base):
                inherited.setdefault(name, declared)
    annotations, reserved = inspect.get_annotations(cls), {*vars(Model), "given"}
    for name, value in list(vars(cls).items()):
        plain_field = name in annotations and "ClassVar" not in str(annotations[name])
        declares = isinstance(value, Parameter) or (
            plain_field and callable(getattr(Model, name, 0))
        )
        if declares and cls is not Model and name not in inherited and name in reserved:
            raise InputError(f"{cls.__name__}: wuglab.Model uses the name '{name}'. Pick another.")
        if not isinstance(value, Parameter):
            if name in inherited:
                value = replace(inherited[name], default=value)
            elif plain_field and not name.startswith("_") and not hasattr(Model, name):
                value = Parameter(value, integer=annotations[name] in (int, "int"))
            else:
                continue
        own[name] = value
        # A default that is a share of the range is known only with the space.
        setattr(cls, name, value.default if value.unit == "plain" else None)
    # The model's own come first in listings, and those that every model has last.
    names = sorted(own | inherited, key=lambda name: name in vars(Model).get("parameters", ()))
    return {name: own.get(name) or inherited[name] for name in names}


def _spec_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_spec_text, value))}]"
    if isinstance(value, dict):
        pairs = (f"{_spec_text(key)}: {_spec_text(entry)}" for key, entry in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, str) and value.isidentifier():
        return value
    return repr(value).removesuffix(".0")


Model.name = "model"
Model.parameters = _declared_parameters(Model)
