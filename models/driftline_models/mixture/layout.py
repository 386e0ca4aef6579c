"""Where things are in a stream's state, which is one row of float64 that describes itself.

    row     = header, feature vectors, `SLOTS` clusters, a buffer of `PLACES` records
    cluster = header, cluster vectors, the factor

The functions that find things take an array or a pointer, and return a pointer.
"""

import math

import numpy as np

from driftline_models.mixture.compiled import Pointer, at, helper

FREE_SLOTS = 4  # clusters that a stream can hold when their number is not given
MAX_CLUSTERS = 64
FULL_WIDTH = 48  # up to here, every pair of features has a covariance
WIDE_BLOCK = 8  # beyond it, only the pairs within each run of this many features
STRANGER_PLACES = 8  # records that found a cluster; they wait at the buffer's end

# The row's header. First, what never changes:
WIDTH = 0
BLOCK = 1  # features per diagonal block of the covariance
SLOTS = 2
STRIDE = 3  # length of a cluster
PLACES = 4  # records in the buffer
IS_EXACT = 5  # the number of clusters was given
HALF_LIFE = 6  # seconds; 0 if each cluster finds its own rate
# Then what does:
LEARNED = 7  # records learned
NEXT_ID = 8  # 0 during warm-up
CLOCK = 9
STRAYS = 10  # consecutive times far from the clock
STRANGERS = 11  # buffered records that fit no cluster
CREDIT = 12  # learning weight gathered towards the next buffered record
SAMPLED = 13  # records towards the next review; negative while resting
PATIENCE = 14  # the length of the last rest
FORESIGHT = 15  # the sampled records' log-likelihood before they were learned
UNDER_REVIEW = 16  # id of the cluster being sampled
LOOKS = 17  # consecutive reviews that found parts in it
WAITED = 18  # records of other clusters meanwhile
STRANGER_CREDIT = 19  # as CREDIT, for records that fit no cluster
SETTLED = 20  # features that the clusters model; limits go by this, so that an empty column changes nothing
ROW_HEADER = 21

# Feature vectors.
LAST = 0  # the latest value
STEP = 1  # the smallest change seen, or 0
IS_SETTLED = 2  # enough values have been seen for the clusters to model the feature
FEATURE_VECTORS = 3

# A cluster's header.
WEIGHT = 0  # decayed count of records; 0 marks an empty slot
ID = 1
AGE = 2  # records learned, not decayed
SUPPORT = 3  # records that the covariance rests on
RATE = 4  # the part of a residual by which the mean moves, when that is found
LOG_DETERMINANT = 5
CLUSTER_HEADER = 6

# Cluster vectors. The factor follows them; `gaussian` explains it.
MEAN = 0
VARIANCE = 1
VELOCITY = 2  # movement of the mean per record of this cluster
BIAS = 3  # fading sum of innovations
INNOVATION_VARIANCE = 4
PRECISION = 5  # 1 / floored innovation variance; 0 for a feature that has not settled
FACTOR = 6

# Scratch space holds a reading of the record for each slot, then the record, then spare room.
DISTANCE = 0  # squared Mahalanobis distance over the features present
LOG_DENSITY = 1  # log of weight times density, up to a constant
POSTERIOR = 2
PRESENT = 3  # in the first reading: features that count towards the distances
BEST = 4  # in the first reading: the likeliest slot
READING_HEADER = 5


@helper
def warm_up(clusters: int) -> int:
    """The records that classical EM starts a stream on."""
    return max(32, 16 * clusters)


