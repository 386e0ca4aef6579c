"""Which features make a record strange, and what was expected of each."""

import math

from driftline_models.detector import modes, relations
from driftline_models.detector.baseline import USUAL
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import BROAD, JOINT, MODE, SHARP, SHIFT, STILL, Parts, Record
from driftline_models.lanes import Lanes, Span, any_of, only, where

_CHANCE = 4.0  # squared standard deviations that any feature may show without blame


@inline
def band(feature: Record, expected: Lanes, margin: Lanes) -> tuple[Lanes, Lanes]:
    """The range to show. It stops at 0 for a feature that has never been negative."""
    return max(expected - margin, where(feature.lowest >= 0, min(expected, 0.0), -math.inf)), expected + margin


@helper
def explain(parts: Parts, readings: Span, scratch: Span, mode: int, leader: int) -> None:
    """Set each reading's `expected`, `margin` and `blame`, as the leading view sees them."""
    # One feature that is far out makes all its partners disagree with it, through no fault of theirs.
    is_in_range = True
    for b in range(len(readings)):
        is_in_range &= not any_of(readings[b].is_known & (abs(readings[b].z) >= 2 * USUAL))
    if leader == JOINT and not is_in_range:
        leader = SHARP
    for b in range(len(readings)):
        reading = readings[b]
        scale, blamed = reading.scale * reading.width, reading.evidence[leader]
        reading.expected, reading.margin = reading.level + reading.season[0] + reading.season[1], USUAL * scale
        if leader == BROAD:
            own = where(reading.counts, max(abs(reading.z), abs(reading.jump) / reading.jump_scale), 0.0)
            blamed = max(own, reading.evidence[JOINT] * is_in_range)
        reading.blame = max((2 * blamed if leader == STILL else blamed**2) - _CHANCE, 0.0)
        # For a value within its own range, the range to show is the narrower one that it has left.
        within = only(reading, reading.counts & reading.is_number & (abs(reading.z) <= USUAL))
        if leader == SHIFT:
            within.expected += parts.features[b].far * scale
            within.margin *= reading.shift_scale
        elif leader == MODE:
            distance, spread = modes.gap(parts, scratch, mode, b, reading)
            within = only(within, spread < math.inf)
            within.expected, within.margin = reading.value - distance, USUAL * spread
        elif is_in_range:
            within = only(within, reading.evidence[JOINT] > USUAL)
            centre, margin = relations.squash(reading.z) - reading.given, USUAL * reading.given_scale
            within.expected += scale * relations.unsquash(centre)
            within.margin = scale * (relations.unsquash(centre + margin) - relations.unsquash(centre - margin)) / 2
