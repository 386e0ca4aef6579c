"""Where things are in a stream's state, which is one row that describes itself, and in the scratch space.

    row     = ROW, a FEATURE for each block of features, `slots` clusters, a buffer of `places` records
    cluster = CLUSTER, MOMENTS for each block, a factor for each group of blocks
    scratch = SCRATCH, the record, a reading for each slot, spare room
    reading = READING, three vectors

Python holds a row or a scratch space as an array of float64, for its alignment. Compiled code knows each of the four
by its first record. A vector is a span with lanes for each block. Spreads are kept as standard deviations, since
their squares would not fit a float32.
"""

import numpy as np

from driftline_models.lanes import LANES, TRUTH, Block, Span, block_of, blocks_for, eights, inline, view
from driftline_models.mixture.factor import size_of

FREE_SLOTS = 4  # clusters that a stream can hold when their number is not given
MAX_CLUSTERS = 64
FULL_WIDTH = 48  # up to here, every pair of features has a covariance; beyond it, only the pairs within a block
STRANGER_PLACES = 8  # records that found a cluster; they wait at the buffer's end

_SETTINGS = [
    ("width", "i4"),
    ("blocks", "i4"),
    ("stride", "i4"),  # bytes of a cluster
    ("places", "u2"),  # records in the buffer
    ("slots", "u1"),
    ("group", "u1"),  # blocks whose features all have covariances with one another
    ("half_life", "f8"),  # seconds; 0 if each cluster finds its own rate
    ("is_exact", "u1"),  # the number of clusters was given
]
SETTINGS_BYTES = np.dtype(_SETTINGS).itemsize
ROW = np.dtype(
    [
        *_SETTINGS,
        ("strays", "u1"),  # consecutive times far from the clock
        ("strangers", "u1"),  # buffered records that fit no cluster
        ("looks", "u1"),  # consecutive reviews that found parts in the cluster under review
        ("settled", "i4"),  # features that the clusters model; limits go by this, so an empty column changes nothing
        ("learned", "i8"),  # records
        ("next_id", "i8"),  # 0 during warm-up
        ("clock", "f8"),
        ("weight", "f8"),  # of all clusters, between records
        ("credit", "f8", (2,)),  # learning weight gathered towards the next buffered record: a member, or a stranger
        ("foresight", "f8"),  # the sampled records' log-likelihood before they were learned
        ("under_review", "i8"),  # id of the cluster being sampled
        ("sampled", "i4"),  # records towards the next review; negative while resting
        ("patience", "u2"),  # the length of the last rest
        ("waited", "u2"),  # records of other clusters during the review
    ]
)
FEATURE = block_of(
    [
        ("last", "f8"),  # the latest value
        ("origin", "f8", 2),  # the buffer holds distances from here: for a sample, and for strangers
        ("step", "f4"),  # the smallest change seen, or 0
        ("seen", "u1"),  # values, until it settles
        ("is_settled", TRUTH),  # enough values have been seen for the clusters to model the feature
    ]
)
CLUSTER = np.dtype(
    [
        ("weight", "f8"),  # decayed count of records; 0 marks an empty slot
        ("support", "f8"),  # records that the covariance rests on
        ("id", "i8"),
        ("age", "f4"),  # records learned, not decayed
        ("rate", "f4"),  # the part of a residual by which the mean moves, when that is found
    ]
)
MOMENTS = block_of(
    [
        ("mean", "f8"),
        ("deviation", "f4"),
        ("unexplained", "f4"),  # the standard deviation of the innovation; `gaussian` explains it
        ("velocity", "f4"),  # movement of the mean per record of this cluster
        ("bias", "f4"),  # fading sum of innovations
    ]
)

# Each header in the scratch space takes the room of one block of a vector.
SCRATCH = np.dtype(
    [
        ("present", "i8"),  # features that count towards the distances
        ("best", "i8"),  # the likeliest slot
    ]
)
READING = np.dtype(
    [
        ("distance", "f8"),  # squared Mahalanobis distance over the features present
        ("log_density", "f8"),  # log of weight times density, up to a constant
        ("posterior", "f8"),
    ]
)
_ROW, _FEATURE, _CLUSTER = ROW.itemsize, FEATURE.itemsize, CLUSTER.itemsize
_SPARE_VECTORS = 5


@inline
def warm_up(clusters: int) -> int:
    """The records that classical EM starts a stream on."""
    return max(32, 16 * clusters)


@inline
def _algebra_blocks(group: int) -> int:
    return (group * LANES + 2) * group + LANES


