"""Delimited text to columns, which Arrow splits and holds."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from driftline.records.assembly.values import NULLS, as_number
from driftline.records.parsing.columns import ArrayColumn

_NULLS = pa.array(NULLS, pa.string())
_TO_FLOAT = pc.CastOptions(pa.float64())
_NULL = pa.scalar(None, pa.string())


class ArrowText(ArrayColumn):
    def __init__(self, cells: Any) -> None:
        self._cells = cells  # an empty one is null

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, row: Any) -> Any:
        return self._cells[row].as_py() or ""

    def __iter__(self) -> Iterator[str]:
        return iter(self._filled().to_pylist())

    @cached_property
    def numbers(self) -> np.ndarray | None:
        cells = self._cells
        if as_number(self[0]) is None:  # Arrow is slow to refuse a column of words
            return None
        with suppress(pa.ArrowInvalid):
            return _to_floats(cells)
        with suppress(pa.ArrowInvalid):
            return _to_floats(pc.if_else(pc.is_in(cells, _NULLS), _NULL, pc.ascii_trim_whitespace(cells)))
        return None

    @cached_property
    def factors(self) -> tuple[list[str], np.ndarray]:
        coded = self._filled().dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.to_numpy().copy()

    def _filled(self) -> Any:
        return self._cells.fill_null("") if self._cells.null_count else self._cells


def split_columns(text: str, separator: str, width: int) -> list[ArrowText] | None:
    """None unless there are rows, and each has `width` cells or is empty."""
    # A copy, since Arrow's thread may drop its input late, and Python's memory cannot be dropped during exit.
    data = pa.BufferOutputStream()
    data.write(text.encode())
    try:
        table = csv.read_csv(data.getvalue(), *_options(separator, width))
    except ValueError:
        return None
    return [ArrowText(column.chunk(0)) for column in table.combine_chunks().columns]


@lru_cache(maxsize=4)
def _options(separator: str, width: int) -> tuple[Any, Any, Any]:
    names = list(map(str, range(width)))
    types = dict.fromkeys(names, pa.string())
    return (
        csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 30),
        csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False),
    )


def _to_floats(cells: Any) -> np.ndarray:
    return pc.call_function("cast", [cells], _TO_FLOAT).to_numpy(zero_copy_only=False)
