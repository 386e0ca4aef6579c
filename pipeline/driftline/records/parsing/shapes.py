"""Plain messages to columns, quickly.

Most messages of a topic share a few shapes. A msgspec struct made for the union of those decodes
them with no Python in the loop. It refuses whatever it was not made for, and those messages go one
by one through the recogniser. So the struct changes the speed, and never the result.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from operator import iadd
from statistics import median
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from driftline.records.limits import MAX_FIELDS, Unusable
from driftline.records.parsing.columns import Column, Value, transpose
from driftline.records.parsing.documents import Document, children, flatten, is_msgpack, parse
from driftline.records.parsing.recogniser import Recogniser

_SAMPLE_SIZE = 128
_MAX_SAMPLE_BYTES = 1 << 17  # of one message
# A field that a message lacks costs about a tenth of one that goes the slow way.
_MAX_SPARSENESS = 10
# A shape that fits all messages may have grown too wide for them, so this many count as one miss.
_FITS_PER_MISS = 500


class Shape(NamedTuple):
    is_array: bool
    members: tuple[tuple[str, "Shape | None"], ...]  # None is a plain value


class Compiled(NamedTuple):
    shape: Shape
    decode: Callable[[bytes], Any]
    blank: msgspec.Struct


class Shapes:
    """Learns the struct for one topic or file."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._compiled: Compiled | None = None
        self._recent: deque[bytes] = deque(maxlen=_SAMPLE_SIZE)
        self._misses_until_learning = 0.0

    def decode(self, messages: list[bytes]) -> tuple[list[Any], list[int]]:
        """A struct for each message, or none at all, and the indices of those that no struct holds."""
        is_learning = self._misses_until_learning <= 0
        if not self._recogniser.forced:
            latest = messages[-_SAMPLE_SIZE:] if is_learning else messages[-_SAMPLE_SIZE // 16 :]
            self._recent.extend([each for each in latest if len(each) <= _MAX_SAMPLE_BYTES])
        if is_learning:
            self._compiled = _learn(self._recent, self._recogniser)
            self._misses_until_learning = (8 if self._compiled else 32) * len(self._recent)
        structs: list[Any] = []
        misses = list(range(0 if self._compiled else len(messages)))
        if compiled := self._compiled:
            structs, failures = decode_each(compiled.decode, messages)
            for index in failures:
                struct = _decode_with_nan(compiled, messages[index])
                structs[index] = struct or compiled.blank
                if struct is None:
                    misses.append(index)
        self._misses_until_learning -= len(misses) + len(messages) / _FITS_PER_MISS
        return structs, misses

    def columns(self, structs: list[Any]) -> dict[str, Column]:
        """Of structs from the last call of `decode`."""
        return dict(_columns(self._compiled.shape, structs, "")) if self._compiled and structs else {}


def decode_each(decode: Callable[[bytes], Any], messages: list[bytes]) -> tuple[list[Any], list[int]]:
    """Each message decoded, and the indices of those that are None because they do not fit."""
    structs: list[Any] = []
    misses = []
    rest = map(decode, messages)
    while len(structs) < len(messages):
        try:
            structs.extend(rest)  # keeps what came before an error, and goes on after it
        except (ValueError, RecursionError, OverflowError):
            misses.append(len(structs))
            structs.append(None)
    return structs, misses


def _decode_with_nan(compiled: Compiled, message: bytes) -> Any:
    """Python writes a missing number as NaN, which msgspec refuses."""
    if b"NaN" not in message or is_msgpack(message):
        return None
    try:
        # A tab is only white space between values, but an error within a string, so no text is changed.
        return compiled.decode(message.replace(b"NaN", b"\tnull"))
    except ValueError:
        return None


def _columns(shape: Shape, structs: list[Any], prefix: str) -> Iterator[tuple[str, Column]]:
    cells: list[Value] = reduce(iadd, map(astuple, structs), [])
    for (name, member), column in zip(shape.members, transpose(cells, len(shape.members)), strict=True):
        if member is None:
            yield prefix + name, column
        else:
            yield from _columns(member, column, f"{prefix}{name}.")


def _learn(messages: Iterable[bytes], recogniser: Recogniser) -> Compiled | None:
    """A struct for as many of the messages as can share one, if that is at least half."""
    samples = []
    for message in messages:
        with suppress(Unusable):
            document = parse(message)
            is_array = isinstance(document, list) and not any(isinstance(item, dict | list) for item in document)
            if is_array or isinstance(document, dict):
                samples.append((is_msgpack(message), len(flatten(document)), document))
    if not samples:
        return None
    packed = 2 * sum(is_packed for is_packed, _, _ in samples) > len(samples)
    max_size = min(MAX_FIELDS, _MAX_SPARSENESS * (3 + median(width for _, width, _ in samples)))
    union: Shape | None = None
    n_fitting = 0
    for is_packed, _, document in samples:
        with suppress(Unusable):
            if is_packed == packed and _size(wider := _merge(union, document)) <= max_size:
                if wider != union and recogniser.may_claim(set(_paths(wider, ""))):
                    continue
                union = wider
                n_fitting += 1
    return _compile(union, packed) if union and 2 * n_fitting >= len(samples) else None


def _paths(shape: Shape, prefix: str) -> Iterator[str]:
    for name, member in shape.members:
        yield prefix + name
        if member:
            yield from _paths(member, f"{prefix}{name}.")


def _size(shape: Shape) -> int:
    return len(shape.members) + sum(_size(member) for _, member in shape.members if member)


def _merge(shape: Shape | None, document: Document) -> Shape:
    """The shape widened to hold the document too. Raises `Unusable` if no struct could hold both."""
    is_array = isinstance(document, list)
    if shape and shape.is_array != is_array:
        raise Unusable
    members = dict(shape.members if shape else ())
    for name, value in children(document):
        is_nested = isinstance(value, dict | list)
        if name in members and is_nested != bool(members[name]):
            raise Unusable
        members[name] = _merge(members.get(name), value) if is_nested else None
    return Shape(is_array, tuple(members.items()))


@lru_cache(maxsize=64)
def _compile(shape: Shape, packed: bool) -> Compiled | None:
    try:
        struct = _struct(shape)
    except ValueError:  # msgspec takes no quotes or control characters in names
        return None
    names = [name for name, _ in _columns(shape, [], "")]
    if len(set(names)) < len(names):  # one message has "a.b", and another has "b" within "a"
        return None
    codec = msgspec.msgpack if packed else msgspec.json
    return Compiled(shape, codec.Decoder(struct).decode, struct())


def _struct(shape: Shape) -> type[msgspec.Struct]:
    fields = []
    for index, (name, member) in enumerate(shape.members):
        inner = _struct(member) if member else None
        fields.append((f"_{index}", inner or Value, msgspec.field(name=name, default=inner and inner())))
    return msgspec.defstruct(
        "Message", fields, array_like=shape.is_array, forbid_unknown_fields=True, frozen=True, gc=False
    )
