"""A file, gzipped or not, as bytes or as blocks of whole lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from driftline.errors import DriftlineError
from driftline.records.limits import MAX_MESSAGE_BYTES
from driftline.records.parsing.columns import Columns

STANDARD_INPUT = Path("-")
BLOCK_CHARACTERS = 1 << 19
_GZIP_START = b"\x1f"
_BUFFER_BYTES = 1 << 16


class Block(NamedTuple):
    text: str  # every line ends in "\n"; one past the limit on messages may be cut, but is still past it
    first_line: int
    is_last: bool


class Rows(NamedTuple):
    """A part of a file, other than its empty lines."""

    content: Columns | list[bytes]  # a table, or messages
    lines: range | list[int]  # each row's line number; in a binary file, its number from 1
    is_last: bool
    faults: dict[int, str] | None = None  # why some messages only stand in for a bad row


class _Counting(io.RawIOBase):
    """Counts what is read, since a pipe cannot tell its position."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


class Opened:
    def __init__(self, file: BinaryIO) -> None:
        self.stored = _Counting(file)
        self.data = io.BufferedReader(self.stored, _BUFFER_BYTES)
        self.seekable = file if file.seekable() else None
        if self.data.peek(1).startswith(_GZIP_START):
            self.data = io.BufferedReader(_Counting(gzip.GzipFile(fileobj=self.data)), _BUFFER_BYTES)
            self.seekable = None
        self.start = self.data.peek(1)  # up to a whole buffer

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.data, "utf-8-sig", "replace")


@contextmanager
def open_file(path: Path) -> Iterator[Opened]:
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            yield Opened(file)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DriftlineError(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise DriftlineError(error.strerror or str(error)) from None


def read_blocks(reader: io.TextIOWrapper) -> Iterator[Block]:
    """At least one block."""
    line, is_last = 1, False
    while not is_last:
        text = reader.read(BLOCK_CHARACTERS)
        is_last = len(text) < BLOCK_CHARACTERS
        if text and not text.endswith("\n"):
            rest = "" if is_last else reader.readline(MAX_MESSAGE_BYTES + 1)
            text += rest.removesuffix("\n") + "\n"
            while rest and not rest.endswith("\n"):
                rest = reader.readline(BLOCK_CHARACTERS)
        yield Block(text, line, is_last)
        line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))  # `str.count` is slow


def gather(messages: Iterator[tuple[int, bytes]]) -> Iterator[Rows]:
    """Numbered messages, about a block at a time."""
    lines: list[int] = []
    content: list[bytes] = []
    size = 0
    for line, message in messages:
        if size >= BLOCK_CHARACTERS:
            yield Rows(content, lines, False)
            lines, content, size = [], [], 0
        lines.append(line)
        content.append(message)
        size += len(message) + 1
    yield Rows(content, lines, True)
