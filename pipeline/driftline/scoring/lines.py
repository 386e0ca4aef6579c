"""Lines of JSON put together from columns, with no Python object for each line. orjson writes every value."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
import orjson

from driftline.records.words import copy_run

_COMMA = ord(",")


class Choice(NamedTuple):
    options: Sequence[bytes]
    codes: np.ndarray | int = 0  # for each line, or one for all


class Numbers(NamedTuple):
    text: bytes  # one for each line, each followed by a comma


class Lines(NamedTuple):
    data: np.ndarray  # uint8
    ends: np.ndarray  # (n_lines,) where each ends in `data`


def numbers(column: np.ndarray) -> Numbers:
    """NaN is written as null."""
    return Numbers(orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b",")


def strings(texts: list[str], codes: np.ndarray) -> Choice:
    # Indenting puts a line end between items, and no item can have one.
    return Choice(orjson.dumps(texts, option=orjson.OPT_INDENT_2)[4:-2].split(b",\n  "), codes)


def join_lines(n_lines: int, pieces: Sequence[Choice | Numbers]) -> Lines:
    """Each line is what each piece has for it, in order."""
    texts: list[bytes] = []
    codes = np.empty((len(pieces), n_lines), np.uint32)
    for row, piece in zip(codes, pieces, strict=True):
        row[:] = len(texts) + (piece.codes if isinstance(piece, Choice) else 0)
        texts += piece.options if isinstance(piece, Choice) else [piece.text]
    bounds = np.fromiter(map(len, [b"", *texts]), np.int64, len(texts) + 1).cumsum().view(np.uint64)
    is_numbers = np.array([isinstance(piece, Numbers) for piece in pieces])
    return Lines(*_join(np.frombuffer(b"".join(texts), np.uint8), bounds, codes, is_numbers))


@numba.njit(cache=True)
def _join(
    text: np.ndarray, bounds: np.ndarray, codes: np.ndarray, is_numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # Unsigned indices spare Numba its check for negative ones.
    one, size = np.uint64(1), np.uint64(0)
    for piece in range(len(codes)):
        for code in codes[piece, : 1 if is_numbers[piece] else codes.shape[1]]:
            size += bounds[code + 1] - bounds[code]
    data, ends, cursors = np.empty(size, np.uint8), np.empty(codes.shape[1], np.int64), bounds[codes[:, 0]]
    at = np.uint64(0)
    for line in range(len(ends)):
        for piece in range(len(codes)):
            if is_numbers[piece]:
                source = cursors[piece]
                while text[source] != _COMMA:
                    data[at] = text[source]
                    at, source = at + one, source + one
                cursors[piece] = source + one
            else:
                code = codes[piece, line]
                at = np.uint64(copy_run(data, at, text, bounds[code], bounds[code + 1] - bounds[code]))
        ends[line] = at
    return data[:at], ends
