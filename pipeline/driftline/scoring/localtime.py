"""Wall-clock time in the user's zone, which daily and weekly patterns follow."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

_STEP_S = 900  # zones change their offset only on a quarter of an hour
_LATEST_S = 2e11  # datetime ends with the year 9999


def local_times(times: np.ndarray, zone: str) -> np.ndarray:
    if zone == "UTC":
        return times
    steps, step_of = np.unique(np.clip(times, 0, _LATEST_S) // _STEP_S, return_inverse=True)
    offsets = (datetime.fromtimestamp(step * _STEP_S, ZoneInfo(zone)).utcoffset() for step in steps.tolist())
    return times + np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])[step_of]
