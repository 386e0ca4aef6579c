"""Daily and weekly patterns.

A cycle is cut into slots. A slot learns once per visit, when the stream leaves it, so a prediction
rests on earlier days only. A feature uses its pattern as far as the pattern has been predicting well.
"""

import math

from driftline_models.detector import slots
from driftline_models.detector.baseline import USUAL, clip
from driftline_models.detector.clock import DAY, interval_of
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.revision import LARGEST, revise
from driftline_models.detector.state import Parts, Record, Shape
from driftline_models.lanes import Lanes, Mask, Span, any_of, blocks_for, broadcast, eights, only, prefetch, where

_SLACK = 300.0  # seconds by which a pattern may run early or late: the part of a slot that is too brief to learn
_GAIN_SLEW = 3 / DAY  # per second; a sudden change of gain would look like a change of level
_MOST_READINGS = 2**16 - 1  # in one visit

Place = tuple[int, int, int, float]


@inline
def _cycle(shape: Shape, cycle: int) -> tuple[int, int, float]:
    """The cycle's first slot, its number of slots, and the seconds in each."""
    if cycle == 0:
        return 0, shape.daily_slots, DAY / shape.daily_slots
    return shape.daily_slots, shape.weekly_slots, 7 * DAY / shape.weekly_slots


@inline
def _cycles(shape: Shape) -> int:
    return 2 if shape.weekly_slots else 1


@inline
def _pattern(parts: Parts, shape: Shape, cycle: int, b: int) -> Record:
    return parts.patterns[cycle * blocks_for(shape.n_numbers) + b]


@inline
def _place(shape: Shape, cycle: int, local_time: float) -> Place:
    """Where the slots before, at and after a time start, and how far the time is from the slot's middle."""
    first, count, seconds = _cycle(shape, cycle)
    place = local_time / seconds
    at, n = math.floor(place) % count, shape.n_numbers
    before, after = (at - 1 if at else count - 1), (at + 1 if at + 1 < count else 0)
    return (first + before) * n, (first + at) * n, (first + after) * n, place - math.floor(place) - 0.5


@inline
def _look_up(parts: Parts, pattern: Record, place: Place, b: int) -> tuple[Lanes, Lanes]:
    """One cycle's part of a block's values, and the factor by which their scales widen."""
    before, at, after, inside = place
    # Slots are not padded, so lanes beyond the numbers hold another slot's.
    slot, season = where(pattern.anchor != 0, eights(parts.slots[at:])[b], 0), broadcast(0.0)
    if any_of(pattern.gain > 0):
        slope = slots.slope_of(eights(parts.slots[before:])[b], slot, eights(parts.slots[after:])[b])
        season = where(pattern.gain > 0, pattern.gain * (slots.centre_of(slot) + inside * slope), 0.0)
    return season, slots.width_of(slot)


@helper
def _look_up_both(parts: Parts, shape: Shape, local_time: float, b: int) -> tuple[Lanes, Lanes, Lanes]:
    """The day's part, the week's, and the width: 0 if the slot's only visit may be the one just ended."""
    place, weekly = _place(shape, 0, local_time), broadcast(0.0)
    daily, width = _look_up(parts, _pattern(parts, shape, 0, b), place, b)
    if shape.weekly_slots:
        weekly, weekly_width = _look_up(parts, _pattern(parts, shape, 1, b), _place(shape, 1, local_time), b)
        width = max(width, weekly_width)
    return daily, weekly, where(slots.visits_of(eights(parts.slots[place[1] :])[b]) > 1, width, 0.0)


@inline
def _excuse(parts: Parts, shape: Shape, local_time: float, b: int, reading: Record) -> None:
    """Read the patterns at another time instead, if the value is far less strange there."""
    daily, weekly, width = _look_up_both(parts, shape, local_time, b)
    rest, here = reading.value - parts.features[b].level, reading.season[0] + reading.season[1]
    excused = only(reading, 2 * abs(rest - daily - weekly) * reading.width < abs(rest - here) * width)
    excused.season[0], excused.season[1], excused.width = daily, weekly, width


@inline
def _tolerate(parts: Parts, shape: Shape, local_time: float, b: int, reading: Record) -> None:
    """Widen the scale to take in the patterns at another time, if the value is nearer to those."""
    daily, weekly, width = _look_up_both(parts, shape, local_time, b)
    rest, here = reading.value - parts.features[b].level, reading.season[0] + reading.season[1]
    nearer = only(reading, abs(rest - daily - weekly) * reading.width < abs(rest - here) * width)
    nearer.width = max(max(reading.width, width), 1 + USUAL * abs(daily + weekly - here) / reading.scale)


@inline
def predict(parts: Parts, shape: Shape, local_time: float, readings: Span) -> None:
    """Set each number's `season` and `width`."""
    stream = parts.stream[0]
    for cycle in range(_cycles(shape)):
        place = _place(shape, cycle, local_time)
        for b in range(blocks_for(shape.n_numbers)):
            readings[b].season[cycle], width = _look_up(parts, _pattern(parts, shape, cycle, b), place, b)
            readings[b].width = max(readings[b].width, width)
    for b in range(blocks_for(shape.n_numbers)):
        reading = readings[b]
        residual = reading.value - parts.features[b].level - reading.season[0] - reading.season[1]
        is_outlier = reading.is_number & (abs(residual) > USUAL * reading.scale * reading.width)
        if any_of(is_outlier):
            for slack in -_SLACK, _SLACK:
                _excuse(parts, shape, local_time + slack, b, only(reading, is_outlier))
        if stream.zone_change:
            _tolerate(parts, shape, local_time + stream.zone_change, b, only(reading, reading.is_number))


