"""How much of a scored record each part of the stream learns."""

import math

from driftline_models.detector import baseline, evidence, incidents, nightly, relations, score, seasons, texts
from driftline_models.detector.clock import DAY, interval_of
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import BROAD, SHARP, Parts, Record, Shape
from driftline_models.detector.work import Work
from driftline_models.lanes import Lanes, Span, any_of, broadcast, only, sum_of, where

# The mean surprise of normal records is 1 nat. While its recent mean is far more, they are not all normal.
# Independent records show that slowly, by their number. A time series shows it quickly, by a run.
UNREST_RATE_ALONE = 0.1
UNREST_RATE_IN_SERIES = 0.35
UNREST_ALONE = 1.6
UNREST_IN_SERIES = 4.3
DOUBTFUL_WEIGHT = 0.06
# Among independent records outliers mask their like, so those beyond this BROAD surprise count for less:
# the less the more features there are, since trimming then hardly shrinks any one spread.
TRIM_BEYOND = 1.2
YOUTH = 400.0  # records during which the tails forget quickly, since the first scales are rough
STALE = 0.2  # a spread is out of date once the mean square residual has fallen to this part of it
FORGETTING = 6.0  # how many times faster it is then forgotten, at most
FAULT_WEIGHT = 0.1  # enough for the mixture to give a lasting fault a cluster
INNOCENT = 2.5  # standard deviations; a feature within them goes on following its level during an incident
_MOST_UNREST = 5.0  # nats from one record


@inline
def _weights(stream: Record, n_features: int, surprises: Lanes, nats: float) -> tuple[float, float]:
    """The record's weight for the calibration, and for the model."""
    # The other views are smoothed, so among independent records their runs would pass for unrest.
    nats = evidence.blend(stream, max(surprises[BROAD], surprises[SHARP] - 2), nats)
    stream.unrest += evidence.blend(stream, UNREST_RATE_ALONE, UNREST_RATE_IN_SERIES) * (
        min(nats, _MOST_UNREST) - stream.unrest
    )
    if stream.phase != incidents.QUIET:
        return (0.0, 0.0) if stream.phase == incidents.HOLDING else (DOUBTFUL_WEIGHT, 1.0)
    calibration = DOUBTFUL_WEIGHT if stream.unrest > evidence.blend(stream, UNREST_ALONE, UNREST_IN_SERIES) else 1.0
    if surprises[BROAD] > TRIM_BEYOND:
        return calibration, calibration / (1 + (1 - stream.serial) * n_features)
    return calibration, calibration


@inline
def _forgetting(parts: Parts, shape: Shape, b: int) -> Lanes:
    """How many times faster than 1 / n a feature forgets: its errors before it had a pattern no longer count."""
    feature = parts.features[b]
    is_stale = (feature.lately <= STALE) & (feature.count >= baseline.FIRST_VALUES)
    if not any_of(is_stale):
        return broadcast(1.0)
    return where(is_stale, 1 + FORGETTING * seasons.gain_of(parts, shape, b) * (1 - feature.lately * (1 / STALE)), 1.0)


@inline
def _calibrate(parts: Parts, shape: Shape, positions: Lanes, mean: float, weight: float, is_onset: bool) -> None:
    stream, forgetting = parts.stream[0], broadcast(0.0)
    stream.calibrated = min(stream.calibrated + weight, baseline.LONG_MEMORY)
    step = math.sqrt(mean) - stream.usual_root
    stream.usual_root += weight * baseline.clip(step, 1.0) / max(stream.calibrated / 2, 1.0)
    for b in range(len(parts.features)):
        forgetting += _forgetting(parts, shape, b) - 1
    if 0 < weight < 1:  # a long past is not swayed by one run, and a time series' runs are part of its tail
        weight = max(weight, stream.serial * min(stream.seen / baseline.LONG_MEMORY, 1.0))
    fade = sum_of(forgetting) / (shape.n_features * (stream.seen + 200))
    stream.alarms *= 1 - fade
    if stream.seen < YOUTH:
        fade += 2 / (stream.seen + 50)
    score.calibrate(parts, positions, weight, is_onset, fade)


