"""What goes into the detector, and what comes out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class Options:
    clusters: int | None = None
    half_life_s: float | None = None
    false_incidents_per_month: float = 1.0


class Rules(NamedTuple):
    """Which changes of each feature count as evidence."""

    direction: np.ndarray  # (n_features,) int8: +1 only upward, -1 only downward, 0 both
    least_change: np.ndarray  # (n_features,) float64: a fraction of the expected value


class Change(NamedTuple):
    """An incident opens or closes. The arrays have one value per feature, in the user's units."""

    record: int
    opened: bool
    opened_at: float
    score: float
    peak: float
    reason: str  # why it closed: "recovered", "new-normal" or "expected"; empty on opening
    is_still: bool  # it opens because the features to blame have stopped moving
    expected: np.ndarray  # NaN for text, as are `low` and `high`
    low: np.ndarray
    high: np.ndarray
    share: np.ndarray  # of the blame; sums to 1
    signature: bytes  # the behaviour, for `Bank.feedback`; on closing, as it was at its peak
    mark: int  # of the feedback that called this behaviour real, or 0


class Verdicts(NamedTuple):
    cluster: np.ndarray  # (n_records,) int64
    score: np.ndarray  # (n_records,) float64; NaN in warm-up
    anomaly: np.ndarray  # (n_records,) bool
    opened_at: np.ndarray  # (n_records,) float64: when the open incident opened, or NaN
    changes: list[Change]
