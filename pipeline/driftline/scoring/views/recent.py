"""Each stream's latest records, and a trail of where its clusters have been.

A stream has one block in a shared array of 8-byte words: TRAIL rows, then a ring of rows.
A block depends only on the stream's records, never on where batches were cut.

A row of the trail is the mean of a run of normal records in one cluster, with their number in place of a score.
A run begins every TRAIL_EVERY records. Each row is overwritten a quarter as often as the one before it, so that
a few rows reach far back.
"""

import struct
from collections import defaultdict
from functools import cache

import numba
import numpy as np

from driftline.memory import lasting_zeros
from driftline.scoring.views.view import row_type

BUDGET_BYTES = 1200
LEAST_ROWS = 24  # whatever the budget, up to WIDE_BYTES
WIDE_BYTES, LEAST_WIDE_ROWS = 16_384, 12
TRAIL, TRAIL_EVERY, TRAIL_RUN = 4, 256, 32
LARGEST = float(np.finfo(np.float32).max)
_HEADER = struct.Struct("<BHq")  # version, width, count
_VERSION = 1
_START, _WIDTH, _COUNT = range(3)
_CHUNK = 256
_u = np.uint64  # an unsigned index spares Numba's check for a negative one
_SCORE, _CLUSTER, _VALUES = 2, 3, 4  # in a row read as float32


@cache
def _geometry(width: int) -> tuple[np.dtype, int, int]:
    """A block's type of row, its number of rows, and its length in words."""
    kind = row_type(width)
    rows = max(BUDGET_BYTES // kind.itemsize, min(LEAST_ROWS, WIDE_BYTES // kind.itemsize), LEAST_WIDE_ROWS)
    return kind, rows, rows * kind.itemsize // 8


def to_float32(values: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, -LARGEST), LARGEST).astype("<f4")


