"""A JSON number to the nearest float, where that is easy to be sure of."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from driftline.records.parsing.columns import EXACT
from driftline.records.words import byte_at
from driftline_models.lanes import inline

_POWERS = np.array([float(10**n) for n in range(23)])  # all that a float holds exactly
_FULL = 9 * 10**17  # another digit might not fit 63 bits
_DOUBT = 2.0**-40
_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"


@inline
def read_decimal(data: np.ndarray, start: int) -> tuple[float, int]:
    """The number, and where it ends. It is NaN if there is none, or if it is left to a library.

    So is an integer that a float cannot hold, since it may be an id.
    """
    is_negative = byte_at(data, start) == _MINUS
    first = start + is_negative
    digits, at = _read_digits(data, first, 0)
    if at == first or (byte_at(data, first) == _ZERO and at > first + 1):
        return math.nan, at
    places, whole_end = 0, at
    if byte_at(data, at) == _POINT:
        digits, at = _read_digits(data, at + 1, digits)
        places = at - whole_end - 1
        if not places:
            return math.nan, at
    if byte_at(data, at) | 0x20 == _E:
        sign = byte_at(data, at + 1)
        first = at + 1 + (sign == _MINUS) + (sign == _PLUS)
        exponent, at = _read_digits(data, first, 0)
        if not 0 < at - first < 4:
            return math.nan, at
        places += exponent if sign == _MINUS else -exponent
    if digits < 0 or abs(places) >= len(_POWERS):
        return math.nan, at
    power = _POWERS[np.uint64(abs(places))]
    if digits <= EXACT:  # both are exact, so the result is rounded once (Clinger, 1990)
        number = digits / power if places >= 0 else digits * power
    else:
        number = _divide(digits, power) if places > 0 else math.nan
    return -number if is_negative else number, at


@inline
def _read_digits(data: np.ndarray, at: int, number: int) -> tuple[int, int]:
    """`number` with the digits appended, or -1 if they are too many; and where they end."""
    while np.uint64(byte_at(data, at) - _ZERO) < np.uint64(10):
        if not 0 <= number < _FULL:
            return -1, at
        number, at = 10 * number + byte_at(data, at) - _ZERO, at + 1
    return number, at


@inline
def _divide(digits: int, power: float) -> float:
    """The quotient is mended by its remainder. NaN if that leaves it almost halfway between two floats."""
    rounded = float(digits)
    quotient = rounded / power
    rest = (_multiply_add(-quotient, power, rounded) + (digits - int(rounded))) / power
    nearest = quotient + rest * (1 - _DOUBT)
    return nearest if nearest == quotient + rest * (1 + _DOUBT) else math.nan


@intrinsic
def _multiply_add(_typing: Any, _a: Any, _b: Any, _c: Any) -> Any:
    """Rounded once, on any processor."""

    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate
