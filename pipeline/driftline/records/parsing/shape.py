"""The names that some messages have between them, and how those are nested."""

from collections.abc import Iterator
from typing import NamedTuple

from driftline.records.limits import Unusable
from driftline.records.parsing.documents import Document, children


class Shape(NamedTuple):
    is_array: bool
    members: tuple[tuple[str, "Shape | None"], ...]  # None is a plain value

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "Shape | None"]]:
        """Every member at any depth, with its dotted name."""
        for name, member in self.members:
            yield prefix + name, member
            if member:
                yield from member.walk(f"{prefix}{name}.")

    def columns(self) -> list[str]:
        return [name for name, member in self.walk() if member is None]


def merge(shape: Shape | None, document: Document) -> Shape:
    """The shape widened to hold the document too. Raises `Unusable` if none could hold both."""
    is_array = isinstance(document, list)
    if shape and shape.is_array != is_array:
        raise Unusable
    members = dict(shape.members if shape else ())
    for name, value in children(document):
        is_nested = isinstance(value, dict | list)
        if name in members and is_nested != bool(members[name]):
            raise Unusable
        members[name] = merge(members.get(name), value) if is_nested else None
    return Shape(is_array, tuple(members.items()))
