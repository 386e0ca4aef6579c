"""The views of a record, which are statistics in rough standard deviations.

BROAD  many features are unusual at once: in level, in their jump, or given one another
SHARP  one feature is far from its level
SHIFT  one feature's recent average has moved
JOINT  one feature disagrees with the others
MODE   one feature stays between the stream's usual modes
"""

import math

from driftline_models.detector import baseline, modes
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import BROAD, JOINT, MODE, SHARP, SHIFT, VIEWS, Parts, Record
from driftline_models.lanes import Lanes, Span, any_of, broadcast, count_of, lanes_of, log, max_of, sum_of, where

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
def blend(stream: Record, alone: Lanes, in_series: Lanes) -> Lanes:
    return alone + stream.serial * (in_series - alone)


@inline
def _pooled(stream: Record, z: Lanes, jump: Lanes, given: Lanes) -> Lanes:
    """A feature's part in BROAD: its mean square near 0, and ever less than that further out."""
    given_weight = blend(stream, GIVEN_ALONE, GIVEN_WEIGHT)
    energy = (z * z + stream.serial * jump * jump + given_weight * given * given) * (
        1 / (1 + stream.serial + given_weight)
    )
    energy, part = min(energy, _MOST * _MOST), broadcast(0.0)
    if stream.serial > 0:
        part += stream.serial * 2 * SERIES_KNEE * (math.sqrt(SERIES_KNEE**2 + energy) - SERIES_KNEE)
    if stream.serial < 1:
        part += (1 - stream.serial) * ALONE_KNEE**2 * log(1 + energy * (1 / ALONE_KNEE**2))
    return part


@inline
def _weigh_features(stream: Record, feature: Record, reading: Record, has_jumped: bool) -> None:
    known = baseline.independent_values(feature, reading) + 1
    trust = known / (known + DOUBT)
    z, given = trust * abs(reading.z), trust / reading.given_scale * abs(reading.given)
    jump = abs(reading.jump) / reading.jump_scale if has_jumped else z
    reading.evidence[BROAD] = _pooled(stream, z, jump, given)

    usual, is_resting = HABIT * feature.reach, (feature.stride != 0) & (feature.moves < feature.count / 4)
    if any_of(is_resting):  # only its few moves tell how large one can be
        resting = max(RESTING_HABIT * feature.reach, feature.stride) * (1 + DOUBT / feature.moves)
        usual = where(is_resting, resting, usual)
    novelty = reading.scale / max(max(reading.scale, usual), max(reading.nightly, feature.stride) / 2)
    reading.evidence[SHARP], reading.evidence[JOINT] = novelty * z, novelty * given

    # An average lags, so it counts only while the value is still out on the same side.
    now = blend(stream, reading.z, (reading.residual + feature.recent) / (2 * reading.scale * reading.width))
    still = math.copysign(SHIFT_GATE, reading.shift) * (now - feature.far)
    shift = max(min(abs(reading.shift), still), 0.0)
    reading.evidence[SHIFT] = shift * (known / ((known + 2 * DOUBT) * reading.shift_scale))


@inline
def _smooth(stream: Record, view: int, value: float, rate: float, most: float, moves: bool) -> float:
    value = stream.smooth[view] + rate * (value - stream.smooth[view])
    if moves:
        stream.smooth[view] = min(value, most)
    return value


@inline
def measure(
    parts: Parts,
    readings: Span,
    scratch: Span,
    mode: int,
    has_jumped: bool,
    is_fresh: bool,  # in order and not muted, so that it moves the smoothers
) -> tuple[int, float, Lanes]:
    """The number of features known, their mean part in BROAD, and each view's statistic in its lane."""
    stream, count = parts.stream[0], 0
    persistence = total = largest = sharp = shift = joint = between = broadcast(0.0)
    for b in range(len(readings)):
        reading = readings[b]
        count += count_of(reading.is_known)
        persistence += where(reading.is_known, parts.features[b].persistence, 0.0)
        _weigh_features(stream, parts.features[b], reading, has_jumped)
        distance, spread = modes.gap(parts, scratch, mode, b, reading)
        reading.evidence[MODE] = min(abs(distance) / spread, MOST_BETWEEN)
        for view in range(VIEWS):
            reading.evidence[view] = where(reading.counts, reading.evidence[view], 0.0)
        total, largest = total + reading.evidence[BROAD], max(largest, reading.evidence[BROAD])
        sharp, shift = max(sharp, reading.evidence[SHARP]), max(shift, reading.evidence[SHIFT])
        joint, between = max(joint, reading.evidence[JOINT]), max(between, reading.evidence[MODE])
    if count == 0:
        return 0, 0.0, broadcast(0.0)
    rate = blend(stream, 1.0, SMOOTHING)
    mean = max(min(sum_of(total), (1 + LONE) * (sum_of(total) - max_of(largest))), 0.0) * (1 / count)
    mean = _smooth(stream, BROAD, mean, rate, 10 * _MOST, is_fresh)
    disagreement = _smooth(stream, JOINT, max_of(joint) * (count > 1), rate, _MOST, is_fresh)
    straying = _smooth(stream, MODE, max_of(between), MODE_SMOOTHING, _MOST, is_fresh)
    usual_largest = math.sqrt(2 * math.log(count + 1))
    deviates = (
        # The root of a chi-square is nearly Gaussian (Fisher).
        blend(stream, POOLED_GAIN, 1.0) * math.sqrt(2 * count) * (math.sqrt(mean) - stream.usual_root),
        max_of(sharp) - usual_largest,
        max_of(shift) * is_fresh - usual_largest,
        (disagreement - usual_largest) * blend(stream, 1.0, SMOOTHED_GAIN),
        (straying - usual_largest) * SMOOTHED_GAIN,
    )
    if is_fresh:
        serial = min(max(sum_of(persistence) / (count * SERIAL), 0.0), 1.0) ** 2
        stream.serial = serial if serial > 0.05 else 0.0
    return count, mean, lanes_of(deviates)
