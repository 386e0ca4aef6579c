"""What is normal for one feature: its level, its spread, and how it moves from record to record."""

import math

from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import Record
from driftline_models.lanes import Lanes, Mask, any_of, only, where

USUAL = 3.0  # standard deviations; a residual beyond is an outlier, and is learned as if it were here
FIRST_VALUES = 20  # a feature is no evidence until it has shown this many
LEVEL_MEMORY = 800.0  # records, for the level of a time series
LONG_MEMORY = 30000.0  # records, for everything else
RECENT_RATE = 0.6  # of the average from which a jump is measured
NEAR_RATE = 0.085  # of the two averages whose difference is a shift
FAR_RATE = 0.01
# The least that a scale can be, as a part of:
STRIDE_FLOOR = 0.25  # the usual change, so that counts and flags may move by a step
REACH_FLOOR = 0.013  # the excursions that have been seen twice
JUMP_FLOOR = 0.3  # the level's scale, for a jump's
TEXT_SCALE = 0.5  # nats of rarity
MOST_BEHIND = 1.3  # standard deviations by which the level may trail the slow average
SMALL_MOVE = 0.2  # of the usual change; a smaller one does not end a pause
_GEARY = 0.08  # by which Student's t with 3 degrees falls short of a Gaussian in Geary's ratio
_GEARY_CHANCE = 0.4  # two of that ratio's standard errors, for one value
_SHAPE_MEMORY = 2000.0  # records; errors from before a pattern was learned must not pass for a heavy tail
_AFTER_STEP = 200.0  # records that the past is worth after a step to a new level
_REST = 0.1  # a feature that changes in fewer of its records is mostly at rest
_RARE_MOVES = 250.0  # records; a constant that changes less often than this is at fault each time
_STRIDE_MEMORY = 100.0  # changes
_FARTHEST_REACH = 300.0  # standard deviations
_HERE = 1e-30  # a former level that is the present one, since 0 means none
_ROUNDING = 2e-7  # of a constant's value: what float32 can do to it
_RESOLUTION = 1e-14  # of any value: what float64 can


@inline
def clip(value: Lanes, limit: Lanes) -> Lanes:
    return min(max(value, -limit), limit)


@inline
def scale_of(feature: Record, is_text: Mask) -> Lanes:
    floor = max(where(is_text, TEXT_SCALE, STRIDE_FLOOR * feature.stride), REACH_FLOOR * feature.reach)
    rounding = where(feature.stride != 0, _RESOLUTION, _ROUNDING) * abs(feature.level)
    return max(max(feature.spread, floor), max(rounding, 1e-30))


@inline
def is_mostly_at_rest(feature: Record) -> Mask:
    return (feature.stride > 0) & (feature.moves < _REST * feature.count)


@inline
def read(feature: Record, reading: Record) -> None:
    """Compare a value with the baseline. A missing one has a residual of 0. Changes only `reading`."""
    plain = where(math.isnan(reading.value), feature.level, reading.value - reading.season[0] - reading.season[1])
    level, is_far = feature.level, abs(plain - feature.level) > USUAL * reading.scale
    if any_of(is_far):
        for k in range(len(feature.former)):
            gap = abs(plain - feature.level - feature.former[k])
            is_back = is_far & (gap < min((USUAL + 1) * reading.scale, abs(plain - level)))
            level = where(is_back, feature.level + feature.former[k], level)
    per_scale = 1 / (reading.scale * reading.width)
    reading.level, reading.residual, reading.z = level, plain - level, (plain - level) * per_scale

    carried = min(max(feature.persistence / (feature.recent_variance + 1e-6), 0.0), 1.0)
    reading.jump = reading.z - carried * feature.recent * per_scale
    floor = where(reading.is_text, 1.0, max(STRIDE_FLOOR * feature.stride, REACH_FLOOR * feature.reach) * per_scale)
    reading.jump_scale = max(math.sqrt(feature.jump_variance), max(JUMP_FLOOR, floor))

    reading.shift = feature.near + NEAR_RATE * (clip(reading.z, USUAL) - feature.near) - feature.far
    # A floor under the learned variance: half of what such an average of autoregressive noise has.
    chance = NEAR_RATE / 4 * (1 + carried) / (1 - carried + 2 * NEAR_RATE)
    skew = where(is_mostly_at_rest(feature), 3.0, 1.0)  # an average of rare events is far from Gaussian
    reading.shift_scale = math.sqrt(skew * max(feature.shift_variance, chance))

    has_moved = (abs(reading.value - feature.last) > SMALL_MOVE * feature.stride) & (feature.stride != 0)
    reading.pause = where(has_moved, feature.pause / 2, feature.pause + 1)


