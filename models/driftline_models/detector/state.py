"""A stream's state: one row of bytes, cut into typed parts. Apart from the mixture, it starts as zeros.

Wherever there is one entry per feature, numbers come before texts. Features are kept in blocks of
`LANES`, and the rules work on a block at a time. Lanes beyond the last feature are always missing.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from driftline_models.detector.compiled import inline
from driftline_models.lanes import LANES, TRUTH, Span, block_of, blocks_for, view

STATE_VERSION = 2

Record: TypeAlias = Any  # one element of a span of records, which kernels change in place

# The views: ways of being strange, each with a statistic and a tail of its own.
BROAD, SHARP, SHIFT, JOINT, MODE, STILL = range(6)
VIEWS = 6
TAIL_BINS = 45
LESSONS = 4
TEXT_PLACES = 32
CYCLES = 2  # the day and the week

STREAM = np.dtype(
    [
        ("format", "i8"),  # a checksum of the version and the shape
        ("seen", "f8"),  # records that were in order and not muted
        # The clock:
        ("clock", "f8"),
        ("previous_clock", "f8"),
        ("ticks", "f8"),  # records that moved it
        ("interval", "f8"),  # mean seconds per record
        ("long_gap", "f4"),  # fading peak of the gaps
        ("strays", "u1"),  # late records in a row
        ("is_resuming", "u1"),  # after an outage or a mute, the last value is no guide to this one
        ("zone", "f8"),  # offset of local time
        ("zone_change", "f8"),  # the old offset less the present one
        ("zone_changed_at", "f8"),
        ("visit", "i8", (CYCLES,)),  # the slot being visited, counted from the epoch
        # The evidence:
        ("smooth", "f4", (VIEWS,)),
        ("trouble", "f4"),  # slow average of how far BROAD's mean exceeds 1
        ("serial", "f4"),  # 0 for independent records, 1 for a time series
        ("peakedness", "f4"),  # 0 if every feature's noise may be Gaussian, and 1 if some is clearly peaked
        ("usual_sizes", "f4", (LANES,)),  # of each view's statistic
        ("calibrated", "f8"),  # records that they rest on
        ("unrest", "f4"),  # recent mean of the surprise
        ("excess", "f4"),  # nats by which the views together overstate a surprise
        ("run", "f4"),  # nats gathered by far-out records in a row
        ("run_weight", "f4"),  # how independent the records were before that run
        ("related", "f8"),  # records that the covariance rests on
        ("until_inversion", "i2"),
        ("mode", "i2"),  # the mixture's slot that the stream was last in
        # The incident:
        ("phase", "u1"),
        ("is_shown", "u1"),  # an episode of expected behaviour is not
        ("opened_at", "f8"),
        ("has_opened", "u1"),
        ("calm", "u1"),  # quiet records, less some for each that was not
        ("peak", "f8"),
        ("mark", "i8"),
        ("held", "f4"),  # records kept from learning, less those forgiven since
        ("alarms", "f8"),  # fading count of incidents
        # Feedback:
        ("taught", "i4"),
        ("has_new_lesson", "u1"),  # since the incident opened
        ("marks", "i8", (LESSONS,)),  # 0 for expected behaviour
    ]
)

# Each view has a row of `above`, and a lane of the other fields.
TAILS = np.dtype(
    [
        ("above", "f4", (VIEWS, blocks_for(TAIL_BINS) * LANES)),  # decayed count of records in each bin or a higher one
        ("start", "f4", (LANES,)),  # where the fitted tail takes over from the counts
        ("surprise", "f4", (LANES,)),  # nats, at `start`
        ("length", "f4", (LANES,)),  # mean excess over `start`
        ("heaviness", "f4", (LANES,)),  # 0 if the tail may be a Gaussian's, and 1 if it is clearly heavier
        ("unrest", "f4", (LANES,)),  # recent mean of the surprise
        ("since_refit", "u1", (LANES,)),
    ]
)

FEATURE = block_of(
    [
        # In the feature's units:
        ("level", "f8"),  # with the patterns taken out
        ("last", "f8"),
        ("highest", "f8"),  # fading extremes of the values before `last`
        ("lowest", "f8"),
        ("former", "f4", 2),  # levels that were normal before, less `level`; 0 for none
        ("spread", "f4"),  # standard deviation
        ("stride", "f4"),  # the usual size of a change, when there is one
        ("excursion", "f4"),  # the largest residual of the present episode
        ("farthest", "f4"),  # the largest of past episodes, fading
        ("reach", "f4"),  # the second largest
        ("recent", "f4"),  # fast average of the residual
        ("fault", "f4"),  # the deviation at the peak of the incident
        ("lessons", "f4", LESSONS),  # the deviation in each behaviour that was given feedback
        # In standard deviations:
        ("persistence", "f4"),  # covariance of the residual and `recent`
        ("recent_variance", "f4"),
        ("jump_variance", "f4"),
        ("lately", "f4"),  # the mean square residual of the last day or so
        ("absolute", "f4"),  # mean absolute and mean square residual, over a shorter past than the spread's
        ("square", "f4"),
        ("near", "f4"),  # the two averages whose difference shows a shift
        ("far", "f4"),
        ("shift_variance", "f4"),
        # In records:
        ("pause", "f4"),  # for how long it has hardly moved
        ("usual_pause", "f4"),
        # The nightly spike:
        ("spike", "f4"),
        ("spike_day", "f4"),  # when it last came, in days from the epoch
        ("spike_nights", "u1"),
        # Counts, which fade together:
        ("count", "f4"),
        ("moves", "f4"),
    ]
)

# What a number knows of one cycle as a whole, and its readings in the slot being visited.
PATTERN = block_of(
    [
        ("anchor", "f8"),  # the slots' centres are measured from here; 0 until the first reading
        ("earned", "f4"),  # how much of the pattern deserves to be used
        ("gain", "f4"),  # how much is
        ("recent_actual", "f4"),
        ("recent_centre", "f4"),
        ("agreement", "f4"),
        ("energy", "f4"),
        ("actual_energy", "f4"),
        ("cycles", "f4"),  # that have been predicted
        ("count", "u2"),
        ("outliers", "u2"),
        ("total", "f4"),
        ("tamed_total", "f4"),  # with outliers pulled in
        ("peak", "f4"),  # the largest residual
    ]
)

TEXT = np.dtype(
    [("hashes", "u4", (TEXT_PLACES,)), ("counts", "f4", (TEXT_PLACES,)), ("total", "f4"), ("novelty", "f4")]
)

# Working memory: what the present record shows of one feature.
READING = block_of(
    [
        # In the feature's units:
        ("value", "f8"),  # NaN if missing; rarity for text
        ("season", "f8", CYCLES),
        ("level", "f8"),
        ("residual", "f8"),
        ("scale", "f8"),
        ("width", "f8"),  # the factor by which the scale widens at this time of day or week
        ("nightly", "f8"),  # the size of a brief spike that is due
        # In standard deviations:
        ("z", "f8"),
        ("jump", "f8"),
        ("jump_scale", "f8"),
        ("shift", "f8"),
        ("shift_scale", "f8"),
        ("given", "f8"),  # the residual given all other features'
        ("given_scale", "f8"),
        ("evidence", "f8", VIEWS),
        ("pause", "f8"),  # in records, with this one
        # Set only for a record that needs explaining:
        ("expected", "f8"),
        ("margin", "f8"),
        ("blame", "f8"),
        # The same for every record of a call:
        ("direction", "f8"),
        ("least_change", "f8"),
        ("is_number", TRUTH),
        ("is_text", TRUTH),
        # Set for each record:
        ("is_known", TRUTH),  # the value is there and fit for use, and the feature has a baseline
        ("counts", TRUTH),  # and no rule sets it aside
        ("padding", "f4"),  # to a whole cache line
    ]
)


class Shape(NamedTuple):
    """The sizes of a row's parts, and the byte at which each starts."""

    n_numbers: int
    n_features: int
    daily_slots: int
    weekly_slots: int
    group: int  # features per diagonal block of the covariance
    features: int
    patterns: int
    slots: int
    texts: int
    relations: int
    mixture: int
    end: int


