"""The views of a record, which are statistics in rough standard deviations.

BROAD  many features are unusual at once: in level, in their jump, or given one another
SHARP  one feature is far from its level
SHIFT  one feature's recent average has moved
JOINT  one feature disagrees with the others
MODE   one feature stays between the stream's usual modes
"""

import math

import numpy as np

from driftline_models.detector import baseline, modes
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import BROAD, JOINT, MODE, SHARP, SHIFT, Parts, Record

SERIAL = 0.08  # the mean autocorrelation at which a stream is wholly a time series
DOUBT = 12.0  # evidence is discounted by 1 + DOUBT / independent values, much as Student's t does
SMOOTHING = 0.3  # the weight of the newest record, in a time series
MODE_SMOOTHING = 0.1  # and for MODE in any stream, so that passing between modes is not staying there
GIVEN_WEIGHT = 0.3  # of a feature's relations against its level, in a time series,
GIVEN_ALONE = 1.7  # and among independent records
SERIES_KNEE = 10.0  # standard deviations beyond which a feature's part in BROAD grows linearly,
ALONE_KNEE = 2.4  # and logarithmically among independent records
LONE = 4.0  # one feature gives at most this many times the rest's part
HABIT = 0.1  # a lone feature's scale is at least this part of its reach,
RESTING_HABIT = 0.4  # or this if it is mostly at rest
MOST_BETWEEN = 5.5  # standard deviations; how narrow the modes are says little more
SHIFT_GATE = 3.0  # a shift counts up to this many times the present deviation
# Smoothing and pooling narrow a statistic. These factors restore it to about one standard deviation.
SMOOTHED_GAIN = 1.5
POOLED_GAIN = 2.0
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
    known = baseline.independent_values(feature, reading) + 1
    trust, shift_trust = known / (known + DOUBT), known / (known + 2 * DOUBT)
    z, given = trust * abs(reading.z), trust * abs(reading.given) / reading.given_scale
    jump = abs(reading.jump) / reading.jump_scale if has_jumped else z
    reading.evidence[BROAD] = _pooled(stream, z, jump, given)

    usual = HABIT * feature.reach
    if feature.stride and feature.moves < feature.count / 4:  # only its few moves tell how large one can be
        usual = max(RESTING_HABIT * feature.reach, feature.stride) * (1 + DOUBT / feature.moves)
    novelty = reading.scale / max(reading.scale, usual, reading.nightly / 2, feature.stride / 2)
    reading.evidence[SHARP], reading.evidence[JOINT] = novelty * z, novelty * given

    # An average lags, so it counts only while the value is still out on the same side.
    now = blend(stream, reading.z, (reading.residual + feature.recent) / (2 * reading.scale * reading.width))
    still = SHIFT_GATE * math.copysign(1.0, reading.shift) * (now - feature.far)
    reading.evidence[SHIFT] = shift_trust * max(min(abs(reading.shift), still), 0.0) / reading.shift_scale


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
                reading.evidence[MODE] = min(abs(distance) / spread, MOST_BETWEEN)
            total, largest = total + reading.evidence[BROAD], max(largest, reading.evidence[BROAD])
            sharp, shift = max(sharp, reading.evidence[SHARP]), max(shift, reading.evidence[SHIFT])
            joint, between = max(joint, reading.evidence[JOINT]), max(between, reading.evidence[MODE])
    if count == 0:
        return 0, 0.0
    rate = blend(stream, 1.0, SMOOTHING)
    mean = max(min(total, (1 + LONE) * (total - largest)), 0.0) / count
    mean = _smooth(stream, BROAD, mean, rate, 10 * _MOST, is_fresh)
    usual_largest = math.sqrt(2 * math.log(count + 1))
    # The root of a chi-square is nearly Gaussian (Fisher).
    deviates[BROAD] = blend(stream, POOLED_GAIN, 1.0) * math.sqrt(2 * count) * (math.sqrt(mean) - stream.usual_root)
    deviates[SHARP] = sharp - usual_largest
    deviates[SHIFT] = shift * is_fresh - usual_largest
    deviates[JOINT] = _smooth(stream, JOINT, joint * (count > 1), rate, _MOST, is_fresh) - usual_largest
    deviates[MODE] = _smooth(stream, MODE, between, MODE_SMOOTHING, _MOST, is_fresh) - usual_largest
    deviates[JOINT] *= blend(stream, 1.0, SMOOTHED_GAIN)
    deviates[MODE] *= SMOOTHED_GAIN
    if is_fresh:
        serial = min(max(persistence / count / SERIAL, 0.0), 1.0) ** 2
        stream.serial = serial if serial > 0.05 else 0.0
    return count, mean
