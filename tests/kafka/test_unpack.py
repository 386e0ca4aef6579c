"""Input is unpacked to what aiokafka's own records hold."""

import asyncio
from contextlib import suppress

import numpy as np
import pytest
from aiokafka import TopicPartition, errors
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder
from hypothesis import given
from hypothesis import strategies as st

from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import Fetched, Reader, _committed_batches
from driftline.kafka.internals.unpack import PIECE_MESSAGES, unpack
from driftline.records.batch import Origin

TP = TopicPartition("t", 0)
payloads = st.none() | st.binary(max_size=200)
records = st.tuples(st.integers(0, 2**62), payloads, payloads, st.lists(st.tuples(st.text(), payloads), max_size=2))


def unpacked(fetched):
    rows = (row for piece in unpack(fetched, Origin("t")) for row in zip(*piece[1:], strict=True))
    return [(offset, key or b"", value, time) for offset, key, value, time in rows if value is not None]


def expected(fetched):
    return [(r.offset, r.key or b"", r.value, r.timestamp) for r in fetched.records if r.value is not None]


def build(rows, base=0, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, 0, 2**30)
    for number, row in enumerate(rows):
        builder.append(2 * number, *row)  # with gaps, as compaction leaves
    return memoryview(base.to_bytes(8) + bytes(builder.build())[8:])


@given(
    st.lists(st.tuples(st.lists(records, min_size=1, max_size=5), st.sampled_from([0, 0, 0, 1, 2, 3, 4])), max_size=4),
    st.data(),
)
def test_any_batches_cut_at_any_offsets(batches, data):
    start, end = sorted(2**40 + data.draw(st.integers(0, 40)) for _ in range(2))
    views = [build(rows, 2**40 + 10 * number, codec) for number, (rows, codec) in enumerate(batches)]
    cut_short = build([(0, None, b"x", [])])[: data.draw(st.integers(0, 65))]
    runs, _ = _committed_batches(b"".join([*views, cut_short]), start, [])
    joined, apart = (Fetched(TP, start, end, end, end, 0.0, batches=each) for each in (runs, views))
    assert unpacked(joined) == expected(joined) == expected(apart)


def test_batches_from_before_kafka_0_11():
    builder = LegacyRecordBatchBuilder(1, 0, 2**30)
    builder.append(0, 5, b"key", b"old")
    batches, end = _committed_batches(b"".join([builder.build(), build([(6, None, b"new", [])], 1)]), 0, [])
    fetched = Fetched(TP, 0, end, end, end, 0.0, batches=batches)
    assert unpacked(fetched) == [(0, b"key", b"old", 5), (1, b"", b"new", 6)]


def test_a_batch_with_a_changed_byte_fails_its_checksum():
    with pytest.raises(errors.CorruptRecordException):
        _committed_batches(bytes(build([(0, None, b"value", [])])).replace(b"value", b"valve"), 0, [])


def test_damaged_batches_are_refused_or_stay_within_their_bytes():
    batch = bytes(build([(n, b"key", b"v" * 70, [("h", b"x")]) for n in range(3)]))
    rng, n_read = np.random.default_rng(0), 0
    for _ in range(5000):
        damaged = np.frombuffer(batch, np.uint8)[: len(batch) - rng.integers(2) * rng.integers(200)].copy()
        at = rng.integers(57, len(damaged))
        damaged[8:12] = list((len(damaged) - 12 + int(rng.random() < 0.1)).to_bytes(4))
        damaged[at : at + rng.integers(1, 14)] = rng.choice([0, 1, 0x7F, 0x80, 0xFE, 0xFF])
        with suppress(errors.CorruptRecordException):
            for piece in unpack(Fetched(TP, 0, 9, 9, 9, 0.0, batches=[damaged.data]), Origin("t")):
                values, n_read = piece.values, n_read + 1
                assert ((values.starts > 61) & (values.starts <= values.ends) & (values.ends < len(damaged))).all()
    assert 500 < n_read < 4000


@pytest.mark.parametrize(
    ("codec", "stamped"),
    [("none", "LogAppendTime"), *((codec, "CreateTime") for codec in ("gzip", "snappy", "lz4", "zstd"))],
)
def test_what_another_client_wrote_to_a_broker(deployment, codec, stamped):
    deployment.create(partitions=1, message_timestamp_type=stamped)
    producer, count = deployment.producer(**{"compression.type": codec, "linger.ms": 200}), 3 * PIECE_MESSAGES
    for n in range(count):
        value = None if n % 100 == 0 else b"%d" % n * 20
        producer.produce(deployment.input, value, b"k%d" % (n % 7), timestamp=1_700_000_000_000 - n, headers={"h": "x"})
    producer.flush()

    async def fetch():
        async with cluster.connect(deployment.connection) as client:
            return [each async for each in Reader(client).read_all([TopicPartition(deployment.input, 0)])]

    fetches = asyncio.run(fetch())
    assert list(map(unpacked, fetches)) == list(map(expected, fetches))
    assert sum(len(expected(fetched)) for fetched in fetches) == count - len(range(0, count, 100))
