"""Calibration: how often a stream's normal records reach a given value of a statistic.

The body of the distribution is a histogram. Beyond it the tail is exponential (peaks over threshold),
on a scale that is linear for small values and logarithmic for large ones, so that light tails stay
light and heavy ones become power laws.
"""

import math

from driftline_models.detector.baseline import LONG_MEMORY
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import TAIL_BINS, Record

KNEE = 5.0  # standard deviations at which the scale turns logarithmic
TAIL_SHARE = 0.01  # the tail is fitted to this part of the records,
TAIL_RECORDS = 15.0  # or to this many if that is more
GAUSSIAN_LENGTH = 0.06  # the mean excess of Gaussian noise; no tail is taken to be lighter
PRIOR_RECORDS = 5.0  # the weight of that length in the fit
INFLUENCE = 5.0  # lengths; a record further out counts as if it were here
HEAVY_AT = 0.08  # a tail longer than this goes on lengthening beyond the data,
HEAVY = 0.9  # by this part of the difference
CHANCE = 2.2  # standard errors by which a tail must exceed a Gaussian's to be called heavy
SEEN = 2.0  # nats of the tail that the data cover
_LOWEST, _BIN = -1.2, 0.08
_REFIT_EVERY = 16


@inline
def position_of(deviate: float) -> float:
    """A statistic in rough standard deviations, on the tail's scale: asinh(deviate / KNEE)."""
    size = abs(deviate) / KNEE
    return math.copysign(math.log(size + math.sqrt(size * size + 1)), deviate)


@inline
def surprise(tail: Record, position: float) -> float:
    """−ln of the share of normal records at or beyond `position`."""
    if tail.length == 0:
        return 0.0
    if position >= tail.start:
        nats = (position - tail.start) / tail.length
        stretch = 1 + HEAVY * min(max(tail.length - HEAVY_AT, 0.0), 2 * HEAVY_AT) / tail.length
        return tail.surprise + min(nats, SEEN + (nats - SEEN) / stretch)
    place = max((position - _LOWEST) / _BIN, 0.0)
    at = min(int(place), TAIL_BINS - 2)
    above = tail.above[at] + (tail.above[at + 1] - tail.above[at]) * (place - at)
    return math.log(tail.above[0] / max(above, 1e-3))


@helper
def _refit(tail: Record, least_length: float, span: float, fade: float, serial: float) -> None:
    total = tail.above[0]
    wanted = min(max(TAIL_SHARE * total, TAIL_RECORDS), total / 4)
    at = TAIL_BINS - 2
    while tail.above[at] < wanted:
        at -= 1
    inside = min((tail.above[at] - wanted) / max(tail.above[at] - tail.above[at + 1], 1e-6), 1.0)
    tail.start, tail.surprise = _LOWEST + (at + inside) * _BIN, math.log(total / wanted)
    # The mean excess is the area under the survival curve, which is cut at the limit of influence.
    left = INFLUENCE * max(tail.length, least_length)
    area, height, step = 0.0, wanted, (1 - inside) * _BIN
    while at < TAIL_BINS - 1 and left > 0:
        at += 1
        area += min(step, left) * (height + tail.above[at]) / 2
        height, left, step = tail.above[at], left - step, _BIN
    prior = PRIOR_RECORDS * span
    tail.length = max((area + prior * least_length) / (wanted + prior), least_length)
    # A Gaussian's mean excess is longer nearer its middle, and any estimate from few records is rough.
    gaussian = GAUSSIAN_LENGTH * math.sqrt(-math.log(TAIL_SHARE) / tail.surprise) * (1 + CHANCE / math.sqrt(wanted))
    gaussian += serial * (min(HEAVY_AT, gaussian) - gaussian)  # a time series gets no such benefit of the doubt
    tail.heaviness = min(max((area / wanted - gaussian) / (GAUSSIAN_LENGTH / 3), 0.0), 1.0)
    for at in range(TAIL_BINS):
        tail.above[at] = (
            tail.above[at] * (1 - _REFIT_EVERY * (1 / LONG_MEMORY + fade)) if tail.above[at] > 1e-6 else 0.0
        )


@inline
def note(
    tail: Record, position: float, weight: float, least_length: float, span: float, fade: float, serial: float
) -> None:
    """Count a record as normal.

    `span` successive values are worth one independent one, and `fade` is forgetting beyond the usual, per record.
    """
    if weight == 0:
        return
    top = min(max(int((position - _LOWEST) / _BIN), 0), TAIL_BINS - 1)
    for at in range(top + 1):
        tail.above[at] += weight
    tail.since_refit += 1
    if tail.since_refit >= _REFIT_EVERY:
        tail.since_refit = 0
        _refit(tail, least_length, span, fade, serial)