def new_row(width: int, clusters: int | None = None, half_life: float | None = None) -> np.ndarray:
    """The state of a stream that has seen nothing. `half_life` is in the clock's unit."""
    if clusters is not None and not 1 <= clusters <= MAX_CLUSTERS:
        raise ValueError(f"clusters is {clusters!r}; give 1 to {MAX_CLUSTERS}, or none to have them found.")
    if half_life is not None and not half_life > 0:
        raise ValueError(f"half_life is {half_life!r}; give a positive number, or none to have it found.")
    blocks, slots = blocks_for(width), clusters or FREE_SLOTS
    group = max(blocks, 1) if width <= FULL_WIDTH else 1
    stride = _CLUSTER + blocks * MOMENTS.itemsize + 4 * (blocks // group) * size_of(group)
    places = 48 * clusters if clusters and not half_life else warm_up(clusters or 1)
    head = np.array([(width, blocks, stride, places, slots, group, half_life or 0, clusters is not None)], _SETTINGS)
    # Buffered records are not padded, apart from the last.
    buffer = np.full(places * width + (-width % LANES + 1) // 2 * 2, np.nan, np.float32)
    state = head.tobytes().ljust(_ROW + blocks * _FEATURE + slots * stride, b"\0") + buffer.tobytes()
    return np.frombuffer(state).copy()


def head_of(row: np.ndarray) -> np.void:
    """A view, from Python."""
    return row.view(np.uint8)[:_ROW].view(ROW)[0]


def new_scratch(row: np.ndarray) -> np.ndarray:
    """Working memory for rows of this shape. It carries a record from `assign` to `learn`."""
    _, blocks, stride, places, slots, group = head_of(row).item()[:6]
    lines = 1 + blocks + slots * (1 + 3 * blocks) + _SPARE_VECTORS * blocks + _algebra_blocks(group)
    return np.zeros(lines * LANES + slots * stride // 8 + (slots + 3) * places)


@inline
def row_in(memory: Span) -> Block:
    return view(memory, ROW)[0]


@inline
def features_of(row: Block) -> Span:
    return view(view(row, np.uint8)[_ROW:], FEATURE)


@inline
def following(row: Block, cluster: Block, count: int) -> Block:
    return view(view(cluster, np.uint8)[count * row.stride :], CLUSTER)[0]


@inline
def cluster_at(row: Block, slot: int) -> Block:
    return following(row, view(features_of(row)[row.blocks :], CLUSTER)[0], slot)


@inline
def moments_of(cluster: Block) -> Span:
    return view(view(cluster, np.uint8)[_CLUSTER:], MOMENTS)


@inline
def factor_of(row: Block, cluster: Block, start: int) -> Span:
    """That of the group that starts at a block."""
    return view(moments_of(cluster)[row.blocks :], np.float32)[start * row.group * size_of(1) :]


@inline
def buffer_at(row: Block, place: int) -> Span:
    """A vector whose lanes beyond the last feature belong to the next record."""
    return eights(view(cluster_at(row, row.slots), np.float32)[place * row.width :])


@inline
def tied_features(row: Block) -> int:
    """The most features that the covariance ties together."""
    return min(row.settled, row.group * LANES)


@inline
def total_weight(row: Block) -> float:
    total = 0.0
    for slot in range(row.slots):
        total += cluster_at(row, slot).weight
    return total


@inline
def scratch_in(memory: Span) -> Block:
    return view(memory, SCRATCH)[0]


@inline
def _behind(header: Block) -> Span:
    return eights(view(header, np.float64))[1:]


@inline
def record_in(scratch: Block) -> Span:
    return _behind(scratch)


@inline
def reading_at(row: Block, scratch: Block, slot: int) -> Block:
    return view(_behind(scratch)[row.blocks + slot * (1 + 3 * row.blocks) :], READING)[0]


@inline
def vectors_of(row: Block, reading: Block) -> tuple[Span, Span, Span]:
    """The record less the cluster's mean, the innovations, and 1 / their variances or 0 if they have not settled."""
    return _behind(reading), _behind(reading)[row.blocks :], _behind(reading)[2 * row.blocks :]


@inline
def spare_vector(row: Block, scratch: Block, which: int) -> Span:
    """`gaussian` overwrites the last of five."""
    return eights(view(reading_at(row, scratch, row.slots), np.float64))[which * row.blocks :]


@inline
def algebra_room(row: Block, scratch: Block) -> Span:
    """Room for `factor`, and for a vector of a group for each of its features."""
    return spare_vector(row, scratch, _SPARE_VECTORS)


@inline
def spare_cluster(row: Block, scratch: Block) -> Block:
    """The first of `slots`."""
    return view(algebra_room(row, scratch)[_algebra_blocks(row.group) :], CLUSTER)[0]


@inline
def members_of(row: Block, scratch: Block, slot: int) -> Span:
    """How far each buffered record belongs to a slot. Three spare lists follow the last slot's."""
    return view(following(row, spare_cluster(row, scratch), row.slots), np.float64)[slot * row.places :]


@inline
def copy_clusters(row: Block, target: Block, source: Block, count: int) -> None:
    for i in range(count * row.stride // 8):
        view(target, np.int64)[i] = view(source, np.int64)[i]
