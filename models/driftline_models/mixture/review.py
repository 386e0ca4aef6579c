"""Fitting clusters afresh to buffered records: at the end of the warm-up, and now and then after it.

Learning record by record cannot leave a poor local optimum, or see that one cluster covers two modes.
"""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, at, compile_small, copy, helper
from driftline_models.mixture.em import fit, maximise
from driftline_models.mixture.features import settle, store
from driftline_models.mixture.lifecycle import christen, lightest, separation
from driftline_models.mixture.partition import partition

CLEAR_AT_ONCE = 2.0  # the clearness of a gap that needs no second look
LOOKS_TO_SPLIT = 2
SAMPLE_EVERY = 4  # records; neighbours in time are too alike
LONGEST_REST = 16  # buffers' worth of records between two reviews
LONGEST_WAIT = 2000  # records of other clusters, after which a review is given up
OVERFIT = 1.25  # log-likelihood per parameter that a fresh fit must gain; Akaike's 1, and a margin


@helper
def warm_up_length(row: Pointer) -> int:
    return L.warm_up(L.slots_of(row) if row[L.IS_EXACT] else 1)


@helper
def start(row: Pointer, scratch: Pointer) -> None:
    """End the warm-up: classical EM on the buffered records."""
    compile_small()
    for feature in range(L.width_of(row)):
        settle(row, feature, L.members_of(row, scratch, 0))
    count = warm_up_length(row)
    parts = partition(row, count, 0.0 if row[L.IS_EXACT] else CLEAR_AT_ONCE, scratch)
    clusters = L.slots_of(row) if row[L.IS_EXACT] else parts
    fit(row, count, clusters, scratch)
    for slot in range(clusters):
        christen(row, L.cluster_at(row, slot))


@helper
def _rest(row: Pointer, has_news: bool, records: int) -> None:
    """Put off the next review: briefly after one that found something, else twice as long as before."""
    row[L.PATIENCE] = 1.0 if has_news else min(2 * row[L.PATIENCE] + 1, LONGEST_REST)
    row[L.SAMPLED], row[L.FORESIGHT], row[L.WAITED] = -row[L.PATIENCE] * records, 0.0, 0.0


@helper
def _inherit(row: Pointer, kept: Pointer, scratch: Pointer) -> None:
    """Give each fresh cluster the id, age and velocity of a kept one, the closest pair first."""
    compile_small()
    slots = L.slots_of(row)
    for slot in range(slots):
        L.cluster_at(row, slot)[L.ID] = -1.0
    for _ in range(slots):
        heir, old, least = kept, kept, math.inf
        for slot in range(slots):
            for kept_slot in range(slots):
                fresh, other = L.cluster_at(row, slot), at(kept, kept_slot * int(row[L.STRIDE]))
                if fresh[L.ID] < 0 <= other[L.ID]:
                    gap = separation(row, fresh, other, scratch)
                    if gap < least:
                        heir, old, least = fresh, other, gap
        heir[L.ID], heir[L.AGE], old[L.ID] = old[L.ID], old[L.AGE], -1.0
        copy(L.vector(row, heir, L.VELOCITY), L.vector(row, old, L.VELOCITY), L.width_of(row))


@helper
def sample_for_refit(row: Pointer, log_density: float, scratch: Pointer) -> None:
    """With a given number of clusters: buffer the record, and adopt a fresh fit if it is clearly better."""
    compile_small()
    places, slots, stride = int(row[L.PLACES]), L.slots_of(row), int(row[L.STRIDE])
    if row[L.SAMPLED] >= 0:
        store(row, int(row[L.SAMPLED]), L.record_in(row, scratch))
        row[L.FORESIGHT] += log_density
    row[L.SAMPLED] += 1
    if row[L.SAMPLED] < places:
        return
    kept = L.cluster_room(row, scratch)
    copy(kept, L.cluster_at(row, 0), slots * stride)
    partition(row, places, 0.0, scratch)
    parameters = slots * (1 + row[L.SETTLED] * (L.tied_features(row) + 3) / 2)
    is_better = fit(row, places, slots, scratch) > row[L.FORESIGHT] + OVERFIT * parameters
    if is_better:
        _inherit(row, kept, scratch)
    else:
        copy(L.cluster_at(row, 0), kept, slots * stride)
    _rest(row, is_better, places)


@helper
def sample_for_split(row: Pointer, slot: int, scratch: Pointer) -> None:
    """Buffer records of one cluster, and split it if they fall into clear parts twice running."""
    compile_small()
    cluster, count = L.cluster_at(row, slot), int(row[L.PLACES]) - L.STRANGER_PLACES
    if row[L.SAMPLED] <= 0 and not row[L.LOOKS]:
        row[L.UNDER_REVIEW] = cluster[L.ID]  # so clusters are reviewed as often as they are used
    if cluster[L.ID] != row[L.UNDER_REVIEW]:
        row[L.WAITED] += 1
        if row[L.WAITED] > LONGEST_WAIT:
            row[L.LOOKS] = 0.0
            _rest(row, False, 0)
        return
    sampled = int(row[L.SAMPLED])
    if sampled >= 0 and sampled % SAMPLE_EVERY == 0:
        store(row, sampled // SAMPLE_EVERY, L.record_in(row, scratch))
    row[L.SAMPLED] += 1
    if row[L.SAMPLED] < count * SAMPLE_EVERY:
        return
    parts = partition(row, count, 1.0, scratch)
    row[L.LOOKS] = row[L.LOOKS] + 1 if parts > 1 else 0.0
    _rest(row, parts > 1, 0 if parts > 1 else count * SAMPLE_EVERY)
    if row[L.LOOKS] < LOOKS_TO_SPLIT:
        return
    row[L.LOOKS] = 0.0
    empty = 0
    for other in range(L.slots_of(row)):
        empty += L.cluster_at(row, other)[L.WEIGHT] == 0
    if not empty:
        return
    parent, stride = L.cluster_room(row, scratch), int(row[L.STRIDE])
    copy(parent, cluster, stride)
    for part in range(min(parts, empty + 1)):
        child = lightest(row) if part else cluster
        copy(child, parent, stride)
        maximise(row, child, count, L.members_of(row, scratch, part), 0.0, scratch)
        child[L.AGE] *= parent[L.AGE] / count
        child[L.WEIGHT] *= parent[L.WEIGHT] / count
        christen(row, child)
