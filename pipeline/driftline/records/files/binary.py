"""Files of binary messages, as Telegraf's and the OpenTelemetry Collector's file outputs write them."""

import re
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO

import msgpack

from driftline.errors import DriftlineError
from driftline.records.limits import MAX_MESSAGE_BYTES, TOO_LONG

_MSGPACK = re.compile(rb"(?:[\x81-\x8f]|\xde..)[\xa1-\xbf\xd9]", re.DOTALL)  # a map, and its first name
_OTLP = rb"\n[\x80-\xff]{0,3}[\x01-\x7f][\n\x12\x1a]"  # a resource's metrics, their length, and any of their fields
_ONE_OTLP, _FRAMED_OTLP = re.compile(_OTLP), re.compile(rb"\0..." + _OTLP, re.DOTALL)
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1f]")


def binary_messages(start: bytes, data: BinaryIO) -> Iterator[tuple[int, bytes]] | None:
    """Numbered messages, or None if the file is none of these."""
    if _MSGPACK.match(start):
        return _msgpack(data)
    if _FRAMED_OTLP.match(start):
        return _framed(data)
    if _ONE_OTLP.match(start) and _NOT_TEXT.search(start):
        return iter([(1, data.read(MAX_MESSAGE_BYTES + 1))])
    return None


def _framed(data: BinaryIO) -> Iterator[tuple[int, bytes]]:
    for number in count(1):
        if not (header := data.read(4)):
            return
        if (size := int.from_bytes(header)) > MAX_MESSAGE_BYTES:
            raise DriftlineError(f"message {number} is {TOO_LONG}")
        yield number, data.read(size)


def _msgpack(data: BinaryIO) -> Iterator[tuple[int, bytes]]:
    unpacker = msgpack.Unpacker(max_buffer_size=2 * MAX_MESSAGE_BYTES)
    pending, number, start = bytearray(), 1, 0
    while more := data.read(1 << 16):
        pending += more
        try:
            unpacker.feed(more)
            while True:
                unpacker.skip()
                size, start = unpacker.tell() - start, unpacker.tell()
                yield number, bytes(pending[:size])
                del pending[:size]
                number += 1
        except msgpack.OutOfData:
            if len(pending) > MAX_MESSAGE_BYTES:
                raise DriftlineError(f"message {number} is {TOO_LONG}") from None
        except ValueError:
            raise DriftlineError(f"message {number} is not valid msgpack") from None
    if pending:
        yield number, bytes(pending)
