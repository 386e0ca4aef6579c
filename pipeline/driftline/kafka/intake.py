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
from driftline.kafka.inputs import Inputs, is_backlog
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import RETRY_S, Fetched, Reader
from driftline.kafka.internals.unpack import unpack
from driftline.kafka.internals.writer import Parcel, Writer, open_writer
from driftline.kafka.lag import LagReport
from driftline.kafka.routing import Router
from driftline.kafka.topics import Topics
from driftline.records.batch import Origin
from driftline.records.messages import Decoder
from driftline.scoring import stored
from driftline.scoring.field_notes import FieldNotes
from driftline.settings import Connection

# Between rounds when not behind, since a transaction for every arrival is costly. A trickle is scored in no
# time, and so can wait longer for the same latency.
GATHER_S, TRICKLE_GATHER_S, TRICKLE_BYTES = 0.03, 0.1, 50_000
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
    ) -> None:
        self._connection, self._topics, self._inputs = connection, topics, inputs
        self._reader, self._decoder, self._must_wait = reader, decoder, must_wait
        self._dead_letters = DeadLetters(topics.partition("dead-letters"))
        self._router, self._lag = Router(topics), LagReport()
        self._notes: FieldNotes | None = FieldNotes(decoder.account)  # None once they have been logged
        self._ticked_at, self._describe_at = 0.0, time.monotonic() + DESCRIBE_AFTER_S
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
            wanted = {tp: position.offset for tp, position in self._inputs.positions.items()}
            if not wanted or self._must_wait():
                self.progressed_at = time.monotonic()
                await asyncio.sleep(GATHER_S if wanted else RETRY_S)
                continue
            fetches = await self._reader.poll(wanted, TICK_EVERY_S / 2)
            if any(map(is_backlog, fetches)):  # read ahead
                await self._reader.ask(wanted | {fetched.tp: fetched.end for fetched in fetches}, 0.0)
            started = time.monotonic()
            yield fetches
            if not self._inputs.behind():
                is_trickle = sum(fetched.size for fetched in fetches) < TRICKLE_BYTES
                await asyncio.sleep(started + (TRICKLE_GATHER_S if is_trickle else GATHER_S) - time.monotonic())
        self._finished.set()

    async def forward(self, stream: AsyncIterator[list[Fetched]]) -> None:
        async with AsyncExitStack() as cleanup:
            writer: Writer | None = None
            async for fetches in stream:
                try:
                    writer = writer or await cleanup.enter_async_context(open_writer(self._connection))
                    await self._forward(writer, fetches)
                except errors.KafkaError as error:
                    writer = None
                    await cleanup.aclose()
                    await self._pause_after(error)

    async def _forward(self, writer: Writer, fetches: list[Fetched]) -> None:
        positions = self._inputs.positions
        # A fetch names its topic but not the incarnation, so that is checked afterwards.
        await self._inputs.check_topics(writer.client)
        fetches = [fetched for fetched in fetches if fetched.tp in positions]
        rejected: list[Rejected] = []
        read = sum(self._decode(fetched, rejected) for fetched in fetches if fetched.batches)
        with metrics.stage("route"):
            parcels = self._router.flush()
        sealed = writer.seal(parcels)
        del parcels
        self._describe_fields()
        if rejected:
            await self._dead_letters.send(writer, rejected)
        await writer.send_sealed(sealed)
        for fetched in fetches:
            if fetched.out_of_range:
                await self._inputs.skip_gap(fetched.tp)
            else:
                positions[fetched.tp].advance(fetched)
        self._lag.note(read, self._inputs.behind())
        metrics.MESSAGES.inc(read)
        metrics.DEAD_LETTERS.inc(len(rejected))
        self.progressed_at = time.monotonic() if fetches else self.progressed_at
        if rejected:  # dead letters pass no mark, so only a prompt commit keeps them from repeating
            await self._inputs.commit()
        if time.monotonic() - self._ticked_at >= TICK_EVERY_S:
            self._ticked_at, tick = time.monotonic(), stored.encode(self._inputs.tick())
            await writer.send(Parcel(tp, [None], [tick]) for tp in self._topics.all_partitions("features"))

    def _decode(self, fetched: Fetched, rejected: list[Rejected]) -> int:
        """Route the messages, and count them."""
        tp, count = fetched.tp, 0
        pieces = unpack(fetched, Origin(tp.topic, tp.partition, self._inputs.positions[tp].incarnation))
        while True:
            with metrics.stage("fetch"):
                if not (piece := next(pieces, None)):
                    return count
            with metrics.stage("decode"):
                batch, rejects = self._decoder.decode(piece.messages)
            records = piece.records([reject.position for reject in rejects])
            rejected += [(tp, record, reject.reason) for record, reject in zip(records, rejects, strict=True)]
            with metrics.stage("route"):
                self._router.add(batch)
            if self._notes:
                self._notes.add(batch)
            count += len(piece.messages.values)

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
