"""Which features make a record strange, and what was expected of each."""

import math

import numpy as np

from driftline_models.detector import modes, relations
from driftline_models.detector.baseline import USUAL
from driftline_models.detector.compiled import helper
from driftline_models.detector.state import BROAD, JOINT, MODE, SHARP, SHIFT, Parts

_CHANCE = 4.0  # squared standard deviations that any feature may show without blame


@helper
def explain(parts: Parts, readings: np.ndarray, scratch: np.ndarray, n_numbers: int, mode: int, leader: int) -> None:
    """Set each reading's `expected`, `margin` and `blame`, as the leading view sees them."""
    # One feature that is far out makes all its partners disagree with it, through no fault of theirs.
    is_in_range = True
    for j in range(len(readings)):
        is_in_range &= not readings[j].is_known or abs(readings[j].z) < 2 * USUAL
    if leader == JOINT and not is_in_range:
        leader = SHARP
    for j in range(len(readings)):
        reading = readings[j]
        scale = reading.scale * reading.width
        reading.expected, reading.margin = reading.level + reading.season[0] + reading.season[1], USUAL * scale
        reading.blame = reading.evidence[leader] ** 2
        if leader == BROAD:
            own = max(abs(reading.z), abs(reading.jump) / reading.jump_scale) if reading.counts else 0.0
            reading.blame = max(own, reading.evidence[JOINT] * is_in_range) ** 2
        reading.blame = max(reading.blame - _CHANCE, 0.0)
        if not reading.counts or j >= n_numbers or abs(reading.z) > USUAL:
            continue
        # The value is within its own range, so the range to show is the narrower one that it has left.
        if leader == SHIFT:
            reading.expected += parts.features[j].far * scale
            reading.margin *= reading.shift_scale
        elif leader == MODE:
            distance, spread = modes.gap(parts, scratch, mode, j, reading)
            if math.isfinite(spread):
                reading.expected, reading.margin = reading.value - distance, USUAL * spread
        elif is_in_range and reading.evidence[JOINT] > USUAL:
            centre, margin = relations.squash(reading.z) - reading.given, USUAL * reading.given_scale
            reading.expected += scale * relations.unsquash(centre)
            reading.margin = scale * (relations.unsquash(centre + margin) - relations.unsquash(centre - margin)) / 2
