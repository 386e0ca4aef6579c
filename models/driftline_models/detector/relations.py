"""How features move together: each one's residual given all the others'.

The covariance is that of squashed residuals, in groups of neighbouring features. Unlike the mixture's,
it has a long memory and ignores faults. Its inverse is renewed now and then, so a record costs two
passes over a group.
"""

import math

from driftline_models.detector.baseline import LONG_MEMORY, USUAL, clip
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import Parts, Record, Shape
from driftline_models.lanes import (
    LANES,
    Lanes,
    Span,
    any_of,
    blocks_for,
    count_of,
    first_of,
    lane_numbers,
    only,
    single,
    singles,
    sum_of,
    where,
)

SQUASH = 2.0  # standard deviations beyond which a residual grows as its square root
RIDGE = 0.01  # the part of a feature's variance that the others are never trusted to explain
RIDGE_EARLY = 2.0  # and a further part of this many times features per record learned
LEAST_VARIANCE = 0.3  # of a feature that has hardly moved
_LONGEST_WAIT = 256  # records between inversions


@inline
def squash(z: Lanes) -> Lanes:
    return clip(z / math.sqrt(math.sqrt(1 + (z * (1 / SQUASH)) ** 2)), 1e3)


@inline
def unsquash(squashed: Lanes) -> Lanes:
    half = (squashed / SQUASH) ** 2 / 2
    return squashed * math.sqrt(half + math.sqrt(half * half + 1))


@inline
def distance(reading: Record) -> Lanes:
    """A block's terms of the squared Mahalanobis distance."""
    return squash(reading.z) * reading.given / reading.given_scale**2


@inline
def _group(parts: Parts, shape: Shape, group: int) -> tuple[Span, Span, Span]:
    """A group's covariance, its precision, and the precision's diagonal. Rows are padded to whole blocks."""
    stride = blocks_for(shape.group) * LANES
    size = shape.group * stride
    own = parts.relations[group * (2 * size + stride) :]
    return own, own[size:], own[2 * size :]


@inline
def _add(target: Span, source: Span, amount: float, blocks: int) -> None:
    for b in range(blocks):
        singles(target)[b] += amount * singles(source)[b]


