"""Fetched records as the columns that decoding takes, with as few new objects as can be."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np


def columns_of(records: list[Any]) -> tuple[Any, ...]:
    """Offsets, keys, values and timestamps."""
    offsets = np.arange(len(records)) + records[0].offset
    if offsets[-1] != records[-1].offset:  # transactions and compaction leave gaps
        offsets = np.array([record.offset for record in records])
    return offsets, list(map(attrgetter("key"), records)), list(map(attrgetter("value"), records)), _Timestamps(records)


class _Timestamps(Sequence[int]):
    """Read only when they are needed, since most messages hold a time of their own."""

    def __init__(self, records: list[Any]) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        return self._records[index].timestamp

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.fromiter(map(attrgetter("timestamp"), self._records), dtype or np.int64, len(self))
