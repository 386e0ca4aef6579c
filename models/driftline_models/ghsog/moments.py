"""Means and variances of groups of points."""

from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np

from driftline_models.ghsog.encoding import Points


class Moments(NamedTuple):
    present: np.ndarray  # (n_groups, width) records that have the field
    mean: np.ndarray  # (n_groups, width); for a slot, its share. 0 where none has the field
    variance: np.ndarray  # (n_groups, n_numbers)


def moments_of(points: Points, rows: np.ndarray, groups: np.ndarray, n_groups: int, starts: np.ndarray) -> Moments:
    """`groups[i]` is the group of the point `rows[i]`."""
    count, total = np.zeros((2, n_groups, starts[-1]))
    squares = np.zeros((n_groups, starts[0]))
    _accumulate(*points, rows, groups, count, total, squares)
    for start, stop in pairwise(starts):
        count[:, start:stop] = total[:, start:stop].sum(axis=1, keepdims=True)
    divisor = np.maximum(count, 1)
    mean = total / divisor
    # Points are centred and bounded, so this difference loses no digit that matters.
    variance = squares / divisor[:, : starts[0]] - mean[:, : starts[0]] ** 2
    return Moments(count, mean, np.maximum(variance, 0))


@numba.njit(cache=True)
def _accumulate(
    numbers: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
    count: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
) -> None:
    for index, row in enumerate(rows):
        group = groups[index]
        for field in range(numbers.shape[1]):
            is_present = not np.isnan(numbers[row, field])
            value = numbers[row, field] if is_present else 0.0
            count[group, field] += is_present
            total[group, field] += value
            squares[group, field] += value * value
        for field in range(slots.shape[1]):
            if slots[row, field] >= 0:
                total[group, slots[row, field]] += 1
