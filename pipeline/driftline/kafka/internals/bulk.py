"""Kafka's record batches straight from arrays, for the topics that get something of every record.

aiokafka's builder needs two Python objects for each, and computes its checksum in software. The layout
is that of "Record Batch" in Kafka's documentation, with no headers and no compression.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import google_crc32c
import numba
import numpy as np
from aiokafka import TopicPartition

from driftline.kafka.internals.reader import TRANSACTIONAL
from driftline.kafka.internals.writer import BATCH_BYTES, RECORD_OVERHEAD
from driftline.records.words import copy_run

_UNCHECKED = struct.Struct(">qiibI")  # base offset, length, leader epoch, magic, checksum of all that follows
_CHECKED = struct.Struct(">hiqqqhii")  # attributes, last offset, two times, producer id and epoch, sequence, count
_HEADER_BYTES = _UNCHECKED.size + _CHECKED.size


class Bulk(NamedTuple):
    """Records for one partition."""

    tp: TopicPartition
    keys: np.ndarray  # uint8, one after another
    key_bounds: np.ndarray  # (n_keys + 1,)
    key: np.ndarray  # for each record, into `keys`
    values: np.ndarray  # uint8, one after another
    ends: np.ndarray  # where each value ends

    @classmethod
    def of(cls, tp: TopicPartition, keys: Sequence[bytes], values: Sequence[bytes]) -> "Bulk":
        joined, bounds = _join(values)
        return cls(tp, *_join(keys), np.arange(len(keys), dtype=np.int32), joined, bounds[1:])

    def batches(self, transactional: bool, now_ms: int) -> Iterator["_Batch"]:
        first = 0
        while first < len(self.ends):
            data, last = _pack(self.keys, self.key_bounds, self.key, self.values, self.ends, first)
            yield _Batch(data, last - first, transactional, now_ms)
            first = last


def _join(items: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    bounds = np.fromiter(map(len, [b"", *items]), np.int64, len(items) + 1).cumsum()
    return np.frombuffer(bytearray().join(items), np.uint8), bounds


class _Batch:
    """What aiokafka's accumulator needs of a closed BatchBuilder."""

    def __init__(self, data: np.ndarray, count: int, transactional: bool, now_ms: int) -> None:
        self._data, self._count = data, count
        self._attributes, self._now_ms = TRANSACTIONAL * transactional, now_ms

    def _set_producer_state(self, *id_epoch_and_sequence: int) -> None:
        data, count, now_ms = self._data.data, self._count, self._now_ms
        checked = self._attributes, count - 1, now_ms, now_ms, *id_epoch_and_sequence, count
        _CHECKED.pack_into(data, _UNCHECKED.size, *checked)
        _UNCHECKED.pack_into(data, 0, 0, len(data) - 12, -1, 2, google_crc32c.value(data[_UNCHECKED.size :]))

    def _build(self) -> memoryview:
        return self._data.data

    def record_count(self) -> int:
        return self._count

    def closed(self) -> bool:
        return True

    def close(self) -> None:
        pass


@numba.njit(cache=True)
def _pack(
    keys: np.ndarray, key_bounds: np.ndarray, key: np.ndarray, values: np.ndarray, ends: np.ndarray, first: int
) -> tuple[np.ndarray, int]:
    """As many records from `first` on as fit a batch, after room for its header; and the next record."""
    start = ends[first - 1] if first else 0
    last, size = first, _HEADER_BYTES
    while last < len(ends):
        more = key_bounds[key[last] + 1] - key_bounds[key[last]] + RECORD_OVERHEAD
        if last > first and size + more + ends[last] - start > BATCH_BYTES:
            break
        last, size = last + 1, size + more
    data, at = np.empty(size + ends[last - 1] - start, np.uint8), _HEADER_BYTES
    for record in range(first, last):
        key_start, key_length = key_bounds[key[record]], key_bounds[key[record] + 1] - key_bounds[key[record]]
        length = ends[record] - start
        varints = _varint_size(record - first) + _varint_size(key_length) + _varint_size(length)
        at = _put_varint(data, at, 3 + varints + key_length + length)
        data[at] = data[at + 1] = 0  # attributes, and the time since the batch's
        at = _put_varint(data, _put_varint(data, at + 2, record - first), key_length)
        at = _put_varint(data, copy_run(data, at, keys, key_start, key_length), length)
        at = _put_varint(data, copy_run(data, at, values, start, length), 0)  # no headers
        start = ends[record]
    return data[:at], last


@numba.njit(cache=True, _nrt=False)
def _put_varint(data: np.ndarray, at: int, number: int) -> int:
    number *= 2  # zigzag, for one that is not negative
    while number >= 0x80:
        data[at] = number & 0x7F | 0x80
        at, number = at + 1, number >> 7
    data[at] = number
    return at + 1


@numba.njit(cache=True)
def _varint_size(number: int) -> int:
    return 1 + (number >= 1 << 6) + (number >= 1 << 13) + (number >= 1 << 20) + (number >= 1 << 27)
