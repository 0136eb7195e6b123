"""Where a compiled learner keeps its settings and what it learns, for one parameter value or many.

A learner's memory is a named tuple. For one value its fields are floats and arrays. For many, a
field that differs between values is a place, (first row, *shape), in one workspace that has a
column for each lane. Inside the kernel, `opened` turns those places into lanes and arrays of them.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.learners.base import Parameterised
from wuglab.learners.blocks import BLOCK
from wuglab.learners.lanes import number_type

_ALIGNMENT = 256  # bytes: the widest lanes


class Layout:
    """For the model's own values."""

    #: Loops over stored items run to a multiple of this, so that they vectorise whole.
    block = BLOCK
    #: How many items may have their similarities to each other kept.
    numbered = 0

    def __init__(self, model: Parameterised, space: Space, items: int) -> None:
        """`items` is how many the learner may have to store, or a guess if it can be enlarged."""
        self.model, self.space, self.items = model, model.own_space(space), items

    def values(self, name: str) -> Floats:
        """A parameter as (values, *its shape). The first axis has length 1 if it does not vary."""
        if self.model.parameters[name].is_array:
            return self.model.array(name, self.space)[None]
        return np.array([getattr(self.model, name)], np.float64)

    def has(self, name: str) -> bool:
        return getattr(self.model, name) is not None

    def setting(self, values: Floats) -> Any:
        """A field that holds these, which are laid out as `values` gives them."""
        return float(values[0]) if values.ndim == 1 else np.ascontiguousarray(values[0])

    def parameter(self, name: str) -> Any:
        return self.setting(self.values(name))

    def array(self, *shape: int) -> Any:
        """A field for the learner to fill."""
        return np.zeros(shape)

    def room(self, items: int) -> int:
        """The length of an array that can take this many items."""
        return (items // BLOCK + 2) * BLOCK


class SideBySide(Layout):
    """For many values."""

    block = 1

    def __init__(
        self, model: Parameterised, space: Space, items: int, values: Mapping[str, Floats]
    ) -> None:
        super().__init__(model, space, items)
        self.varying, self.count, self.rows = values, len(next(iter(values.values()))), 0
        self._settings: list[tuple[int, Floats]] = []

    def values(self, name: str) -> Floats:
        return self.varying[name] if name in self.varying else super().values(name)

    def has(self, name: str) -> bool:
        return name in self.varying or super().has(name)

    def setting(self, values: Floats) -> Any:
        self._settings.append((self.rows, values))
        return self.array(*values.shape[1:])

    def array(self, *shape: int) -> Any:
        first = self.rows
        self.rows += math.prod(shape)
        return first, *shape

    def room(self, items: int) -> int:
        return items + 1

    def settings(self) -> tuple[Floats, Any]:
        """Every setting as a column with a row for each value, and each column's workspace row."""
        rows = [row for first, own in self._settings for row in range(first, first + own[0].size)]
        table, done = np.empty((self.count, len(rows))), 0
        for _, own in self._settings:
            size = own.size // len(own)
            table[:, done : done + size] = own.reshape(len(own), size)
            done += size
        return table, np.array(rows, np.int64)

    def workspace(self, width: int) -> Floats:
        spare = np.empty(self.rows * width + _ALIGNMENT // 8)
        return spare[-spare.ctypes.data % _ALIGNMENT // 8 :]


def _is_place(kind: Any) -> bool:
    return isinstance(kind, types.UniTuple) and kind.dtype == types.int64


def opened_type(kind: Any, number: Any) -> Any:
    if _is_place(kind):
        return number if len(kind) == 1 else types.Array(number, len(kind) - 1, "C")
    if isinstance(kind, types.BaseNamedTuple):
        return types.NamedTuple([opened_type(part, number) for part in kind], kind.instance_class)
    return kind


@intrinsic  # type: ignore[untyped-decorator]
def opened(_context: Any, memory: Any, workspace: Any, lanes: Any) -> Any:
    """The memory with its places opened. `lanes` is a tuple with an entry for each lane."""
    number = number_type(len(lanes))

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(workspace)(context, builder, arguments[1]).data
        rows = builder.bitcast(data, context.get_value_type(number).as_pointer())

        def field(kind: Any, value: Any) -> Any:
            target = opened_type(kind, number)
            if isinstance(kind, types.BaseNamedTuple):
                parts = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
                return context.make_tuple(builder, target, [field(*part) for part in parts])
            if not _is_place(kind):
                return value
            first, *shape = cgutils.unpack_tuple(builder, value, len(kind))
            address = builder.gep(rows, [first])
            if not shape:
                return builder.load(address)
            strides = [context.get_constant(types.intp, 8 * len(lanes))]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            array = context.make_array(target)(context, builder)
            context.populate_array(
                array,
                data=address,
                shape=shape,
                strides=strides,
                itemsize=strides[-1],
                meminfo=None,
            )
            return array._getvalue()

        return field(memory, arguments[0])

    return opened_type(memory, number)(memory, workspace, lanes), generate
