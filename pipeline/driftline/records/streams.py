"""Which stream a record belongs to, and its tags."""

from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from driftline.records.batch import Stream
from driftline.records.columns import TAGS, Columns, factorize
from driftline.records.limits import (
    LIST_FIELDS,
    MAX_STREAM_BYTES,
    MAX_TAGS_BYTES,
    Unusable,
    check_length,
    quote,
)
from driftline.records.values import as_text, comparable
from driftline.settings import Reading

DEFAULT_NAME = "all"
_CACHED_STREAMS = 100_000


class Streams:
    """Names the streams of one family."""

    def __init__(self, family: str, reading: Reading) -> None:
        self._family = family
        self._key = tuple(dict.fromkeys(reading.key))
        self._tags = tuple(dict.fromkeys(reading.key + reading.tag))
        # A refusal is an exception, so the cache holds nothing over the limits.
        self._stream = lru_cache(_CACHED_STREAMS)(self._build)

    def find(self, columns: Columns, keys: list[bytes | None] | None) -> tuple[list[Stream], np.ndarray]:
        """The streams, and each row's index among them. A row with no usable stream becomes a fault."""
        names = [name for name in (*self._tags, TAGS) if name in columns.named]
        parts: list = [comparable(columns.coalesce([name])) for name in names]
        if keys and not self._key:
            parts.append(keys)
        parts = parts or [[None] * columns.size]
        distinct, codes = factorize(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))

        streams: list[Stream] = []
        reasons = {}
        rest = map(self._stream, [tuple(names)] * len(distinct), distinct)
        while len(streams) < len(distinct):
            try:
                streams.extend(rest)
            except Unusable as fault:
                reasons[len(streams)] = str(fault)
                streams.append(Stream(self._family, DEFAULT_NAME))
        columns.blame(codes, reasons)
        return streams, codes

    def _build(self, names: tuple[str, ...], parts: Any) -> Stream:
        """`parts` holds the values of `names`, then perhaps the Kafka key. One alone is not in a tuple."""
        parts = parts if isinstance(parts, tuple) else (parts,)
        for part in parts:
            check_length("a key or tag", str(part), 3 * MAX_TAGS_BYTES)  # URL-encoding triples at worst
        given = {name: as_text(part) for name, part in zip(names, parts, strict=False)}
        pairs = [*parse_qsl(given.pop(TAGS, "")), *given.items()]
        tags = {name: text for name, text in pairs if text}
        check_length("the text of the tags", "".join(map("=".join, tags.items())), MAX_TAGS_BYTES)

        if not self._key:
            name = _from_kafka_key(parts[-1] if len(parts) > len(names) else None)
        elif tags.keys().isdisjoint(self._key):
            raise Unusable(f"no value for --key {' or '.join(map(quote, self._key))}{LIST_FIELDS}")
        elif len(self._key) == 1:
            name = tags[self._key[0]]
        else:
            name = "|".join(tags.get(key, "").replace("\\", "\\\\").replace("|", "\\|") for key in self._key)
        check_length("the stream's name", name, MAX_STREAM_BYTES)
        return Stream(self._family, name, tuple(sorted(tags.items())))


def _from_kafka_key(key: bytes | None) -> str:
    if not key:
        return DEFAULT_NAME
    if b"\0" not in key:
        with suppress(UnicodeDecodeError):
            return key.decode()
    return f"0x{key.hex()}"
