"""Reading committed records from offsets that the caller keeps.

aiokafka's consumer keeps positions of its own, which Faust moves and drops records around in a
rebalance. It also builds a second object for every record, and fails on an abort marker that
compaction has emptied. This reader has no position, so whatever is not used is simply asked for again.
"""

import asyncio
import logging
import random
import struct
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import google_crc32c
from aiokafka import TopicPartition, errors
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords

from driftline.errors import DriftlineError
from driftline.kafka.security import denied

EARLIEST, LATEST = -2, -1
RETRY_S = 0.2
_READ_COMMITTED = 1
_RESPONSE_BYTES = 8 << 20
_RUN_BYTES = 1 << 18
# The start of a batch: its offset, length after 12 bytes, format, checksum of the rest, attributes, last offset
# from the first, and producer.
_FRAME = struct.Struct(">qi4xbIhi16xq")
CODEC, TRANSACTIONAL, _CONTROL = 0x07, 0x10, 0x20

log = logging.getLogger(__name__)


@dataclass
class Fetched:
    tp: TopicPartition
    start: int  # the offset that was asked for
    end: int  # the offset to ask for next, which may be well past the last record
    stable: int  # the end of what is committed
    high: int  # the end of the log, open transactions included
    asked_at: float  # epoch seconds
    size: int = 0  # bytes
    out_of_range: bool = False
    batches: list[memoryview] = field(default_factory=list)  # in runs, which may reach beyond `start` and `end`

    @cached_property
    def records(self) -> list[Any]:
        """Each with offset, timestamp, key, value and headers."""
        records = list(records_of(self.batches))
        if records and not (self.start <= records[0].offset and records[-1].offset < self.end):
            return [record for record in records if self.start <= record.offset < self.end]
        return records


def records_of(batches: Iterable[memoryview]) -> Iterator[Any]:
    runs = (iter(MemoryRecords(bytes(run)).next_batch, None) for run in batches)
    return chain.from_iterable(chain.from_iterable(runs))


