"""How clusters begin, merge and die."""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, accessor, at, copy, fill, helper
from driftline_models.mixture.em import fit, maximise, members_of, read
from driftline_models.mixture.features import observe, settle, store, tame
from driftline_models.mixture.gaussian import measure, refresh, spread
from driftline_models.mixture.update import absorb, total_weight

STRANGERS_TO_FOUND = 8
OVERLAP = 9.0  # squared distance between centres within which two clusters are one
DEATH_SHARE = 1e-3


@accessor
def warm_up_length(row: Pointer) -> int:
    return max(32, 16 * L.slots_of(row)) if row[L.IS_EXACT] else 32


@accessor
def reach(present: float, cluster: Pointer) -> float:
    """The squared distance that about one in 100,000 of a cluster's own records exceeds."""
    chi_square = present + 6 * math.sqrt(present) + 13
    return chi_square * (1 + chi_square / (cluster[L.SUPPORT] + present + 1) / 2)


@accessor
def _name(row: Pointer, cluster: Pointer) -> None:
    cluster[L.ID] = row[L.NEXT_ID]
    row[L.NEXT_ID] += 1


@helper
def start(row: Pointer, scratch: Pointer) -> None:
    """End the warm-up: fit the first clusters to the buffered records."""
    for feature in range(L.width_of(row)):
        settle(row, feature, L.fitting_room(row, scratch))
    for slot in range(fit(row, warm_up_length(row), scratch)):
        _name(row, L.cluster_at(row, slot))


@helper
def _separation(row: Pointer, cluster: Pointer, other: Pointer, scratch: Pointer) -> float:
    """The squared distance of the other's centre from `cluster`. It is left in the first reading."""
    reading = L.reading_at(row, scratch, 0)
    measure(row, cluster, L.vector(row, other, L.MEAN), reading, L.algebra_room(row, scratch))
    return reading[L.DISTANCE]


@helper
def _found(row: Pointer, first: int, end: int, members: Pointer, scratch: Pointer) -> bool:
    """Make a cluster of buffered records in the lightest slot, unless they surround an existing one."""
    newborn = at(members_of(row, scratch, L.slots_of(row) + 3), 3 * L.width_of(row))
    maximise(row, newborn, first, end, members, scratch)
    lightest = L.cluster_at(row, 0)
    for slot in range(L.slots_of(row)):
        cluster = L.cluster_at(row, slot)
        if cluster[L.WEIGHT] > 0 and _separation(row, newborn, cluster, scratch) < OVERLAP:
            return False
        if cluster[L.WEIGHT] < lightest[L.WEIGHT]:
            lightest = cluster
    copy(lightest, newborn, int(row[L.STRIDE]))
    _name(row, lightest)
    return True


@helper
def hold_stranger(row: Pointer, scratch: Pointer) -> None:
    """Set aside the record in `scratch`, which fits no cluster. Enough of them found a new one."""
    record = L.record_in(row, scratch)
    store(row, int(row[L.STRANGERS]), record)
    row[L.STRANGERS] += 1
    if row[L.STRANGERS] < STRANGERS_TO_FOUND:
        return
    row[L.STRANGERS] = 0.0
    for feature in range(L.width_of(row)):
        if L.feature_vector(row, L.IS_SETTLED)[feature]:
            tame(row, feature, 0, STRANGERS_TO_FOUND)
    members = members_of(row, scratch, 0)
    fill(members, 1.0, STRANGERS_TO_FOUND)
    if not _found(row, 0, STRANGERS_TO_FOUND, members, scratch):
        for place in range(STRANGERS_TO_FOUND):  # they are the tails of the clusters that exist
            observe(row, L.buffered(row, place), record)
            absorb(row, read(row, record, scratch), 1.0, scratch)


@helper
def _merge(row: Pointer, keeper: Pointer, other: Pointer, scratch: Pointer) -> None:
    """Stretch `keeper` over the other's centre, and give it the other's weight."""
    _separation(row, keeper, other, scratch)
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
    least = DEATH_SHARE * total_weight(row)
    for slot in range(L.slots_of(row)):
        cluster = L.cluster_at(row, slot)
        if cluster[L.WEIGHT] < least:
            cluster[L.WEIGHT] = 0.0
        for other_slot in range(L.slots_of(row)):
            other = L.cluster_at(row, other_slot)
            if (
                other_slot != slot
                and 0 < other[L.WEIGHT] <= cluster[L.WEIGHT]
                and _separation(row, cluster, other, scratch) < OVERLAP
                and _separation(row, other, cluster, scratch) < OVERLAP
            ):
                _merge(row, cluster, other, scratch)
