"""Teaching a scored record to each part of the stream."""

import math

from driftline_models.detector import (
    baseline,
    evidence,
    incidents,
    nightly,
    relations,
    score,
    seasons,
    tails,
    texts,
    weights,
)
from driftline_models.detector.clock import DAY, interval_of
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import SHARP, Parts, Shape
from driftline_models.detector.work import Work
from driftline_models.lanes import Lanes, Span, any_of, broadcast, only, sum_of, where

STALE = 0.2  # a spread is out of date once the mean square residual has fallen to this part of it
FORGETTING = 30.0  # how many times faster it is then forgotten, at most
INNOCENT = 4.3  # standard deviations; a feature within them goes on following its level during an incident


@inline
def _forgetting(parts: Parts, shape: Shape, b: int) -> Lanes:
    """How many times faster than 1 / n a feature forgets: its errors before it had a pattern no longer count."""
    feature = parts.features[b]
    is_stale = (feature.lately <= STALE) & (feature.count >= baseline.FIRST_VALUES)
    if not any_of(is_stale):
        return broadcast(1.0)
    return where(
        is_stale, 1 + seasons.gain_of(parts, shape, b) * (min((STALE / feature.lately) ** 2, FORGETTING) - 1), 1.0
    )


@inline
def _calibrate(parts: Parts, shape: Shape, positions: Lanes, sizes: Lanes, weight: float, in_tails: Lanes) -> None:
    stream, forgetting = parts.stream[0], broadcast(0.0)
    stream.calibrated = min(stream.calibrated + weight, baseline.LONG_MEMORY)
    stream.usual_sizes += baseline.clip(sizes - stream.usual_sizes, 1.0) * (weight / max(stream.calibrated / 2, 1.0))
    for b in range(len(parts.features)):
        forgetting += _forgetting(parts, shape, b) - 1
    fade = sum_of(forgetting) / (shape.n_features * (stream.seen + 200))
    stream.alarms *= 1 - fade
    if stream.seen < weights.YOUTH:  # the first scales were rough
        fade += 2 / (stream.seen + 50)
    tails.note(parts.tails[0], stream, positions, in_tails, fade)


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
        own = where(reading.is_known, weight * weights.of_slot(reading), 1.0)
        level_weights = where(is_innocent, max(own, stream.serial), own)
        baseline.learn(feature, reading, own, level_weights, level_rate, forgetting, 1 - stream.serial)
        baseline.follow(feature, reading, has_jumped, daily_rate)
        baseline.drift(feature, reading, where(is_innocent, 1.0, own))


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
    sizes: Lanes,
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
    calibration, weight = weights.of_record(stream, shape.n_features, surprises, nats)
    if count:
        calibration *= weights.of_slots(readings, count)
        in_tails = weights.in_tails(stream, parts.tails[0], surprises, calibration, is_onset and not is_real)
        _calibrate(parts, shape, positions, sizes, calibration, in_tails)
    if count and stream.phase == incidents.QUIET and stream.seen > weights.YOUTH:
        score.correct(stream, nats)
    if count and weight:
        relations.learn(parts, shape, readings, work.squashed, weight)
    if not is_real:
        seasons.gather(parts, shape, local_time, readings)
        for b in range(len(readings)):
            nightly.note(parts.features[b], readings[b], local_time)
        for j in range(shape.n_numbers, shape.n_features):
            if not math.isnan(values[j]):
                texts.note(parts.texts[j - shape.n_numbers], values[j], max(weight, weights.DOUBTFUL))
    _learn_features(parts, shape, readings, weight, is_onset, has_jumped)
    return 0.0 if is_real else max(calibration, weight, weights.FAULT)
