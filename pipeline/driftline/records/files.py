"""CSV and JSON Lines files to batches, or to the messages that give those same batches."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
import numpy as np

from driftline.errors import DriftlineError
from driftline.records.assemble import Assembler
from driftline.records.batch import Batch, Origin
from driftline.records.blocks import Block, read_blocks
from driftline.records.columns import ROW, TAGS, Column, Columns, entries
from driftline.records.csv_layout import find_layout
from driftline.records.csv_rows import csv_rows
from driftline.records.json_rows import is_json_lines, json_rows
from driftline.records.limits import Unusable, list_names, quote
from driftline.records.spellings import Dates, Numbers
from driftline.records.times import is_date
from driftline.records.values import as_text
from driftline.settings import Reading

FAMILY = "file"
_NUMBERS: Any = list[int | float | None]


class BadRow(NamedTuple):
    line: int  # from 1
    reason: str


class Chunk(NamedTuple):
    batch: Batch
    bad_rows: list[BadRow]
    bytes_read: int  # the position in the file as it is stored


class MessageChunk(NamedTuple):
    keys: list[bytes]  # the streams' names
    values: list[bytes]  # JSON
    bad_rows: list[BadRow]
    bytes_read: int


def read_file(path: Path, reading: Reading) -> Iterator[Chunk]:
    """The records, a megabyte or so at a time. The path "-" is standard input."""
    return (chunk for chunk, _ in _read(path, reading, Assembler(FAMILY, reading)))


def file_messages(path: Path, reading: Reading) -> Iterator[MessageChunk]:
    """Messages that decode to the records of `read_file`.

    Ignored fields are left out, and keys and tags move to one reserved field. So a worker that was
    not told of them finds the same streams, tags and features.
    """
    assembler = Assembler(FAMILY, reading)
    for (batch, bad_rows, bytes_read), columns in _read(path, reading, assembler):
        time_names = assembler.time_names(columns)
        features = assembler.feature_names(columns, time_names)
        rows: list[dict] = [{} for _ in range(columns.size)]
        for name in dict.fromkeys([*time_names, *features, reading.label]):
            if name in columns.named:
                column = columns.named[name]
                _fill(rows, name, column if name == reading.label else _typed(column))
        records = [record for row, record in enumerate(rows) if row not in columns.faults]
        codes = batch.stream.tolist()
        if any(tags := [urlencode(stream.tags) for stream in batch.streams]):
            _fill(records, TAGS, [tags[code] for code in codes])
        names = [stream.name.encode() for stream in batch.streams]
        values = list(map(msgspec.json.encode, records))
        yield MessageChunk([names[code] for code in codes], values, bad_rows, bytes_read)


def _typed(column: Column) -> Column:
    """Numbers in place of their text, which makes messages shorter and quicker to decode."""
    try:
        return msgspec.convert(column, _NUMBERS, strict=False)
    except msgspec.ValidationError:
        return column


def _fill(records: list[dict], name: str, column: Column) -> None:
    for row, value in entries(column):
        if value is not None and value != "":
            records[row][name] = value


def _read(path: Path, reading: Reading, assembler: Assembler) -> Iterator[tuple[Chunk, Columns]]:
    try:
        yield from _chunks(read_blocks(path), reading, assembler)
    except (DriftlineError, Unusable) as error:
        raise DriftlineError(
            f"Cannot read {'standard input' if str(path) == '-' else path}: {error}."
        ) from None


def _chunks(
    blocks: Iterator[Block], reading: Reading, assembler: Assembler
) -> Iterator[tuple[Chunk, Columns]]:
    head = next(blocks)
    if "\0" in head.text.lstrip()[:64].partition("\n")[0]:
        raise DriftlineError("it is binary, or text in UTF-16; save it as CSV or JSON Lines in UTF-8")
    blocks = chain([head], blocks)
    if is_json_lines(head.text):
        source, numbers = json_rows(blocks), None
    else:
        layout = find_layout(head.text)
        source, numbers = csv_rows(blocks, layout), Numbers()
    options, dates = _Options(reading), Dates(is_chosen=reading.time is not None)
    has_clock = None
    n_rows = n_records = 0
    for columns, lines, block in source:
        options.match(columns, has_all_fields=block.is_last or numbers is not None)
        time_names = [name for name in assembler.time_names(columns) if name in columns.named]
        if has_clock is None and columns.named:
            has_clock = bool(time_names)
        if not has_clock:
            columns.named[ROW] = list(range(n_rows, n_rows + columns.size))
        if time_names:
            dates.respell(columns, time_names)
        if numbers and columns.size:
            counted = [name for name in time_names if not is_date(as_text(columns.named[name][0]))]
            numbers.respell(columns, assembler.feature_names(columns, time_names) + counted)
        batch = assembler.assemble(columns, Origin(FAMILY), np.arange(columns.size))
        batch = batch._replace(offset=np.arange(n_records, n_records + batch.size))
        n_rows += columns.size
        n_records += batch.size
        bad_rows = [BadRow(lines[row], reason) for row, reason in sorted(columns.faults.items())]
        yield Chunk(batch, bad_rows, block.bytes_read), columns


class _Options:
    """Matches the fields that options name with a file's own, which may differ in letter case."""

    def __init__(self, reading: Reading) -> None:
        named = {
            "key": reading.key,
            "time": [reading.time],
            "label": [reading.label],
            "tag": reading.tag,
            "ignore": reading.ignore,
        }
        self._unseen = [(option, name) for option in named for name in named[option] if name is not None]
        self._wanted = {name for _, name in self._unseen}
        self._renames: dict[str, str] = {}

    def match(self, columns: Columns, *, has_all_fields: bool) -> None:
        """Rename columns to the options' spelling, and refuse an option that names none."""
        names = list(columns.named)
        if not names:
            return
        for option, wanted in list(self._unseen):
            alike = [name for name in names if name.lower() == wanted.lower() and name not in self._wanted]
            if wanted not in names and len(alike) == 1:
                self._renames[alike[0]] = wanted
            elif wanted not in names and not (
                option == "ignore" and any(name.startswith(f"{wanted}.") for name in names)
            ):
                # In JSON Lines an optional field may first come late, but every record needs these two.
                if has_all_fields or option in ("key", "time"):
                    raise DriftlineError(
                        f"--{option} {quote(wanted)} is not a field; its fields are: {list_names(names)}"
                    )
                continue
            self._unseen.remove((option, wanted))
        for name, wanted in self._renames.items():
            if name in columns.named:
                columns.named[wanted] = columns.named.pop(name)
