"""Incidents and views, from Kafka. Only the board and each event's place are held; the rest is read when wanted."""

import asyncio
import logging
import time
from collections import OrderedDict
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.client import AIOKafkaClient
from msgspec import DecodeError
from msgspec.structs import replace

from driftline.errors import DriftlineError
from driftline.kafka.internals.reader import EARLIEST, LATEST, Reader
from driftline.kafka.internals.writer import Parcel, Writer, open_writer
from driftline.kafka.reports import report_of
from driftline.kafka.topics import Topics, find_topics, partition_of
from driftline.scoring import stored
from driftline.scoring.entries import ViewRequest
from driftline.scoring.events import Report
from driftline.scoring.views import View, incident_key, stream_key
from driftline.settings import Connection
from driftline.web.board import Board

ANSWER_S = 5.0  # that a worker has to answer a request for a view
STALE_S = 10.0  # without a word from Kafka
# A view is written in its event's transaction, so its Kafka timestamp is near the event's. That is its index.
VIEW_EARLIER_MS, VIEW_LATER_MS = 10_000, 60_000
INCIDENTS_CACHED = 64

log = logging.getLogger(__name__)


class _Place(NamedTuple):
    """Of an incident's events in `anomalies`."""

    partition: int
    offset: int  # of the latest
    opened_ms: int | None
    closed_ms: int | None


class Feed:
    def __init__(self, connection: Connection, client: AIOKafkaClient) -> None:
        """`client` serves look-ups. `follow` needs another, since its long waits hold up a connection."""
        self.connection, self.client = connection, client
        self.board = Board()
        self._topics: Topics | None = None
        self._places: dict[str, _Place] = {}
        self._cache: OrderedDict[_Place, tuple[Report, list[View]]] = OrderedDict()
        self._heard_at: dict[TopicPartition, float] = {}
        self._loading: set[TopicPartition] = set()
        self._writer: Writer | None = None
        self._writing, self._opened = asyncio.Lock(), AsyncExitStack()

    @property
    def topics(self) -> Topics:
        if self._topics is None:
            raise DriftlineError(f"no worker named {self.connection.name!r} has run yet")
        return self._topics

    @property
    def status(self) -> str:
        if not self._heard_at:
            return "waiting"
        if time.monotonic() - min(self._heard_at.values()) > STALE_S:
            return "stale"
        return "loading" if self._loading else "live"

    async def follow(self, client: AIOKafkaClient) -> None:
        """Keep the board up to date, for ever."""
        reader = Reader(client)
        wanted: dict[TopicPartition, int] = {}
        try:
            while True:
                try:
                    if not wanted:
                        self._topics = await find_topics(client, self.connection, wait=True)
                        wanted = await reader.offsets(self._topics.all_partitions("anomalies"), EARLIEST)
                        self._loading, self._heard_at = set(wanted), dict.fromkeys(wanted, time.monotonic())
                    await self._advance(reader, wanted)
                except errors.KafkaError as error:
                    if not error.retriable and not isinstance(error, errors.KafkaTimeoutError):
                        raise
                    await asyncio.sleep(1)
        finally:
            reader.close()
            await self._opened.aclose()

    async def incident(self, incident: str) -> tuple[Report, list[View]] | None:
        """Its latest event, and whichever views of it there are."""
        place = self._places.get(incident)
        if place is None:
            return None
        if place in self._cache:
            return self._cache[place]
        tp = self.topics.partition("anomalies", place.partition)
        reader = Reader(self.client, partition_bytes=1)  # Kafka then sends one batch
        records = [r async for f in reader.read({tp: place.offset + 1}, {tp: place.offset}) for r in f.records]
        if not records:  # retention has removed it
            return None
        report = report_of(records[0])
        events = (replace(report.event, state="opened"), place.opened_ms), (report.event, place.closed_ms)
        views = [await self._view_near(e.stream, incident_key(e), at_ms) for e, at_ms in events if at_ms is not None]
        found = report, [view for view in views if view]
        # The topics learn of a commit one after another, so a view that is missing may yet come.
        if all(views) or time.time() * 1000 > records[0].timestamp + VIEW_LATER_MS:
            self._cache[place] = found
            if len(self._cache) > INCIDENTS_CACHED:
                self._cache.popitem(last=False)
        return found

    async def stream(self, family: str, name: str) -> View:
        """Ask the worker that scores it."""
        tp, key, reader = self._home("views", name), stream_key(family, name), Reader(self.client)
        wanted = await reader.offsets([tp], LATEST)
        await self._send(Parcel(self._home("features", name), [None], [stored.encode(ViewRequest(family, name))]))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(ANSWER_S):
                    while True:
                        for fetched in await reader.poll(wanted, 0.0):
                            if view := _first(fetched.records, key):
                                return view
                            wanted[tp] = fetched.end
                        await asyncio.sleep(0.03)
        finally:
            reader.close()
        raise DriftlineError("no worker answered: it is down, restoring, or far behind")

    async def _send(self, parcel: Parcel) -> None:
        """An open page asks every few seconds, and Kafka remembers each new producer for a day: so one is kept."""
        async with self._writing:
            writer, self._writer = self._writer, None  # it is used again only if this send succeeds
            if writer is None:
                await self._opened.aclose()
                writer = await self._opened.enter_async_context(open_writer(self.connection))
            await writer.send([parcel])
            self._writer = writer

    async def _advance(self, reader: Reader, wanted: dict[TopicPartition, int]) -> None:
        for fetched in await reader.poll(wanted, 1.0):
            tp = fetched.tp
            wanted[tp] = (await reader.offsets([tp], EARLIEST))[tp] if fetched.out_of_range else fetched.end
            for record in fetched.records:
                self._note(tp, record)
            self._heard_at[tp] = time.monotonic()
            if fetched.end >= fetched.stable:
                self._loading.discard(tp)
            await asyncio.sleep(0)

    def _note(self, tp: TopicPartition, record: Any) -> None:
        try:
            event = report_of(record).event
        except (DecodeError, KeyError, TypeError):
            log.warning("%s holds a message that is no worker's event, at offset %d", tp.topic, record.offset)
            return
        opened_ms, closed_ms = record.timestamp, None
        if event.state == "closed":
            earlier = self._places.get(event.incident)
            opened_ms, closed_ms = earlier.opened_ms if earlier else None, record.timestamp
        self._places[event.incident] = _Place(tp.partition, record.offset, opened_ms, closed_ms)
        for incident in self.board.add(event):
            del self._places[incident]

    async def _view_near(self, stream: str, key: bytes, at_ms: int) -> View | None:
        tp, reader = self._home("views", stream), Reader(self.client)
        starts, ends = [await reader.offsets([tp], when) for when in (at_ms - VIEW_EARLIER_MS, at_ms + VIEW_LATER_MS)]
        async for fetched in reader.read(ends, starts):
            if view := _first(fetched.records, key):
                return view
        return None

    def _home(self, role: str, stream: str) -> TopicPartition:
        return self.topics.partition(role, partition_of(stream, self.topics.partitions))


def _first(records: list[Any], key: bytes) -> View | None:
    return next((stored.decode(record.value, View) for record in records if record.key == key), None)
