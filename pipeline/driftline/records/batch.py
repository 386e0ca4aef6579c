"""Records as arrays: the one form in which they travel from decoding to scoring."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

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
        width = self.width[rows]
        cells = np.repeat(self.starts()[rows] - (np.cumsum(width) - width), width)
        cells += np.arange(len(cells))
        return self._replace(
            **{name: getattr(self, name)[rows] for name in PER_RECORD},
            field=self.field[cells],
            value=self.value[cells],
        )


PER_RECORD = ("origin", "offset", "part", "stream", "time", "label", "width")


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch that holds the records of one or more, in order."""
    if len(batches) == 1:
        return batches[0]
    origins: dict[Origin, int] = {}
    streams: dict[Stream, int] = {}
    fields: dict[Field, int] = {}
    texts: dict[str, int] = {}
    arrays = []
    for batch in batches:
        recoded = _recode_texts(batch, _codes(batch.texts, texts))._replace(
            origin=_codes(batch.origins, origins)[batch.origin],
            stream=_codes(batch.streams, streams)[batch.stream],
            field=_codes(batch.fields, fields)[batch.field],
        )
        arrays.append(recoded[4:])
    columns = map(np.concatenate, zip(*arrays, strict=True))
    return Batch(list(origins), list(streams), list(fields), list(texts), *columns)


def trim(batch: Batch) -> Batch:
    """The same records, with only the streams, fields and texts that they use."""
    texts_used = np.concatenate([batch.value[batch.text_cells()].astype(int), batch.label[batch.label >= 0]])
    texts, text_codes = _used(batch.texts, texts_used)
    streams, stream_codes = _used(batch.streams, batch.stream)
    fields, field_codes = _used(batch.fields, batch.field)
    return _recode_texts(batch, text_codes)._replace(
        streams=streams,
        fields=fields,
        texts=texts,
        stream=stream_codes[batch.stream],
        field=field_codes[batch.field],
    )


def _codes(entries: Sequence[Entry], known: dict[Entry, int]) -> np.ndarray:
    return np.array([known.setdefault(entry, len(known)) for entry in entries], np.int32)


def _used(entries: Sequence[Entry], codes: np.ndarray) -> tuple[list[Entry], np.ndarray]:
    is_used = np.zeros(len(entries), bool)
    is_used[codes] = True
    return [entries[i] for i in np.flatnonzero(is_used).tolist()], np.cumsum(is_used, dtype=np.int32) - 1


def _recode_texts(batch: Batch, codes: np.ndarray) -> Batch:
    if not len(codes):
        return batch
    value, cells = batch.value.copy(), batch.text_cells()
    value[cells] = codes[value[cells].astype(int)]
    return batch._replace(value=value, label=np.where(batch.label < 0, batch.label, codes[batch.label]))
