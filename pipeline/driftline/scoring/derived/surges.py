"""Incidents for scans and floods.

The detector cannot raise these for a source that is new: it would learn the attack as that source's normal.
"""

import math

import numba
import numpy as np

from driftline.scoring.derived.flows import FAILED_SHARE, Traffic
from driftline.scoring.derived.plan import FLOW_COUNTS
from driftline.scoring.events import Blame

CALM_BELOW = 0.5  # of the limits
CALM_FOR_S = 300.0


@numba.njit(cache=True)
def judge(
    status: np.ndarray, slots: np.ndarray, times: np.ndarray, excess: np.ndarray, late: np.ndarray, muted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each flow: when its source's open surge began or NaN, and whether this flow opened or closed it."""
    since, changed = np.empty(len(slots)), np.zeros(len(slots), np.bool_)
    for i in range(len(slots)):
        stream, worst = status[slots[i]], max(excess[i, 0], excess[i, 1], excess[i, 2])
        if math.isnan(stream.surge_since):
            if worst >= 1 and not muted[i] and not stream.may_surge:
                stream.surge_since, changed[i] = times[i], True
        elif not late[i] and abs(times[i] - stream.surge_seen) > CALM_FOR_S and worst < CALM_BELOW:
            stream.surge_since, changed[i] = np.nan, True
        if worst >= CALM_BELOW:
            stream.surge_seen = times[i]
        since[i] = stream.surge_since
    return since, changed


def describe(traffic: Traffic, flow: int, stream: str) -> tuple[str, list[Blame]]:
    """The summary and the features of the incident that this flow opens."""
    values, limits, excess = traffic.values[flow].tolist(), traffic.limits[flow].tolist(), traffic.excess[flow]
    order = [column for column in np.argsort(-excess, kind="stable").tolist() if excess[column]]
    shares = (excess / excess.sum()).round(4).tolist()
    blamed = [Blame(FLOW_COUNTS[c], round(values[c], 1), None, None, limits[c], shares[c]) for c in order]
    what = ("made {:,.0f} connections", "tried {:,.0f} destinations", "tried {:,.0f} ports")[order[0]]
    failed = "" if math.isnan(values[FAILED_SHARE]) else f", and {values[FAILED_SHARE]:.0%} of its connections failed"
    source = stream.rpartition("=")[2]  # a format's stream is named like "conn,id.orig_h=10.0.0.9"
    return f"{source} {what.format(values[order[0]])} within a minute{failed}", blamed
