"""One slot of a daily or weekly pattern, packed into 32 bits.

From the top: the first 20 bits of its centre as a float32, the logarithm of its width (7 bits),
its number of visits (3), and its run of surprising visits (2).
"""

import numpy as np

from driftline_models.detector.compiled import inline

MOST_VISITS = 7
STEPS_PER_DOUBLING = 6  # of the width
_WIDTHS = 2 ** (np.arange(128) / STEPS_PER_DOUBLING)


@inline
def pack(centre: float, log_width: int, visits: int, surprises: int) -> int:
    rounded = (int(np.float32(centre).view(np.uint32)) + 0x800) & 0xFFFFF000
    return rounded | min(log_width, 127) << 5 | min(visits, MOST_VISITS) << 2 | surprises


@inline
def centre_of(slot: int) -> float:
    return np.float64(np.uint32(slot & 0xFFFFF000).view(np.float32))


@inline
def log_width_of(slot: int) -> int:
    return slot >> 5 & 127


@inline
def width_of(slot: int) -> float:
    """The factor by which the feature's scale widens in this slot."""
    return _WIDTHS[log_width_of(slot)]


@inline
def visits_of(slot: int) -> int:
    return slot >> 2 & 7


@inline
def surprises_of(slot: int) -> int:
    return slot & 3


@inline
def slope_of(before: int, slot: int, after: int) -> float:
    """The gentler of the slopes to either side, which keeps curves smooth and steps sharp."""
    if not (visits_of(before) and visits_of(after)):
        return 0.0
    rise, next_rise = centre_of(slot) - centre_of(before), centre_of(after) - centre_of(slot)
    return max(min(rise, next_rise), 0.0) + min(max(rise, next_rise), 0.0)
