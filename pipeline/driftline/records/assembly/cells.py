"""A batch's values. A record's cells are sorted by field, and missing ones are left out.

So neither the order of its fields nor its neighbours' fields leave a trace in it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.records.assembly.values import as_number, as_text, as_texts
from driftline.records.batch import Batch, Stream
from driftline.records.limits import MAX_LABEL_BYTES, MAX_TEXT_BYTES, Unusable, check_length
from driftline.records.parsing.columns import Columns, Value, factorize
from driftline.records.roles import Role, unmark
from driftline_models.table import Field

Texts = dict[str, int]  # each text's index in the batch


class Cells(NamedTuple):
    fields: list[Field]
    width: np.ndarray
    field: np.ndarray
    value: np.ndarray


def make_batch(
    streams: list[Stream], stream: np.ndarray, time: np.ndarray, label: np.ndarray, cells: Cells, texts: Texts
) -> Batch:
    """Where the records came from is left for the caller to fill in."""
    zeros = np.zeros(len(time), np.int32)
    return Batch([], streams, cells.fields, list(texts), zeros, zeros, zeros, stream, time, label, *cells[1:])


def dense_cells(fields: list[Field], table: np.ndarray) -> Cells:
    """`table` is (n_records, n_fields), and `fields` are sorted."""
    value = np.add(table, 0.0, order="C").ravel()  # -0.0 becomes 0.0
    field = np.arange(len(fields), dtype=np.int32)[None].repeat(len(table), axis=0).ravel()
    is_present = np.isfinite(value)
    if is_present.all():
        return Cells(fields, np.full(len(table), len(fields), np.int32), field, value)
    return Cells(fields, is_present.reshape(table.shape).sum(1, np.int32), field[is_present], value[is_present])


def loose_cells(fields: list[Field], size: int, row: np.ndarray, field: np.ndarray, value: np.ndarray) -> Cells:
    """From cells and fields in any order."""
    ordered = sorted(set(fields))
    ranks = {each: rank for rank, each in enumerate(ordered)}
    field = np.array([ranks[each] for each in fields], np.int32)[field]
    order = np.argsort(row * len(ordered) + field, kind="stable")
    order = order[np.isfinite(value[order])]
    return Cells(ordered, np.bincount(row[order], minlength=size).astype(np.int32), field[order], value[order] + 0.0)


def read_mixed(values: Sequence[Value], texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """Each value as a number or an index into `texts`, and whether it is the latter."""
    distinct, codes = factorize(values)
    numbers = list(map(as_number, distinct))
    found = [
        texts.setdefault(_cut(as_text(value)), len(texts)) if number is None else number
        for value, number in zip(distinct, numbers, strict=True)
    ]
    return np.array(found, float)[codes], np.array([number is None for number in numbers], bool)[codes]


def text_field(marked: str) -> Field:
    """The field that takes a feature's text. Of the roles, only those of addresses suit text."""
    name, role, _ = unmark(marked)
    return Field(True, marked if role in (Role.DESTINATION, Role.PEER) else name)


def read_labels(columns: Columns, name: str | None, texts: Texts) -> np.ndarray:
    if name is None:
        return np.full(columns.size, -1, np.int32)
    labels, codes = as_texts(columns.coalesce([name]))
    reasons = {}
    for code, label in enumerate(labels):
        try:
            check_length("the label", label, MAX_LABEL_BYTES)
        except Unusable as fault:
            reasons[code] = str(fault)
    columns.blame(codes, reasons)
    indices = [texts.setdefault(label, len(texts)) if label else -1 for label in labels]
    return np.array(indices, np.int32)[codes]


def _cut(text: str) -> str:
    return text.encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
