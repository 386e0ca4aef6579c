"""A feature's brief spike at about the same time every day, such as a short job with a random delay.

It is too short for the daily pattern, and falls in another slot each night. Each feature remembers one.
"""

import math

from driftline_models.detector.baseline import USUAL
from driftline_models.detector.clock import DAY
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import Record
from driftline_models.lanes import Lanes, Mask, any_of, broadcast, only, where

_WINDOW = 1 / 24  # days to either side
_NIGHTS_TO_LEARN = 3
_NIGHTS_TO_FORGET = 3.0


@inline
def _lateness(days: Lanes) -> Lanes:
    return days - math.floor(days + 0.5)


@inline
def _is_due(days: Lanes) -> Mask:
    return (abs(_lateness(days)) < _WINDOW) & (days < _NIGHTS_TO_FORGET + _WINDOW)


@inline
def allowance(feature: Record, reading: Record, local_time: float) -> Lanes:
    """The size of the spike that is due now to the side of the residual, or 0."""
    is_learned = feature.spike_nights >= _NIGHTS_TO_LEARN
    if not any_of(is_learned):
        return broadcast(0.0)
    is_due = (feature.spike * reading.residual > 0) & _is_due(abs(local_time / DAY - feature.spike_day))
    return where(is_learned & is_due, abs(feature.spike), 0.0)


@inline
def note(feature: Record, reading: Record, local_time: float) -> None:
    is_spike = reading.is_known & reading.is_number & (abs(reading.z) >= 2 * USUAL)
    if not any_of(is_spike):
        return
    days, ratio = abs(local_time / DAY - feature.spike_day), reading.residual / feature.spike
    is_same = (feature.spike_nights > 0) & _is_due(days) & (ratio > 1 / 3) & (ratio < 3)
    is_beaten = (feature.spike_nights == 1) & ((abs(ratio) > 2) | (days > 1 + _WINDOW))
    again = only(feature, is_spike & is_same & (days > 1 / 2))
    again.spike_nights = min(feature.spike_nights + 1, 8)
    again.spike_day += days - _lateness(days) + _lateness(days) / feature.spike_nights
    again.spike += (reading.residual - feature.spike) / feature.spike_nights
    anew = only(feature, is_spike & ~is_same & ((days > _NIGHTS_TO_FORGET) | is_beaten))
    anew.spike, anew.spike_day, anew.spike_nights = reading.residual, local_time / DAY, 1
