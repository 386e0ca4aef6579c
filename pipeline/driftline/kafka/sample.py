"""The latest messages of a topic, read without joining any group."""

from aiokafka import TopicPartition

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import EARLIEST, LATEST, Reader
from driftline.records.batch import Origin
from driftline.records.messages import Messages
from driftline.settings import Connection

_MAX_BYTES = 32 << 20


async def latest_messages(connection: Connection, topic: str, count: int) -> list[Messages]:
    """About `count` of them, or fewer if they are large."""
    async with cluster.connect(connection) as client:
        if not (found := await cluster.describe(client, [topic])):
            raise DriftlineError(f"Kafka at {connection.broker} has no topic {topic}")
        reader, partitions = Reader(client), [TopicPartition(topic, n) for n in range(found[topic].partitions)]
        firsts, ends = [await reader.offsets(partitions, when) for when in (EARLIEST, LATEST)]
        each = count // max(sum(ends[tp] > firsts[tp] for tp in partitions), 1) + 1
        sample, size = [], 0
        async for fetched in reader.read(ends, {tp: max(firsts[tp], ends[tp] - each) for tp in partitions}):
            if fetched.records:
                sample.append(Messages.of(Origin(*fetched.tp), fetched.records))
                if (size := size + sum(len(value or b"") for value in sample[-1].values)) > _MAX_BYTES:
                    break
        reader.close()
        return sample