class Reader:
    def __init__(self, client: AIOKafkaClient, partition_bytes: int = 1 << 20) -> None:
        self.client = client
        self._partition_bytes = partition_bytes
        self._in_flight: dict[int, asyncio.Task[list[Fetched]]] = {}

    async def ask(self, wanted: Mapping[TopicPartition, int], wait_s: float) -> None:
        """Start to fetch. The next `poll` gets the answers, if it wants the same offsets."""
        for node, partitions in (await self._by_leader(wanted)).items():
            if node not in self._in_flight:
                self._in_flight[node] = asyncio.create_task(self._fetch(node, partitions, wait_s))

    async def poll(self, wanted: Mapping[TopicPartition, int], wait_s: float) -> list[Fetched]:
        """What the first broker to answer has, empty partitions included. Outages only delay it."""
        await self.ask(wanted, wait_s)
        if not self._in_flight:
            await asyncio.sleep(wait_s)
            return []
        # Bounded, so that a broker that hangs holds up nothing else.
        try:
            await asyncio.wait(self._in_flight.values(), timeout=1 + wait_s, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.close()
            raise
        answered = [self._in_flight.pop(node) for node, task in list(self._in_flight.items()) if task.done()]
        return [fetched for task in answered for fetched in task.result() if wanted.get(fetched.tp) == fetched.start]

    async def read(
        self, ends: Mapping[TopicPartition, int], starts: Mapping[TopicPartition, int]
    ) -> AsyncIterator[Fetched]:
        """All that is committed from `starts` up to `ends`, and still retained."""
        wanted = {tp: start for tp, start in starts.items() if start < ends[tp]}
        while wanted:
            for fetched in await self.poll(wanted, RETRY_S):
                tp = fetched.tp
                if fetched.out_of_range:
                    fetched.end = (await self.offsets([tp], EARLIEST))[tp]
                    if fetched.end <= fetched.start:
                        raise DriftlineError(f"partition {tp.partition} of {tp.topic} shrank while it was read")
                wanted[tp] = fetched.end
                if fetched.end >= ends[tp]:
                    del wanted[tp]
                    fetched.end = ends[tp]
                yield fetched

    async def read_all(self, partitions: Collection[TopicPartition]) -> AsyncIterator[Fetched]:
        """From the start up to where the partitions end now."""
        ends, starts = [await self.offsets(partitions, when) for when in (LATEST, EARLIEST)]
        async for fetched in self.read(ends, starts):
            yield fetched

    async def offsets(self, partitions: Iterable[TopicPartition], when_ms: int) -> dict[TopicPartition, int]:
        """The first offset at or after a time, or at EARLIEST or LATEST."""
        pending, found = dict.fromkeys(partitions, when_ms), {}
        deadline = time.monotonic() + 30
        while pending:
            for node, asked in (await self._by_leader(pending)).items():
                topics = [(topic, [entry[:2] for entry in entries]) for topic, entries in asked]
                response = await self._ask(node, OffsetRequest(-1, _READ_COMMITTED, topics))
                for topic, answers in response.topics if response else ():
                    for partition, code, _, offset, *_ in answers:
                        tp = TopicPartition(topic, partition)
                        if code:
                            await self._recover(tp, code)
                        elif offset < 0:  # nothing so recent
                            pending[tp] = LATEST
                        else:
                            found[tp] = offset
                            del pending[tp]
            if pending and time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(f"no leader for {next(iter(pending))}")
            await asyncio.sleep(RETRY_S / 4 if pending else 0)
        return found

    async def extent(self, tp: TopicPartition) -> tuple[int, int]:
        """The partition's first offset, and the end of what is committed."""
        return (await self.offsets([tp], EARLIEST))[tp], (await self.offsets([tp], LATEST))[tp]

    def close(self) -> None:
        for task in self._in_flight.values():
            task.cancel()
        self._in_flight.clear()

    async def _by_leader(self, wanted: Mapping[TopicPartition, int]) -> dict[int, list[tuple[str, list[tuple]]]]:
        for topic in {tp.topic for tp in wanted}:
            await self.client.add_topic(topic)
        nodes: dict[int, dict[str, list[tuple]]] = defaultdict(lambda: defaultdict(list))
        # Shuffled, since a broker fills its response from the first partitions.
        for tp in random.sample(list(wanted), len(wanted)):
            leader = self.client.cluster.leader_for_partition(tp)
            if leader is None or leader < 0:
                self.client.force_metadata_update()
            else:
                nodes[leader][tp.topic].append((tp.partition, wanted[tp], self._partition_bytes))
        return {node: list(topics.items()) for node, topics in nodes.items()}

    async def _ask(self, node: int, request: Any) -> Any:
        try:
            return await self.client.send(node, request)
        except errors.KafkaError as error:
            log.warning("broker %s does not answer (%s); trying again", node, type(error).__name__)
            self.client.force_metadata_update()
            await asyncio.sleep(RETRY_S)
            return None

    async def _recover(self, tp: TopicPartition, code: int) -> None:
        if code == errors.TopicAuthorizationFailedError.errno:
            raise denied(f"read the topic {tp.topic}")
        log.debug("%s: %s", tp, errors.for_code(code).__name__)
        await self.client.force_metadata_update()

    async def _fetch(self, node: int, topics: list[tuple[str, list[tuple]]], wait_s: float) -> list[Fetched]:
        asked_at = time.time()
        starts = {(topic, entry[0]): entry[1] for topic, entries in topics for entry in entries}
        response = await self._ask(node, FetchRequest(int(wait_s * 1000), 1, _RESPONSE_BYTES, _READ_COMMITTED, topics))
        results, failure = [], None
        for topic, answers in response.topics if response else ():
            for partition, code, high, stable, _, aborted, _, data in answers:
                tp, start = TopicPartition(topic, partition), starts[topic, partition]
                if code == errors.OffsetOutOfRangeError.errno:
                    results.append(Fetched(tp, start, start, stable, high, asked_at, out_of_range=True))
                elif code:
                    failure = tp, code
                else:
                    batches, end = _committed_batches(data, start, aborted or [])
                    results.append(Fetched(tp, start, end, stable, high, asked_at, len(data), batches=batches))
        if failure:
            await self._recover(*failure)
            await asyncio.sleep(0 if any(fetched.batches for fetched in results) else RETRY_S / 4)
        return results


def looking_back(seconds: float) -> int:
    """What to ask `Reader.offsets` for, to start so long ago."""
    if seconds >= time.time():
        return EARLIEST
    return int((time.time() - seconds) * 1000) if seconds else LATEST


def _committed_batches(data: bytes, start: int, aborted: list[tuple[int, int]]) -> tuple[list[memoryview], int]:
    """The batches that hold committed records, and the offset after them. `aborted` is (producer id, first offset).

    Neighbours with no compression come as one, since a producer that sends little has a batch for each record.
    """
    bounds: list[list[int]] = []
    end, aborting, plain_end = start, set(), -1
    aborted = sorted(aborted, key=lambda transaction: -transaction[1])
    view, stop = memoryview(data), 0
    while True:
        at, frame = stop, data[stop : stop + _FRAME.size].ljust(_FRAME.size, b"\0")
        offset, length, magic, checksum, attributes, last, producer = _FRAME.unpack(frame)
        if (stop := at + 12 + length) > len(data):  # the last is often cut short
            return [view[first:until] for first, until in bounds], end
        if magic < 2 and length > 0:  # one message, which has the last offset of any within it
            attributes, last, is_whole = 0, 0, MemoryRecords(data[at:stop]).next_batch().validate_crc()
        else:  # in hardware where we can: aiokafka's own check is 14 times slower
            is_whole = length >= _FRAME.size - 12 and google_crc32c.value(view[at + 21 : stop]) == checksum
        if not is_whole:
            raise errors.CorruptRecordException(f"a batch at offset {end} fails its checksum")
        end = offset + last + 1
        while aborted and aborted[-1][1] < end:
            aborting.add(aborted.pop()[0])
        if attributes & _CONTROL:
            if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in records_of([view[at:stop]])):
                aborting.discard(producer)
        elif not (attributes & TRANSACTIONAL and producer in aborting):
            is_plain = magic == 2 and not attributes & CODEC
            if is_plain and at == plain_end and stop - bounds[-1][0] < _RUN_BYTES:
                bounds[-1][1] = stop
            else:
                bounds.append([at, stop])
            plain_end = stop if is_plain else -1
