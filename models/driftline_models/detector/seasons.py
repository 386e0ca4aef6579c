"""Daily and weekly patterns.

A cycle is cut into slots. A slot learns once per visit, when the stream leaves it, so a prediction
rests on earlier days only. A feature uses its pattern as far as the pattern has been predicting well.
"""

import math

import numpy as np

from driftline_models.detector import slots
from driftline_models.detector.baseline import LEVEL_MEMORY, USUAL, clip
from driftline_models.detector.clock import DAY, interval_of
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import CYCLES, Parts, Record, Shape

_LASTING = 1 / 3  # outliers are part of a pattern only if they fill more of a slot than this
_SLACK = 300.0  # seconds by which a pattern may run early or late: the part of a slot that is too brief to learn
# A pattern is used if its predictions have this correlation, and more while they span few cycles.
DAILY_CORRELATION = 0.25
CHANCE_CORRELATION = 0.7
WEEKLY_CORRELATION = 0.5
_FIRST_VISIT_LIMIT = 100.0  # standard deviations
_SURPRISES_TO_RELEARN = 3  # surprising visits in a row, after which a slot starts afresh
_GAIN_SLEW = 3 / DAY  # per second; a sudden change of gain would look like a change of level
_LARGEST = 1e17  # products of two must fit a float32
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
def _place(shape: Shape, cycle: int, local_time: float) -> Place:
    """Where the slots before, at and after a time start, and how far the time is from the slot's middle."""
    first, count, seconds = _cycle(shape, cycle)
    place = local_time / seconds
    at, n = math.floor(place) % count, shape.n_numbers
    before, after = (at - 1 if at else count - 1), (at + 1 if at + 1 < count else 0)
    return (first + before) * n, (first + at) * n, (first + after) * n, place - math.floor(place) - 0.5


@inline
def _look_up(parts: Parts, place: Place, cycle: int, j: int) -> tuple[float, float]:
    """One cycle's part of a number's value, and the factor by which its scale widens."""
    before, at, after, inside = place
    slot, gain, season = parts.slots[at + j], parts.patterns[j * CYCLES + cycle].gain, 0.0
    if gain > 0:
        slope = slots.slope_of(parts.slots[before + j], slot, parts.slots[after + j])
        season = gain * (slots.centre_of(slot) + inside * slope)
    return season, slots.width_of(slot)


@helper
def _look_up_both(parts: Parts, shape: Shape, local_time: float, j: int) -> tuple[float, float, float]:
    """The day's part, the week's, and the width: 0 if the slot's only visit may be the one just ended."""
    place = _place(shape, 0, local_time)
    daily, width = _look_up(parts, place, 0, j)
    weekly, weekly_width = _look_up(parts, _place(shape, 1, local_time), 1, j) if shape.weekly_slots else (0.0, 1.0)
    return daily, weekly, max(width, weekly_width) if slots.visits_of(parts.slots[place[1] + j]) > 1 else 0.0


@helper
def _excuse(parts: Parts, shape: Shape, local_time: float, j: int, reading: Record) -> None:
    """Read the patterns at another time instead, if the value is far less strange there."""
    daily, weekly, width = _look_up_both(parts, shape, local_time, j)
    rest = reading.value - parts.features[j].level
    if 2 * abs(rest - daily - weekly) * reading.width < abs(rest - reading.season[0] - reading.season[1]) * width:
        reading.season[0], reading.season[1], reading.width = daily, weekly, width


@helper
def _tolerate(parts: Parts, shape: Shape, local_time: float, j: int, reading: Record) -> None:
    """Widen the scale to take in the patterns at another time, if the value is nearer to those."""
    daily, weekly, width = _look_up_both(parts, shape, local_time, j)
    rest, here = reading.value - parts.features[j].level, reading.season[0] + reading.season[1]
    if width and abs(rest - daily - weekly) * reading.width < abs(rest - here) * width:
        reading.width = max(reading.width, width, 1 + USUAL * abs(daily + weekly - here) / reading.scale)


