"""The few lines in which `detect` and `worker` say what they do with each field."""

import numpy as np

from driftline.records.account import Account
from driftline.records.batch import Batch, concatenate
from driftline.scoring.derived import verdicts

SAMPLE_RECORDS = 5000


class FieldNotes:
    """Judges by the first records."""

    def __init__(self, account: Account | None = None) -> None:
        self.account = account or Account()
        self.records = 0
        self._sample: list[Batch] = []

    @property
    def is_full(self) -> bool:
        return self.records >= SAMPLE_RECORDS

    def add(self, batch: Batch) -> None:
        if batch.size and not self.is_full:
            self._sample.append(batch.take(np.arange(min(batch.size, SAMPLE_RECORDS - self.records))))
            self.records += self._sample[-1].size

    def lines(self) -> list[str]:
        return self.account.lines(verdicts(concatenate(self._sample))) if self._sample else []