@inline
def beyond(feature: Record, reading: Record) -> Lanes:
    """How far past the extreme on its side the value is, in the feature's units."""
    return where(reading.residual > 0, reading.value - feature.highest, feature.lowest - reading.value)


@inline
def independent_values(feature: Record, reading: Record) -> Lanes:
    """Roughly how many independent values the baseline rests on."""
    square = reading.scale**2
    return feature.count * min((feature.jump_variance + 1e-3) * square / (feature.spread**2 + 1e-3 * square), 1.0)


@inline
def peakedness(feature: Record, values: Lanes) -> Lanes:
    """1 or more if the noise is clearly more peaked than a Gaussian's, by mean absolute over standard deviation.

    Peaked noise has heavy tails, and this shows it long before the tails themselves have been seen.
    """
    chance = _GEARY_CHANCE / math.sqrt(values * min(_SHAPE_MEMORY / feature.count, 1.0))
    shortfall = math.sqrt(2 / math.pi) - feature.absolute / math.sqrt(feature.square) - chance
    return where((feature.stride != 0) & (feature.square > 0), shortfall * (1 / _GEARY), 0.0)


@helper
def begin(feature: Record, value: Lanes) -> None:
    """Start from the median of three values, so that one wild reading does no harm."""
    low, high = min(feature.level, feature.last), max(feature.level, feature.last)
    median, third = max(low, min(high, value)), only(feature, feature.count == 2)
    third.level = third.highest = third.lowest = median
    gap = min(median - min(low, value), max(high, value) - median)
    moving = only(third, gap > _ROUNDING * abs(median))
    moving.stride = moving.spread = gap
    moving.moves = 2.0
    only(feature, feature.count == 0).level = value
    feature.last = value
    feature.count += 1


@inline
def follow(feature: Record, reading: Record, has_jumped: bool, daily_rate: float) -> None:
    """Move the smoothers."""
    recent = feature.recent + (RECENT_RATE if has_jumped else 1.0) * (reading.residual - feature.recent)
    feature.recent = clip(recent, abs(reading.residual) + 10 * USUAL * reading.scale)
    feature.near, feature.pause = reading.shift + feature.far, reading.pause
    square = clip(reading.residual / (reading.width * feature.spread + 1e-30), USUAL) ** 2
    feature.lately += max(daily_rate, 1 / feature.count) * (square - feature.lately)


@inline
def note_change(feature: Record, reading: Record, is_normal: bool, is_onset: bool) -> None:
    """Learn the extremes, and how far the value moves when it moves at all."""
    move = abs(reading.value - feature.last)
    fade = (feature.highest - feature.lowest) * (1 / LONG_MEMORY)
    feature.highest = max(feature.highest - fade, feature.last)
    feature.lowest = min(feature.lowest + fade, feature.last)
    feature.last = reading.value

    has_moved = move > _RESOLUTION * abs(reading.value)
    was_constant = has_moved & (feature.stride == 0)
    moving = only(feature, has_moved & ~was_constant & (is_normal | (is_onset & is_mostly_at_rest(feature))))
    moving.moves += 1
    moving.stride += (min(move, 4 * feature.stride) - feature.stride) / min(feature.moves, _STRIDE_MEMORY)
    if any_of((feature.stride == 0) & (has_moved | (feature.moves > 0))):
        only(feature, was_constant).moves += 1
        # A first move is learned once it is over or has lasted, so that a step can add up to an incident.
        is_done = (was_constant & (feature.moves > 1)) | ((feature.moves > 0) & (abs(feature.near) > USUAL / 2))
        is_often = was_constant & (feature.moves > 2) & (feature.moves * _RARE_MOVES > feature.count)
        starting = only(feature, (feature.stride == 0) & ((is_normal & is_done) | is_often))
        starting.stride, starting.moves = where(has_moved, move, abs(reading.residual)), 1.0


