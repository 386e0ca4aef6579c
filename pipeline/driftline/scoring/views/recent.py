"""Each stream's latest records, and a trail of where its clusters have been.

A stream has one block in a shared array of 8-byte words: its count of records, then TRAIL rows, then a ring of rows.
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

from driftline.scoring.views.view import row_type

BUDGET_BYTES = 1200
LEAST_ROWS = 24  # whatever the budget, up to WIDE_BYTES
WIDE_BYTES, LEAST_WIDE_ROWS = 16_384, 12
TRAIL, TRAIL_EVERY, TRAIL_RUN = 4, 128, 32
LARGEST = float(np.finfo(np.float32).max)
_HEADER = struct.Struct("<BH")  # version, width
_VERSION = 1
_SCORE, _CLUSTER, _VALUES = 2, 3, 4  # in a row read as float32


@cache
def _geometry(width: int) -> tuple[np.dtype, int, int]:
    """A block's type of row, its number of rows, and its length in words."""
    kind = row_type(width)
    rows = max(BUDGET_BYTES // kind.itemsize, min(LEAST_ROWS, WIDE_BYTES // kind.itemsize), LEAST_WIDE_ROWS)
    return kind, rows, 1 + rows * kind.itemsize // 8


def to_float32(values: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, -LARGEST), LARGEST).astype("<f4")


class Recent:
    def __init__(self) -> None:
        self._words = np.empty(0)
        self._used = 0
        self._places = np.full((0, 2), -1)  # by slot: where its block starts, and its width; -1 if it has none
        self._free: dict[int, list[int]] = defaultdict(list)  # starts, by width

    def add(self, slots: np.ndarray, values: np.ndarray, width: int, records: np.ndarray, *columns: np.ndarray) -> None:
        """Keep the first `width` columns of `values`. The columns time, score, cluster and anomaly go by `records`."""
        kind, rows, _ = _geometry(width)
        if not _all_fit(self._places, slots, width):
            distinct = np.unique(slots)
            self._reach(distinct[-1])
            for slot in distinct[self._places[distinct, 1] != width].tolist():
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
        start, width = self._place(slot)
        if start >= 0:
            self._free[width].append(start)
            self._places[slot] = -1

    def dump(self, slot: int) -> bytes:
        start, width = self._place(slot)
        return b"" if start < 0 else _HEADER.pack(_VERSION, width) + self._block(start, width).tobytes()

    def load(self, slot: int, saved: bytes) -> None:
        """Records in another format are dropped, since nothing that is scored depends on them."""
        if saved and saved[0] == _VERSION:
            self._reach(slot)
            self._allot(slot, _HEADER.unpack_from(saved)[1])[:] = np.frombuffer(saved, offset=_HEADER.size)

    def _place(self, slot: int) -> list[int]:
        return self._places[slot].tolist() if slot < len(self._places) else [-1, -1]

    def _block(self, start: int, width: int) -> np.ndarray:
        return self._words[start : start + _geometry(width)[2]]

    def _read(self, slot: int, width: int) -> tuple[int, np.ndarray]:
        if self._place(slot)[1] != width:
            self._reach(slot)
            self._widen(slot, width)
        block = self._block(*self._place(slot))
        return int(block[0]), block[1:].view(_geometry(width)[0])

    def _reach(self, slot: int) -> None:
        if slot >= len(self._places):
            self._places = np.concatenate([self._places, np.full((slot + 16, 2), -1)])

    def _allot(self, slot: int, width: int) -> np.ndarray:
        self.remove(slot)
        if self._free[width]:
            start = self._free[width].pop()
        else:
            start, self._used = self._used, self._used + _geometry(width)[2]
            if self._used > len(self._words):
                grown = np.empty(2 * self._used)  # the half that is not written to takes no memory
                grown[:start] = self._words[:start]
                self._words = grown
        self._places[slot] = start, width
        return self._block(start, width)

    def _widen(self, slot: int, width: int) -> None:
        """Give the stream a block of this width, with the latest records of the one that it had."""
        old_width = self._place(slot)[1]
        old = self.records(slot, old_width) if old_width >= 0 else None
        block = self._allot(slot, width)
        block[:] = 0
        if old is not None:
            ring = block[1:].view(_geometry(width)[0])[TRAIL:]
            old = old[-len(ring) :]
            block[0], kept = len(old), ring[: len(old)]
            kept["time"], kept["score"], kept["cluster"] = old["time"], old["score"], old["cluster"]
            kept["values"] = np.nan
            kept["values"][:, :old_width] = old["values"]


@numba.njit(cache=True)
def _all_fit(places: np.ndarray, slots: np.ndarray, width: int) -> bool:
    for slot in slots:  # noqa: SIM110 (Numba has no generator expressions)
        if slot >= len(places) or places[slot, 1] != width:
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
    for i in range(len(slots)):
        start, record = places[slots[i], 0], records[i]
        count = np.int64(words[start])
        words[start] = count + 1
        at = start + 1 + (TRAIL + np.int64(np.uint64(count) % np.uint64(depth))) * stride
        words[at] = time[record]
        halves[np.uint64(2 * at + _SCORE)] = -score[record] if anomaly[record] else score[record]
        halves[np.uint64(2 * at + _CLUSTER)] = cluster[record]
        for j in range(width):  # unsigned indices spare the check for negative ones
            halves[np.uint64(2 * at + _VALUES + j)] = _clipped(values[i, j])
        run, step = count // TRAIL_EVERY, count % TRAIL_EVERY
        if step >= TRAIL_RUN or not run:
            continue
        level = 0
        while level < TRAIL - 1 and run % 4 == 0:
            run, level = run // 4, level + 1
        mark = start + 1 + level * stride
        seen = halves[2 * mark + _SCORE] if step else 0.0
        if not anomaly[record] and (not seen or halves[2 * mark + _CLUSTER] == halves[2 * at + _CLUSTER]):
            seen += 1
            words[mark], halves[2 * mark + _CLUSTER] = words[at], halves[2 * at + _CLUSTER]
            weight = 1 / seen
            for j in range(width):
                place = np.uint64(2 * mark + _VALUES + j)
                mean, value = np.float64(halves[place]), halves[np.uint64(2 * at + _VALUES + j)]
                if seen == 1 or np.isnan(mean):
                    halves[place] = value
                elif not np.isnan(value):
                    halves[place] = mean + (value - mean) * weight
        halves[2 * mark + _SCORE] = seen


@numba.njit(cache=True, inline="always")
def _clipped(value: float) -> float:
    return LARGEST if value > LARGEST else -LARGEST if value < -LARGEST else value
