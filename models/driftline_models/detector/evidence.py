"""What each feature shows in each view, in rough standard deviations. `views` pools it."""

import math

from driftline_models.detector import clock
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import BROAD, JOINT, SHARP, SHIFT, STILL, Record
from driftline_models.lanes import Lanes, any_of, broadcast, log, where

DOUBT = 16.0  # evidence is discounted by 1 + DOUBT / independent values, much as Student's t does
# Against a feature's level, in BROAD:
JUMP_WEIGHT = 1.3  # its jump, in a time series
GIVEN_WEIGHT = 0.4  # its relations, in a time series,
GIVEN_ALONE = 1.7  # and among independent records
SERIES_KNEE = 15.0  # standard deviations beyond which a feature's part in BROAD grows linearly,
ALONE_KNEE = 2.4  # and logarithmically among independent records
HABIT = 0.1  # a lone feature's scale is at least this part of its reach,
RESTING_HABIT = 0.4  # or this if it is mostly at rest
RESTING_STRIDE = 1.5  # and then at least this many times its usual move
SUDDEN = 1.4  # a value that has jumped out counts for up to this many times its distance
SHIFT_GATE = 3.0  # a shift counts up to this many times the present deviation
FIRST_MOVE = 0.7  # a constant's first move is worth this times the logarithm of its records,
SURE_CONSTANT = 800.0  # and soon far more beyond so many
MOST = 100.0  # standard deviations that a feature can add to BROAD
_LONGEST_PAUSE = 100.0  # as a multiple of the usual one


@inline
def blend(stream: Record, alone: Lanes, in_series: Lanes) -> Lanes:
    return alone + stream.serial * (in_series - alone)


@inline
def _broad(stream: Record, z: Lanes, jump: Lanes, given: Lanes) -> Lanes:
    """A mean square near 0, and ever less than that further out."""
    jump_weight, given_weight = stream.serial * JUMP_WEIGHT, blend(stream, GIVEN_ALONE, GIVEN_WEIGHT)
    energy = (z * z + jump_weight * jump * jump + given_weight * given * given) * (1 / (1 + jump_weight + given_weight))
    energy, part = min(energy, MOST * MOST), broadcast(0.0)
    if stream.serial > 0:
        part += stream.serial * 2 * SERIES_KNEE * (math.sqrt(SERIES_KNEE**2 + energy) - SERIES_KNEE)
    if stream.serial < 1:
        part += (1 - stream.serial) * ALONE_KNEE**2 * log(1 + energy * (1 / ALONE_KNEE**2))
    return part


@inline
def _novelty(feature: Record, reading: Record) -> Lanes:
    """The part of a lone feature's deviation that its habits leave unexplained."""
    usual, is_resting = HABIT * feature.reach, (feature.stride != 0) & (feature.moves < feature.count / 4)
    if any_of(is_resting):  # only its few moves tell how large one can be
        resting = max(RESTING_HABIT * feature.reach, RESTING_STRIDE * feature.stride) * (1 + DOUBT / feature.moves)
        usual = where(is_resting, resting, usual)
    return reading.scale / max(max(reading.scale, usual), max(reading.nightly, feature.stride) / 2)


@inline
def _shift(stream: Record, feature: Record, reading: Record) -> Lanes:
    """An average lags, so it counts only while the value is still out on the same side."""
    now = blend(stream, reading.z, (reading.residual + feature.recent) / (2 * reading.scale * reading.width))
    return max(min(abs(reading.shift), math.copysign(SHIFT_GATE, reading.shift) * (now - feature.far)), 0.0)


@inline
def weigh(stream: Record, feature: Record, reading: Record, known: Lanes, has_jumped: bool) -> None:
    """Set a block's evidence in all views but MODE. Its baseline rests on `known` independent values."""
    trust, side = known / (known + DOUBT), math.copysign(1.0, reading.z)
    # What has come slowly is drift, which in a time series is still worth half.
    z = max(trust * abs(reading.z) - blend(stream, 1.0, 0.5) * max(side * feature.far, 0.0), 0.0)
    given = trust / reading.given_scale * abs(reading.given)
    jump = abs(reading.jump) / reading.jump_scale if has_jumped else z
    reading.evidence[BROAD] = _broad(stream, z, jump, given)

    if clock.is_first_day(stream):  # what has come over some records may be the time of day
        z = max(z - max(side * feature.near, 0.0), 0.0)
    novelty = _novelty(feature, reading)
    sudden = min(trust * jump, z * max(SUDDEN, 1 / trust))  # doubt about slow wandering is no doubt about a jump
    z, given = novelty * max(z, sudden), novelty * given
    is_first_move = reading.counts & (feature.stride == 0) & (z > 1)
    if any_of(is_first_move):  # a constant has no scale, so only its age can tell a fault from a rare event
        most = FIRST_MOVE * log(feature.count + 1) + (feature.count * (1 / SURE_CONSTANT)) ** 2
        z, given = where(is_first_move, min(z, most), z), where(is_first_move, min(given, most), given)
    reading.evidence[SHARP], reading.evidence[JOINT] = z, given
    reading.evidence[SHIFT] = _shift(stream, feature, reading) * (known / ((known + 2 * DOUBT) * reading.shift_scale))
    # Pauses are taken to be exponential, and longer than they seem while few moves have been seen.
    usual_pause = feature.usual_pause + 0.5 + _LONGEST_PAUSE / (feature.moves + 1)
    reading.evidence[STILL] = where(feature.stride != 0, min(reading.pause / usual_pause, _LONGEST_PAUSE), 0.0)
