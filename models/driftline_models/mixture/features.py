"""What a stream knows of each feature apart from its clusters, and its buffer of records.

A feature joins the model once it has settled, that is, shown enough values for a mean and a variance.
Until then its values wait in its column of the buffer, and the clusters see it as 0.
"""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, compile_small, helper
from driftline_models.mixture.gaussian import RESOLUTION, refresh

LARGEST = 1e60  # a value beyond this is no measurement, and counts as missing
VALUES_TO_SETTLE = 16


@helper
def observe(row: Pointer, values: Pointer, record: Pointer) -> int:
    """Write `values` to `record` as the clusters see them, and return how many of them count."""
    is_settled = L.feature_vector(row, L.IS_SETTLED)
    present = 0
    for i in range(L.width_of(row)):
        is_usable = abs(values[i]) <= LARGEST
        record[i] = 0.0 if not is_settled[i] else values[i] if is_usable else math.nan
        present += is_usable and is_settled[i] != 0
    return present


@helper
def store(row: Pointer, place: int, record: Pointer) -> None:
    compile_small()
    target, is_settled = L.buffered(row, place), L.feature_vector(row, L.IS_SETTLED)
    for i in range(L.width_of(row)):
        if is_settled[i]:
            target[i] = record[i]


@helper
def tame(row: Pointer, feature: int, first: int) -> None:
    """Pull in a buffered column's two most extreme values on each side, if they lie far from the rest."""
    compile_small()
    end = int(row[L.PLACES])
    low = low2 = low3 = math.inf
    high = high2 = high3 = -math.inf
    for place in range(first, end):
        value = L.buffered(row, place)[feature]
        if not math.isnan(value):
            low, low2, low3 = min(low, value), min(low2, max(low, value)), min(low3, max(low2, value))
            high, high2, high3 = max(high, value), max(high2, min(high, value)), max(high3, min(high2, value))
    if low3 <= high3:
        margin = 2 * (high3 - low3)
        for place in range(first, end):
            values = L.buffered(row, place)
            if not math.isnan(values[feature]):
                values[feature] = min(max(values[feature], low3 - margin), high3 + margin)


@helper
def column_moments(row: Pointer, feature: int, count: int, weights: Pointer) -> tuple[float, float, float]:
    """The weight, mean and variance of a settled feature among the first `count` buffered records."""
    compile_small()
    total = mean = squares = 0.0
    for place in range(count if L.feature_vector(row, L.IS_SETTLED)[feature] else 0):
        value = L.buffered(row, place)[feature]
        if weights[place] > 0 and not math.isnan(value):
            total += weights[place]
            residual = value - mean
            mean += residual * (weights[place] / total)
            squares += weights[place] * residual * (value - mean)
    return total, mean, max(squares / total, 0.0) if total else 0.0


@helper
def _note_step(row: Pointer, feature: int, value: float, other: float) -> bool:
    """Keep the difference of two values if it is the feature's smallest yet, and say if it was."""
    step, change = L.feature_vector(row, L.STEP), abs(value - other)
    is_smallest = (change < step[feature] or step[feature] == 0) and change > RESOLUTION * abs(value)
    if is_smallest:
        step[feature] = change
    return is_smallest


@helper
def settle(row: Pointer, feature: int, weights: Pointer) -> None:
    """Bring a feature into every cluster, if its column holds enough values."""
    compile_small()
    places = int(row[L.PLACES])
    count = 0
    for place in range(places):
        weights[place] = 1.0
        count += not math.isnan(L.buffered(row, place)[feature])
    if count < VALUES_TO_SETTLE:
        return
    tame(row, feature, 0)
    # Modes that take turns show no small step from one record to the next.
    for place in range(places):
        for earlier in range(place):
            _note_step(row, feature, L.buffered(row, place)[feature], L.buffered(row, earlier)[feature])
    L.feature_vector(row, L.IS_SETTLED)[feature] = 1.0
    row[L.SETTLED] += 1
    _, mean, variance = column_moments(row, feature, places, weights)
    for place in range(places if row[L.NEXT_ID] else 0):
        L.buffered(row, place)[feature] = math.nan  # the values did not line up with the records
    for slot in range(L.slots_of(row)):
        cluster = L.cluster_at(row, slot)
        L.vector(row, cluster, L.MEAN)[feature] = mean
        L.vector(row, cluster, L.VARIANCE)[feature] = variance
        L.vector(row, cluster, L.INNOVATION_VARIANCE)[feature] = variance
        # A covariance that rests on thousands of records would take as many to fit the newcomer in.
        cluster[L.SUPPORT] = min(cluster[L.SUPPORT], VALUES_TO_SETTLE * L.tied_features(row))
        refresh(row, cluster)


@helper
def note_values(row: Pointer, values: Pointer, room: Pointer) -> None:
    """Track each feature's smallest step, and buffer the values of those that have not settled."""
    compile_small()
    last, is_settled = L.feature_vector(row, L.LAST), L.feature_vector(row, L.IS_SETTLED)
    has_new_step = False
    for i in range(L.width_of(row)):
        value = values[i]
        if not abs(value) <= LARGEST:
            continue
        previous, last[i] = last[i], value
        if is_settled[i]:
            has_new_step |= _note_step(row, i, value, previous)
        elif row[L.NEXT_ID] == 0:
            L.buffered(row, int(row[L.LEARNED]))[i] = value
        else:
            place = 0
            while not math.isnan(L.buffered(row, place)[i]):
                place += 1
            L.buffered(row, place)[i] = value
            settle(row, i, room)
    if has_new_step:
        for slot in range(L.slots_of(row)):
            refresh(row, L.cluster_at(row, slot))
