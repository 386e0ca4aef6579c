"""Functions of lanes that are built from the simple operations."""

import math
import struct
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba.extending import intrinsic, register_jitable

from driftline_models.lanes.kinds import DOUBLES, INTEGERS, LANES
from driftline_models.lanes.memory import Span, eights
from driftline_models.lanes.values import Lanes, broadcast, emit, lane_numbers, where

Function = TypeVar("Function", bound=Callable[..., Any])
_LONGS = ir.VectorType(ir.IntType(64), LANES)
_FRACTION_BITS = _LONGS([52] * LANES)
_ROOT_OF_HALF = _LONGS(list(struct.unpack("q", struct.pack("d", math.sqrt(0.5)))) * LANES)
_LN2 = math.log(2)
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it rounds to a whole number, and leaves that in the last bits as an exponent


def inline(function: Function) -> Function:
    """Compile a function that runs for every record, and so is worth copying into its callers."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function)


@inline
def blocks_for(count: int) -> int:
    return (count + LANES - 1) // LANES


@inline
def with_lane(lanes: Lanes, k: int, value: float) -> Lanes:
    return where(lane_numbers() == k, value, lanes)


@inline
def load(span: Span, block: int, beyond: float) -> Lanes:
    """A block of a span of floats that may end within it."""
    left = len(span) - block * LANES
    if left >= LANES:
        return eights(span)[block]
    lanes = broadcast(beyond)
    for k in range(LANES - 1):
        if k >= left:
            break
        lanes = with_lane(lanes, k, span[block * LANES + k])
    return lanes


@inline
def store(span: Span, block: int, lanes: Lanes) -> None:
    """Write a block of a span that may end within it."""
    for k in range(LANES):
        if block * LANES + k < len(span):
            span[block * LANES + k] = lanes[k]


def _doublings(builder: Any, lanes: Any) -> Any:
    return builder.ashr(builder.sub(builder.bitcast(lanes, _LONGS), _ROOT_OF_HALF), _FRACTION_BITS)


@intrinsic
def _exponent(_typing: Any, value: Any) -> Any:
    return emit(INTEGERS(DOUBLES), lambda builder, lanes: builder.trunc(_doublings(builder, lanes), INTEGERS.vector))


@intrinsic
def _mantissa(_typing: Any, value: Any) -> Any:
    """Between √½ and √2."""

    def build(builder: Any, lanes: Any) -> Any:
        exponent = builder.shl(_doublings(builder, lanes), _FRACTION_BITS)
        return builder.bitcast(builder.sub(builder.bitcast(lanes, _LONGS), exponent), DOUBLES.vector)

    return emit(DOUBLES(DOUBLES), build)


@intrinsic
def _last_bits_as_exponent(_typing: Any, value: Any) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(lanes, _LONGS), _FRACTION_BITS), DOUBLES.vector)

    return emit(DOUBLES(DOUBLES), build)


@inline
def log(value: Lanes) -> Lanes:
    """Of positive, finite values, to within 1e-12."""
    mantissa = _mantissa(value)
    s = (mantissa - 1) / (mantissa + 1)  # the mantissa's logarithm is 2 artanh s
    s2 = s * s
    s4 = s2 * s2
    low, high = (2 + 2 / 3 * s2) + s4 * (2 / 5 + 2 / 7 * s2), (2 / 9 + 2 / 11 * s2) + 2 / 13 * s4
    return _LN2 * _exponent(value) + s * (low + s4 * s4 * high)


@inline
def exp(value: Lanes) -> Lanes:
    """To within 1e-11 of itself. Values beyond ±700 count as that."""
    value = min(max(value, -700.0), 700.0)
    rounded = value * (1 / _LN2) + _ROUNDER
    r = value - (rounded - _ROUNDER) * _LN2
    r2 = r * r
    r4 = r2 * r2
    low, middle = (1 + r) + r2 * (1 / 2 + 1 / 6 * r), (1 / 24 + 1 / 120 * r) + r2 * (1 / 720 + 1 / 5040 * r)
    return (low + r4 * middle + r4 * r4 * (1 / 40320 + 1 / 362880 * r)) * _last_bits_as_exponent(rounded)
