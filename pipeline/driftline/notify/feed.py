"""What the workers tell notify."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator

import msgspec

from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import LATEST, Fetched, Reader
from driftline.kafka.topics import Topics
from driftline.scoring import stored
from driftline.scoring.events import Event

log = logging.getLogger(__name__)


class Feed:
    def __init__(self, reader: Reader, topics: Topics, group: str, offsets: dict[str, dict[int, int]]) -> None:
        """Reading goes on from `offsets`, by role and partition, and advances them."""
        self._reader, self._topics, self._group, self._offsets = reader, topics, group, offsets

    async def watched(self) -> float:
        """The time up to which all input is scored. Workers commit it with their offsets in `features`."""
        partitions = self._topics.all_partitions("features")
        committed = await cluster.committed(self._reader.client, self._group, partitions)
        return min(float(committed.get(tp, (0, ""))[1] or 0) for tp in partitions)

    async def events(self) -> list[tuple[float, Event]]:
        """Each with the time at which it was published, in that order."""
        events = []
        async for fetched in self._read("anomalies"):
            for record in fetched.records:
                try:
                    events.append((record.timestamp / 1000, msgspec.json.decode(record.value or b"", type=Event)))
                except ValueError as error:
                    log.warning("skipping a message in %s that is not an event: %s", fetched.tp.topic, error)
        return sorted(events, key=lambda each: each[0])

    async def evidence(self, until: float) -> dict[str, float]:
        """What incidents gained before that time. Later gains may be those of a worker that is catching up."""
        gained: dict[str, float] = defaultdict(float)
        async for fetched in self._read("evidence", until):
            for record in fetched.records:
                gained[record.key.decode()] += stored.decode(record.value, float)
        return gained

    async def _read(self, role: str, until: float | None = None) -> AsyncIterator[Fetched]:
        offsets = self._offsets.setdefault(role, {})
        ends = await self._reader.offsets(self._topics.all_partitions(role), LATEST)
        for tp, end in ends.items():
            if offsets.setdefault(tp.partition, 0) > end:
                log.warning("%s has become shorter; reading it from its start", tp.topic)
                offsets[tp.partition] = 0
        if until is not None:
            ends = await self._reader.offsets(ends, int(until * 1000))
        async for fetched in self._reader.read(ends, {tp: offsets[tp.partition] for tp in ends}):
            yield fetched
            offsets[fetched.tp.partition] = min(fetched.end, ends[fetched.tp])
