"""What each source of network flows did in the last minute.

Flows are counted in the minute of their own time, not of their arrival: a row is written when its
connection ends, which may be hours after the time that it carries. A source keeps a few minutes, each
with a bitmap of hashed destinations and one of ports. The window slides by giving the previous minute
the weight of the part that the current one has yet to run.
"""

import math
import zlib
from typing import Any, NamedTuple

import numba
import numpy as np

from driftline.records.batch import Batch
from driftline.scoring.derived.counters import at_least
from driftline.scoring.derived.plan import DESTINATION, FAILED, FLOW_FEATURES, Plan
from driftline.scoring.silence import CLOCK_RESET_RUN

WINDOW_S = 60.0
MINUTES = 6  # kept for each source: two for the present, and the rest for rows that are out of order
WORDS = 8  # of 64 bits in a bitmap, which counts up to about 3,000 distinct values
CONNECTIONS, DESTINATIONS, PORTS, FAILED_SHARE = range(len(FLOW_FEATURES))

# A surge is a source's traffic above both a floor and a multiple of what it makes a habit of.
# The floors are connections, destinations and ports in a minute.
FLOORS = (400.0, math.inf, math.inf)  # many ports may be a server's answers to its clients
FLOORS_WHEN_FAILING = (150.0, 40.0, 25.0)
FAILING_FROM = 0.5  # of the connections
HABIT_MARGIN = 4.0
SPELL_S = 3600.0  # a level is a habit once it has been reached in two spells
HABIT_FADING = 0.5 ** (1 / 168)  # per spell in which the source sends

_MINUTE = np.dtype(
    [
        ("number", "<f8"),
        ("elapsed", "<f8"),  # the part of it that its latest flow has seen
        ("used", "<i8"),  # the source's `flows` when it was last read
        ("connections", "<u4"),
        ("failures", "<u4"),
        ("bits", "<u8", (2 * WORDS,)),  # destinations, then ports
    ]
)
_SOURCE = np.dtype(
    [
        ("flows", "<i8"),
        ("present", "<f8"),  # the number of the latest minute
        ("late_run", "<i8"),
        ("spell_start", "<f8"),
        ("spell_peak", "<f8", (len(FLOORS),)),
        ("peak", "<f8", (len(FLOORS),)),
        ("habit", "<f8", (len(FLOORS),)),
    ]
)


class Traffic(NamedTuple):
    """A batch's flows, each with its source's last minute."""

    records: np.ndarray  # (n_flows,) ascending
    values: np.ndarray  # (n_flows, 4) connections, destinations, ports and the share that failed; NaN if not told
    is_late: np.ndarray  # (n_flows,) its minute may have been forgotten, so `values` may be too low
    excess: np.ndarray  # (n_flows, 3) connections, destinations and ports, as multiples of their limits
    limits: np.ndarray  # (n_flows, 3)

    def features(self) -> tuple[np.ndarray, np.ndarray]:
        """The records that are on time, and their FLOW_FEATURES. Traffic is bursty, so counts vary by factors."""
        values = self.values[~self.is_late]
        values[:, :FAILED_SHARE] = _log10(values[:, :FAILED_SHARE])
        return self.records[~self.is_late], values


class Flows:
    def __init__(self) -> None:
        self._sources = np.zeros(0, _SOURCE)
        self._minutes = np.zeros((0, MINUTES), _MINUTE)

    def measure(self, batch: Batch, slots: np.ndarray, plan: Plan) -> Traffic:
        flows = np.full((batch.size, 3), np.nan)  # destination, port, failed
        cells = np.flatnonzero((plan.treatment[batch.field] >= DESTINATION) & (plan.treatment[batch.field] <= FAILED))
        codes, values = batch.field[cells], batch.value[cells]
        is_text = np.array([field.is_text for field in batch.fields])[codes] & ~np.isnan(values)
        hashes = np.array([zlib.crc32(text.encode()) for text in batch.texts], float)
        values[is_text] = hashes[values[is_text].astype(int)]
        flows[np.repeat(np.arange(batch.size), batch.width)[cells], plan.treatment[codes] - DESTINATION] = values
        records = np.flatnonzero(~np.isnan(flows[:, 0]) & (slots >= 0))
        self._reach(int(slots.max()))
        measured = _measure(self._sources, self._minutes, slots[records], batch.time[records], flows[records])
        return Traffic(records, *measured)

    def remove(self, slot: int) -> None:
        self._sources[slot : slot + 1] = 0
        self._minutes[slot : slot + 1] = 0

    def dump(self, slot: int) -> bytes:
        if slot >= len(self._sources) or not self._sources["flows"][slot]:
            return b""
        return self._sources[slot].tobytes() + self._minutes[slot].tobytes()

    def load(self, slot: int, saved: bytes) -> None:
        if saved:
            self._reach(slot)
            self._sources[slot] = np.frombuffer(saved, _SOURCE, 1)[0]
            self._minutes[slot] = np.frombuffer(saved, _MINUTE, offset=_SOURCE.itemsize)

    def _reach(self, slot: int) -> None:
        self._sources, self._minutes = at_least(self._sources, slot + 1), at_least(self._minutes, slot + 1)


