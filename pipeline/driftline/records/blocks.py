"""A file, gzipped or not, as blocks of whole lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from driftline.errors import DriftlineError
from driftline.records.columns import Columns
from driftline.records.limits import MAX_MESSAGE_BYTES

STANDARD_INPUT = Path("-")
BLOCK_CHARACTERS = 1 << 19
_GZIP_START = b"\x1f"


class Block(NamedTuple):
    text: str  # every line ends in "\n"; one past the limit on messages may be cut, but is still past it
    first_line: int
    bytes_read: int
    is_last: bool


class Rows(NamedTuple):
    """What a block holds, other than empty lines."""

    columns: Columns
    lines: range | list[int]  # each row's line number
    block: Block


class _Counting(io.RawIOBase):
    """Counts what is read, since a pipe cannot tell its position."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def read_blocks(path: Path) -> Iterator[Block]:
    """At least one block."""
    try:
        if path == STANDARD_INPUT:
            yield from _blocks(sys.stdin.buffer)
        else:
            with path.open("rb") as file:
                yield from _blocks(file)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DriftlineError(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise DriftlineError(error.strerror or str(error)) from None


def _blocks(file: BinaryIO) -> Iterator[Block]:
    stored = _Counting(file)
    buffered = io.BufferedReader(stored, 1 << 16)
    plain = gzip.GzipFile(fileobj=buffered) if buffered.peek(1).startswith(_GZIP_START) else buffered
    reader = io.TextIOWrapper(plain, "utf-8-sig", "replace")
    line, is_last = 1, False
    while not is_last:
        text = reader.read(BLOCK_CHARACTERS)
        is_last = len(text) < BLOCK_CHARACTERS
        if text and not text.endswith("\n"):
            rest = "" if is_last else reader.readline(MAX_MESSAGE_BYTES + 1)
            text += rest.removesuffix("\n") + "\n"
            while rest and not rest.endswith("\n"):
                rest = reader.readline(BLOCK_CHARACTERS)
        yield Block(text, line, stored.count, is_last)
        line += text.count("\n")
