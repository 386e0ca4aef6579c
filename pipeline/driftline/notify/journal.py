"""All that notify remembers, in the compacted `alerts` topic. Each kind of receiver has its own keys."""

import time
from collections.abc import Iterator

import msgspec

from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Parcel, Writer
from driftline.kafka.topics import Topics
from driftline.notify.incident import Incident
from driftline.notify.outbox import Outbox, Pending
from driftline.notify.policy import Policy
from driftline.scoring import stored


class Head(msgspec.Struct):
    started: float  # the first start ever
    offsets: dict[str, dict[int, int]]  # by role and partition: the rest reflects all that is before them


class Journal:
    def __init__(self, topics: Topics, receiver: str, writer: Writer) -> None:
        self.head = Head(time.time(), {})
        self._tp, self._receiver, self._writer = topics.partition("alerts"), receiver, writer
        self._has_head = False

    async def load(self) -> tuple[list[Incident], list[Pending]]:
        # Reading up to a record of our own sees all that the last notify committed, even if Kafka is still saying so.
        async with self._writer.transaction():
            [barrier] = await self._writer.send([Parcel(self._tp, [self._key("barrier")], [stored.encode(None)])])
        latest: dict[tuple[str, ...], bytes | None] = {}
        async for fetched in Reader(self._writer.client).read({self._tp: barrier + 1}, {self._tp: 0}):
            latest |= {tuple(msgspec.json.decode(record.key)): record.value for record in fetched.records}

        def values(section: str) -> Iterator[bytes]:
            return (value for key, value in latest.items() if value and key[:2] == (self._receiver, section))

        for value in values("head"):
            self.head, self._has_head = stored.decode(value, Head), True
        incidents = [stored.decode(value, Incident) for value in values("incident")]
        return incidents, [stored.decode(value, Pending) for value in values("alert")]

    async def save(self, policy: Policy, outbox: Outbox) -> None:
        """What has changed, and the position that goes with it, in one transaction."""
        if self._has_head and not (policy.changed or outbox.changed):
            return
        changes = {
            **{self._key("incident", name): policy.incidents.get(name) for name in policy.changed},
            **{self._key("alert", name): outbox.pending.get(name) for name in outbox.changed},
            self._key("head"): self.head,
        }
        values = [None if value is None else stored.encode(value) for value in changes.values()]
        async with self._writer.transaction():
            await self._writer.send([Parcel(self._tp, list(changes), values, compress=True)])
        policy.changed.clear()
        outbox.changed.clear()
        self._has_head = True

    def _key(self, *parts: str) -> bytes:
        return msgspec.json.encode([self._receiver, *parts])
