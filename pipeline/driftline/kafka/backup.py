"""`state export` and `state import`."""

import asyncio
import logging
from contextlib import closing
from itertools import islice
from typing import BinaryIO

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.client import AIOKafkaClient

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import LATEST, Reader
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.kafka.shelf import changing_models
from driftline.kafka.topics import Topics, ensure_topics, find_topics, partition_of
from driftline.records.batch import Origin
from driftline.records.files import FAMILY as FILE
from driftline.records.pack import from_packs, to_packs
from driftline.records.pack_layout import Pack
from driftline.scoring import stored
from driftline.scoring.checkpoint import HEAD, Change, Checkpoints, Head
from driftline.scoring.entries import Entry
from driftline.scoring.marks import Marks
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import Shared, State
from driftline.scoring.transfer import Manifest, StateFile, write_state
from driftline.settings import Connection, Detection
from driftline_models.ghsog import Model

IMPORT_TIMEOUT_MS = 900_000  # the most that brokers allow by default
_LAST_PART = 2**31 - 1

log = logging.getLogger(__name__)


async def export_state(connection: Connection, detection: Detection, file: BinaryIO) -> Manifest:
    """The state after exactly the input that the group has committed. Workers may be running."""
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
        for _ in range(3):
            with closing(Reader(client, partition_bytes=4 << 20)) as reader:
                partitions = [await _load(reader, tp, detection) for tp in topics.all_partitions("state")]
                offsets = await _offsets_beyond(client, connection, topics, partitions)
                features = zip(topics.all_partitions("features"), partitions, strict=True)
                if all([await _roll_forward(reader, tp, checkpoints, offsets) for tp, checkpoints in features]):
                    return write_state(file, [checkpoints.state for checkpoints in partitions], offsets)
    raise DriftlineError("the workers write checkpoints faster than they can be read; stop them, and export again")


async def _load(reader: Reader, tp: TopicPartition, detection: Detection) -> Checkpoints:
    checkpoints = Checkpoints(State(detection, views_enabled=True))
    async for fetched in reader.read_all([tp]):
        checkpoints.load((record.key, record.value) for record in fetched.records)
    checkpoints.finish_loading()
    if checkpoints.streams_reset:
        raise DriftlineError("the workers run with another --clusters; give `state export` the same settings")
    return checkpoints


async def _offsets_beyond(
    client: AIOKafkaClient, connection: Connection, topics: Topics, partitions: list[Checkpoints]
) -> dict[Origin, int]:
    """Committed input offsets that no checkpoint is ahead of."""
    marks = [mark for checkpoints in partitions for mark in checkpoints.state.shared.marks.last.items()]
    for _ in range(10):
        committed = await cluster.committed(client, connection.name)
        offsets = {
            Origin(tp.topic, tp.partition, incarnation): offset
            for tp, (offset, incarnation) in committed.items()
            if tp.topic != topics.name("features")
        }
        if all(offset < offsets.get(origin, offset + 1) for origin, (offset, _) in marks):
            return offsets
        await asyncio.sleep(1)
    raise DriftlineError("the last worker did not stop cleanly; run one for a few seconds, and export again")


async def _roll_forward(reader: Reader, tp: TopicPartition, saved: Checkpoints, offsets: dict[Origin, int]) -> bool:
    """False if a newer checkpoint has cut what this one needs."""
    scorer, unpublished = Scorer(saved.state), 0
    async for fetched in reader.read(await reader.offsets([tp], LATEST), {tp: saved.offset}):
        if fetched.out_of_range:
            return False
        entries: list[Entry] = []
        for record in fetched.records:
            entry = stored.decode(record.value, Entry)
            if not isinstance(entry, Pack):
                entries.append(entry)
                continue
            batch = from_packs([entry])
            ends = np.array([offsets.get(origin, 0) for origin in batch.origins])
            if len(rows := np.flatnonzero(batch.offset < ends[batch.origin])):
                entries += to_packs(batch.take(rows), 2**31)
                unpublished += len(rows) * (record.offset >= saved.published)
        scorer.apply(entries, is_silent=True)
    scorer.restore_incidents(saved.incidents.values())
    if unpublished:
        log.warning("some exported records have no published results yet: the workers that read them must finish")
    return True


async def import_state(connection: Connection, source: StateFile, topic: str | None, partitions: int | None) -> None:
    manifest = source.manifest
    if not (topic or manifest.offsets):
        raise DriftlineError("this state was learned from a file: say with --input which topic goes on from it")
    async with cluster.connect(connection) as client:
        topics = await ensure_topics(client, connection, partitions)
        reader = Reader(client)
        is_used = any((await reader.offsets(topics.all_partitions("features"), LATEST)).values())
        async for fetched in reader.read_all([] if is_used else topics.all_partitions("state")):
            is_used |= bool(fetched.records)
    if is_used:
        raise DriftlineError(
            f"{connection.name!r} already has state, which is left as it is; import under a new --name"
        )

    marks = Marks({origin: (offset - 1, _LAST_PART) for origin, offset in manifest.offsets.items()})
    settings = manifest.settings | ({"input": topic} if topic else {})
    head = stored.encode(Head(0, Shared(marks, mutes=manifest.mutes, settings=settings)))
    changes = source.changes(lambda name: topic if topic and name == FILE else name)
    async with open_writer(connection, topics.name("state"), IMPORT_TIMEOUT_MS) as writer, writer.transaction():
        while some := list(islice(changes, 2000)):
            await writer.send(_route(topics, some))
        await writer.send(Parcel(tp, [HEAD], [head]) for tp in topics.all_partitions("state"))
    async with changing_models(connection, topics) as (shelf, writer):
        for family, parts in source.models.items():
            await shelf.publish(writer, family, Model.from_bytes(b"".join(part.data for part in parts)), "imported")
    await _commit(connection, manifest.offsets)


def _route(topics: Topics, changes: list[tuple[str, Change]]) -> list[Parcel]:
    homes: dict[int, list[Change]] = {}
    for stream, change in changes:
        homes.setdefault(partition_of(stream, topics.partitions), []).append(change)
    return [
        Parcel(topics.partition("state", home), [key for key, _ in own], [value for _, value in own], compress=True)
        for home, own in homes.items()
    ]


async def _commit(connection: Connection, offsets: dict[Origin, int]) -> None:
    """Spares the workers reading what the marks would drop anyway."""
    positions = {TopicPartition(o.topic, o.partition): (offset, o.incarnation) for o, offset in offsets.items()}
    if positions:
        options = cluster.client_options(connection)
        async with AIOKafkaConsumer(**options, group_id=connection.name, enable_auto_commit=False) as consumer:
            consumer.assign(list(positions))
            try:
                await asyncio.wait_for(consumer.commit(positions), 30)
            except (errors.KafkaError, TimeoutError):
                log.warning("the input's offsets were not set, so the workers will read it from its start")
