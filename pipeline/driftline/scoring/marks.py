"""Dropping the records that intake sent more than once."""

import msgspec
import numba
import numpy as np

from driftline.records.batch import Batch, Origin


class Marks(msgspec.Struct):
    """The last (offset, index in the message) that was scored from each input partition."""

    last: dict[Origin, tuple[int, int]] = {}

    def unseen(self, batch: Batch) -> Batch:
        marks = np.array([self.last.get(origin, (-1, -1)) for origin in batch.origins])
        is_new = _advance(marks, batch.origin, batch.offset, batch.part)
        self.last.update(zip(batch.origins, map(tuple, marks.tolist()), strict=True))
        return batch if is_new.all() else batch.take(np.flatnonzero(is_new))


@numba.njit(cache=True)
def _advance(marks: np.ndarray, origin: np.ndarray, offset: np.ndarray, part: np.ndarray) -> np.ndarray:
    is_new = np.zeros(len(origin), np.bool_)
    for i, at in enumerate(origin):
        if offset[i] > marks[at, 0] or (offset[i] == marks[at, 0] and part[i] > marks[at, 1]):
            marks[at, 0], marks[at, 1] = offset[i], part[i]
            is_new[i] = True
    return is_new
