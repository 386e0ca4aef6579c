"""A stream's row from Python: reading its clusters, widening it, and running batches."""

from typing import NamedTuple

import numpy as np

from driftline_models.lanes import LANES
from driftline_models.mixture import layout as L
from driftline_models.mixture.factor import LIMIT, places_of, size_of
from driftline_models.mixture.gaussian import least_unexplained
from driftline_models.mixture.step import run


class Cluster(NamedTuple):
    id: int
    weight: float
    rate: float
    mean: np.ndarray  # (width,)
    covariance: np.ndarray  # (width, width)


class _Parts(NamedTuple):
    """Views of a row."""

    features: np.ndarray  # (blocks,) FEATURE
    headers: np.ndarray  # (slots,) CLUSTER
    moments: np.ndarray  # (slots, blocks) MOMENTS
    factors: np.ndarray  # (slots, length) float32
    buffer: np.ndarray  # (places, width) float32
    group: int


def _parts(row: np.ndarray) -> _Parts:
    width, blocks, stride, places, slots, group = L.head_of(row).item()[:6]
    sizes = np.cumsum([L.ROW.itemsize, blocks * L.FEATURE.itemsize, slots * stride])
    _, features, clusters, buffer = np.split(row.view(np.uint8), sizes)
    sizes = np.cumsum([L.CLUSTER.itemsize, blocks * L.MOMENTS.itemsize])
    headers, moments, factors = np.split(clusters.reshape(slots, stride), sizes, axis=1)
    return _Parts(
        features.view(L.FEATURE),
        headers.view(L.CLUSTER)[:, 0],
        moments.view(L.MOMENTS),
        factors.view(np.float32),
        buffer.view(np.float32)[: places * width].reshape(places, width),
        group,
    )


def _entries(parts: _Parts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, the column and the place in `factors` of each entry that is stored."""
    size, groups = parts.group * LANES, np.arange(len(parts.features) // parts.group)[:, None]
    rows, columns = np.tril_indices(size, -1)
    return groups * size + rows, groups * size + columns, groups * size_of(parts.group) + places_of(rows, columns)


def _root(parts: _Parts, slot: int) -> np.ndarray:
    """A matrix R such that the slot's covariance is R Rᵀ."""
    features, moments = parts.features, parts.moments[slot]
    floor = least_unexplained(features["step"].astype(float), moments["mean"], moments["deviation"].astype(float))
    root = np.diag((np.maximum(moments["unexplained"], np.sqrt(floor)) * features["is_settled"]).ravel())
    (rows, columns, places), factor = _entries(parts), np.zeros_like(root)
    factor[rows, columns] = parts.factors[slot, places]
    for i in range(parts.buffer.shape[1]):  # substitution; pivoting would mix features of unlike units
        root[i] = (root[i] - factor[i, :i] @ root[:i]).clip(-LIMIT, LIMIT)
    return root[: parts.buffer.shape[1]]


def clusters_of(row: np.ndarray) -> list[Cluster]:
    """The living clusters. A feature that has not settled has a mean and a variance of 0."""
    parts, clusters = _parts(row), []
    for slot in np.flatnonzero(parts.headers["weight"]).tolist():
        (weight, _, number, _, rate), root = parts.headers[slot].item(), _root(parts, slot)
        clusters.append(
            Cluster(number, weight, rate, parts.moments[slot]["mean"].flatten()[: len(root)], root @ root.T)
        )
    return clusters


def settings_of(row: np.ndarray) -> np.ndarray:
    """The first bytes of a row, which are the same for all rows made with the same arguments."""
    return row.view(np.uint8)[: L.SETTINGS_BYTES]


def restore(saved: np.ndarray, width: int, clusters: int | None, half_life: float | None) -> np.ndarray:
    """A saved row under another half-life. Kernels trust a row's header, so anything else is refused."""
    row = L.new_row(width, clusters, half_life)
    if saved.nbytes < L.ROW.itemsize:
        raise ValueError("the saved mixture is cut short.")
    like = L.new_row(width, clusters, L.head_of(saved)["half_life"] or None)
    if len(saved) != len(like) or not np.array_equal(settings_of(saved), settings_of(like)):
        raise ValueError("the saved mixture is damaged, or has other features or clusters.")
    kept = slice(L.SETTINGS_BYTES, min(row.nbytes, saved.nbytes))
    row.view(np.uint8)[kept] = saved.view(np.uint8)[kept]
    if len(row) != len(saved):  # the buffer has another length, so a sample in progress starts again
        L.head_of(row)["sampled"] = L.head_of(row)["foresight"] = 0
    return row


def widen(row: np.ndarray, width: int) -> np.ndarray:
    """A row with more features after the present ones, which keeps what was learned."""
    head, kept = L.head_of(row), slice(L.SETTINGS_BYTES, L.ROW.itemsize)
    wider = L.new_row(width, int(head["slots"]) if head["is_exact"] else None, head["half_life"] or None)
    wider.view(np.uint8)[kept] = row.view(np.uint8)[kept]
    old, new = _parts(row), _parts(wider)
    new.features[: head["blocks"]] = old.features
    new.headers[:] = old.headers
    new.moments[:, : head["blocks"]] = old.moments
    new.buffer[:, : head["width"]] = old.buffer
    if old.group <= new.group:
        new.factors[:, : old.factors.shape[1]] = old.factors
    else:
        for slot in np.flatnonzero(old.headers["weight"]).tolist():
            _keep_blocks(_root(old, slot), new, slot)
    return wider


def _keep_blocks(root: np.ndarray, parts: _Parts, slot: int) -> None:
    """Factor the diagonal blocks of the covariance R Rᵀ, by Gram-Schmidt on the rows of R."""
    size = len(parts.features) * LANES
    factor, variances = np.eye(size), np.zeros(size)
    for i in np.flatnonzero(parts.features["is_settled"]).tolist():
        for j in range(i - i % LANES, i):
            along = root[i] @ root[j] / variances[j] if variances[j] else 0.0
            root[i] -= along * root[j]
            factor[i] -= along * factor[j]
        variances[i] = root[i] @ root[i]
    rows, columns, places = _entries(parts)
    parts.factors[slot, places] = factor[rows, columns].clip(-LIMIT, LIMIT)
    parts.moments[slot]["unexplained"] = np.sqrt(variances).clip(0, LIMIT).reshape(-1, LANES)
    parts.moments[slot]["bias"] = 0


def process(
    states: np.ndarray, rows: np.ndarray, times: np.ndarray, values: np.ndarray, weight: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Assign and learn `values[n]` in the stream `states[rows[n]]`. Return cluster ids and log-densities."""
    rows, times = np.require(rows, np.int64, ["C", "W"]), np.require(times, np.float64, ["C", "W"])
    values = np.require(values, np.float64, ["C", "W"])  # any other kind would compile the kernel again
    expected = len(rows), int(L.head_of(states[0])["width"])
    if values.shape != expected or times.shape != rows.shape:
        raise ValueError(f"values are {values.shape} and times {times.shape}; the rows need {expected}.")
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(states):
        raise ValueError(f"rows run from {rows.min()} to {rows.max()}, but there are {len(states)} streams.")
    clusters, densities = np.empty(len(rows), np.int64), np.empty(len(rows))
    run(states, rows, times, values, float(weight), L.new_scratch(states[0]), clusters, densities)
    return clusters, densities
