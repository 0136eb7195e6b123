"""`compiled`: a user's `predict` and `learn`, run by the same loop as the built-in models."""

import logging
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numba import typeof

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.errors import InputError, users_code
from wuglab.learners.layout import SideBySide
from wuglab.learners.model import UNWANTED, Model, Values, varies
from wuglab.learners.online.compiled import CompiledModel
from wuglab.learners.online.side_by_side import least_label, shows_same_items, with_means_first
from wuglab.learners.own_kernels import Memory, OwnKernel
from wuglab.learners.sweep import WIDE, Responses, run_sweep

Own = TypeVar("Own", bound=type[Model])

_ONE_VALUE = {"lapse": np.zeros(1)}


def compiled(model: Own) -> Own:
    """Put `@wuglab.compiled` above your model's class, to compile its `predict` and `learn`.

    `init` stays plain Python, and returns a named tuple of arrays and numbers. `learn` changes
    those arrays in place. Without the decorator the same class gives the same results, slowly.
    """
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise InputError("@wuglab.compiled goes above a subclass of wuglab.Model.")
    if issubclass(model, CompiledModel):
        raise InputError(
            f"{model.__name__} builds on a built-in model, whose steps compiled code cannot call. "
            "Make it a subclass of wuglab.Model, or leave out @wuglab.compiled."
        )
    for method in (beliefs, many_beliefs, many_likelihoods):
        setattr(model, method.__name__, method)
    return model


def beliefs(
    self: Model, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
) -> Floats:
    if self.stochastic and len(seeds) > 1 and not len(densities):
        each = np.arange(len(seeds))[:, None]
        return np.vstack([beliefs(self, sequences.of(own), seeds[own]) for own in each])
    found = None if len(densities) else _swept(self, _ONE_VALUE, sequences, seeds, None)
    # After a fault, plain Python says at which line it is.
    return Model.beliefs(self, sequences, seeds, densities) if found is None else found[..., 0]


def many_beliefs(self: Model, values: Values, sequences: Sequences, seeds: Integers) -> Floats:
    found = _swept(self, values, sequences, seeds, None)
    return Model.many_beliefs(self, values, sequences, seeds) if found is None else found


def many_likelihoods(
    self: Model,
    values: Values,
    sequences: Sequences,
    seeds: Integers,
    responses: Integers,
    previous: Integers,
    by_trial: bool = False,
) -> Floats:
    scored = Responses(responses, previous, by_trial)
    found = _swept(self, values, sequences, seeds, scored) if varies(values) else None
    if found is None:
        return Model.many_likelihoods(self, values, sequences, seeds, *scored)
    return found


def _swept(
    model: Model, values: Values, sequences: Sequences, seeds: Integers, responses: Responses | None
) -> Floats | None:
    """None if the values have to be taken in turn, or if the model failed while it ran."""
    whole = any(model.parameters[name].integer for name in values)
    if whole or not shows_same_items(model, values) or (model.stochastic and len(seeds) > 1):
        return None
    model.check_space(sequences.space)
    states = _first_states(model, values, sequences, int(seeds[0]))
    longer, scored, own = with_means_first(model, sequences, responses)
    kernel, layout = _kernel(type(model)), SideBySide(model, sequences.space, 0, values)
    plan = _laid_out(kernel, layout, states)
    if plan is None:
        return None
    width = WIDE if layout.count > 1 and kernel.takes_lanes else 1
    try:
        found = run_sweep(kernel, plan, layout, width, longer, least_label(model), scored)
    except Exception:
        reason = _why_not_compiled(model, kernel)
    else:
        return None if np.isnan(found.sum()) else found[own]
    if reason is None:
        return None
    if width == 1:
        raise InputError(
            f"{model.name} cannot be compiled{reason} See 'Making it fast' in the manual's page "
            "on your own model, or leave out @wuglab.compiled."
        )
    kernel.takes_lanes = False
    in_turn = _swept(model, values, sequences, seeds, responses)
    logging.getLogger("wuglab").warning(
        f"{model.name} takes one parameter value at a time, which is several times slower. "
        f"It cannot be compiled for many{reason}"
    )
    return in_turn


_kernel: Callable[[Any], OwnKernel] = lru_cache(maxsize=32)(OwnKernel)


