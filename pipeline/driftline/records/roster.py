"""A list of streams with no Python object for each.

In a large fleet nearly every record of a batch is of another stream, so a step for each stream is one for each record.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgspec
import numba
import numpy as np

from driftline.records.batch import Stream
from driftline.records.spans import PADDING
from driftline.records.words import SEED, gather, hash_run

_u = np.uint64  # an unsigned index spares Numba's check for a negative one
_decode_one = msgspec.msgpack.Decoder(Stream).decode
_decode_all = msgspec.msgpack.Decoder(list[Stream]).decode
_decode_names = msgspec.msgpack.Decoder(list[str]).decode


class Roster(Sequence[Stream]):
    """The msgpack of each stream, one after another. A stream may be in it more than once."""

    def __init__(self, data: np.ndarray, bounds: np.ndarray) -> None:
        self.data = data  # uint8
        self._bounds = bounds  # (n_streams + 1,)

    @classmethod
    def of(cls, streams: Sequence[Stream]) -> Self:
        if isinstance(streams, cls):
            return streams
        encoded = memoryview(msgspec.msgpack.encode(streams))
        return cls.join([encoded[1 if len(streams) < 16 else 3 if len(streams) < 2**16 else 5 :]])

    @classmethod
    def join(cls, pieces: Sequence[memoryview]) -> Self:
        """From the `data` of others."""
        data = np.frombuffer(bytearray().join(pieces), np.uint8)
        return cls(data, _find_bounds(data))

    @classmethod
    def chain(cls, rosters: Sequence["Roster"]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(roster._bounds) for roster in rosters)])
        return cls(np.concatenate([roster.data for roster in rosters]), lengths.cumsum())

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        return _decode_one(self.data[self._bounds[:-1][index] : self._bounds[1:][index]].data)

    def __iter__(self) -> Iterator[Stream]:
        return iter(_decode_all(self._as_array(self.data)))

    def take(self, indices: np.ndarray) -> "Roster":
        return Roster(*gather(self.data, self._bounds[:-1].take(indices), self._bounds[1:].take(indices)))

    def names(self) -> list[str]:
        headers, _, ends = _find_names(self.data, self._bounds)
        return _decode_names(self._as_array(gather(self.data, headers, ends)[0]))

    def encoded_names(self) -> tuple[np.ndarray, np.ndarray]:
        """The names in UTF-8, one after another, and their (n_streams + 1,) bounds."""
        return gather(self.data, *_find_names(self.data, self._bounds)[1:])

    def fingerprints(self) -> np.ndarray:
        """An odd hash of each, tags included. Its seed is secret, and new in every process."""
        return _hash(np.append(self.data, np.frombuffer(PADDING, np.uint8)), self._bounds, SEED).view(np.uint64)

    def _as_array(self, items: np.ndarray) -> bytes:
        return b"".join([b"\xdd", len(self).to_bytes(4), items.data])


@numba.njit(cache=True, inline="always")
def _read_header(data: np.ndarray, at: int) -> tuple[int, int, int]:
    """Where the msgpack header at `at` ends, and the bytes of text or the items that follow it."""
    kind: Any = np.int64(data[_u(at)])
    if kind < 0xC0:
        return (at + 1, kind & 0x1F, 0) if kind >= 0xA0 else (at + 1, 0, kind & 0xF)
    end, size = min(at + 1 + (1 if kind == 0xD9 else 2 if kind % 2 == 0 else 4), len(data)), 0
    for i in range(at + 1, end):
        size = size << 8 | int(data[i])
    return (end, size, 0) if kind <= 0xDB else (end, 0, size)


@numba.njit(cache=True)
def _find_bounds(data: np.ndarray) -> np.ndarray:
    bounds, count, at = np.empty(len(data) // 4 + 1, np.int64), 0, 0
    while at < len(data):
        start, pending = at, 1
        while pending and at < len(data):
            at, text, items = _read_header(data, at)
            at, pending = at + text, pending + items - 1
        if pending or at > len(data) or data[start] != 0x93:
            raise ValueError("a list of streams is damaged")
        bounds[count], count = start, count + 1
    bounds[count] = at
    return bounds[: count + 1].copy()


@numba.njit(cache=True)
def _find_names(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(3, n_streams) where each name's header starts, where its text starts, and where that ends."""
    places = np.empty((3, len(bounds) - 1), np.int64)
    for i in range(len(bounds) - 1):
        family, length, _ = _read_header(data, bounds[i] + 1)
        if family + length >= bounds[i + 1]:
            raise ValueError("a list of streams is damaged")
        name, name_length, _ = _read_header(data, family + length)
        places[0, i], places[1, i], places[2, i] = family + length, name, name + name_length
    return places


@numba.njit(cache=True)
def _hash(data: np.ndarray, bounds: np.ndarray, seed: int) -> np.ndarray:
    hashes = np.empty(len(bounds) - 1, np.int64)
    for i in range(len(hashes)):
        hashes[i] = hash_run(data, bounds[i], bounds[i + 1], seed) | 1
    return hashes
