"""What a slot and its pattern learn from one visit."""

import math

from driftline_models.detector import slots
from driftline_models.detector.baseline import LEVEL_MEMORY, USUAL, clip
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import Record
from driftline_models.lanes import Lanes, log, only, where

LASTING = 0.45  # outliers are part of a pattern only if they fill more of a slot than this
# A pattern is used if its predictions have this correlation, and more while they span few cycles.
CORRELATION = 0.25
CHANCE_CORRELATION = 0.7
_FIRST_VISIT_LIMIT = 100.0  # standard deviations
_SURPRISES_TO_RELEARN = 3  # surprising visits in a row, after which a slot starts afresh
LARGEST = 1e17  # products of two must fit a float32


@inline
def _judge(pattern: Record, actual: Lanes, centre: Lanes, scale: Lanes, per_cycle: float) -> None:
    """Regress what came on what was predicted, both less what the feature's level would have absorbed."""
    swing = clip(actual - pattern.recent_actual, LARGEST)
    predicted = clip(centre - pattern.recent_centre, min(abs(swing) + 3 * USUAL * scale, LARGEST))
    keep = 1 - 1 / (slots.MOST_VISITS * per_cycle)
    pattern.agreement = keep * pattern.agreement + swing * predicted
    pattern.energy = keep * pattern.energy + predicted * predicted
    pattern.actual_energy = keep * pattern.actual_energy + swing * swing
    pattern.cycles += 1 / per_cycle
    correlation = pattern.agreement / (math.sqrt(pattern.energy * pattern.actual_energy) + 1e-36)
    # Over few cycles, chance alone gives a high correlation.
    least = CORRELATION + CHANCE_CORRELATION / (1 + pattern.cycles)
    pattern.earned = where(correlation > least, min(pattern.agreement / pattern.energy, 1.0), 0.0)


@inline
def _follow(pattern: Record, actual: Lanes, centre: Lanes, per_cycle: float) -> None:
    rate = min(pattern.count * (1 / LEVEL_MEMORY) + 1 / per_cycle, 1.0)
    drift = (actual - centre) * (2 / per_cycle)  # the anchor follows the feature within half a cycle
    pattern.anchor += drift
    pattern.recent_actual += rate * (actual - pattern.recent_actual) - drift
    pattern.recent_centre += rate * (centre - pattern.recent_centre)


@helper
def revise(pattern: Record, slot: Lanes, scale: Lanes, per_cycle: float, cycle: int) -> Lanes:
    """The slot, once it has learned from the readings of one visit."""
    centre, log_width, visits = slots.centre_of(slot), slots.log_width_of(slot), slots.visits_of(slot)
    is_first, is_lasting = visits == 0, pattern.outliers > LASTING * pattern.count + 1e-9
    tamed = pattern.tamed_total / pattern.count
    actual = where(is_lasting, clip(pattern.total / pattern.count, LARGEST), tamed)
    peak = where(is_lasting, min(pattern.peak / scale, 1e6), 0.0)
    needed = slots.STEPS_PER_DOUBLING / math.log(2) * log(max(peak / 2, 1.0))  # to make the peak ordinary
    first = tamed + clip(actual - tamed, _FIRST_VISIT_LIMIT * scale)
    _judge(only(pattern, ~is_first), tamed, centre, scale, per_cycle)
    _follow(pattern, where(is_first, first, tamed), where(is_first, first, centre), per_cycle)

    limit = USUAL * slots.width_of(slot)
    surprises = where((peak > limit) | (abs(actual - centre) > USUAL * scale), slots.surprises_of(slot) + 1, 0)
    # A width narrows quickly but widens slowly, so that one fault does not hide the next day's.
    widening = min((needed - log_width) / min(visits + 1, 4), 1.0)
    centre += clip(actual - centre, limit * scale) / min(visits + 1, slots.MOST_VISITS)
    revised = slots.pack(centre, log_width + widening + 0.25, visits + 1, surprises)
    relearned = slots.pack(actual, max(math.ceil(needed), log_width), 1, 0)
    # A fault on a stream's first week must not hide the next week's.
    begun = slots.pack(first, needed / 3 if cycle else needed, 1, peak > 0)
    return where(is_first, begun, where(surprises == _SURPRISES_TO_RELEARN, relearned, revised))
