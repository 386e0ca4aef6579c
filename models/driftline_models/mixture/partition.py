"""Dividing a stream's buffered records into parts, by repeated two-means."""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, at, compile_small, fill, helper
from driftline_models.mixture.features import column_moments
from driftline_models.mixture.gaussian import variance_floor

SMALLEST_PART = 3
SEEKING_ROUNDS = 3  # rounds that seek the principal axis, before those that move the two means
ROUNDS = 7


@helper
def _local_spread(row: Pointer, feature: int, count: int) -> float:
    """A standard deviation judged from near neighbours, which the gaps between modes do not add to."""
    compile_small()
    total = 0.0
    for place in range(count):
        value, nearest, second = L.buffered(row, place)[feature], math.inf, math.inf
        for other in range(count):
            apart = abs(L.buffered(row, other)[feature] - value)
            if other != place and apart < second:
                nearest, second = min(nearest, apart), max(nearest, apart)
        total += second if second < math.inf else 0.0
    return total / 5  # about what the distances add up to in a standard Gaussian


@helper
def _set_scales(row: Pointer, count: int, scratch: Pointer) -> None:
    """Scale each feature by its spread within modes, so that one with modes outweighs many without."""
    compile_small()
    everyone, scale = L.members_of(row, scratch, 0), L.feature_room(row, scratch)
    for i in range(L.width_of(row)):
        _, mean, variance = column_moments(row, i, count, everyone)
        if variance > 0 and not row[L.IS_EXACT]:
            local = _local_spread(row, i, count) ** 2 + 12 * variance_floor(row, mean, i)
            variance *= min(max(2 * local / variance, 1e-3), 1.0) ** 2
        scale[i] = L.feature_vector(row, L.IS_SETTLED)[i] / math.sqrt(variance + variance_floor(row, mean, i))


@helper
def _bisect(row: Pointer, count: int, members: Pointer, scratch: Pointer) -> tuple[float, float]:
    """Split `members` in two, and leave one part in the first spare list.

    Return the sum of squares that the split removes, and its clearness: the squared gap between the
    parts in their own standard deviations, over what two-means finds in one Gaussian once in 100 times.
    """
    compile_small()
    width, slots, scale = L.width_of(row), L.slots_of(row), L.feature_room(row, scratch)
    part, along = L.members_of(row, scratch, slots), L.members_of(row, scratch, slots + 1)
    centre, axis = at(scale, width), at(scale, 2 * width)
    for i in range(width):
        centre[i] = column_moments(row, i, count, members)[1]
        axis[i] = 1 + math.sin(i * i) if scale[i] else 0.0  # any start that data are unlikely to be orthogonal to
    cut = between = within = size = total = 0.0
    for step in range(ROUNDS):
        length, rounding = 1e-300, 0.0
        for i in range(width):
            length += axis[i] * axis[i]
            rounding += axis[i] * axis[i] * (scale[i] * scale[i] * variance_floor(row, centre[i], i))
        total = size = moment = squares = 0.0
        for place in range(count):
            values, position = L.buffered(row, place), 0.0
            for i in range(width if members[place] else 0):
                if not math.isnan(values[i]):
                    position += (values[i] - centre[i]) * scale[i] * axis[i]
            along[place] = position = position / math.sqrt(length)
            part[place] = members[place] if position > cut else 0.0
            total, size = total + members[place], size + part[place]
            moment, squares = moment + part[place] * position, squares + position * position
        if not 0 < size < total:
            return 0.0, 0.0
        between = moment * moment * total / (size * (total - size))
        within = max(squares - between, total * rounding / length)
        is_seeking = step < SEEKING_ROUNDS
        cut = 0.0 if is_seeking else (moment / size - moment / (total - size)) / 2
        fill(axis, 0.0, width)
        for place in range(count):
            values, pull = L.buffered(row, place), along[place] if is_seeking else part[place]
            for i in range(width if pull else 0):
                if not math.isnan(values[i]):
                    axis[i] += pull * (values[i] - centre[i]) * scale[i]
    if min(size, total - size) < SMALLEST_PART:
        return between, 0.0
    gap = between / within * total * total / (size * (total - size))
    return between, gap / (12 + (250 + 12 * row[L.SETTLED]) / total)


@helper
def _add(target: Pointer, left: Pointer, right: Pointer, sign: float, count: int) -> None:
    for place in range(count):
        target[place] = left[place] + sign * right[place]


@helper
def partition(row: Pointer, count: int, clearness: float, scratch: Pointer) -> int:
    """List a part of the first `count` records for each slot, and return the number of parts.

    Parts whose gap is less clear than `clearness` are joined again. Splitting first, however unclear
    it is, finds modes that stand in a row.
    """
    compile_small()
    slots = L.slots_of(row)
    spare, both = L.members_of(row, scratch, slots), L.members_of(row, scratch, slots + 2)
    fill(L.members_of(row, scratch, 0), 0.0, slots * int(row[L.PLACES]))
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
