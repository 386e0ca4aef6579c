"""The scoring agent: it reads `features`, and hands each partition its part."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Collection
from statistics import fmean

from aiokafka import TopicPartition
from aiokafka.structs import OffsetAndMetadata

from driftline.kafka import metrics
from driftline.kafka.internals.reader import LATEST, Fetched, Reader
from driftline.kafka.partition import Context, Partition

FAR_BEHIND = 100  # entries, each under a megabyte

log = logging.getLogger(__name__)


class Scoring:
    def __init__(self, context: Context, reader: Reader) -> None:
        self._context, self._reader = context, reader
        self._partitions: dict[TopicPartition, Partition] = {}
        self._tasks: dict[TopicPartition, asyncio.Task[None]] = {}

    def assign(self, assigned: Collection[TopicPartition]) -> None:
        mine = {tp for tp in assigned if tp.topic == self._context.topics.name("features")}
        if mine != self._partitions.keys():
            log.info("scoring %d of %d partitions", len(mine), self._context.topics.partitions)
        for tp in self._partitions.keys() - mine:
            # The new owner aborts whatever is open, and goes on from the last commit.
            del self._partitions[tp]
            self._tasks.pop(tp).cancel()
        for tp in mine - self._partitions.keys():
            self._partitions[tp] = Partition(tp.partition, self._context)
            self._tasks[tp] = asyncio.create_task(self._partitions[tp].run())
            self._tasks[tp].add_done_callback(self._context.group.fail_with_task)

    async def fetches(self) -> AsyncIterator[list[Fetched]]:
        while True:
            partitions = self._partitions.items()
            wanted = {tp: p.wanted for tp, p in partitions if p.wanted is not None and not p.is_full}
            # A long wait on the idle partitions would hold up those that are about to want more.
            all_wait = wanted and len(wanted) == len(partitions)
            yield await self._reader.poll(wanted, 1.0 if all_wait else 0.02 if partitions else 0.2)

    async def score(self, stream: AsyncIterator[list[Fetched]]) -> None:
        async for fetches in stream:
            for fetched in fetches:
                if partition := self._partitions.get(fetched.tp):
                    partition.offer(fetched)

    def is_far_behind(self) -> bool:
        return any(partition.behind > FAR_BEHIND for partition in self._partitions.values())

    def offsets(self) -> dict[TopicPartition, OffsetAndMetadata]:
        """For `notify` and for those who watch the group's lag: the position that counts is in the changelog."""
        return {
            tp: OffsetAndMetadata(p.done, repr(p.watched)) for tp, p in self._partitions.items() if p.done is not None
        }

    def progressed_at(self) -> float:
        return min((partition.progressed_at for partition in self._partitions.values()), default=math.inf)

    def restored(self) -> float:
        return fmean(partition.restored for partition in self._partitions.values()) if self._partitions else 1.0

    def measure(self) -> None:
        states = [checkpoints.state for checkpoints in self._context.table.held.values()]
        metrics.PARTITIONS.set(len(self._partitions))
        metrics.RESTORED.set(self.restored())
        metrics.FEATURES_LAG.set(sum(partition.behind for partition in self._partitions.values()))
        metrics.STREAMS.set(sum(len(state.streams.slots) for state in states))
        metrics.OPEN_INCIDENTS.set(sum(len(state.ledger.open) for state in states))
        for family, model in {family: model for state in states for family, model in state.models.items()}.items():
            metrics.MODEL_AGE.labels(family).set(time.time() - model.parts[0].created)

    async def drain(self) -> None:
        """Wait until all that `features` holds now has been published."""
        restored = {tp: partition for tp, partition in self._partitions.items() if partition.restored == 1}
        ends = await self._reader.offsets(restored, LATEST)
        while any((partition.done or 0) < ends[tp] for tp, partition in restored.items()):
            await asyncio.sleep(0.02)

    async def stop(self, timeout_s: float) -> None:
        for partition in self._partitions.values():
            partition.stop()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=timeout_s)
        for task in self._tasks.values():
            task.cancel()
