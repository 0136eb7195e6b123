"""Lets the usual functions of `math` and NumPy take lanes. Importing this module is enough."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numpy.polynomial import Chebyshev, Polynomial

from wuglab.learners.lanes import Lanes, Number, common_type, for_numbers, rint, where
from wuglab.learners.vector_math import LN_2, LOG2_E, exp2, log2, shifted_exp2

_ERFC_END = 26.4  # beyond it, erfc is below 2 ** -1001
_ERFC_CENTRE = 3.75


def _erfc_polynomial() -> tuple[float, ...]:
    """(1 + 2x) exp(x^2) erfc(x) is nearly constant, and smooth in t = (x - c) / (x + c)."""
    end = (_ERFC_END - _ERFC_CENTRE) / (_ERFC_END + _ERFC_CENTRE)
    t = -1 + (end + 1) * (1 + np.cos(np.linspace(0, np.pi, 64))) / 2
    # In single precision, so that the squares are exact in double.
    x = (_ERFC_CENTRE * (1 + t) / (1 - t)).astype(np.float32).astype(np.float64)
    heights = (1 + 2 * x) * np.exp(x * x) * [math.erfc(each) for each in x]
    series = Chebyshev.fit((x - _ERFC_CENTRE) / (x + _ERFC_CENTRE), heights, 21)
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


_ERFC = _erfc_polynomial()


def _for_lanes(*functions: Any) -> Callable[[Any], Any]:
    def register(implementation: Any) -> Any:
        def choose(*kinds: Any) -> Any:
            return implementation if isinstance(common_type(*kinds), Lanes) else None

        for function in functions:
            for_numbers(function)(choose)
        return implementation

    return register


@_for_lanes(math.erfc)
def _erfc(x: Number) -> Number:
    size = min(abs(x), _ERFC_END)
    inverse = 1.0 / ((size + _ERFC_CENTRE) * (1.0 + 2.0 * size))
    t = (size - _ERFC_CENTRE) * (1.0 + 2.0 * size) * inverse
    t2, odd, even = t * t, _ERFC[0], _ERFC[1]
    for place in range(2, len(_ERFC), 2):
        odd, even = odd * t2 + _ERFC[place], even * t2 + _ERFC[place + 1]
    tail = exp2(-LOG2_E * size * size) * (even + t * odd) * (size + _ERFC_CENTRE) * inverse
    return where(x < 0.0, 2.0 - tail, tail)


@_for_lanes(math.exp, np.exp)
def _exp(x: Number) -> Number:
    level = LOG2_E * x
    # Past the largest float, infinity times x is infinity; and NaN stays NaN.
    return where(level < 1024.0, 4.0 * shifted_exp2(level, -2.0), math.inf * x)


@_for_lanes(math.log, np.log)
def _log(x: Number) -> Number:
    edge = where(x == 0.0, -math.inf, where(x > 0.0, x, math.nan))
    return where((x > 0.0) & (x < math.inf), LN_2 * log2(x), edge)


@_for_lanes(math.tanh, np.tanh)
def _tanh(x: Number) -> Number:
    return 1.0 - 2.0 / (1.0 + math.exp(2.0 * x))


@_for_lanes(np.sqrt)
def _sqrt(x: Number) -> Number:
    return math.sqrt(x)


@_for_lanes(np.abs)
def _abs(x: Number) -> Number:
    return abs(x)


def _whole_power(base: Number, exponent: Any) -> Number:
    result = 1.0
    for _ in range(abs(exponent)):
        result *= base
    return result if exponent >= 0 else 1.0 / result


def _real_power(base: Number, exponent: Any) -> Number:
    size = where(exponent == 0.0, 1.0, math.exp(exponent * math.log(abs(base))))
    odd = where(rint(exponent) == exponent, -size, math.nan)
    return where((base < 0.0) & (rint(exponent / 2.0) != exponent / 2.0), odd, size)


@for_numbers(operator.pow)  # type: ignore[untyped-decorator]
def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(common_type(base, exponent), Lanes):
        return None
    return _whole_power if isinstance(exponent, types.Integer) else _real_power
