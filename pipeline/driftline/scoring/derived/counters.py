"""Every stream's series, in one shared array, and a batch's cells through them."""

import math
from typing import NamedTuple

import numba
import numpy as np

from driftline.memory import lasting_zeros
from driftline.records.batch import Batch
from driftline.scoring.derived.plan import AMOUNT, AS_IS, COUNTER, DESTINATION, GUESSED, NAMED_LIKE_ID, SUM, Plan
from driftline.scoring.derived.series import (
    GAUGE,
    SEQUENCE,
    SERIES,
    UNDECIDED,
    YOUNG,
    declared_rate,
    guess,
    recent_total,
    rests,
)
from driftline.scoring.streams import MAX_FEATURES
from driftline_models.mixture.compiled import kernel

HIDDEN, HAS_RATE = 1, 2

# A stream's series lie side by side in the shared array.
_SHELF = np.dtype(
    [
        ("start", "<i8"),
        ("settled_for", "<i8"),  # the signature of a plan that has nothing but gauges for this stream; not saved
        ("count", "<i2"),
        ("room", "<i2"),
        ("age", "u1"),  # in records; stops counting past YOUNG
    ],
    align=True,
)


class Edits(NamedTuple):
    flags: np.ndarray  # (n_cells,) uint8: HIDDEN and HAS_RATE
    rates: np.ndarray  # (n_cells,) set only where HAS_RATE is
    anew: np.ndarray  # (n_records,) bool; see `Derived.anew`


class Counters:
    def __init__(self) -> None:
        self._shelves = np.zeros(0, _SHELF)
        self._series = np.zeros(0, SERIES)
        self._used = 0

    def follow(self, batch: Batch, slots: np.ndarray, plan: Plan, n_slots: int) -> tuple[Edits, bool]:
        """What becomes of each cell, and whether any changes."""
        self._shelves = at_least(self._shelves, n_slots)
        edits = Edits(np.zeros(len(batch.value), np.uint8), np.empty(len(batch.value)), np.zeros(batch.size, bool))
        cells = batch.time, batch.width, batch.field, batch.value
        record, is_edited, scratch = 0, False, np.empty((3, len(plan.key)), np.int64)
        while True:
            record, self._used, edited = _follow(
                self._shelves, self._series, self._used, record, slots, *cells,
                plan.treatment, plan.key, plan.divisor, plan.signature, plan.has_flows, *edits, scratch,
            )  # fmt: skip
            is_edited |= edited
            if record == batch.size:
                return edits, is_edited
            self._make_room()

    def of_stream(self, slot: int) -> np.ndarray:
        start, _, count, _, _ = self._shelves[slot].item()
        return self._series[start : start + count]

    def remove(self, slot: int) -> None:
        self._shelves[slot : slot + 1] = 0

    def dump(self, slot: int) -> bytes:
        return self._shelves["age"][slot].tobytes() + self.of_stream(slot).tobytes()

    def load(self, slot: int, saved: bytes) -> None:
        series = np.frombuffer(saved, SERIES, offset=1)
        self._shelves = at_least(self._shelves, slot + 1)
        if self._used + len(series) > len(self._series):
            self._make_room()
        self._shelves[slot] = self._used, 0, len(series), len(series), saved[0]
        self._series[self._used : self._used + len(series)] = series
        self._used += len(series)

    def _make_room(self) -> None:
        """Move to an array with as much again to spare, leaving behind what streams have given up."""
        larger = lasting_zeros(2 * int(self._shelves["room"].sum(dtype=np.int64)) + MAX_FEATURES, SERIES)
        self._used = _repack(self._shelves, self._series, larger)
        self._series = larger


