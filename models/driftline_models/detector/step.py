"""The kernel: each record from values to verdict, and then into the model."""

import math

import numpy as np

from driftline_models import mixture
from driftline_models.detector import (
    baseline,
    clock,
    incidents,
    learning,
    lessons,
    modes,
    nightly,
    relations,
    seasons,
    tails,
    texts,
    views,
)
from driftline_models.detector.compiled import helper, inline, kernel
from driftline_models.detector.explain import band, explain
from driftline_models.detector.score import combine, follow_run
from driftline_models.detector.state import SHARP, VIEWS, Parts, Shape, parts_of
from driftline_models.detector.work import CACHE_LINE, Work, unpack
from driftline_models.lanes import (
    LANES,
    Span,
    blocks_for,
    broadcast,
    eights,
    load,
    only,
    prefetch,
    store,
    view,
    where,
    with_lane,
)

WARM_UP = 64  # records
_LARGEST_VALUE = 1e30  # beyond it, all values are alike
_CLEAR_BLAME = 12.0  # that of four standard deviations
_LARGEST_TIME = 1e15
# Cache lines prefetched in each of six turns. They cover one block of features; the processor sees for itself
# that more are read in order.
_LINES_BEFORE_SLOTS, _LINES_AFTER_SLOTS = 10, 6

# A row of `changes` has this header, and then these vectors of one value per feature.
RECORD, KIND, OPENED_AT, PEAK, LEADER, MARK = range(6)
CHANGE_HEADER = 6
CHANGE_VECTORS = 5  # expected, low, high, blame, deviation


@inline
def _observe(parts: Parts, shape: Shape, values: Span, readings: Span) -> None:
    for b in range(len(readings)):
        reading = readings[b]
        value = baseline.clip(load(values, b, math.nan), _LARGEST_VALUE)
        for j in range(max(shape.n_numbers, b * LANES), min(shape.n_features, (b + 1) * LANES)):
            if not math.isnan(values[j]):
                value = with_lane(value, j % LANES, texts.rarity(parts.texts[j - shape.n_numbers], values[j]))
        reading.value, reading.width = value, 1.0
        reading.season[0] = reading.season[1] = 0.0
        reading.scale = baseline.scale_of(parts.features[b], reading.is_text)


@inline
def _compare(parts: Parts, local_time: float, readings: Span) -> None:
    for b in range(len(readings)):
        reading, feature = readings[b], parts.features[b]
        baseline.read(feature, reading)
        reading.nightly = nightly.allowance(feature, reading, local_time)
        is_known = ~math.isnan(reading.value) & (feature.count >= baseline.FIRST_VALUES)
        is_slight = abs(reading.residual) < reading.least_change * abs(reading.value - reading.residual)
        is_aside = (reading.direction * reading.residual < 0) | is_slight
        # An outlier that a rule sets aside is as good as missing, or its end would look like a change.
        reading.is_known = is_known & (~is_aside | (abs(reading.z) < baseline.USUAL))
        reading.counts = is_known & ~is_aside


