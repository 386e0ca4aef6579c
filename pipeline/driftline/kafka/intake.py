"""The intake agent: it decodes input, and routes each record to its stream's partition of `features`.

It delivers at least once. Scoring drops repeats by a mark on each input partition, which is safe
because a position here moves only when all before it has been acknowledged.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from typing import Any

from aiokafka import TopicPartition, errors

from driftline.kafka import metrics
from driftline.kafka.dead_letters import DeadLetters
from driftline.kafka.inputs import Inputs, Position, is_backlog
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import RETRY_S, Fetched, Reader, records_of
from driftline.kafka.internals.unpack import unpack
from driftline.kafka.internals.writer import Parcel, Sealed, Writer, open_writer
from driftline.kafka.lag import LagReport
from driftline.kafka.routing import Router
from driftline.kafka.topics import Topics
from driftline.kafka.turns import Turns
from driftline.records.batch import Origin
from driftline.records.messages import Decoder
from driftline.scoring import stored
from driftline.scoring.field_notes import FieldNotes
from driftline.settings import Connection

# Between rounds when not behind, since a transaction for every arrival is costly. A trickle is scored in no
# time, and so can wait longer for the same latency.
GATHER_S, TRICKLE_GATHER_S, TRICKLE_BYTES = 0.05, 0.13, 50_000
TICK_EVERY_S = 2.0
DESCRIBE_AFTER_S = 10.0

Rejected = tuple[TopicPartition, Any, str]  # a message, and why

log = logging.getLogger(__name__)


class Intake:
    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        inputs: Inputs,
        reader: Reader,
        decoder: Decoder,
        must_wait: Callable[[], bool],
        turns: Turns,
    ) -> None:
        self._connection, self._topics, self._inputs = connection, topics, inputs
        self._reader, self._decoder, self._must_wait, self._turns = reader, decoder, must_wait, turns
        self._dead_letters = DeadLetters(topics.partition("dead-letters"))
        self._lag = LagReport()
        self._notes: FieldNotes | None = FieldNotes(decoder.account)  # None once they have been logged
        self._ticked_at, self._describe_at = 0.0, time.monotonic() + DESCRIBE_AFTER_S
        self._delivery: asyncio.Task[None] | None = None  # of the last round
        self._sent: dict[TopicPartition, int] = {}  # where that ends, until it is acknowledged
        self.progressed_at = time.monotonic()
        self._finishing, self._finished = False, asyncio.Event()

    async def finish(self) -> None:
        """Stop after the round under way."""
        self._finishing = True
        await self._finished.wait()

    async def fetches(self) -> AsyncIterator[list[Fetched]]:
        while not self._finishing:
            try:
                await self._inputs.follow_assignment()
            except errors.KafkaError as error:
                await self._pause_after(error)
            wanted = {tp: self._sent.get(tp, position.offset) for tp, position in self._inputs.positions.items()}
            if not wanted or self._must_wait():
                self.progressed_at = time.monotonic()
                await asyncio.sleep(GATHER_S if wanted else RETRY_S)
                continue
            fetches = await self._reader.poll(wanted, TICK_EVERY_S / 2)
            if any(map(is_backlog, fetches)):  # read ahead
                await self._reader.ask(wanted | {fetched.tp: fetched.end for fetched in fetches}, 0.0)
            started = time.monotonic()
            yield fetches
            if not (self._inputs.behind() or any(map(is_backlog, fetches))):
                is_trickle = sum(fetched.size for fetched in fetches) < TRICKLE_BYTES
                await asyncio.sleep(started + (TRICKLE_GATHER_S if is_trickle else GATHER_S) - time.monotonic())
        if self._delivery:
            await asyncio.wait([self._delivery])
        self._finished.set()

    async def forward(self, stream: AsyncIterator[list[Fetched]]) -> None:
        async with AsyncExitStack() as cleanup:
            writer: Writer | None = None
            async for fetches in stream:
                try:
                    if not writer:
                        writer = await cleanup.enter_async_context(open_writer(self._connection))
                        cleanup.callback(self._abandon_delivery)
                    await self._forward(writer, fetches)
                except errors.KafkaError as error:
                    writer = None
                    await cleanup.aclose()
                    await self._pause_after(error)

    async def _forward(self, writer: Writer, fetches: list[Fetched]) -> None:
        """In a backlog it returns while its packs are on their way, so that the next round is decoded meanwhile."""
        inputs = self._inputs
        sources = [(fetched, inputs.positions[fetched.tp]) for fetched in fetches if fetched.tp in inputs.positions]
        rejected: list[Rejected] = []
        router, read = Router(self._topics), 0
        for fetched, position in (source for source in sources if source[0].batches):
            if is_backlog(fetched):
                await self._turns.wait()
            read += self._decode(fetched, position.incarnation, router, rejected)
        with metrics.stage("route"):
            parcels = router.flush()
        sealed = writer.seal(parcels)
        del parcels
        self._describe_fields()

        if self._delivery:
            await self._delivery
        # A fetch names its topic but not the incarnation, so that is checked afterwards.
        await inputs.check_topics(writer.client)
        if not all(inputs.positions.get(each.tp) is at and at.offset == each.start for each, at in sources):
            return  # the rest is fetched again
        if rejected:
            await self._dead_letters.send(writer, rejected)
        self._sent = {fetched.tp: fetched.end for fetched, _ in sources}
        self._delivery = asyncio.create_task(self._deliver(writer, sealed, sources, read))
        if rejected or not any(map(is_backlog, fetches)) or any(fetched.out_of_range for fetched in fetches):
            await self._delivery
        for fetched in (fetched for fetched, _ in sources if fetched.out_of_range):
            await inputs.skip_gap(fetched.tp)
        if rejected:  # dead letters pass no mark, so only a prompt commit keeps them from repeating
            metrics.DEAD_LETTERS.inc(len(rejected))
            await inputs.commit()

    async def _deliver(
        self, writer: Writer, sealed: Sealed, sources: list[tuple[Fetched, Position]], read: int
    ) -> None:
        try:
            await writer.send_sealed(sealed)
        finally:
            self._sent = {}
        for fetched, position in sources:
            if not fetched.out_of_range:
                position.advance(fetched)
        self._lag.note(read, self._inputs.behind())
        metrics.MESSAGES.inc(read)
        self.progressed_at = time.monotonic() if sources else self.progressed_at
        if time.monotonic() - self._ticked_at >= TICK_EVERY_S:
            self._ticked_at, tick = time.monotonic(), stored.encode(self._inputs.tick())
            await writer.send(Parcel(tp, [None], [tick]) for tp in self._topics.all_partitions("features"))

    def _abandon_delivery(self) -> None:
        if self._delivery:
            self._delivery.cancel()
        self._delivery, self._sent = None, {}

    def _decode(self, fetched: Fetched, incarnation: str, router: Router, rejected: list[Rejected]) -> int:
        """Route the messages, and count them."""
        tp, count = fetched.tp, 0
        reasons: dict[int, str] = {}  # by offset
        pieces = unpack(fetched, Origin(tp.topic, tp.partition, incarnation))
        while True:
            with metrics.stage("fetch"):
                if not (messages := next(pieces, None)):
                    break
            with metrics.stage("decode"):
                batch, rejects = self._decoder.decode(messages)
            reasons |= {int(messages.offsets[position]): reason for position, reason in rejects}
            with metrics.stage("route"):
                router.add(batch)
            if self._notes:
                self._notes.add(batch)
            count += len(messages.values)
        whole = records_of(fetched.batches) if reasons else ()  # with their headers
        rejected += [(tp, record, reasons[record.offset]) for record in whole if record.offset in reasons]
        fetched.batches = []  # or they would stay in memory until the round is acknowledged
        return count

    def _describe_fields(self) -> None:
        if self._notes is None:
            return
        if not self._notes.records:
            self._describe_at = time.monotonic() + DESCRIBE_AFTER_S
        elif self._notes.is_full or time.monotonic() > self._describe_at:
            for line in self._notes.lines():
                log.info("%s", line)
            self._notes = None

    async def _pause_after(self, error: errors.KafkaError) -> None:
        if isinstance(error, cluster.FORBIDDEN):
            raise error
        metrics.RESTARTS.labels("intake").inc()
        log.warning("intake starts again from what was acknowledged (%s)", type(error).__name__)
        await asyncio.sleep(RETRY_S)
