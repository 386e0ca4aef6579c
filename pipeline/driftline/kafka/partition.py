"""One partition of `features`: claim it, restore it, score it, and publish exactly once."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from aiokafka import errors

from driftline.errors import DriftlineError
from driftline.kafka import metrics
from driftline.kafka.internals import cluster
from driftline.kafka.internals.group import Group
from driftline.kafka.internals.reader import Fetched, Reader
from driftline.kafka.internals.writer import Writer, open_writer
from driftline.kafka.results import Tally, parcels_of
from driftline.kafka.table import StateTable
from driftline.kafka.topics import Topics
from driftline.kafka.turns import Turns
from driftline.scoring import stored
from driftline.scoring.changes import adopt_settings, settings_in_force
from driftline.scoring.checkpoint import Checkpoints
from driftline.scoring.entries import Entry
from driftline.scoring.output import Output
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Connection, Detection, Reading

# In a backlog, a transaction takes the input for about so many assignments, which wait in memory; within these bytes.
INBOX_ASSIGNMENTS, LEAST_INBOX, LARGEST_INBOX = 12_000, 1 << 20, 4 << 20
BACKLOG_GATHER_S = 0.5  # at most; while input is late anyway, a full inbox spares transactions
CHECKPOINT_EVERY_S = 10.0  # at most
CHECKPOINT_PER_INPUT = 1.0  # bytes of compressed state that each byte of `features` pays for
FAREWELL_BYTES = 4 << 20  # a checkpoint this small is written on a clean stop, paid for or not

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    """What all partitions of a worker share."""

    connection: Connection
    topics: Topics
    group: Group
    table: StateTable
    inputs: tuple[str, ...]
    reading: Reading
    detection: Detection
    assignments: bool
    has_backlog: Callable[[], bool]  # at this worker's intake
    turns: Turns
    said: set[str] = field(default_factory=set)  # what every partition would say again

    def new_state(self) -> State:
        share = math.ceil(self.detection.max_streams / self.topics.partitions)
        return State(
            replace(self.detection, max_streams=share), several_topics=len(self.inputs) > 1, views_enabled=True
        )

    def adopt_settings(self, state: State) -> None:
        for line in (
            set(adopt_settings(state, settings_in_force(self.reading, self.detection, self.inputs))) - self.said
        ):
            self.said.add(line)
            log.info("%s", line)


class Partition:
    def __init__(self, number: int, context: Context) -> None:
        self.tp = context.topics.partition("features", number)
        self.wanted: int | None = None  # the next offset to fetch; None until restored
        self.done: int | None = None  # all before this offset is scored and published
        self.behind = 0  # entries not yet fetched
        self.watched = 0.0  # wall-clock time up to which all input is scored and published
        self.restored = 0.0  # a share, of which the changelog is one half and the replay the other
        self.progressed_at = time.monotonic()
        self._is_waiting, self._furthest = False, 0.0
        self._tally = Tally(self.tp, context.detection.max_streams, context.reading.key)
        self._number, self._context = number, context
        self._inbox: list[Fetched] = []
        self._inbox_bytes = LEAST_INBOX
        self._woken = asyncio.Event()
        self._stopping = False
        self._unsaved_bytes, self._checked_at = 0, time.monotonic()

    @property
    def is_full(self) -> bool:
        return sum(fetched.size for fetched in self._inbox) >= self._inbox_bytes

    def offer(self, fetched: Fetched) -> None:
        if self._is_waiting:
            self.progressed_at = time.monotonic()
        if fetched.start == self.wanted and (fetched.end > fetched.start or fetched.out_of_range):
            self.wanted, self.behind = fetched.end, fetched.stable - fetched.end
            self._inbox.append(fetched)
            self._woken.set()

    def stop(self) -> None:
        """Finish the transaction under way, so that `run` returns."""
        self._stopping = True
        self._woken.set()

    async def run(self) -> None:
        context = self._context
        while not self._stopping:
            if not await context.group.still_owns(self.tp):
                await asyncio.sleep(0.2)
                continue
            try:
                # One id for each partition, whichever worker holds it, so that the last owner is fenced.
                async with open_writer(context.connection, f"{self.tp.topic}-{self._number}") as writer:
                    await self._serve(writer, await self._restore(writer))
            except (errors.KafkaError, errors.IllegalOperation) as error:
                if isinstance(error, cluster.FORBIDDEN):
                    raise
                # Whether the last transaction committed is unknown, but the changelog will tell.
                metrics.RESTARTS.labels("scoring").inc()
                level = logging.DEBUG if isinstance(error, errors.ProducerFenced) else logging.WARNING
                log.log(level, "scoring starts again from its checkpoint (%s)", type(error).__name__)
            finally:
                self.wanted, self.done, self.behind, self.restored, self._inbox = None, None, 0, 0.0, []
                context.table.held.pop(self._number, None)
            await asyncio.sleep(0 if self._stopping else 0.5)

    async def _restore(self, writer: Writer) -> Checkpoints:
        state = self._context.new_state()
        checkpoints = await self._context.table.recover(self._number, state, writer, self._note_restored)
        first, end = await Reader(writer.client).extent(self.tp)
        if checkpoints.published > end:
            raise DriftlineError(
                f"{self.tp.topic} ends before the saved state does, so it was deleted or truncated; "
                "start anew with another --name"
            )
        if first > checkpoints.offset:
            log.error(
                "%s lost %d entries that recovery needs: its retention must be unlimited",
                self.tp.topic,
                first - checkpoints.offset,
            )
        self._context.adopt_settings(state)
        self.wanted, self._unsaved_bytes = max(first, checkpoints.offset), 0
        self.done = None if self.wanted < checkpoints.published else self.wanted
        self._note_restored(0.5 if self.wanted < checkpoints.published else 1.0)
        return checkpoints

    def _note_restored(self, share: float) -> None:
        self.restored = share
        # A restore that keeps being followed by an error is no progress, and neither is its start.
        if share > self._furthest:
            self._furthest, self.progressed_at = share, time.monotonic()

    def _note_progress(self) -> None:
        self.progressed_at = time.monotonic()

    async def _serve(self, writer: Writer, checkpoints: Checkpoints) -> None:
        scorer, saved, published = Scorer(checkpoints.state), checkpoints.offset, checkpoints.published
        replaying = True
        while not self._stopping:
            if not (taken := await self._take()):
                continue
            end, records = taken[-1].end, [record for fetched in taken for record in fetched.records]
            size = sum(fetched.size for fetched in taken)
            self._unsaved_bytes += size
            if replaying:
                scorer.apply((stored.decode(r.value, Entry) for r in records if r.offset < published), is_silent=True)
                self._note_restored(1 - max(published - end, 0) / max(published - saved, 1) / 2)
                if end < published:
                    continue
                scorer.restore_incidents(checkpoints.incidents.values())
                replaying = False
            with metrics.stage("score"):
                output = scorer.apply(stored.decode(r.value, Entry) for r in records if r.offset >= published)
            if output.scored:
                fitting = size * INBOX_ASSIGNMENTS // output.scored if self._context.assignments else LARGEST_INBOX
                self._inbox_bytes = min(max(fitting, LEAST_INBOX), LARGEST_INBOX)
            forwarded_at = records[0].timestamp / 1000 if records else 0.0
            del taken, records  # or they would stay in memory until the next ones come
            await self._publish(writer, checkpoints, output, end, save=self._is_checkpoint_due(checkpoints))
            self._tally.add(output, forwarded_at)
            del output
        if not replaying and self.done is not None and checkpoints.cost() < FAREWELL_BYTES:
            await self._publish(writer, checkpoints, Output(), self.done, save=not checkpoints.state.arriving)

    async def _take(self) -> list[Fetched]:
        self._is_waiting = True
        await self._woken.wait()
        until = time.monotonic() + BACKLOG_GATHER_S
        while self._context.has_backlog() and time.monotonic() < until and not (self.is_full or self._stopping):
            await asyncio.sleep(0.02)
        if self.is_full or self._context.has_backlog():
            await self._context.turns.wait()
        self._woken.clear()
        taken, self._inbox, self._is_waiting = self._inbox, [], False
        if taken and taken[-1].out_of_range:  # a newer owner has cut the log
            raise errors.OffsetOutOfRangeError
        return taken

    def _is_checkpoint_due(self, checkpoints: Checkpoints) -> bool:
        if time.monotonic() - self._checked_at < CHECKPOINT_EVERY_S or checkpoints.state.arriving:
            return False
        self._checked_at = time.monotonic()
        return CHECKPOINT_PER_INPUT * self._unsaved_bytes >= checkpoints.cost()

    async def _publish(self, writer: Writer, checkpoints: Checkpoints, output: Output, end: int, save: bool) -> None:
        """Output, open incidents, the position and any checkpoint are committed together, or not at all."""
        table = self._context.table
        with metrics.stage("encode"):
            parcels = list(parcels_of(output, self._context.topics, self._number, self._context.assignments))
        if parcels or save:
            sealed = writer.seal([*parcels, *table.parcels(self._number, checkpoints.progress(end, output.reports))])
            del parcels, output.assignments[:], output.samples[:]  # every partition may be waiting here at once
            async with writer.transaction():
                await writer.send_sealed(sealed)
                if save:
                    await table.save(self._number, end, writer, self._note_progress)
        self.done, self.watched = end, checkpoints.state.shared.clock.slowest
        self._furthest, self.progressed_at = 0.0, time.monotonic()
        if save:
            self._unsaved_bytes = 0
            try:
                await cluster.delete_before(writer.client, self.tp, end)
            except errors.KafkaError as error:
                log.warning("cannot cut %s below its checkpoint (%s)", self.tp.topic, type(error).__name__)
