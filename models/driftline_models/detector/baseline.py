"""What is normal for one feature: its level, its spread, and how it moves from record to record."""

import math

import numpy as np

from driftline_models.detector.compiled import inline
from driftline_models.detector.state import Record

USUAL = 3.0  # standard deviations; a residual beyond is an outlier, and is learned as if it were here
FIRST_VALUES = 20  # a feature is no evidence until it has shown this many
LEVEL_MEMORY = 500.0  # records, for the level of a time series or of a feature that drifts
LONG_MEMORY = 30000.0  # records, for everything else
RECENT_RATE = 0.6  # of the average from which a jump is measured
NEAR_RATE = 0.085  # of the two averages whose difference is a shift
FAR_RATE = 0.013
# The least that a scale can be, as a part of:
STRIDE_FLOOR = 0.18  # the usual change, so that counts and flags may move by a step
REACH_FLOOR = 0.01  # the excursions that have been seen twice
JUMP_FLOOR = 0.35  # the level's scale, for a jump's
TEXT_SCALE = 0.5  # nats of rarity
_AFTER_STEP = 200.0  # records that the past is worth after a step to a new level
_REST = 0.1  # a feature that changes in fewer of its records is mostly at rest
_RARE_MOVES = 250.0  # records; a constant that changes less often than this is at fault each time
_STRIDE_MEMORY = 100.0  # changes
_FARTHEST_REACH = 300.0  # standard deviations
_HERE = 1e-30  # a former level that is the present one, since 0 means none
_ROUNDING = 2e-7  # of a constant's value: what float32 can do to it
_RESOLUTION = 1e-14  # of any value: what float64 can


@inline
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline
def scale_of(feature: Record, is_text: bool) -> float:
    floor = TEXT_SCALE if is_text else STRIDE_FLOOR * feature.stride
    precision = _RESOLUTION if feature.stride else _ROUNDING
    return max(feature.spread, floor, REACH_FLOOR * feature.reach, precision * abs(feature.level), 1e-30)


@inline
def is_mostly_at_rest(feature: Record) -> bool:
    return feature.stride > 0 and feature.moves < _REST * feature.count


@inline
def read(feature: Record, reading: Record, is_text: bool) -> None:
    """Compare a value with the baseline. Changes only `reading`."""
    plain = reading.value - reading.season[0] - reading.season[1]
    reading.level = feature.level
    if abs(plain - feature.level) > USUAL * reading.scale:
        for former in feature.former:
            if abs(plain - feature.level - former) < min((USUAL + 1) * reading.scale, abs(plain - reading.level)):
                reading.level = feature.level + former
    reading.residual = plain - reading.level
    per_scale = 1 / (reading.scale * reading.width)
    reading.z = reading.residual * per_scale

    beyond = reading.value - feature.highest if reading.residual > 0 else feature.lowest - reading.value
    reading.beyond = beyond / max(feature.highest - feature.lowest, 2 * USUAL * reading.scale)
    carried = min(max(feature.persistence / (feature.recent_variance + 1e-6), 0.0), 1.0)
    reading.jump = reading.z - carried * feature.recent * per_scale
    floor = 1.0 if is_text else max(STRIDE_FLOOR * feature.stride, REACH_FLOOR * feature.reach) * per_scale
    reading.jump_scale = max(math.sqrt(feature.jump_variance), JUMP_FLOOR, floor)

    reading.shift = feature.near + NEAR_RATE * (clip(reading.z, USUAL) - feature.near) - feature.far
    # A floor under the learned variance: half of what such an average of autoregressive noise has.
    chance = NEAR_RATE / 4 * (1 + carried) / (1 - carried + 2 * NEAR_RATE)
    skew = 3.0 if is_mostly_at_rest(feature) else 1.0  # an average of rare events is far from Gaussian
    reading.shift_scale = math.sqrt(skew * max(feature.shift_variance, chance))


@inline
def independent_values(feature: Record, reading: Record) -> float:
    """Roughly how many independent values the baseline rests on."""
    return feature.count * min((feature.jump_variance + 1e-3) / ((feature.spread / reading.scale) ** 2 + 1e-3), 1.0)


@inline
def begin(feature: Record, value: float) -> None:
    """Start from the median of three values, so that one wild reading does no harm."""
    if feature.count == 2:
        first, second = feature.level, feature.last
        feature.level = max(min(first, second), min(max(first, second), value))
        feature.highest = feature.lowest = feature.level
        below, above = feature.level - min(first, second, value), max(first, second, value) - feature.level
        if min(below, above) > _ROUNDING * abs(feature.level):
            feature.stride = feature.spread = min(below, above)
            feature.moves = 2.0
    elif feature.count == 0:
        feature.level = value
    feature.last = value
    feature.count += 1


