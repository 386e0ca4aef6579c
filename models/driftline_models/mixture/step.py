"""The kernels that others call: one record of one stream, or a batch over many streams.

Equation numbers in this package are those of O. V. Nissenbaum, "Clustering algorithm for data streams
with changing distribution parameters".
"""

import math

import numpy as np

from driftline_models.lanes import Block, Lanes, Span, inline, view, where
from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import kernel
from driftline_models.mixture.em import log_density, read
from driftline_models.mixture.features import note_values, observe
from driftline_models.mixture.gaussian import rounding_variance
from driftline_models.mixture.lifecycle import hold_stranger, prune, reach
from driftline_models.mixture.review import sample_for_refit, sample_for_split, start, warm_up_length
from driftline_models.mixture.update import absorb, decay, farthest_pull

LEAST_POSTERIOR = 0.01  # a smaller part of a record is not worth an update
LEAST_LEARNING_WEIGHT = 1e-9
PRUNE_EVERY = 64  # records


@kernel
def assign(state: Span, values: Span, memory: Span) -> int:
    """Measure a record against the stream's clusters, and return the likeliest slot. Changes no state."""
    row, scratch = L.row_in(state), L.scratch_in(memory)
    scratch.present = observe(row, view(values, np.float64), L.record_in(scratch))
    scratch.best = read(row, scratch)
    return scratch.best


@inline
def _is_stranger(row: Block, scratch: Block) -> bool:
    for slot in range(row.slots):
        found = L.reading_at(row, scratch, slot).distance
        if found < math.inf and found < reach(row, scratch.present, L.cluster_at(row, slot)):
            return False
    return True


@inline
def _teach(row: Block, weight: float, scratch: Block) -> None:
    """Give the record to the clusters that it belongs to, and buffer it if it is wanted."""
    best = scratch.best
    is_stranger = not row.is_exact and _is_stranger(row, scratch)
    is_wild = L.reading_at(row, scratch, best).distance > farthest_pull(row)
    foresight = log_density(row, scratch, best) if row.is_exact else 0.0
    for slot in range(0 if is_stranger else row.slots):
        # The paper's rule is hard. With it, the boundary between overlapping clusters wanders.
        part = 1.0 * (slot == best) if row.half_life else L.reading_at(row, scratch, slot).posterior
        if part > LEAST_POSTERIOR:
            absorb(row, slot, weight * part, scratch)
    # A buffered record counts in full, so one is taken only for each whole unit of weight.
    row.credit[int(is_stranger)] += weight
    if row.credit[int(is_stranger)] < 1:
        return
    row.credit[int(is_stranger)] -= 1
    if is_stranger:
        hold_stranger(row, L.cluster_at(row, best), scratch)
    elif not row.is_exact:
        sample_for_split(row, best, scratch)
    elif not (row.half_life or is_wild):
        sample_for_refit(row, foresight, scratch)


@kernel
def learn(state: Span, values: Span, time: float, weight: float, memory: Span) -> None:
    """Learn the record that `assign` has just measured, with a weight from 0 to 1. Spoils the scratch space."""
    row, scratch = L.row_in(state), L.scratch_in(memory)
    if not weight > LEAST_LEARNING_WEIGHT:
        return
    decay(row, time, weight)
    if scratch.present:
        _teach(row, weight, scratch)
    note_values(row, view(values, np.float64), scratch)
    row.learned += 1
    if not row.next_id:
        if row.learned == warm_up_length(row):
            start(row, scratch)
    elif not row.is_exact and row.learned % PRUNE_EVERY == 0:
        prune(row, scratch)
    row.weight = L.total_weight(row)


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
    memory = view(scratch, np.float64)
    for n in range(len(rows)):
        state, record = view(states[rows[n]], np.float64), view(values[n], np.float64)
        row, slot = L.row_in(state), assign(state, record, memory)
        constant = 0.5 * math.log(2 * math.pi) * present_features(memory)
        clusters[n] = cluster_id(state, slot)
        densities[n] = log_density(row, L.scratch_in(memory), slot) - constant if row.next_id else math.nan
        learn(state, record, times[n], weight, memory)


# Readers for compiled callers. Those that take `scratch` hold between `assign` and `learn`.


@inline
def slots_of(state: Span) -> int:
    return L.row_in(state).slots


@inline
def cluster_id(state: Span, slot: int) -> int:
    return L.cluster_at(L.row_in(state), slot).id


@inline
def cluster_share(state: Span, slot: int) -> float:
    """The slot's part of the stream's weight; 0 if it is empty."""
    return L.cluster_at(L.row_in(state), slot).weight / max(L.row_in(state).weight, 1e-300)


@inline
def cluster_age(state: Span, slot: int) -> float:
    return L.cluster_at(L.row_in(state), slot).age


@inline
def cluster_mean(state: Span, slot: int, block: int) -> Lanes:
    return L.moments_of(L.cluster_at(L.row_in(state), slot))[block].mean


@inline
def cluster_variance(state: Span, slot: int, block: int) -> Lanes:
    """Never 0, and infinite for a feature that has not settled."""
    row = L.row_in(state)
    feature, moments = L.features_of(row)[block], L.moments_of(L.cluster_at(row, slot))[block]
    return where(feature.is_settled, max(moments.deviation**2, rounding_variance(feature.step, moments.mean)), math.inf)


@inline
def present_features(scratch: Span) -> int:
    """The degrees of freedom of the distances."""
    return L.scratch_in(scratch).present


@inline
def distance(state: Span, scratch: Span, slot: int) -> float:
    """Squared Mahalanobis distance; infinite for an empty slot."""
    return L.reading_at(L.row_in(state), L.scratch_in(scratch), slot).distance


@inline
def residual(state: Span, scratch: Span, slot: int, block: int) -> Lanes:
    """The values less the cluster's mean, or 0 where they are missing."""
    row = L.row_in(state)
    return L.vectors_of(row, L.reading_at(row, L.scratch_in(scratch), slot))[0][block]
