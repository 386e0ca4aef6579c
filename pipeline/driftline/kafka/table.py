"""The Faust table of every stream's clusters, and its changelog."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import faust
from aiokafka import TopicPartition

from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Parcel, Writer
from driftline.scoring import stored
from driftline.scoring.checkpoint import BARRIER, Change, Checkpoints
from driftline.scoring.state import State

_CHANGES_AT_ONCE = 100  # so that a checkpoint is never held in memory whole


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
        reader = Reader(writer.client, partition_bytes=2 << 20)

        async def load(start: int, end: int) -> None:
            async for fetched in reader.read({tp: end}, {tp: start}):
                checkpoints.load((record.key, record.value) for record in fetched.records)
                progress(min((fetched.end - first) / (end - first), 1.0) / 2)

        try:
            # Read before anything is written, so that state in a newer format is left as it is.
            first, last = await reader.extent(tp)
            await load(first, last)
            # A broker can report an end that is out of date. A record of our own is sure to come last.
            async with writer.transaction():
                [barrier] = await writer.send([Parcel(tp, [BARRIER], [stored.encode(None)])])
            await load(last, barrier + 1)
        finally:
            reader.close()
        checkpoints.finish_loading()
        self.held[partition] = checkpoints
        return checkpoints

    def parcels(self, partition: int, changes: Iterable[Change]) -> Iterable[Parcel]:
        remaining = iter(changes)
        while some := list(islice(remaining, _CHANGES_AT_ONCE)):
            keys, values = zip(*some, strict=True)
            yield Parcel(self._changelog(partition), keys, values, compress=len(some) > 1)

    def _changelog(self, partition: int) -> TopicPartition:
        return TopicPartition(self.changelog_topic_name, partition)
