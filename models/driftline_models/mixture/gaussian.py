"""One cluster's Gaussian: the distance of a record from it, and rank-one updates of its covariance.

The precision is held as Fᵀ D⁻¹ F, with a unit lower triangular factor F for each group of features. F times a residual
gives the innovations: what is left of each feature once the earlier ones have predicted it. D holds their variances.
"""

import math

from driftline_models.lanes import (
    LANES,
    Block,
    Lanes,
    Span,
    any_of,
    broadcast,
    first_of,
    inline,
    lane_numbers,
    log,
    only,
    sum_of,
    where,
    with_lane,
)
from driftline_models.mixture import factor as F
from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import helper, keep_apart

FARTHEST = 1e250  # distances stop here, short of overflow
RESOLUTION = 1e-13  # a relative change below this is rounding error
LEAST_DEVIATION = 1 / F.LIMIT
LEAST_UNEXPLAINED = 1e-6  # of a feature's variance; keeps duplicated features invertible
_FACTORS_IN_RANGE = 4  # variances whose product is sure to fit a float


@inline
def rounding_variance(step: Lanes, mean: Lanes) -> Lanes:
    """The variance of rounding to a feature's smallest step, or to a float."""
    return step**2 * (1 / 12) + ((RESOLUTION * mean) ** 2 + LEAST_DEVIATION**2)


@inline
def least_unexplained(step: Lanes, mean: Lanes, deviation: Lanes) -> Lanes:
    """The floor under an innovation's variance."""
    return rounding_variance(step, mean) + LEAST_UNEXPLAINED * deviation**2


@inline
def deviation_for(variance: Lanes) -> Lanes:
    return min(max(LEAST_DEVIATION, math.sqrt(variance)), F.LIMIT)


@inline
def _has_missing(record: Span, blocks: int) -> bool:
    is_missing = broadcast(False)
    for b in range(blocks):
        is_missing |= math.isnan(record[b])
    return any_of(is_missing)


@inline
def _inner(left: Span, right: Span, precision: Span, blocks: int) -> float:
    total = broadcast(0.0)
    for b in range(blocks):
        total += left[b] * precision[b] * right[b]
    return sum_of(total)


@helper
def _span_missing(
    factor: Span, blocks: int, precision: Span, record: Span, innovation: Span, basis: Span
) -> tuple[int, float]:
    """Build an orthonormal basis of the innovations that a group's missing values could cause, and remove them.

    Return its size, and the log-determinant of the missing values' precision.
    """
    keep_apart()
    count, log_determinant = 0, 0.0
    for b in range(blocks):
        is_missing = math.isnan(record[b])
        while any_of(is_missing):
            F.copy_column(factor, blocks, b * LANES + first_of(is_missing), basis[count * blocks :])
            is_missing &= lane_numbers() != first_of(is_missing)
            count += 1
    for k in range(count):
        column = basis[k * blocks :]
        squared_length = max(_inner(column, column, precision, blocks), LEAST_DEVIATION**3)
        inverse, scale = 1 / squared_length, 1 / math.sqrt(squared_length)
        for later in range(k + 1, count + 1):
            target = basis[later * blocks :] if later < count else innovation
            along = _inner(target, column, precision, blocks) * inverse
            for b in range(blocks):
                target[b] -= along * column[b]
        for b in range(blocks):
            column[b] *= scale
        log_determinant += math.log(squared_length)
    return count, log_determinant


@helper
def measure(row: Block, cluster: Block, record: Span, reading: Block, scratch: Block) -> None:
    """Fill `reading` with the record's residual, distance and density: Nissenbaum, eq. (1).

    Missing values are marginalised exactly: they take the values that make the distance least.
    """
    keep_apart()
    blocks, group, features, moments = row.blocks, row.group, L.features_of(row), L.moments_of(cluster)
    residual, innovation, precision = L.vectors_of(row, reading)
    product, logarithms = broadcast(1.0), broadcast(0.0)
    for b in range(blocks):
        feature, own = features[b], moments[b]
        variance = max(own.unexplained**2, least_unexplained(feature.step, own.mean, own.deviation))
        precision[b] = where(feature.is_settled, 1 / variance, 0.0)
        residual[b] = where(math.isnan(record[b]), 0.0, record[b] - own.mean)
        product *= where(feature.is_settled, variance, 1.0)
        if (blocks - 1 - b) % _FACTORS_IN_RANGE == 0:
            product, logarithms = broadcast(1.0), logarithms + log(product)
    log_determinant, start = sum_of(logarithms), 0
    while start < blocks:
        factor = L.factor_of(row, cluster, start)
        F.multiply(factor, group, residual[start:], innovation[start:])
        if _has_missing(record[start:], group):
            room = L.algebra_room(row, scratch)
            log_determinant += _span_missing(
                factor, group, precision[start:], record[start:], innovation[start:], room
            )[1]
        start += group
    distance = _inner(innovation, innovation, precision, blocks)
    reading.distance = distance if distance < FARTHEST else FARTHEST
    reading.log_density = math.log(cluster.weight) - 0.5 * (reading.distance + log_determinant)


@helper
def _add_missing(
    factor: Span, blocks: int, record: Span, vectors: tuple[Span, Span, Span], variance: Span, amount: float, room: Span
) -> None:
    """Put a group's missing values at their conditional means, and add their conditional covariance."""
    keep_apart()
    (residual, innovation, precision), basis = vectors, F.room_left(room, blocks)
    count, _ = _span_missing(factor, blocks, precision, record, innovation, basis)
    for b in range(blocks):
        is_missing = math.isnan(record[b])
        while any_of(is_missing):
            k = first_of(is_missing)
            expected = innovation[b][k] - F.before_diagonal(factor, b * LANES + k, residual)
            residual[b] = F.bounded(with_lane(residual[b], k, expected))
            is_missing &= lane_numbers() != k
    for k in range(count):
        column = basis[k * blocks :]
        F.add_outer(factor, blocks, variance, precision, column, amount, room)
        for later in range(k + 1, count + 1):
            F.restate(blocks, precision, column, room, basis[later * blocks :] if later < count else innovation)
        for b in range(blocks):
            precision[b] = min(precision[b], 1 / variance[b])


@helper
def spread(
    row: Block, cluster: Block, record: Span, reading: Block, amount: float, keep: float, scratch: Block
) -> None:
    """Σ ← keep · (Σ + amount · r rᵀ), for the reading's residual r.

    As in EM, missing values add their conditional covariance, or their variance would wither.
    """
    keep_apart()
    blocks, group, moments, room = row.blocks, row.group, L.moments_of(cluster), L.algebra_room(row, scratch)
    (residual, innovation, precision), variance = L.vectors_of(row, reading), L.spare_vector(row, scratch, 4)
    for b in range(blocks):
        variance[b] = moments[b].unexplained ** 2
    start = 0
    while start < blocks:
        factor = L.factor_of(row, cluster, start)
        if _has_missing(record[start:], group):
            vectors = residual[start:], innovation[start:], precision[start:]
            _add_missing(factor, group, record[start:], vectors, variance[start:], (1 - keep) / keep, room)
        F.add_outer(factor, group, variance[start:], precision[start:], innovation[start:], amount, room)
        start += group
    for b in range(blocks):
        own = moments[b]
        own.unexplained = deviation_for(keep * variance[b])
        only(own, ~math.isnan(record[b])).deviation = deviation_for(
            keep * (own.deviation**2 + amount * residual[b] ** 2)
        )
