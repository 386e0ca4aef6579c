"""Many records as arrays in one message: what `driftline.Producer` sends."""

from typing import NamedTuple

import msgspec
import numpy as np

from driftline.records.limits import MAX_FIELDS, TOO_WIDE, Unusable, check_count, check_names

START = b"\xc1driftline"  # neither msgpack nor UTF-8 ever has this first byte
VERSION = 1


class Packed(NamedTuple):
    features: list[str]
    streams: list[str]
    tags: dict[str, dict[str, str]]  # by stream, for those that have any
    stream: np.ndarray  # (n_records,) into `streams`
    time: np.ndarray  # (n_records,) epoch seconds
    values: np.ndarray  # (n_records, n_features); what is not finite is missing


class _Stored(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    features: list[str]
    streams: list[str]
    tags: dict[str, dict[str, str]]
    stream: memoryview
    time: memoryview
    values: memoryview


_TYPES = ("<i4", "<f8", "<f8")
_decode = msgspec.msgpack.Decoder(_Stored).decode


def encode(packed: Packed) -> bytes:
    stream, time, values = (np.ravel(array.astype(kind)).data for array, kind in zip(packed[3:], _TYPES, strict=True))
    stored = _Stored(packed.features, packed.streams, packed.tags, stream, time, values)
    return START + bytes([VERSION]) + msgspec.msgpack.encode(stored)


def decode(message: bytes) -> Packed:
    if message[len(START) : len(START) + 1] != bytes([VERSION]):
        raise Unusable("a packed batch from a newer driftline.Producer; upgrade this worker")
    try:
        stored = _decode(memoryview(message)[len(START) + 1 :])
        stream, time, values = map(np.frombuffer, (stored.stream, stored.time, stored.values), _TYPES)
        table = values.reshape(len(time), len(stored.features))
    except ValueError as error:
        raise Unusable(f"a damaged packed batch ({error})") from None
    check_count(max(len(time), len(stored.streams)))
    return check(Packed(stored.features, stored.streams, stored.tags, stream, time, table))


def check(packed: Packed) -> Packed:
    features, streams, _, stream, time, _ = packed
    if len(features) > MAX_FIELDS:
        raise Unusable(TOO_WIDE)
    check_names(features)
    if len(set(features)) < len(features):
        raise Unusable("two features have one name")
    if len(stream) != len(time) or stream.min(initial=0) < 0 or stream.max(initial=-1) >= len(streams):
        raise Unusable("a record's stream is not among the streams")
    if not (np.abs(time) < 1e11).all():
        raise Unusable("a time is not in epoch seconds")
    return packed
