"""How features move together: each one's residual given all the others'.

The covariance is that of squashed residuals, in blocks of neighbouring features. Unlike the mixture's,
it has a long memory and ignores faults. Its inverse is renewed now and then, so a record costs two
passes over a block.
"""

import math

import numpy as np

from driftline_models.detector.baseline import LONG_MEMORY, USUAL, clip
from driftline_models.detector.compiled import helper, inline
from driftline_models.detector.state import Parts, Shape

SQUASH = 1.5  # standard deviations beyond which a residual grows as its square root
RIDGE = 0.01  # the part of a feature's variance that the others are never trusted to explain
RIDGE_EARLY = 2.0  # and a further part of this many times features per record learned
LEAST_VARIANCE = 0.3  # of a feature that has hardly moved
_LONGEST_WAIT = 256  # records between inversions


@inline
def squash(z: float) -> float:
    return clip(z / math.sqrt(math.sqrt(1 + (z / SQUASH) ** 2)), 1e3)


@inline
def unsquash(squashed: float) -> float:
    half = (squashed / SQUASH) ** 2 / 2
    return squashed * math.sqrt(half + math.sqrt(half * half + 1))


@inline
def _block(parts: Parts, size: int, start: int) -> tuple[np.ndarray, np.ndarray]:
    """The covariance and the precision of the block that starts at a feature, each flat."""
    both = parts.relations[2 * start * size :]
    return both, both[size * size :]


@inline
def _add(target: np.ndarray, source: np.ndarray, amount: float) -> None:
    for k in range(len(target)):
        target[k] += np.float32(amount) * source[k]


@helper
def _leave_out(precision: np.ndarray, readings: np.ndarray, z: np.ndarray, room: np.ndarray) -> None:
    """Eliminate the features that are not known from `pull` and `stiffness`, and set their conditional means."""
    size, done = len(z), 2
    pull, stiffness = room[:size], room[size : 2 * size]
    for j in range(len(readings)):
        if not readings[j].is_known:
            column = room[done * size : (done + 1) * size]  # of the Cholesky factor of their precision
            column[:] = 0.0
            _add(column, precision[j * size :], 1.0)
            for earlier in range(2, done):
                _add(column, room[earlier * size :], -room[earlier * size + j])
            inverse_root = 1 / math.sqrt(max(column[j], 1e-3))
            for k in range(size):
                column[k] *= inverse_root
                stiffness[k] -= column[k] * column[k]
            column[j], z[j] = 1 / inverse_root, -pull[j] * inverse_root
            _add(pull, column, z[j])
            done += 1
    for j in range(len(readings) - 1, -1, -1):
        if not readings[j].is_known:
            done -= 1
            for k in range(j + 1, len(readings)):
                if not readings[k].is_known:
                    z[j] -= room[done * size + k] * z[k]
            z[j] /= room[done * size + j]


@inline
def compare(parts: Parts, shape: Shape, readings: np.ndarray, squashed: np.ndarray, room: np.ndarray) -> None:
    """Set each reading's `given` and `given_scale`, and leave the record in `squashed` for `learn`."""
    size = shape.block
    pull, stiffness = room[:size], room[size : 2 * size]
    for start in range(0, len(readings), size):
        block, z = readings[start : start + size], squashed[start : start + size]
        _, precision = _block(parts, size, start)
        pull[:] = 0.0
        is_complete = True
        for j in range(len(block)):
            z[j], stiffness[j] = squash(block[j].z) if block[j].is_known else 0.0, precision[j * size + j]
            is_complete &= block[j].is_known != 0
            _add(pull, precision[j * size :], z[j])
        if not is_complete and precision[0]:
            _leave_out(precision, block, z, room)
        for j in range(len(block)):
            variance = 1 / max(stiffness[j], 1e-3)
            block[j].given, block[j].given_scale = pull[j] * variance, math.sqrt(variance)


@helper
def _invert(covariance: np.ndarray, precision: np.ndarray, size: int, ridge: float) -> None:
    """Gauss-Jordan, which needs no pivoting on a positive definite matrix."""
    for k in range(size * size):
        precision[k] = covariance[k]
    for j in range(size):
        precision[j * size + j] = max(covariance[j * size + j], LEAST_VARIANCE) + ridge
    for pivot in range(size):
        row = precision[pivot * size : (pivot + 1) * size]
        inverse, row[pivot] = 1 / max(row[pivot], ridge / 2), 1.0
        for k in range(size):
            row[k] *= inverse
        for j in range(size):
            if j != pivot:
                amount, precision[j * size + pivot] = precision[j * size + pivot], 0.0
                _add(precision[j * size : (j + 1) * size], row, -amount)


@inline
def learn(parts: Parts, shape: Shape, readings: np.ndarray, squashed: np.ndarray, weight: float) -> None:
    stream, size = parts.stream[0], shape.block
    stream.related = min(stream.related + weight, LONG_MEMORY)
    stream.until_inversion -= 1
    rate = np.float32(weight / (stream.related + 1))
    for k in range(len(squashed)):
        squashed[k] = clip(squashed[k], USUAL) if abs(squashed[k]) > 1e-9 else 0.0  # no denormal products
    for start in range(0, len(readings), size):
        z = squashed[start : start + size]
        covariance, precision = _block(parts, size, start)
        for j in range(min(size, len(readings) - start)):
            row, along = covariance[j * size : (j + 1) * size], z[j]
            for k in range(size):
                row[k] += rate * (along * z[k] - row[k])
            if not readings[start + j].is_known and precision[0]:  # a conditional mean varies less than the value
                row[j] += rate * min(1 / max(precision[j * size + j], 1e-3), 1.0)
        if stream.until_inversion <= 0:
            _invert(covariance, precision, size, RIDGE + RIDGE_EARLY * size / (stream.related + 1))
    if stream.until_inversion <= 0:
        stream.until_inversion = min(8 + int(stream.related) // 8, _LONGEST_WAIT)
