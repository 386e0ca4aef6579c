"""A unit lower triangular matrix F over a group of blocks, in float32.

Each block of rows has a square tile for every block before its own, and then a corner: the part of its own tile
that is below the diagonal. Both are stored by rows.
"""

import numpy as np

from driftline_models.lanes import (
    LANES,
    Lanes,
    Span,
    broadcast,
    eights,
    inline,
    lane_numbers,
    sum_of,
    sums_before,
    sums_of,
    where,
)

LIMIT = 1e37  # of anything kept as a float32
_TILE = LANES * LANES
_CORNER = _TILE // 2  # a little more than it needs


@inline
def bounded(values: Lanes) -> Lanes:
    return min(max(values, -LIMIT), LIMIT)


@inline
def size_of(blocks: int) -> int:
    return _CORNER * blocks * blocks


@inline
def _triangle(size: int) -> int:
    return size * (size - 1) >> 1


def places_of(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where these entries below the diagonal are stored."""
    (down, i), (across, j) = np.divmod(rows, LANES), np.divmod(columns, LANES)
    return size_of(down) + _TILE * across + np.where(down == across, _triangle(i), LANES * i) + j  # type: ignore[arg-type]


@inline
def _tile(factor: Span, down: int, across: int) -> Span:
    return factor[size_of(down) + _TILE * across :]


@inline
def _row(tile: Span, is_corner: bool, i: int) -> Lanes:
    return where(lane_numbers() < i, eights(tile[_triangle(i) :])[0], 0.0) if is_corner else eights(tile)[i]


@inline
def _times(tile: Span, is_corner: bool, x: Lanes) -> Lanes:
    return sums_of(
        (
            _row(tile, is_corner, 0) * x,
            _row(tile, is_corner, 1) * x,
            _row(tile, is_corner, 2) * x,
            _row(tile, is_corner, 3) * x,
            _row(tile, is_corner, 4) * x,
            _row(tile, is_corner, 5) * x,
            _row(tile, is_corner, 6) * x,
            _row(tile, is_corner, 7) * x,
        )
    )


@inline
def multiply(factor: Span, blocks: int, vector: Span, product: Span) -> None:
    for down in range(blocks):
        total = vector[down] + _times(_tile(factor, down, down), True, vector[down])
        for across in range(down):
            total += _times(_tile(factor, down, across), False, vector[across])
        product[down] = total


@inline
def copy_column(factor: Span, blocks: int, j: int, column: Span) -> None:
    across, unit = j // LANES, where(lane_numbers() == j % LANES, 1.0, 0.0)
    for down in range(across):
        column[down] = 0.0
    column[across] = unit + _times(_tile(factor, across, across), True, unit)
    for down in range(across + 1, blocks):
        column[down] = _times(_tile(factor, down, across), False, unit)


@inline
def before_diagonal(factor: Span, i: int, vector: Span) -> float:
    """The product of a row, without its 1, and a vector."""
    down, total = i // LANES, broadcast(0.0)
    for across in range(down + 1):
        total += _row(_tile(factor, down, across), across == down, i % LANES) * vector[across]
    return sum_of(total)


@inline
def add_outer(
    factor: Span, blocks: int, variance: Span, precision: Span, added: Span, amount: float, room: Span
) -> None:
    """Add `amount` times an outer product to the covariance F⁻¹ D F⁻ᵀ, in O(size²).

    `added` is F times the vector. `variance` is D, and `precision` its inverse, which is left as it was.
    Each row loses its `gain` times the sum of the old rows above it, weighted by `pull`.
    """
    gains, above, corner = room, room[blocks:], room[2 * blocks :]
    inverse = 1 / amount
    for down in range(blocks):
        pull = added[down] * precision[down]
        before = inverse + sums_before(added[down] * pull)
        inverse = (before + added[down] * pull)[LANES - 1]
        gain = gains[down] = added[down] / before
        variance[down] += gain * added[down]
        for across in range(down):
            rows, total = eights(_tile(factor, down, across)), above[across]
            for i in range(LANES):
                rows[i], total = bounded(rows[i] - gain[i] * total), total + pull[i] * rows[i]
            above[across] = total
        tile, total = _tile(factor, down, down), where(lane_numbers() == 0, pull, 0.0)
        for i in range(1, LANES):
            row = _row(tile, True, i)
            corner[i], total = bounded(row - gain[i] * total), where(lane_numbers() == i, pull, total + pull[i] * row)
        above[down] = total
        for i in range(1, LANES):  # each write runs over into the next rows
            eights(tile[_triangle(i) :])[0] = corner[i]


@inline
def restate(blocks: int, precision: Span, added: Span, room: Span, product: Span) -> None:
    """Turn a product with the factor before the latest `add_outer` into one with the factor after."""
    carried = 0.0
    for b in range(blocks):
        terms = added[b] * precision[b] * product[b]
        before = carried + sums_before(terms)
        carried = (before + terms)[LANES - 1]
        product[b] -= room[b] * before


@inline
def room_left(room: Span, blocks: int) -> Span:
    """What `add_outer` does not use."""
    return room[2 * blocks + LANES :]
