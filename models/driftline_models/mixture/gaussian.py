"""One cluster's Gaussian: the distance of a record from it, and rank-one updates of its covariance.

The precision is held as Fᵀ D⁻¹ F. The factor F is unit lower triangular, stored by rows without its
diagonal, one triangle per block of features. F times a residual gives the innovations: what is left
of each feature once the earlier ones have predicted it. D holds their variances.
"""

import math

from driftline_models.lanes import Lanes
from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, at, compile_small, fill, helper

FARTHEST = 1e250  # distances stop here, short of overflow
RESOLUTION = 1e-13  # a relative change below this is rounding error
LEAST_VARIANCE = 1e-120
LEAST_UNEXPLAINED = 1e-6  # of a feature's variance; keeps duplicated features invertible


@helper
def _triangle(size: int) -> int:
    return size * (size - 1) >> 1


@helper
def rounding_variance(step: Lanes, mean: Lanes) -> Lanes:
    """The variance of rounding to a feature's smallest step, or to a float."""
    return step * step * (1 / 12) + (RESOLUTION * mean) * (RESOLUTION * mean) + LEAST_VARIANCE


@helper
def variance_floor(row: Pointer, mean: float, feature: int) -> float:
    return rounding_variance(L.feature_vector(row, L.STEP)[feature], mean)


@helper
def refresh(row: Pointer, cluster: Pointer) -> None:
    """Derive the precisions and the determinant from the innovation variances."""
    compile_small()
    mean, variance = L.vector(row, cluster, L.MEAN), L.vector(row, cluster, L.VARIANCE)
    unexplained = L.vector(row, cluster, L.INNOVATION_VARIANCE)
    precision = L.vector(row, cluster, L.PRECISION)
    is_settled = L.feature_vector(row, L.IS_SETTLED)
    product, logarithm = 1.0, 0.0
    for i in range(L.width_of(row)):
        if is_settled[i]:
            floor = variance_floor(row, mean[i], i) + LEAST_UNEXPLAINED * variance[i]
            floored = unexplained[i] if unexplained[i] > floor else floor
            precision[i] = 1 / floored
            product *= floored
            if not 1e-150 < product < 1e150:
                product, logarithm = 1.0, logarithm + math.log(product)
    cluster[L.LOG_DETERMINANT] = logarithm + math.log(product)


