"""Which stream a record belongs to."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import compress, count, repeat
from operator import is_
from typing import Any

import numpy as np

from driftline.records.batch import Stream
from driftline.records.limits import (
    LIST_FIELDS,
    MAX_STREAM_BYTES,
    MAX_TAGS_BYTES,
    NOT_CHOSEN,
    Unusable,
    check_length,
    quote,
)
from driftline.records.parsing.columns import Columns

DEFAULT_NAME = "all"
SKIPPED = Stream("", "")  # of records that --include or --exclude leaves out, or that are refused


def find_streams(
    build: Callable[[Any], Stream], heads: Sequence[Any], codes: np.ndarray, rows: Columns
) -> list[Stream]:
    """A stream for each of the distinct `heads`. The rows of one that `build` refuses become faults."""
    streams: list[Stream] = []
    reasons = {}
    rest = map(build, heads)
    while len(streams) < len(heads):
        try:
            streams.extend(rest)
        except Unusable as fault:
            reasons[len(streams)] = str(fault)
            streams.append(SKIPPED)
    skipped = compress(count(), map(is_, streams, repeat(SKIPPED)))
    rows.blame(codes, dict.fromkeys(skipped, NOT_CHOSEN) | reasons)
    return streams


def make_stream(family: str, name: str, tags: Mapping[str, str]) -> Stream:
    check_length("the text of the tags", "".join(map("=".join, tags.items())), MAX_TAGS_BYTES)
    check_length("the stream's name", name, MAX_STREAM_BYTES)
    return Stream(family, name, tuple(sorted(tags.items())))


def name_by_key(key: Sequence[str], tags: Mapping[str, str], hint: str = "") -> str:
    if tags.keys().isdisjoint(key):
        raise Unusable(f"no value for --key {' or '.join(map(quote, key))}{hint}{LIST_FIELDS}")
    return tags[key[0]] if len(key) == 1 else _join("|", (tags.get(name, "") for name in key))


def name_by_tags(measurement: str, tags: Mapping[str, str]) -> str:
    """As in `disk,host=web-7,path=/`."""
    name = _join(",", [measurement, *map("=".join, sorted(tags.items()))]).encode()
    if len(name) > MAX_STREAM_BYTES:  # the producer chose these tags, so this is no reason to refuse them
        name = name[: MAX_STREAM_BYTES - 17] + b"~" + hashlib.sha256(name).hexdigest()[:16].encode()
    return name.decode(errors="ignore")


def name_by_kafka_key(key: bytes | None) -> str:
    if not key:
        return DEFAULT_NAME
    if b"\0" not in key:
        with suppress(UnicodeDecodeError):
            return key.decode()
    return f"0x{key.hex()}"


def _join(separator: str, parts: Iterable[str]) -> str:
    return separator.join(part.replace("\\", "\\\\").replace(separator, "\\" + separator) for part in parts)
