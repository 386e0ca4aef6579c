"""Calibration: how often a stream's normal records reach a given value of a statistic.

The body of the distribution is a histogram. Beyond it the tail is exponential (peaks over threshold),
on a scale that is linear for small values and logarithmic for large ones, so that light tails stay
light and heavy ones become power laws. Each view has a lane.
"""

import math

from driftline_models.detector.baseline import LONG_MEMORY
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.evidence import blend
from driftline_models.detector.state import BROAD, SHIFT, STILL, TAIL_BINS, VIEWS, Record
from driftline_models.lanes import (
    LANES,
    Lanes,
    any_of,
    blocks_for,
    broadcast,
    count_of,
    eights,
    first_of,
    lane_numbers,
    log,
    only,
    singles,
    where,
    whole,
    with_lane,
)

KNEE = 5.0  # standard deviations at which the scale turns logarithmic
TAIL_SHARE = 0.01  # the tail is fitted to this part of the records,
TAIL_RECORDS = 15.0  # or to this many if that is more
GAUSSIAN_LENGTH = 0.061  # the mean excess of Gaussian noise; no tail is taken to be lighter.
# In a time series:
SHIFT_LENGTH = 0.028  # the least tail of an average, whose values are bounded
BROAD_LENGTH = 0.18  # and of BROAD, since features that wander do so together
# For any stream:
PEAKED_LENGTH = 0.2  # what a tail is expected to have beyond that, if the noise is peaked
PRIOR_RECORDS = 5.0  # the weight of the expected length in the fit
SLOW_SPAN = 30.0  # records for which SHIFT and STILL say the same thing
INFLUENCE = 5.0  # lengths; a record further out counts as if it were here
HEAVY_AT = 0.08  # a tail longer than this goes on lengthening beyond the data,
HEAVY = 1.1  # by this part of the difference
CHANCE = 2.2  # standard errors by which a tail must exceed a Gaussian's to be called heavy
SEEN = 2.0  # nats of the tail that the data cover
_LOWEST, _BIN = -1.2, 0.08
_REFIT_EVERY = 16


@inline
def position_of(deviate: Lanes) -> Lanes:
    """A statistic in rough standard deviations, on the tail's scale: asinh(deviate / KNEE)."""
    size = abs(deviate) * (1 / KNEE)
    return math.copysign(log(size + math.sqrt(size * size + 1)), deviate)


@inline
def _place_of(position: Lanes) -> Lanes:
    """In bins."""
    return min(max(0.0, (position - _LOWEST) * (1 / _BIN)), TAIL_BINS - 1)


@inline
def surprise(tails: Record, position: Lanes) -> Lanes:
    """−ln of the share of normal records at or beyond `position`."""
    nats = (position - tails.start) / tails.length
    stretch = 1 + HEAVY * min(max(tails.length - HEAVY_AT, 0.0), 2 * HEAVY_AT) / tails.length
    fitted = tails.surprise + min(nats, SEEN + (nats - SEEN) / stretch)

    place = _place_of(position)
    at = whole(min(place, TAIL_BINS - 2))
    total = here = following = broadcast(1.0)
    for view in range(VIEWS):
        above = tails.above[view]
        total, here = with_lane(total, view, above[0]), with_lane(here, view, above[at[view]])
        following = with_lane(following, view, above[at[view] + 1])
    counted = log(total / max(here + (following - here) * (place - at), 1e-3))
    return where(tails.length == 0, 0.0, where(position >= tails.start, fitted, counted))


@helper
def _expected(stream: Record, view: int) -> tuple[float, float, float]:
    """A view's least length, the length expected before any records, and the weight of that."""
    if view == BROAD:
        least = blend(stream, GAUSSIAN_LENGTH, BROAD_LENGTH)
        return least, least + PEAKED_LENGTH * stream.peakedness, PRIOR_RECORDS
    if view == SHIFT:
        least = blend(stream, GAUSSIAN_LENGTH, SHIFT_LENGTH)
        return least, least, PRIOR_RECORDS * SLOW_SPAN
    weight = PRIOR_RECORDS * (SLOW_SPAN if view == STILL else 1.0)
    return GAUSSIAN_LENGTH, GAUSSIAN_LENGTH + PEAKED_LENGTH * stream.peakedness, weight


@helper
def _refit(tails: Record, stream: Record, view: int, fade: float) -> None:
    least_length, expected, prior = _expected(stream, view)
    above, tail = tails.above[view], only(tails, lane_numbers() == view)
    total = above[0]
    wanted, at = min(max(TAIL_SHARE * total, TAIL_RECORDS), total / 4), -1
    for b in range(blocks_for(TAIL_BINS)):
        at += count_of(eights(above)[b] >= wanted)
    at = min(at, TAIL_BINS - 2)
    inside = min((above[at] - wanted) / max(above[at] - above[at + 1], 1e-6), 1.0)
    nats = math.log(total / wanted)
    tail.start, tail.surprise = _LOWEST + (at + inside) * _BIN, nats
    # The mean excess is the area under the survival curve, which is cut at the limit of influence.
    left = INFLUENCE * max(tail.length[view], expected)
    area, height, step = 0.0, wanted, (1 - inside) * _BIN
    while at < TAIL_BINS - 1 and left > 0:
        at += 1
        area += min(step, left) * (height + above[at]) / 2
        height, left, step = above[at], left - step, _BIN
    tail.length = max((area + prior * expected) / (wanted + prior), least_length)
    # A Gaussian's mean excess is longer nearer its middle, and any estimate from few records is rough.
    gaussian = GAUSSIAN_LENGTH * math.sqrt(-math.log(TAIL_SHARE) / nats) * (1 + CHANCE / math.sqrt(wanted))
    gaussian = blend(stream, gaussian, min(HEAVY_AT, gaussian))  # a time series gets no such benefit of the doubt
    tail.heaviness = min(max((area / wanted - gaussian) / (GAUSSIAN_LENGTH / 3), 0.0), 1.0)
    tail.since_refit = 0
    for b in range(blocks_for(TAIL_BINS)):
        counts = eights(above)[b]
        eights(above)[b] = where(counts > 1e-6, counts * (1 - _REFIT_EVERY * (1 / LONG_MEMORY + fade)), 0.0)


@inline
def note(tails: Record, stream: Record, position: Lanes, weight: Lanes, fade: float) -> None:
    """Count a record as normal. `fade` is forgetting beyond the usual, per record."""
    top = whole(_place_of(position))
    for view in range(VIEWS):
        for b in range(blocks_for(TAIL_BINS)):
            only(singles(tails.above[view]), lane_numbers() + b * LANES <= top[view])[b] += weight[view]
    tails.since_refit += (weight != 0) & (lane_numbers() < VIEWS)
    while any_of(tails.since_refit >= _REFIT_EVERY):
        _refit(tails, stream, first_of(tails.since_refit >= _REFIT_EVERY), fade)