@inline
def _is_known(readings: Span, j: int) -> bool:
    return readings[j // LANES].is_known[j % LANES]


@helper
def _leave_out(precision: Span, readings: Span, size: int, blocks: int, z: Span, room: Span) -> None:
    """Eliminate the features that are not known from `pull` and `stiffness`, and set their conditional means."""
    stride, done = blocks * LANES, 2
    pull, stiffness = room, room[stride:]
    for j in range(size):
        if not _is_known(readings, j):
            column = room[done * stride :]  # of the Cholesky factor of their precision
            for b in range(blocks):
                left = singles(precision[j * stride :])[b]
                for earlier in range(2, done):
                    left -= room[earlier * stride + j] * singles(room[earlier * stride :])[b]
                singles(column)[b] = left
            inverse_root = 1 / math.sqrt(max(column[j], 1e-3))
            z[j] = -pull[j] * inverse_root
            for b in range(blocks):
                scaled = singles(column)[b] * inverse_root
                singles(stiffness)[b] -= scaled * scaled
                singles(column)[b] = where(lane_numbers() == j - b * LANES, 1 / inverse_root, scaled)
            _add(pull, column, z[j], blocks)
            done += 1
    for j in range(size - 1, -1, -1):
        if not _is_known(readings, j):
            done -= 1
            column, explained = room[done * stride :], single(0.0)
            for b in range(j // LANES, len(readings)):
                is_later = ~readings[b].is_known & (lane_numbers() > j - b * LANES)
                explained += where(is_later, singles(column)[b] * singles(z)[b], 0.0)
            z[j] = (z[j] - sum_of(explained)) / column[j]


@inline
def compare(parts: Parts, shape: Shape, readings: Span, squashed: Span, room: Span) -> None:
    """Set each reading's `given` and `given_scale`, and leave the record in `squashed` for `learn`."""
    blocks = blocks_for(shape.group)
    pull, stiffness = singles(room), singles(room)[blocks:]
    for b in range(len(readings)):
        singles(squashed)[b] = where(readings[b].is_known, squash(readings[b].z), 0.0)
    group = 0
    while group * shape.group < shape.n_features:
        own, z = readings[group * blocks : (group + 1) * blocks], squashed[group * shape.group :]
        size, known = min(shape.group, shape.n_features - group * shape.group), 0
        _, precision, diagonal = _group(parts, shape, group)
        for b in range(blocks):
            total = single(0.0)
            for j in range(size):
                total += z[j] * singles(precision)[j * blocks + b]
            pull[b], stiffness[b] = total, singles(diagonal)[b]
        for b in range(len(own)):
            known += count_of(own[b].is_known)
        if known < size and precision[0]:
            _leave_out(precision, own, size, blocks, z, room)
        for b in range(len(own)):
            variance = 1 / max(stiffness[b], 1e-3)
            own[b].given, own[b].given_scale = pull[b] * variance, math.sqrt(variance)
        group += 1


@helper
def _invert(covariance: Span, precision: Span, diagonal: Span, size: int, blocks: int, ridge: float) -> None:
    """Gauss-Jordan, which needs no pivoting on a positive definite matrix."""
    stride = blocks * LANES
    for b in range(size * blocks):
        singles(precision)[b] = singles(covariance)[b]
    for j in range(size):
        precision[j * stride + j] = max(covariance[j * stride + j], LEAST_VARIANCE) + ridge
    for pivot in range(size):
        row, at, is_pivot = precision[pivot * stride :], pivot // LANES, lane_numbers() == pivot % LANES
        inverse = 1 / max(row[pivot], ridge / 2)
        only(singles(row), is_pivot)[at] = 1.0
        for b in range(blocks):
            singles(row)[b] *= inverse
        for j in range(size):
            if j != pivot:
                other, amount = precision[j * stride :], precision[j * stride + pivot]
                only(singles(other), is_pivot)[at] = 0.0
                _add(other, row, -amount, blocks)
    for j in range(size):
        diagonal[j] = precision[j * stride + j]


@inline
def learn(parts: Parts, shape: Shape, readings: Span, squashed: Span, weight: float) -> None:
    stream, blocks = parts.stream[0], blocks_for(shape.group)
    stream.related = min(stream.related + weight, LONG_MEMORY)
    stream.until_inversion -= 1
    rate = weight / (stream.related + 1)
    for b in range(len(readings)):
        value = singles(squashed)[b]
        singles(squashed)[b] = where(abs(value) > 1e-9, clip(value, USUAL), 0.0)  # no denormal products
    group = 0
    while group * shape.group < shape.n_features:
        own, z = readings[group * blocks : (group + 1) * blocks], squashed[group * shape.group :]
        size = min(shape.group, shape.n_features - group * shape.group)
        covariance, precision, diagonal = _group(parts, shape, group)
        for b in range(len(own)):
            column, across = singles(covariance)[b:], singles(z)[b]
            for j in range(size):
                column[j * blocks] += rate * (z[j] * across - column[j * blocks])
            is_missing = ~own[b].is_known & (singles(diagonal)[b] != 0)
            while any_of(is_missing):  # a conditional mean varies less than the value
                j = b * LANES + first_of(is_missing)
                covariance[j * blocks * LANES + j] += rate * min(1 / max(diagonal[j], 1e-3), 1.0)
                is_missing &= lane_numbers() != j % LANES
        if stream.until_inversion <= 0:
            ridge = RIDGE + RIDGE_EARLY * shape.group / (stream.related + 1)
            _invert(covariance, precision, diagonal, size, blocks, ridge)
        group += 1
    if stream.until_inversion <= 0:
        stream.until_inversion = min(8 + int(stream.related) // 8, _LONGEST_WAIT)
