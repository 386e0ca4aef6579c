"""The kernels that others call: one record of one stream, or a batch over many streams.

Equation numbers in this package are those of O. V. Nissenbaum, "Clustering algorithm for data streams
with changing distribution parameters".
"""

import math

import numpy as np

from driftline_models.lanes import Lanes, inline, where
from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, at, block_at, compile_small, helper, kernel
from driftline_models.mixture.em import log_density, read
from driftline_models.mixture.features import note_values, observe
from driftline_models.mixture.gaussian import conditional, rounding_variance
from driftline_models.mixture.lifecycle import hold_stranger, prune, reach
from driftline_models.mixture.review import sample_for_refit, sample_for_split, start, warm_up_length
from driftline_models.mixture.update import absorb, decay, farthest_pull

LEAST_POSTERIOR = 0.01  # a smaller part of a record is not worth an update
LEAST_LEARNING_WEIGHT = 1e-9
PRUNE_EVERY = 64  # records


@kernel
def assign(row: np.ndarray, values: np.ndarray, scratch: np.ndarray) -> int:
    """Measure a record against the stream's clusters, and return the likeliest slot. Changes no state."""
    state, room = at(row, 0), at(scratch, 0)
    room[L.PRESENT] = observe(state, at(values, 0), L.record_in(state, room))
    best = read(state, room)
    room[L.BEST] = best
    return best


@helper
def _is_stranger(row: Pointer, scratch: Pointer) -> bool:
    for slot in range(L.slots_of(row)):
        if distance(row, scratch, slot) < reach(row, scratch[L.PRESENT], L.cluster_at(row, slot)):
            return False
    return True


@helper
def _teach(row: Pointer, weight: float, scratch: Pointer) -> None:
    """Give the record to the clusters that it belongs to, and buffer it if it is wanted."""
    compile_small()
    best = int(scratch[L.BEST])
    is_stranger = not row[L.IS_EXACT] and _is_stranger(row, scratch)
    is_wild = distance(row, scratch, best) > farthest_pull(row)
    foresight = log_density(row, scratch, best) if row[L.IS_EXACT] else 0.0
    for slot in range(0 if is_stranger else L.slots_of(row)):
        # The paper's rule is hard. With it, the boundary between overlapping clusters wanders.
        part = 1.0 * (slot == best) if row[L.HALF_LIFE] else L.reading_at(row, scratch, slot)[L.POSTERIOR]
        if part > LEAST_POSTERIOR:
            absorb(row, slot, weight * part, scratch)
    # A buffered record counts in full, so one is taken only for each whole unit of weight.
    credit = L.STRANGER_CREDIT if is_stranger else L.CREDIT
    row[credit] += weight
    if row[credit] < 1:
        return
    row[credit] -= 1
    if is_stranger:
        hold_stranger(row, L.cluster_at(row, best), scratch)
    elif not row[L.IS_EXACT]:
        sample_for_split(row, best, scratch)
    elif not (row[L.HALF_LIFE] or is_wild):
        sample_for_refit(row, foresight, scratch)


@kernel
def learn(row: np.ndarray, values: np.ndarray, time: float, weight: float, scratch: np.ndarray) -> None:
    """Learn the record that `assign` has just measured, with a weight from 0 to 1. Spoils `scratch`."""
    state, room = at(row, 0), at(scratch, 0)
    if not weight > LEAST_LEARNING_WEIGHT:
        return
    decay(state, time, weight)
    if room[L.PRESENT]:
        _teach(state, weight, room)
    note_values(state, at(values, 0), L.members_of(state, room, 0))
    state[L.LEARNED] += 1
    if not is_warm(state):
        if state[L.LEARNED] == warm_up_length(state):
            start(state, room)
    elif not state[L.IS_EXACT] and int(state[L.LEARNED]) % PRUNE_EVERY == 0:
        prune(state, room)


@kernel
def run(
    states: np.ndarray,  # (n_streams, row length)
    rows: np.ndarray,  # (n_records,) each record's stream
    times: np.ndarray,  # (n_records,)
    values: np.ndarray,  # (n_records, width)
    weight: float,
    scratch: np.ndarray,
    clusters: np.ndarray,  # (n_records,) out: cluster ids
    densities: np.ndarray,  # (n_records,) out: log-densities; NaN during warm-up
) -> None:
    """Assign each record, then learn it."""
    for n in range(len(rows)):
        row = states[rows[n]]
        slot = assign(row, values[n], scratch)
        constant = 0.5 * math.log(2 * math.pi) * scratch[L.PRESENT]
        clusters[n] = cluster_id(row, slot)
        densities[n] = log_density(row, scratch, slot) - constant if is_warm(row) else math.nan
        learn(row, values[n], times[n], weight, scratch)


# Readers for compiled callers. Those that take `scratch` hold between `assign` and `learn`.


@helper
def is_warm(row: Pointer) -> bool:
    return row[L.NEXT_ID] > 0


@helper
def cluster_id(row: Pointer, slot: int) -> int:
    return int(L.cluster_at(row, slot)[L.ID])


@helper
def cluster_share(row: Pointer, slot: int) -> float:
    """The slot's part of the stream's weight; 0 if it is empty."""
    return L.cluster_at(row, slot)[L.WEIGHT] / max(L.total_weight(row), 1e-300)


@helper
def cluster_age(row: Pointer, slot: int) -> float:
    return L.cluster_at(row, slot)[L.AGE]


@inline
def cluster_mean(row: Pointer, slot: int, block: int) -> Lanes:
    return block_at(L.vector(row, L.cluster_at(row, slot), L.MEAN), block)


@inline
def cluster_variance(row: Pointer, slot: int, block: int) -> Lanes:
    """Never 0, and infinite for a feature that has not settled."""
    variance = block_at(L.vector(row, L.cluster_at(row, slot), L.VARIANCE), block)
    floor = rounding_variance(block_at(L.feature_vector(row, L.STEP), block), cluster_mean(row, slot, block))
    return where(block_at(L.feature_vector(row, L.IS_SETTLED), block) != 0, max(variance, floor), math.inf)


@helper
def present_features(scratch: Pointer) -> int:
    """The degrees of freedom of the distances."""
    return int(scratch[L.PRESENT])


@helper
def distance(row: Pointer, scratch: Pointer, slot: int) -> float:
    """Squared Mahalanobis distance; infinite for an empty slot."""
    return L.reading_at(row, scratch, slot)[L.DISTANCE]


@inline
def residual(row: Pointer, scratch: Pointer, slot: int, block: int) -> Lanes:
    """The value less the cluster's mean. A missing value stands at its conditional mean."""
    return block_at(L.residual_of(L.reading_at(row, scratch, slot)), block)


@helper
def surprise(row: Pointer, scratch: Pointer, slot: int, feature: int) -> tuple[float, float]:
    """The value less what all the other features predict for it, and the variance of that."""
    return conditional(at(row, 0), L.cluster_at(row, slot), L.reading_at(row, scratch, slot), feature)
