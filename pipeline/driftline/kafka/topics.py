"""A deployment's topics, and which partition a stream belongs to."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.partitioner import murmur2

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.settings import Connection

DEFAULT_PARTITIONS = 12
_DAY_MS, _MIB = 86_400_000, 1 << 20

# Small segments, since Kafka neither compacts nor deletes the one that it is writing to.
_COMPACTED: dict[str, str | int] = {"cleanup.policy": "compact", "segment.bytes": 64 * _MIB, "segment.ms": _DAY_MS}
SETTINGS: dict[str, dict[str, str | int]] = {
    # Kept for ever as far as Kafka knows: workers cut it below their checkpoints.
    "features": {
        "cleanup.policy": "delete",
        "retention.ms": -1,
        "retention.bytes": -1,
        "segment.bytes": 64 * _MIB,
        "segment.ms": _DAY_MS,
    },
    "state": _COMPACTED | {"max.message.bytes": 8 * _MIB},
    "assignments": {"cleanup.policy": "delete"},
    "anomalies": {"cleanup.policy": "delete", "retention.ms": 30 * _DAY_MS},
    "history": _COMPACTED | {"cleanup.policy": "compact,delete", "retention.ms": 90 * _DAY_MS},
    "views": {"cleanup.policy": "delete", "retention.ms": 30 * _DAY_MS},
    "evidence": {"cleanup.policy": "delete", "retention.ms": 14 * _DAY_MS},
    "dead-letters": {"cleanup.policy": "delete", "max.message.bytes": 64 * _MIB},
    "resent": {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1},
    "models": dict(_COMPACTED),
    "alerts": dict(_COMPACTED),
}
for _settings in SETTINGS.values():
    _settings.setdefault("max.message.bytes", _MIB + 12)  # Kafka's default, whatever this broker's is
_SINGLE_PARTITION = ("dead-letters", "resent", "models", "alerts")

log = logging.getLogger(__name__)


class Topics:
    """Topics by role, such as "features"."""

    def __init__(self, connection: Connection, counts: Mapping[str, int]) -> None:
        self._connection, self._counts = connection, counts
        self.partitions = counts["features"]

    def name(self, role: str) -> str:
        return topic_name(self._connection, role)

    def partition(self, role: str, number: int = 0) -> TopicPartition:
        """Where the output of `features` partition `number` goes."""
        return TopicPartition(self.name(role), number % self._counts[role])

    def all_partitions(self, role: str) -> list[TopicPartition]:
        return [self.partition(role, number) for number in range(self._counts[role])]


def topic_name(connection: Connection, role: str) -> str:
    return f"{connection.name}.{role}"


def partition_of(stream: str, partitions: int) -> int:
    """As Kafka's Java producer would place that key, so that assignments can be joined with other topics."""
    return (murmur2(stream.encode()) & 0x7FFFFFFF) % partitions


async def find_topics(client: AIOKafkaClient, connection: Connection, wait: bool = False) -> Topics:
    missing = f"no worker named {connection.name!r} has run on {connection.broker}"
    while len(counts := await _count(client, connection)) < len(SETTINGS):
        if not wait:
            raise DriftlineError(f"{missing}; start `driftline worker`, or check --name")
        log.warning("%s yet; waiting for one", missing)
        await asyncio.sleep(0.5)
    return Topics(connection, counts)


async def ensure_topics(client: AIOKafkaClient, connection: Connection, partitions: int | None = None) -> Topics:
    """Create the topics that are missing, and use those that exist as they are."""

    async def count_of(role: str, wanted: int) -> int:
        return await ensure(client, topic_name(connection, role), _partitions(role, wanted), SETTINGS[role])

    # The counts are not asked for again, since another broker may not know the new topics yet.
    count = await count_of("features", partitions or DEFAULT_PARTITIONS)
    others = [role for role in SETTINGS if role != "features"]
    counts = await asyncio.gather(*(count_of(role, count) for role in others))
    topics = Topics(connection, {"features": count} | dict(zip(others, counts, strict=True)))
    if partitions not in (None, count) or len(topics.all_partitions("state")) != count:
        raise DriftlineError(
            f"{topics.name('features')} has {count} partitions; {topics.name('state')} and --partitions must "
            "have the same number, which is fixed for life. For another number, choose another --name"
        )
    for role in "features", "state", "models":
        await _check_keeps_data(client, topics.name(role), SETTINGS[role])
    return topics


async def _check_keeps_data(client: AIOKafkaClient, name: str, wanted: Mapping[str, str | int]) -> None:
    """A topic that somebody else made could drop what recovery needs."""
    actual = await cluster.settings_of(client, name)
    for setting in "cleanup.policy", "retention.ms", "retention.bytes":
        if setting in wanted and actual[setting] != str(wanted[setting]):
            raise DriftlineError(
                f"{name} has {setting}={actual[setting]} and could drop what recovery needs; set {wanted[setting]}"
            )


def needs(connection: Connection, inputs: Sequence[str], partitions: int | None) -> dict[str, list[dict[str, Any]]]:
    """All that every command together needs of a cluster."""
    prefix = topic_name(connection, "")
    acls = [
        *(("topic", name, "literal", ["Read", "Describe"]) for name in inputs),
        ("topic", prefix, "prefixed", ["Read", "Write", "Describe", "DescribeConfigs"]),
        ("topic", topic_name(connection, "features"), "literal", ["Delete"]),  # to cut it below a checkpoint
        ("group", connection.name, "literal", ["Read", "Describe"]),
        ("transactional-id", prefix, "prefixed", ["Write", "Describe"]),
    ]
    return {
        "topics": [
            {"name": prefix + role, "partitions": _partitions(role, partitions or DEFAULT_PARTITIONS), "settings": own}
            for role, own in SETTINGS.items()
        ],
        "acls": [dict(zip(("resource", "name", "pattern", "operations"), acl, strict=True)) for acl in acls],
    }


def _partitions(role: str, of_features: int) -> int:
    return 1 if role in _SINGLE_PARTITION else of_features


async def ensure(client: AIOKafkaClient, name: str, partitions: int, settings: Mapping[str, str | int]) -> int:
    """Create one topic unless it exists. Returns its partition count."""
    if name not in (found := await cluster.describe(client, [name])):
        await cluster.create(client, name, partitions, {key: str(value) for key, value in settings.items()})
        async with asyncio.timeout(30):
            while name not in (found := await cluster.describe(client, [name])):
                await asyncio.sleep(0.05)
    return found[name].partitions


async def _count(client: AIOKafkaClient, connection: Connection) -> dict[str, int]:
    roles = {topic_name(connection, role): role for role in SETTINGS}
    return {roles[name]: info.partitions for name, info in (await cluster.describe(client, roles)).items()}
