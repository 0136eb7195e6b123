"""What every model is, whether it learns trial by trial or sorts a board: frozen parameters."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.errors import InputError, suggestion
from wuglab.learners.parameters import FIT, Parameter, parameter
from wuglab.learners.response import ResponseRule

RESPONSE_PARAMETERS = ("lapse", "determinism", "bias", "repetition")


class Parameterised:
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
    parameters: dict[str, Parameter]
    given: Mapping[str, Any]

    # What a model may say about itself. The defaults suit most.

    takes_missing_values: ClassVar[bool] = False
    #: If True, a discrete feature's levels are counted, and lengths do not apply to it.
    counts_levels: ClassVar[bool] = False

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

    def unused(self) -> dict[str, str]:
        """Parameters that have no effect with these settings, each with the reason."""
        return {}

    def fitted_by_default(self) -> list[str]:
        return [name for name, declared in self.parameters.items() if declared.fit]

    def redeclared(self) -> dict[str, dict[str, Any]]:
        """Changes to parameters' declarations, where these depend on other settings."""
        return {}

    def implied(self) -> dict[str, Any]:
        """Values that follow from the given ones, and take the place of their defaults."""
        return {}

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
        self.__dict__.update(self.implied() | given)
        if changes := self.redeclared():
            changed = {name: replace(self.parameters[name], **changes[name]) for name in changes}
            self.__dict__["parameters"] = self.parameters | changed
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

    def own_space(self, space: Space) -> Space:
        """The space from which the model takes its defaults."""
        return space

    def array(self, name: str, space: Space) -> Floats:
        """A parameter in the data's units, with one value for each feature or category."""
        return self.parameters[name].as_array(name, getattr(self, name), self.own_space(space))

    def response_rule(self, space: Space) -> ResponseRule:
        bias = None if self.bias is None else self.array("bias", space)
        return ResponseRule(self.lapse, self.determinism, bias)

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
        return (
            isinstance(other, Parameterised)
            and type(other) is type(self)
            and other.given == self.given
        )

    def __hash__(self) -> int:
        return hash((type(self), frozenset(self.given)))

    def __repr__(self) -> str:
        """The model as a SPEC."""
        values = ", ".join(f"{name}={_spec_text(value)}" for name, value in self.given.items())
        return f"{self.name}({values})" if values else self.name


def _declared_parameters(cls: type[Parameterised]) -> dict[str, Parameter]:
    """Collect declarations, and leave each one's default in its place on the class."""
    own = {}
    inherited: dict[str, Parameter] = {}
    for base in cls.__mro__[1:]:
        for name, declared in vars(base).get("parameters", {}).items():
            if name in vars(base):
                inherited.setdefault(name, declared)
    annotations = inspect.get_annotations(cls)
    # The contract that the class is written to: Model or Sorter.
    contract = cls.__mro__[max(0, cls.__mro__.index(Parameterised) - 1)]
    reserved = {"given", "parameters", *dir(contract)} if cls is not contract else set()
    for name, value in list(vars(cls).items()):
        plain_field = name in annotations and "ClassVar" not in str(annotations[name])
        declares = isinstance(value, Parameter) or (
            plain_field and callable(getattr(contract, name, 0))
        )
        if declares and name not in inherited and name in reserved:
            raise InputError(f"{cls.__name__}: wuglab uses the name '{name}'. Pick another.")
        if not isinstance(value, Parameter):
            if name in inherited:
                value = replace(inherited[name], default=value)
            elif plain_field and not name.startswith("_") and name not in reserved:
                value = Parameter(value, integer=annotations[name] in (int, "int"))
            else:
                continue
        own[name] = value
        # A default that is a share of the range is known only with the space.
        setattr(cls, name, value.default if value.unit == "plain" else None)
    # The model's own come first in listings, and those that every model has last.
    common = vars(contract).get("parameters", ())
    names = sorted(own | inherited, key=lambda name: name in common)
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


Parameterised.name = "model"
Parameterised.parameters = _declared_parameters(Parameterised)
