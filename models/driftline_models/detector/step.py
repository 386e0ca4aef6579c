"""The kernel: each record from values to verdict, and then into the model."""

import math

import numpy as np

from driftline_models import mixture
from driftline_models.detector import (
    baseline,
    clock,
    evidence,
    incidents,
    learning,
    lessons,
    modes,
    nightly,
    relations,
    seasons,
    texts,
)
from driftline_models.detector.compiled import helper, inline, kernel
from driftline_models.detector.explain import explain
from driftline_models.detector.score import combine, follow_run
from driftline_models.detector.state import SHARP, Parts, Shape, parts_of
from driftline_models.detector.work import Work, unpack

WARM_UP = 64  # records
_LARGEST_VALUE = 1e30  # beyond it, all values are alike
_CLEAR_BLAME = 12.0  # that of four standard deviations
_LARGEST_TIME = 1e15

# A row of `changes` has this header, and then these vectors of one value per feature.
RECORD, KIND, OPENED_AT, PEAK, MARK = range(5)
CHANGE_HEADER = 5
CHANGE_VECTORS = 4  # expected, margin, blame, deviation


@inline
def _observe(parts: Parts, n_numbers: int, values: np.ndarray, readings: np.ndarray) -> None:
    for j in range(len(readings)):
        reading, value = readings[j], values[j]
        if not math.isnan(value):
            value = (
                baseline.clip(value, _LARGEST_VALUE)
                if j < n_numbers
                else texts.rarity(parts.texts[j - n_numbers], value)
            )
        reading.value, reading.width = value, 1.0
        reading.season[0] = reading.season[1] = 0.0
        reading.scale = baseline.scale_of(parts.features[j], j >= n_numbers)


@inline
def _compare(
    parts: Parts,
    n_numbers: int,
    local_time: float,
    direction: np.ndarray,
    least_change: np.ndarray,
    readings: np.ndarray,
) -> None:
    for j in range(len(readings)):
        reading, feature = readings[j], parts.features[j]
        reading.level, reading.is_known, reading.counts = feature.level, False, False
        if math.isnan(reading.value):
            reading.residual = reading.z = reading.jump = reading.shift = 0.0  # not the last record's
            continue
        baseline.read(feature, reading, j >= n_numbers)
        reading.nightly = nightly.allowance(feature, reading, local_time)
        reading.is_known = reading.counts = feature.count >= baseline.FIRST_VALUES
        if j < n_numbers and (
            direction[j] * reading.residual < 0
            or abs(reading.residual) < least_change[j] * abs(reading.value - reading.residual)
        ):
            # An outlier that a rule sets aside is as good as missing, or its end would look like a change.
            reading.counts, reading.is_known = False, reading.is_known and abs(reading.z) < baseline.USUAL


@helper
def _rest(parts: Parts) -> None:
    """Empty the smoothers, so that nothing muted is carried past the mute."""
    stream = parts.stream[0]
    stream.smooth[:] = 0.0
    stream.is_resuming = True
    for j in range(len(parts.features)):
        parts.features[j].near, parts.features[j].recent = parts.features[j].far, 0.0


@helper
def _keep_worst(parts: Parts, readings: np.ndarray, is_opening: bool) -> None:
    """Keep each blamed feature's largest deviation in the incident."""
    most = 0.0
    for j in range(len(readings)):
        most = max(most, readings[j].blame)
    for j in range(len(readings)):
        feature, deviation = parts.features[j], readings[j].value - readings[j].expected
        if is_opening:
            feature.fault = 0.0
        if readings[j].blame > min(most / 4, _CLEAR_BLAME) and abs(deviation) > abs(feature.fault):
            feature.fault = deviation


@helper
def _report(parts: Parts, readings: np.ndarray, record: int, kind: int, row: np.ndarray) -> None:
    stream, width = parts.stream[0], len(readings)
    row[RECORD], row[KIND], row[OPENED_AT], row[PEAK] = record, kind, stream.opened_at, stream.peak
    row.view(np.int64)[MARK] = stream.mark
    for j in range(width):
        reading, fault, vectors = readings[j], parts.features[j].fault, row[CHANGE_HEADER + j :]
        blame = reading.blame if kind == incidents.OPENED else (fault / reading.scale) ** 2
        vectors[0], vectors[width], vectors[2 * width], vectors[3 * width] = (
            reading.expected,
            reading.margin,
            blame,
            fault,
        )


@inline
def _decide(parts: Parts, shape: Shape, work: Work, time: float, score: float, mode: int, leader: int) -> int:
    """A record is above the threshold and not muted. Return the change."""
    stream, readings = parts.stream[0], work.readings
    explain(parts, readings, work.scratch, shape.n_numbers, mode, leader)
    change = incidents.strike(stream, time, lessons.recognise(parts, readings), lessons.has_blame(readings))
    if stream.is_shown:
        stream.peak = max(stream.peak, score)
        _keep_worst(parts, readings, change == incidents.OPENED)
    return change


