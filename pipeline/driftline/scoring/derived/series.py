"""One number of one stream, record after record: is it a counter, and what is its rate?

A number that nobody has vouched for passes as it is until it has risen so often, with no fall, that it
must be a running total. docs/fields.md gives the rules in the user's terms.
"""

import math
from typing import Any

import numba
import numpy as np

from driftline.scoring.silence import CLOCK_RESET_RUN

# What a series is taken for. Only GAUGE is final.
NEW, UNDECIDED, GAUGE, RUNNING_TOTAL, SEQUENCE, IDENTIFIER, TIMESTAMP = range(7)

SERIES = np.dtype(
    [
        ("key", "<i8"),  # of the field
        ("value", "<f8"),  # of the latest record in order
        ("time", "<f8"),
        ("evidence", "<u2"),  # that it is a counter, since its last fall
        ("kind", "u1"),
        ("steps", "u1"),  # in order; stops counting past YOUNG
        ("doubts", "u1"),  # from falls
        ("strays", "u1"),  # records in a row whose times do not follow `time`
        ("handover", "u1"),  # records for which a former counter still gives its rate
        ("traits", "u1"),
    ]
)
HAS_FRACTIONS, HAS_OTHER_STEPS, HAS_PAUSED, JUST_ROSE = 1, 2, 4, 8

YOUNG = 48  # records; fewer than the detector's warm-up, so nothing that happens in them can raise an incident
RISE = 4  # the evidence in one rise
RISES_TO_RECOGNISE = 16
RESTART_BELOW = 0.25  # of the last value
MOST_DOUBTS = 4
HANDOVER = 128  # records, in which the detector learns the level that it was not shown
LONGEST_GAP_S = 100 * 86400.0  # a record that is further ahead is taken to be wrongly dated
NEAR_CLOCK_S = 86400.0
EARLIEST_CLOCK_S = 1e8  # times below this count rows or seconds of a run
AMOUNT_MEMORY_S = 600.0
LARGEST_AMOUNT = 1e18  # so that a wild value fades within hours


@numba.njit(cache=True, inline="always")
def declared_rate(series: Any, value: float, time: float, may_fall: bool) -> float:
    """Per second, of a known running total. NaN at its start and at a restart."""
    if series.kind == NEW:
        series.kind, series.value, series.time = RUNNING_TOTAL, value, time
        return np.nan
    change, elapsed = _advance(series, value, time)
    return change / elapsed if change >= 0 or may_fall else np.nan


@numba.njit(cache=True, inline="always")
def recent_total(series: Any, amount: float, time: float) -> float:
    """The logarithm of a fading sum. One flow's size says little: it varies by factors of a million."""
    if series.kind == NEW:
        series.kind, series.time = RUNNING_TOTAL, time
    # A late flow counts in full, since the largest transfers are the last to be reported.
    _, elapsed = _advance(series, series.value, time)
    series.value *= 1.0 if math.isnan(elapsed) else math.exp(-elapsed / AMOUNT_MEMORY_S)
    series.value += min(max(amount, 0.0), LARGEST_AMOUNT)
    return math.log10(1 + series.value)


@numba.njit(cache=True, inline="always")
def rests(series: Any, value: float, time: float) -> bool:
    """A short cut for constants, which are common and never decided. If true, it has done all that `guess` would."""
    is_blank = (series.evidence | series.handover | series.strays) == 0
    is_idle = is_blank & (series.kind == UNDECIDED) & (series.steps > YOUNG)
    if is_idle & (value == series.value) & (series.time < time) & (time - series.time <= LONGEST_GAP_S):
        series.time = time
        series.traits = series.traits & (255 - JUST_ROSE) | HAS_PAUSED | HAS_OTHER_STEPS
        return True
    return False


