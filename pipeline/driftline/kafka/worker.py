"""A worker: both agents in one Faust app, from start to a clean stop."""

import asyncio
import logging
import math
import os
import signal
import threading
import time
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass

from aiokafka import TopicPartition

from driftline.errors import DriftlineError
from driftline.kafka import metrics
from driftline.kafka.health import Health, serving
from driftline.kafka.inputs import Inputs
from driftline.kafka.intake import Intake
from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.group import Group
from driftline.kafka.internals.reader import Fetched, Reader
from driftline.kafka.internals.unpack import unpack
from driftline.kafka.partition import Context
from driftline.kafka.results import assignments_bulk
from driftline.kafka.routing import partitions_of
from driftline.kafka.scoring import Scoring
from driftline.kafka.table import StateTable
from driftline.kafka.topics import SETTINGS, ensure_topics
from driftline.kafka.turns import Turns
from driftline.memory import Trimmer, tune_for_batches
from driftline.records.batch import Origin
from driftline.records.messages import Decoder
from driftline.records.roster import Roster
from driftline.scoring.warm_up import compile_kernels
from driftline.settings import Connection, Detection, Reading

STOP_WITHIN_S = 9.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Running:
    """What a worker reads, writes and serves."""

    input: tuple[str, ...]
    lookback: float = math.inf  # seconds that a first start goes back
    assignments: bool = True
    partitions: int | None = None  # of the topics that it creates
    health_host: str = "127.0.0.1"
    health_port: int | None = None


async def run_worker(connection: Connection, reading: Reading, detection: Detection, running: Running) -> None:
    """Runs until SIGINT or SIGTERM."""
    decoder, health = Decoder(reading), Health()
    async with connect(connection) as input_client, connect(connection) as features_client:
        topics = await ensure_topics(input_client, connection, running.partitions)
        if own := set(running.input) & {topics.name(role) for role in SETTINGS}:
            raise DriftlineError(f"--input {own.pop()} is one of this worker's own topics")
        with (
            serving(health, running.health_host, running.health_port) if running.health_port else nullcontext(),
            closing(Reader(input_client, partition_bytes=2 << 20)) as input_reader,
            closing(Reader(features_client)) as features_reader,
        ):
            group = Group(connection, StateTable)
            inputs = Inputs(running.input, group, input_reader)
            await inputs.choose_start(running.lookback)
            # Before joining, so that no partition waits for it.
            compile_all_kernels()

            context = Context(
                connection,
                topics,
                group,
                group.Table("state", changelog_topic=group.topic(topics.name("state"), acks=False)),
                running.input,
                reading,
                detection,
                running.assignments,
                inputs.has_backlog,
                Turns(),
            )
            scoring = Scoring(context, features_reader)
            intake = Intake(connection, topics, inputs, input_reader, decoder, scoring.is_far_behind, context.turns)
            log.info("reading %s from %s", ", ".join(running.input), connection.broker)
            await _Worker(group, inputs, intake, scoring, health).run(running.input, topics.name("features"))


def compile_all_kernels() -> None:
    """Scoring's, and those that fetch and route its input and publish its output."""
    results, tp = compile_kernels(), TopicPartition("", 0)
    [batch] = assignments_bulk(tp, results).batches(True, 0)
    batch._set_producer_state(0, 0, 0)
    list(unpack(Fetched(tp, 0, 1, 1, 1, 0.0, batches=[batch._build()]), Origin("")))
    partitions_of(Roster.of(results.batch.streams), 1)


@dataclass
class _Worker:
    group: Group
    inputs: Inputs
    intake: Intake
    scoring: Scoring
    health: Health

    async def run(self, input_topics: tuple[str, ...], features: str) -> None:
        group = self.group
        group.batch_agent(input_topics, self.intake.fetches(), self.intake.forward)
        group.batch_agent([features], self.scoring.fetches(), self.scoring.score)
        group.on_assignment = self.scoring.assign
        tune_for_batches()

        signalled: asyncio.Future[None] = group.loop.create_future()
        for number in signal.SIGINT, signal.SIGTERM:
            group.loop.add_signal_handler(number, signalled.cancel)
        await group.start()
        chores = [asyncio.create_task(work) for work in (self.commit_regularly(), self.measure_regularly())]
        for chore in chores:
            chore.add_done_callback(group.fail_with_task)
        await asyncio.wait([signalled, group.failure], return_when=asyncio.FIRST_COMPLETED)
        for chore in chores:
            chore.cancel()
        await self.stop()
        if group.failure.done():
            group.failure.result()

    async def stop(self) -> None:
        # Being killed loses nothing, so a broker that is down need not hold up the exit.
        deadline = threading.Timer(STOP_WITHIN_S, os._exit, [int(self.group.failure.done())])
        deadline.daemon = True
        deadline.start()
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if self.group.failure.done() else STOP_WITHIN_S / 2):
                await self.intake.finish()
                await self.inputs.commit()
                await self.scoring.drain()
        self.group.agents.cancel()
        await self.scoring.stop(STOP_WITHIN_S / 4)
        await self.group.stop()

    async def commit_regularly(self) -> None:
        committed = None
        while True:
            await asyncio.sleep(1.0)
            offsets = self.inputs.offsets() | self.scoring.offsets()
            if await self.group.commit_offsets({} if offsets == committed else offsets):
                committed = offsets

    async def measure_regularly(self) -> None:
        in_group_at, trimmer = time.monotonic(), Trimmer()
        while True:
            await asyncio.sleep(0.5)
            trimmer.trim_if_due()
            in_group = self.group.rebalancing_count > 0 and not self.group.rebalancing
            in_group_at = time.monotonic() if in_group else in_group_at
            self.health.progressed_at = min(in_group_at, self.intake.progressed_at, self.scoring.progressed_at())
            self.health.is_ready = self.group.rebalancing_count > 0 and self.scoring.restored() == 1
            metrics.INPUT_LAG.set(self.inputs.behind())
            self.scoring.measure()
