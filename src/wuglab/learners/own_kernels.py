"""The kernel for a user's model. It is compiled once in each process, and never kept on disk,
where an edit to anything that it calls could leave it stale."""

import itertools
import math
from collections import namedtuple
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from numba import njit, types
from numba.core.errors import TypingError
from numba.extending import intrinsic, models, overload_method, register_model

from wuglab.data.arrays import UNLABELED, Flags, Floats, Integers
from wuglab.learners import lane_functions  # noqa: F401 (exp, log and powers for lanes)
from wuglab.learners.jit import OPTIONS, inlined
from wuglab.learners.lanes import Numbers, where
from wuglab.learners.model import Model
from wuglab.learners.sweep import sweep

_SERIAL = itertools.count()


class Memory(NamedTuple):
    settings: Any
    state: Any
    item: Floats  # a copy, which the model may change
    first_floats: Numbers
    floats: Numbers
    first_integers: Integers
    integers: Integers
    first_flags: Flags
    flags: Flags


class _Self(types.NamedTuple):  # type: ignore[misc]
    """The settings, with the model's methods."""


register_model(_Self)(models.TupleModel)


@intrinsic  # type: ignore[untyped-decorator]
def _as_self(_context: Any, settings: Any) -> Any:
    kind = _Self(tuple(settings), settings.instance_class)
    return kind(settings), lambda _context, _builder, _signature, arguments: arguments[0]


@cache
def _offer_method(name: str) -> None:
    def choose(self: Any, *arguments: Any) -> Any:
        method = self.instance_class.compiled_methods.get(name)
        return method and (lambda self, *arguments: method(self, *arguments))

    overload_method(_Self, name, jit_options={"forceinline": True}, strict=False)(choose)


@intrinsic  # type: ignore[untyped-decorator]
def _require_same(_context: Any, returned: Any, state: Any) -> Any:
    """No other tuple has the state's type, so a new one cannot be lost unnoticed."""
    if returned != state:
        raise TypingError("learn must change the state's arrays in place, and return the state")
    return types.void(returned, state), lambda *_: None


@inlined
def _copy(source: Any, target: Any) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@inlined
def _reset(memory: Memory, _seed: int) -> None:
    _copy(memory.first_floats, memory.floats)
    _copy(memory.first_integers, memory.integers)
    _copy(memory.first_flags, memory.flags)


class OwnKernel:
    def __init__(self, model: type[Model]) -> None:
        # Every index is checked, and the methods may make and return arrays.
        self._options = OPTIONS | {"boundscheck": True, "_nrt": True}
        self._compiled: dict[FunctionType, Any] = {}
        self._tuples: dict[Any, Any] = {}
        self.takes_lanes, self.arguments = True, tuple[Any, ...]()
        own = {
            name: self._jitted(method)
            for base in reversed(model.__mro__)
            for name, method in vars(base).items()
            if isinstance(method, FunctionType) and not method.__module__.startswith("wuglab.")
        }
        self._methods = own
        self.files = tuple(Path(each.__code__.co_filename).name for each in self._compiled)
        for name in own:
            _offer_method(name)
        self.sweep = self._sweep(own.get("predict"), own.get("learn"))

    def __call__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.sweep(*arguments)

    def named(self, fields: tuple[str, ...] | int) -> Any:
        """Numba tells named tuples apart by name, so each gets a new one."""
        if fields not in self._tuples:
            names = [f"part{n}" for n in range(fields)] if isinstance(fields, int) else fields
            self._tuples[fields] = namedtuple(f"Own{next(_SERIAL)}", names)
            self._tuples[fields].compiled_methods = self._methods
        return self._tuples[fields]

    def _jitted(self, function: FunctionType) -> Any:
        """With the functions that it calls from its own file."""
        if function not in self._compiled:
            known = dict(function.__globals__)
            copy = FunctionType(
                function.__code__, known, None, function.__defaults__, function.__closure__
            )
            self._compiled[function] = self._helper(copy)
            for name in function.__code__.co_names:
                called = known.get(name)
                if isinstance(called, FunctionType) and called.__module__ == function.__module__:
                    known[name] = self._jitted(called)
        return self._compiled[function]

    def _helper(self, function: Any) -> Any:
        return njit(forceinline=True, no_cpython_wrapper=True, **self._options)(function)

    def _sweep(self, own_predict: Any, own_learn: Any) -> Any:
        def predict(memory: Memory, item: Floats, belief: Numbers, _meeting: Any) -> None:
            _copy(item, memory.item)
            found = own_predict(_as_self(memory.settings), memory.state, memory.item)
            if len(found) != len(belief):
                raise ValueError
            total, valid = 0.0, True
            for category in range(len(belief)):
                total += found[category]
                valid &= found[category] >= 0.0
            valid &= abs(total - 1.0) < 1e-6
            for category in range(len(belief)):
                belief[category] = where(valid, found[category], math.nan)

        def learn(memory: Memory, item: Floats, label: int, _belief: Numbers) -> None:
            _copy(item, memory.item)
            model, state = _as_self(memory.settings), memory.state
            if label == UNLABELED:
                _require_same(own_learn(model, state, memory.item, None), state)
            else:
                _require_same(own_learn(model, state, memory.item, label), state)

        checked_predict, checked_learn = self._helper(predict), self._helper(learn)

        def run(plan: Memory, scoring: Any, job: Any) -> None:
            sweep(_reset, checked_predict, checked_learn, plan, scoring, job)

        return njit(nogil=True, **OPTIONS)(run)
