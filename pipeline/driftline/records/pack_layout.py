"""A batch as it is stored in Kafka: its lists as msgpack, and its arrays as little-endian bytes.

It is apart from `pack.py`, so that commands which only write other entries do not load Numba.
"""

import msgspec

from driftline.records.batch import Origin
from driftline_models.table import Field


class Integers(msgspec.Struct, array_like=True):
    """As differences from the least, each in as few bytes as the largest needs: none, if all are equal."""

    least: int
    differences: memoryview


class Pack(msgspec.Struct, tag="records"):
    origins: list[Origin]
    streams: memoryview  # the data of a `Roster`
    fields: list[Field]
    texts: list[str]
    integers: list[Integers]  # origin, part, stream, label, width, field and offset
    is_uniform: bool  # all records have the same fields, and `field` has only the first's
    time: memoryview
    value: memoryview
