"""Text values as numbers: how much rarer a value is than the field's commonest."""

import math

from driftline_models.detector.baseline import LONG_MEMORY
from driftline_models.detector.compiled import helper
from driftline_models.detector.state import TEXT_PLACES, Record
from driftline_models.lanes import LANES, broadcast, eights, max_of, sum_of, where


@helper
def rarity(text: Record, value: float) -> float:
    """In nats. `value` is the text's hash."""
    count, top = broadcast(0.0), broadcast(1.0)
    for b in range(TEXT_PLACES // LANES):
        counts = eights(text.counts)[b]
        count, top = count + where(eights(text.hashes)[b] == int(value), counts, 0.0), max(top, counts)
    # No value is rarer than a new one (Good-Turing), so a field of ids gives no evidence.
    return math.log(max(max_of(top) / max(sum_of(count), text.novelty, 1.0), 1.0))


@helper
def note(text: Record, value: float, weight: float) -> None:
    """Count a value. A new one takes the place of the rarest."""
    code, found = int(value) & 0xFFFFFFFF, 0
    while found < TEXT_PLACES and not (text.hashes[found] == code and text.counts[found]):
        found += 1
    if found == TEXT_PLACES:
        found = 0
        for place in range(TEXT_PLACES):
            if text.counts[place] < text.counts[found]:
                found = place
        text.hashes[found], text.counts[found] = code, 0.0
        text.novelty += weight
    text.counts[found] += weight
    text.total += weight
    if text.total > LONG_MEMORY:
        text.total /= 2
        text.novelty /= 2
        for place in range(TEXT_PLACES):
            text.counts[place] /= 2
