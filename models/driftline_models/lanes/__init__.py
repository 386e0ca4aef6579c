"""Eight values at a time in compiled code, so that a rule for one feature runs on a block of them.

Arithmetic, comparisons, `** 2`, `abs`, `min`, `max`, and `math`'s `sqrt`, `copysign`, `floor`, `ceil` and `isnan`
work lane by lane, and repeat a scalar in every lane. A comparison gives a mask, for `&`, `|`, `~` and `where`.
`lanes[k]` is one lane. All of it is plain LLVM with no fastmath, so every CPU gives the same bits.
"""

from driftline_models.lanes.across import any_of, count_of, first_of, max_of, sum_of, sums_before, sums_of
from driftline_models.lanes.functions import blocks_for, exp, inline, load, log, store, with_lane
from driftline_models.lanes.kinds import LANES
from driftline_models.lanes.memory import TRUTH, Block, Span, block_of, eights, only, prefetch, singles, view
from driftline_models.lanes.values import (
    Lanes,
    Mask,
    bits_of,
    broadcast,
    from_bits,
    lane_numbers,
    lanes_of,
    single,
    where,
    whole,
)

__all__ = [
    "LANES",
    "TRUTH",
    "Block",
    "Lanes",
    "Mask",
    "Span",
    "any_of",
    "bits_of",
    "block_of",
    "blocks_for",
    "broadcast",
    "count_of",
    "eights",
    "exp",
    "first_of",
    "from_bits",
    "inline",
    "lane_numbers",
    "lanes_of",
    "load",
    "log",
    "max_of",
    "only",
    "prefetch",
    "single",
    "singles",
    "store",
    "sum_of",
    "sums_before",
    "sums_of",
    "view",
    "where",
    "whole",
    "with_lane",
]
