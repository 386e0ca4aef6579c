"""The views of a record, and the surprise that they give together.

BROAD  many features are unusual at once: in level, in their jump, or given one another
SHARP  one feature is far from its level
SHIFT  one feature's recent average has moved
JOINT  one feature disagrees with the others
MODE   one feature stays between the stream's usual modes
"""

import math

import numpy as np

from driftline_models.detector import baseline, modes, tails
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import BROAD, JOINT, MODE, SHARP, SHIFT, VIEWS, Parts, Record

SERIAL = 0.08  # the mean autocorrelation at which a stream is wholly a time series
DOUBT = 2.0  # evidence is discounted by 1 + DOUBT / independent values, much as Student's t does
SMOOTHING = 0.3  # the weight of the newest record, in a time series
MODE_SMOOTHING = 0.1
GIVEN_WEIGHT = 0.3  # of a feature's relations against its level, in a time series,
GIVEN_ALONE = 1.3  # and among independent records
SERIES_KNEE = 8.0  # standard deviations beyond which a feature's part in BROAD grows linearly,
ALONE_KNEE = 2.0  # and logarithmically among independent records
LONE = 10.0  # one feature gives at most this many times the rest's part
BOUND = 1.1  # nats per unit of mean evidence
BOUND_FEATURES = 3.0
HABIT = 0.1  # a lone feature's scale is at least this part of its reach,
RESTING_HABIT = 0.4  # or this if it is mostly at rest
HABIT_STRIDE = 0.5
SHIFT_GATE = 3.0
SHIFT_LENGTH = 0.055  # an average is nearer to Gaussian than its values, and has a shorter tail
SHIFT_SPAN = 8.0  # records for which an average says the same thing
BROAD_LENGTH = 0.07
# The views' shares of the chance of a false incident, against 1 for BROAD.
W_SHARP = 0.2
W_SHIFT = 0.2
W_JOINT = 0.05
W_MODE = 0.02
W_ALONE = 0.2  # among independent records, the lone views have this part of those shares
_MOST = 100.0  # standard deviations that a feature can add to a smoothed view


@inline
def blend(stream: Record, alone: float, in_series: float) -> float:
    return alone + stream.serial * (in_series - alone)


@inline
def _pooled(stream: Record, z: float, jump: float, given: float) -> float:
    """A feature's part in BROAD: its mean square near 0, and ever less than that further out."""
    given_weight = blend(stream, GIVEN_ALONE, GIVEN_WEIGHT)
    energy = (z * z + stream.serial * jump * jump + given_weight * given * given) / (1 + stream.serial + given_weight)
    energy, part = min(energy, _MOST * _MOST), 0.0
    if stream.serial > 0:
        part += stream.serial * 2 * SERIES_KNEE * (math.sqrt(SERIES_KNEE**2 + energy) - SERIES_KNEE)
    if stream.serial < 1:
        part += (1 - stream.serial) * ALONE_KNEE**2 * math.log(1 + energy / ALONE_KNEE**2)
    return part


@inline
def _weigh_feature(stream: Record, feature: Record, reading: Record, has_jumped: bool) -> None:
    trust = 1 - DOUBT / (baseline.independent_values(feature) + 1 + DOUBT)
    z, given = trust * abs(reading.z), trust * abs(reading.given) / reading.given_scale
    jump = abs(reading.jump) / reading.jump_scale if has_jumped else z
    reading.evidence[BROAD] = _pooled(stream, z, jump, given)

    usual = (RESTING_HABIT if baseline.is_mostly_at_rest(feature) else HABIT) * feature.reach
    novelty = reading.scale / max(reading.scale, usual, HABIT_STRIDE * feature.stride)
    reading.evidence[SHARP], reading.evidence[JOINT] = novelty * z, novelty * given

    # An average lags, so it counts only while the value is still out on the same side.
    now = blend(stream, reading.z, (reading.residual + feature.recent) / (2 * reading.scale * reading.width))
    still = SHIFT_GATE * math.copysign(1.0, reading.shift) * (now - feature.far)
    reading.evidence[SHIFT] = trust * max(min(abs(reading.shift), still), 0.0) / reading.shift_scale


@inline
def _smooth(stream: Record, view: int, value: float, rate: float, most: float, moves: bool) -> float:
    value = stream.smooth[view] + rate * (value - stream.smooth[view])
    if moves:
        stream.smooth[view] = min(value, most)
    return value


