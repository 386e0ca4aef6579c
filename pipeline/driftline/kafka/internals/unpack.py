"""Fetched record batches straight to arrays, for the topics that users write to.

aiokafka makes three Python objects of each record. The layout is that of "Record Batch" in Kafka's documentation.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from aiokafka import codec, errors

from driftline.kafka.internals.reader import CODEC, Fetched
from driftline.records.batch import Origin
from driftline.records.messages import Messages
from driftline.records.parsing.columns import Coded
from driftline.records.spans import PADDING, Spans
from driftline.records.words import SEED, byte_at, find_distinct, read_big_endian
from driftline_models.lanes import inline

# Pieces fit the processor's cache, but are not so small that each call's cost tells.
PIECE_BYTES, PIECE_MESSAGES = 700_000, 8192

_LENGTH, _EPOCH, _MAGIC, _ATTRIBUTES, _FIRST_TIME, _MAX_TIME, _COUNT, _RECORDS = 8, 12, 16, 22, 27, 35, 57, 61
_LOG_APPEND_TIME = 0x08
_DECOMPRESS: dict[int, Callable[[Any], bytes]] = {
    1: codec.gzip_decode,
    2: lambda data: codec.snappy_decode(bytes(data)),
    3: codec.lz4_decode,
    4: codec.zstd_decode,
}
_OFFSET, _TIME, _KEY_START, _KEY_END, _VALUE_START, _VALUE_END = range(6)
_LEAST_RECORD_BYTES = 7


def unpack(fetched: Fetched, origin: Origin) -> Iterator[Messages]:
    """A piece at a time, perhaps without the tombstones."""
    if any(batch[_MAGIC] < 2 for batch in fetched.batches):  # written before Kafka 0.11
        if fetched.records:
            yield Messages.of(origin, fetched.records)
        return
    for buffer in _decompressed(fetched.batches):
        data = np.frombuffer(buffer, np.uint8)
        found = _find_records(data, len(buffer) - len(PADDING), fetched.start, fetched.end)
        count = found.shape[1]
        n_pieces = min(max(math.ceil(count / PIECE_MESSAGES), len(buffer) // PIECE_BYTES), count)
        for number in range(n_pieces):
            piece = found[:, count * number // n_pieces : count * (number + 1) // n_pieces]
            keys = Spans(buffer, piece[_KEY_START], piece[_KEY_END])
            firsts, codes = find_distinct(data, keys.starts, keys.ends, SEED)
            values = Spans(buffer, piece[_VALUE_START], piece[_VALUE_END])
            yield Messages(origin, piece[_OFFSET], Coded(list(keys.take(firsts)), codes), values, piece[_TIME])


def _decompressed(batches: list[memoryview]) -> Iterator[bytes]:
    """Some batches at a time, end to end, as they would be with no compression."""
    size = 0
    parts: list[Any] = []
    for last, batch in enumerate(batches, 1):
        if kind := batch[_ATTRIBUTES] & CODEC:
            records = _DECOMPRESS[kind](batch[_RECORDS:])
            parts += batch[:_LENGTH], (_RECORDS - _EPOCH + len(records)).to_bytes(4), batch[_EPOCH:_RECORDS], records
        else:
            parts.append(batch)
        size += len(parts[-1])
        if size >= PIECE_BYTES or last == len(batches):
            buffer, parts, size = b"".join([*parts, PADDING]), [], 0
            yield buffer


@numba.njit(cache=True)
def _find_records(data: np.ndarray, size: int, first: int, stop: int) -> np.ndarray:
    """(6, n) the records from offset `first` up to `stop`, except tombstones. No key is as an empty one."""
    room, start = 0, 0
    while start < size:
        batch_end = start + _EPOCH + _read_count(data, start + _LENGTH)
        if not start + _RECORDS <= batch_end <= size:
            raise errors.CorruptRecordException("a batch has a wrong length")
        room += min(_read_count(data, start + _COUNT), (batch_end - start) // _LEAST_RECORD_BYTES)
        start = batch_end
    found, n, at = np.empty((6, room), np.int64), 0, 0
    while at < size:
        start, batch_end, at = at, at + _EPOCH + _read_count(data, at + _LENGTH), at + _RECORDS
        is_stamped = byte_at(data, start + _ATTRIBUTES) & _LOG_APPEND_TIME
        base_time = read_big_endian(data, start + (_MAX_TIME if is_stamped else _FIRST_TIME))
        for _ in range(_read_count(data, start + _COUNT)):
            length, at = _read_varint(data, at)
            if not _LEAST_RECORD_BYTES - 1 <= length <= batch_end - at:
                raise errors.CorruptRecordException("a record does not fit its batch")
            end = at + length
            time, at = _read_varint(data, at + 1)
            offset, at = _read_varint(data, min(at, end))
            _, key_start, key_end = _read_bytes(data, at, end)
            is_live, value_start, value_end = _read_bytes(data, key_end, end)
            offset, at = offset + read_big_endian(data, start), end
            if is_live and first <= offset < stop:
                found[_OFFSET, n], found[_TIME, n] = offset, base_time + (0 if is_stamped else time)
                found[_KEY_START, n], found[_KEY_END, n] = key_start, key_end
                found[_VALUE_START, n], found[_VALUE_END, n] = value_start, value_end
                n += 1
        if at != batch_end:
            raise errors.CorruptRecordException("a batch is longer than its records")
    return found[:, :n]


@inline
def _read_count(data: np.ndarray, at: int) -> int:
    return max(read_big_endian(data, at) >> 32, 0)


@inline
def _read_bytes(data: np.ndarray, at: int, end: int) -> tuple[bool, int, int]:
    """Whether there are any, and where they start and end."""
    length, at = _read_varint(data, min(at, end))
    if at >= end or length >= end - at:
        raise errors.CorruptRecordException("a key or value does not fit its record")
    return length >= 0, at, at + max(length, 0)


@inline
def _read_varint(data: np.ndarray, at: int) -> tuple[int, int]:
    """The number, and where it ends. It reads at most ten bytes."""
    number, shift = 0, 0
    while byte_at(data, at) >= 0x80 and shift < 63:
        number, shift, at = number | (byte_at(data, at) & 0x7F) << shift, shift + 7, at + 1
    number |= byte_at(data, at) << shift
    return (number >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(number & 1), at + 1
