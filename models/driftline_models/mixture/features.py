"""What a stream knows of each feature apart from its clusters.

A feature joins the model once it has settled, that is, shown enough values for a mean and a variance.
Until then its values wait in its column of the buffer, and the clusters see it as 0.
"""

import math

from driftline_models.lanes import Block, Lanes, Mask, Span, any_of, count_of, inline, load, only, where
from driftline_models.mixture import layout as L
from driftline_models.mixture.buffer import column_moments, tame
from driftline_models.mixture.compiled import compile_small, fill, helper
from driftline_models.mixture.gaussian import LEAST_DEVIATION, RESOLUTION, deviation_for

LARGEST = 1e36  # a value beyond this is no measurement, and counts as missing
VALUES_TO_SETTLE = 16


@inline
def observe(row: Block, values: Span, record: Span) -> int:
    """Write `values` to `record` as the clusters see them, and return how many of them count."""
    present = 0
    for b in range(row.blocks):
        value, is_settled = load(values, b, math.nan), L.features_of(row)[b].is_settled
        is_usable = abs(value) <= LARGEST
        record[b] = where(is_settled, where(is_usable, value, math.nan), 0.0)
        present += count_of(is_usable & is_settled)
    return present


@inline
def _note_step(feature: Block, change: Lanes, value: Lanes) -> None:
    """Keep the difference of two values if it is the feature's smallest yet."""
    is_smallest = (abs(change) < feature.step) | (feature.step == 0)
    only(feature, is_smallest & (abs(change) > RESOLUTION * abs(value) + LEAST_DEVIATION)).step = abs(change)


@helper
def settle(row: Block, b: int, weights: Span) -> None:
    """Bring a block's features into every cluster, if their columns hold enough values."""
    compile_small()
    is_ready = ~L.features_of(row)[b].is_settled & (L.features_of(row)[b].seen >= VALUES_TO_SETTLE)
    if not any_of(is_ready):
        return
    feature = only(L.features_of(row)[b], is_ready)
    tame(row, b, is_ready, 0)
    # Modes that take turns show no small step from one record to the next.
    for place in range(row.places):
        distance = L.buffer_at(row, place)[b]
        for earlier in range(place):
            _note_step(feature, distance - L.buffer_at(row, earlier)[b], feature.origin[0] + distance)
    feature.is_settled, feature.origin[1] = True, feature.origin[0]
    row.settled += count_of(is_ready)
    fill(weights, 1.0, row.places)
    _, mean, variance = column_moments(row, b, row.places, weights)
    for place in range(row.places if row.next_id else 0):
        only(L.buffer_at(row, place), is_ready)[b] = math.nan  # the values did not line up with the records
    for slot in range(row.slots):
        cluster = L.cluster_at(row, slot)
        moments = only(L.moments_of(cluster)[b], is_ready)
        moments.mean = mean
        moments.deviation = moments.unexplained = deviation_for(variance)
        # A covariance that rests on thousands of records would take as many to fit the newcomer in.
        cluster.support = min(cluster.support, VALUES_TO_SETTLE * L.tied_features(row))


@helper
def _hold(row: Block, b: int, is_waiting: Mask, value: Lanes) -> None:
    """Buffer values of features that have not settled. The origin is the median of the first three."""
    compile_small()
    feature = only(L.features_of(row)[b], is_waiting)
    first, second, is_third = feature.origin[0], feature.last, is_waiting & (feature.seen == 2)
    median = max(min(first, second), min(max(first, second), value))
    for place in range(row.places if any_of(is_third) else 0):
        held = L.buffer_at(row, place)
        only(held, is_third & ~math.isnan(held[b]))[b] = where(held[b] == 0, first, second) - median
    feature.origin[0] = where(feature.seen == 0, value, where(is_third, median, first))
    feature.seen = min(feature.seen + 1, VALUES_TO_SETTLE)
    place = 0 if row.next_id else row.learned
    while any_of(is_waiting) and place < row.places:
        is_free = is_waiting & math.isnan(L.buffer_at(row, place)[b])
        only(L.buffer_at(row, place), is_free)[b] = value - feature.origin[0]
        is_waiting, place = is_waiting & ~is_free, place + 1


@inline
def note_values(row: Block, values: Span, scratch: Block) -> None:
    """Track each feature's smallest step, and buffer the values of those that have not settled."""
    for b in range(row.blocks):
        feature, value = L.features_of(row)[b], load(values, b, math.nan)
        is_usable = abs(value) <= LARGEST
        _note_step(only(feature, is_usable & feature.is_settled), value - feature.last, value)
        if any_of(is_usable & ~feature.is_settled):
            _hold(row, b, is_usable & ~feature.is_settled, value)
            if row.next_id:
                settle(row, b, L.members_of(row, scratch, 0))
        only(feature, is_usable).last = value
