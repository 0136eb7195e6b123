"""Moving a fixed block of array entries as one vector, which LLVM will not do for a short loop.

There are no bounds checks: the caller leaves a block of room at the end of each array.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

BLOCK = 8


def _block_at(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> tuple[Any, Any]:
    vector = ir.VectorType(context.get_data_type(kind.dtype), BLOCK)
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), vector


@intrinsic  # type: ignore[untyped-decorator]
def copy_block(_context: Any, target: Any, _to: Any, source: Any, _start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        block = builder.load(_block_at(context, builder, source, *arguments[2:])[0], align=1)
        builder.store(block, _block_at(context, builder, target, *arguments[:2])[0], align=1)

    return types.void(target, types.uint64, source, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def fill_block(_context: Any, target: Any, _start: Any, _value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address, vector = _block_at(context, builder, target, *arguments[:2])
        block = ir.Constant(vector, ir.Undefined)
        for lane in range(BLOCK):
            block = builder.insert_element(block, arguments[2], ir.IntType(32)(lane))
        builder.store(block, address, align=1)

    return types.void(target, types.uint64, target.dtype), generate
