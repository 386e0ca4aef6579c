"""A file's records as messages.

A plain record becomes flat JSON. Its ignored fields are left out, and its keys and tags move to one
reserved field, so a worker that was not told of them finds the same streams, tags and features.
A message in a known format goes as it is.
"""

from contextlib import suppress
from urllib.parse import urlencode

import msgspec
import numpy as np

from driftline.records.batch import Batch
from driftline.records.files.contents import Part
from driftline.records.parsing.columns import TAGS, Column, Columns, entries

# A message in a known format may hold many streams. One key for all keeps each stream in one partition.
_SHARED_KEY = b"replay"


def to_messages(
    part: Part, batch: Batch, names: list[str], label: str | None
) -> tuple[list[int], list[bytes], list[bytes]]:
    """Each message's row in `part`, key and value. `batch` was assembled from it, and needs the fields `names`."""
    columns, places, points, *_ = part.parsed
    known = np.concatenate([batch.offset[:0], *(each.message for *_, each in points)])
    is_known = np.isin(batch.offset, known)
    is_sent = np.isin(places.message, batch.offset[~is_known])
    is_sent[list(columns.faults)] = False
    if part.is_csv:
        _unquote_numbers(columns, [name for name in names if name != label])
    plain = _plain_messages(columns, np.flatnonzero(is_sent), batch.take(np.flatnonzero(~is_known)), names)
    if not points:
        return batch.offset.tolist(), *plain
    assert isinstance(part.rows.content, list)
    messages = [(row, _SHARED_KEY, part.rows.content[row]) for row in set(batch.offset[is_known].tolist())]
    messages += zip(batch.offset[~is_known].tolist(), *plain, strict=True)
    messages.sort(key=lambda message: message[0])
    return [row for row, _, _ in messages], [key for _, key, _ in messages], [value for *_, value in messages]


def _unquote_numbers(columns: Columns, names: list[str]) -> None:
    """Make numbers of the columns that hold nothing else. Integers stay exact, since one may be an id."""
    for name in names:
        with suppress(msgspec.ValidationError):
            numbers: list = msgspec.convert(list(columns.named[name]), list[int | float], strict=False)
            columns.named[name] = numbers


def _plain_messages(
    columns: Columns, sent: np.ndarray, batch: Batch, names: list[str]
) -> tuple[list[bytes], list[bytes]]:
    rows: list[dict] = [{} for _ in range(columns.size)]
    for name in names:
        _fill(rows, name, columns.named[name])
    records = [rows[row] for row in sent.tolist()]
    codes = batch.stream.tolist()
    tags = [urlencode(stream.tags) for stream in batch.streams]
    _fill(records, TAGS, [tags[code] for code in codes])
    keys = [stream.name.encode() for stream in batch.streams]
    return [keys[code] for code in codes], list(map(msgspec.json.encode, records))


def _fill(records: list[dict], name: str, column: Column) -> None:
    for row, value in entries(column):
        if value is not None and value != "":
            records[row][name] = value
