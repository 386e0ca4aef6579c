"""One JSON or msgpack message as flat named values."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from driftline.records.limits import (
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_NAME_BYTES,
    TOO_WIDE,
    Unusable,
    check_length,
    check_names,
    quote,
)
from driftline.records.parsing.columns import ROW, TAGS, Value

Document = dict[Any, Any] | list[Any]

_SCALARS = frozenset({int, float, str, bool, type(None)})
_CONTAINERS = frozenset({dict, list})
_RESERVED = frozenset({ROW, TAGS})
_MSGPACK_STARTS = frozenset(bytes([byte]) for byte in (*range(0x80, 0xA0), *range(0xDC, 0xE0)))
_decode_lines = msgspec.json.Decoder().decode_lines
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


def is_msgpack(message: bytes) -> bool:
    """Whether the first byte opens a msgpack map or array. No JSON starts that way."""
    return message[:1] in _MSGPACK_STARTS


def parse(message: bytes) -> Any:
    try:
        return _parse_msgpack(message) if is_msgpack(message) else _parse_json(message)
    except RecursionError:
        raise Unusable(_TOO_DEEP) from None


def decode_each(decode: Callable[[bytes], Any], messages: Sequence[bytes]) -> tuple[list[Any], list[int]]:
    """Each message decoded, and the indices of those that are None because `decode` refuses them."""
    decoded: list[Any] = []
    refused = []
    rest = map(decode, messages)
    while len(decoded) < len(messages):
        try:
            decoded.extend(rest)  # keeps what came before an error, and goes on after it
        except (Unusable, ValueError, RecursionError, OverflowError):
            refused.append(len(decoded))
            decoded.append(None)
    return decoded, refused


def _parse_msgpack(message: bytes) -> Any:
    try:
        return msgspec.msgpack.decode(message)
    except (ValueError, TypeError, OverflowError) as error:
        raise Unusable(f"not valid msgpack ({error})") from None


def _parse_json(message: bytes) -> Any:
    try:
        return msgspec.json.decode(message)
    except ValueError:
        return _parse_loose_json(message)


def _parse_loose_json(message: bytes) -> Any:
    with suppress(ValueError):  # a record on each line
        if len(lines := _decode_lines(message)) > 1 and all(isinstance(line, dict) for line in lines):
            return lines
    # Python's own parser also takes NaN, Infinity and 1e999.
    text = message.decode("utf-8-sig", "replace")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise Unusable(f"not valid JSON ({error.msg}, character {error.pos + 1}): {quote(text)}") from None
    except ValueError:
        raise Unusable("an integer has thousands of digits") from None
    if "\\ud" in text.lower():
        # An escape may give half a surrogate pair, which UTF-8 cannot hold.
        return json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
    return document


def flatten(document: Document) -> dict[str, Value]:
    """The values by dotted name. An array's items are named by their index."""
    flat: dict[str, Value] = {}
    _flatten_into(flat, document, "", 1)
    if len(flat) > MAX_FIELDS and len(flat.keys() - _RESERVED) > MAX_FIELDS:
        raise Unusable(TOO_WIDE)
    check_names(flat)
    return flat


def _flatten_into(flat: dict[str, Value], document: Document, prefix: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Unusable(_TOO_DEEP)
    if len(flat) + len(document) > 2 * MAX_FIELDS:  # a quick bound; `flatten` has the exact one
        raise Unusable(TOO_WIDE)
    if len(prefix) > MAX_NAME_BYTES:
        check_length("a field's name", prefix, MAX_NAME_BYTES)
    for key, value in children(document):
        if type(key) is not str:
            raise Unusable(f"a field's name is not text: {quote(key)}")
        name = prefix + key
        if type(value) not in _SCALARS:
            if type(value) in _CONTAINERS:
                if value:
                    _flatten_into(flat, value, name + ".", depth + 1)
                continue
            value = _from_msgpack(name, value)
        if name in flat:
            raise Unusable(f"the field {quote(name)} comes twice, nested and with dots in its name")
        flat[name] = value


def children(document: Document) -> Any:
    """The (name, value) pairs of an object or array."""
    if isinstance(document, dict):
        return document.items()
    return zip(map(str, range(len(document))), document, strict=True)


def _from_msgpack(name: str, value: object) -> Value:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, datetime):
        return value.timestamp()
    raise Unusable(f"the field {quote(name)} has a msgpack extension type; send a number or text")
