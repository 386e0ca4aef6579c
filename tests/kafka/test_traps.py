"""What aiokafka gets wrong, and our reader and writer must not. Faust's traps are in tests/faults."""

import asyncio

import numpy as np
import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.conn import create_conn
from aiokafka.protocol.produce import ProduceRequest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.kafka.internals import cluster
from driftline.kafka.internals.bulk import Bulk
from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.wire import CLIENT_ID, pieces_of
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.kafka.routing import partitions_of
from driftline.kafka.topics import partition_of
from driftline.records.batch import Stream
from driftline.records.roster import Roster
from tests.support.commands import until


def read(deployment, tp):
    async def values():
        async with cluster.connect(deployment.connection) as client:
            return [record.value async for fetched in Reader(client).read_all([tp]) for record in fetched.records]

    return asyncio.run(values())


def test_a_transaction_with_a_failed_send_is_not_committed(deployment):
    deployment.create(partitions=2, max_message_bytes=1000)
    small, large = TopicPartition(deployment.input, 0), TopicPartition(deployment.input, 1)

    async def write():
        with pytest.raises(errors.MessageSizeTooLargeError):
            async with open_writer(deployment.connection, deployment.name) as writer, writer.transaction():
                await writer.send([Parcel(small, [None], [b"half"]), Parcel(large, [None], [b"x" * 2000])])
        async with open_writer(deployment.connection, deployment.name) as writer, writer.transaction():
            await writer.send([Parcel(small, [None], [b"whole"])])

    asyncio.run(write())
    assert until(lambda: read(deployment, small)) == [b"whole"]


def test_a_fenced_writer_fails_and_does_not_hang(deployment):
    deployment.create()
    parcel = Parcel(TopicPartition(deployment.input, 0), [None], [b"stale"])

    async def write():
        async with (
            open_writer(deployment.connection, deployment.name) as stale,
            open_writer(deployment.connection, deployment.name),
            stale.transaction(),
        ):
            await stale.send([parcel])

    with pytest.raises(errors.ProducerFenced):
        asyncio.run(write())


def test_an_abort_marker_that_compaction_has_emptied_is_read_past(deployment):
    deployment.create(cleanup_policy="compact", segment_ms=100, delete_retention_ms=100, min_cleanable_dirty_ratio=0)
    tp = TopicPartition(deployment.input, 0)

    async def is_emptied():
        async with AIOKafkaConsumer(
            tp.topic,
            bootstrap_servers=deployment.connection.broker,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
        ) as consumer:
            try:
                await consumer.getmany(timeout_ms=500)
            except errors.KafkaError as error:
                return "Control batch" in str(error)

    async def abort_and_write_on():
        async with open_writer(deployment.connection, deployment.name) as abandoned:
            await abandoned._producer.begin_transaction()
            await abandoned.send([Parcel(tp, [b"key"], [b"aborted"])])
        async with open_writer(deployment.connection, deployment.name), open_writer(deployment.connection) as writer:
            while not await is_emptied():
                await writer.send([Parcel(tp, [b"key"], [b"kept"])])
                await asyncio.sleep(0.3)

    asyncio.run(abort_and_write_on())
    assert set(read(deployment, tp)) == {b"kept"}


def test_a_stream_goes_where_kafkas_own_partitioner_puts_its_key(deployment):
    deployment.create(partitions=7)
    producer, placed = deployment.producer(partitioner="murmur2_random"), {}
    names = ["a", "web-17", "датчик", "x" * 99]
    for name in names:
        producer.produce(deployment.input, b"", name, on_delivery=lambda _, m: placed.update({m.key(): m.partition()}))
    producer.flush()
    assert placed == {name.encode(): partition_of(name, 7) for name in names}


@given(st.lists(st.text()), st.integers(1, 1000))
def test_a_whole_roster_is_placed_as_each_of_its_streams_is(names, partitions):
    roster = Roster.of([Stream("family", name) for name in names])
    assert partitions_of(roster, partitions).tolist() == [partition_of(name, partitions) for name in names]


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 1, 63, 64, 8191, 8192, 400_000])), min_size=1))
@settings(max_examples=40)
def test_batches_from_arrays_are_the_bytes_that_aiokafka_builds(records):
    tp, keys = TopicPartition("t", 0), [b"", b"key", b"k" * 200]
    values = [bytes([n % 256]) * size for n, (_, size) in enumerate(records)]
    codes, ends = np.array([key for key, _ in records], np.int32), np.cumsum([size for _, size in records])
    joined_keys, joined_values = (np.frombuffer(bytearray().join(each), np.uint8) for each in (keys, values))
    bulk = Bulk(tp, joined_keys, np.cumsum([0, *map(len, keys)]), codes, joined_values, ends)

    def built(sendable):
        for batch in sendable.batches(True, 1234):
            batch._set_producer_state(7, 3, 99)
            yield bytes(batch._build())

    columns = tp, [keys[code] for code in codes], values
    assert list(built(bulk)) == list(built(Bulk.of(*columns))) == list(built(Parcel(*columns)))


@given(st.lists(st.tuples(st.text(), st.lists(st.tuples(st.integers(0, 999), st.binary())))), st.none() | st.text())
def test_a_produce_request_in_pieces_is_the_bytes_that_aiokafka_encodes(topics, transactional_id):
    body = ProduceRequest(transactional_id, -1, 1000, topics).prepare({0: (3, 99)})
    assert b"".join(pieces_of(body.SCHEMA, (transactional_id, -1, 1000, topics))) == body.encode()


@pytest.mark.parametrize("answer", [b"HTTP/1.1 400 Bad Request\r\n", b"\xff" * 9, b"\0\0\0\2ab", b"\0\0\1\0cut", b""])
def test_an_answer_that_is_not_kafkas_ends_the_connection(answer):
    async def serve(reader, writer):
        await reader.read(4)
        writer.write(answer)
        writer.close()

    async def connect():
        async with await asyncio.start_server(serve, "127.0.0.1") as server:
            await create_conn(*server.sockets[0].getsockname(), client_id=CLIENT_ID)

    with pytest.raises(errors.KafkaConnectionError):
        asyncio.run(connect())
