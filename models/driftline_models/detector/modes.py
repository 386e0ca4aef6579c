"""The mixture's part in scoring: which of the stream's usual modes a record is in, or lies between."""

import math

from driftline_models import mixture
from driftline_models.detector.baseline import USUAL
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import Parts, Record
from driftline_models.lanes import Lanes, Span, any_of, broadcast, where

# A fault founds a cluster too. A cluster is a mode only once it has this many records and this share.
PROBATION_RECORDS = 50.0
PROBATION_SHARE = 0.1
NARROWEST = 0.1  # a mode's spread, as a part of the feature's


@inline
def _is_mode(row: Span, slot: int) -> bool:
    return mixture.cluster_age(row, slot) >= PROBATION_RECORDS and mixture.cluster_share(row, slot) >= PROBATION_SHARE


@inline
def nearest(parts: Parts, scratch: Span) -> int:
    """The slot of the nearest mode, or -1 unless the stream has several."""
    row, best, least, count = parts.mixture, -1, math.inf, 0
    for slot in range(mixture.slots_of(row)):
        distance = mixture.distance(row, scratch, slot)
        if distance < math.inf and _is_mode(row, slot):
            count += 1
            if distance < least:
                best, least = slot, distance
    return best if count > 1 else -1


@inline
def is_switch(parts: Parts, scratch: Span, slot: int) -> bool:
    """Whether the record is an ordinary member of another mode than the last one."""
    if slot < 0 or slot == parts.stream[0].mode:
        return False
    return math.sqrt(mixture.distance(parts.mixture, scratch, slot)) < math.sqrt(mixture.present_features(scratch)) + 2


@inline
def gap(parts: Parts, scratch: Span, slot: int, b: int, reading: Record) -> tuple[Lanes, Lanes]:
    """A block's distances from a mode, and the mode's spreads. Values out of range are other views' concern."""
    if slot < 0 or not any_of(reading.is_number):
        return broadcast(0.0), broadcast(1.0)
    residual = mixture.residual(parts.mixture, scratch, slot, b)
    plain = mixture.cluster_mean(parts.mixture, slot, b) + residual
    low, high = broadcast(math.inf), broadcast(-math.inf)
    for other in range(mixture.slots_of(parts.mixture)):
        if _is_mode(parts.mixture, other):
            mean = mixture.cluster_mean(parts.mixture, other, b)
            low, high = min(low, mean), max(high, mean)
    is_between = reading.is_number & (abs(reading.z) <= USUAL) & (low < plain) & (plain < high)
    feature = parts.features[b]
    step = feature.stride * (1 - feature.moves / feature.count)  # a flag's two values are not two modes
    variance = max(mixture.cluster_variance(parts.mixture, slot, b), max(NARROWEST * reading.scale, step) ** 2)
    return where(is_between, residual, 0.0), where(is_between, math.sqrt(variance) * reading.width, 1.0)
