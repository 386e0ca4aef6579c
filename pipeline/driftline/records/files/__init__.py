"""Files to batches, or to the messages that give those same batches."""

from collections.abc import Collection, Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftline.errors import DriftlineError
from driftline.records.account import Account
from driftline.records.assembly.assembler import Assembler
from driftline.records.assembly.times import is_date
from driftline.records.assembly.values import as_text
from driftline.records.batch import Batch, Origin, concatenate
from driftline.records.files.blocks import STANDARD_INPUT, open_file
from driftline.records.files.contents import Part, read_parts
from driftline.records.files.named_fields import NamedFields
from driftline.records.files.replay import to_messages
from driftline.records.files.spellings import Dates, Numbers
from driftline.records.limits import MAX_SENT_BYTES, Unusable
from driftline.records.parsing.columns import ROW, Columns
from driftline.settings import Reading

FAMILY = "file"
_PARTS_IN_CHUNK = 4  # scoring is quicker on large batches
_RECORDS_IN_CHUNK = 20_000  # enough, however short the lines are


class BadRow(NamedTuple):
    line: int  # from 1
    reason: str


class Chunk(NamedTuple):
    batch: Batch
    bad_rows: list[BadRow]
    bytes_read: int  # the position in the file as it is stored


class MessageChunk(NamedTuple):
    keys: list[bytes]
    values: list[bytes]
    bad_rows: list[BadRow]
    bytes_read: int


def read_file(
    path: Path, reading: Reading, account: Account | None = None, known: Collection[str] = ()
) -> Iterator[Chunk]:
    """The records, two megabytes or so at a time. The path "-" is standard input.

    A field whose name differs from a `known` one only in letter case takes that name.
    """
    n_records = 0
    chunks: list[Chunk] = []
    for chunk, part in _File(path, reading, account or Account(), known).read():
        chunks.append(chunk)
        is_full = len(chunks) == _PARTS_IN_CHUNK or sum(each.batch.size for each in chunks) >= _RECORDS_IN_CHUNK
        if is_full or part.rows.is_last:
            batch = concatenate([each.batch for each in chunks])
            batch = batch._replace(offset=n_records + np.arange(batch.size), part=np.full(batch.size, -1, np.int32))
            yield Chunk(batch, [row for each in chunks for row in each.bad_rows], chunk.bytes_read)
            n_records, chunks = n_records + batch.size, []


def file_messages(path: Path, reading: Reading) -> Iterator[MessageChunk]:
    """Messages that decode to the records of `read_file`."""
    file = _File(path, reading, Account())
    for (batch, bad_rows, bytes_read), part in file.read():
        names = file.assembler.plain.needed_names(part.parsed.plain)
        rows, keys, values = to_messages(part, batch, names, reading.label)
        if max(map(len, values), default=0) > MAX_SENT_BYTES:
            fits = [len(value) <= MAX_SENT_BYTES for value in values]
            reason = f"longer than {MAX_SENT_BYTES:,} bytes as a message, which Kafka would refuse"
            too_long = [BadRow(part.rows.lines[row], reason) for row, fit in zip(rows, fits, strict=True) if not fit]
            bad_rows = sorted(bad_rows + too_long)
            keys, values = list(compress(keys, fits)), list(compress(values, fits))
        yield MessageChunk(keys, values, bad_rows, bytes_read)


class _File:
    def __init__(self, path: Path, reading: Reading, account: Account, known: Collection[str] = ()) -> None:
        self.assembler = Assembler(FAMILY, reading, account)
        self._path, self._reading, self._account = path, reading, account
        self._named_fields, self._has_format = NamedFields(reading, known), False
        self._numbers, self._dates = Numbers(), Dates(self._read_ahead, reading)
        self._has_clock: bool | None = None
        self._n_plain = 0

    def read(self) -> Iterator[tuple[Chunk, Part]]:
        """In these batches, a record's offset is its row in the part."""
        try:
            n_rows = 0
            for part, bytes_read in self._parts(self._named_fields):
                lines, faults = part.rows.lines, part.parsed.faults
                self._prepare(part)
                row_ms = range(1000 * n_rows, 1000 * (n_rows + len(lines)), 1000)
                batch = self.assembler.assemble(part.parsed, Origin(FAMILY), None, row_ms)
                if self._has_format:
                    self._named_fields.check(self._account.names, has_all_fields=part.rows.is_last)
                n_rows += len(lines)
                yield Chunk(batch, [BadRow(lines[row], why) for row, why in sorted(faults.items())], bytes_read), part
        except (DriftlineError, Unusable) as error:
            source = "standard input" if self._path == STANDARD_INPUT else self._path
            raise DriftlineError(f"Cannot read {source}: {error}.") from None

    def _parts(self, named_fields: NamedFields) -> Iterator[tuple[Part, int]]:
        with open_file(self._path) as opened:
            for part in read_parts(opened, self.assembler.recogniser):
                self._has_format |= bool(part.parsed.points)
                if not self._has_format:
                    named_fields.match(part.parsed.plain, has_all_fields=part.is_csv or part.rows.is_last)
                yield part, opened.stored.count

    def _read_ahead(self) -> Iterator[Columns]:
        if self._path != STANDARD_INPUT and self._path.is_file():  # a pipe can be read only once
            yield from (part.parsed.plain for part, _ in self._parts(NamedFields(self._reading)))

    def _prepare(self, part: Part) -> None:
        """Give plain rows what only the whole file can tell: their number, and how their values are spelled."""
        columns, plain = part.parsed.plain, self.assembler.plain
        time_names = plain.time_names(columns)
        if self._has_clock is None and columns.named:
            self._has_clock = bool(time_names)
        if not self._has_clock:
            columns.named[ROW] = list(range(self._n_plain, self._n_plain + columns.size))
        self._n_plain += columns.size
        if time_names:
            self._dates.respell(columns, time_names)
        if part.is_csv and columns.size:
            epochs = [name for name in time_names if not is_date(as_text(columns.named[name][0]))]
            self._numbers.respell(columns, [*plain.features(columns, time_names), *epochs])
