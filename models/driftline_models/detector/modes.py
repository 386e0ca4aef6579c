"""The mixture's part in scoring: which of the stream's usual modes a record is in, or lies between."""

import math

import numpy as np

from driftline_models import mixture
from driftline_models.detector.baseline import USUAL
from driftline_models.detector.compiled import inline
from driftline_models.detector.state import Parts, Record

# A fault founds a cluster too. A cluster is a mode only once it has this many records and this share.
PROBATION_RECORDS = 50.0
PROBATION_SHARE = 0.1
NARROWEST = 0.1  # a mode's spread, as a part of the feature's


@inline
def _is_mode(row: np.ndarray, slot: int) -> bool:
    return mixture.cluster_age(row, slot) >= PROBATION_RECORDS and mixture.cluster_share(row, slot) >= PROBATION_SHARE


@inline
def nearest(parts: Parts, scratch: np.ndarray) -> int:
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
def is_switch(parts: Parts, scratch: np.ndarray, slot: int) -> bool:
    """Whether the record is an ordinary member of another mode than the last one."""
    if slot < 0 or slot == parts.stream[0].mode:
        return False
    return math.sqrt(mixture.distance(parts.mixture, scratch, slot)) < math.sqrt(mixture.present_features(scratch)) + 2


@inline
def gap(parts: Parts, scratch: np.ndarray, slot: int, j: int, reading: Record) -> tuple[float, float]:
    """A number's distance from a mode, and the mode's spread. Values out of range are other views' concern."""
    if slot < 0 or abs(reading.z) > USUAL:
        return 0.0, 1.0
    plain = mixture.cluster_mean(parts.mixture, slot, j) + mixture.residual(parts.mixture, scratch, slot, j)
    low, high = math.inf, -math.inf
    for other in range(mixture.slots_of(parts.mixture)):
        if _is_mode(parts.mixture, other):
            low = min(low, mixture.cluster_mean(parts.mixture, other, j))
            high = max(high, mixture.cluster_mean(parts.mixture, other, j))
    if not low < plain < high:
        return 0.0, 1.0
    feature = parts.features[j]
    step = feature.stride * (1 - feature.moves / feature.count)  # a flag's two values are not two modes
    variance = max(mixture.cluster_variance(parts.mixture, slot, j), max(NARROWEST * reading.scale, step) ** 2)
    return mixture.residual(parts.mixture, scratch, slot, j), math.sqrt(variance) * reading.width
