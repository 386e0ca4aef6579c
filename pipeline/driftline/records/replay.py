"""A file's rows as JSON messages.

Ignored fields are left out, and keys and tags move to one reserved field. So a worker that was not
told of them finds the same streams, tags and features.
"""

from urllib.parse import urlencode

import msgspec

from driftline.records.batch import Batch
from driftline.records.columns import TAGS, Column, Columns, entries


def to_messages(columns: Columns, batch: Batch, names: list[str], label: str | None) -> tuple[list[bytes], list[bytes]]:
    """The Kafka key and value of each record in `batch`, which was assembled from `columns`."""
    rows: list[dict] = [{} for _ in range(columns.size)]
    for name in names:
        _fill(rows, name, columns.named[name])
    if label in columns.named:
        _fill(rows, label, columns.named[label])
    records = [record for row, record in enumerate(rows) if row not in columns.faults]
    codes = batch.stream.tolist()
    tags = [urlencode(stream.tags) for stream in batch.streams]
    _fill(records, TAGS, [tags[code] for code in codes])
    keys = [stream.name.encode() for stream in batch.streams]
    return [keys[code] for code in codes], list(map(msgspec.json.encode, records))


def _fill(records: list[dict], name: str, column: Column) -> None:
    for row, value in entries(column):
        if value is not None and value != "":
            records[row][name] = value
