"""Batches as plain values, which tests can compare."""

import json
from typing import NamedTuple

import numpy as np

from driftline.records.batch import Origin, concatenate
from driftline.records.files import file_messages, read_file
from driftline.records.messages import Decoder, Messages
from driftline.records.roles import SEPARATOR
from driftline.settings import Reading

KAFKA_TIME = 1_600_000_000.0


class Record(NamedTuple):
    stream: str
    tags: tuple
    time: float
    label: str | None
    cells: list  # (name, number or text), in the batch's order


def records(batch):
    assert np.isfinite(batch.time).all() and np.isfinite(batch.value).all()
    assert not np.signbit(batch.value[batch.value == 0]).any()  # so equal values have equal bits
    assert batch.width.sum() == len(batch.field) == len(batch.value)
    assert {batch.stream.dtype, batch.label.dtype, batch.width.dtype, batch.field.dtype} == {np.dtype("i4")}
    cells = [
        (batch.fields[code].name, batch.texts[int(value)] if batch.fields[code].is_text else value)
        for code, value in zip(batch.field.tolist(), batch.value.tolist(), strict=True)
    ]
    return [
        Record(
            batch.streams[batch.stream[row]].name,
            batch.streams[batch.stream[row]].tags,
            float(batch.time[row]),
            batch.texts[batch.label[row]] if batch.label[row] >= 0 else None,
            cells[start : start + batch.width[row]],
        )
        for row, start in enumerate(batch.starts())
    ]


def fetch(values, keys=None):
    """Messages from offset 100. Values that are not bytes or None are sent as JSON."""
    values = [value if isinstance(value, bytes | None) else json.dumps(value).encode() for value in values]
    size = len(values)
    offsets = list(range(100, 100 + size))
    return Messages(Origin("metrics"), offsets, keys or [None] * size, values, [int(KAFKA_TIME * 1000)] * size)


def decode_one(value, kafka_key=None, **reading):
    """The message's record, or the reason why it has none."""
    batch, rejects = Decoder(Reading(**reading)).decode(fetch([value], [kafka_key]))
    return rejects[0].reason if rejects else records(batch)[0]


def read(path, **reading):
    """The file's records and bad rows."""
    chunks = list(read_file(path, Reading(**reading)))
    batch = concatenate([chunk.batch for chunk in chunks])
    assert batch.offset.tolist() == list(range(batch.size))
    return records(batch), [row for chunk in chunks for row in chunk.bad_rows]


def decode_all(*values, **reading):
    """The messages' records, with cells by name and any role after a space. None may be rejected."""
    batch, rejects = Decoder(Reading(**reading)).decode(fetch(values))
    assert not rejects
    return [
        record._replace(cells={name.replace(SEPARATOR, " "): value for name, value in record.cells})
        for record in records(batch)
    ]


def replay(path, sending, receiving):
    chunks = list(file_messages(path, sending))
    keys = [key for chunk in chunks for key in chunk.keys]
    batch, rejects = Decoder(receiving).decode(fetch([value for chunk in chunks for value in chunk.values], keys))
    assert not rejects
    return records(batch), [row for chunk in chunks for row in chunk.bad_rows]
