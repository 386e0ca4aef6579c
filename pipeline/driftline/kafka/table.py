"""The Faust table of every stream's clusters, and its changelog."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import faust
from aiokafka import TopicPartition

from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Parcel, Writer
from driftline.scoring import stored
from driftline.scoring.checkpoint import BARRIER, PUBLISHED, START, Change, Checkpoints, Progress
from driftline.scoring.state import State

_PARCEL_BYTES = 600_000  # so that a checkpoint is never held in memory whole, however wide its streams


class StateTable(faust.Table):
    """A view of the scoring arrays of the partitions that this worker holds, never a second copy.

    Changes reach the changelog in checkpoints, inside each partition's own transactions.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.held: dict[int, Checkpoints] = {}

    @property
    def data(self) -> Mapping[bytes, bytes]:
        return ChainMap(*self.held.values())  # type: ignore[arg-type]

    async def on_start(self) -> None:
        """There is no store to start, and the changelog exists."""

    async def recover(
        self, partition: int, state: State, writer: Writer, progress: Callable[[float], None]
    ) -> Checkpoints:
        """Load a partition's last checkpoint into `state`. The writer has fenced the previous owner."""
        tp, checkpoints = self._changelog(partition), Checkpoints(state)
        reader = Reader(writer.client, partition_bytes=1 << 20)

        async def load(start: int, end: int) -> None:
            async for fetched in reader.read({tp: end}, {tp: start}):
                checkpoints.load((record.key, record.value) for record in fetched.records)
                progress(min((fetched.end - first) / (end - first), 1.0) / 2)

        try:
            # Read before anything is written, so that state in a newer format is left as it is.
            first, last = await reader.extent(tp)
            first = await _find_start(reader, tp, first, last)
            await load(first, last)
            # A broker can report an end that is out of date. A record of our own is sure to come last.
            async with writer.transaction():
                [barrier] = await writer.send([_marker(tp, BARRIER)])
            await load(last, barrier + 1)
        finally:
            reader.close()
        checkpoints.finish_loading()
        self.held[partition] = checkpoints
        return checkpoints

    async def save(self, partition: int, offset: int, writer: Writer, on_progress: Callable[[], None]) -> None:
        """Add a checkpoint to the writer's transaction."""
        [at] = await writer.send([_marker(self._changelog(partition), START)])
        for parcel in self.parcels(partition, self.held[partition].save(offset, at)):
            sealed = writer.seal([parcel])
            del parcel  # every partition may be waiting here at once
            await writer.send_sealed(sealed)
            on_progress()

    def parcels(self, partition: int, changes: Iterable[Change]) -> Iterable[Parcel]:
        return iter(partial(_next_parcel, self._changelog(partition), iter(changes)), None)

    def _changelog(self, partition: int) -> TopicPartition:
        return TopicPartition(self.changelog_topic_name, partition)


def _next_parcel(tp: TopicPartition, changes: Iterator[Change]) -> Parcel | None:
    keys, values, size = [], [], 0
    for key, value in changes:
        keys.append(key)
        values.append(value)
        if (size := size + len(key) + len(value or b"")) >= _PARCEL_BYTES:
            break
    return Parcel(tp, keys, values, compress=len(keys) > 1 or size >= _PARCEL_BYTES) if keys else None


def _marker(tp: TopicPartition, key: bytes) -> Parcel:
    """A record that is written to learn its offset."""
    return Parcel(tp, [key], [stored.encode(None)])


async def _find_start(reader: Reader, tp: TopicPartition, first: int, last: int) -> int:
    """Where a whole checkpoint begins, by the latest transaction. Compaction may be slow to remove those before it."""
    span = 16
    while last > first:
        start, found = max(last - span, first), None
        async for fetched in reader.read({tp: last}, {tp: start}):
            found = next((record.value for record in reversed(fetched.records) if record.key == PUBLISHED), found)
        if found:
            return max(stored.decode(found, Progress).start, first)
        last, span = start, 4 * span
    return first
