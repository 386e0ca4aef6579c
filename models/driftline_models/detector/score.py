"""From the views' statistics to one surprise: −ln of how often normal records are at least as strange."""

import math

from driftline_models.detector import baseline, tails
from driftline_models.detector.clock import DAY, interval_of
from driftline_models.detector.compiled import inline
from driftline_models.detector.evidence import blend
from driftline_models.detector.state import BROAD, JOINT, SHARP, SHIFT, Parts
from driftline_models.lanes import (
    Lanes,
    Span,
    any_of,
    broadcast,
    exp,
    first_of,
    lane_numbers,
    lanes_of,
    log,
    max_of,
    sum_of,
    where,
    with_lane,
)

BOUND = 0.9  # nats per unit of mean evidence
BOUND_FEATURES = 3.0  # the bound is halved at this many features
RECORD_SLOPE = 22.0  # nats per whole range by which a record is broken
RECORD_VALUES = 1500.0  # breaking a record counts as at most one chance in this many
EXPERIENCE = 2.4  # nats that each recent incident takes from a lone feature in an unruly stream
SERIES_LENGTH = 0.075  # the least tail where values come in runs, and so give fewer independent extremes
SHIFT_LENGTH = 0.028  # in a time series, the least tail of an average
SHIFT_SPAN = 30.0  # records for which an average says the same thing
# The views' shares of the chance of a false incident, against 1 for BROAD.
SHARP_SHARE = 0.3
SHIFT_SHARE = 0.3
JOINT_SHARE = 0.03
MODE_SHARE = 0.02
ALONE_SHARE = 0.1  # among independent records, mild cases of the lone views have this part of those shares
WIDE = 6.0  # features, beyond which the slow views' shares fall: some feature is always on the move
RUN_FROM = 3.5  # nats; far-out records in a row add up what each has beyond RUN_FROM − 1
_RUN_STEP, _LONGEST_RUN = 4.5, 30.0  # nats: from one record, and in all
_INDEPENDENT = 0.2  # `serial` at which runs are the stream's own nature
_FIRST_DAY = 7200.0, 1.25 * DAY  # ages between which a daily pattern is met for the first time
_MOST_EXPERIENCE = 3.0  # incidents
_MILD, _CLEAR = 7.0, 12.0  # nats


@inline
def _ramp(value: Lanes, start: float, end: float) -> Lanes:
    return min(max((value - start) * (1 / (end - start)), 0.0), 1.0)


@inline
def _record_surprise(parts: Parts, readings: Span, count: int) -> float:
    """Whatever the distribution, one value in n breaks the record of those before it."""
    most = 0.0
    for b in range(len(readings)):
        feature, reading = parts.features[b], readings[b]
        beyond = baseline.beyond(feature, reading)
        is_record = reading.counts & (beyond > 0)
        if any_of(is_record):
            part = min(beyond / max(feature.highest - feature.lowest, 2 * baseline.USUAL * reading.scale), 0.4)
            n = min(baseline.independent_values(feature, reading), RECORD_VALUES)
            nats = log(n + 1) * _ramp(part, 0.0, 0.05) + RECORD_SLOPE * part
            most = max(most, max_of(where(is_record, nats, 0.0)) - 3 * math.log(count))
    return most


@inline
def _read_tails(parts: Parts, readings: Span, count: int, deviates: Lanes, positions: Lanes) -> Lanes:
    squares = broadcast(0.0)
    for b in range(len(readings)):
        squares += max(readings[b].evidence[SHARP], readings[b].evidence[JOINT]) ** 2
    # A statistic that seldom leaves one value has no tail to fit, so a Gaussian's is the limit.
    excess = max(with_lane(deviates, BROAD, math.sqrt(2 * sum_of(squares)) - math.sqrt(2 * count)), 0.0)
    gaussian = max(2 + excess * (1.5 + excess / 2), _MILD)
    fitted = tails.surprise(parts.tails[0], positions)
    return min(fitted, gaussian + 0.02 * fitted)  # the small part keeps the order


@inline
def combine(
    parts: Parts,
    readings: Span,
    count: int,  # features known
    mean: float,  # their mean part in BROAD
    deviates: Lanes,  # each view's statistic
    positions: Lanes,  # and that on the tails' scale
) -> tuple[float, int, Lanes]:
    """The surprise in nats, from the weighted harmonic mean of the views' chances; the leading view; each view's."""
    stream = parts.stream[0]
    surprises = _read_tails(parts, readings, count, deviates, positions)
    # A fitted tail is a guess, and recent incidents suggest that it is too light. A broken record is no guess.
    discount, heaviness = EXPERIENCE * min(stream.alarms, _MOST_EXPERIENCE), parts.tails[0].heaviness[SHARP]
    most = lanes_of((0.0, heaviness, 2 * max(stream.serial, heaviness))) * discount
    surprises -= min(most, 0.8 * max(surprises - (_MILD - 1), 0.0))
    # However features depend on one another, their mean is no more prone to be large than one of them alone.
    # Holding BROAD to that keeps a stream from getting used to its own incidents.
    bound = BOUND * (mean - 1) * count / (count + BOUND_FEATURES)
    surprises = max(surprises, stream.serial * lanes_of((bound, _record_surprise(parts, readings, count))))
    if _FIRST_DAY[0] < stream.seen * interval_of(stream) < _FIRST_DAY[1]:  # a slow shift may be just the time of day
        surprises = with_lane(surprises, SHIFT, min(surprises[SHIFT], _MILD))

    several, lone = 1.0 * (count > 1), blend(stream, ALONE_SHARE, 1.0)
    if count > 1:
        lone += (1 - lone) * _ramp(max(surprises[SHARP], surprises[JOINT]), _MILD, _CLEAR)
    slow = lone * (1 / (1 + (count / WIDE) ** 2))
    joint = max(slow, _ramp(surprises[JOINT], _CLEAR, 2 * _CLEAR))
    shares = lanes_of(
        (several, lone * SHARP_SHARE, slow * SHIFT_SHARE, joint * several * JOINT_SHARE, slow * MODE_SHARE)
    )
    top = max_of(surprises)
    terms = shares * exp(surprises - top)
    nats = max(top + math.log(sum_of(terms) / sum_of(shares)), 0.0)
    return nats, first_of(terms == max_of(terms)), surprises


@inline
def follow_run(parts: Parts, sharp: float) -> float:
    """The surprise of the far-out records in a row so far.

    Heavy-tailed noise explains any one of them, but among independent records their chances multiply.
    """
    stream = parts.stream[0]
    if stream.run == 0:
        stream.run_weight = 1 - _ramp(stream.serial, 0.0, _INDEPENDENT)
    gained = stream.run_weight * min(sharp - RUN_FROM + 1, _RUN_STEP)
    stream.run = min(stream.run + gained, _LONGEST_RUN) if sharp > RUN_FROM else 0.0
    return float(stream.run)


@inline
def calibrate(parts: Parts, positions: Lanes, weight: float, is_onset: bool, fade: float) -> None:
    """Count a record in each view's tail. An incident counts once, and only where the tail is heavy anyway."""
    stream, is_shift = parts.stream[0], lane_numbers() == SHIFT
    least = where(
        is_shift, blend(stream, SERIES_LENGTH, SHIFT_LENGTH), blend(stream, tails.GAUSSIAN_LENGTH, SERIES_LENGTH)
    )
    weights = parts.tails[0].heaviness if is_onset else broadcast(weight)
    tails.note(parts.tails[0], positions, weights, least, where(is_shift, SHIFT_SPAN, 1.0), fade, stream.serial)
