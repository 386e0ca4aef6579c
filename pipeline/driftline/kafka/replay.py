"""Sending messages to an input topic, each stream to one partition, so that its order is kept."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiokafka import TopicPartition

from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.writer import Parcel, Writer, open_writer
from driftline.kafka.topics import ensure, partition_of
from driftline.settings import Connection


class Sender:
    def __init__(self, writer: Writer, topic: str, partitions: int) -> None:
        self._writer, self._topic, self._partitions = writer, topic, partitions

    async def send(self, keys: Sequence[bytes], values: Sequence[bytes]) -> None:
        parcels: list[tuple[list[bytes], list[bytes]]] = [([], []) for _ in range(self._partitions)]
        homes = {key: parcels[partition_of(key.decode(), self._partitions)] for key in set(keys)}
        for key, value in zip(keys, values, strict=True):
            home_keys, home_values = homes[key]
            home_keys.append(key)
            home_values.append(value)
        await self._writer.send(Parcel(TopicPartition(self._topic, n), *parcel) for n, parcel in enumerate(parcels))


@asynccontextmanager
async def open_sender(connection: Connection, topic: str) -> AsyncIterator[Sender]:
    """A missing topic is created with the broker's default number of partitions."""
    async with connect(connection) as client:
        partitions = await ensure(client, topic, -1, {})
    async with open_writer(connection) as writer:
        yield Sender(writer, topic, partitions)
