"""How a cluster learns one record, and how weights fade."""

import math

from driftline_models.mixture import layout as L
from driftline_models.mixture.compiled import Pointer, accessor, helper
from driftline_models.mixture.gaussian import refresh, spread

MEMORY = 4000.0  # records over which weights and covariances fade by 1/e when no half-life is given
EXACT_MEMORY = 200.0  # the same for each of a given number of clusters, which must follow every change
SLOWEST_RATE = 1e-4
FASTEST_RATE = 0.2
RATE_STEP = 0.02
LEAP = 4.0  # half-lives; a time further than this from the clock needs confirming
STRAYS_TO_CONFIRM = 3
LEAST_WEIGHT = 1e-200


@accessor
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
    return max(elapsed, 0.0)


@accessor
def total_weight(row: Pointer) -> float:
    total = 0.0
    for slot in range(L.slots_of(row)):
        total += L.cluster_at(row, slot)[L.WEIGHT]
    return total


@helper
def decay(row: Pointer, time: float, weight: float) -> None:
    """W ← W exp(−a Δt): Nissenbaum, eq. (6). With no half-life, the clock is the weight learned."""
    if row[L.HALF_LIFE]:
        keep = math.exp(-math.log(2) * _elapsed(row, time) / row[L.HALF_LIFE])
        # After a long gap, enough weight must be left to hold a covariance together.
        keep = max(keep, min(1.0, (row[L.BLOCK] + 2) / max(total_weight(row), LEAST_WEIGHT)))
    else:
        keep = 1 - weight / (EXACT_MEMORY * row[L.SLOTS] if row[L.IS_EXACT] else MEMORY)
    for slot in range(L.slots_of(row)):
        cluster = L.cluster_at(row, slot)
        if cluster[L.WEIGHT] > 0:
            cluster[L.WEIGHT] = max(cluster[L.WEIGHT] * keep, LEAST_WEIGHT)
            cluster[L.SUPPORT] *= keep


@accessor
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
        velocity[i] += weight * rate * (0.25 * rate * residual[i] - 0.05 * velocity[i])
        mean[i] += gain * residual[i] + weight * velocity[i]
    rate *= 1 + RATE_STEP * weight * agreement / math.sqrt(length)
    cluster[L.RATE] = min(max(rate, SLOWEST_RATE), FASTEST_RATE)


@helper
def absorb(row: Pointer, slot: int, weight: float, scratch: Pointer) -> None:
    """Teach a cluster the record in `scratch`: Nissenbaum, eqs. (3) and (7)."""
    cluster, reading = L.cluster_at(row, slot), L.reading_at(row, scratch, slot)
    width, residual = L.width_of(row), L.residual_of(reading)
    # However wild a record is, it pulls no harder than one about ten standard deviations out.
    limit = 100.0 + 10 * width
    if reading[L.DISTANCE] > limit:
        scale = math.sqrt(limit / reading[L.DISTANCE])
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
