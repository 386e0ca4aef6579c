"""How a cluster learns one record, and how weights fade."""

import math

from driftline_models.lanes import Block, Lanes, broadcast, inline, sum_of, where
from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import helper, keep_apart
from driftline_models.mixture.factor import bounded
from driftline_models.mixture.gaussian import LEAST_DEVIATION, spread

# With no half-life, weights and covariances fade by 1/e over this many records.
MEMORY = 4000.0
# A given number of clusters must cover every change, so they forget sooner. These are for each cluster.
EXACT_MEMORY = 1000.0
EXACT_WEIGHT_MEMORY = 300.0
EVEN_SHARE = 0.3  # of their faded weight is dealt out evenly, so that none starves while two overlap

SLOWEST_RATE = 1e-4
FASTEST_RATE = 0.3
RATE_STEP = 0.01  # how far one record moves the rate's logarithm, in a cluster past its youth
YOUTH = 600.0  # the age in records at which that step is still doubled
VELOCITY_GAIN = 0.4  # times the rate squared, as in an alpha-beta filter near critical damping
VELOCITY_FADE = 0.02  # times the rate

LEAP = 4.0  # half-lives; a time further than this from the clock needs confirming, and counts as this
STRAYS_TO_CONFIRM = 8
LEAST_WEIGHT = 1e-200
MOST_SUPPORT = 1e5  # records; a smaller share of one would be lost in rounding the covariance


@helper
def _elapsed(row: Block, time: float) -> float:
    """Move the clock and return by how much. Late records and lone wrong dates do not move it."""
    elapsed = time - row.clock
    if not math.isfinite(elapsed):
        return 0.0
    if abs(elapsed) > LEAP * row.half_life:
        row.strays += 1
        if row.strays < STRAYS_TO_CONFIRM:
            return 0.0
        row.clock = time
    row.strays = 0
    row.clock = max(row.clock, time)
    return min(max(elapsed, 0.0), LEAP * row.half_life)


@inline
def farthest_pull(row: Block) -> float:
    """However wild a record is, it pulls no harder than one at this squared distance."""
    return 100 + 10 * row.settled


@inline
def decay(row: Block, time: float, weight: float) -> None:
    """W ← W exp(−a Δt): eq. (6). With no half-life, the clock is the weight learned."""
    dealt = 0.0
    if row.half_life:
        keep = math.exp(-math.log(2) * _elapsed(row, time) / row.half_life)
        # However short the half-life, enough weight must be left to hold a covariance together.
        keep = keep_support = max(keep, min(1.0, (L.tied_features(row) + 2) / (row.weight + LEAST_WEIGHT)))
    elif row.is_exact:
        keep = 1 - weight / (EXACT_WEIGHT_MEMORY * row.slots)
        keep_support = 1 - weight / (EXACT_MEMORY * row.slots)
        dealt = EVEN_SHARE * (1 - keep) * row.weight / row.slots
    else:
        keep = keep_support = 1 - weight * (1 / MEMORY)
    for slot in range(row.slots):
        cluster = L.cluster_at(row, slot)
        if cluster.weight > 0:
            cluster.weight = max(cluster.weight * keep + dealt, LEAST_WEIGHT)
            cluster.support *= keep_support


@inline
def _storable(values: Lanes) -> Lanes:
    """What fades must not end as a denormal number, which is slow."""
    return where(abs(values) > LEAST_DEVIATION, bounded(values), 0.0)


@inline
def move_mean(row: Block, cluster: Block, reading: Block, share: float) -> None:
    for b in range(row.blocks):
        L.moments_of(cluster)[b].mean += share * L.vectors_of(row, reading)[0][b]


@inline
def _follow(row: Block, cluster: Block, reading: Block, weight: float, share: float) -> None:
    """Move the mean at the cluster's own rate, and tune that rate.

    At the best rate, a residual is uncorrelated with those before it. Agreement means that the mean
    lags, and disagreement that it chases noise.
    """
    residual, innovation, precision = L.vectors_of(row, reading)
    rate = cluster.rate
    gain = max(weight * rate, share)
    agreements = lengths = broadcast(0.0)
    for b in range(row.blocks):
        own = L.moments_of(cluster)[b]
        agreements += innovation[b] * precision[b] * own.bias
        lengths += own.bias * precision[b] * own.bias
        velocity = own.velocity + weight * rate * (VELOCITY_GAIN * rate * residual[b] - VELOCITY_FADE * own.velocity)
        own.bias, own.velocity = _storable(own.bias + weight * innovation[b] - gain * own.bias), _storable(velocity)
        own.mean = bounded(own.mean + (gain * residual[b] + weight * velocity))
    agreement, length = sum_of(agreements), sum_of(lengths) + 1e-9
    step = RATE_STEP * (1 + YOUTH / (cluster.age + 16))
    rate *= 1 + min(max(step * weight * agreement / math.sqrt(length), -0.5), 0.5)
    cluster.rate = min(max(rate, SLOWEST_RATE), FASTEST_RATE)


@helper
def absorb(row: Block, slot: int, weight: float, scratch: Block) -> None:
    """Teach a cluster the record in `scratch`: eqs. (3) and (7)."""
    keep_apart()
    cluster, reading = L.cluster_at(row, slot), L.reading_at(row, scratch, slot)
    if reading.distance > farthest_pull(row):
        scale, (residual, innovation, _) = math.sqrt(farthest_pull(row) / reading.distance), L.vectors_of(row, reading)
        for b in range(row.blocks):
            residual[b], innovation[b] = scale * residual[b], scale * innovation[b]
    share = weight / (max(cluster.support, 1.0) + weight)
    amount = max(share, weight * (1 / MOST_SUPPORT))
    spread(row, cluster, L.record_in(scratch), reading, amount, 1 - amount, scratch)
    if row.half_life:
        move_mean(row, cluster, reading, share)
    else:
        _follow(row, cluster, reading, weight, share)
    cluster.weight += weight
    cluster.support += weight
    cluster.age += weight
