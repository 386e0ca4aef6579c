"""How a cluster learns one record, and how weights fade."""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, compile_small, helper
from driftline_models.mixture.gaussian import refresh, spread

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


@helper
def _elapsed(row: Pointer, time: float) -> float:
    """Move the clock and return by how much. Late records and lone wrong dates do not move it."""
    elapsed = time - row[L.CLOCK]
    if not math.isfinite(elapsed):
        return 0.0
    if abs(elapsed) > LEAP * row[L.HALF_LIFE]:
        row[L.STRAYS] += 1
        if row[L.STRAYS] < STRAYS_TO_CONFIRM:
            return 0.0
        row[L.CLOCK] = time
    row[L.STRAYS] = 0.0
    row[L.CLOCK] = max(row[L.CLOCK], time)
    return min(max(elapsed, 0.0), LEAP * row[L.HALF_LIFE])


@helper
def farthest_pull(row: Pointer) -> float:
    """However wild a record is, it pulls no harder than one at this squared distance."""
    return 100 + 10 * row[L.SETTLED]


@helper
def decay(row: Pointer, time: float, weight: float) -> None:
    """W ← W exp(−a Δt): eq. (6). With no half-life, the clock is the weight learned."""
    dealt = 0.0
    if row[L.HALF_LIFE]:
        keep = math.exp(-math.log(2) * _elapsed(row, time) / row[L.HALF_LIFE])
        # However short the half-life, enough weight must be left to hold a covariance together.
        keep = keep_support = max(keep, min(1.0, (L.tied_features(row) + 2) / (L.total_weight(row) + LEAST_WEIGHT)))
    elif row[L.IS_EXACT]:
        keep = 1 - weight / (EXACT_WEIGHT_MEMORY * row[L.SLOTS])
        keep_support = 1 - weight / (EXACT_MEMORY * row[L.SLOTS])
        dealt = EVEN_SHARE * (1 - keep) * L.total_weight(row) / row[L.SLOTS]
    else:
        keep = keep_support = 1 - weight / MEMORY
    for slot in range(L.slots_of(row)):
        cluster = L.cluster_at(row, slot)
        if cluster[L.WEIGHT] > 0:
            cluster[L.WEIGHT] = max(cluster[L.WEIGHT] * keep + dealt, LEAST_WEIGHT)
            cluster[L.SUPPORT] *= keep_support


@helper
def _follow(row: Pointer, cluster: Pointer, reading: Pointer, weight: float, share: float) -> None:
    """Move the mean at the cluster's own rate, and tune that rate.

    At the best rate, a residual is uncorrelated with those before it. Agreement means that the mean
    lags, and disagreement that it chases noise.
    """
    mean, velocity = L.vector(row, cluster, L.MEAN), L.vector(row, cluster, L.VELOCITY)
    bias, precision = L.vector(row, cluster, L.BIAS), L.vector(row, cluster, L.PRECISION)
    residual, innovation = L.residual_of(reading), L.innovation_of(row, reading)
    rate = cluster[L.RATE]
    gain = max(weight * rate, share)
    agreement, length = 0.0, 1e-9
    for i in range(L.width_of(row)):
        agreement += innovation[i] * precision[i] * bias[i]
        length += bias[i] * precision[i] * bias[i]
        bias[i] += weight * innovation[i] - gain * bias[i]
        velocity[i] += weight * rate * (VELOCITY_GAIN * rate * residual[i] - VELOCITY_FADE * velocity[i])
        mean[i] += gain * residual[i] + weight * velocity[i]
    step = RATE_STEP * (1 + YOUTH / (cluster[L.AGE] + 16))
    rate *= 1 + min(max(step * weight * agreement / math.sqrt(length), -0.5), 0.5)
    cluster[L.RATE] = min(max(rate, SLOWEST_RATE), FASTEST_RATE)


@helper
def absorb(row: Pointer, slot: int, weight: float, scratch: Pointer) -> None:
    """Teach a cluster the record in `scratch`: eqs. (3) and (7)."""
    compile_small()
    cluster, reading = L.cluster_at(row, slot), L.reading_at(row, scratch, slot)
    width, residual = L.width_of(row), L.residual_of(reading)
    if reading[L.DISTANCE] > farthest_pull(row):
        scale = math.sqrt(farthest_pull(row) / reading[L.DISTANCE])
        for i in range(2 * width):  # the innovations follow the residual
            residual[i] *= scale
    share = weight / (max(cluster[L.SUPPORT], 1.0) + weight)
    spread(row, cluster, L.record_in(row, scratch), reading, share, 1 - share, L.algebra_room(row, scratch))
    if row[L.HALF_LIFE]:
        mean = L.vector(row, cluster, L.MEAN)
        for i in range(width):
            mean[i] += share * residual[i]
    else:
        _follow(row, cluster, reading, weight, share)
    cluster[L.WEIGHT] += weight
    cluster[L.SUPPORT] += weight
    cluster[L.AGE] += weight
    refresh(row, cluster)
