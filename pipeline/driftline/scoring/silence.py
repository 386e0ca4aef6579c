"""Each stream's cadence, and how long it may pause before that is silence.

Pauses are measured on the observed clock, which moves only as ticks vouch for every input partition.
So lag, a worker's downtime and an outage of Kafka are never silence.
"""

import math
from typing import Any

import msgspec
import numba
import numpy as np

from driftline.scoring.entries import Tick

LEAST_GAPS = 30  # before a cadence is believed
LEAST_ON_TIME = 0.8  # share of gaps within half of the usual one; random arrivals reach about 0.4
MISSED_BEATS = 5.0
HABIT_MARGIN = 2.5  # times the longest pause that the stream makes a habit of
PAUSE_FADING = 0.5 ** (1 / 1000)  # per record
LEAST_SILENCE_S = 20.0  # producers commonly hold records back for ten seconds
LONGEST_STEP_S = 6.0  # ticks that are further apart than this mean that nobody was watching
REPLAYED_AFTER_S = 86400.0
CLOCK_RESET_RUN = 8  # so many late records in a row mean that the stream's clock was set back


class ObservedClock(msgspec.Struct):
    now: float = 0.0  # seconds for which all inputs have been watched
    slowest: float = 0.0  # wall-clock time up to which all inputs have been forwarded
    forwarded: dict[str, dict[int, float]] = {}

    def advance(self, tick: Tick) -> bool:
        self.forwarded = {topic: self.forwarded.get(topic, {}) for topic in tick.inputs}
        for topic, partition, time in tick.times:
            self.forwarded[topic][partition] = time
        times = (self.forwarded[topic].get(p, 0.0) for topic, count in tick.inputs.items() for p in range(count))
        slowest = min(times, default=0.0)
        step = min(slowest - self.slowest, LONGEST_STEP_S)
        if slowest:
            self.slowest = slowest
        self.now += max(step, 0.0)
        return step > 0


def missed_for(status: np.ndarray, clock: ObservedClock) -> np.ndarray:
    """(n_slots,) for how long each stream has been missed, or 0.

    Nobody misses a stream whose records were old, and came faster than real time: that is a replay.
    """
    quiet_s = clock.now - status["heard_at"]
    is_live = status["in_step"] | (clock.slowest - status["last_time"] < quiet_s + REPLAYED_AFTER_S)
    return np.where(is_live & (quiet_s > LEAST_SILENCE_S), quiet_s, 0.0)


@numba.njit(cache=True)
def follow(status: np.ndarray, slots: np.ndarray, times: np.ndarray, now: float) -> tuple[np.ndarray, np.ndarray]:
    """Learn cadences from records that arrive at `now`.

    Returns the records that end an open silence, and for each gap in event time that was long enough
    to be silence: (the record that confirms it, when the gap began, when that became silence, its end).
    """
    returns, gaps = np.empty(len(slots), np.int64), np.empty((len(slots), 4))
    n_returns = n_gaps = 0
    for i in range(len(slots)):
        stream, time = status[slots[i]], times[i]
        waited = now - stream.heard_at
        if waited > 0:
            stream.in_step = abs(time - stream.time_when_heard - waited) < LEAST_SILENCE_S + stream.usual_gap
            stream.heard_at, stream.time_when_heard = now, time
        if not math.isnan(stream.silence_since):
            stream.silence_since = np.nan
            returns[n_returns] = i
            n_returns += 1
        # A jump in time counts once the next record agrees with it, since one wild date must do no harm.
        if time - stream.last_time > abs(time - stream.held_time) or time >= stream.held_time:
            if stream.held_time - stream.last_time > _patience(stream):
                since = stream.last_time + _patience(stream)
                gaps[n_gaps] = float(i), stream.last_time, since, stream.held_time
                n_gaps += 1
            _learn(stream, stream.held_time, 0.0)
        stream.held_time = np.nan
        stream.late_run = stream.late_run + 1 if time < stream.last_time else 0
        if math.isnan(stream.last_time) or stream.late_run >= CLOCK_RESET_RUN:
            stream.last_time = time
        elif stream.gaps and time - stream.last_time > MISSED_BEATS * stream.usual_gap:
            stream.held_time = time
        elif time > stream.last_time:
            _learn(stream, time, waited)
    return returns[:n_returns], gaps[:n_gaps]


@numba.njit(cache=True)
def overdue(status: np.ndarray, quiet_s: np.ndarray) -> np.ndarray:
    """(n_slots,) the event time at which each stream became silent, or NaN if it has not, or not newly."""
    since = np.full(len(status), np.nan)
    for slot in range(len(status)):
        stream = status[slot]
        if math.isnan(stream.silence_since) and quiet_s[slot] > _patience(stream):
            since[slot] = np.fmax(stream.last_time, stream.held_time) + _patience(stream)
    return since


@numba.njit(cache=True, inline="always")
def _patience(stream: Any) -> float:
    if stream.gaps < LEAST_GAPS or stream.on_time < LEAST_ON_TIME or stream.may_stop:
        return math.inf
    return max(MISSED_BEATS * stream.usual_gap, HABIT_MARGIN * stream.habitual_pause)


@numba.njit(cache=True, inline="always")
def _learn(stream: Any, time: float, waited: float) -> None:
    gap = time - stream.last_time
    stream.last_time = time
    stream.gaps += 1
    usual = stream.usual_gap if stream.gaps > 1 else gap
    stream.on_time += ((abs(gap - usual) <= usual / 2) - stream.on_time) / min(stream.gaps, 64)
    stream.usual_gap = usual + (min(gap, 2 * usual) - usual) / min(stream.gaps, 16)

    # A pause is a habit once it has happened twice, or if the stream rests for longer than it sends.
    pause = max(gap, waited)
    repeated = pause if pause >= stream.sending_for else min(pause, stream.longest_pause)
    stream.habitual_pause = max(stream.habitual_pause * PAUSE_FADING, repeated)
    stream.longest_pause = max(stream.longest_pause * PAUSE_FADING, pause)
    stream.sending_for = 0.0 if pause > MISSED_BEATS * usual else stream.sending_for + gap
