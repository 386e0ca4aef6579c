"""Connections and metadata."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.client import AIOKafkaClient, CoordinationType
from aiokafka.protocol import admin
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

from driftline.errors import DriftlineError
from driftline.kafka.internals.wire import CLIENT_ID
from driftline.kafka.security import denied, explain_refusal, security_options
from driftline.settings import Connection

CONNECT_TIMEOUT_S = 10.0
REQUEST_TIMEOUT_MS = 30_000
FORBIDDEN = (  # errors that trying again does not mend
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)


class TopicInfo(NamedTuple):
    incarnation: str  # Kafka's topic id, which a topic that is made again does not keep
    partitions: int


def client_options(connection: Connection) -> dict[str, Any]:
    return {
        "bootstrap_servers": connection.broker,
        "client_id": CLIENT_ID,
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        **security_options(connection),
    }


@asynccontextmanager
async def connect(connection: Connection) -> AsyncIterator[AIOKafkaClient]:
    client = AIOKafkaClient(**client_options(connection))
    try:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                await client.bootstrap()
                node = client.get_random_node()
                advertised = client.cluster.broker_metadata(node)
                if not await client.ready(node):
                    raise DriftlineError(
                        f"Kafka at {connection.broker} advertises itself as {advertised.host}:{advertised.port}, "
                        "which cannot be reached from here; check its advertised.listeners"
                    )
        except (errors.KafkaError, TimeoutError, ValueError) as error:
            raise DriftlineError(await explain_refusal(connection, error)) from error
        yield client
    finally:
        await client.close()


async def describe(client: AIOKafkaClient, topics: Iterable[str]) -> dict[str, TopicInfo]:
    """Those of the topics that exist."""
    response = await client.send(client.get_random_node(), _Metadata(topics))
    found = {}
    for code, name, id_high, id_low, _, partitions, *_ in response.topics:
        if code == errors.TopicAuthorizationFailedError.errno:
            raise denied(f"see the topic {name}")
        if code == errors.InvalidTopicError.errno:
            raise DriftlineError(f"{name!r} is not a topic name: use letters, digits, '.', '_' and '-'")
        if partitions:
            found[name] = TopicInfo(f"{id_high % 2**64:016x}{id_low % 2**64:016x}", len(partitions))
    return found


async def create(client: AIOKafkaClient, name: str, partitions: int, settings: Mapping[str, str]) -> None:
    """Create a topic with the broker's default replication, unless it exists."""
    wanted: list[tuple] = [(name, partitions, -1, [], list(settings.items()))]
    response = await client.send(client.cluster.controller.nodeId, _CreateTopics(wanted))
    for _, code, message in response.topic_errors:
        if code == errors.TopicAuthorizationFailedError.errno:
            raise denied(f"create the topic {name}")
        if code not in (0, errors.TopicAlreadyExistsError.errno):
            raise DriftlineError(f"cannot create the topic {name}: {message or errors.for_code(code).__name__}")


async def settings_of(client: AIOKafkaClient, topic: str) -> dict[str, str]:
    request = admin.DescribeConfigsRequest([(ConfigResourceType.TOPIC, topic, None)], False)
    for _ in range(100):  # a new topic reaches the brokers one by one
        [(code, _, _, _, entries)] = (await client.send(client.get_random_node(), request)).resources
        if code != errors.UnknownTopicOrPartitionError.errno:
            break
        await asyncio.sleep(0.1)
    if code == errors.TopicAuthorizationFailedError.errno:
        raise denied(f"read the settings of the topic {topic}")
    if code:
        raise DriftlineError(f"cannot read the settings of {topic}: {errors.for_code(code).__name__}")
    return {name: value for name, value, *_ in entries}


async def committed(
    client: AIOKafkaClient, group: str, partitions: Iterable[TopicPartition] | None = None
) -> dict[TopicPartition, tuple[int, str]]:
    """The group's (offset, metadata) in those of the partitions, or of all, in which it has one."""
    asked = None if partitions is None else [(tp.topic, [tp.partition]) for tp in partitions]
    for _ in range(100):  # a new cluster creates its offsets topic on the first request
        try:
            node = await client.coordinator_lookup(CoordinationType.GROUP, group)
            response = await client.send(node, OffsetFetchRequest(group, asked))
            answers = [(topic, *answer) for topic, answers in response.topics for answer in answers]
            if code := response.error_code or max((answer[-1] for answer in answers), default=0):
                raise errors.for_code(code)()
            return {TopicPartition(t, p): (offset, text or "") for t, p, offset, text, _ in answers if offset >= 0}
        except errors.KafkaError as error:
            if not error.retriable:
                raise
            await asyncio.sleep(0.1)
    raise errors.CoordinatorNotAvailableError


async def delete_before(client: AIOKafkaClient, tp: TopicPartition, offset: int) -> None:
    request = admin.DeleteRecordsRequest([(tp.topic, [(tp.partition, offset)])], REQUEST_TIMEOUT_MS // 2)
    response = await client.send(client.cluster.leader_for_partition(tp), request)
    if code := response.topics[0][1][0][2]:
        raise errors.for_code(code)()


# aiokafka stops short of the protocol versions that carry topic ids and allow default replication.
_TEXT, _NODES, _TAGS = CompactString("utf-8"), CompactArray(Int32), ("tags", TaggedFields)
_UUID = ("id_high", Int64), ("id_low", Int64)


class _MetadataResponse(Response):
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)),
        ("cluster_id", _TEXT),
        ("controller", Int32),
        ("topics", CompactArray(
            ("error_code", Int16), ("name", _TEXT), *_UUID, ("is_internal", Boolean),
            ("partitions", CompactArray(
                ("error_code", Int16), ("partition", Int32), ("leader", Int32), ("leader_epoch", Int32),
                ("replicas", _NODES), ("in_sync", _NODES), ("offline", _NODES), _TAGS,
            )),
            ("topic_operations", Int32), _TAGS,
        )),
        ("cluster_operations", Int32),
        _TAGS,
    )  # fmt: skip


class _MetadataV10(RequestStruct):
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _MetadataResponse
    SCHEMA = Schema(
        ("topics", CompactArray(*_UUID, ("name", _TEXT), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_operations", Boolean),
        ("include_topic_operations", Boolean),
        _TAGS,
    )


class _Metadata(Request[_MetadataV10]):
    API_KEY = 3

    def __init__(self, topics: Iterable[str]) -> None:
        self.topics: list[tuple] = [(0, 0, topic, {}) for topic in topics]

    def build(self, struct: type[_MetadataV10]) -> _MetadataV10:
        return struct(self.topics, False, False, False, {})


class _CreateTopicsV4(admin.CreateTopicsRequest_v3):
    API_VERSION = 4


class _CreateTopics(Request[_CreateTopicsV4]):
    API_KEY = 19

    def __init__(self, topics: list[tuple]) -> None:
        self.topics = topics

    def build(self, struct: type[_CreateTopicsV4]) -> _CreateTopicsV4:
        return struct(self.topics, REQUEST_TIMEOUT_MS // 2, False)
