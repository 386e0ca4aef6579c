"""`driftline notify`: read events, decide, write that down, and only then tell the receiver."""

import asyncio
import logging
import signal
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import aiohttp
from aiokafka import errors

from driftline.errors import DriftlineError
from driftline.kafka.health import Health
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Writer, open_writer
from driftline.kafka.topics import Topics, find_topics
from driftline.notify.feed import Feed
from driftline.notify.journal import Journal
from driftline.notify.outbox import Outbox
from driftline.notify.policy import LONGEST_HOLD_S, Policy
from driftline.notify.receivers import Receiver
from driftline.settings import Connection

STEP_S = 1.0
_SENDING_S = 5.0  # in one step, so that a new page never waits behind a backlog
_FAILURES = 3  # in one step, before the receiver counts as down

log = logging.getLogger(__name__)


async def run_notify(
    connection: Connection, receivers: Sequence[Receiver], pages_per_week: float, health: Health
) -> None:
    """Runs until SIGINT or SIGTERM. It is healthy while a receiver is down, since a restart would not mend that."""

    async def serve() -> None:
        async with cluster.connect(connection) as client:
            topics = await find_topics(client, connection, wait=True)
        async with aiohttp.ClientSession() as session:
            notifiers = [Notifier(connection, topics, each, session, pages_per_week, health) for each in receivers]
            await asyncio.gather(*(notifier.run() for notifier in notifiers))

    serving = asyncio.create_task(serve())
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()


@dataclass(frozen=True)
class Notifier:
    connection: Connection
    topics: Topics
    receiver: Receiver
    session: aiohttp.ClientSession
    pages_per_week: float
    health: Health

    async def run(self) -> None:
        kind = self.receiver.kind
        while True:
            try:
                async with open_writer(self.connection, f"{self.topics.name('alerts')}-{kind}") as writer:
                    with closing(Reader(writer.client)) as reader:
                        await self._serve(reader, writer)
            except errors.ProducerFenced as error:
                raise DriftlineError(f"another `driftline notify --{kind}` has taken over; run only one") from error
            except (errors.KafkaError, errors.IllegalOperation) as error:
                if isinstance(error, cluster.FORBIDDEN):
                    raise
                log.warning("Kafka failed a request (%s); trying again", type(error).__name__)
                self.health.progressed_at = time.monotonic()
                await asyncio.sleep(STEP_S)

    async def _serve(self, reader: Reader, writer: Writer) -> None:
        journal = Journal(self.topics, self.receiver.kind, writer)
        incidents, pending = await journal.load()
        firing = [each.alert for each in pending if each.alert.still_open]
        policy = Policy(self.pages_per_week, journal.head.started, incidents, firing)
        outbox = Outbox(self.receiver.pace, pending)
        feed = Feed(reader, self.topics, self.connection.name, journal.head.offsets)
        await journal.save(policy, outbox)
        log.info("sending incidents to %s", self.receiver)
        while True:
            # In this order, so that the events include all that the workers published up to both times.
            now, watched = time.time(), await feed.watched()
            evidence = await feed.evidence(until=max(watched, now - LONGEST_HOLD_S))
            outbox.put(policy.step(await feed.events(), now, watched, evidence), now)
            await journal.save(policy, outbox)
            has_more = await self._deliver(outbox)
            await journal.save(policy, outbox)
            self.health.is_ready, self.health.progressed_at = True, time.monotonic()
            await asyncio.sleep(0 if has_more else STEP_S)

    async def _deliver(self, outbox: Outbox) -> bool:
        """Returns whether it only ran out of time."""
        deadline, failures = time.monotonic() + _SENDING_S, 0
        for notices in outbox.due(time.time()):
            if failures == _FAILURES or time.monotonic() > deadline:
                return not failures
            if await self.receiver.send(self.session, notices):
                outbox.delivered(notices, time.time())
            else:
                outbox.failed(notices)
                failures += 1
        return False
