"""Fitting clusters to the records in a stream's buffer: two-means splits, and classical EM."""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, accessor, at, fill, helper
from driftline_models.mixture.features import column_moments, observe
from driftline_models.mixture.gaussian import measure, refresh, spread, variance_floor

FIRST_RATE = 0.03
RECORDS_PER_FEATURE = 6  # a covariance that rests on fewer is shrunk towards its diagonal
SMALLEST_PART = 4


@accessor
def members_of(row: Pointer, scratch: Pointer, slot: int) -> Pointer:
    """How far each buffered record belongs to a slot. Two spare lists follow the last slot's."""
    return at(L.fitting_room(row, scratch), slot * int(row[L.PLACES]))


@helper
def read(row: Pointer, record: Pointer, scratch: Pointer) -> int:
    """Measure a record against every cluster, and return the likeliest slot: Nissenbaum, eq. (2)."""
    best, highest = 0, -math.inf
    for slot in range(L.slots_of(row)):
        cluster, reading = L.cluster_at(row, slot), L.reading_at(row, scratch, slot)
        if cluster[L.WEIGHT] > 0:
            measure(row, cluster, record, reading, L.algebra_room(row, scratch))
        else:
            reading[L.DISTANCE], reading[L.LOG_DENSITY] = math.inf, -math.inf
        if reading[L.LOG_DENSITY] > highest:
            best, highest = slot, reading[L.LOG_DENSITY]
    total = 0.0
    for slot in range(L.slots_of(row)):
        reading = L.reading_at(row, scratch, slot)
        lead = highest - reading[L.LOG_DENSITY]
        reading[L.POSTERIOR] = 1.0 if slot == best else math.exp(-lead) if lead < 30 else 0.0
        total += reading[L.POSTERIOR]
    for slot in range(L.slots_of(row)):
        L.reading_at(row, scratch, slot)[L.POSTERIOR] /= total
    return best


@helper
def expect(row: Pointer, first: int, end: int, scratch: Pointer) -> float:
    """The E step: fill the lists of members, and return the records' log-likelihood."""
    record, likelihood, weight = L.record_in(row, scratch), 0.0, 0.0
    for place in range(first, end):
        observe(row, L.buffered(row, place), record)
        best = L.reading_at(row, scratch, read(row, record, scratch))
        likelihood += best[L.LOG_DENSITY] - math.log(best[L.POSTERIOR])
        for slot in range(L.slots_of(row)):
            members_of(row, scratch, slot)[place] = L.reading_at(row, scratch, slot)[L.POSTERIOR]
    for slot in range(L.slots_of(row)):
        weight += L.cluster_at(row, slot)[L.WEIGHT]
    return likelihood - (end - first) * math.log(weight)


@accessor
def total_of(members: Pointer, first: int, end: int) -> float:
    total = 0.0
    for place in range(first, end):
        total += members[place]
    return total


@helper
def maximise(
    row: Pointer, cluster: Pointer, first: int, end: int, members: Pointer, scratch: Pointer
) -> None:
    """The M step: make `cluster` the Gaussian of its members. Its id is the caller's to set."""
    everyone = members_of(row, scratch, L.slots_of(row) + 1)
    fill(everyone, 1.0, end)
    count = max(total_of(members, first, end), 1e-3)
    fill(cluster, 0.0, int(row[L.STRIDE]))
    cluster[L.WEIGHT], cluster[L.AGE], cluster[L.SUPPORT], cluster[L.RATE] = count, count, count, FIRST_RATE
    mean, variance = L.vector(row, cluster, L.MEAN), L.vector(row, cluster, L.VARIANCE)
    unexplained = L.vector(row, cluster, L.INNOVATION_VARIANCE)
    for i in range(L.width_of(row)):
        if L.feature_vector(row, L.IS_SETTLED)[i]:
            seen, mean[i], variance[i] = column_moments(row, i, first, end, members)
            if seen < 2:
                seen, overall, variance[i] = column_moments(row, i, first, end, everyone)
                mean[i] = mean[i] or overall if seen else L.feature_vector(row, L.LAST)[i]
            unexplained[i] = variance[i]
    # Start from the diagonal, as if it rested on `support` records, and add the members one by one.
    support = max(RECORDS_PER_FEATURE * row[L.BLOCK] - count, 1e-3)
    record, reading, room = (
        L.record_in(row, scratch),
        L.reading_at(row, scratch, 0),
        L.algebra_room(row, scratch),
    )
    refresh(row, cluster)
    for place in range(first, end):
        if members[place] > 1e-6:
            observe(row, L.buffered(row, place), record)
            measure(row, cluster, record, reading, room)
            spread(
                row,
                cluster,
                record,
                reading,
                members[place] / support,
                support / (support + members[place]),
                room,
            )
            support += members[place]
            refresh(row, cluster)