@inline
def prefetch_slots(parts: Parts, shape: Shape, local_time: float) -> None:
    for cycle in range(_cycles(shape)):
        before, at, after, _ = _place(shape, cycle, local_time)
        prefetch(parts.slots, before)
        prefetch(parts.slots, at)
        prefetch(parts.slots, after + shape.n_numbers - 1)


@inline
def gain_of(parts: Parts, shape: Shape, b: int) -> Lanes:
    """How far a block's features use a pattern."""
    gain = broadcast(0.0)
    for cycle in range(_cycles(shape) if b < blocks_for(shape.n_numbers) else 0):
        gain = max(gain, _pattern(parts, shape, cycle, b).gain)
    return gain


@inline
def _clear_visit(pattern: Record) -> None:
    pattern.count = pattern.outliers = 0
    pattern.total = pattern.tamed_total = pattern.peak = 0.0


@inline
def turn(parts: Parts, shape: Shape, local_time: float, readings: Span) -> None:
    """End the visits to the slots that the stream has left."""
    stream = parts.stream[0]
    for cycle in range(_cycles(shape)):
        first, count, seconds = _cycle(shape, cycle)
        now = math.floor(local_time / seconds)
        if now == stream.visit[cycle]:
            continue
        left = eights(parts.slots[(first + stream.visit[cycle] % count) * shape.n_numbers :])
        stream.visit[cycle] = now
        per_cycle = max(count * min(seconds / interval_of(stream), 1.0), 4.0)  # visits
        for b in range(blocks_for(shape.n_numbers)):
            pattern = _pattern(parts, shape, cycle, b)
            is_visited = pattern.count > 0
            only(left, is_visited)[b] = revise(only(pattern, is_visited), left[b], readings[b].scale, per_cycle, cycle)
            _clear_visit(only(pattern, is_visited))


@helper
def _realign(parts: Parts, shape: Shape, local_time: float, readings: Span) -> None:
    """For a day after a change of offset, see which clock each number keeps. Then turn its day to match."""
    stream, n, count = parts.stream[0], shape.n_numbers, shape.daily_slots
    is_over = stream.clock - stream.zone_changed_at >= DAY
    for b in range(blocks_for(n)):
        reading, pattern = readings[b], _pattern(parts, shape, 0, b)
        known = only(pattern, reading.is_known & reading.is_number)
        daily, _, _ = _look_up_both(parts, shape, local_time + stream.zone_change, b)
        other = reading.residual + reading.season[0] - daily
        _clear_visit(only(known, pattern.count > 0))  # the visit is given up, and its `total` keeps the tally instead
        known.total += clip((abs(reading.residual) - abs(other)) / reading.scale, USUAL)
        if is_over:
            for _turn in range(round(stream.zone_change / DAY * count) % count):
                for at in range(count - 1):
                    this = only(eights(parts.slots[at * n :]), pattern.total > 0)
                    following = only(eights(parts.slots[(at + 1) * n :]), pattern.total > 0)
                    this[b], following[b] = following[b], this[b]
            _clear_visit(pattern)
    if is_over:
        stream.zone_change = 0.0


@inline
def gather(parts: Parts, shape: Shape, local_time: float, readings: Span) -> None:
    """Add a record to the present visits."""
    stream = parts.stream[0]
    if stream.zone_change:
        _realign(parts, shape, local_time, readings)
        return
    slew = _GAIN_SLEW * interval_of(stream)
    for b in range(blocks_for(shape.n_numbers)):
        reading = readings[b]
        expected = reading.level + reading.season[0] + reading.season[1]
        tamed = expected + clip(reading.residual, USUAL * reading.scale * reading.width)
        for cycle in range(_cycles(shape)):
            pattern, is_used = _pattern(parts, shape, cycle, b), reading.is_known & reading.is_number
            is_first = is_used & (pattern.anchor == 0)
            if any_of(is_first):
                if cycle:  # the week learns what the day leaves over, so it waits until the day is known
                    today = eights(parts.slots[stream.visit[0] % shape.daily_slots * shape.n_numbers :])[b]
                    is_used &= ~is_first | (slots.visits_of(today) >= 2)
                only(pattern, is_used & is_first).anchor = where(reading.level != 0, reading.level, 1e-300)
            takes_over = is_used & (pattern.earned - pattern.gain > 0.1)  # from the levels that stood in for it
            if any_of(takes_over):
                feature = only(parts.features[b], takes_over)
                feature.former[0] = feature.former[1] = 0.0
            only(pattern, is_used).gain += clip(pattern.earned - pattern.gain, slew)
            visit = only(pattern, is_used & (pattern.count < _MOST_READINGS))
            visit.count += 1
            visit.outliers += abs(reading.residual) > USUAL * reading.scale
            visit.total += reading.value - reading.season[1 - cycle] - pattern.anchor
            visit.tamed_total += clip(tamed - reading.season[1 - cycle] - pattern.anchor, LARGEST)
            visit.peak = max(pattern.peak, abs(reading.residual))


@inline
def rebase(parts: Parts, shape: Shape, b: int, is_moved: Mask, step: Lanes) -> None:
    """Carry a block's patterns along when its levels are moved."""
    for cycle in range(_cycles(shape) if b < blocks_for(shape.n_numbers) else 0):
        pattern = _pattern(parts, shape, cycle, b)
        moved = only(pattern, is_moved & (pattern.cycles > 2))  # any sooner, the step may be a part of the pattern
        moved.anchor += step
        _clear_visit(moved)
