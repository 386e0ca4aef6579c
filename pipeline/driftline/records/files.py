"""CSV and JSON Lines files to batches, or to the messages that give those same batches."""

from collections.abc import Iterator
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftline.errors import DriftlineError
from driftline.records.assemble import Assembler
from driftline.records.batch import Batch, Origin
from driftline.records.blocks import STANDARD_INPUT, Rows, read_blocks
from driftline.records.columns import ROW, Columns
from driftline.records.csv_layout import find_layout
from driftline.records.csv_rows import csv_rows
from driftline.records.json_rows import is_json_lines, json_rows
from driftline.records.limits import MAX_MESSAGE_BYTES, TOO_LONG, Unusable, list_names, quote
from driftline.records.replay import to_messages
from driftline.records.spellings import Dates, Numbers
from driftline.records.times import is_date
from driftline.records.values import as_text
from driftline.settings import Reading

FAMILY = "file"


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
    """The records, half a megabyte at a time. The path "-" is standard input."""
    return (chunk for chunk, _ in _read(path, reading, Assembler(FAMILY, reading)))


def file_messages(path: Path, reading: Reading) -> Iterator[MessageChunk]:
    """Messages that decode to the records of `read_file`."""
    assembler = Assembler(FAMILY, reading)
    for (batch, bad_rows, bytes_read), rows in _read(path, reading, assembler):
        keys, values = to_messages(rows.columns, batch, assembler.needed_names(rows.columns), reading.label)
        if max(map(len, values), default=0) > MAX_MESSAGE_BYTES:
            fits = [len(value) <= MAX_MESSAGE_BYTES for value in values]
            lines = [line for row, line in enumerate(rows.lines) if row not in rows.columns.faults]
            too_long = [line for line, fit in zip(lines, fits, strict=True) if not fit]
            bad_rows = sorted(bad_rows + [BadRow(line, f"{TOO_LONG} as a message") for line in too_long])
            keys, values = list(compress(keys, fits)), list(compress(values, fits))
        yield MessageChunk(keys, values, bad_rows, bytes_read)


def _read(path: Path, reading: Reading, assembler: Assembler) -> Iterator[tuple[Chunk, Rows]]:
    try:
        yield from _chunks(path, reading, assembler)
    except (DriftlineError, Unusable) as error:
        source = "standard input" if path == STANDARD_INPUT else path
        raise DriftlineError(f"Cannot read {source}: {error}.") from None


def _rows(path: Path, reading: Reading) -> Iterator[tuple[Rows, bool]]:
    """Each block's rows, and whether the file is CSV."""
    blocks = read_blocks(path)
    head = next(block for block in blocks if block.is_last or block.text.strip())
    if "\0" in head.text[:64].partition("\n")[0]:
        raise DriftlineError("it is binary, or text in UTF-16; save it as CSV or JSON Lines in UTF-8")
    blocks = chain([head], blocks)
    is_csv = not is_json_lines(head.text)
    options = _Options(reading)
    for rows in csv_rows(blocks, find_layout(head.text)) if is_csv else json_rows(blocks):
        options.match(rows.columns, has_all_fields=is_csv or rows.block.is_last)
        yield rows, is_csv


def _chunks(path: Path, reading: Reading, assembler: Assembler) -> Iterator[tuple[Chunk, Rows]]:
    def read_ahead() -> Iterator[Columns]:
        if path != STANDARD_INPUT and path.is_file():  # a pipe can be read only once
            yield from (rows.columns for rows, _ in _rows(path, reading))

    numbers, dates = Numbers(), Dates(read_ahead, is_chosen=reading.time is not None)
    has_clock = None
    n_rows = n_records = 0
    for rows, is_csv in _rows(path, reading):
        columns, lines, block = rows
        time_names = assembler.time_names(columns)
        if has_clock is None and columns.named:
            has_clock = bool(time_names)
        if not has_clock:
            columns.named[ROW] = list(range(n_rows, n_rows + columns.size))
        if time_names:
            dates.respell(columns, time_names)
        if is_csv and columns.size:
            epochs = [name for name in time_names if not is_date(as_text(columns.named[name][0]))]
            numbers.respell(columns, assembler.feature_names(columns, time_names) + epochs)
        batch = assembler.assemble(columns, Origin(FAMILY), np.arange(columns.size))
        batch = batch._replace(offset=np.arange(n_records, n_records + batch.size))
        n_rows += columns.size
        n_records += batch.size
        bad_rows = [BadRow(lines[row], reason) for row, reason in sorted(columns.faults.items())]
        yield Chunk(batch, bad_rows, block.bytes_read), rows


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
