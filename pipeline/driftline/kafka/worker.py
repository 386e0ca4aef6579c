"""A worker: both agents in one Faust app, from start to a clean stop."""

import asyncio
import gc
import logging
import math
import os
import signal
import threading
from contextlib import closing, suppress
from dataclasses import replace

from driftline.errors import DriftlineError
from driftline.kafka.inputs import Inputs
from driftline.kafka.intake import Intake
from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.group import Group
from driftline.kafka.internals.reader import Reader
from driftline.kafka.partition import Context
from driftline.kafka.scoring import Scoring
from driftline.kafka.table import StateTable
from driftline.kafka.topics import SETTINGS, Topics, ensure_topics
from driftline.records.messages import Decoder
from driftline.scoring import explain
from driftline.scoring.state import State
from driftline.scoring.warm_up import compile_kernels
from driftline.settings import Connection, Detection, Reading, Running

STOP_WITHIN_S = 9.0

log = logging.getLogger(__name__)


async def run_worker(connection: Connection, reading: Reading, detection: Detection, running: Running) -> None:
    """Runs until SIGINT or SIGTERM."""
    decoder = Decoder(reading)
    async with connect(connection) as input_client, connect(connection) as features_client:
        topics = await ensure_topics(input_client, connection, running.partitions)
        if own := set(running.input) & {topics.name(role) for role in SETTINGS}:
            raise DriftlineError(f"--input {own.pop()} is one of this worker's own topics")
        group, input_reader = Group(connection, StateTable), Reader(input_client)
        inputs = Inputs(running.input, group, input_reader)
        await inputs.choose_start(running.lookback)
        compile_kernels()  # before joining, so that no partition waits for it

        context = _context(connection, topics, group, reading, detection, running)
        features_reader = Reader(features_client, partition_bytes=2 << 20)
        scoring = Scoring(context, features_reader)
        intake = Intake(connection, topics, inputs, input_reader, decoder, scoring.is_far_behind)
        group.batch_agent(running.input, intake.fetches(), intake.forward)
        group.batch_agent([topics.name("features")], scoring.fetches(), scoring.score)
        group.on_assignment = scoring.assign

        # The collector would otherwise walk the libraries' objects again and again: 40% of all time.
        gc.freeze()
        gc.set_threshold(200_000, 50, 50)
        log.info("reading %s from %s", ", ".join(running.input), connection.broker)
        with closing(input_reader), closing(features_reader):
            await _serve(group, inputs, scoring)


def _context(
    connection: Connection,
    topics: Topics,
    group: Group,
    reading: Reading,
    detection: Detection,
    running: Running,
) -> Context:
    share = replace(detection, max_streams=math.ceil(detection.max_streams / topics.partitions))
    past_cap = 0

    def count_past_cap(records: int) -> None:
        nonlocal past_cap
        past_cap += records
        key = reading.key or ("the Kafka key",)
        log.warning("%s: %s", connection.name, explain.past_cap(past_cap, detection.max_streams, key))

    return Context(
        connection,
        topics,
        group,
        group.Table("state", changelog_topic=group.topic(topics.name("state"), acks=False)),
        lambda: State(share, several_topics=len(running.input) > 1),
        running.assignments,
        count_past_cap,
    )


async def _serve(group: Group, inputs: Inputs, scoring: Scoring) -> None:
    stop: asyncio.Future[None] = group.loop.create_future()
    for number in signal.SIGINT, signal.SIGTERM:
        group.loop.add_signal_handler(number, stop.cancel)
    await group.start()
    commits = asyncio.create_task(_commit_regularly(group, inputs, scoring))
    commits.add_done_callback(group.fail_with_task)
    await asyncio.wait([stop, group.failure], return_when=asyncio.FIRST_COMPLETED)

    # Being killed loses nothing, so a broker that is down need not hold up the exit.
    deadline = threading.Timer(STOP_WITHIN_S, os._exit, [int(group.failure.done())])
    deadline.daemon = True
    deadline.start()
    commits.cancel()
    group.agents.cancel()
    await scoring.stop(STOP_WITHIN_S / 3)
    with suppress(TimeoutError):
        await asyncio.wait_for(inputs.commit(), 1.0)
    await group.stop()
    if group.failure.done():
        group.failure.result()


async def _commit_regularly(group: Group, inputs: Inputs, scoring: Scoring) -> None:
    committed = None
    while True:
        await asyncio.sleep(1.0)
        offsets = inputs.offsets() | scoring.offsets()
        if await group.commit_offsets({} if offsets == committed else offsets):
            committed = offsets
