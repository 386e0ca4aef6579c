"""A batch as it is stored in Kafka: its lists as they are, and its arrays as little-endian bytes."""

from collections.abc import Iterator

import msgspec
import numpy as np

from driftline.records.batch import Batch, Origin, Stream, trim
from driftline_models.table import Field

ARRAYS = {
    "origin": "<i4",
    "offset": "<i8",
    "part": "<i4",
    "stream": "<i4",
    "time": "<f8",
    "label": "<i4",
    "width": "<i4",
    "field": "<i4",
    "value": "<f8",
}
_RECORD_BYTES, _CELL_BYTES = 36, 12


class Pack(msgspec.Struct, tag="records"):
    origins: list[Origin]
    streams: list[Stream]
    fields: list[Field]
    texts: list[str]
    arrays: list[memoryview]


def to_packs(batch: Batch, max_bytes: int) -> Iterator[Pack]:
    """The batch in order, cut so that each pack of several records encodes to about `max_bytes` or less."""
    size = _RECORD_BYTES * batch.size + _CELL_BYTES * len(batch.value)
    if size <= max_bytes or batch.size == 1:
        batch = trim(batch)
        pack = Pack(list(batch.origins), list(batch.streams), list(batch.fields), list(batch.texts), [])
        size += len(msgspec.msgpack.encode(pack))
        if size <= max_bytes or batch.size == 1:
            pack.arrays = [np.ascontiguousarray(getattr(batch, name), kind).data for name, kind in ARRAYS.items()]
            yield pack
            return
    for rows in np.array_split(np.arange(batch.size), min(size // max_bytes + 1, batch.size)):
        yield from to_packs(batch.take(rows), max_bytes)


def from_pack(pack: Pack) -> Batch:
    # Copied, so that every kernel is compiled for one kind of array: aligned and writable.
    arrays = (np.frombuffer(data, kind).copy() for data, kind in zip(pack.arrays, ARRAYS.values(), strict=True))
    return Batch(pack.origins, pack.streams, pack.fields, pack.texts, *arrays)