@numba.njit(cache=True, inline="always")
def guess(series: Any, value: float, time: float, is_named_like_id: bool) -> tuple[bool, float]:
    """Whether to show the value itself, and the rate to show or NaN."""
    if series.kind == NEW or series.kind >= IDENTIFIER:
        return _begin(series, value, time, is_named_like_id), np.nan
    previous = series.value
    change, elapsed = _advance(series, value, time)
    if math.isnan(change):
        return series.kind == UNDECIDED and not _is_withheld(series), np.nan
    if change >= 0 and change != 1:
        series.traits |= HAS_OTHER_STEPS
    may_be_restart = 0 <= value <= RESTART_BELOW * previous
    if series.kind == UNDECIDED:
        _weigh(series, value, change, may_be_restart)
    elif change < 0 and not may_be_restart:
        # No counter falls a little. The fall may be a fault, so the rate goes on, with its sign.
        series.kind, series.handover = UNDECIDED, HANDOVER
        _weigh(series, value, change, may_be_restart)
    if series.kind == SEQUENCE and series.traits & HAS_OTHER_STEPS:
        series.kind = RUNNING_TOTAL
    if series.kind == RUNNING_TOTAL or series.kind == SEQUENCE:
        return False, change / elapsed if change >= 0 and series.kind == RUNNING_TOTAL else np.nan
    if series.handover:
        series.handover -= 1
        return True, change / elapsed
    if series.doubts >= MOST_DOUBTS:
        series.kind = GAUGE
    return not _is_withheld(series), np.nan


@numba.njit(cache=True, inline="always")
def _advance(series: Any, value: float, time: float) -> tuple[float, float]:
    """The change since the latest record and the seconds it took, or NaN for a record that is out of order."""
    change, elapsed = value - series.value, time - series.time
    if 0 < elapsed <= LONGEST_GAP_S:
        series.value, series.time, series.strays = value, time, 0
        return change, elapsed
    if elapsed:
        series.strays += 1
        if series.strays >= CLOCK_RESET_RUN:
            series.value, series.time, series.strays = value, time, 0
    return np.nan, np.nan


@numba.njit(cache=True, inline="always")
def _begin(series: Any, value: float, time: float, is_named_like_id: bool) -> bool:
    """A number is left out for as long as all its values look like identifiers. Returns whether to show it."""
    if is_named_like_id and (value == np.floor(value) or value > EARLIEST_CLOCK_S):
        series.kind = IDENTIFIER
    elif _is_near(value, time):
        series.kind, series.time = TIMESTAMP, time
    elif not (series.kind == TIMESTAMP and _is_near(value, series.time)):  # else it is the record's date that is off
        series.kind, series.value, series.time = UNDECIDED if value >= 0 else GAUGE, value, time
    return series.kind < IDENTIFIER


@numba.njit(cache=True, inline="always")
def _is_near(value: float, time: float) -> bool:
    is_near = False
    for per_second in (1.0, 1e3, 1e6, 1e9):
        is_near |= abs(value / per_second - time) < NEAR_CLOCK_S
    return is_near and time > EARLIEST_CLOCK_S


@numba.njit(cache=True, inline="always")
def _weigh(series: Any, value: float, change: float, may_be_restart: bool) -> None:
    series.steps = min(series.steps + 1, YOUNG + 1)
    if value != np.floor(value):
        series.traits |= HAS_FRACTIONS
    if change < 0:
        series.evidence = 0
        series.doubts = min(series.doubts + (1 if may_be_restart else 2), MOST_DOUBTS)
    elif change > 0:
        # An unbroken climb in a number that the detector knows is how many faults look, so it proves less.
        series.evidence += 1 if series.steps > YOUNG and series.traits & JUST_ROSE else RISE
    else:
        series.traits |= HAS_PAUSED
        if series.traits & HAS_FRACTIONS and series.evidence:
            series.evidence -= 1  # so a sensor that creeps up by its last digit never becomes a counter
    series.traits = series.traits | JUST_ROSE if change > 0 else series.traits & (255 - JUST_ROSE)
    if series.evidence >= _needed(series) and series.doubts < MOST_DOUBTS:
        series.kind, series.handover = SEQUENCE, 0  # which `guess` corrects if it has taken other steps


@numba.njit(cache=True, inline="always")
def _needed(series: Any) -> int:
    """Most counters count things. Fractions suggest a sensor, all the more if they stand still between steps."""
    caution = (4 if series.traits & HAS_PAUSED else 2) if series.traits & HAS_FRACTIONS else 1
    return RISE * RISES_TO_RECOGNISE * caution * (4 if series.doubts > 1 else 1)


@numba.njit(cache=True, inline="always")
def _is_withheld(series: Any) -> bool:
    """Whether a new number has risen with every record, like a busy counter, whose totals are of no use to a model."""
    return series.steps <= YOUNG and series.evidence == RISE * series.steps and 2 * series.evidence >= _needed(series)
