"""A unit lower triangular matrix F over a group of blocks, in float32.

Each block of rows has a square tile for every block before its own, and then a corner: the part of its own tile
that is below the diagonal. Both are stored by rows.
"""

from typing import TypeVar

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
    with_lane,
)

Count = TypeVar("Count", int, np.ndarray)
LIMIT = 1e37  # of anything kept as a float32
_TILE = LANES * LANES
_CORNER = _TILE // 2  # a little more than it needs


@inline
def bounded(values: Lanes) -> Lanes:
    return min(max(values, -LIMIT), LIMIT)


@inline
def size_of(blocks: Count) -> Count:
    return _CORNER * blocks * blocks


@inline
def _triangle(size: Count) -> Count:
    return size * (size - 1) >> 1


def places_of(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where these entries below the diagonal are stored."""
    (down, i), (across, j) = np.divmod(rows, LANES), np.divmod(columns, LANES)
    return size_of(down) + _TILE * across + np.where(down == across, _triangle(i), LANES * i) + j


@inline
def _tile(factor: Span, down: int, across: int) -> Span:
    return factor[size_of(down) + _TILE * across :]


@inline
def _row(tile: Span, is_corner: bool, i: int) -> Lanes:
    return where(lane_numbers() < i, eights(tile[_triangle(i) :])[0], 0.0) if is_corner else eights(tile)[i]


@inline
def _add_products(sums: tuple[Lanes, ...], tile: Span, is_corner: bool, x: Lanes) -> tuple[Lanes, ...]:
    """Each row's running sum stays in lanes, since adding across lanes is slow."""
    return (
        sums[0] + _row(tile, is_corner, 0) * x,
        sums[1] + _row(tile, is_corner, 1) * x,
        sums[2] + _row(tile, is_corner, 2) * x,
        sums[3] + _row(tile, is_corner, 3) * x,
        sums[4] + _row(tile, is_corner, 4) * x,
        sums[5] + _row(tile, is_corner, 5) * x,
        sums[6] + _row(tile, is_corner, 6) * x,
        sums[7] + _row(tile, is_corner, 7) * x,
    )


@inline
def multiply(factor: Span, blocks: int, vector: Span, product: Span) -> None:
    zero = broadcast(-0.0)  # unlike 0.0, it changes no sum, so the compiler drops it
    zeros = zero, zero, zero, zero, zero, zero, zero, zero
    for down in range(blocks):
        sums = _add_products(zeros, _tile(factor, down, down), True, vector[down])
        for across in range(down):
            sums = _add_products(sums, _tile(factor, down, across), False, vector[across])
        product[down] = vector[down] + sums_of(sums)


@inline
def copy_column(factor: Span, blocks: int, j: int, column: Span) -> None:
    across, k = j // LANES, j % LANES
    for down in range(blocks):
        tile, entries = _tile(factor, down, across), broadcast(0.0)
        if down >= across:
            for i in range(LANES):
                entries = with_lane(entries, i, tile[(LANES * i if down > across else _triangle(i)) + k])
        below = lane_numbers() + (down * LANES - j)
        column[down] = where(below > 0, entries, below == 0)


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
