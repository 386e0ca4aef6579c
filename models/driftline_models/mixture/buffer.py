"""A stream's buffer of records, which holds each value as a float32 distance from an origin nearby."""

import math

from driftline_models.lanes import Block, Lanes, Mask, Span, broadcast, inline, only, where
from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import compile_small, helper


@inline
def first_stranger(row: Block) -> int:
    """The place from which the buffer holds strangers."""
    return row.places - (L.STRANGER_PLACES if row.next_id and not row.is_exact else 0)


@inline
def value_at(row: Block, place: int, b: int) -> Lanes:
    """NaN if it is missing, or its feature has not settled."""
    feature = L.features_of(row)[b]
    value = feature.origin[int(place >= first_stranger(row))] + L.buffer_at(row, place)[b]
    return where(feature.is_settled, value, math.nan)


@helper
def fetch(row: Block, place: int, record: Span) -> None:
    """A buffered record, as the clusters see it."""
    compile_small()
    for b in range(row.blocks):
        record[b] = where(L.features_of(row)[b].is_settled, value_at(row, place, b), 0.0)


@helper
def store(row: Block, place: int, record: Span, near: Block) -> None:
    """The first record of a sample, or the first stranger, moves their origin to the cluster that it is near."""
    compile_small()
    which = int(place >= first_stranger(row))
    for b in range(row.blocks):
        feature = L.features_of(row)[b]
        if place == which * first_stranger(row):
            only(feature, feature.is_settled).origin[which] = L.moments_of(near)[b].mean
        only(L.buffer_at(row, place), feature.is_settled)[b] = record[b] - feature.origin[which]


@helper
def tame(row: Block, b: int, columns: Mask, first: int) -> None:
    """Pull in each column's two most extreme values on each side, if they lie far from the rest."""
    compile_small()
    low = low2 = low3 = broadcast(math.inf)
    high = high2 = high3 = broadcast(-math.inf)
    for place in range(first, row.places):
        value = L.buffer_at(row, place)[b]  # NaN stays NaN as a first argument, and is passed over as a second
        low, low2, low3 = min(low, value), min(low2, max(value, low)), min(low3, max(value, low2))
        high, high2, high3 = max(high, value), max(high2, min(value, high)), max(high3, min(value, high2))
    margin = 2 * (high3 - low3)
    for place in range(first, row.places):
        values = only(L.buffer_at(row, place), columns & (low3 <= high3))
        values[b] = min(max(values[b], low3 - margin), high3 + margin)


@helper
def column_moments(row: Block, b: int, count: int, weights: Span) -> tuple[Lanes, Lanes, Lanes]:
    """The weights, means and variances of a block's settled features among the first `count` records."""
    compile_small()
    total = mean = squares = broadcast(0.0)
    for place in range(count):
        if weights[place] > 0:
            value = value_at(row, place, b)
            weight, value = where(math.isnan(value), 0.0, weights[place]), where(math.isnan(value), mean, value)
            total, residual = total + weight, value - mean
            mean += residual * where(total > 0, weight / total, 0.0)
            squares += weight * residual * (value - mean)
    return total, mean, where(total > 0, max(squares / total, 0.0), 0.0)
