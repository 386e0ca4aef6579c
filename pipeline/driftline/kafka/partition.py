"""One partition of `features`: claim it, restore it, score it, and publish exactly once."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from aiokafka import errors

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.kafka.internals.group import Group
from driftline.kafka.internals.reader import EARLIEST, LATEST, Fetched, Reader
from driftline.kafka.internals.writer import Parcel, Writer, open_writer
from driftline.kafka.reports import report_parcel
from driftline.kafka.table import StateTable
from driftline.kafka.topics import Topics
from driftline.scoring import stored
from driftline.scoring.checkpoint import Checkpoints
from driftline.scoring.entries import Entry
from driftline.scoring.output import Output
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Connection

INBOX_BYTES = 4 << 20
CHECKPOINT_EVERY_S = 10.0  # at most, and only once the input since the last one outweighs it
FAREWELL_BYTES = 8 << 20  # a checkpoint this small is written on a clean stop, paid for or not

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    """What all partitions of a worker share."""

    connection: Connection
    topics: Topics
    group: Group
    table: StateTable
    new_state: Callable[[], State]
    assignments: bool
    past_cap: Callable[[int], None]


class Partition:
    def __init__(self, number: int, context: Context) -> None:
        self.tp = context.topics.partition("features", number)
        self.wanted: int | None = None  # the next offset to fetch; None until restored
        self.done: int | None = None  # all before this offset is scored and published
        self.behind = 0  # entries not yet fetched
        self._number, self._context = number, context
        self._inbox: list[Fetched] = []
        self._woken = asyncio.Event()
        self._stopping = False
        self._unsaved_bytes, self._checked_at = 0, time.monotonic()

    @property
    def is_full(self) -> bool:
        return sum(fetched.size for fetched in self._inbox) >= INBOX_BYTES

    def offer(self, fetched: Fetched) -> None:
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
                level = logging.DEBUG if isinstance(error, errors.ProducerFenced) else logging.WARNING
                log.log(level, "scoring starts again from its checkpoint (%s)", type(error).__name__)
            finally:
                self.wanted, self.done, self.behind, self._inbox = None, None, 0, []
                context.table.held.pop(self._number, None)
            await asyncio.sleep(0 if self._stopping else 0.5)

    async def _restore(self, writer: Writer) -> Checkpoints:
        checkpoints = await self._context.table.recover(self._number, self._context.new_state(), writer)
        first, end = [(await Reader(writer.client).offsets([self.tp], when))[self.tp] for when in (EARLIEST, LATEST)]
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
        if checkpoints.streams_reset:
            log.error(
                "%d streams of partition %d learn anew, since --clusters has changed",
                checkpoints.streams_reset,
                self._number,
            )
        self.wanted, self._unsaved_bytes = max(first, checkpoints.offset), 0
        return checkpoints

    async def _serve(self, writer: Writer, checkpoints: Checkpoints) -> None:
        scorer, published = Scorer(checkpoints.state), checkpoints.published
        replaying = True
        while not self._stopping:
            await self._woken.wait()
            self._woken.clear()
            taken, self._inbox = self._inbox, []
            if not taken:
                continue
            if taken[-1].out_of_range:  # a newer owner has cut the log
                raise errors.OffsetOutOfRangeError
            end = taken[-1].end
            self._unsaved_bytes += sum(fetched.size for fetched in taken)
            entries = [(r.offset, stored.decode(r.value, Entry)) for fetched in taken for r in fetched.records]
            if replaying:
                scorer.apply(entry for offset, entry in entries if offset < published)
                if end < published:
                    continue
                scorer.restore_incidents(checkpoints.incidents.values())
                replaying = False
            output = scorer.apply(entry for offset, entry in entries if offset >= published)
            del taken, entries
            await self._publish(writer, checkpoints, output, end, save=self._is_checkpoint_due(checkpoints))
        if self.done is not None and self.tp in self._context.group.assigned and checkpoints.cost() < FAREWELL_BYTES:
            await self._publish(writer, checkpoints, Output(), self.done, save=not checkpoints.state.arriving)

    def _is_checkpoint_due(self, checkpoints: Checkpoints) -> bool:
        if time.monotonic() - self._checked_at < CHECKPOINT_EVERY_S or checkpoints.state.arriving:
            return False
        self._checked_at = time.monotonic()
        return self._unsaved_bytes >= checkpoints.cost()

    async def _publish(self, writer: Writer, checkpoints: Checkpoints, output: Output, end: int, save: bool) -> None:
        """Output, open incidents, the position and any checkpoint are committed together, or not at all."""
        table, parcels = self._context.table, self._parcels(output)
        if parcels or save:
            async with writer.transaction():
                await writer.send([*parcels, *table.parcels(self._number, checkpoints.progress(end, output.reports))])
                for parcel in table.parcels(self._number, checkpoints.save(end) if save else ()):
                    await writer.send([parcel])
        self.done = end
        if output.past_cap:
            self._context.past_cap(output.past_cap)
        if save:
            self._unsaved_bytes = 0
            try:
                await cluster.delete_before(writer.client, self.tp, end)
            except errors.KafkaError as error:
                log.warning("cannot cut %s below its checkpoint (%s)", self.tp.topic, type(error).__name__)

    def _parcels(self, output: Output) -> list[Parcel]:
        topics, parcels = self._context.topics, []
        for results in output.assignments if self._context.assignments else ():
            values = results.json_lines().splitlines()
            parcels.append(Parcel(topics.partition("assignments", self._number), results.keys(), values))
        if output.reports:
            parcels.append(report_parcel(topics.partition("anomalies", self._number), output.reports))
        if output.views:
            views = [stored.encode(view) for view in output.views]
            keys = [view.key for view in output.views]
            parcels.append(Parcel(topics.partition("views", self._number), keys, views, compress=True))
        if output.samples:
            places, samples = zip(*output.samples, strict=True)
            parcels.append(Parcel(topics.partition("history", self._number), places, samples))
        return parcels