@kernel
def run(
    states: np.ndarray,  # (n_streams, row bytes)
    memory: np.ndarray,  # from `new_work`
    budget: float,  # false incidents per month
    is_exact: bool,  # the number of clusters was given
    direction: np.ndarray,  # (n_features,)
    least_change: np.ndarray,  # (n_features,)
    rows: np.ndarray,  # (n_records,), as are the next three
    times: np.ndarray,
    local_times: np.ndarray,
    muted: np.ndarray,
    values: np.ndarray,  # (n_records, n_features)
    first: int,
    clusters: np.ndarray,  # (n_records,) out, as are the next three
    scores: np.ndarray,
    anomalies: np.ndarray,
    opened_at: np.ndarray,
    changes: np.ndarray,  # (places, CHANGE_HEADER + CHANGE_VECTORS * n_features) out
) -> tuple[int, int]:
    """Score from record `first` until `changes` is full. Return the next record and the number of changes.

    If a row does not exist, return (-1, 0) with nothing changed.
    """
    shape, work = unpack(memory)
    readings, n_numbers, n_changes = work.readings, shape.n_numbers, 0
    for row in rows[: 0 if first else len(rows)]:
        if not 0 <= row < len(states) or parts_of(states[row], shape).stream[0].format == 0:
            return -1, 0
    for i in range(first, len(rows)):
        parts = parts_of(states[rows[i]], shape)
        stream = parts.stream[0]
        has_time = abs(times[i]) < _LARGEST_TIME and abs(local_times[i]) < _LARGEST_TIME
        time, local_time = (times[i], local_times[i]) if has_time else (stream.clock, stream.clock + stream.zone)
        in_order = clock.advance(stream, time, local_time)
        is_fresh = in_order and not muted[i]
        if in_order and muted[i]:
            _rest(parts)

        # 1. Compare each feature with its patterns, its baseline, the other features and the mixture.
        _observe(parts, n_numbers, values[i], readings)
        if in_order:
            seasons.turn(parts, shape, local_time, readings)
        seasons.predict(parts, shape, local_time, readings)
        _compare(parts, n_numbers, local_time, direction, least_change, readings)
        relations.compare(parts, shape, readings, work.squashed, work.room)
        for j in range(n_numbers):
            work.plain[j] = readings[j].value - (0.0 if is_exact else readings[j].season[0] + readings[j].season[1])
        slot = mixture.assign(parts.mixture, work.plain, work.scratch)
        clusters[i], mode = mixture.cluster_id(parts.mixture, slot), modes.nearest(parts, work.scratch)

        # 2. Score.
        has_jumped = in_order and not stream.is_resuming and not modes.is_switch(parts, work.scratch, mode)
        count, mean = evidence.measure(
            parts, readings, work.scratch, n_numbers, mode, has_jumped, is_fresh, work.deviates
        )
        work.surprises[:] = 0.0  # for a record with nothing known
        nats, leader = combine(parts, readings, count, mean, work.deviates, work.surprises) if count else (0.0, 0)
        if is_fresh and count and follow_run(parts, work.surprises[SHARP]) > nats:
            nats, leader = float(stream.run), SHARP
        nats = nats if stream.seen >= WARM_UP else 0.0
        score = nats / math.log(10)
        scores[i] = score if stream.seen >= WARM_UP else math.nan

        # 3. Open or close an incident.
        threshold, was_quiet = incidents.threshold_of(stream, budget), stream.phase == incidents.QUIET
        change = incidents.NO_CHANGE
        if score > threshold and not muted[i]:
            change = _decide(parts, shape, work, time, score, mode, leader)
        elif in_order:
            change = incidents.subside(stream, score, threshold)
            if change:
                explain(parts, readings, work.scratch, n_numbers, mode, leader)
        anomalies[i] = score > threshold and not muted[i] and stream.is_shown
        opened_at[i] = stream.opened_at if stream.is_shown else math.nan
        if change:
            _report(parts, readings, i, change, changes[n_changes])
            n_changes += 1

        # 4. Learn.
        if is_fresh:
            is_onset = was_quiet and stream.phase != incidents.QUIET
            weight = learning.learn(parts, shape, work, values[i], nats, count, mean, local_time, is_onset, has_jumped)
            mixture.learn(parts.mixture, work.plain, time, 1.0 if is_exact and weight else weight, work.scratch)
            stream.is_resuming, stream.mode = False, mode if mode == slot else stream.mode
        if n_changes == len(changes):
            return i + 1, n_changes
    return len(rows), n_changes


@kernel
def expect(row: np.ndarray, memory: np.ndarray, times: np.ndarray, expected: np.ndarray, margin: np.ndarray) -> None:
    """Fill the (n_times, n_features) outputs with each known number's normal band at these local times."""
    shape, work = unpack(memory)
    parts = parts_of(row, shape)
    for i in range(len(times)):
        _observe(parts, shape.n_numbers, expected[i], work.readings)  # a record with every value missing
        seasons.predict(
            parts, shape, baseline.clip(times[i], _LARGEST_TIME) if math.isfinite(times[i]) else 0.0, work.readings
        )
        for j in range(shape.n_numbers):
            reading, feature = work.readings[j], parts.features[j]
            if feature.count >= baseline.FIRST_VALUES:
                expected[i, j] = feature.level + reading.season[0] + reading.season[1]
                margin[i, j] = baseline.USUAL * reading.scale * reading.width