def new_row(width: int, clusters: int | None = None, half_life: float | None = None) -> np.ndarray:
    """The state of a stream that has seen nothing. `half_life` is in the clock's unit."""
    if clusters is not None and not 1 <= clusters <= MAX_CLUSTERS:
        raise ValueError(f"clusters is {clusters!r}; give 1 to {MAX_CLUSTERS}, or none to have them found.")
    if half_life is not None and not half_life > 0:
        raise ValueError(f"half_life is {half_life!r}; give a positive number, or none to have it found.")
    block = max(width, 1) if width <= FULL_WIDTH else WIDE_BLOCK
    slots = clusters or FREE_SLOTS
    stride = CLUSTER_HEADER + FACTOR * width + math.ceil(width / block) * math.comb(block, 2)
    places = 48 * clusters if clusters and not half_life else warm_up(clusters or 1)
    row = np.zeros(ROW_HEADER + (FEATURE_VECTORS + places) * width + slots * stride)
    row[:LEARNED] = width, block, slots, stride, places, clusters is not None, half_life or 0
    row[len(row) - places * width :] = np.nan
    return row


def new_scratch(row: np.ndarray) -> np.ndarray:
    """Working memory for rows of this shape. It carries a record from `assign` to `learn`."""
    width, block, slots, stride, places = row[:IS_EXACT].astype(int).tolist()
    readings = slots * (READING_HEADER + 2 * width)
    return np.zeros(readings + 4 * width + block * (block + 1) + slots * stride + (slots + 3) * places)


@helper
def width_of(row: Pointer) -> int:
    return int(row[WIDTH])


@helper
def slots_of(row: Pointer) -> int:
    return int(row[SLOTS])


@helper
def tied_features(row: Pointer) -> float:
    """The most features that one block of the covariance ties together."""
    return min(row[SETTLED], row[BLOCK])


@helper
def feature_vector(row: Pointer, which: int) -> Pointer:
    return at(row, ROW_HEADER + which * width_of(row))


@helper
def cluster_at(row: Pointer, slot: int) -> Pointer:
    return at(row, ROW_HEADER + FEATURE_VECTORS * width_of(row) + slot * int(row[STRIDE]))


@helper
def total_weight(row: Pointer) -> float:
    total = 0.0
    for slot in range(slots_of(row)):
        total += cluster_at(row, slot)[WEIGHT]
    return total


@helper
def vector(row: Pointer, cluster: Pointer, which: int) -> Pointer:
    return at(cluster, CLUSTER_HEADER + which * width_of(row))


@helper
def buffered(row: Pointer, place: int) -> Pointer:
    return at(cluster_at(row, slots_of(row)), place * width_of(row))


@helper
def reading_at(row: Pointer, scratch: Pointer, slot: int) -> Pointer:
    return at(scratch, slot * (READING_HEADER + 2 * width_of(row)))


@helper
def residual_of(reading: Pointer) -> Pointer:
    """The record less the cluster's mean. A missing value stands at its conditional mean."""
    return at(reading, READING_HEADER)


@helper
def innovation_of(row: Pointer, reading: Pointer) -> Pointer:
    return at(reading, READING_HEADER + width_of(row))


@helper
def record_in(row: Pointer, scratch: Pointer) -> Pointer:
    return reading_at(row, scratch, slots_of(row))


@helper
def algebra_room(row: Pointer, scratch: Pointer) -> Pointer:
    """Room for `BLOCK` + 1 vectors of `BLOCK` values."""
    return at(record_in(row, scratch), width_of(row))


@helper
def feature_room(row: Pointer, scratch: Pointer) -> Pointer:
    """Room for three vectors of `WIDTH` values."""
    return at(algebra_room(row, scratch), int(row[BLOCK] * (row[BLOCK] + 1)))


@helper
def cluster_room(row: Pointer, scratch: Pointer) -> Pointer:
    """Room for `SLOTS` clusters."""
    return at(feature_room(row, scratch), 3 * width_of(row))


@helper
def members_of(row: Pointer, scratch: Pointer, slot: int) -> Pointer:
    """How far each buffered record belongs to a slot. Three spare lists follow the last slot's."""
    return at(cluster_room(row, scratch), int(row[SLOTS] * row[STRIDE] + slot * row[PLACES]))
