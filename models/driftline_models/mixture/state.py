"""A stream's row from Python: reading its clusters, widening it, and running batches."""

import math
from typing import NamedTuple

import numpy as np

from driftline_models.mixture import layout as L
from driftline_models.mixture.step import run


class Cluster(NamedTuple):
    id: int
    weight: float
    rate: float
    mean: np.ndarray  # (width,)
    covariance: np.ndarray  # (width, width)


class _Parts(NamedTuple):
    """Views of a row."""

    features: np.ndarray  # (FEATURE_VECTORS, width)
    headers: np.ndarray  # (slots, CLUSTER_HEADER)
    vectors: np.ndarray  # (slots, FACTOR, width)
    factors: np.ndarray  # (slots, entries)
    buffer: np.ndarray  # (places, width)
    entries: tuple[np.ndarray, np.ndarray]  # the row and column of each entry of a factor


def _parts(row: np.ndarray) -> _Parts:
    width, block, slots, stride, places = row[: L.IS_EXACT].astype(int).tolist()
    first = L.ROW_HEADER + L.FEATURE_VECTORS * width
    clusters = row[first : first + slots * stride].reshape(slots, stride)
    factor = L.CLUSTER_HEADER + L.FACTOR * width
    below, beside = (np.add.outer(np.arange(0, width, block), i).ravel() for i in np.tril_indices(block, -1))
    used = np.count_nonzero(below < width)
    return _Parts(
        row[L.ROW_HEADER : first].reshape(L.FEATURE_VECTORS, width),
        clusters[:, : L.CLUSTER_HEADER],
        clusters[:, L.CLUSTER_HEADER : factor].reshape(slots, L.FACTOR, width),
        clusters[:, factor : factor + used],
        row[first + slots * stride :].reshape(places, width),
        (below[:used], beside[:used]),
    )


def _root(parts: _Parts, slot: int) -> np.ndarray:
    """A matrix R such that the slot's covariance is R Rᵀ."""
    precision = parts.vectors[slot, L.PRECISION]
    factor = np.eye(len(precision))
    factor[parts.entries] = parts.factors[slot]
    root = np.diag(np.where(precision > 0, precision, math.inf) ** -0.5)
    for i in range(len(precision)):  # substitution; pivoting would mix features of unlike units
        root[i] -= factor[i, :i] @ root[:i]
    return root


def clusters_of(row: np.ndarray) -> list[Cluster]:
    """The living clusters. A feature that has not settled has a mean and a variance of 0."""
    parts, clusters = _parts(row), []
    for slot in np.flatnonzero(parts.headers[:, L.WEIGHT]).tolist():
        header, root = parts.headers[slot], _root(parts, slot)
        mean = parts.vectors[slot, L.MEAN].copy()
        clusters.append(Cluster(int(header[L.ID]), header[L.WEIGHT], header[L.RATE], mean, root @ root.T))
    return clusters


def settings_of(row: np.ndarray) -> np.ndarray:
    """The start of a row, which is the same for all rows made with the same arguments."""
    return row[: L.LEARNED]


def restore(saved: np.ndarray, width: int, clusters: int | None, half_life: float | None) -> np.ndarray:
    """A saved row under another half-life. Kernels trust a row's header, so anything else is refused."""
    row = L.new_row(width, clusters, half_life)
    if len(saved) < L.ROW_HEADER:
        raise ValueError("the saved mixture is cut short.")
    like = L.new_row(width, clusters, saved[L.HALF_LIFE] or None)
    if len(saved) != len(like) or not np.array_equal(settings_of(saved), settings_of(like)):
        raise ValueError("the saved mixture is damaged, or has other features or clusters.")
    kept = min(len(row), len(saved))
    row[L.LEARNED : kept] = saved[L.LEARNED : kept]
    if len(row) != len(saved):  # the buffer has another length, so a sample in progress starts again
        row[L.SAMPLED] = row[L.FORESIGHT] = 0
    return row


def widen(row: np.ndarray, width: int) -> np.ndarray:
    """A row with more features after the present ones, which keeps what was learned."""
    known = int(row[L.WIDTH])
    wider = L.new_row(width, int(row[L.SLOTS]) if row[L.IS_EXACT] else None, row[L.HALF_LIFE] or None)
    wider[L.LEARNED : L.ROW_HEADER] = row[L.LEARNED : L.ROW_HEADER]
    old, new = _parts(row), _parts(wider)
    new.features[:, :known] = old.features
    new.headers[:] = old.headers
    new.vectors[:, :, :known] = old.vectors
    new.buffer[:, :known] = old.buffer
    if row[L.BLOCK] <= wider[L.BLOCK]:
        new.factors[:, : old.factors.shape[1]] = old.factors
    else:
        for slot in np.flatnonzero(old.headers[:, L.WEIGHT]).tolist():
            _keep_blocks(_root(old, slot), new, slot)
    return wider


def _keep_blocks(root: np.ndarray, parts: _Parts, slot: int) -> None:
    """Factor the diagonal blocks of the covariance R Rᵀ, by Gram-Schmidt on the rows of R."""
    known, precision = len(root), parts.vectors[slot, L.PRECISION]
    factor = np.eye(len(precision))
    for i in np.flatnonzero(precision).tolist():
        for j in range(i - i % L.WIDE_BLOCK, i):
            along = root[i] @ root[j] * precision[j]
            root[i] -= along * root[j]
            factor[i] -= along * factor[j]
        precision[i] = 1 / (root[i] @ root[i])
    parts.factors[slot] = factor[parts.entries]
    parts.vectors[slot, L.INNOVATION_VARIANCE, :known] = (root * root).sum(axis=1)
    parts.vectors[slot, L.BIAS] = 0
    parts.headers[slot, L.LOG_DETERMINANT] = -np.log(precision[precision > 0]).sum()


def process(
    states: np.ndarray, rows: np.ndarray, times: np.ndarray, values: np.ndarray, weight: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Assign and learn `values[n]` in the stream `states[rows[n]]`. Return cluster ids and log-densities."""
    rows, times = np.require(rows, np.int64, ["C", "W"]), np.require(times, np.float64, ["C", "W"])
    values = np.require(values, np.float64, ["C", "W"])  # any other kind would compile the kernel again
    expected = len(rows), int(states[0, L.WIDTH])
    if values.shape != expected or times.shape != rows.shape:
        raise ValueError(f"values are {values.shape} and times {times.shape}; the rows need {expected}.")
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(states):
        raise ValueError(f"rows run from {rows.min()} to {rows.max()}, but there are {len(states)} streams.")
    clusters, densities = np.empty(len(rows), np.int64), np.empty(len(rows))
    run(states, rows, times, values, float(weight), L.new_scratch(states[0]), clusters, densities)
    return clusters, densities
