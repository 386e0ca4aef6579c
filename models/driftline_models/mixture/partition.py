"""Dividing a stream's buffered records into parts, by repeated two-means."""

import math

import numpy as np

from driftline_models.lanes import LANES, Block, Lanes, Span, broadcast, inline, sum_of, view, where
from driftline_models.mixture import layout as L
from driftline_models.mixture.buffer import column_moments, value_at
from driftline_models.mixture.compiled import compile_small, fill, helper
from driftline_models.mixture.gaussian import rounding_variance

SMALLEST_PART = 3
SEEKING_ROUNDS = 3  # rounds that seek the principal axis, before those that move the two means
ROUNDS = 7


@helper
def _local_spread(row: Block, b: int, count: int) -> Lanes:
    """A standard deviation judged from near neighbours, which the gaps between modes do not add to."""
    compile_small()
    total = broadcast(0.0)
    for place in range(count):
        nearest = second = broadcast(math.inf)
        for other in range(count):
            if other != place:
                apart = abs(L.buffer_at(row, other)[b] - L.buffer_at(row, place)[b])
                nearest, second = min(nearest, apart), min(second, max(apart, nearest))
        total += where(second < math.inf, second, 0.0)
    return total / 5  # about what the distances add up to in a standard Gaussian


@inline
def _vectors(row: Block, scratch: Block) -> tuple[Span, Span, Span, Span]:
    """The features' scales, the axis from which every search starts, a part's centre, and its axis."""
    first, blocks = L.spare_vector(row, scratch, 0), row.blocks
    return first, first[blocks:], first[2 * blocks :], first[3 * blocks :]


@helper
def _set_scales(row: Block, count: int, scratch: Block) -> None:
    """Scale each feature by its spread within modes, so that one with modes outweighs many without."""
    compile_small()
    scale, first_axis, _, _ = _vectors(row, scratch)
    for i in range(row.blocks * LANES):
        view(first_axis, np.float64)[i] = 1 + math.sin(i * i)  # any that data are unlikely to be orthogonal to
    for b in range(row.blocks):
        feature = L.features_of(row)[b]
        _, mean, variance = column_moments(row, b, count, L.members_of(row, scratch, 0))
        floor = rounding_variance(feature.step, mean)
        if not row.is_exact:
            local = _local_spread(row, b, count) ** 2 + 12 * floor
            variance *= min(1.0, max(2 * local / variance, 1e-3)) ** 2
        scale[b] = where(feature.is_settled, 1 / math.sqrt(variance + floor), 0.0)
        first_axis[b] *= feature.is_settled


@inline
def _scaled(row: Block, place: int, b: int, centre: Span, scale: Span) -> Lanes:
    """A missing value is at the centre."""
    value = value_at(row, place, b)
    return where(math.isnan(value), 0.0, (value - centre[b]) * scale[b])


@helper
def _bisect(row: Block, count: int, members: Span, scratch: Block) -> tuple[float, float]:
    """Split `members` in two, and leave one part in the first spare list.

    Return the sum of squares that the split removes, and its clearness: the squared gap between the
    parts in their own standard deviations, over what two-means finds in one Gaussian once in 100 times.
    """
    compile_small()
    blocks, (scale, first_axis, centre, axis) = row.blocks, _vectors(row, scratch)
    part, along = L.members_of(row, scratch, row.slots), L.members_of(row, scratch, row.slots + 1)
    for b in range(blocks):
        centre[b], axis[b] = column_moments(row, b, count, members)[1], first_axis[b]
    cut = between = within = size = total = 0.0
    for step in range(ROUNDS):
        lengths = roundings = broadcast(0.0)
        for b in range(blocks):
            lengths += axis[b] ** 2
            roundings += axis[b] ** 2 * (scale[b] ** 2 * rounding_variance(L.features_of(row)[b].step, centre[b]))
        length, rounding = sum_of(lengths) + 1e-300, sum_of(roundings)
        per_length = 1 / math.sqrt(length)
        total = size = moment = squares = 0.0
        for place in range(count):
            terms = broadcast(0.0)
            for b in range(blocks if members[place] else 0):
                terms += _scaled(row, place, b, centre, scale) * axis[b]
            along[place] = position = sum_of(terms) * per_length
            part[place] = members[place] if position > cut else 0.0
            total, size = total + members[place], size + part[place]
            moment, squares = moment + part[place] * position, squares + position * position
        if not 0 < size < total:
            return 0.0, 0.0
        between = moment * moment * total / (size * (total - size))
        within = max(squares - between, total * rounding / length)
        is_seeking = step < SEEKING_ROUNDS
        cut = 0.0 if is_seeking else (moment / size - moment / (total - size)) / 2
        pulls = along if is_seeking else part
        for b in range(blocks):
            terms = broadcast(0.0)
            for place in range(count):
                if pulls[place]:
                    terms += pulls[place] * _scaled(row, place, b, centre, scale)
            axis[b] = terms
    if min(size, total - size) < SMALLEST_PART:
        return between, 0.0
    gap = between / within * total * total / (size * (total - size))
    return between, gap / (12 + (250 + 12 * row.settled) / total)


@helper
def _add(target: Span, left: Span, right: Span, sign: float, count: int) -> None:
    for place in range(count):
        target[place] = left[place] + sign * right[place]


@helper
def partition(row: Block, count: int, clearness: float, scratch: Block) -> int:
    """List a part of the first `count` records for each slot, and return the number of parts.

    Parts whose gap is less clear than `clearness` are joined again. Splitting first, however unclear
    it is, finds modes that stand in a row.
    """
    compile_small()
    slots = row.slots
    spare, both = L.members_of(row, scratch, slots), L.members_of(row, scratch, slots + 2)
    fill(L.members_of(row, scratch, 0), 0.0, slots * row.places)
    fill(L.members_of(row, scratch, 0), 1.0, count)
    _set_scales(row, count, scratch)
    parts = 1
    while parts < slots:
        members, most = spare, 0.0
        for slot in range(parts):
            removed = _bisect(row, count, L.members_of(row, scratch, slot), scratch)[0]
            if removed > most:
                members, most = L.members_of(row, scratch, slot), removed
        if not most:
            break
        _bisect(row, count, members, scratch)
        _add(members, members, spare, -1.0, count)
        _add(L.members_of(row, scratch, parts), spare, spare, 0.0, count)
        parts += 1
    while clearness and parts > 1:
        left, right, least = spare, spare, math.inf
        for slot in range(parts):
            for earlier in range(slot):
                first, second = L.members_of(row, scratch, earlier), L.members_of(row, scratch, slot)
                _add(both, first, second, 1.0, count)
                added, gap = _bisect(row, count, both, scratch)
                if gap < clearness and added < least:
                    left, right, least = first, second, added
        if least == math.inf:
            break
        parts -= 1
        _add(left, left, right, 1.0, count)
        _add(right, L.members_of(row, scratch, parts), spare, 0.0, count)
    return parts
