"""How clusters begin, merge and die."""

import math

from driftline_models.lanes import LANES, Block, inline
from driftline_models.mixture import layout as L
from driftline_models.mixture.buffer import fetch, first_stranger, store, tame
from driftline_models.mixture.compiled import compile_small, helper
from driftline_models.mixture.em import maximise, read
from driftline_models.mixture.gaussian import measure, spread
from driftline_models.mixture.update import absorb, move_mean

OVERLAP = 9.0  # squared distance between centres, for each group, within which two clusters are one
DEATH_WEIGHT = 2.0
DEATH_SHARE = 0.01


@inline
def reach(row: Block, present: int, cluster: Block) -> float:
    """The squared distance that roughly one in 100,000 of a cluster's own records exceeds."""
    chi_square = present + 6 * math.sqrt(present) + 13
    # A cause that moves all features is counted once in every group.
    chi_square += 19 * max(present / (row.group * LANES) - 1, 0.0)
    # An estimated covariance has heavier tails, as in Student's t.
    return chi_square * (1 + (chi_square / (present + 1) + 8) / (cluster.support + 1))


@helper
def christen(row: Block, cluster: Block) -> None:
    cluster.id = row.next_id
    row.next_id += 1


@helper
def separation(row: Block, cluster: Block, other: Block, scratch: Block) -> float:
    """The squared distance of the other's centre from `cluster`. The centre becomes the record in `scratch`."""
    compile_small()
    reading, centre = L.reading_at(row, scratch, 0), L.record_in(scratch)
    for b in range(row.blocks):
        centre[b] = L.moments_of(other)[b].mean
    measure(row, cluster, centre, reading, scratch)
    return reading.distance


@helper
def lightest(row: Block) -> Block:
    found = L.cluster_at(row, 0)
    for slot in range(row.slots):
        if L.cluster_at(row, slot).weight < found.weight:
            found = L.cluster_at(row, slot)
    return found


@helper
def hold_stranger(row: Block, nearest: Block, scratch: Block) -> None:
    """Set aside the record in `scratch`, which fits no cluster.

    Enough strangers found a cluster in the lightest slot, unless they surround one that exists.
    """
    compile_small()
    record, first, count = L.record_in(scratch), first_stranger(row), row.places
    store(row, first + row.strangers, record, nearest)
    row.strangers += 1
    if row.strangers < L.STRANGER_PLACES:
        return
    row.strangers = 0
    for b in range(row.blocks):
        tame(row, b, L.features_of(row)[b].is_settled, first)
        L.spare_vector(row, scratch, 0)[b] = L.moments_of(nearest)[b].deviation ** 2
    newborn, members = L.spare_cluster(row, scratch), L.members_of(row, scratch, 0)
    for place in range(count):
        members[place] = place >= first
    L.copy_clusters(row, newborn, nearest, 1)
    maximise(row, newborn, count, members, float(L.STRANGER_PLACES), scratch)
    # The centre of a few records is off by about one unit of squared distance per record and feature.
    overlap = OVERLAP + 3 * row.settled / L.STRANGER_PLACES
    for slot in range(row.slots):
        cluster = L.cluster_at(row, slot)
        if cluster.weight > 0 and separation(row, newborn, cluster, scratch) < overlap:
            for place in range(first, count):
                fetch(row, place, record)
                absorb(row, read(row, scratch), 1.0, scratch)
            return
    christen(row, newborn)
    L.copy_clusters(row, lightest(row), newborn, 1)


@helper
def _merge(row: Block, keeper: Block, other: Block, scratch: Block) -> None:
    """Stretch `keeper` over the other's centre, whose reading is the first, and give it the weight."""
    reading = L.reading_at(row, scratch, 0)
    share = other.weight / (keeper.weight + other.weight)
    spread(row, keeper, L.record_in(scratch), reading, share * (1 - share), 1.0, scratch)
    move_mean(row, keeper, reading, share)
    keeper.weight += other.weight
    other.weight = 0.0


@helper
def prune(row: Block, scratch: Block) -> None:
    """End the clusters that have faded, and merge those that have run together."""
    compile_small()
    least = min(DEATH_WEIGHT, DEATH_SHARE * L.total_weight(row))
    overlap = OVERLAP * max(row.settled / (row.group * LANES), 1.0)
    for slot in range(row.slots):
        cluster = L.cluster_at(row, slot)
        if cluster.weight < least:
            cluster.weight = 0.0
        for other_slot in range(row.slots):
            other = L.cluster_at(row, other_slot)
            if (
                other_slot != slot
                and 0 < other.weight <= cluster.weight
                and separation(row, other, cluster, scratch) < overlap
                and separation(row, cluster, other, scratch) < overlap
            ):
                _merge(row, cluster, other, scratch)