class Recent:
    def __init__(self) -> None:
        self._words = np.empty(0)
        self._used = 0
        self._places = np.full((0, 3), -1)  # by slot: its block's start, its width, its count of records; or -1
        self._free: dict[int, list[int]] = defaultdict(list)  # starts, by width

    def add(self, slots: np.ndarray, values: np.ndarray, width: int, records: np.ndarray, *columns: np.ndarray) -> None:
        """Keep the first `width` columns of `values`. The columns time, score, cluster and anomaly go by `records`."""
        kind, rows, _ = _geometry(width)
        if not _all_fit(self._places, slots, width):
            distinct = np.unique(slots)
            self._reach(distinct[-1])
            for slot in distinct[self._places[distinct, _WIDTH] != width].tolist():
                self._widen(slot, width)
        block = self._words, self._words.view(np.float32), self._places
        _add(*block, width, kind.itemsize // 8, rows - TRAIL, slots, values, records, *columns)

    def records(self, slot: int, width: int) -> np.ndarray:
        """A copy, oldest first. Features that the stream has gained since are NaN."""
        count, rows = self._read(slot, width)
        ring = rows[TRAIL:]
        return ring.take(np.arange(max(count - len(ring), 0), count), mode="wrap")

    def trail(self, slot: int, width: int) -> np.ndarray:
        rows = self._read(slot, width)[1][:TRAIL]
        return rows[rows["score"] >= TRAIL_RUN / 4]  # the mean of fewer would show noise as movement

    def remove(self, slot: int) -> None:
        start, width, _ = self._place(slot)
        if start >= 0:
            self._free[width].append(start)
            self._places[slot] = -1

    def dump(self, slot: int) -> bytes:
        start, width, count = self._place(slot)
        return b"" if start < 0 else _HEADER.pack(_VERSION, width, count) + self._block(start, width).tobytes()

    def load(self, slot: int, saved: bytes) -> None:
        """Records in another format are dropped, since nothing that is scored depends on them."""
        if saved and saved[0] == _VERSION:
            _, width, count = _HEADER.unpack_from(saved)
            self._allot(slot, width, count)[:] = np.frombuffer(saved, offset=_HEADER.size)

    def _place(self, slot: int) -> list[int]:
        return self._places[slot].tolist() if slot < len(self._places) else [-1, -1, -1]

    def _block(self, start: int, width: int) -> np.ndarray:
        return self._words[start : start + _geometry(width)[2]]

    def _read(self, slot: int, width: int) -> tuple[int, np.ndarray]:
        if self._place(slot)[_WIDTH] != width:
            self._widen(slot, width)
        start, _, count = self._place(slot)
        return count, self._block(start, width).view(_geometry(width)[0])

    def _reach(self, slot: int) -> None:
        if slot >= len(self._places):
            self._places = np.concatenate([self._places, np.full((slot + 16, 3), -1)])

    def _allot(self, slot: int, width: int, count: int) -> np.ndarray:
        self._reach(slot)
        self.remove(slot)
        if self._free[width]:
            start = self._free[width].pop()
        else:
            start, self._used = self._used, self._used + _geometry(width)[2]
            if self._used > len(self._words):
                grown = lasting_zeros(2 * self._used, self._words.dtype)
                grown[:start] = self._words[:start]
                self._words = grown
        self._places[slot] = start, width, count
        return self._block(start, width)

    def _widen(self, slot: int, width: int) -> None:
        """Give the stream a block of this width, with the latest records of the one that it had."""
        (kind, rows, _), old_width = _geometry(width), self._place(slot)[_WIDTH]
        if not 0 <= old_width < width:
            self._allot(slot, width, 0)[:] = 0
            return
        old = self.records(slot, old_width)[TRAIL - rows :]
        block = self._allot(slot, width, len(old))
        block[:] = 0
        kept = block.view(kind)[TRAIL : TRAIL + len(old)]
        kept["time"], kept["score"], kept["cluster"] = old["time"], old["score"], old["cluster"]
        kept["values"] = np.nan
        kept["values"][:, :old_width] = old["values"]


@numba.njit(cache=True)
def _all_fit(places: np.ndarray, slots: np.ndarray, width: int) -> bool:
    for slot in slots:  # noqa: SIM110 (Numba has no generator expressions)
        if slot >= len(places) or places[slot, _WIDTH] != width:
            return False
    return True


@numba.njit(cache=True, error_model="numpy")
def _add(
    words: np.ndarray,
    halves: np.ndarray,
    places: np.ndarray,
    width: int,
    stride: int,
    depth: int,
    slots: np.ndarray,
    values: np.ndarray,
    records: np.ndarray,
    time: np.ndarray,
    score: np.ndarray,
    cluster: np.ndarray,
    anomaly: np.ndarray,
) -> None:
    counts, rows = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.int64)
    for first in range(0, len(slots), _CHUNK):
        size = min(_CHUNK, len(slots) - first)
        # A short loop touches the rows first, so that with many streams their cache misses overlap.
        for n in range(size):
            slot = slots[first + n]
            count = counts[n] = places[slot, _COUNT]
            places[slot, _COUNT] = count + 1
            rows[n] = places[slot, _START] + (TRAIL + np.int64(np.uint64(count) % np.uint64(depth))) * stride
        for n in range(size):
            words[_u(rows[n])] = words[_u(rows[n] + stride - 1)] = 0.0
        for n in range(size):
            i, at = first + n, 2 * rows[n]
            record = _u(records[i])
            words[_u(rows[n])] = time[record]
            halves[_u(at + _SCORE)] = -score[record] if anomaly[record] else score[record]
            halves[_u(at + _CLUSTER)] = cluster[record]
            for j in range(width):
                value = values[_u(i), _u(j)]
                halves[_u(at + _VALUES + j)] = LARGEST if value > LARGEST else -LARGEST if value < -LARGEST else value
            if counts[n] % TRAIL_EVERY < TRAIL_RUN and counts[n] >= TRAIL_EVERY:
                mark = 2 * (places[slots[i], _START] + _level(counts[n] // TRAIL_EVERY) * stride)
                if not counts[n] % TRAIL_EVERY:
                    halves[mark + _SCORE] = 0
                if not anomaly[record]:
                    _average_in(halves, mark, at, width)


@numba.njit(cache=True)
def _level(run: int) -> int:
    """The row of the trail that this run overwrites."""
    level = 0
    while level < TRAIL - 1 and run % 4 == 0:
        run, level = run // 4, level + 1
    return level


@numba.njit(cache=True)
def _average_in(halves: np.ndarray, mark: int, row: int, width: int) -> None:
    """A run's first record decides which cluster it follows."""
    seen = halves[mark + _SCORE] + 1
    if seen == 1:
        for j in range(_VALUES + width):
            halves[_u(mark + j)] = halves[_u(row + j)]
    elif halves[mark + _CLUSTER] == halves[row + _CLUSTER]:
        weight = 1 / seen
        for j in range(_VALUES, _VALUES + width):
            mean, value = np.float64(halves[_u(mark + j)]), np.float64(halves[_u(row + j)])
            moved = value if np.isnan(mean) else mean + (value - mean) * weight
            halves[_u(mark + j)] = mean if np.isnan(value) else moved
    else:
        return
    halves[mark + _SCORE] = seen