@inline
def note_excursion(feature: Record, reading: Record, is_over: bool, is_habit: bool, fade: Lanes) -> None:
    """Track the two largest excursions. A whole incident is one, which counts if `is_habit` or among rests."""
    limit = where(feature.stride != 0, _FARTHEST_REACH * max(reading.scale, feature.stride), math.inf)
    counts = is_habit | (feature.moves < _REST * feature.count)
    excursion = max(feature.excursion, where(counts, min(abs(reading.residual), limit), 0.0))
    feature.excursion = 0.0 if is_over else excursion
    if is_over:
        feature.reach = max((1 - fade) * feature.reach, min(excursion, feature.farthest))
        feature.farthest = max((1 - fade) * feature.farthest, excursion)


@inline
def _move_level(feature: Record, level: Lanes) -> None:
    for k in range(len(feature.former)):
        only(feature, feature.former[k] != 0).former[k] -= level - feature.level
    feature.level = level


@inline
def learn(
    feature: Record,
    reading: Record,
    weight: Lanes,
    level_weight: Lanes,
    level_rate: float,
    forgetting: Lanes,
    alone: float,
) -> None:
    """Learn a record with `weight`, and its level with `level_weight`. Drift is no spread if `alone` is 1."""
    is_back = reading.level != feature.level  # at a former level, whose place the present one takes
    if any_of(is_back):
        back, is_latest = only(feature, is_back), feature.level + feature.former[0] == reading.level
        only(back, is_latest).former[0] = only(back, ~is_latest).former[1] = _HERE
        _move_level(back, reading.level)
    feature.count += weight
    if any_of(feature.count > 2 * LONG_MEMORY):
        old = only(feature, feature.count > 2 * LONG_MEMORY)
        old.count, old.moves = old.count / 2, old.moves / 2
    per_count = 1 / feature.count
    rate = weight * max(forgetting * per_count, 1 / LONG_MEMORY)
    limit = where(feature.count > FIRST_VALUES / 2, USUAL, 2 * USUAL)  # the first spread is a wild guess
    residual = clip(reading.z, limit) * reading.scale  # as it would be at a width of 1
    feature.level += residual * reading.width * level_weight * max(forgetting * per_count, level_rate)
    feature.spread = math.sqrt(
        feature.spread**2 + rate * ((residual - alone * feature.far * reading.scale) ** 2 - feature.spread**2)
    )

    size, shape_rate = min(abs(reading.z), USUAL), max(rate, weight * (1 / _SHAPE_MEMORY))
    feature.absolute += shape_rate * (size - feature.absolute)
    feature.square += shape_rate * (size * size - feature.square)

    z, recent = clip(reading.z, USUAL) - feature.far, clip(feature.recent / reading.scale, USUAL) - feature.far
    feature.persistence += rate * (z * recent - feature.persistence)
    feature.recent_variance += rate * (recent * recent - feature.recent_variance)
    feature.jump_variance += rate * (clip(reading.jump, USUAL * reading.jump_scale) ** 2 - feature.jump_variance)
    feature.shift_variance += rate * (clip(reading.shift, USUAL * reading.shift_scale) ** 2 - feature.shift_variance)
    feature.usual_pause += rate * (min(reading.pause, 10 * (feature.usual_pause + 1)) - feature.usual_pause)


@inline
def drift(feature: Record, reading: Record, weight: Lanes) -> None:
    """Move the slow average, and pull the level along if it is far behind."""
    far = feature.far + weight * FAR_RATE * (clip(reading.z, USUAL) - feature.far)
    feature.far = clip(far, MOST_BEHIND)
    feature.level += (far - clip(far, MOST_BEHIND)) * reading.scale


@inline
def accept(feature: Record, reading: Record) -> None:
    """Take the feature's present level as normal, and remember the old one if it was far away."""
    feature.usual_pause = max(feature.usual_pause, feature.pause)
    has_moved = abs(feature.near) >= 1
    only(feature, ~has_moved).far = feature.near
    # The slow average is the more exact, but it is made of clipped values.
    step = where(abs(feature.near) < USUAL - 1, feature.near * reading.scale, feature.recent)
    moved, kept = only(feature, has_moved), min(_AFTER_STEP / feature.count, 1.0)
    leapt = only(moved, abs(step) > USUAL * reading.scale)
    leapt.former[1], leapt.former[0] = feature.former[0], _HERE
    leapt.count, leapt.moves = kept * feature.count, kept * feature.moves
    _move_level(moved, reading.level + step)
    moved.recent = moved.near = moved.far = 0.0
