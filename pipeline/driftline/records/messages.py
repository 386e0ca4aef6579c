"""Kafka messages to a batch. What a message gives depends only on that message and the settings."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple, cast

import numpy as np

from driftline.records.account import Account
from driftline.records.assembly.assembler import Assembler
from driftline.records.assembly.times import Stamps
from driftline.records.batch import Batch, Origin
from driftline.records.parsing.parser import Parser
from driftline.records.spans import Spans
from driftline.settings import Reading


class Messages(NamedTuple):
    """One fetch from one input partition."""

    origin: Origin
    offsets: Sequence[int] | np.ndarray
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    timestamps_ms: Stamps

    @classmethod
    def of(cls, origin: Origin, records: Sequence[Any]) -> "Messages":
        """From one or more of a Kafka client's records."""
        rows = ((record.offset, record.key, record.value, record.timestamp) for record in records)
        return cls(origin, *map(list, zip(*rows, strict=True)))


class Reject(NamedTuple):
    position: int  # in the lists of `Messages`
    reason: str


class Decoder:
    """Keep one for the life of the process: it gets faster once it has seen a topic's messages."""

    def __init__(self, reading: Reading, account: Account | None = None) -> None:
        self.account = account or Account()
        Assembler("", reading, self.account)  # wrong settings fail now, not at the first message
        self._reading = reading
        self._topics: dict[str, tuple[Parser, Assembler]] = {}

    def decode(self, messages: Messages) -> tuple[Batch, list[Reject]]:
        """The usable messages' records, and why each other one is not. Tombstones are in neither."""
        origin, offsets, keys, values, timestamps_ms = messages
        if origin.topic not in self._topics:
            assembler = Assembler(origin.topic, self._reading, self.account)
            self._topics[origin.topic] = Parser(assembler.recogniser), assembler
        parser, assembler = self._topics[origin.topic]

        positions: range | list[int] = range(len(values))
        if not isinstance(values, Spans) and None in values:
            is_live = [value is not None for value in values]
            positions, offsets, keys, values, timestamps_ms = (
                list(compress(cast(list, entries), is_live)) for entries in (positions, *messages[1:])
            )
        parsed = parser.parse(cast(Sequence[bytes], values))
        batch = assembler.assemble(parsed, origin, keys, timestamps_ms)
        batch = batch._replace(offset=np.asarray(offsets, np.int64)[batch.offset])
        return batch, [Reject(positions[index], reason) for index, reason in sorted(parsed.faults.items())]
