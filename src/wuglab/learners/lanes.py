"""Lanes: one number for each of several parameter values, held in vector registers.

Numba compiles the same source for a float and for lanes, so a model is written once. Arithmetic,
`abs`, `min` and `max` work on both. A comparison of lanes gives a mask, which `if` cannot test:
choose with `where`, or ask whether it holds `anywhere`.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, overload, register_model

from wuglab.learners.jit import OPTIONS

Number = Any  # a float, or lanes
Numbers = Any  # an array of them

_FEATURES = config.CPU_FEATURES or codegen.get_host_cpu_features()
#: Doubles in one vector register, or in two of the narrowest.
REGISTER = 8 if "+avx512f" in _FEATURES else 4

_PLAIN = (types.Float, types.Integer, types.Boolean)
_REORDER = ("reassoc", "contract")
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ONE_BITS, _SQRT_HALF_BITS = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
_WHOLE_BITS = 0x4330000000000000  # of 2**52, whose mantissa counts in ones


class _Vector(types.Type):  # type: ignore[misc]
    element: Any
    absorbs: tuple[type, ...]

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"{type(self).__name__}({width})")

    def can_convert_from(self, _context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, self.absorbs) else None

    def unify(self, _context: Any, other: Any) -> Any:
        return self if isinstance(other, self.absorbs) else None


class Mask(_Vector):
    element, absorbs = ir.IntType(1), (types.Boolean,)


class Lanes(_Vector):
    element, absorbs = ir.DoubleType(), (*_PLAIN, Mask)


@register_model(Mask)
@register_model(Lanes)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, kind.width))


def number_type(width: int) -> Any:
    return types.float64 if width == 1 else Lanes(width)


def common_type(*kinds: Any) -> Any:
    """The type that arithmetic on these gives, or None if they are not all numbers."""
    if not all(isinstance(kind, (*_PLAIN, _Vector)) for kind in kinds):
        return None
    return number_type(max(getattr(kind, "width", 1) for kind in kinds))


def _truth_type(number: Any) -> Any:
    return Mask(number.width) if isinstance(number, _Vector) else types.boolean


def _spread(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    scalar = types.boolean if isinstance(target, Mask) else types.float64
    empty = ir.Constant(context.get_value_type(target), ir.Undefined)
    value = context.cast(builder, value, source, scalar)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    everywhere = ir.Constant(ir.VectorType(cgutils.int32_t, target.width), None)
    return builder.shuffle_vector(first, empty, everywhere)


for _kind in _PLAIN:
    lower_cast(_kind, Lanes)(_spread)
lower_cast(types.Boolean, Mask)(_spread)


@lower_cast(Mask, Lanes)  # type: ignore[untyped-decorator]
def _as_zero_or_one(context: Any, builder: Any, _source: Any, target: Any, mask: Any) -> Any:
    kind = context.get_value_type(target)
    return builder.select(mask, _constant(kind, 1.0), _constant(kind, 0.0))


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count if isinstance(kind, ir.VectorType) else value)


def _integers_like(value: Any) -> Any:
    whole = ir.IntType(64)
    return ir.VectorType(whole, value.type.count) if hasattr(value.type, "count") else whole


def _llvm(builder: Any, name: str, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = values[0].type
    suffix = f"v{kind.count}f64" if isinstance(kind, ir.VectorType) else "f64"
    shape = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
    return builder.call(function, values, fastmath=flags)


def _define(
    functions: list[Any],
    count: int,
    emit: Callable[..., Any],
    takes: Any = Lanes,
    gives: Any = None,
) -> None:
    """Lets each function take `count` operands, of which at least one is a vector."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, named: Any) -> Any:
            widths = [kind.width for kind in kinds if isinstance(kind, _Vector)]
            fit = all(isinstance(kind, (takes, *takes.absorbs)) for kind in kinds)
            if named or len(kinds) != count or not widths or not fit:
                return None
            return (gives or takes)(widths[0])(*[takes(widths[0])] * count)

    for function in functions:
        infer_global(function)(Typing)
        lower_builtin(function, *[takes] * count)(
            lambda _context, builder, _signature, values: emit(builder, *values)
        )


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_REORDER)


def _comparison(sign: str) -> Callable[..., Any]:
    compare = ir.IRBuilder.fcmp_unordered if sign == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: compare(builder, sign, a, b)


