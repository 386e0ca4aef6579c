"""Parquet files, a few thousand rows at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from driftline.errors import DriftlineError
from driftline.records.assembly.times import usual_names
from driftline.records.files.blocks import Opened, Rows
from driftline.records.limits import MAX_FIELDS, TOO_WIDE, Unusable, check_names, quote
from driftline.records.parsing.columns import Column, Columns

_CELLS_AT_ONCE = 100_000
_PANDAS_INDEX = "__index_level_0__"


def parquet_rows(opened: Opened) -> Iterator[Rows]:
    with ExitStack() as cleanup:
        file = opened.seekable
        if file is None:  # Parquet is read from its end
            file = cleanup.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(opened.data, file)
        size = file.seek(0, 2)
        try:
            table = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            n_rows, done = table.metadata.num_rows, 0
            for batch in table.iter_batches(_CELLS_AT_ONCE // (table.metadata.num_columns + 1) + 1, use_threads=False):
                lines, done = range(done + 1, done + 1 + len(batch)), done + len(batch)
                opened.stored.count = size * done // max(n_rows, 1)
                yield Rows(Columns(len(batch), _named(batch), {}), lines, done >= n_rows)
        except (pa.ArrowException, UnicodeError) as error:
            raise DriftlineError(f"the Parquet data is damaged or cut short ({error})") from None
    if not 0 < n_rows <= done:
        yield Rows(Columns(0, {}, {}), [], True)


def _named(batch: Any) -> dict[str, Column]:
    named: dict[str, Column] = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name == _PANDAS_INDEX and pa.types.is_integer(column.type):
            continue
        is_time = name == _PANDAS_INDEX and pa.types.is_temporal(column.type) and not usual_names(batch.schema.names)
        for flat_name, values in _flatten("time" if is_time else name, column):
            if flat_name in named:
                raise Unusable(f"the column {quote(flat_name)} comes twice")
            named[flat_name] = values
            if len(named) > MAX_FIELDS:
                raise Unusable(TOO_WIDE)
    check_names(named)
    return named


def _flatten(name: str, column: Any) -> Iterator[tuple[str, list]]:
    """Columns of plain values, named as the same record's would be in JSON."""
    kind, types = column.type, pa.types
    if types.is_struct(kind):
        for field, member in zip(kind, column.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", member)
    elif types.is_map(kind):
        for key in pc.unique(column.keys):
            yield from _flatten(f"{name}.{key}", pc.map_lookup(column, key, "first"))
    elif types.is_nested(kind):
        for index in range(pc.max(pc.list_value_length(column)).as_py() or 0):
            items = pc.list_slice(column, index, index + 1, return_fixed_size_list=True)
            yield from _flatten(f"{name}.{index}", items.values)
    elif types.is_dictionary(kind):
        yield from _flatten(name, column.dictionary_decode())
    elif isinstance(kind, pa.BaseExtensionType):
        yield from _flatten(name, column.storage)
    else:
        yield name, _values(column)


def _values(column: Any) -> list:
    kind, types = column.type, pa.types
    if types.is_duration(kind):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second).to_pylist()
    if types.is_timestamp(kind) and kind.tz:
        column = column.cast(pa.timestamp(kind.unit, "UTC"))
    if types.is_temporal(kind) or types.is_decimal(kind):  # as text, so that a time with no zone gets --timezone
        return column.cast(pa.string()).to_pylist()
    if types.is_floating(kind) or (types.is_integer(kind) and not column.null_count):
        return column.to_numpy(zero_copy_only=False).tolist()
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return [None if value is None else value.decode(errors="backslashreplace") for value in column.to_pylist()]
    return column.to_pylist()
