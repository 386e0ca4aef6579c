"""One record of a known format, before the settings are applied."""

from typing import Any, NamedTuple

from driftline.records.parsing.columns import Value
from driftline.records.roles import Role

Tags = tuple[tuple[str, Value], ...]


class Known(NamedTuple):
    """The name of a field whose role its message states. No input can give a name of this type."""

    name: str
    role: Role


class Point(NamedTuple):
    measurement: str
    tags: Tags | bytes  # bytes are an object in JSON or msgpack, which is parsed only once for each stream
    fields: dict[Any, Value]  # by str or Known
    time: Value