def at_least(array: np.ndarray, size: int) -> np.ndarray:
    """The array, with zeros added if it is shorter than `size`."""
    if len(array) >= size:
        return array
    larger = np.zeros((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@numba.njit(cache=True)
def _repack(shelves: np.ndarray, series: np.ndarray, into: np.ndarray) -> int:
    used = 0
    for slot in range(len(shelves)):
        shelf = shelves[slot]
        for i in range(shelf.count):
            into[used + i] = series[shelf.start + i]
        shelf.start = used
        used += shelf.room
    return used


@kernel
def _follow(
    shelves: np.ndarray,
    series: np.ndarray,
    used: int,
    first: int,
    slots: np.ndarray,
    time: np.ndarray,
    width: np.ndarray,
    field: np.ndarray,
    value: np.ndarray,
    treatment: np.ndarray,
    key: np.ndarray,
    divisor: np.ndarray,
    signature: int,
    has_flows: bool,
    flags: np.ndarray,
    rates: np.ndarray,
    anew: np.ndarray,
    scratch: np.ndarray,
) -> tuple[int, int, bool]:
    """Go on from the record `first`. Returns the record that found `series` full, or else the number of records."""
    active, places = scratch[0], scratch[1]  # a record's cells that need work, and where their series are
    cell_of = scratch[2]  # each field's latest cell that has a rate
    cell_of[:] = -1
    end, is_edited = width[:first].sum(), False
    for record in range(first, len(slots)):
        start, end = end, end + width[record]
        if slots[record] < 0:
            continue
        shelf = shelves[slots[record]]
        if shelf.settled_for == signature:
            shelf.age = min(shelf.age + 1, YOUNG + 1)
            continue

        is_flow = False
        for cell in range(start, end if has_flows else start):
            is_flow |= treatment[field[cell]] == DESTINATION and not math.isnan(value[cell])

        # Find the series first: this part can be done again if there is no room for them.
        n_active = n_plain = place = 0
        for cell in range(start, end):
            code = field[cell]
            if treatment[code] < (AMOUNT if is_flow else GUESSED) or math.isnan(value[cell]):
                n_plain += treatment[code] == AS_IS
                continue
            # Fields mostly come in the same order, so the search starts after the last one found.
            for _ in range(shelf.count):
                place = place if place < shelf.count else 0
                if series[shelf.start + place].key == key[code]:
                    break
                place += 1
            else:
                if shelf.count == MAX_FEATURES:
                    continue
                if shelf.count == shelf.room:
                    coming = 0
                    for later in range(cell, end):
                        coming += treatment[field[later]] >= AMOUNT
                    room = min(shelf.count + max(coming, shelf.count // 4), MAX_FEATURES)
                    if used + room > len(series):
                        return record, used, is_edited
                    for i in range(shelf.count):
                        series[used + i] = series[shelf.start + i]
                    shelf.start, shelf.room = used, room
                    used += room
                place = shelf.count
                series[shelf.start + place].key = key[code]
                shelf.count += 1
            if series[shelf.start + place].kind == GAUGE:
                n_plain += 1
            elif not rests(series[shelf.start + place], value[cell], time[record]):
                active[n_active], places[n_active] = cell, place
                n_active += 1
            place += 1
        shelf.age = min(shelf.age + 1, YOUNG + 1)
        if n_plain == len(key):
            shelf.settled_for = signature

        has_sums = False
        for i in range(n_active):
            cell, one = active[i], series[shelf.start + places[i]]
            how, is_shown = treatment[field[cell]], False
            if how == AMOUNT:
                rate = recent_total(one, value[cell], time[record])
            elif how >= COUNTER:
                rate = declared_rate(one, value[cell], time[record], how == SUM)
                has_sums |= how == SUM
            else:
                was_undecided = one.kind == UNDECIDED
                is_shown, rate = guess(one, value[cell], time[record], how == NAMED_LIKE_ID)
                if was_undecided and GAUGE < one.kind <= SEQUENCE and shelf.age <= YOUNG:
                    anew[record] = True
            if math.isfinite(rate):
                flags[cell], rates[cell], cell_of[field[cell]] = HAS_RATE + (not is_shown), rate, cell
                is_edited = True
            elif not is_shown:
                flags[cell], is_edited = HIDDEN, True
        for i in range(n_active if has_sums else 0):
            cell = active[i]
            if treatment[field[cell]] == SUM and flags[cell] & HAS_RATE:
                counted = cell_of[divisor[field[cell]]] if divisor[field[cell]] >= 0 else -1
                rates[cell] = rates[cell] / rates[counted] if counted >= start else np.nan
                flags[cell] = HIDDEN + HAS_RATE * math.isfinite(rates[cell])
    return len(slots), used, is_edited