@inline
def _set_rules(shape: Shape, direction: np.ndarray, least_change: np.ndarray, readings: Span) -> None:
    for b in range(blocks_for(shape.n_numbers)):
        readings[b].least_change = load(view(least_change, np.float64)[: shape.n_numbers], b, 0.0)
    for j in range(shape.n_numbers):
        reading = readings[j // LANES]
        reading.direction = with_lane(reading.direction, j % LANES, direction[j])


@inline
def _prefetch(row: Span, shape: Shape, turn: int) -> None:
    """Ask for a sixth of what the next record will touch of its row. All at once, the requests would only queue."""
    if len(row):
        for line in range(turn * _LINES_BEFORE_SLOTS, (turn + 1) * _LINES_BEFORE_SLOTS):
            prefetch(row, line * CACHE_LINE)
        for line in range(turn * _LINES_AFTER_SLOTS, (turn + 1) * _LINES_AFTER_SLOTS):
            prefetch(row, shape.texts + line * CACHE_LINE)


@helper
def _rest(parts: Parts) -> None:
    """Empty the smoothers, so that nothing muted is carried past the mute."""
    stream = parts.stream[0]
    for each in range(VIEWS):
        stream.smooth[each] = 0.0
    stream.is_resuming = True
    for b in range(len(parts.features)):
        parts.features[b].near, parts.features[b].recent = parts.features[b].far, 0.0


@helper
def _keep_worst(parts: Parts, readings: Span, is_opening: bool) -> None:
    """Keep each blamed feature's largest deviation in the incident."""
    least = min(lessons.most_blame(readings) / 4, _CLEAR_BLAME)
    for b in range(len(readings)):
        feature, deviation = parts.features[b], readings[b].value - readings[b].expected
        if is_opening:
            feature.fault = 0.0
        only(feature, (readings[b].blame > least) & (abs(deviation) > abs(feature.fault))).fault = deviation


@helper
def _report(parts: Parts, readings: Span, width: int, record: int, kind: int, leader: int, row: Span) -> None:
    stream, vectors = parts.stream[0], row[CHANGE_HEADER:]
    row[RECORD], row[KIND], row[OPENED_AT], row[PEAK] = record, kind, stream.opened_at, stream.peak
    row[LEADER], view(row, np.int64)[MARK] = leader, stream.mark
    for b in range(len(readings)):
        reading, fault = readings[b], parts.features[b].fault
        blame = reading.blame if kind == incidents.OPENED else (fault / reading.scale) ** 2
        low, high = band(parts.features[b], reading.expected, reading.margin)
        for k, vector in enumerate((reading.expected, low, high, blame, fault)):
            store(vectors[k * width : (k + 1) * width], b, vector)


@helper
def _decide(parts: Parts, work: Work, time: float, score: float, mode: int, leader: int) -> int:
    """A record is above the threshold and not muted. Return the change."""
    stream, readings = parts.stream[0], work.readings
    explain(parts, readings, work.scratch, mode, leader)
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
    shape, work = unpack(view(memory, np.uint8))
    readings, n_changes, all_rows = work.readings, 0, view(states, np.uint8)
    for row in rows[: 0 if first else len(rows)]:
        if not 0 <= row < len(states) or parts_of(all_rows[row * shape.end :], shape).stream[0].format == 0:
            return -1, 0
    _set_rules(shape, direction, least_change, readings)
    for i in range(first, len(rows)):
        upcoming = all_rows[:0]
        if i + 1 < len(rows) and rows[i + 1] != rows[i] and abs(local_times[i + 1]) < _LARGEST_TIME:
            upcoming = all_rows[rows[i + 1] * shape.end :]
            seasons.prefetch_slots(parts_of(upcoming, shape), shape, local_times[i + 1])
        parts, record = parts_of(all_rows[rows[i] * shape.end :], shape), view(values[i], np.float64)
        stream = parts.stream[0]
        has_time = abs(times[i]) < _LARGEST_TIME and abs(local_times[i]) < _LARGEST_TIME
        time, local_time = (times[i], local_times[i]) if has_time else (stream.clock, stream.clock + stream.zone)
        in_order = clock.advance(stream, time, local_time)
        is_fresh = in_order and not muted[i]
        if in_order and muted[i]:
            _rest(parts)

        # 1. Compare each feature with its patterns, its baseline, the other features and the mixture.
        _observe(parts, shape, record, readings)
        if in_order:
            seasons.turn(parts, shape, local_time, readings)
        seasons.predict(parts, shape, local_time, readings)
        for b in range(blocks_for(shape.n_numbers)):
            reading = readings[b]
            plain = reading.value if is_exact else reading.value - (reading.season[0] + reading.season[1])
            eights(work.plain)[b] = where(reading.is_number, plain, math.nan)
        _prefetch(upcoming, shape, 0)
        _compare(parts, local_time, readings)
        relations.compare(parts, shape, readings, work.squashed, work.room)
        _prefetch(upcoming, shape, 1)
        slot = mixture.assign(parts.mixture, work.plain, work.scratch)
        clusters[i], mode = mixture.cluster_id(parts.mixture, slot), modes.nearest(parts, work.scratch)

        # 2. Score.
        _prefetch(upcoming, shape, 2)
        has_jumped = in_order and not stream.is_resuming and not modes.is_switch(parts, work.scratch, mode)
        count, sizes, deviates = views.measure(parts, readings, work.scratch, mode, has_jumped, is_fresh)
        _prefetch(upcoming, shape, 3)
        positions = tails.position_of(deviates)
        nats, leader, surprises = 0.0, 0, broadcast(0.0)  # for a record with nothing known
        if count:
            nats, leader, surprises = combine(parts, readings, count, sizes, deviates, positions)
        if is_fresh and count and follow_run(parts, readings, surprises[SHARP]) > nats:
            nats, leader = stream.run, SHARP
        nats = nats if stream.seen >= WARM_UP else 0.0
        score = nats / math.log(10)
        scores[i] = score if stream.seen >= WARM_UP else math.nan

        # 3. Open or close an incident.
        _prefetch(upcoming, shape, 4)
        threshold, was_quiet = incidents.threshold_of(stream, budget), stream.phase == incidents.QUIET
        change = incidents.NO_CHANGE
        if score > threshold and not muted[i]:
            change = _decide(parts, work, time, score, mode, leader)
        elif in_order:
            change = incidents.subside(stream, score, threshold)
            if change:
                explain(parts, readings, work.scratch, mode, leader)
        anomalies[i] = score > threshold and not muted[i] and stream.is_shown
        opened_at[i] = stream.opened_at if stream.is_shown else math.nan
        if change:
            _report(parts, readings, shape.n_features, i, change, leader, view(changes[n_changes], np.float64))
            n_changes += 1

        # 4. Learn.
        if is_fresh:
            is_onset = was_quiet and stream.phase != incidents.QUIET
            weight = learning.learn(
                parts, shape, work, record, nats, surprises, positions, count, sizes, local_time, is_onset, has_jumped
            )
            _prefetch(upcoming, shape, 5)
            mixture.learn(parts.mixture, work.plain, time, 1.0 if is_exact and weight else weight, work.scratch)
            stream.is_resuming, stream.mode = False, mode if mode == slot else stream.mode
        if n_changes == len(changes):
            return i + 1, n_changes
    return len(rows), n_changes


@kernel
def expect(row: np.ndarray, memory: np.ndarray, times: np.ndarray, bands: np.ndarray) -> None:
    """Fill the (3, n_times, n_features) NaNs with each known number's expected, low and high values at local times."""
    shape, work = unpack(view(memory, np.uint8))
    parts = parts_of(view(row, np.uint8), shape)
    for i in range(len(times)):
        _observe(parts, shape, view(bands[0, i], np.float64), work.readings)  # a record with every value missing
        seasons.predict(
            parts, shape, baseline.clip(times[i], _LARGEST_TIME) if math.isfinite(times[i]) else 0.0, work.readings
        )
        for b in range(len(work.readings)):
            reading, feature = work.readings[b], parts.features[b]
            is_known = reading.is_number & (feature.count >= baseline.FIRST_VALUES)
            expected = feature.level + reading.season[0] + reading.season[1]
            low, high = band(feature, expected, baseline.USUAL * reading.scale * reading.width)
            for k, vector in enumerate((expected, low, high)):
                store(view(bands[k, i], np.float64), b, where(is_known, vector, math.nan))
