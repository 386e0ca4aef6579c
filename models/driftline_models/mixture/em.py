"""Classical EM on the records in a stream's buffer."""

import math

from driftline_models.lanes import Block, Span, broadcast, only, where
from driftline_models.mixture import layout as L
from driftline_models.mixture.buffer import column_moments, fetch
from driftline_models.mixture.compiled import compile_small, fill, helper, keep_apart
from driftline_models.mixture.factor import size_of
from driftline_models.mixture.gaussian import deviation_for, measure, spread

FIRST_RATE = 0.12  # high, since a rate that is too high is soon corrected, but a cluster left behind is lost
RECORDS_PER_FEATURE = 6  # a covariance that rests on fewer is shrunk towards its diagonal
POOLED_RECORDS = 16.0  # the weight of the clusters' common variances in each one's covariance
TOLERANCE = 1e-3  # the gain in log-likelihood per record at which EM stops
MAX_ITERATIONS = 50


@helper
def read(row: Block, scratch: Block) -> int:
    """Measure the record in `scratch` against every cluster, and return the likeliest slot: eq. (2)."""
    keep_apart()
    best, highest = 0, -math.inf
    for slot in range(row.slots):
        cluster, reading = L.cluster_at(row, slot), L.reading_at(row, scratch, slot)
        if cluster.weight > 0:
            measure(row, cluster, L.record_in(scratch), reading, scratch)
        else:
            reading.distance, reading.log_density = math.inf, -math.inf
        if reading.log_density > highest:
            best, highest = slot, reading.log_density
    total = 0.0
    for slot in range(row.slots):
        reading = L.reading_at(row, scratch, slot)
        lead = highest - reading.log_density
        reading.posterior = 1.0 if slot == best else math.exp(-lead) if lead < 30 else 0.0
        total += reading.posterior
    for slot in range(row.slots if total > 1 else 0):
        L.reading_at(row, scratch, slot).posterior /= total
    return best


@helper
def log_density(row: Block, scratch: Block, best: int) -> float:
    """The whole mixture's log-density at the record just read."""
    reading = L.reading_at(row, scratch, best)
    return reading.log_density - math.log(reading.posterior * L.total_weight(row))


@helper
def maximise(row: Block, cluster: Block, count: int, members: Span, pooling: float, scratch: Block) -> None:
    """The M step: make `cluster` the Gaussian of its members among the first `count` buffered records.

    The variances in the first spare vector count as `pooling` more records. A feature that the members lack
    keeps its mean and variance.
    """
    compile_small()
    size = 1e-9
    for place in range(count):
        size += members[place]
    cluster.weight, cluster.age, cluster.support, cluster.rate = size, size, size, FIRST_RATE
    fill(L.factor_of(row, cluster, 0), 0.0, row.blocks // row.group * size_of(row.group))
    # Start from a diagonal, as if it rested on `support` records, and add the members one by one.
    support = max(RECORDS_PER_FEATURE * L.tied_features(row) - size, 1e-6) + pooling
    for b in range(row.blocks):
        moments = L.moments_of(cluster)[b]
        seen, centre, scatter = column_moments(row, b, count, members)
        variance = where(seen > 2, scatter, moments.deviation**2)
        if pooling:
            variance += (L.spare_vector(row, scratch, 0)[b] - variance) * (pooling / support)
        only(moments, seen > 2).mean = centre
        moments.deviation = moments.unexplained = deviation_for(variance)
        moments.velocity = moments.bias = 0.0
    record, reading = L.record_in(scratch), L.reading_at(row, scratch, 0)
    for place in range(count):
        weight = members[place]
        if weight > 1e-6:
            fetch(row, place, record)
            measure(row, cluster, record, reading, scratch)
            spread(row, cluster, record, reading, weight / support, support / (support + weight), scratch)
            support += weight


@helper
def fit(row: Block, count: int, clusters: int, scratch: Block) -> float:
    """Run EM from the members listed for the first `clusters` slots, and return the log-likelihood."""
    compile_small()
    # A given number of clusters may overlap. Then EM on so few records goes astray without pooling.
    pooling = POOLED_RECORDS if row.is_exact and not row.half_life else 0.0
    pooled, likelihood = L.spare_vector(row, scratch, 0), -math.inf
    for _ in range(MAX_ITERATIONS):
        for b in range(row.blocks if pooling else 0):
            total = squares = broadcast(0.0)
            for slot in range(clusters):
                seen, _, scatter = column_moments(row, b, count, L.members_of(row, scratch, slot))
                total, squares = total + seen, squares + seen * scatter
            pooled[b] = where(squares > 0, squares / total, L.moments_of(L.cluster_at(row, 0))[b].deviation ** 2)
        for slot in range(clusters):
            maximise(row, L.cluster_at(row, slot), count, L.members_of(row, scratch, slot), pooling, scratch)
        previous, likelihood = likelihood, 0.0
        for place in range(count):
            fetch(row, place, L.record_in(scratch))
            likelihood += log_density(row, scratch, read(row, scratch))
            for slot in range(clusters):
                L.members_of(row, scratch, slot)[place] = L.reading_at(row, scratch, slot).posterior
        if clusters == 1 or likelihood - previous < TOLERANCE * count:
            break
    return likelihood
