"""The whole detector on one stream's arrays."""

import numpy as np
from numpy.typing import ArrayLike

from driftline_models.detector import Bank, Options, Verdicts


class Detector:
    """Scores each record, then learns it. The results do not depend on how many come in one call."""

    def __init__(
        self, clusters: int | None = None, half_life: float | None = None, false_incidents: float = 1.0
    ) -> None:
        self._options = Options(clusters, half_life, false_incidents)
        self._bank: Bank | None = None
        self._seen = 0

    def score(self, values: ArrayLike, times: ArrayLike | None = None) -> Verdicts:
        """`values` is (n_records, n_features), NaN where missing; `times` is epoch seconds, or else the row number."""
        table = np.ascontiguousarray(values, float)
        if table.ndim != 2 or (self._bank and table.shape[1] != self._bank.n_numbers):
            width = self._bank.n_numbers if self._bank else "n_features"
            raise ValueError(f"values has the shape {table.shape}; it must be (n_records, {width})")
        count = len(table)
        clock = np.arange(self._seen, self._seen + count, dtype=float) if times is None else np.asarray(times, float)
        if clock.shape != (count,) or np.count_nonzero(np.isfinite(clock)) < count:
            raise ValueError(f"times must be {count} finite numbers, one for each record")
        if self._bank is None:
            self._bank = Bank(table.shape[1], 0, self._options)
            self._bank.add()
        self._seen += count
        return self._bank.score(np.zeros(count, np.int64), clock, clock, table, np.zeros(count, bool))
