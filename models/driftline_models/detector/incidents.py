"""When an incident opens and closes, and for how long it keeps the stream from learning.

    QUIET ──strange──► HOLDING ──has lasted too long──► SETTLING
      ▲                   │ calm: recovered                │ calm: a new normal
      └───────────────────┴────────────────────────────────┘

An episode of behaviour that feedback has called expected takes the same path, but is not shown.
"""

import math

import numpy as np

from driftline_models.detector.clock import DAY, MONTH, interval_of
from driftline_models.detector.compiled import inline
from driftline_models.detector.lessons import NO_LESSON
from driftline_models.detector.state import Record

QUIET, HOLDING, SETTLING = range(3)
NO_CHANGE, OPENED, RECOVERED, NEW_NORMAL, EXPECTED = range(5)
REASONS = ("", "", "recovered", "new-normal", "expected")

CALM_SHARE = 0.6  # of the threshold; a lower score is calm
CALM_RECORDS = 5  # to close,
CALM_GROWTH = 0.3  # and this many more for each record that has been held, so that a long incident does not flap
SPARE_RECORDS = 4000.0  # added to a month's, since a sparse stream's tails rest on few records
SETTLING_RECORDS = 20  # and to close at a new level, which is measured meanwhile
WARY = 0.6  # the threshold rises by this times log₁₀ of the factor by which incidents have exceeded the budget
# A change is a new normal after this many records, but within the two times, or after as many as came before it.
HOLD_RECORDS = 500.0
_SHORTEST_HOLD, _LONGEST_HOLD = 600.0, 2 * DAY
_LEAST_HOLD_RECORDS = 50.0
_MOST_CALM = 45.0
_FORGIVEN = 0.1  # held records per normal one; what fills more of the time than this is a mode


@inline
def threshold_of(stream: Record, budget: float) -> float:
    """The score that normal behaviour reaches `budget` times a month, and at least one in a hundred."""
    records = (MONTH / interval_of(stream) + SPARE_RECORDS) / budget
    return math.log10(max(records, 100.0)) + (
        WARY * math.log10(stream.alarms / budget) if stream.alarms > budget else 0.0
    )


@inline
def _show(stream: Record, time: float) -> None:
    if stream.has_opened and time <= stream.opened_at:
        time = np.nextafter(stream.opened_at, np.inf)  # an opening time names the incident
    stream.opened_at, stream.has_opened, stream.is_shown, stream.peak = time, True, True, 0.0
    stream.alarms, stream.has_new_lesson = stream.alarms + 1, False


@inline
def strike(stream: Record, time: float, lesson: int, has_blame: bool) -> int:
    """A record is above the threshold. Return the change."""
    is_first = stream.phase == QUIET
    if is_first:
        stream.phase, stream.mark = HOLDING, 0
    stream.calm = 0
    if lesson > 0:
        stream.mark = lesson
    if lesson == 0:
        # Only feedback since the opening closes an incident. One that has shrunk to expected size stays open.
        if stream.is_shown and stream.has_new_lesson:
            stream.is_shown, stream.mark = False, 0
            return EXPECTED
        return NO_CHANGE
    if not stream.is_shown and (is_first or has_blame or lesson != NO_LESSON):
        _show(stream, time)
        return OPENED
    return NO_CHANGE


@inline
def subside(stream: Record, score: float, threshold: float) -> int:
    """A record in order is not above the threshold. Return the change."""
    if stream.phase == QUIET:
        return NO_CHANGE
    stream.calm = stream.calm + 1 if score < CALM_SHARE * threshold else max(stream.calm - CALM_RECORDS, 0)
    needed = min(CALM_RECORDS + CALM_GROWTH * stream.held, _MOST_CALM)
    if stream.calm < (SETTLING_RECORDS if stream.phase == SETTLING else needed):
        return NO_CHANGE
    change = NO_CHANGE if not stream.is_shown else RECOVERED if stream.phase == HOLDING else NEW_NORMAL
    stream.phase, stream.is_shown = QUIET, False
    return change


@inline
def has_lasted_too_long(stream: Record, is_onset: bool) -> bool:
    """Count a record towards the hold. Return whether the stream must now accept it as normal."""
    interval = interval_of(stream)
    stream.alarms *= max(1 - interval / MONTH, 0.9)
    if stream.phase != HOLDING:
        stream.held = max(stream.held - _FORGIVEN, 0.0)
        return False
    if stream.mark or stream.calm:
        return False
    stream.held += 1
    hold = min(max(HOLD_RECORDS, _SHORTEST_HOLD / interval), max(_LONGEST_HOLD / interval, _LEAST_HOLD_RECORDS))
    if stream.held <= min(hold, stream.seen / 2) or is_onset:
        return False
    stream.phase, stream.held = SETTLING, stream.held / 2
    return True