@inline
def measure(
    parts: Parts,
    readings: np.ndarray,
    scratch: np.ndarray,
    n_numbers: int,
    mode: int,
    has_jumped: bool,
    is_fresh: bool,  # in order and not muted, so that it moves the smoothers
    deviates: np.ndarray,  # (VIEWS,) out: each view's statistic, in rough standard deviations
) -> tuple[int, float]:
    """Return the number of features known, and their mean part in BROAD."""
    stream, count, persistence = parts.stream[0], 0, 0.0
    total = largest = sharp = shift = joint = between = 0.0
    for j in range(len(readings)):
        reading = readings[j]
        reading.evidence[:] = 0.0
        if reading.is_known:
            count += 1
            persistence += parts.features[j].persistence
        if reading.counts:
            _weigh_feature(stream, parts.features[j], reading, has_jumped)
            if mode >= 0 and j < n_numbers:
                distance, spread = modes.gap(parts, scratch, mode, j, reading)
                reading.evidence[MODE] = abs(distance) / spread
            total, largest = total + reading.evidence[BROAD], max(largest, reading.evidence[BROAD])
            sharp, shift = max(sharp, reading.evidence[SHARP]), max(shift, reading.evidence[SHIFT])
            joint, between = max(joint, reading.evidence[JOINT]), max(between, reading.evidence[MODE])
    if count == 0:
        return 0, 0.0
    rate = blend(stream, 1.0, SMOOTHING)
    mean = max(min(total, (1 + LONE) * (total - largest)), 0.0) / count
    mean = _smooth(stream, BROAD, mean, rate, 10 * _MOST, is_fresh)
    usual_largest = math.sqrt(2 * math.log(count + 1))
    deviates[BROAD] = math.sqrt(2 * mean * count) - math.sqrt(2 * count - 1)  # Fisher's, for chi-square
    deviates[SHARP] = sharp - usual_largest
    deviates[SHIFT] = shift * is_fresh - usual_largest
    deviates[JOINT] = _smooth(stream, JOINT, joint * (count > 1), rate, _MOST, is_fresh) - usual_largest
    deviates[MODE] = _smooth(stream, MODE, between, MODE_SMOOTHING, _MOST, is_fresh) - usual_largest
    if is_fresh:
        serial = min(max(persistence / count / SERIAL, 0.0), 1.0) ** 2
        stream.serial = serial if serial > 0.05 else 0.0
    return count, mean


@inline
def combine(
    parts: Parts,
    count: int,
    mean: float,
    deviates: np.ndarray,  # (VIEWS,) in: from `measure`; out: their positions on the tails' scale
    surprises: np.ndarray,  # (VIEWS,) out: nats
) -> tuple[float, int]:
    """The record's surprise in nats, from the weighted harmonic mean of the views' chances, and the leading view."""
    stream = parts.stream[0]
    for view in range(VIEWS):
        # A statistic that seldom leaves one value has no tail to speak of, so none is lighter than a Gaussian's.
        excess = max(deviates[view], 0.0)
        most = max(2 + excess * (1.5 + excess / 2), 6.0)
        deviates[view] = tails.position_of(deviates[view])
        surprises[view] = min(tails.surprise(parts.tails[view], deviates[view]), most)
    # However features depend on one another, their mean is no more often large than one of them alone.
    # Holding BROAD to that keeps a stream from getting used to its own incidents.
    bound = stream.serial * BOUND * (mean - 1) * count / (count + BOUND_FEATURES)
    surprises[BROAD] = max(surprises[BROAD], bound)

    lone, several = blend(stream, W_ALONE, 1.0), 1.0 * (count > 1)
    shares = (several, lone * W_SHARP, lone * W_SHIFT, lone * several * W_JOINT, lone * W_MODE)
    top = max(surprises[BROAD], surprises[SHARP], surprises[SHIFT], surprises[JOINT], surprises[MODE])
    total, total_share, largest, leader = 0.0, 0.0, 0.0, SHARP
    for view in range(VIEWS):
        term = shares[view] * math.exp(surprises[view] - top)
        total, total_share = total + term, total_share + shares[view]
        if term > largest:
            largest, leader = term, view
    return max(top + math.log(total / total_share), 0.0), int(leader)


@inline
def calibrate(parts: Parts, positions: np.ndarray, weight: float, is_onset: bool) -> None:
    """Count a record in each view's tail. An incident counts once, and only where the tail is heavy anyway."""
    for view in range(VIEWS):
        tail = parts.tails[view]
        least, span = (
            (SHIFT_LENGTH, SHIFT_SPAN)
            if view == SHIFT
            else (BROAD_LENGTH if view == BROAD else tails.GAUSSIAN_LENGTH, 1.0)
        )
        tails.note(tail, positions[view], tails.heaviness(tail) if is_onset else weight, least, span)
