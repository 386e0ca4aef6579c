"""Fitting clusters afresh to buffered records: at the end of the warm-up, and now and then after it.

Learning record by record cannot leave a poor local optimum, or see that one cluster covers two modes.
"""

import math

from driftline_models.lanes import Block
from driftline_models.mixture import layout as L
from driftline_models.mixture.buffer import first_stranger, store
from driftline_models.mixture.compiled import compile_small, helper
from driftline_models.mixture.em import fit, maximise
from driftline_models.mixture.features import settle
from driftline_models.mixture.lifecycle import christen, lightest, separation
from driftline_models.mixture.partition import partition

CLEAR_AT_ONCE = 2.0  # the clearness of a gap that needs no second look
LOOKS_TO_SPLIT = 2
SAMPLE_EVERY = 4  # records; neighbours in time are too alike
LONGEST_REST = 16  # buffers' worth of records between two reviews
LONGEST_WAIT = 2000  # records of other clusters, after which a review is given up
OVERFIT = 1.25  # log-likelihood per parameter that a fresh fit must gain; Akaike's 1, and a margin


@helper
def warm_up_length(row: Block) -> int:
    return L.warm_up(row.slots if row.is_exact else 1)


@helper
def start(row: Block, scratch: Block) -> None:
    """End the warm-up: classical EM on the buffered records."""
    compile_small()
    for b in range(row.blocks):
        settle(row, b, L.members_of(row, scratch, 0))
    count = warm_up_length(row)
    parts = partition(row, count, 0.0 if row.is_exact else CLEAR_AT_ONCE, scratch)
    clusters = row.slots if row.is_exact else parts
    fit(row, count, clusters, scratch)
    for slot in range(clusters):
        christen(row, L.cluster_at(row, slot))


@helper
def _rest(row: Block, has_news: bool, records: int) -> None:
    """Put off the next review: briefly after one that found something, else twice as long as before."""
    row.patience = 1 if has_news else min(2 * row.patience + 1, LONGEST_REST)
    row.sampled, row.foresight, row.waited = -row.patience * records, 0.0, 0


@helper
def _inherit(row: Block, kept: Block, scratch: Block) -> None:
    """Give each fresh cluster the id, age and velocity of a kept one, the closest pair first."""
    compile_small()
    slots = row.slots
    for slot in range(slots):
        L.cluster_at(row, slot).id = -1
    for _ in range(slots):
        heir, old, least = kept, kept, math.inf
        for slot in range(slots):
            for kept_slot in range(slots):
                fresh, other = L.cluster_at(row, slot), L.following(row, kept, kept_slot)
                if fresh.id < 0 <= other.id:
                    gap = separation(row, fresh, other, scratch)
                    if gap < least:
                        heir, old, least = fresh, other, gap
        heir.id, heir.age, old.id = old.id, old.age, -1
        for b in range(row.blocks):
            L.moments_of(heir)[b].velocity = L.moments_of(old)[b].velocity


@helper
def sample_for_refit(row: Block, log_density: float, scratch: Block) -> None:
    """With a given number of clusters: buffer the record, and adopt a fresh fit if it is clearly better."""
    compile_small()
    places, slots = row.places, row.slots
    if row.sampled >= 0:
        store(row, row.sampled, L.record_in(scratch), L.cluster_at(row, scratch.best))
        row.foresight += log_density
    row.sampled += 1
    if row.sampled < places:
        return
    kept = L.spare_cluster(row, scratch)
    L.copy_clusters(row, kept, L.cluster_at(row, 0), slots)
    partition(row, places, 0.0, scratch)
    parameters = slots * (1 + row.settled * (L.tied_features(row) + 3) / 2)
    is_better = fit(row, places, slots, scratch) > row.foresight + OVERFIT * parameters
    if is_better:
        _inherit(row, kept, scratch)
    else:
        L.copy_clusters(row, L.cluster_at(row, 0), kept, slots)
    _rest(row, is_better, places)


@helper
def sample_for_split(row: Block, slot: int, scratch: Block) -> None:
    """Buffer records of one cluster, and split it if they fall into clear parts twice running."""
    compile_small()
    cluster, count = L.cluster_at(row, slot), first_stranger(row)
    if row.sampled <= 0 and not row.looks:
        row.under_review = cluster.id  # so clusters are reviewed as often as they are used
    if cluster.id != row.under_review:
        row.waited += 1
        if row.waited > LONGEST_WAIT:
            row.looks = 0
            _rest(row, False, 0)
        return
    sampled = row.sampled
    if sampled >= 0 and sampled % SAMPLE_EVERY == 0:
        store(row, sampled // SAMPLE_EVERY, L.record_in(scratch), cluster)
    row.sampled += 1
    if row.sampled < count * SAMPLE_EVERY:
        return
    parts = partition(row, count, 1.0, scratch)
    row.looks = row.looks + 1 if parts > 1 else 0
    _rest(row, parts > 1, 0 if parts > 1 else count * SAMPLE_EVERY)
    if row.looks < LOOKS_TO_SPLIT:
        return
    row.looks = 0
    empty = 0
    for other in range(row.slots):
        empty += L.cluster_at(row, other).weight == 0
    if not empty:
        return
    parent = L.spare_cluster(row, scratch)
    L.copy_clusters(row, parent, cluster, 1)
    for part in range(min(parts, empty + 1)):
        child = lightest(row) if part else cluster
        L.copy_clusters(row, child, parent, 1)
        maximise(row, child, count, L.members_of(row, scratch, part), 0.0, scratch)
        child.age *= parent.age / count
        child.weight *= parent.weight / count
        christen(row, child)
