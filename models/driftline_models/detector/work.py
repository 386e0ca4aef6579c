"""A bank's settings and working memory, in one array of bytes so that a kernel call is cheap."""

from typing import NamedTuple

import numpy as np

from driftline_models.detector.compiled import inline
from driftline_models.detector.state import READING, Shape
from driftline_models.lanes import LANES, Span, blocks_for, view

_HEADER = 32  # int64s: the shape, then where each part ends
_ENDS = len(Shape._fields)
CACHE_LINE = 64  # bytes


class Work(NamedTuple):
    readings: Span  # (blocks of features,) READING
    plain: Span  # (blocks of numbers * LANES,) the record as the mixture sees it
    squashed: Span  # (blocks of features * LANES,) float32: the record as the covariance sees it
    room: Span  # float32, for `relations`
    scratch: Span  # the mixture's


def new_work(shape: Shape, scratch_bytes: int) -> np.ndarray:
    blocks = blocks_for(shape.n_features)
    sizes = [8 * _HEADER, blocks * READING.itemsize, 8 * LANES * blocks_for(shape.n_numbers), 4 * LANES * (blocks + 1)]
    sizes += [4 * (shape.group + 2) * LANES * blocks_for(shape.group), scratch_bytes]
    ends = np.cumsum([size + -size % CACHE_LINE for size in sizes])
    memory = np.zeros(ends[-1] + CACHE_LINE, np.uint8)
    memory = memory[-memory.ctypes.data % CACHE_LINE :]
    memory[: 8 * (_ENDS + len(sizes))].view(np.int64)[:] = *shape, *ends
    readings, features = unpack(memory)[1].readings, np.arange(blocks * LANES).reshape(blocks, LANES)
    readings["is_number"] = features < shape.n_numbers
    readings["is_text"] = (features >= shape.n_numbers) & (features < shape.n_features)
    return memory


@inline
def unpack(memory: Span) -> tuple[Shape, Work]:
    at = view(memory[: 8 * _HEADER], np.int64)
    shape = Shape(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9], at[10], at[11])
    ends = at[_ENDS:]
    return shape, Work(
        view(memory[ends[0] : ends[1]], READING),
        view(memory[ends[1] : ends[2]], np.float64),
        view(memory[ends[2] : ends[3]], np.float32),
        view(memory[ends[3] : ends[4]], np.float32),
        view(memory[ends[4] : ends[5]], np.float64),
    )
