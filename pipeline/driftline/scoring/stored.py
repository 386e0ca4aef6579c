"""Every value that driftline keeps in Kafka for itself: one byte of format version, then msgpack."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import repeat
from operator import add
from typing import Any

import msgspec

from driftline.errors import DriftlineError

FORMAT_VERSION = 1
_PREFIX = bytes([FORMAT_VERSION])
_encoder = msgspec.msgpack.Encoder()


def encode(value: object) -> bytes:
    return _PREFIX + _encoder.encode(value)


def encode_each(values: Iterable[object]) -> Iterator[bytes]:
    return map(add, repeat(_PREFIX), map(_encoder.encode, values))


def decode(data: bytes, kind: Any) -> Any:
    if data[:1] != _PREFIX:
        raise DriftlineError(
            f"stored data has format version {int.from_bytes(data[:1])}, and this driftline reads version "
            f"{FORMAT_VERSION}; it is left as it is: upgrade driftline, or choose another --name"
        )
    try:
        return _decoder(kind).decode(memoryview(data)[1:])
    except msgspec.DecodeError as error:
        raise DriftlineError(f"stored data is damaged, or is not driftline's: {error}") from error


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder:
    return msgspec.msgpack.Decoder(kind)
