"""Reading the dead letters, and sending them back to where they came from.

Each resent message is written in one transaction with a receipt, so however often this runs, or is
killed, it goes in once. One that still cannot be used becomes a new letter, which waits for the next run.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiokafka import TopicPartition

from driftline.errors import DriftlineError
from driftline.kafka.dead_letters import HEADER_PREFIX, TIMESTAMP_HEADER
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import BATCH_BYTES, Parcel, open_writer
from driftline.kafka.topics import find_topics
from driftline.records.limits import cause_of
from driftline.settings import Connection

_RECEIPT_VERSION = b"\1"
_ID_BYTES = 16
_OFFSET = re.compile(rb"[0-9]{1,19}")


class Letter(NamedTuple):
    id: bytes
    reason: str
    origin: TopicPartition
    offset: int
    timestamp_ms: int | None  # None if the message was too large to keep
    record: Any


@dataclass
class Group:
    """The waiting letters that have one cause."""

    cause: str
    count: int
    first: float  # epoch seconds
    last: float
    reason: str  # of the last one, which these locate
    topic: str
    partition: int
    offset: int


async def group_letters(connection: Connection, matching: str) -> list[Group]:
    """The largest first."""
    groups: dict[str, Group] = {}
    async with cluster.connect(connection) as client:
        async for letters in _waiting(Reader(client), connection, matching):
            for letter in letters:
                cause, time = cause_of(letter.reason), letter.record.timestamp / 1000
                count, first = (groups[cause].count, groups[cause].first) if cause in groups else (0, time)
                topic, partition = letter.origin
                groups[cause] = Group(cause, count + 1, first, time, letter.reason, topic, partition, letter.offset)
    return sorted(groups.values(), key=lambda group: -group.count)


async def resend(connection: Connection, matching: str) -> tuple[int, int]:
    """How many were sent, and how many were too large to have been kept."""
    n_sent = n_not_kept = 0
    async with cluster.connect(connection) as client:
        receipts = (await find_topics(client, connection)).partition("resent")
        # Opened before the receipts are read: it ends any other run's transaction.
        async with open_writer(connection, f"{connection.name}.resend") as writer:
            async for letters in _waiting(Reader(client), connection, matching):
                kept = [letter for letter in letters if letter.timestamp_ms is not None]
                n_sent, n_not_kept = n_sent + len(kept), n_not_kept + len(letters) - len(kept)
                if kept:
                    parcels = _parcels(kept, await cluster.describe(client, {each.origin.topic for each in kept}))
                    ids = [_RECEIPT_VERSION + letter.id for letter in kept]
                    async with writer.transaction():
                        await writer.send([*parcels, Parcel(receipts, [None] * len(ids), ids)])
    return n_sent, n_not_kept


async def _waiting(reader: Reader, connection: Connection, matching: str) -> AsyncIterator[list[Letter]]:
    """The letters that have not been resent, up to where their topic ends now. A worker may write one twice."""
    topics = await find_topics(reader.client, connection)
    seen: set[bytes] = set()
    async for fetched in reader.read_all([topics.partition("resent")]):
        if not all((record.value or b"").startswith(_RECEIPT_VERSION) for record in fetched.records):
            raise DriftlineError(f"{fetched.tp.topic} was written by a newer driftline, or by something else")
        seen.update(record.value[1:] for record in fetched.records)
    async for fetched in reader.read_all(topics.all_partitions("dead-letters")):
        letters = []
        for letter in filter(None, map(_open, fetched.records)):
            if letter.id not in seen and (matching in letter.reason or matching in cause_of(letter.reason)):
                seen.add(letter.id)
                letters.append(letter)
        yield letters


def _open(record: Any) -> Letter | None:
    """None for a record that no worker wrote."""
    headers = {name: value or b"" for name, value in record.headers}
    facts = [headers.get(HEADER_PREFIX + name, b"") for name in ("message", "topic", "partition", "offset")]
    reason, topic, partition, offset = facts
    if not (topic and _OFFSET.fullmatch(partition) and _OFFSET.fullmatch(offset)):
        return None
    timestamp = headers.get(TIMESTAMP_HEADER, b"")
    # With the time and the value, since a topic that is made again uses its offsets again.
    identity = hashlib.blake2b(b"\0".join([*facts[1:], timestamp, record.value or b""]), digest_size=_ID_BYTES)
    origin = TopicPartition(topic.decode(errors="replace"), int(partition))
    timestamp_ms = int(timestamp) if _OFFSET.fullmatch(timestamp.removeprefix(b"-")) else None
    return Letter(identity.digest(), reason.decode(errors="replace"), origin, int(offset), timestamp_ms, record)


def _parcels(letters: list[Letter], topics: dict[str, cluster.TopicInfo]) -> list[Parcel]:
    by_partition = defaultdict(list)
    for letter in letters:
        topic, partition = letter.origin
        if topic not in topics:
            raise DriftlineError(f"the topic {topic}, which some dead letters came from, no longer exists")
        by_partition[TopicPartition(topic, partition % topics[topic].partitions)].append(letter)
    return [
        Parcel(
            tp,
            [letter.record.key for letter in some],
            [letter.record.value for letter in some],
            [[each for each in letter.record.headers if not _is_ours(each[0])] for letter in some],
            compress=any(len(letter.record.value or b"") > BATCH_BYTES for letter in some),  # as it must have come
            timestamps_ms=[max(letter.timestamp_ms or 0, 0) or letter.record.timestamp for letter in some],
        )
        for tp, some in by_partition.items()
    ]


def _is_ours(header: str) -> bool:
    return header.startswith(HEADER_PREFIX) or header == TIMESTAMP_HEADER
