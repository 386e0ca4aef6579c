"""A stream's clock, which survives repeated, late and wildly wrong times."""

from driftline_models.detector.compiled import inline
from driftline_models.detector.state import Record

DAY = 86_400.0
MONTH = 30 * DAY
_INTERVAL_MEMORY = 1000.0  # records
_LEAP = 8.0  # a gap this many times the longest recent one may be a wrong date or an outage
_FIRST_DAY = 7200.0, 1.1 * DAY  # ages between which a daily pattern is met for the first time
_STRAYS_TO_RESET = 100  # late records in a row that show the clock itself to have been set back


@inline
def advance(stream: Record, time: float, local_time: float) -> bool:
    """Move the clock, unless the record is late. Return whether it is in order."""
    if stream.ticks == 0:
        stream.clock = stream.previous_clock = time
        stream.zone = local_time - time
    gap, limit = time - stream.clock, _LEAP * stream.long_gap
    if gap < 0:
        # After a leap, a record nearer to the old time than to the new one shows that the leap was wrong.
        leap = stream.clock - stream.previous_clock
        was_wrong = (leap > limit / 2 and abs(time - stream.previous_clock) < -gap) or stream.ticks <= 2
        stream.strays += 1
        if not was_wrong and stream.strays < _STRAYS_TO_RESET:
            return False
        stream.clock, gap = time, 0.0
        if stream.ticks <= 2:
            stream.ticks = stream.interval = stream.long_gap = 0.0
    if 0 < limit < gap:
        gap, stream.is_resuming = limit, True
    if stream.ticks == 2 and gap > 0 and stream.interval > _LEAP * gap:  # the first date was wrong
        stream.interval = stream.long_gap = gap
    stream.interval += (gap - stream.interval) / min(max(stream.ticks, 1.0), _INTERVAL_MEMORY)
    stream.long_gap = max(stream.long_gap * (1 - 1 / _INTERVAL_MEMORY), min(gap, limit / 4) if limit else gap)
    stream.previous_clock, stream.clock = stream.clock, time
    stream.ticks += 1
    stream.strays = 0
    zone = local_time - time
    if abs(zone - stream.zone) > 1:
        stream.zone_change, stream.zone_changed_at, stream.zone = stream.zone - zone, time, zone
    return True


@inline
def interval_of(stream: Record) -> float:
    """Seconds per record. A clock that has never moved counts as one record a second."""
    return stream.interval if stream.interval > 1e-9 else 1.0


@inline
def is_first_day(stream: Record) -> bool:
    return bool(_FIRST_DAY[0] < stream.seen * stream.interval < _FIRST_DAY[1])
