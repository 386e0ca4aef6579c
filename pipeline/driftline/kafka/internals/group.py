"""The Faust app: its group membership, its assignor and its agents, fed with whole fetches.

Stock Faust hands agents one record at a time, drops some around a rebalance, and recovers all tables
at once while everything else waits. Here its consumer only keeps the worker in the group. Each agent
pulls batches of its topics from offsets that it keeps itself, and each partition recovers on its own.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any

import faust
from aiokafka import TopicPartition, errors
from aiokafka.structs import OffsetAndMetadata
from faust.tables.manager import TableManager
from faust.transport.drivers import aiokafka as driver

from driftline.kafka.internals.wire import CLIENT_ID
from driftline.kafka.security import tls_context
from driftline.settings import Connection

SESSION_TIMEOUT_S = 8.0  # how long a dead worker's partitions wait for another
_NEVER_S = 2_000_000.0
_CALL_TIMEOUT_S = 5.0


class _Listener(driver.ConsumerRebalanceListener):
    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._thread._consumer.pause(*assigned)
        await super().on_partitions_assigned(assigned)


class _Consumer(driver.Consumer):
    RebalanceListener = _Listener


class _Transport(driver.Transport):
    Consumer = _Consumer


class _Tables(TableManager):
    """Subscribes to changelogs, so that they are assigned together with their source, and no more."""

    async def on_start(self) -> None:
        await self._update_channels()


class _Channel(AsyncIterator[Any]):
    """Has no queue, so nothing is fetched before the agent is ready for it, and nothing can be dropped."""

    def __init__(self, batches: AsyncIterator[Any]) -> None:
        self._batches = batches

    def __anext__(self) -> Awaitable[Any]:
        return anext(self._batches)

    def _throw(self, error: BaseException) -> None:
        """How Faust wakes a queue's reader. Ours is cancelled instead."""


class _BatchAgent(faust.Agent):
    batches: AsyncIterator[Any]

    def stream(self, channel: Any = None, active_partitions: Any = None, **options: Any) -> Any:
        self.app.topics.add(self.channel)
        return self.app.stream(_Channel(self.batches), loop=self.loop, beacon=self.beacon, **options)

    def cancel(self) -> None:
        for actor in self._actors:
            actor.actor_task.cancel()

    async def _execute_actor(self, work: Awaitable[None], actor: Any) -> None:
        # Faust would restart an agent that fails, without the batch that it failed on.
        try:
            await work
        except Exception as error:
            self.app.fail(error)


class _Boot(faust.App.BootStrategy):
    enable_web = enable_kafka_producer = enable_sensors = False

    def kafka_consumer(self) -> list[Any]:
        return [self.app.consumer]


class Group(faust.App):
    BootStrategy = _Boot

    def __init__(self, connection: Connection, table_type: type) -> None:
        super().__init__(
            connection.name,
            broker=[f"kafka://{server.strip()}" for server in connection.broker.split(",")],
            loop=asyncio.get_running_loop(),
            Agent=_BatchAgent,
            Table=table_type,
            TableManager=_Tables,
            broker_client_id=CLIENT_ID,
            broker_credentials=_credentials(connection),
            broker_session_timeout=SESSION_TIMEOUT_S,
            broker_heartbeat_interval=1.0,
            broker_rebalance_timeout=SESSION_TIMEOUT_S,
            broker_request_timeout=2 * SESSION_TIMEOUT_S,
            broker_max_poll_interval=_NEVER_S,
            broker_commit_interval=_NEVER_S,
            consumer_metadata_max_age_ms=2000,  # how soon a new topic or partition is noticed
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            web_enabled=False,
        )
        self.assigned: frozenset[TopicPartition] = frozenset()
        self.on_assignment: Callable[[frozenset[TopicPartition]], None] = lambda assigned: None
        self.failure: asyncio.Future[None] = self.loop.create_future()

    def batch_agent(
        self, topics: Iterable[str], batches: AsyncIterator[Any], process: Callable[[Any], Awaitable[None]]
    ) -> None:
        """Subscribe to the topics, and have an agent process the stream of `batches`."""
        self.agent(self.topic(*topics, acks=False))(process).batches = batches

    def fail(self, error: BaseException) -> None:
        if not self.failure.done():
            self.failure.set_exception(error)

    def fail_with_task(self, task: asyncio.Task) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)

    async def still_owns(self, tp: TopicPartition) -> bool:
        """Asks the coordinator, since a worker that was frozen does not know that it has been replaced."""

        async def is_member(coordinator: Any) -> bool:
            return await coordinator._do_heartbeat() and not coordinator._rejoin_needed_fut.done()

        with contextlib.suppress(errors.KafkaError):
            rebalances = self.rebalancing_count
            if not self.rebalancing and await self._ask(is_member):
                return tp in self.assigned and rebalances == self.rebalancing_count
        return False

    async def commit_offsets(self, offsets: Mapping[TopicPartition, OffsetAndMetadata]) -> bool:
        async def commit(coordinator: Any) -> None:
            coordinator.check_errors()  # it waits with rejoining until somebody has seen them
            if not self.rebalancing and (mine := {tp: offsets[tp] for tp in self.assigned if tp in offsets}):
                await coordinator._do_commit_offsets(coordinator._subscription.subscription.assignment, mine)

        try:
            await self._ask(commit)
        except errors.GroupAuthorizationFailedError:
            raise
        except errors.KafkaError:
            return False
        return not self.rebalancing

    async def _ask(self, question: Callable[[Any], Coroutine]) -> Any:
        thread = self.consumer._thread
        answer = asyncio.run_coroutine_threadsafe(question(thread._consumer._coordinator), thread.thread_loop)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(answer), _CALL_TIMEOUT_S)
        except TimeoutError as error:
            raise errors.KafkaTimeoutError("the group coordinator does not answer") from error

    # Work goes on through a rebalance: fencing and the marks make an overlap harmless. These callbacks
    # must be quick, since no heartbeat is sent while they run.
    async def _on_partitions_revoked(self, revoked: Any) -> None:
        pass

    async def _on_partitions_assigned(self, assigned: Any, generation_id: int = 0) -> None:
        self.assigned = frozenset(TopicPartition(*tp) for tp in assigned)
        self.rebalancing = False
        self.on_assignment(self.assigned)

    async def crash(self, reason: BaseException) -> None:
        self.loop.call_soon_threadsafe(self.fail, reason)

    async def on_stop(self) -> None:
        pass

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """A worker keeps nothing on disk."""


def _credentials(connection: Connection) -> Any:
    context = tls_context(connection)
    if not connection.sasl_user:
        return context and faust.SSLCredentials(context)
    return faust.SASLCredentials(
        username=connection.sasl_user,
        password=connection.sasl_password,
        ssl_context=context,
        mechanism=connection.sasl_mechanism,
    )
