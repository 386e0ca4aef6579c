"""How clusters begin, merge and die."""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, compile_small, copy, helper
from driftline_models.mixture.em import maximise, read
from driftline_models.mixture.features import observe, store, tame
from driftline_models.mixture.gaussian import measure, refresh, spread
from driftline_models.mixture.update import absorb

OVERLAP = 9.0  # squared distance between centres, for each block, within which two clusters are one
DEATH_WEIGHT = 2.0
DEATH_SHARE = 0.01


@helper
def reach(row: Pointer, present: float, cluster: Pointer) -> float:
    """The squared distance that roughly one in 100,000 of a cluster's own records exceeds."""
    chi_square = present + 6 * math.sqrt(present) + 13
    # A cause that moves all features is counted once in every block.
    chi_square += 19 * max(present / row[L.BLOCK] - 1, 0.0)
    # An estimated covariance has heavier tails, as in Student's t.
    return chi_square * (1 + (chi_square / (present + 1) + 8) / (cluster[L.SUPPORT] + 1))


@helper
def christen(row: Pointer, cluster: Pointer) -> None:
    cluster[L.ID] = row[L.NEXT_ID]
    row[L.NEXT_ID] += 1


@helper
def separation(row: Pointer, cluster: Pointer, other: Pointer, scratch: Pointer) -> float:
    """The squared distance of the other's centre from `cluster`. It is left in the first reading."""
    reading = L.reading_at(row, scratch, 0)
    measure(row, cluster, L.vector(row, other, L.MEAN), reading, L.algebra_room(row, scratch))
    return reading[L.DISTANCE]


@helper
def lightest(row: Pointer) -> Pointer:
    found = L.cluster_at(row, 0)
    for slot in range(L.slots_of(row)):
        if L.cluster_at(row, slot)[L.WEIGHT] < found[L.WEIGHT]:
            found = L.cluster_at(row, slot)
    return found


@helper
def hold_stranger(row: Pointer, nearest: Pointer, scratch: Pointer) -> None:
    """Set aside the record in `scratch`, which fits no cluster.

    Enough strangers found a cluster in the lightest slot, unless they surround one that exists.
    """
    compile_small()
    record, count = L.record_in(row, scratch), int(row[L.PLACES])
    first = count - L.STRANGER_PLACES
    store(row, first + int(row[L.STRANGERS]), record)
    row[L.STRANGERS] += 1
    if row[L.STRANGERS] < L.STRANGER_PLACES:
        return
    row[L.STRANGERS] = 0.0
    for feature in range(L.width_of(row)):
        if L.feature_vector(row, L.IS_SETTLED)[feature]:
            tame(row, feature, first)
    newborn, members = L.cluster_room(row, scratch), L.members_of(row, scratch, 0)
    for place in range(count):
        members[place] = place >= first
    copy(newborn, nearest, int(row[L.STRIDE]))
    copy(L.feature_room(row, scratch), L.vector(row, nearest, L.VARIANCE), L.width_of(row))
    maximise(row, newborn, count, members, float(L.STRANGER_PLACES), scratch)
    # The centre of a few records is off by about one unit of squared distance per record and feature.
    overlap = OVERLAP + 3 * row[L.SETTLED] / L.STRANGER_PLACES
    for slot in range(L.slots_of(row)):
        cluster = L.cluster_at(row, slot)
        if cluster[L.WEIGHT] > 0 and separation(row, newborn, cluster, scratch) < overlap:
            for place in range(first, count):
                observe(row, L.buffered(row, place), record)
                absorb(row, read(row, scratch), 1.0, scratch)
            return
    christen(row, newborn)
    copy(lightest(row), newborn, int(row[L.STRIDE]))


@helper
def _merge(row: Pointer, keeper: Pointer, other: Pointer, scratch: Pointer) -> None:
    """Stretch `keeper` over the other's centre, whose reading is the first, and give it the weight."""
    reading, mean = L.reading_at(row, scratch, 0), L.vector(row, keeper, L.MEAN)
    share = other[L.WEIGHT] / (keeper[L.WEIGHT] + other[L.WEIGHT])
    spread(row, keeper, mean, reading, share * (1 - share), 1.0, L.algebra_room(row, scratch))
    for i in range(L.width_of(row)):
        mean[i] += share * L.residual_of(reading)[i]
    keeper[L.WEIGHT] += other[L.WEIGHT]
    other[L.WEIGHT] = 0.0
    refresh(row, keeper)


@helper
def prune(row: Pointer, scratch: Pointer) -> None:
    """End the clusters that have faded, and merge those that have run together."""
    compile_small()
    least = min(DEATH_WEIGHT, DEATH_SHARE * L.total_weight(row))
    overlap = OVERLAP * max(row[L.SETTLED] / row[L.BLOCK], 1.0)
    for slot in range(L.slots_of(row)):
        cluster = L.cluster_at(row, slot)
        if cluster[L.WEIGHT] < least:
            cluster[L.WEIGHT] = 0.0
        for other_slot in range(L.slots_of(row)):
            other = L.cluster_at(row, other_slot)
            if (
                other_slot != slot
                and 0 < other[L.WEIGHT] <= cluster[L.WEIGHT]
                and separation(row, other, cluster, scratch) < overlap
                and separation(row, cluster, other, scratch) < overlap
            ):
                _merge(row, cluster, other, scratch)