@numba.njit(cache=True)
def _log10(values: np.ndarray) -> np.ndarray:
    """Compiled, since NumPy picks its routine by the array's layout, and results must not depend on the batch."""
    return np.log10(values)


@numba.njit(cache=True, error_model="numpy")
def _measure(
    sources: np.ndarray, minutes: np.ndarray, slots: np.ndarray, times: np.ndarray, flows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    values, is_late = np.full((len(slots), len(FLOW_FEATURES)), np.nan), np.zeros(len(slots), np.bool_)
    excess, limits = np.zeros((len(slots), len(FLOORS))), np.empty((len(slots), len(FLOORS)))
    identities = flows.view(np.uint64)
    for i, slot in enumerate(slots):
        source, number = sources[slot], np.floor(times[i] / WINDOW_S)
        source.late_run = source.late_run + 1 if number < source.present - 1 else 0
        if not source.flows or number > source.present or source.late_run >= CLOCK_RESET_RUN:
            source.present, source.late_run = number, 0
        is_late[i] = source.late_run > 0
        source.flows += 1

        now, before = _find(minutes[slot], number, source.present)
        minute = minutes[slot, now]
        earlier = minutes[slot, before if before >= 0 else now]
        minute.used = earlier.used = source.flows
        minute.elapsed = max(minute.elapsed, times[i] / WINDOW_S - number)
        minute.connections += 1
        minute.failures += flows[i, 2] > 0
        weight = 1 - minute.elapsed if before >= 0 else 0.0

        values[i, CONNECTIONS] = minute.connections + weight * earlier.connections
        for column in (DESTINATIONS, PORTS):
            if not math.isnan(flows[i, column - 1]):
                first = (column - 1) * WORDS
                values[i, column] = _count_distinct(minute, earlier, weight, first, identities[i, column - 1])
        if not math.isnan(flows[i, 2]):
            values[i, FAILED_SHARE] = (minute.failures + weight * earlier.failures) / values[i, CONNECTIONS]

        _end_spell(source, times[i])
        floors = FLOORS_WHEN_FAILING if values[i, FAILED_SHARE] >= FAILING_FROM else FLOORS
        for column in range(len(FLOORS)):
            limits[i, column] = max(floors[column], HABIT_MARGIN * source.habit[column])
            if values[i, column] > 0 and floors[column] < math.inf:
                excess[i, column] = values[i, column] / limits[i, column]
                source.spell_peak[column] = max(source.spell_peak[column], values[i, column])
    return values, is_late, excess, limits


@numba.njit(cache=True, inline="always")
def _find(minutes: np.ndarray, number: float, present: float) -> tuple[int, int]:
    """Where the minute is, and the one before it or -1. A new one takes the place of the least recently used."""
    now = before = oldest = -1
    for i in range(MINUTES):
        minute = minutes[i]
        if minute.used and minute.number == number:
            now = i
        elif minute.used and minute.number == number - 1:
            before = i
        elif not (minute.used and present - 1 <= minute.number <= present) and (
            oldest < 0 or minute.used < minutes[oldest].used
        ):
            oldest = i
    if now < 0:
        now, minute = oldest, minutes[oldest]
        minute.number, minute.elapsed, minute.connections, minute.failures = number, 0.0, 0, 0
        minute.bits[:] = 0
    return now, before


@numba.njit(cache=True, inline="always")
def _count_distinct(minute: Any, earlier: Any, weight: float, first: int, identity: np.uint64) -> float:
    """Add one value to the bitmap that starts at the word `first`, and estimate how many the window holds."""
    for multiplier in (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)):
        identity = (identity ^ identity >> np.uint64(32)) * multiplier
    bit = np.int64(identity >> np.uint64(40)) % (64 * WORDS)
    minute.bits[first + bit // 64] |= np.uint64(1) << np.uint64(bit % 64)
    own = both = 0
    for word in range(first, first + WORDS):
        own += _ones(minute.bits[word])
        both += _ones(minute.bits[word] | earlier.bits[word])
    return _DISTINCT[own] + weight * (_DISTINCT[both] - _DISTINCT[own])


# Linear counting (Whang, Vander-Zanden and Taylor, 1990): how many values it takes to set so many bits.
_DISTINCT = np.round(-64 * WORDS * np.log1p(-np.arange(64 * WORDS + 1).clip(max=64 * WORDS - 1) / (64 * WORDS)))


@numba.njit(cache=True, inline="always")
def _ones(word: np.uint64) -> int:
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@numba.njit(cache=True, inline="always")
def _end_spell(source: Any, time: float) -> None:
    if source.late_run or abs(time - source.spell_start) < SPELL_S:
        return
    source.spell_start = time
    for column in range(len(FLOORS)):
        repeated = min(source.spell_peak[column], source.peak[column])
        source.habit[column] = max(source.habit[column] * HABIT_FADING, repeated)
        source.peak[column] = max(source.peak[column] * HABIT_FADING, source.spell_peak[column])
        source.spell_peak[column] = 0.0