_define([operator.add, operator.iadd], 2, _arithmetic("fadd"))
_define([operator.sub, operator.isub], 2, _arithmetic("fsub"))
_define([operator.mul, operator.imul], 2, _arithmetic("fmul"))
_define([operator.truediv, operator.itruediv], 2, _arithmetic("fdiv"))
_define([operator.neg], 1, ir.IRBuilder.fneg)
_define([abs, math.fabs], 1, lambda builder, a: _llvm(builder, "fabs", a))
_define([math.sqrt], 1, lambda builder, a: _llvm(builder, "sqrt", a))
_define([max], 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define([min], 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define([getattr(operator, _name)], 2, _comparison(_sign), gives=Mask)
_define([operator.and_, operator.iand], 2, ir.IRBuilder.and_, takes=Mask)
_define([operator.or_, operator.ior], 2, ir.IRBuilder.or_, takes=Mask)


def _primitive(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda _context, builder, _signature, values: emit(builder, *values)


@intrinsic  # type: ignore[untyped-decorator]
def where(_context: Any, condition: Any, if_so: Any, if_not: Any) -> Any:
    number = common_type(condition, if_so, if_not)
    return _primitive(number(_truth_type(number), number, number), ir.IRBuilder.select)


@intrinsic  # type: ignore[untyped-decorator]
def anywhere(_context: Any, condition: Any) -> Any:
    def emit(builder: Any, mask: Any) -> Any:
        bits = builder.bitcast(mask, ir.IntType(getattr(condition, "width", 1)))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return _primitive(types.boolean(_truth_type(condition)), emit)


@intrinsic  # type: ignore[untyped-decorator]
def larger(_context: Any, first: Any, second: Any) -> Any:
    """`max` of numbers that are never NaN, with which a loop over floats still vectorises."""
    number = common_type(first, second)
    return _primitive(
        number(number, number),
        lambda builder, a, b: _llvm(builder, "maxnum", a, b, flags=("nnan", "nsz")),
    )


@intrinsic  # type: ignore[untyped-decorator]
def rint(_context: Any, value: Any) -> Any:
    number = common_type(value)
    return _primitive(number(number), lambda builder, a: _llvm(builder, "rint", a))


@intrinsic  # type: ignore[untyped-decorator]
def two_to(_context: Any, whole: Any) -> Any:
    """2 ** whole, for a whole number from -1022 to 1023."""

    def emit(builder: Any, value: Any) -> Any:
        # Adding 2**52 leaves the biased exponent in the low bits, with no conversion to integers.
        low = builder.fadd(value, _constant(value.type, 2.0**52 + _EXPONENT_BIAS))
        bits = builder.bitcast(low, _integers_like(value))
        return builder.bitcast(builder.shl(bits, _constant(bits.type, _MANTISSA_BITS)), value.type)

    number = common_type(whole)
    return _primitive(number(number), emit)


@intrinsic  # type: ignore[untyped-decorator]
def split(_context: Any, value: Any) -> Any:
    """A positive, normal value as m * 2 ** e, with m between the roots of a half and of 2."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, whole = values[0].type, _integers_like(values[0])
        bits = builder.bitcast(values[0], whole)
        bits = builder.add(bits, _constant(whole, _ONE_BITS - _SQRT_HALF_BITS))
        fraction = builder.and_(bits, _constant(whole, 2**_MANTISSA_BITS - 1))
        mantissa = builder.bitcast(builder.add(fraction, _constant(whole, _SQRT_HALF_BITS)), kind)
        biased = builder.lshr(bits, _constant(whole, _MANTISSA_BITS))
        large = builder.bitcast(builder.or_(biased, _constant(whole, _WHOLE_BITS)), kind)
        # Numba lets an instruction with no flags be reordered, which here would lose every digit.
        offset = _constant(kind, 2.0**52 + _EXPONENT_BIAS)
        exponent = builder.fsub(large, offset, flags=("contract",))
        return context.make_tuple(builder, signature.return_type, [mantissa, exponent])

    number = common_type(value)
    return types.UniTuple(number, 2)(number), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_context: Any, array: Any, _start: Any, value: Any) -> Any:
    """Writes every lane into a flat array of floats, which must have room for them all."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), values[2].type.as_pointer())
        builder.store(values[2], address, align=8)

    return types.void(array, types.intp, value), generate


def pick(array: Numbers, place: Number, count: int) -> Number:
    """`array[place]`, where each lane has its own place, below `count`."""
    return array[int(place)]


def put(array: Numbers, place: Number, count: int, value: Number) -> None:
    """`array[place] = value`, likewise."""
    array[int(place)] = value


# Going through every place is quicker than the processor's own gather and scatter.


def _pick_lanes(array: Numbers, place: Number, count: int) -> Number:
    value = array[0]
    for other in range(1, count):
        value = where(place == other, array[other], value)
    return value


def _put_lanes(array: Numbers, place: Number, count: int, value: Number) -> None:
    for other in range(count):
        array[other] = where(place == other, value, array[other])


for_numbers = partial(overload, jit_options={**OPTIONS, "forceinline": True}, strict=False)
for_numbers(pick)(lambda array, *_: _pick_lanes if isinstance(array.dtype, Lanes) else pick)
for_numbers(put)(lambda array, *_: _put_lanes if isinstance(array.dtype, Lanes) else put)
