"""How far a scored record is to be trusted as normal."""

import math

from driftline_models.detector import incidents
from driftline_models.detector.compiled import inline
from driftline_models.detector.evidence import blend
from driftline_models.detector.state import BROAD, JOINT, SHARP, Record
from driftline_models.lanes import Lanes, Span, broadcast, lane_numbers, sum_of, where

# The mean surprise of normal records is 1 nat. While its recent mean is far more, they are not all normal.
# Independent records show that slowly, by their number. A time series shows it quickly, by a run.
UNREST_RATE_ALONE = 0.1
UNREST_RATE_IN_SERIES = 0.35
UNREST_ALONE = 1.5
UNREST_IN_SERIES = 3.7
UNREST_IN_VIEW = 3.2
UNREST_STEEPNESS = 5.9  # nats of weight that independent records lose for each of unrest
DOUBTFUL = 0.03  # the weight of a record in a restless time series,
DOUBTFUL_IN_TAILS = 0.12  # and in its tails,
OLD = 4000.0  # once it has this many records
FAULT = 0.1  # enough for the mixture to give a lasting fault a cluster
# Among independent records outliers mask their like, so those beyond this BROAD surprise count for less:
# the less the more features there are, since trimming then hardly shrinks any one spread.
TRIM_BEYOND = 2.0
YOUTH = 400.0  # records during which a stream's scales are rough
GREEN = 20.0  # records learned, at which those of an incident still have a quarter of their weight
WIDEST = 1.4  # slots that are wider teach less
_MOST_UNREST = 5.0  # nats from one record


@inline
def of_record(stream: Record, n_features: int, surprises: Lanes, nats: float) -> tuple[float, float]:
    """The record's weight for the calibration, and for the model."""
    # The other views are smoothed, so among independent records their runs would pass for unrest.
    nats = blend(stream, max(surprises[BROAD], surprises[SHARP] - 2), nats)
    stream.unrest += blend(stream, UNREST_RATE_ALONE, UNREST_RATE_IN_SERIES) * (min(nats, _MOST_UNREST) - stream.unrest)
    if stream.phase == incidents.HOLDING:
        # A model that has seen little may be at fault itself, and would be locked into its own incident.
        is_green = stream.calibrated < YOUTH and not stream.mark
        weight = (GREEN / (stream.calibrated + GREEN)) ** 2 if is_green else 0.0
        return weight, weight
    if stream.phase == incidents.SETTLING:
        return DOUBTFUL, 1.0
    calibration = DOUBTFUL if stream.unrest > UNREST_IN_SERIES else 1.0
    if stream.serial < 1 and stream.unrest > UNREST_ALONE:
        least = FAULT * YOUTH / (stream.seen + YOUTH)  # a young stream's unrest may be its own ignorance
        alone = max(math.exp(UNREST_STEEPNESS * (UNREST_ALONE - stream.unrest)), least)
        calibration = blend(stream, alone, calibration)
    if surprises[BROAD] > TRIM_BEYOND:
        return calibration, calibration / (1 + (1 - stream.serial) * n_features)
    return calibration, calibration


@inline
def of_slot(reading: Record) -> Lanes:
    """A residual in a widened slot looks smaller than it may be, so it says little of spreads and tails."""
    return min((WIDEST / reading.width) ** 2, 1.0)


@inline
def of_slots(readings: Span, count: int) -> float:
    total = broadcast(0.0)
    for b in range(len(readings)):
        total += where(readings[b].is_known, of_slot(readings[b]), 0.0)
    return sum_of(total) / count


@inline
def in_tails(stream: Record, tails: Record, surprises: Lanes, weight: float, is_onset: bool) -> Lanes:
    """The record's weight in each view's tail. An incident counts once, and only where the tail is heavy anyway."""
    # The views from JOINT on have small shares, so their unrest does not show in the stream's.
    tails.unrest += UNREST_RATE_ALONE * (min(surprises, _MOST_UNREST) - tails.unrest)
    if is_onset:
        return tails.heaviness
    is_restless = (tails.unrest > UNREST_IN_VIEW) & (lane_numbers() >= JOINT) & (stream.seen > YOUTH)
    weights = where(is_restless, min(weight, DOUBTFUL), weight)
    # A long past is not swayed by one run, and a time series' runs are part of its tail.
    return max(weights, stream.serial * DOUBTFUL_IN_TAILS * min(stream.seen * (1 / OLD), 1.0)) if weight else weights