@inline
def follow(feature: Record, reading: Record, has_jumped: bool, daily_rate: float) -> None:
    """Move the smoothers."""
    rate = RECENT_RATE if has_jumped else 1.0
    feature.recent += rate * (reading.residual - feature.recent)
    feature.recent = clip(feature.recent, abs(reading.residual) + 10 * USUAL * reading.scale)
    feature.near = reading.shift + feature.far
    square = clip(reading.residual / (reading.width * feature.spread + 1e-30), USUAL) ** 2
    feature.lately += max(daily_rate, 1 / feature.count) * (square - feature.lately)


@inline
def note_change(feature: Record, reading: Record, is_normal: bool, is_onset: bool) -> None:
    """Learn the extremes, and how far the value moves when it moves at all."""
    move = abs(reading.value - feature.last)
    fade = (feature.highest - feature.lowest) / LONG_MEMORY
    feature.highest, feature.lowest = (
        max(feature.highest - fade, feature.last),
        min(feature.lowest + fade, feature.last),
    )
    feature.last = reading.value
    if move <= _RESOLUTION * abs(reading.value):
        return
    if feature.stride == 0:
        feature.moves += 1
        if is_normal or (feature.moves > 2 and feature.moves * _RARE_MOVES > feature.count):
            feature.stride, feature.moves = move, 1.0
    elif is_normal or (is_onset and is_mostly_at_rest(feature)):
        feature.moves += 1
        feature.stride += (min(move, 4 * feature.stride) - feature.stride) / min(feature.moves, _STRIDE_MEMORY)


@inline
def note_excursion(feature: Record, reading: Record, is_over: bool, is_habit: bool, fade: float) -> None:
    """Track the two largest excursions. A whole incident is one, which counts if `is_habit` or among rests."""
    if is_habit or feature.moves < _REST * feature.count:
        limit = _FARTHEST_REACH * max(reading.scale, feature.stride) if feature.stride else math.inf
        feature.excursion = max(feature.excursion, min(abs(reading.residual), limit))
    if is_over:
        keep = 1 - fade
        feature.reach = max(keep * feature.reach, min(feature.excursion, feature.farthest))
        feature.farthest = max(keep * feature.farthest, feature.excursion)
        feature.excursion = 0.0


@inline
def _move_level(feature: Record, level: float) -> None:
    for k in range(len(feature.former)):
        if feature.former[k]:
            feature.former[k] -= level - feature.level
    feature.level = level


@inline
def learn(
    feature: Record, reading: Record, weight: float, level_weight: float, level_rate: float, forgetting: float
) -> None:
    """Learn a record with `weight`, and its level with `level_weight`."""
    if reading.level != feature.level:  # back at a former level, whose place the present one takes
        feature.former[int(feature.level + feature.former[0] != reading.level)] = _HERE
        _move_level(feature, reading.level)
    feature.count += weight
    if feature.count > 2 * LONG_MEMORY:
        feature.count /= 2
        feature.moves /= 2
    rate = weight / min(feature.count / forgetting, LONG_MEMORY)
    limit = USUAL if feature.count > FIRST_VALUES / 2 else 2 * USUAL  # the first spread is a wild guess
    residual = clip(reading.residual, limit * reading.scale * reading.width)
    lag = min((2 * feature.far) ** 2, 1.0)  # a level that is half a deviation behind follows at full speed
    feature.level += residual * level_weight * max(1 / feature.count, level_rate, lag / LEVEL_MEMORY)
    variance = np.float64(feature.spread) ** 2
    feature.spread = math.sqrt(variance + rate * ((residual / reading.width) ** 2 - variance))

    z, recent = clip(reading.z, USUAL) - feature.far, clip(feature.recent / reading.scale, USUAL) - feature.far
    feature.persistence += rate * (z * recent - feature.persistence)
    feature.recent_variance += rate * (recent * recent - feature.recent_variance)
    feature.jump_variance += rate * (clip(reading.jump, USUAL * reading.jump_scale) ** 2 - feature.jump_variance)
    feature.shift_variance += rate * (clip(reading.shift, USUAL * reading.shift_scale) ** 2 - feature.shift_variance)
    feature.far += level_weight * FAR_RATE * z


@inline
def accept(feature: Record, reading: Record) -> None:
    """Take the feature's present level as normal, and remember the old one if it was far away."""
    if abs(feature.near) < 1:
        feature.far = feature.near
        return
    # The slow average is the more exact, but it is made of clipped values.
    step = feature.near * reading.scale if abs(feature.near) < USUAL - 1 else feature.recent
    if abs(step) > USUAL * reading.scale:
        feature.former[1], feature.former[0] = feature.former[0], _HERE
        kept = min(_AFTER_STEP / feature.count, 1.0)
        feature.count, feature.moves = kept * feature.count, kept * feature.moves
    _move_level(feature, reading.level + step)
    feature.recent = feature.near = feature.far = 0.0