@helper
def bisect(
    row: Pointer, first: int, end: int, members: Pointer, scale_of: Pointer, scratch: Pointer
) -> tuple[float, float]:
    """Split `members` by two-means, and leave the smaller part in the first spare list.

    Features are scaled by their variance among `scale_of`. Return the sum of squares that the split
    removes, and the squared gap between the parts in their own standard deviations along it.
    """
    width, part = L.width_of(row), members_of(row, scratch, L.slots_of(row))
    along = members_of(row, scratch, L.slots_of(row) + 1)
    centre = members_of(row, scratch, L.slots_of(row) + 2)
    scale, axis = at(centre, width), at(centre, 2 * width)
    count = total_of(members, first, end)
    for i in range(width):
        centre[i] = column_moments(row, i, first, end, members)[1]
        variance = column_moments(row, i, first, end, scale_of)[2] + variance_floor(row, centre[i], i)
        scale[i] = L.feature_vector(row, L.IS_SETTLED)[i] / math.sqrt(variance)
        axis[i] = 1 + math.sin(i * i)  # any start that no data are likely to be orthogonal to
    cut = between = within = size = 0.0
    for iteration in range(8):
        length = 1e-300
        for i in range(width):
            length += axis[i] * axis[i]
        for place in range(first, end):
            values, total = L.buffered(row, place), 0.0
            for i in range(width):
                if not math.isnan(values[i]):
                    total += (values[i] - centre[i]) * scale[i] * axis[i]
            along[place] = total / math.sqrt(length)
        size = moment = squares = 0.0
        for place in range(first, end):
            part[place] = members[place] if along[place] > cut else 0.0
            size += part[place]
            moment += part[place] * along[place]
            squares += members[place] * along[place] * along[place]
        if not 0 < size < count:
            fill(part, 0.0, end)
            return 0.0, 0.0
        between = moment * moment * count / (size * (count - size))
        within = max(squares - between, 1e-9 * squares)
        # The first rounds seek the principal axis, and the rest move the two means.
        is_seeking = iteration < 3
        cut = 0.0 if is_seeking else (moment / size - moment / (count - size)) / 2
        fill(axis, 0.0, width)
        for place in range(first, end):
            values = L.buffered(row, place)
            pull = members[place] * along[place] if is_seeking else part[place]
            for i in range(width):
                if not math.isnan(values[i]):
                    axis[i] += pull * (values[i] - centre[i]) * scale[i]
    if size > count / 2:
        for place in range(first, end):
            part[place] = members[place] - part[place]
    gap = between / within * count * count / (size * (count - size))
    return between, gap if min(size, count - size) >= SMALLEST_PART else 0.0


@accessor
def clear_gap(row: Pointer, count: float) -> float:
    """The squared gap that two-means does not reach in `count` records of one Gaussian."""
    return 25 + (400 + 30 * row[L.WIDTH]) / count


@helper
def fit(row: Pointer, end: int, scratch: Pointer) -> int:
    """Classical EM on the first `end` buffered records, started by splits. Return the clusters made."""
    slots = L.slots_of(row)
    part, everyone = (
        members_of(row, scratch, slots),
        at(members_of(row, scratch, slots + 2), 3 * L.width_of(row)),
    )
    fill(members_of(row, scratch, 0), 0.0, slots * int(row[L.PLACES]))
    fill(members_of(row, scratch, 0), 1.0, end)
    fill(everyone, 1.0, end)
    made = 1
    while made < slots:
        chosen, most = -1, 0.0
        for slot in range(made):
            members = members_of(row, scratch, slot)
            removed, gap = bisect(row, 0, end, members, everyone, scratch)
            is_wanted = row[L.IS_EXACT] != 0 or gap > clear_gap(row, total_of(members, 0, end))
            if is_wanted and removed > most:
                chosen, most = slot, removed
        if chosen < 0:
            break
        members = members_of(row, scratch, chosen)
        bisect(row, 0, end, members, everyone, scratch)
        for place in range(end):
            members[place] -= part[place]
            members_of(row, scratch, made)[place] = part[place]
        made += 1
    if row[L.IS_EXACT]:
        made = slots
    likelihood = -math.inf
    for _ in range(50):
        for slot in range(made):
            maximise(row, L.cluster_at(row, slot), 0, end, members_of(row, scratch, slot), scratch)
        if made == 1:
            break
        previous, likelihood = likelihood, expect(row, 0, end, scratch)
        if likelihood - previous < 1e-3 * end:
            break
    return made