@inline
def predict(parts: Parts, shape: Shape, local_time: float, readings: np.ndarray) -> None:
    """Set each number's `season` and `width`."""
    stream = parts.stream[0]
    for cycle in range(_cycles(shape)):
        place = _place(shape, cycle, local_time)
        for j in range(shape.n_numbers):
            readings[j].season[cycle], width = _look_up(parts, place, cycle, j)
            readings[j].width = max(readings[j].width, width)
    for j in range(shape.n_numbers):
        reading = readings[j]
        residual = reading.value - parts.features[j].level - reading.season[0] - reading.season[1]
        if abs(residual) > USUAL * reading.scale * reading.width:
            _excuse(parts, shape, local_time - _SLACK, j, reading)
            _excuse(parts, shape, local_time + _SLACK, j, reading)
        if stream.zone_change:
            _tolerate(parts, shape, local_time + stream.zone_change, j, reading)


@inline
def _judge(pattern: Record, actual: float, centre: float, scale: float, per_cycle: float, cycle: int) -> None:
    """Regress what came on what was predicted, both less what the feature's level would have absorbed."""
    swing = clip(actual - pattern.recent_actual, _LARGEST)
    predicted = clip(centre - pattern.recent_centre, min(abs(swing) + 3 * USUAL * scale, _LARGEST))
    keep = 1 - 1 / (slots.MOST_VISITS * per_cycle)
    pattern.agreement = keep * pattern.agreement + swing * predicted
    pattern.energy = keep * pattern.energy + predicted * predicted
    pattern.actual_energy = keep * pattern.actual_energy + swing * swing
    pattern.cycles += 1 / per_cycle
    correlation = pattern.agreement / (math.sqrt(pattern.energy) * math.sqrt(pattern.actual_energy) + 1e-36)
    # Over few cycles, chance alone gives a high correlation.
    least = (WEEKLY_CORRELATION if cycle else DAILY_CORRELATION) + CHANCE_CORRELATION / (1 + pattern.cycles)
    pattern.earned = min(pattern.agreement / pattern.energy, 1.0) if correlation > least else 0.0


@inline
def _follow(pattern: Record, actual: float, centre: float, per_cycle: float) -> None:
    rate = min(pattern.count / LEVEL_MEMORY + 1 / per_cycle, 1.0)
    drift = 2 * (actual - centre) / per_cycle  # the anchor follows the feature within half a cycle
    pattern.anchor += drift
    pattern.recent_actual += rate * (actual - pattern.recent_actual) - drift
    pattern.recent_centre += rate * (centre - pattern.recent_centre)


@helper
def _revise(pattern: Record, slot: int, scale: float, per_cycle: float, cycle: int) -> int:
    """The slot, once it has learned from the readings of one visit."""
    centre, log_width, visits = slots.centre_of(slot), slots.log_width_of(slot), slots.visits_of(slot)
    is_lasting = pattern.outliers > _LASTING * pattern.count + 1e-9
    tamed = pattern.tamed_total / pattern.count
    actual = clip(pattern.total / pattern.count, _LARGEST) if is_lasting else tamed
    peak = min(pattern.peak / scale, 1e6) if is_lasting else 0.0
    needed = slots.STEPS_PER_DOUBLING * math.log2(peak / 2) if peak > 2 else 0.0  # to make the peak ordinary
    if visits == 0:
        centre = tamed + clip(actual - tamed, _FIRST_VISIT_LIMIT * scale)
        _follow(pattern, centre, centre, per_cycle)
        return slots.pack(centre, int(needed), 1, int(peak > 0))
    _judge(pattern, tamed, centre, scale, per_cycle, cycle)
    _follow(pattern, tamed, centre, per_cycle)

    limit = USUAL * slots.width_of(slot)
    surprises = slots.surprises_of(slot) + 1 if peak > limit or abs(actual - centre) > USUAL * scale else 0
    if surprises == _SURPRISES_TO_RELEARN:
        return slots.pack(actual, max(math.ceil(needed), log_width), 1, 0)
    # A width narrows quickly but widens slowly, so that one fault does not hide the next day's.
    widening = min((needed - log_width) / min(visits + 1, 4), 1.0)
    centre += clip(actual - centre, limit * scale) / min(visits + 1, slots.MOST_VISITS)
    return slots.pack(centre, int(log_width + widening + 0.25), visits + 1, surprises)


