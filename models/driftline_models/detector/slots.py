"""One slot of a daily or weekly pattern, packed into 32 bits.

From the top: the first 20 bits of its centre as a float32, the logarithm of its width (7 bits),
its number of visits (3), and its run of surprising visits (2).
"""

import math

from driftline_models.detector.compiled import inline
from driftline_models.lanes import Lanes, any_of, bits_of, broadcast, exp, from_bits, where, whole

MOST_VISITS = 7
STEPS_PER_DOUBLING = 6  # of the width
_CENTRE = -0x1000  # its bits


@inline
def pack(centre: Lanes, log_width: Lanes, visits: Lanes, surprises: Lanes) -> Lanes:
    rounded = (bits_of(centre) + 0x800) & _CENTRE
    return rounded | whole(min(log_width, 127)) << 5 | min(visits, MOST_VISITS) << 2 | surprises


@inline
def centre_of(slot: Lanes) -> Lanes:
    return from_bits(slot & _CENTRE)


@inline
def log_width_of(slot: Lanes) -> Lanes:
    return slot >> 5 & 127


@inline
def width_of(slot: Lanes) -> Lanes:
    """The factor by which the feature's scale widens in this slot."""
    steps = log_width_of(slot)
    return exp(steps * (math.log(2) / STEPS_PER_DOUBLING)) if any_of(steps > 0) else broadcast(1.0)


@inline
def visits_of(slot: Lanes) -> Lanes:
    return slot >> 2 & 7


@inline
def surprises_of(slot: Lanes) -> Lanes:
    return slot & 3


@inline
def slope_of(before: Lanes, slot: Lanes, after: Lanes) -> Lanes:
    """The gentler of the slopes to either side, which keeps curves smooth and steps sharp."""
    rise, next_rise = centre_of(slot) - centre_of(before), centre_of(after) - centre_of(slot)
    gentler = max(min(rise, next_rise), 0.0) + min(max(rise, next_rise), 0.0)
    return where((visits_of(before) > 0) & (visits_of(after) > 0), gentler, 0.0)
