"""From the views' statistics to one surprise: −ln of how often normal records are at least as strange."""

import math

import numpy as np

from driftline_models.detector import baseline, tails
from driftline_models.detector.clock import DAY, interval_of
from driftline_models.detector.compiled import inline
from driftline_models.detector.evidence import blend
from driftline_models.detector.state import BROAD, JOINT, MODE, SHARP, SHIFT, VIEWS, Parts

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
def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


@inline
def _record_surprise(parts: Parts, readings: np.ndarray, count: int) -> float:
    """Whatever the distribution, one value in n breaks the record of those before it."""
    most = 0.0
    for j in range(len(readings)):
        if readings[j].counts and readings[j].beyond > 0:
            n, beyond = (
                min(baseline.independent_values(parts.features[j], readings[j]), RECORD_VALUES),
                min(readings[j].beyond, 0.4),
            )
            nats = math.log(n + 1) * _ramp(beyond, 0.0, 0.05) + RECORD_SLOPE * beyond
            most = max(most, nats - 3 * math.log(count))
    return most


@inline
def _read_tails(parts: Parts, readings: np.ndarray, count: int, deviates: np.ndarray, surprises: np.ndarray) -> None:
    squares = 0.0
    for j in range(len(readings)):
        squares += max(readings[j].evidence[SHARP], readings[j].evidence[JOINT]) ** 2
    for view in range(VIEWS):
        # A statistic that seldom leaves one value has no tail to fit, so a Gaussian's is the limit.
        excess = max(math.sqrt(2 * squares) - math.sqrt(2 * count) if view == BROAD else deviates[view], 0.0)
        gaussian = max(2 + excess * (1.5 + excess / 2), _MILD)
        deviates[view] = tails.position_of(deviates[view])
        fitted = tails.surprise(parts.tails[view], deviates[view])
        surprises[view] = min(fitted, gaussian + fitted / 50)  # the small part keeps the order


@inline
def combine(
    parts: Parts,
    readings: np.ndarray,
    count: int,  # features known
    mean: float,  # their mean part in BROAD
    deviates: np.ndarray,  # (VIEWS,) in: the statistics; out: their positions on the tails' scale
    surprises: np.ndarray,  # (VIEWS,) out: nats
) -> tuple[float, int]:
    """The surprise in nats, from the weighted harmonic mean of the views' chances, and the leading view."""
    stream = parts.stream[0]
    _read_tails(parts, readings, count, deviates, surprises)
    # However features depend on one another, their mean is no more prone to be large than one of them alone.
    # Holding BROAD to that keeps a stream from getting used to its own incidents.
    bound = stream.serial * BOUND * (mean - 1) * count / (count + BOUND_FEATURES)
    surprises[BROAD] = max(surprises[BROAD], bound)

    # A fitted tail is a guess, and recent incidents suggest that it is too light. A broken record is no guess.
    discount, heaviness = EXPERIENCE * min(stream.alarms, _MOST_EXPERIENCE), parts.tails[SHARP].heaviness
    for view, most in ((SHARP, heaviness * discount), (SHIFT, 2 * max(stream.serial, heaviness) * discount)):
        surprises[view] -= min(most, 0.8 * max(surprises[view] - _MILD + 1, 0.0))
    surprises[SHARP] = max(surprises[SHARP], stream.serial * _record_surprise(parts, readings, count))
    if _FIRST_DAY[0] < stream.seen * interval_of(stream) < _FIRST_DAY[1]:  # a slow shift may be just the time of day
        surprises[SHIFT] = min(surprises[SHIFT], _MILD)

    top = max(surprises[BROAD], surprises[SHARP], surprises[SHIFT], surprises[JOINT], surprises[MODE])
    several, lone = 1.0 * (count > 1), blend(stream, ALONE_SHARE, 1.0)
    if count > 1:
        lone += (1 - lone) * _ramp(max(surprises[SHARP], surprises[JOINT]), _MILD, _CLEAR)
    slow = lone / (1 + (count / WIDE) ** 2)
    joint = max(slow, _ramp(surprises[JOINT], _CLEAR, 2 * _CLEAR))
    shares = several, lone * SHARP_SHARE, slow * SHIFT_SHARE, joint * several * JOINT_SHARE, slow * MODE_SHARE
    total, total_share, largest, leader = 0.0, 0.0, 0.0, SHARP
    for view in range(VIEWS):
        term = shares[view] * math.exp(surprises[view] - top)
        total, total_share = total + term, total_share + shares[view]
        if term > largest:
            largest, leader = term, view
    return max(top + math.log(total / total_share), 0.0), int(leader)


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
def calibrate(parts: Parts, positions: np.ndarray, weight: float, is_onset: bool, fade: float) -> None:
    """Count a record in each view's tail. An incident counts once, and only where the tail is heavy anyway."""
    stream = parts.stream[0]
    for view in range(VIEWS):
        tail, least, span = parts.tails[view], blend(stream, tails.GAUSSIAN_LENGTH, SERIES_LENGTH), 1.0
        if view == SHIFT:
            least, span = blend(stream, SERIES_LENGTH, SHIFT_LENGTH), SHIFT_SPAN
        tails.note(tail, positions[view], tail.heaviness if is_onset else weight, least, span, fade, stream.serial)