class Parts(NamedTuple):
    """Spans in compiled code, and arrays in Python."""

    stream: Span  # (1,) STREAM
    tails: Span  # (1,) TAILS
    features: Span  # (blocks of features,) FEATURE
    patterns: Span  # (cycles * blocks of numbers,) PATTERN: the day's, then the week's
    slots: Span  # (n_slots * n_numbers,) int32: the day's, then the week's
    texts: Span  # (n_texts,) TEXT
    relations: Span  # float32; `relations` lays it out
    mixture: Span  # float64


_STREAM_END = STREAM.itemsize
_TAILS = _STREAM_END + -_STREAM_END % 8
_ONE_GROUP_UP_TO = 64  # features
_FULL_DETAIL_UP_TO = 512  # features; a wider stream has coarser parts, to bound its size


def shape_of(n_numbers: int, n_texts: int, mixture_bytes: int) -> Shape:
    width = n_numbers + n_texts
    daily, weekly, group = (96, 28, 2 * LANES) if width <= _FULL_DETAIL_UP_TO else (12, 0, LANES)
    if width <= _ONE_GROUP_UP_TO:
        group = max(width, 1)
    sizes = [
        _TAILS + TAILS.itemsize,
        blocks_for(width) * FEATURE.itemsize,
        blocks_for(n_numbers) * (CYCLES if weekly else 1) * PATTERN.itemsize,
        n_numbers * (daily + weekly) * 4,
        n_texts * TEXT.itemsize,
        -(-width // group) * (2 * group + 1) * blocks_for(group) * LANES * 4,
        mixture_bytes,
    ]
    return Shape(n_numbers, width, daily, weekly, group, *np.cumsum(sizes).tolist())


@inline
def parts_of(row: Span, shape: Shape) -> Parts:
    return Parts(
        view(row[:_STREAM_END], STREAM),
        view(row[_TAILS : shape.features], TAILS),
        view(row[shape.features : shape.patterns], FEATURE),
        view(row[shape.patterns : shape.slots], PATTERN),
        view(row[shape.slots : shape.texts], np.int32),
        view(row[shape.texts : shape.relations], TEXT),
        view(row[shape.relations : shape.mixture], np.float32),
        view(row[shape.mixture : shape.end], np.float64),
    )


def at_features(indices: Any) -> tuple:
    """The index of these features in a field of an array of blocks."""
    return indices // LANES, ..., indices % LANES