@helper
def _accept(parts: Parts, shape: Shape, readings: Span) -> None:
    for b in range(len(readings)):
        feature, reading = parts.features[b], readings[b]
        baseline.accept(only(feature, reading.is_known), reading)
        seasons.rebase(parts, shape, b, reading.is_known, feature.level - reading.level)


@inline
def _learn_features(
    parts: Parts, shape: Shape, readings: Span, weight: float, is_onset: bool, has_jumped: bool
) -> None:
    stream = parts.stream[0]
    is_normal = stream.phase != incidents.HOLDING
    is_habit = is_normal or (parts.tails[0].heaviness[SHARP] > 0.5 and not stream.mark)
    level_rate = evidence.blend(stream, 1 / baseline.LONG_MEMORY, 1 / baseline.LEVEL_MEMORY)
    if stream.phase == incidents.SETTLING:
        level_rate = 2 / incidents.SETTLING_RECORDS
    daily_rate = min(max(interval_of(stream) / DAY, 1 / 2000), 1 / 24)
    for b in range(len(readings)):
        reading, feature = readings[b], parts.features[b]
        forgetting, is_present = _forgetting(parts, shape, b), ~math.isnan(reading.value)
        fade = 1 / baseline.LONG_MEMORY + (forgetting - 1) / 2 / (feature.count + 20)
        is_new = is_present & (feature.count < 3)
        is_aside = is_present & ~reading.is_known & (feature.count >= baseline.FIRST_VALUES)  # by a rule
        if any_of(is_new | is_aside):
            baseline.begin(only(feature, is_new), reading.value)
            only(feature, is_aside).level += math.copysign(reading.scale, reading.residual) / baseline.LEVEL_MEMORY
        feature = only(feature, is_present & ~is_new & ~is_aside)
        if is_normal or not stream.mark:
            baseline.note_change(feature, reading, is_normal, is_onset)
            baseline.note_excursion(feature, reading, is_normal, is_habit, fade)
        is_innocent = (abs(reading.shift) < INNOCENT * reading.shift_scale) & (reading.evidence[SHARP] < INNOCENT)
        weights = where(reading.is_known, weight, 1.0)
        baseline.learn(feature, reading, weights, where(is_innocent, 1.0, weights), level_rate, forgetting)
        baseline.follow(feature, reading, has_jumped, daily_rate)


@inline
def learn(
    parts: Parts,
    shape: Shape,
    work: Work,
    values: Span,
    nats: float,
    surprises: Lanes,
    positions: Lanes,
    count: int,
    mean: float,
    local_time: float,
    is_onset: bool,
    has_jumped: bool,
) -> float:
    """Learn a record that is in order and not muted. Return its weight for the mixture."""
    stream, readings = parts.stream[0], work.readings
    stream.seen += 1
    if incidents.has_lasted_too_long(stream, is_onset):
        _accept(parts, shape, readings)
        return 1.0
    is_real = stream.phase == incidents.HOLDING and stream.mark > 0
    calibration, weight = _weights(stream, shape.n_features, surprises, nats)
    if count:
        _calibrate(parts, shape, positions, mean, calibration, is_onset and not is_real)
    if count and weight:
        relations.learn(parts, shape, readings, work.squashed, weight)
    if not is_real:
        seasons.gather(parts, shape, local_time, readings)
        for b in range(len(readings)):
            nightly.note(parts.features[b], readings[b], local_time)
        for j in range(shape.n_numbers, shape.n_features):
            if not math.isnan(values[j]):
                texts.note(parts.texts[j - shape.n_numbers], values[j], max(weight, FAULT_WEIGHT))
    _learn_features(parts, shape, readings, weight, is_onset, has_jumped)
    return 0.0 if is_real else max(calibration, weight, FAULT_WEIGHT)
