"""Kernels that copy, compare and hash runs of bytes, eight at a time. No index is checked.

Numba's cache of a kernel in another file does not notice a change here, so delete it after one.
"""

import secrets
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from driftline_models.lanes import inline

SEED = secrets.randbits(62)  # secret, so that no input can be made to collide
_MULTIPLIER = 0x5851F42D4C957F2D
_WORD, _DOUBLE_WORD = ir.IntType(64), ir.IntType(128)


@intrinsic
def byte_at(_typing: Any, data: Any, _at: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.load(_address(context, builder, data, arguments)), _WORD)

    return types.int64(data, types.int64), generate


@intrinsic
def word_at(_typing: Any, data: Any, _at: Any) -> Any:
    """Eight bytes, the first of them lowest."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _load_word(context, builder, data, arguments)

    return types.int64(data, types.int64), generate


@intrinsic
def read_big_endian(_typing: Any, data: Any, _at: Any) -> Any:
    """Eight bytes, the first of them highest."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bswap(_load_word(context, builder, data, arguments))

    return types.int64(data, types.int64), generate


def _load_word(context: Any, builder: Any, kind: Any, arguments: Any) -> Any:
    return builder.load(builder.bitcast(_address(context, builder, kind, arguments), _WORD.as_pointer()), align=1)


def _address(context: Any, builder: Any, kind: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic
def _mix(_typing: Any, _word: Any) -> Any:
    """The halves of a 128-bit product, folded, so that every bit moves all others."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        product = builder.mul(builder.zext(arguments[0], _DOUBLE_WORD), _DOUBLE_WORD(_MULTIPLIER))
        return builder.trunc(builder.xor(product, builder.lshr(product, _DOUBLE_WORD(64))), _WORD)

    return types.int64(types.int64), generate


@inline
def _last_word(data: np.ndarray, at: int, length: int) -> int:
    """Fewer than eight bytes. It reads eight."""
    return word_at(data, at) & (1 << 8 * length) - 1


@inline
def hash_run(data: np.ndarray, start: int, end: int, seed: int) -> int:
    """`data` must go on for eight bytes after `end`, as for `are_same`."""
    mixed, at = seed, start
    while at + 8 <= end:
        mixed, at = _mix(mixed ^ word_at(data, at)), at + 8
    return _mix(mixed ^ _last_word(data, at, end - at) ^ end - at << 56)


@inline
def are_same(data: np.ndarray, start: int, end: int, other: np.ndarray, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    while start + 8 <= end:
        if word_at(data, start) != word_at(other, other_start):
            return False
        start, other_start = start + 8, other_start + 8
    return _last_word(data, start, end - start) == _last_word(other, other_start, end - start)


@numba.njit(cache=True)
def find_distinct(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct run, and each run's index among those."""
    mask = 15
    while mask < 2 * len(starts):
        mask = 2 * mask + 1
    table, count = np.full(mask + 1, -1, np.int32), 0
    firsts, codes = np.empty(len(starts), np.int64), np.empty(len(starts), np.int32)
    for i in range(len(starts)):
        slot = hash_run(data, starts[i], ends[i], seed) & mask
        first = table[slot]
        while first >= 0 and not are_same(data, starts[i], ends[i], data, starts[first], ends[first]):
            slot = slot + 1 & mask
            first = table[slot]
        if first < 0:
            table[slot], firsts[count], codes[i] = i, i, count
            count += 1
        else:
            codes[i] = codes[first]
    return firsts[:count], codes


@numba.njit(cache=True)
def gather(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs one after another, and their (n_runs + 1,) bounds."""
    bounds = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        bounds[i + 1] = bounds[i] + ends[i] - starts[i]
    gathered = np.empty(bounds[-1], np.uint8)
    for i in range(len(starts)):
        copy_run(gathered, bounds[i], data, starts[i], ends[i] - starts[i])
    return gathered, bounds


@intrinsic
def copy_run(_typing: Any, target: Any, _at: Any, source: Any, _start: Any, _length: Any) -> Any:
    """Returns where the run ends in `target`."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        to, start = _address(context, builder, target, arguments[:2]), _address(context, builder, source, arguments[2:])
        cgutils.raw_memcpy(builder, to, start, arguments[4], 1)
        return builder.add(arguments[1], arguments[4])

    return types.int64(target, types.int64, source, types.int64, types.int64), generate
