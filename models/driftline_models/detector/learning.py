"""How much of a scored record each part of the stream learns."""

import math

import numpy as np

from driftline_models.detector import baseline, evidence, incidents, relations, seasons, tails, texts
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import BROAD, SHARP, Parts, Record, Shape
from driftline_models.detector.work import Work

# The mean surprise of normal records is 1 nat. While its recent mean is far more, they are not all normal.
UNREST_RATE = 0.2
UNREST_CAP = 5.0
UNREST_ALONE = 2.2
UNREST_IN_SERIES = 3.7
DOUBTFUL_WEIGHT = 0.05
# Outliers would mask their like, so records beyond this BROAD surprise count for less.
TRIM_ALONE = 1.5
TRIM_IN_SERIES = 4.6
TRIM = 0.6  # per feature; with few features, trimming would shrink the spread
SLOW_MEMORY = 5000.0
FAULT_WEIGHT = 0.1  # enough for the mixture to give a lasting fault a cluster, which then stays on probation
INNOCENT = 2.0  # standard deviations; a feature within them goes on following its level during an incident


@inline
def _weights(stream: Record, work: Work, nats: float) -> tuple[float, float]:
    """The record's weight for the calibration, and for the model."""
    nats = evidence.blend(stream, work.surprises[BROAD], nats)
    stream.unrest += UNREST_RATE * (min(nats, UNREST_CAP) - stream.unrest)
    if stream.phase != incidents.QUIET:
        return (0.0, 0.0) if stream.phase == incidents.HOLDING else (1.0, 1.0)
    if stream.unrest > evidence.blend(stream, UNREST_ALONE, UNREST_IN_SERIES):
        calibration = DOUBTFUL_WEIGHT
    else:
        calibration = 1.0
    if work.surprises[BROAD] > evidence.blend(stream, TRIM_ALONE, TRIM_IN_SERIES):
        return calibration, calibration / (1 + TRIM * len(work.readings))
    return calibration, calibration


@inline
def _accept(parts: Parts, shape: Shape, readings: np.ndarray) -> None:
    for j in range(len(readings)):
        if readings[j].is_known:
            baseline.accept(parts.features[j], readings[j])
            if j < shape.n_numbers:
                seasons.rebase(parts, j, parts.features[j].level - readings[j].level)


@inline
def _learn_features(parts: Parts, readings: np.ndarray, weight: float, is_onset: bool, has_jumped: bool) -> None:
    stream = parts.stream[0]
    is_normal = stream.phase != incidents.HOLDING
    is_habit = is_normal or (tails.heaviness(parts.tails[SHARP]) > 0.5 and not stream.mark)
    level_memory = 1 / evidence.blend(stream, 1 / SLOW_MEMORY, 1 / baseline.LEVEL_MEMORY)
    for j in range(len(readings)):
        reading, feature = readings[j], parts.features[j]
        if math.isnan(reading.value):
            continue
        if feature.count < 3:
            baseline.begin(feature, reading.value)
            continue
        if not reading.is_known and feature.count >= baseline.FIRST_VALUES:  # set aside by a rule
            feature.level += math.copysign(reading.scale, reading.residual) / baseline.LEVEL_MEMORY
            continue
        if is_normal or not stream.mark:
            baseline.note_change(feature, reading, is_normal, is_onset)
            baseline.note_excursion(feature, reading, is_normal, is_habit)
        if reading.is_known:
            is_innocent = abs(reading.shift) < INNOCENT * reading.shift_scale and abs(reading.z) < INNOCENT
            baseline.learn(feature, reading, weight, 1.0 if is_innocent else weight, level_memory)
        else:
            baseline.learn(feature, reading, 1.0, 1.0, level_memory)
        baseline.follow(feature, reading, has_jumped)


@inline
def learn(
    parts: Parts,
    shape: Shape,
    work: Work,
    values: np.ndarray,
    nats: float,
    count: int,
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
    calibration, weight = _weights(stream, work, nats)
    if count:
        evidence.calibrate(parts, work.deviates, calibration, is_onset and not is_real)
    if count and weight:
        relations.learn(parts, shape, readings, work.squashed, weight)
    if not is_real:
        seasons.gather(parts, shape, readings)
        for j in range(shape.n_numbers, len(readings)):
            if not math.isnan(readings[j].value):
                texts.note(parts.texts[j - shape.n_numbers], values[j], max(weight, FAULT_WEIGHT))
    _learn_features(parts, readings, weight, is_onset, has_jumped)
    return 0.0 if is_real else max(calibration, FAULT_WEIGHT)
