"""The views of a record: statistics over its features, in rough standard deviations.

BROAD  many features are unusual at once: in level, in their jump, or given one another
SHARP  one feature is far from its level
SHIFT  one feature's recent average has moved
JOINT  one feature disagrees with the others
MODE   one feature stays between the stream's usual modes
STILL  features that used to move have stopped
"""

import math

from driftline_models.detector import baseline, evidence, modes, relations
from driftline_models.detector.compiled import inline
from driftline_models.detector.evidence import blend
from driftline_models.detector.state import BROAD, JOINT, MODE, SHARP, SHIFT, STILL, VIEWS, Parts, Record
from driftline_models.lanes import Lanes, Span, broadcast, count_of, lane_numbers, lanes_of, max_of, sum_of, where

SERIAL = 0.08  # the mean autocorrelation, beyond chance, at which a stream is wholly a time series
SMOOTHING = 0.25  # the weight of the newest record, in a time series
MODE_SMOOTHING = 0.1  # and for MODE in any stream, so that passing between modes is not staying there
TROUBLE_SPAN = 3600.0  # seconds; a time series' BROAD is multiplied by its own average over this time
MOST_TROUBLE = 20.0  # that one record adds to it
DISTANCE_WEIGHT = 0.4  # of the Mahalanobis distance, in BROAD among independent records
MOST_BETWEEN = 5.5  # standard deviations; how narrow the modes are says little more
MOST_CARRIED = 50.0  # by a smoother from one record to the next, so that an incident ends with its cause
# Smoothing and pooling narrow a statistic. These factors restore it to about one standard deviation.
SMOOTHED_GAIN = 1.5
POOLED_GAIN = 2.0


@inline
def _smooth(stream: Record, view: int, value: float, rate: float, moves: bool) -> float:
    value = stream.smooth[view] + rate * (value - stream.smooth[view])
    if moves:
        stream.smooth[view] = min(value, MOST_CARRIED)
    return value


@inline
def _broad(stream: Record, total: float, distance: float, count: int, moves: bool) -> float:
    """The features' mean part, which is about 1 for normal records."""
    if count == 1:
        return 0.0
    mean = (total + (1 - stream.serial) * DISTANCE_WEIGHT * min(max(distance, 0.0), 3 * total)) / count
    if moves:
        rate = min(max(stream.interval * (1 / TROUBLE_SPAN), 0.004), 0.1)
        stream.trouble += rate * (min(max(mean - 1, -0.5), MOST_TROUBLE) - stream.trouble)
    mean = _smooth(stream, BROAD, mean, blend(stream, 1.0, SMOOTHING), moves)
    return mean * (1 + stream.serial * stream.trouble)


@inline
def _note_nature(stream: Record, persistence: float, variance: float, peakedness: float) -> None:
    """The first two are sums over the features, so that those that never move have no say."""
    moving = max(variance, 1.0)
    chance = (1 + stream.peakedness) / math.sqrt(moving * (stream.seen + 1))  # a few spikes may be neighbours
    serial = min(max((persistence / moving - chance) * (1 / SERIAL), 0.0), 1.0) ** 2
    stream.serial, stream.peakedness = serial if serial > 0.05 else 0.0, min(peakedness, 1.0)


@inline
def measure(
    parts: Parts,
    readings: Span,
    scratch: Span,
    mode: int,
    has_jumped: bool,
    is_fresh: bool,  # in order and not muted, so that it moves the smoothers
) -> tuple[int, Lanes, Lanes]:
    """The number of features known; by view, the root mean square or the largest of their evidence; and its deviate."""
    stream, count = parts.stream[0], 0
    persistence = variance = peakedness = total = distance = sharp = shift = joint = between = still = broadcast(0.0)
    for b in range(len(readings)):
        feature, reading = parts.features[b], readings[b]
        known = baseline.independent_values(feature, reading) + 1
        count += count_of(reading.is_known)
        persistence += where(reading.is_known, feature.persistence, 0.0)
        variance += where(reading.is_known, (feature.spread / reading.scale) ** 2, 0.0)
        peakedness = max(peakedness, where(reading.is_known, baseline.peakedness(feature, known), 0.0))
        evidence.weigh(stream, feature, reading, known, has_jumped)
        gap, spread = modes.gap(parts, scratch, mode, b, reading)
        reading.evidence[MODE] = min(abs(gap) / spread, MOST_BETWEEN)
        for view in range(VIEWS):
            reading.evidence[view] = where(reading.counts, reading.evidence[view], 0.0)
        if stream.serial < 1:
            distance += where(reading.counts, relations.distance(reading), 0.0)
        total, still = total + reading.evidence[BROAD], still + reading.evidence[STILL]
        sharp, shift = max(sharp, reading.evidence[SHARP]), max(shift, reading.evidence[SHIFT])
        joint, between = max(joint, reading.evidence[JOINT]), max(between, reading.evidence[MODE])
    if count == 0:
        return 0, broadcast(0.0), broadcast(0.0)
    broad = _broad(stream, sum_of(total), sum_of(distance), count, is_fresh)
    disagreement = _smooth(stream, JOINT, max_of(joint) * (count > 1), blend(stream, 1.0, SMOOTHING), is_fresh)
    straying = _smooth(stream, MODE, max_of(between), MODE_SMOOTHING, is_fresh)
    stillness = math.sqrt(sum_of(still) / count)
    sizes = lanes_of((math.sqrt(broad), max_of(sharp), max_of(shift) * is_fresh, disagreement, straying, stillness))
    gains = lanes_of((blend(stream, POOLED_GAIN, 1.0), 1.0, 1.0, blend(stream, 1.0, SMOOTHED_GAIN), SMOOTHED_GAIN, 1.0))
    # The root of a chi-square is nearly Gaussian (Fisher), and the largest of n Gaussians is near √(2 ln n).
    pooled, largest = math.sqrt(2 * count) * (sizes - stream.usual_sizes), sizes - math.sqrt(2 * math.log(count + 1))
    is_pooled = (lane_numbers() == BROAD) | (lane_numbers() == STILL)
    if is_fresh:
        _note_nature(stream, sum_of(persistence), sum_of(variance), max_of(peakedness))
    return count, sizes, gains * where(is_pooled, pooled, largest)