def _why_not_compiled(model: Model, kernel: OwnKernel) -> str | None:
    """The user's line and the compiler's complaint, or None if it did compile."""
    try:
        kernel.sweep.compile(tuple(map(typeof, kernel.arguments)))
    except Exception as error:
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        places = re.findall(r'File "(.+?)", line (\d+)', text)
        theirs = [place for place in places if place[0].endswith(kernel.files)]
        where = f" at {theirs[0][0]}, line {theirs[0][1]}" if theirs else f" in {model.name}"
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        lines = [line for line in lines if not line.startswith("Failed in")]
        # An error in a method is wrapped in others, which say only that its call failed.
        inner = [n for n, line in enumerate(lines) if line.startswith("Rejected as")]
        complaint = lines[inner[-1] + 1 if inner else 0].removeprefix("TypingError: ")
        if complaint.startswith("Failed in"):
            complaint = lines[inner[-1] + 2]
        return f"{where}: {complaint[:300].rstrip('.: ')}."
    return None


class _Varying:
    """Stands for a parameter that has many values, and fails at any use."""

    def __bool__(self) -> bool:
        raise TypeError

    def __eq__(self, other: object) -> bool:
        raise TypeError


def _first_states(model: Model, values: Values, sequences: Sequences, seed: int) -> list[Any]:
    """One for all values, if `init` uses none that vary."""
    space = model.own_space(sequences.space)
    if values is not _ONE_VALUE:
        try:
            return [
                _checked(
                    model, model.with_checked(dict.fromkeys(values, _Varying())).init(space, seed)
                )
            ]
        except Exception:
            pass  # any fault of its own comes again below
    with users_code(repr(model)):
        return [_checked(model, each.init(space, seed)) for each in model.each_of(values)]


def _checked(model: Model, state: Any) -> Any:
    kinds = (np.ndarray, np.generic, int, float)
    if not isinstance(state, tuple) or not all(
        isinstance(part, kinds) and np.asarray(part).dtype.kind in "fiub" for part in state
    ):
        raise InputError(
            f"{model.name}.init must return a named tuple of NumPy arrays and numbers, since the "
            f"model is compiled. It returned {state!r:.200}."
        )
    return state


def _laid_out(kernel: OwnKernel, layout: SideBySide, states: list[Any]) -> Memory | None:
    """None if the states differ in more than their floats. Each kind of array is kept end to end
    beside its first contents, so that one loop resets them all."""
    fields: list[Any] = []
    arrays: dict[str, list[tuple[int, Any]]] = {"f": [], "i": [], "b": []}
    for place, parts in enumerate(zip(*states, strict=True)):
        if len({np.shape(part) for part in parts}) > 1:
            return None
        each = np.array(parts)
        kind = each.dtype.kind.replace("u", "i")
        if kind != "f" and (each != each[0]).any():
            return None
        if each.ndim > 1:
            arrays[kind].append((place, each))
        fields.append(layout.setting(each) if each.ndim == 1 and kind == "f" else parts[0])
    floats = [each.reshape(len(states), -1) for _, each in arrays["f"]]
    first = layout.setting(np.hstack([np.empty((len(states), 0)), *floats]))
    pairs: list[Any] = [first, (layout.rows, first[1])]
    for place, each in arrays["f"]:
        fields[place] = layout.array(*each.shape[1:])
    for kind, dtype in (("i", np.int64), ("b", np.bool_)):
        flat = [each[0].astype(dtype).ravel() for _, each in arrays[kind]]
        start = np.concatenate([np.empty(0, dtype), *flat])
        pairs += [start, live := start.copy()]
        for place, each in arrays[kind]:
            fields[place], live = live[: each[0].size].reshape(each.shape[1:]), live[each[0].size :]
    state = kernel.named(getattr(states[0], "_fields", len(fields)))(*fields)
    return Memory(_settings(kernel, layout), state, np.empty(len(layout.space.features)), *pairs)


def _settings(kernel: OwnKernel, layout: SideBySide) -> Any:
    """What `self` holds in compiled code: the model's own parameters that are single numbers."""
    model, own = layout.model, {}
    for name, declared in model.parameters.items():
        value = getattr(model, name)
        if name in Model.parameters or declared.is_array:
            continue
        if isinstance(value, bool) or (declared.integer and isinstance(value, int)):
            own[name] = value
        elif name in layout.varying or isinstance(value, int | float):
            own[name] = layout.parameter(name)
    return kernel.named(tuple(own))(**own)