@helper
def _inner(left: Pointer, right: Pointer, precision: Pointer, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * precision[i] * right[i]
    return total


@helper
def _remove(target: Pointer, direction: Pointer, precision: Pointer, size: int) -> None:
    along = _inner(target, direction, precision, size)
    for i in range(size):
        target[i] -= along * direction[i]


@helper
def _predict(coefficients: Pointer, residual: Pointer, count: int) -> float:
    total = 0.0
    for j in range(count):
        total += coefficients[j] * residual[j]
    return total


@helper
def _span_missing(factor: Pointer, precision: Pointer, record: Pointer, size: int, basis: Pointer) -> tuple[int, float]:
    """Build an orthonormal basis of the innovations that a block's missing values could cause.

    Return its size, and the log-determinant of the missing values' precision.
    """
    compile_small()
    count, log_determinant = 0, 0.0
    for j in range(size):
        if math.isnan(record[j]):
            column = at(basis, count * size)
            for i in range(size):
                column[i] = factor[_triangle(i) + j] if i > j else 1.0 if i == j else 0.0
            for earlier in range(count):
                _remove(column, at(basis, earlier * size), precision, size)
            squared_length = max(_inner(column, column, precision, size), precision[j] * 1e-30)
            scale = 1 / math.sqrt(squared_length)
            for i in range(size):
                column[i] *= scale
            log_determinant += math.log(squared_length)
            count += 1
    return count, log_determinant


@helper
def measure(row: Pointer, cluster: Pointer, record: Pointer, reading: Pointer, room: Pointer) -> None:
    """Fill `reading` with the record's residual, distance and density: Nissenbaum, eq. (1).

    Missing values are marginalised exactly: they take the values that make the distance least.
    """
    compile_small()
    width, block = L.width_of(row), int(row[L.BLOCK])
    mean, factor = L.vector(row, cluster, L.MEAN), L.vector(row, cluster, L.FACTOR)
    distance, log_determinant = 0.0, cluster[L.LOG_DETERMINANT]
    start = 0
    while start < width:
        size = min(block, width - start)
        values, precision = at(record, start), at(L.vector(row, cluster, L.PRECISION), start)
        residual, innovation = at(L.residual_of(reading), start), at(L.innovation_of(row, reading), start)
        is_complete = True
        for i in range(size):
            residual[i] = values[i] - mean[start + i]
            if math.isnan(values[i]):
                residual[i], is_complete = 0.0, False
        for i in range(size):
            innovation[i] = residual[i] + _predict(at(factor, _triangle(i)), residual, i)
        if not is_complete:
            count, log_precision = _span_missing(factor, precision, values, size, room)
            log_determinant += log_precision
            for j in range(count):
                _remove(innovation, at(room, j * size), precision, size)
            for i in range(size):
                if math.isnan(values[i]):
                    residual[i] = innovation[i] - _predict(at(factor, _triangle(i)), residual, i)
        distance += _inner(innovation, innovation, precision, size)
        start, factor = start + block, at(factor, _triangle(block))
    reading[L.DISTANCE] = distance if distance < FARTHEST else FARTHEST
    reading[L.LOG_DENSITY] = math.log(cluster[L.WEIGHT]) - 0.5 * (reading[L.DISTANCE] + log_determinant)


@helper
def _add_outer(
    factor: Pointer,
    unexplained: Pointer,
    precision: Pointer,
    innovation: Pointer,
    amount: float,
    size: int,
    gain: Pointer,
) -> None:
    """Add `amount` times an outer product to a block's covariance, in O(size²)."""
    compile_small()
    fill(gain, 0.0, size)
    inverse = 1 / amount
    for i in range(size):
        new = innovation[i]
        unexplained[i] += amount * new * new
        inverse += new * new * precision[i]
        amount = 1 / inverse
        pull = new * precision[i] * amount
        coefficients = at(factor, _triangle(i))
        for j in range(i):
            coefficients[j] -= new * gain[j]
            gain[j] += pull * coefficients[j]
        gain[i] = pull


@helper
def spread(
    row: Pointer,
    cluster: Pointer,
    record: Pointer,
    reading: Pointer,
    amount: float,
    keep: float,
    room: Pointer,
) -> None:
    """Σ ← keep · (Σ + amount · r rᵀ), for the reading's residual r.

    As in EM, missing values add their conditional covariance, or their variance would wither.
    Call `refresh` afterwards.
    """
    compile_small()
    width, block = L.width_of(row), int(row[L.BLOCK])
    factor, variance = L.vector(row, cluster, L.FACTOR), L.vector(row, cluster, L.VARIANCE)
    residual, basis = L.residual_of(reading), at(room, block)
    start = 0
    while start < width:
        size = min(block, width - start)
        unexplained = at(L.vector(row, cluster, L.INNOVATION_VARIANCE), start)
        precision = at(L.vector(row, cluster, L.PRECISION), start)
        innovation = at(L.innovation_of(row, reading), start)
        missing = 0
        for i in range(start, start + size):
            if math.isnan(record[i]):
                missing += 1
            else:
                variance[i] = keep * (variance[i] + amount * residual[i] * residual[i])
        if missing:
            _span_missing(factor, precision, at(record, start), size, basis)
            for j in range(missing):
                _add_outer(factor, unexplained, precision, at(basis, j * size), (1 - keep) / keep, size, room)
                # The factor has moved, so what remains to be added is put in its new terms.
                for later in range(j + 1, missing + 1):
                    target = at(basis, later * size) if later < missing else innovation
                    _restate(target, at(basis, j * size), precision, (1 - keep) / keep, size)
                for i in range(size):
                    if precision[i] * unexplained[i] > 1:
                        precision[i] = 1 / unexplained[i]
        _add_outer(factor, unexplained, precision, innovation, amount, size, room)
        for i in range(size):
            unexplained[i] *= keep
        start, factor = start + block, at(factor, _triangle(block))


@helper
def _restate(target: Pointer, added: Pointer, precision: Pointer, amount: float, size: int) -> None:
    """Turn innovations under the factor before `_add_outer` into innovations under the one after."""
    inverse, carried = 1 / amount, 0.0
    for i in range(size):
        target[i] -= added[i] * carried
        inverse += added[i] * added[i] * precision[i]
        carried += added[i] * precision[i] / inverse * target[i]


@helper
def conditional(row: Pointer, cluster: Pointer, reading: Pointer, feature: int) -> tuple[float, float]:
    """A feature's residual from what all the others predict for it, and that residual's variance."""
    block = int(row[L.BLOCK])
    start, j = feature - feature % block, feature % block
    factor = at(L.vector(row, cluster, L.FACTOR), feature // block * _triangle(block))
    precision = at(L.vector(row, cluster, L.PRECISION), start)
    innovation = at(L.innovation_of(row, reading), start)
    pull, stiffness = precision[j] * innovation[j], precision[j]
    for i in range(j + 1, min(block, L.width_of(row) - start)):
        coefficient = factor[_triangle(i) + j]
        pull += coefficient * precision[i] * innovation[i]
        stiffness += coefficient * precision[i] * coefficient
    return (pull / stiffness, 1 / stiffness) if stiffness else (0.0, math.inf)
