"""Where intake stands in each input partition."""

import logging
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.structs import OffsetAndMetadata

from driftline.kafka import metrics
from driftline.kafka.internals import cluster
from driftline.kafka.internals.group import Group
from driftline.kafka.internals.reader import EARLIEST, Fetched, Reader, looking_back
from driftline.scoring.entries import Tick

BACKLOG_BYTES = 500_000

log = logging.getLogger(__name__)


def is_backlog(fetched: Fetched) -> bool:
    """Under steady input a small fetch can end just short of the end, which is no backlog."""
    return fetched.end < fetched.stable and fetched.size >= BACKLOG_BYTES


@dataclass
class Position:
    incarnation: str
    offset: int  # all before it is acknowledged in `features`
    behind: int = 0
    is_backlog: bool = False
    goal: tuple[float, int] | None = None  # a time, and where the partition ended then
    reached: float = 0.0  # the time of the last goal that was met

    def advance(self, fetched: Fetched) -> None:
        self.offset, self.behind = fetched.end, max(fetched.stable - fetched.end, 0)
        self.is_backlog = is_backlog(fetched)
        for goal in self.goal, (fetched.asked_at, fetched.high):
            if goal is not None:
                self.goal = goal
                if self.offset < goal[1]:
                    break
                self.reached, self.goal = goal[0], None


class Inputs:
    def __init__(self, names: Collection[str], group: Group, reader: Reader) -> None:
        self.positions: dict[TopicPartition, Position] = {}
        self._names, self._group, self._reader = names, group, reader
        self._topics: Mapping[str, cluster.TopicInfo] = {}
        self._first_start: dict[TopicPartition, int] = {}

    async def choose_start(self, lookback_s: float) -> None:
        """On a topic that the group has never read, go back so far. Anything newer is read from its start."""
        self._topics = await cluster.describe(self._reader.client, self._names)
        for name in self._names:
            if name not in self._topics:
                log.warning("the topic %s does not exist; waiting for it", name)
            elif lookback_s < math.inf:
                partitions = [TopicPartition(name, n) for n in range(self._topics[name].partitions)]
                if not await cluster.committed(self._reader.client, self._group.conf.id, partitions):
                    self._first_start |= await self._reader.offsets(partitions, looking_back(lookback_s))

    async def follow_assignment(self) -> None:
        mine = {tp for tp in self._group.assigned if tp.topic in self._names}
        self.positions = {tp: position for tp, position in self.positions.items() if tp in mine}
        if mine == self.positions.keys():
            return
        await self.check_topics(self._reader.client)
        new = [tp for tp in mine - self.positions.keys() if self._exists(tp)]
        committed = await cluster.committed(self._reader.client, self._group.conf.id, new)
        for tp, earliest in (await self._reader.offsets(new, EARLIEST)).items():
            incarnation = self._topics[tp.topic].incarnation
            offset, of = committed.get(tp, (self._first_start.get(tp, earliest), ""))
            # An offset that a person has set carries no incarnation.
            is_current = not of or of.startswith(incarnation)
            self.positions[tp] = Position(of or incarnation, offset) if is_current else Position(incarnation, earliest)

    async def check_topics(self, client: AIOKafkaClient) -> None:
        """Forget the positions in topics that have been deleted, whether or not they were made again."""
        self._topics = await cluster.describe(client, self._names)
        for tp, position in list(self.positions.items()):
            if not (self._exists(tp) and position.incarnation.startswith(self._topics[tp.topic].incarnation)):
                log.warning("the topic %s was deleted; any new one of that name is read from its start", tp.topic)
                del self.positions[tp]
                self._first_start.pop(tp, None)

    async def skip_gap(self, tp: TopicPartition) -> None:
        """Go on from an offset that the partition no longer has."""
        position = self.positions[tp]
        earliest, latest = await self._reader.extent(tp)
        if position.offset < earliest:
            lost = earliest - position.offset
            log.error("%d messages were deleted from %s, partition %d, before they were read", lost, *tp)
            metrics.LOST.inc(lost)
            position.offset = earliest
        elif position.offset > latest:
            log.error("%s, partition %d, was truncated from offset %d to %d", *tp, position.offset, latest)
            # Its offsets will be used again, and must not be taken for repeats.
            self.positions[tp] = Position(f"{position.incarnation}-{position.offset}", latest)

    def behind(self) -> int:
        return sum(position.behind for position in self.positions.values())

    def has_backlog(self) -> bool:
        return any(position.is_backlog for position in self.positions.values())

    def tick(self) -> Tick:
        times = [(tp.topic, tp.partition, position.reached) for tp, position in self.positions.items()]
        return Tick([t for t in times if t[2]], {name: info.partitions for name, info in self._topics.items()})

    def offsets(self) -> dict[TopicPartition, OffsetAndMetadata]:
        return {tp: OffsetAndMetadata(p.offset, p.incarnation) for tp, p in self.positions.items()}

    async def commit(self) -> None:
        await self._group.commit_offsets(self.offsets())

    def _exists(self, tp: TopicPartition) -> bool:
        return tp.topic in self._topics and tp.partition < self._topics[tp.topic].partitions
