"""Batches to the packs that `features` holds, and back."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import msgspec
import numpy as np

from driftline.records.batch import Batch, concatenate, renumber, trim_cells
from driftline.records.pack_layout import Integers, Pack
from driftline.records.roster import Roster

_INTEGERS = dict.fromkeys(("origin", "part", "stream", "label", "width", "field"), np.int32) | {"offset": np.int64}


def to_packs(batch: Batch, max_bytes: int) -> Iterator[Pack]:
    """The batch in order, cut so that each pack of several records encodes to `max_bytes` or less."""
    batch = batch._replace(streams=Roster.of(batch.streams))
    size = 12 * batch.size + 8 * len(batch.value)  # a guess, which spares packing what is far too large
    if size <= max_bytes or batch.size == 1:
        pack = _pack(trim_cells(batch))
        if (size := _size(pack)) <= max_bytes or batch.size == 1:
            yield pack
            return
    count = min(size // max_bytes + 1, batch.size)
    for piece in batch.cut([batch.size * (n + 1) // count for n in range(count)]):
        yield from to_packs(piece, max_bytes)


def from_packs(packs: Sequence[Pack]) -> Batch:
    batch = chain(list(map(_unpack, packs)))
    # So that every kernel is compiled for one kind of array: aligned and writable.
    time, value = (np.require(column, None, ["A", "W"]) for column in (batch.time, batch.value))
    return batch._replace(time=time, value=value)


def chain(batches: Sequence[Batch]) -> Batch:
    """As `concatenate`, but each batch's streams are appended without a look at them, so they may repeat."""
    if len(batches) == 1:
        return batches[0]
    rosters = [Roster.of(batch.streams) for batch in batches]
    firsts = accumulate(map(len, rosters), initial=0)
    shifted = [b._replace(streams=(), stream=b.stream + first) for b, first in zip(batches, firsts, strict=False)]
    return concatenate(shifted)._replace(streams=Roster.chain(rosters))


def _size(pack: Pack) -> int:
    """At most, once it is encoded. The values are not copied for this."""
    rest = msgspec.structs.replace(pack, value=memoryview(b""))
    return len(msgspec.msgpack.encode(rest)) + pack.value.nbytes + 3  # a longer length


def _pack(batch: Batch) -> Pack:
    used, stream = renumber(batch.stream, len(batch.streams))
    width = int(batch.width[0]) if batch.size else 0
    is_uniform = bool(
        (batch.width == width).all() and np.array_equal(batch.field[width:], batch.field[: -width or None])
    )
    batch = batch._replace(stream=stream, field=batch.field[:width] if is_uniform else batch.field)
    return Pack(
        list(batch.origins),
        Roster.of(batch.streams).take(used).data.data,
        list(batch.fields),
        list(batch.texts),
        [_narrow(getattr(batch, name)) for name in _INTEGERS],
        is_uniform,
        np.ascontiguousarray(batch.time, "<f8").data,
        np.ascontiguousarray(batch.value, "<f8").data,
    )


def _unpack(pack: Pack) -> Batch:
    time, value = np.frombuffer(pack.time, "<f8"), np.frombuffer(pack.value, "<f8")
    repeats = max(len(time), 1) if pack.is_uniform else 1
    integers = {
        name: _widen(stored, len(value) // repeats if name == "field" else len(time), kind)
        for (name, kind), stored in zip(_INTEGERS.items(), pack.integers, strict=True)
    }
    integers["field"] = np.tile(integers["field"], repeats)
    return Batch(pack.origins, Roster.join([pack.streams]), pack.fields, pack.texts, time=time, value=value, **integers)


def _narrow(numbers: np.ndarray) -> Integers:
    least, most = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
    if least == most:
        return Integers(least, memoryview(b""))
    kind = np.min_scalar_type(most - least).newbyteorder("<")
    return Integers(least, (numbers - least if least else numbers).astype(kind).data)


def _widen(stored: Integers, count: int, kind: type) -> np.ndarray:
    if not stored.differences.nbytes:
        return np.full(count, stored.least, kind)
    numbers: np.ndarray = np.frombuffer(stored.differences, f"<u{stored.differences.nbytes // count}").astype(kind)
    if stored.least:
        numbers += stored.least
    return numbers
