"""Elementary functions as plain arithmetic: a call into libm stops a loop from vectorising.

Base 2 makes the range reduction exact. Both functions are good to about 1e-15, and take a float or
lanes.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from wuglab.learners.jit import inlined, template
from wuglab.learners.lanes import Number, rint, split, two_to, where

LOG2_E = math.log2(math.e)
LN_2 = math.log(2)

# Taylor's series to the 12th power, economised on [-0.5, 0.5] to the 10th.
_TAYLOR = Polynomial([LN_2**power / math.factorial(power) for power in range(13)])
_ECONOMISED = _TAYLOR.convert([-0.5, 0.5], Chebyshev).cutdeg(10).convert(kind=Polynomial)
_E1, _E2, _E3, _E4, _E5, _E6, _E7, _E8, _E9, _E10 = map(float, _ECONOMISED.coef[1:])
# The series of the inverse hyperbolic tangent.
_L1, _L3, _L5, _L7, _L9, _L11, _L13, _L15, _L17, _L19 = (2 * LOG2_E / n for n in range(1, 20, 2))


def _reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic  # type: ignore[untyped-decorator]
def to_bits(_context: Any, _value: Any) -> Any:
    """Non-negative floats sort as their bits do, and a minimum of integers vectorises."""
    return types.int64(types.float64), _reinterpret


@intrinsic  # type: ignore[untyped-decorator]
def from_bits(_context: Any, _bits: Any) -> Any:
    return types.float64(types.int64), _reinterpret


@template
def shifted_exp2(exponent: Number, shift: float) -> Number:
    """2 ** (exponent + shift), without rounding the sum. The shift is a whole number."""
    whole = rint(exponent)
    r = exponent - whole
    r2 = r * r
    even = 1.0 + r2 * (_E2 + r2 * (_E4 + r2 * (_E6 + r2 * (_E8 + r2 * _E10))))
    odd = _E1 + r2 * (_E3 + r2 * (_E5 + r2 * (_E7 + r2 * _E9)))
    return where(exponent > -1001.0 - shift, (even + r * odd) * two_to(whole + shift), 0.0)


@inlined
def exp2(exponent: Number) -> Number:
    """2 ** exponent, for an exponent up to 1000. From -1001 down it is 0."""
    return shifted_exp2(exponent, 0.0)


@inlined
def log2(value: Number) -> Number:
    """For positive, normal values. Zero gives -1023."""
    mantissa, exponent = split(value)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    s4 = s2 * s2
    even = _L1 + s4 * (_L5 + s4 * (_L9 + s4 * (_L13 + s4 * _L17)))
    odd = _L3 + s4 * (_L7 + s4 * (_L11 + s4 * (_L15 + s4 * _L19)))
    return exponent + s * (even + s2 * odd)


@inlined
def power(base: Number, exponent: Number) -> Number:
    """For a base that is not negative and an exponent above 0. It stops at 2 ** 1000."""
    level = exponent * log2(base)
    return where(base > 0.0, exp2(where(level < 1000.0, level, 1000.0)), 0.0)


@inlined
def uniform(seed: int, counter: int) -> float:
    """Draw number `counter` of a SplitMix64 stream, on [0, 1)."""
    z = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
