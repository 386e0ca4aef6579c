"""A bank's settings and working memory, in one array of bytes so that a kernel call is cheap."""

from typing import NamedTuple

import numpy as np

from driftline_models.detector.compiled import inline
from driftline_models.detector.state import READING, VIEWS, Shape

_HEADER = 32  # int64s: the shape, then where each part ends
_ENDS = len(Shape._fields)


class Work(NamedTuple):
    readings: np.ndarray  # (n_features,) READING
    deviates: np.ndarray  # (VIEWS,)
    surprises: np.ndarray  # (VIEWS,)
    plain: np.ndarray  # (n_numbers,) the record as the mixture sees it
    scratch: np.ndarray  # the mixture's
    squashed: np.ndarray  # (n_blocks * block,) float32: the record as the covariance sees it
    room: np.ndarray  # ((block + 2) * block,) float32


def new_work(shape: Shape, width: int, scratch_bytes: int) -> np.ndarray:
    sizes = [8 * _HEADER, width * READING.itemsize, 8 * VIEWS, 8 * VIEWS, 8 * shape.n_numbers, scratch_bytes]
    sizes += [4 * -(-width // shape.block) * shape.block, 4 * (shape.block + 2) * shape.block]
    memory = np.zeros(sum(sizes), np.uint8)
    memory[: 8 * (_ENDS + len(sizes))].view(np.int64)[:] = *shape, *np.cumsum(sizes)
    return memory


@inline
def unpack(memory: np.ndarray) -> tuple[Shape, Work]:
    head = memory[: 8 * _HEADER].view(np.int64)
    shape = Shape(head[0], head[1], head[2], head[3], head[4], head[5], head[6], head[7], head[8], head[9], head[10])
    ends = head[_ENDS:]
    return shape, Work(
        memory[ends[0] : ends[1]].view(READING),
        memory[ends[1] : ends[2]].view(np.float64),
        memory[ends[2] : ends[3]].view(np.float64),
        memory[ends[3] : ends[4]].view(np.float64),
        memory[ends[4] : ends[5]].view(np.float64),
        memory[ends[5] : ends[6]].view(np.float32),
        memory[ends[6] : ends[7]].view(np.float32),
    )
