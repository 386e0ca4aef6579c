"""Classical EM on the records in a stream's buffer."""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, at, compile_small, fill, helper
from driftline_models.mixture.features import column_moments, observe
from driftline_models.mixture.gaussian import measure, refresh, spread

FIRST_RATE = 0.12  # high, since a rate that is too high is soon corrected, but a cluster left behind is lost
RECORDS_PER_FEATURE = 6  # a covariance that rests on fewer is shrunk towards its diagonal
POOLED_RECORDS = 16.0  # the weight of the clusters' common variances in each one's covariance
TOLERANCE = 1e-3  # the gain in log-likelihood per record at which EM stops
MAX_ITERATIONS = 50


@helper
def read(row: Pointer, scratch: Pointer) -> int:
    """Measure the record in `scratch` against every cluster, and return the likeliest slot: eq. (2)."""
    compile_small()
    best, highest = 0, -math.inf
    for slot in range(L.slots_of(row)):
        cluster, reading = L.cluster_at(row, slot), L.reading_at(row, scratch, slot)
        if cluster[L.WEIGHT] > 0:
            measure(row, cluster, L.record_in(row, scratch), reading, L.algebra_room(row, scratch))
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
def log_density(row: Pointer, scratch: Pointer, best: int) -> float:
    """The whole mixture's log-density at the record just read."""
    reading = L.reading_at(row, scratch, best)
    return reading[L.LOG_DENSITY] - math.log(reading[L.POSTERIOR] * L.total_weight(row))


@helper
def maximise(row: Pointer, cluster: Pointer, count: int, members: Pointer, pooling: float, scratch: Pointer) -> None:
    """The M step: make `cluster` the Gaussian of its members among the first `count` buffered records.

    The variances in `feature_room` count as `pooling` more records. A feature that the members lack
    keeps its mean and variance.
    """
    compile_small()
    width, size = L.width_of(row), 1e-9
    for place in range(count):
        size += members[place]
    cluster[L.WEIGHT], cluster[L.AGE], cluster[L.SUPPORT], cluster[L.RATE] = size, size, size, FIRST_RATE
    mean, variance = L.vector(row, cluster, L.MEAN), L.vector(row, cluster, L.VARIANCE)
    fill(at(variance, width), 0.0, int(row[L.STRIDE]) - L.CLUSTER_HEADER - 2 * width)
    # Start from a diagonal, as if it rested on `support` records, and add the members one by one.
    support = max(RECORDS_PER_FEATURE * L.tied_features(row) - size, 1e-6) + pooling
    for i in range(width):
        seen, centre, scatter = column_moments(row, i, count, members)
        if seen > 2:
            mean[i], variance[i] = centre, scatter
        if pooling:
            variance[i] += (L.feature_room(row, scratch)[i] - variance[i]) * pooling / support
        L.vector(row, cluster, L.INNOVATION_VARIANCE)[i] = variance[i]
    record, reading = L.record_in(row, scratch), L.reading_at(row, scratch, 0)
    room = L.algebra_room(row, scratch)
    refresh(row, cluster)
    for place in range(count):
        weight = members[place]
        if weight > 1e-6:
            observe(row, L.buffered(row, place), record)
            measure(row, cluster, record, reading, room)
            spread(row, cluster, record, reading, weight / support, support / (support + weight), room)
            support += weight
            refresh(row, cluster)


@helper
def fit(row: Pointer, count: int, clusters: int, scratch: Pointer) -> float:
    """Run EM from the members listed for the first `clusters` slots, and return the log-likelihood."""
    compile_small()
    # A given number of clusters may overlap. Then EM on so few records goes astray without pooling.
    pooling = POOLED_RECORDS if row[L.IS_EXACT] and not row[L.HALF_LIFE] else 0.0
    pooled, likelihood = L.feature_room(row, scratch), -math.inf
    for _ in range(MAX_ITERATIONS):
        for i in range(L.width_of(row) if pooling else 0):
            total = squares = 0.0
            for slot in range(clusters):
                seen, _, scatter = column_moments(row, i, count, L.members_of(row, scratch, slot))
                total, squares = total + seen, squares + seen * scatter
            pooled[i] = squares / total if squares else L.vector(row, L.cluster_at(row, 0), L.VARIANCE)[i]
        for slot in range(clusters):
            maximise(row, L.cluster_at(row, slot), count, L.members_of(row, scratch, slot), pooling, scratch)
        previous, likelihood = likelihood, 0.0
        for place in range(count):
            observe(row, L.buffered(row, place), L.record_in(row, scratch))
            likelihood += log_density(row, scratch, read(row, scratch))
            for slot in range(clusters):
                L.members_of(row, scratch, slot)[place] = L.reading_at(row, scratch, slot)[L.POSTERIOR]
        if clusters == 1 or likelihood - previous < TOLERANCE * count:
            break
    return likelihood
