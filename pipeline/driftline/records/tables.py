"""Batches as dense tables, for work that has no streams: training and classifying."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from driftline.records.batch import Batch
from driftline_models.table import Field, Table


class Examples(NamedTuple):
    table: Table
    labels: list[str | None]
    streams: list[str]


def to_table(batch: Batch, fields: Sequence[Field]) -> Table:
    column_of = {field: column for column, field in enumerate(fields)}
    columns = np.array([column_of.get(field, -1) for field in batch.fields], np.int64)
    values = np.full((batch.size, len(fields)), np.nan)
    _spread(batch.width, batch.field, batch.value, columns, values)
    return Table(fields, values, batch.texts)


def labels_of(batch: Batch) -> list[str | None]:
    return np.array([*batch.texts, None], object)[batch.label].tolist()


def to_examples(batches: Iterable[Batch]) -> Examples:
    """All the records, with all their fields. Each batch is dropped once it is read."""
    fields: dict[Field, None] = {}
    texts: dict[str, int] = {}
    labels: list[str | None] = []
    streams: list[str] = []
    pieces = []  # a later one may have more columns
    for batch in batches:
        fields |= dict.fromkeys(batch.fields)
        pieces.append(piece := to_table(batch, list(fields)).values)
        codes = np.array([*(texts.setdefault(text, len(texts)) for text in batch.texts), np.nan])
        is_text = np.array([field.is_text for field in fields], bool)
        piece[:, is_text] = codes[np.fmax(piece[:, is_text], -1).astype(int)]
        labels += labels_of(batch)
        streams += np.array([stream.name for stream in batch.streams], object)[batch.stream].tolist()
    values, stop = np.empty((len(labels), len(fields))), len(labels)
    while pieces:
        size, width = pieces[-1].shape
        values[stop - size : stop, :width], values[stop - size : stop, width:] = pieces.pop(), np.nan
        stop -= size
    return Examples(Table(list(fields), values, list(texts)), labels, streams)


@numba.njit(cache=True)
def _spread(width: np.ndarray, field: np.ndarray, value: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    start = 0
    for row in range(len(width)):
        for cell in range(start, start + width[row]):
            if columns[field[cell]] >= 0 and not np.isnan(value[cell]):
                values[row, columns[field[cell]]] = value[cell]
        start += width[row]
