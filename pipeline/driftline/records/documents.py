"""One JSON or msgpack message as flat named values. This is the definition that `shapes` speeds up."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from driftline.records.columns import ROW, TAGS, Value
from driftline.records.limits import (
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_MESSAGE_BYTES,
    MAX_NAME_BYTES,
    TOO_LONG,
    Unusable,
    check_length,
    quote,
)

Document = dict[Any, Any] | list[Any]

_SCALARS = frozenset({int, float, str, bool, type(None)})
_RESERVED = frozenset({ROW, TAGS})
_MSGPACK_STARTS = frozenset(bytes([byte]) for byte in (*range(0x80, 0xA0), *range(0xDC, 0xE0)))
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_TOO_WIDE = f"more than {MAX_FIELDS:,} fields"


def is_msgpack(message: bytes) -> bool:
    """Whether the first byte opens a msgpack map or array. No JSON starts that way."""
    return message[:1] in _MSGPACK_STARTS


def parse(message: bytes) -> Document:
    if len(message) > MAX_MESSAGE_BYTES:
        raise Unusable(TOO_LONG)
    try:
        document = _parse_msgpack(message) if is_msgpack(message) else _parse_json(message)
    except RecursionError:
        raise Unusable(_TOO_DEEP) from None
    if isinstance(document, dict):
        return document
    if not isinstance(document, list):
        raise Unusable(f"a lone value, {quote(document)}; send an object or an array of numbers")
    if any(isinstance(item, dict | list) for item in document):
        raise Unusable("an array of objects or arrays; send each record by itself")
    return document


def _parse_msgpack(message: bytes) -> Any:
    try:
        return msgspec.msgpack.decode(message)
    except (ValueError, TypeError, OverflowError) as error:
        raise Unusable(f"not valid msgpack ({error})") from None


def _parse_json(message: bytes) -> Any:
    with suppress(ValueError):
        return msgspec.json.decode(message)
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
        raise Unusable(_TOO_WIDE)
    if flat and len(max(flat, key=len)) * 4 > MAX_NAME_BYTES:  # a character has up to 4 bytes
        for name in flat:
            check_length("a field's name", name, MAX_NAME_BYTES)
    return flat


def _flatten_into(flat: dict[str, Value], document: Document, prefix: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Unusable(_TOO_DEEP)
    if len(flat) + len(document) > 2 * MAX_FIELDS:  # a quick bound; `flatten` has the exact one
        raise Unusable(_TOO_WIDE)
    if len(prefix) > MAX_NAME_BYTES:
        check_length("a field's name", prefix, MAX_NAME_BYTES)
    for key, value in children(document):
        if type(key) is not str:
            raise Unusable(f"a field's name is not text: {quote(key)}")
        name = prefix + key
        if type(value) not in _SCALARS:
            if isinstance(value, dict | list):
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
