"""The kernels that others call: one record of one stream, or a batch over many streams."""

import math

import numpy as np

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, accessor, at, helper, kernel
from driftline_models.mixture.em import read
from driftline_models.mixture.features import note_values, observe
from driftline_models.mixture.gaussian import conditional, variance_floor
from driftline_models.mixture.lifecycle import hold_stranger, prune, reach, start, warm_up_length
from driftline_models.mixture.update import absorb, decay, total_weight

LEAST_POSTERIOR = 0.01  # a smaller part of a record is not worth an update
LEAST_LEARNING_WEIGHT = 1e-9
PRUNE_EVERY = 64  # records


@helper
def _assign(row: Pointer, values: Pointer, scratch: Pointer) -> int:
    record = L.record_in(row, scratch)
    scratch[L.PRESENT] = observe(row, values, record)
    return read(row, record, scratch)


@helper
def _learn(row: Pointer, values: Pointer, time: float, weight: float, scratch: Pointer) -> None:
    decay(row, time, weight)
    present = scratch[L.PRESENT]
    if weight < LEAST_LEARNING_WEIGHT:
        return
    if present:
        best, is_stranger = 0, not row[L.IS_EXACT]
        for slot in range(L.slots_of(row)):
            reading = L.reading_at(row, scratch, slot)
            if reading[L.POSTERIOR] > L.reading_at(row, scratch, best)[L.POSTERIOR]:
                best = slot
            if is_stranger and reading[L.DISTANCE] < reach(present, L.cluster_at(row, slot)):
                is_stranger = False
        if is_stranger:
            row[L.CREDIT] += weight
            if row[L.CREDIT] >= 1:
                row[L.CREDIT] -= 1
                hold_stranger(row, scratch)
        elif row[L.HALF_LIFE]:
            absorb(row, best, weight, scratch)
        else:
            for slot in range(L.slots_of(row)):
                posterior = L.reading_at(row, scratch, slot)[L.POSTERIOR]
                if posterior > LEAST_POSTERIOR:
                    absorb(row, slot, weight * posterior, scratch)
    note_values(row, values, L.fitting_room(row, scratch))
    row[L.LEARNED] += 1
    if row[L.NEXT_ID] == 0:
        if row[L.LEARNED] == warm_up_length(row):
            start(row, scratch)
    elif not row[L.IS_EXACT] and int(row[L.LEARNED]) % PRUNE_EVERY == 0:
        prune(row, scratch)


@kernel
def assign(row: np.ndarray, values: np.ndarray, scratch: np.ndarray) -> int:
    """Measure a record against the stream's clusters, and return the likeliest slot. Changes no state."""
    return _assign(at(row, 0), at(values, 0), at(scratch, 0))


@kernel
def learn(row: np.ndarray, values: np.ndarray, time: float, weight: float, scratch: np.ndarray) -> None:
    """Learn the record that `assign` has just measured, with a weight from 0 to 1. Spoils `scratch`."""
    _learn(at(row, 0), at(values, 0), time, weight, at(scratch, 0))


@kernel
def run(
    states: np.ndarray,  # (n_streams, row length)
    rows: np.ndarray,  # (n_records,) each record's stream
    times: np.ndarray,  # (n_records,)
    values: np.ndarray,  # (n_records, width)
    weight: float,
    scratch: np.ndarray,
    clusters: np.ndarray,  # (n_records,) out: cluster ids
    densities: np.ndarray,  # (n_records,) out: log-densities
) -> None:
    """Assign each record, then learn it."""
    room = at(scratch, 0)
    for n in range(len(rows)):
        row, record = at(states, rows[n] * states.shape[1]), at(values, n * values.shape[1])
        slot = _assign(row, record, room)
        clusters[n], densities[n] = cluster_id(row, slot), log_density(row, room, slot)
        _learn(row, record, times[n], weight, room)


# Readers for compiled callers. Those that take `scratch` hold between `assign` and `learn`.


@accessor
def is_warm(row: Pointer) -> bool:
    return row[L.NEXT_ID] > 0


@accessor
def cluster_id(row: Pointer, slot: int) -> int:
    return int(L.cluster_at(row, slot)[L.ID])


@accessor
def cluster_share(row: Pointer, slot: int) -> float:
    """The slot's part of the stream's weight; 0 if it is empty."""
    return L.cluster_at(row, slot)[L.WEIGHT] / max(total_weight(row), 1e-300)


@accessor
def cluster_age(row: Pointer, slot: int) -> float:
    return L.cluster_at(row, slot)[L.AGE]


@accessor
def cluster_mean(row: Pointer, slot: int, feature: int) -> float:
    return L.vector(row, L.cluster_at(row, slot), L.MEAN)[feature]


@accessor
def cluster_variance(row: Pointer, slot: int, feature: int) -> float:
    """Never 0, and infinite for a feature that has not settled."""
    if not L.feature_vector(row, L.IS_SETTLED)[feature]:
        return math.inf
    variance = L.vector(row, L.cluster_at(row, slot), L.VARIANCE)[feature]
    return max(variance, variance_floor(row, cluster_mean(row, slot, feature), feature))


@accessor
def present_features(scratch: Pointer) -> int:
    """The degrees of freedom of the distances."""
    return int(scratch[L.PRESENT])


@accessor
def distance(row: Pointer, scratch: Pointer, slot: int) -> float:
    """Squared Mahalanobis distance; infinite for an empty slot."""
    return L.reading_at(row, scratch, slot)[L.DISTANCE]


@accessor
def residual(row: Pointer, scratch: Pointer, slot: int, feature: int) -> float:
    """The value less the cluster's mean. A missing value stands at its conditional mean."""
    return L.residual_of(L.reading_at(row, scratch, slot))[feature]


@accessor
def log_density(row: Pointer, scratch: Pointer, best: int) -> float:
    """The whole mixture's log-density at the record; NaN during warm-up."""
    if not is_warm(row):
        return math.nan
    reading = L.reading_at(row, scratch, best)
    constant = 0.5 * math.log(2 * math.pi) * scratch[L.PRESENT]
    return reading[L.LOG_DENSITY] - math.log(reading[L.POSTERIOR] * total_weight(row)) - constant


@accessor
def surprise(row: Pointer, scratch: Pointer, slot: int, feature: int) -> tuple[float, float]:
    """The value less what all the other features predict for it, and the variance of that."""
    return conditional(at(row, 0), L.cluster_at(row, slot), L.reading_at(row, scratch, slot), feature)
