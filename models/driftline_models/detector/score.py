"""From the views' statistics to one surprise: −ln of how often normal records are at least as strange."""

import math

from driftline_models.detector import baseline, clock, tails
from driftline_models.detector.compiled import inline
from driftline_models.detector.evidence import blend
from driftline_models.detector.state import BROAD, JOINT, SHARP, SHIFT, STILL, Parts, Record
from driftline_models.lanes import (
    Lanes,
    Span,
    any_of,
    broadcast,
    exp,
    first_of,
    lanes_of,
    log,
    max_of,
    sum_of,
    where,
    with_lane,
)

BOUND = 0.9  # nats per unit of mean evidence
RECORD_SLOPE = 24.0  # nats per whole range by which a record is broken
RECORD_VALUES = 5000.0  # breaking a record counts as at most one chance in this many
RECORD_WIDTH = 3.5  # and as less by this power of the number of features
EXPERIENCE = 3.2  # nats that each recent incident takes from a lone feature in an unruly stream
# The views' shares of the chance of a false incident, against 1 for BROAD.
SHARP_SHARE = 0.3
SHIFT_SHARE = 0.25
JOINT_SHARE = 0.03
MODE_SHARE = 0.02
STILL_SHARE = 0.2
ALONE_SHARE = 0.0047  # among independent records, mild cases have this part of those shares
WIDE = 7.0  # features, beyond which mild cases in the slow views count less: some feature is always on the move
CLEAR = 12.0  # nats, from which a case is no longer mild
RUN_FROM = 3.5  # nats; far-out records in a row add up what each has beyond RUN_FROM − 1
_RUN_STEP, _LONGEST_RUN = 4.5, 30.0  # nats: from one record, and in all
_INDEPENDENT = 0.5  # `serial` at which runs are the stream's own nature
_CORRECTION, _MOST_CORRECTION = 0.003, 1.2  # nats: for each record that scores over 2, and in all
_ONE_IN_100 = math.log(100)
_MOST_EXPERIENCE = 3.0  # incidents
_MILD = 7.0  # nats
_MOST_PER_DEVIATION = 10.0  # nats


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
            most = max(most, max_of(where(is_record, nats, 0.0)) - RECORD_WIDTH * math.log(count))
    return most


@inline
def _read_tails(parts: Parts, readings: Span, count: int, deviates: Lanes, positions: Lanes) -> Lanes:
    squares = stillest = broadcast(0.0)
    for b in range(len(readings)):
        squares += max(readings[b].evidence[SHARP], readings[b].evidence[JOINT]) ** 2
        stillest = max(stillest, readings[b].evidence[STILL])
    # A statistic that seldom leaves one value has no tail to fit, so a Gaussian's is the limit.
    excess = max(with_lane(deviates, BROAD, math.sqrt(2 * sum_of(squares)) - math.sqrt(2 * count)), 0.0)
    gaussian = max(2 + excess * (1.5 + excess / 2), _MILD)
    # Features that move together also pause together, so all pauses say little more than the longest.
    gaussian = with_lane(gaussian, STILL, max(1.5 * max_of(stillest), _MILD))
    fitted = tails.surprise(parts.tails[0], positions)
    return min(fitted, gaussian + 0.02 * fitted)  # the small part keeps the order


@inline
def _shares(stream: Record, count: int, surprises: Lanes) -> Lanes:
    several, lone = 1.0 * (count > 1), blend(stream, ALONE_SHARE, 1.0)
    slow = lone / (1 + (count * (1 / WIDE)) ** 4)
    parts = max(lanes_of((1.0, lone, slow, slow, slow, lone)), _ramp(surprises, CLEAR, 2 * CLEAR) ** 2)
    if count == 1:  # there is no BROAD to prefer
        parts = broadcast(1.0)
    return parts * lanes_of((several, SHARP_SHARE, SHIFT_SHARE, several * JOINT_SHARE, MODE_SHARE, STILL_SHARE))


@inline
def combine(
    parts: Parts,
    readings: Span,
    count: int,  # features known
    sizes: Lanes,  # each view's statistic,
    deviates: Lanes,  # how far that is from usual,
    positions: Lanes,  # and that on the tails' scale
) -> tuple[float, int, Lanes]:
    """The surprise in nats, from the weighted harmonic mean of the views' chances; the leading view; each view's."""
    stream = parts.stream[0]
    # Records that are just as expected all tie, and a histogram would rank them by rounding error.
    surprises = min(
        _read_tails(parts, readings, count, deviates, positions), _MOST_PER_DEVIATION * sizes * max(sizes, 1.0)
    )
    # A fitted tail is a guess, and recent incidents suggest that it is too light. A broken record is no guess.
    discount = lanes_of((0.0, parts.tails[0].heaviness[SHARP], 2.0)) * EXPERIENCE * min(stream.alarms, _MOST_EXPERIENCE)
    surprises -= min(discount, 0.8 * max(surprises - (_MILD - 1), 0.0))
    # However features depend on one another, their mean is no more prone to be large than one of them alone.
    # Holding BROAD to that keeps a stream from getting used to its own incidents.
    mean = sizes[BROAD] ** 2 / (1 + stream.serial * stream.trouble)
    bound = BOUND * (mean - 1) * count / (count + 3)
    surprises = max(surprises, stream.serial * lanes_of((bound, _record_surprise(parts, readings, count))))
    if clock.is_first_day(stream):  # a slow shift may be just the time of day
        surprises = with_lane(surprises, SHIFT, min(surprises[SHIFT], _MILD))

    shares, top = _shares(stream, count, surprises), max_of(surprises)
    terms = shares * exp(surprises - top)
    nats = max(top + math.log(sum_of(terms) / sum_of(shares)), 0.0)
    nats -= stream.excess * min(nats * (1 / _ONE_IN_100), 1.0)
    return nats, first_of(terms == max_of(terms)), surprises


@inline
def follow_run(parts: Parts, readings: Span, sharp: float) -> float:
    """The surprise of the far-out records in a row so far.

    Heavy-tailed noise explains any one of them, but among independent records their chances multiply.
    """
    stream = parts.stream[0]
    if stream.run == 0:
        stream.run_weight = 1 - _ramp(stream.serial, 0.0, _INDEPENDENT)
    gained = stream.run_weight * min(sharp - RUN_FROM + 1, _RUN_STEP)
    is_out = False  # while a spread is too wide, a surprise may be a mere standard deviation
    for b in range(len(readings) if sharp > RUN_FROM else 0):
        is_out |= any_of(readings[b].counts & (abs(readings[b].z) > baseline.USUAL - 1))
    stream.run = min(stream.run + gained, _LONGEST_RUN) if is_out else 0.0
    return float(stream.run)


@inline
def correct(stream: Record, nats: float) -> None:
    """Steer towards one normal record in 100 scoring over 2. The views depend on one another, so more would."""
    excess = stream.excess + _CORRECTION * ((nats > _ONE_IN_100) - 0.01)
    stream.excess = min(max(excess, 0.0), _MOST_CORRECTION)
