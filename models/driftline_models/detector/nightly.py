"""A feature's brief spike at about the same time every day, such as a short job with a random delay.

It is too short for the daily pattern, and falls in another slot each night. Each feature remembers one.
"""

from driftline_models.detector.baseline import USUAL
from driftline_models.detector.clock import DAY
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import Record

_WINDOW = 1 / 24  # days to either side
_NIGHTS_TO_LEARN = 3
_NIGHTS_TO_FORGET = 3.0


@inline
def _is_due(days: float) -> bool:
    return abs(days - round(days)) < _WINDOW and days < _NIGHTS_TO_FORGET + _WINDOW


@inline
def allowance(feature: Record, reading: Record, local_time: float) -> float:
    """The size of the spike that is due now to the side of the residual, or 0."""
    is_learned = feature.spike_nights >= _NIGHTS_TO_LEARN and feature.spike * reading.residual > 0
    return abs(feature.spike) if is_learned and _is_due(abs(local_time / DAY - feature.spike_day)) else 0.0


@inline
def note(feature: Record, reading: Record, local_time: float) -> None:
    if abs(reading.z) < 2 * USUAL:
        return
    days, ratio = abs(local_time / DAY - feature.spike_day), reading.residual / feature.spike
    if feature.spike_nights and _is_due(days) and 1 / 3 < ratio < 3:
        if days > 1 / 2:
            feature.spike_nights = min(feature.spike_nights + 1, 8)
            feature.spike_day += round(days) + (days - round(days)) / feature.spike_nights
            feature.spike += (reading.residual - feature.spike) / feature.spike_nights
    elif days > _NIGHTS_TO_FORGET or (feature.spike_nights == 1 and (abs(ratio) > 2 or days > 1 + _WINDOW)):
        feature.spike, feature.spike_day, feature.spike_nights = reading.residual, local_time / DAY, 1