@inline
def _clear_visit(pattern: Record) -> None:
    pattern.count = pattern.outliers = 0
    pattern.total = pattern.tamed_total = pattern.peak = 0.0


@inline
def turn(parts: Parts, shape: Shape, local_time: float, readings: np.ndarray) -> None:
    """End the visits to the slots that the stream has left."""
    stream, n = parts.stream[0], shape.n_numbers
    for cycle in range(_cycles(shape)):
        first, count, seconds = _cycle(shape, cycle)
        now = math.floor(local_time / seconds)
        if now == stream.visit[cycle]:
            continue
        at = (first + stream.visit[cycle] % count) * n
        stream.visit[cycle] = now
        per_cycle = max(count * min(seconds / interval_of(stream), 1.0), 4.0)  # visits
        for j in range(n):
            pattern = parts.patterns[j * CYCLES + cycle]
            if pattern.count:
                parts.slots[at + j] = _revise(pattern, parts.slots[at + j], readings[j].scale, per_cycle, cycle)
                _clear_visit(pattern)


@helper
def _realign(parts: Parts, shape: Shape, local_time: float, readings: np.ndarray) -> None:
    """For a day after a change of offset, see which clock each number keeps. Then turn its day to match."""
    stream, n, count = parts.stream[0], shape.n_numbers, shape.daily_slots
    is_over = stream.clock - stream.zone_changed_at >= DAY
    for j in range(n):
        reading, pattern = readings[j], parts.patterns[j * CYCLES]
        if reading.is_known:
            daily, _, _ = _look_up_both(parts, shape, local_time + stream.zone_change, j)
            other = reading.residual + reading.season[0] - daily
            if pattern.count:  # the visit is given up, and its `total` keeps the tally instead
                _clear_visit(pattern)
            pattern.total += clip((abs(reading.residual) - abs(other)) / reading.scale, USUAL)
        if is_over:
            for _turn in range(round(stream.zone_change / DAY * count) % count if pattern.total > 0 else 0):
                for at in range(j, (count - 1) * n, n):
                    parts.slots[at], parts.slots[at + n] = parts.slots[at + n], parts.slots[at]
            _clear_visit(pattern)
    if is_over:
        stream.zone_change = 0.0


@inline
def gather(parts: Parts, shape: Shape, local_time: float, readings: np.ndarray) -> None:
    """Add a record to the present visits."""
    stream = parts.stream[0]
    if stream.zone_change:
        _realign(parts, shape, local_time, readings)
        return
    slew = _GAIN_SLEW * interval_of(stream)
    today = stream.visit[0] % shape.daily_slots * shape.n_numbers
    for j in range(shape.n_numbers):
        reading = readings[j]
        if not reading.is_known:
            continue
        expected = reading.level + reading.season[0] + reading.season[1]
        tamed = expected + clip(reading.residual, USUAL * reading.scale * reading.width)
        for cycle in range(_cycles(shape)):
            pattern, own = parts.patterns[j * CYCLES + cycle], reading.value - reading.season[1 - cycle]
            if pattern.anchor == 0:
                if cycle and slots.visits_of(parts.slots[today + j]) < 2:
                    break  # the week learns what the day leaves over, so it waits until the day is known
                pattern.anchor = reading.level or 1e-300
            if pattern.earned - pattern.gain > 0.1:  # the pattern takes over from the levels that stood in for it
                parts.features[j].former[:] = 0.0
            pattern.gain += clip(pattern.earned - pattern.gain, slew)
            if pattern.count == _MOST_READINGS:
                continue
            pattern.count += 1
            pattern.outliers += abs(reading.residual) > USUAL * reading.scale
            pattern.total += own - pattern.anchor
            pattern.tamed_total += clip(tamed - reading.season[1 - cycle] - pattern.anchor, _LARGEST)
            pattern.peak = max(pattern.peak, abs(reading.residual))


@inline
def rebase(parts: Parts, j: int, step: float) -> None:
    """Carry a number's patterns along when its level is moved."""
    for cycle in range(CYCLES):
        pattern = parts.patterns[j * CYCLES + cycle]
        if pattern.cycles > 2:  # any sooner, the step may be a part of the pattern
            pattern.anchor += step
            _clear_visit(pattern)
