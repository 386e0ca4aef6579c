"""Records as arrays: the one form in which they travel from decoding to scoring."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from driftline_models.table import Field

Entry = TypeVar("Entry", bound=Hashable)


class Stream(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One thing watched. Family and name identify it; its tags may change from record to record."""

    family: str
    name: str
    tags: tuple[tuple[str, str], ...] = ()


class Origin(NamedTuple):
    """An input partition. A topic that is deleted and made again has another incarnation."""

    topic: str
    partition: int = 0
    incarnation: str = ""


class Batch(NamedTuple):
    """Records in input order. A record holds only the fields that it has, so shapes can mix freely."""

    origins: Sequence[Origin]
    streams: Sequence[Stream]
    fields: Sequence[Field]
    texts: Sequence[str]

    # One entry per record.
    origin: np.ndarray  # int32, into `origins`
    offset: np.ndarray  # int64, of the message; in a file, the record's number from 0
    part: np.ndarray  # int32, the record's index in a message of several; -1 if it is the only one
    stream: np.ndarray  # int32, into `streams`
    time: np.ndarray  # float64, epoch seconds, finite
    label: np.ndarray  # int32, into `texts`; -1 if unlabelled
    width: np.ndarray  # int32, how many cells the record has

    # One entry per cell, record after record.
    field: np.ndarray  # int32, into `fields`
    value: np.ndarray  # float64, finite or NaN for missing; for a text field, an index into `texts`

    @property
    def size(self) -> int:
        return len(self.time)

    def starts(self) -> np.ndarray:
        """(n_records,) the index of each record's first cell."""
        return np.cumsum(self.width, dtype=np.int64) - self.width

    def text_cells(self) -> np.ndarray:
        """The indices of the cells that hold text."""
        is_text = np.array([field.is_text for field in self.fields], bool)
        if not is_text.any():
            return np.empty(0, np.int64)
        return np.flatnonzero(is_text[self.field] & ~np.isnan(self.value))

    def take(self, rows: np.ndarray) -> "Batch":
        """The records at the indices `rows`, with the same lists."""
        columns = {name: getattr(self, name).take(rows) for name in PER_RECORD}
        if self.size and self.width.min() == self.width.max():
            field, value = (cells.reshape(self.size, -1).take(rows, 0).ravel() for cells in (self.field, self.value))
            return self._replace(**columns, field=field, value=value)
        width = columns["width"]
        cells = np.repeat(self.starts()[rows] - (np.cumsum(width) - width), width)
        cells += np.arange(len(cells))
        return self._replace(**columns, field=self.field.take(cells), value=self.value.take(cells))

    def cut(self, ends: Iterable[int]) -> Iterator["Batch"]:
        """Consecutive pieces that end before these records, and share this batch's lists and memory."""
        cell = 0
        for start, end in pairwise([0, *ends]):
            columns = {name: getattr(self, name)[start:end] for name in PER_RECORD}
            cells = slice(cell, cell := cell + int(columns["width"].sum()))
            yield self._replace(**columns, field=self.field[cells], value=self.value[cells])


PER_RECORD = ("origin", "offset", "part", "stream", "time", "label", "width")


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch that holds the records of one or more, in order."""
    if len(batches) == 1:
        return batches[0]
    origins, streams, fields, texts = (defaultdict[Any, int](count().__next__) for _ in range(4))
    arrays = []
    for batch in batches:
        recoded = _recode_texts(batch, _codes(batch.texts, texts))._replace(
            origin=_recode(batch.origin, _codes(batch.origins, origins)),
            stream=_recode(batch.stream, _codes(batch.streams, streams)),
            field=_recode(batch.field, _codes(batch.fields, fields)),
        )
        arrays.append(recoded[4:])
    columns = map(np.concatenate, zip(*arrays, strict=True))
    return Batch(list(origins), list(streams), list(fields), list(texts), *columns)


def trim(batch: Batch) -> Batch:
    """The same records, with only the streams, fields and texts that they use."""
    used, stream = renumber(batch.stream, len(batch.streams))
    return trim_cells(batch)._replace(streams=pick(batch.streams, used), stream=stream)


def trim_cells(batch: Batch) -> Batch:
    """The same records, with only the fields and texts that they use."""
    if batch.texts:
        texts_used = np.concatenate([batch.value[batch.text_cells()].astype(int), batch.label[batch.label >= 0]])
        used, codes = _used(texts_used, len(batch.texts))
        batch = _recode_texts(batch, codes)._replace(texts=pick(batch.texts, used))
    if batch.width.max(initial=0) < len(batch.fields):  # or else one record alone has them all
        used, field = renumber(batch.field, len(batch.fields))
        batch = batch._replace(fields=pick(batch.fields, used), field=field)
    return batch


def renumber(codes: np.ndarray, n_entries: int) -> tuple[np.ndarray, np.ndarray]:
    """The entries of a list that `codes` use, and the codes into only those."""
    used, new_codes = _used(codes, n_entries)
    return used, _recode(codes, new_codes)


def split_by(keys: np.ndarray, items: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key with its items, which keep their order."""
    least, most = keys.min(), keys.max()
    if least == most:
        yield int(least), items
        return
    order = np.argsort((keys - least).astype(np.min_scalar_type(most - least)), kind="stable")  # narrow sorts fastest
    for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield int(keys[members[0]]), items[members]


def _codes(entries: Sequence[Entry], known: defaultdict[Entry, int]) -> np.ndarray:
    return np.fromiter(map(known.__getitem__, entries), np.int32, len(entries))


def _used(codes: np.ndarray, n_entries: int) -> tuple[np.ndarray, np.ndarray]:
    """The entries that are used, and each entry's code among them."""
    is_used, new_codes = np.zeros(n_entries, bool), np.zeros(n_entries, np.int32)
    is_used[codes] = True
    used = np.flatnonzero(is_used)
    new_codes[used] = np.arange(len(used))
    return used, new_codes


def pick(entries: Sequence[Entry], indices: np.ndarray) -> list[Entry]:
    return list(map(entries.__getitem__, indices.tolist()))


def _recode(old: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return old if _changes_nothing(codes) else codes.take(old)


def _changes_nothing(codes: np.ndarray) -> bool:
    return not len(codes) or (codes[-1] == len(codes) - 1 and np.array_equal(codes, np.arange(len(codes))))


def _recode_texts(batch: Batch, codes: np.ndarray) -> Batch:
    if _changes_nothing(codes):
        return batch
    value, cells = batch.value.copy(), batch.text_cells()
    value[cells] = codes[value[cells].astype(int)]
    return batch._replace(value=value, label=np.where(batch.label < 0, batch.label, codes[batch.label]))
