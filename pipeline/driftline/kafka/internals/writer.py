"""Writing many records at once, in order, with or without a transaction."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count, repeat
from typing import Any, NamedTuple, Protocol

import numpy as np
from aiokafka import AIOKafkaProducer, TopicPartition, codec, errors
from aiokafka.client import AIOKafkaClient
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.producer.transaction_manager import TransactionManager
from aiokafka.record._crecords import default_records

from driftline.kafka import metrics
from driftline.kafka.internals.cluster import client_options
from driftline.settings import Connection

BATCH_BYTES = 900_000  # below Kafka's default limit of 1 MiB
TRANSACTION_TIMEOUT_MS = 60_000
RECORD_OVERHEAD = 24
_UNLIMITED = 2**31 - 1
_ZSTD = 4
Sealed = dict[TopicPartition, list[Any]]

# aiokafka has no setting for the level. On checkpoints its default is three times as slow, and saves a sixth.
default_records.zstd_encode = partial(codec.zstd_encode, level=-5)


class Sendable(Protocol):
    @property
    def tp(self) -> TopicPartition: ...

    def batches(self, transactional: bool, now_ms: int) -> Iterator[Any]: ...


class Parcel(NamedTuple):
    """Records for one partition."""

    tp: TopicPartition
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[list[tuple[str, bytes | None]]] | None = None
    compress: bool = False
    timestamps_ms: Sequence[int] | None = None  # otherwise now

    def batches(self, transactional: bool, now_ms: int) -> Iterator[BatchBuilder]:
        sizes = _lengths(self.keys) + _lengths(self.values) + RECORD_OVERHEAD
        if self.headers:
            sizes += [sum(len(name) + len(value or b"") + 10 for name, value in each) for each in self.headers]
        ends, start = np.cumsum(sizes), 0
        while start < len(ends):
            stop = max(int(np.searchsorted(ends, ends[start] - sizes[start] + BATCH_BYTES)), start + 1)
            batch = BatchBuilder(_UNLIMITED, _ZSTD * self.compress, is_transactional=transactional)
            headers = self.headers[start:stop] if self.headers else repeat([])
            times = self.timestamps_ms[start:stop] if self.timestamps_ms else repeat(now_ms)
            # Straight to the compiled builder: no Python frame and no future for each record.
            columns = count(), times, self.keys[start:stop], self.values[start:stop], headers
            batch._relative_offset = sum(map(bool, map(batch._builder.append, *columns)))
            batch.close()
            yield batch
            start = stop


class Writer:
    """After any error it must be closed: a later send could succeed and hide the gap."""

    def __init__(self, producer: AIOKafkaProducer, transactional: bool) -> None:
        self._producer, self._transactional = producer, transactional

    @property
    def client(self) -> AIOKafkaClient:
        return self._producer.client

    def seal(self, parcels: Iterable[Sendable]) -> Sealed:
        """Kafka's batches, which need nothing that they were made from."""
        sealed: Sealed = {}
        for parcel in parcels:
            with metrics.stage("send"):
                sealed.setdefault(parcel.tp, []).extend(parcel.batches(self._transactional, int(time.time() * 1000)))
        return sealed

    async def send(self, parcels: Iterable[Sendable]) -> list[int]:
        """Wait until all is acknowledged. Returns the last offset written in each partition."""
        return await self.send_sealed(self.seal(parcels))

    async def send_sealed(self, sealed: Sealed) -> list[int]:
        sends = [asyncio.create_task(self._send(tp, batches)) for tp, batches in sealed.items()]
        try:
            return await self._unless_failed(asyncio.gather(*sends))
        finally:
            for send in sends:
                send.cancel()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Commits only if every send was acknowledged; aiokafka alone would commit after a failed one.

        Otherwise the transaction stays open, for the next writer with this id to abort.
        """
        await self._producer.begin_transaction()
        yield
        await self._unless_failed(asyncio.ensure_future(self._producer.commit_transaction()))

    async def _send(self, tp: TopicPartition, batches: list[Any]) -> int:
        last = -1
        for batch in batches:
            # One at a time: idempotence does not keep the order if a producer's first batch fails.
            delivery = await self._producer.send_batch(batch, tp.topic, partition=tp.partition)
            last = (await delivery).offset + batch.record_count() - 1
        return last

    async def _unless_failed(self, work: asyncio.Future) -> Any:
        """aiokafka leaves some waits hanging when its sender dies, as it does when it is fenced."""
        sender = self._producer._sender.sender_task
        work.add_done_callback(_silence)
        try:
            await asyncio.wait([work, sender], return_when=asyncio.FIRST_COMPLETED)
            if sender.done():
                raise sender.exception() or errors.ProducerClosed()
            return work.result()
        finally:
            work.cancel()


@asynccontextmanager
async def open_writer(
    connection: Connection, transactional_id: str | None = None, timeout_ms: int = TRANSACTION_TIMEOUT_MS
) -> AsyncIterator[Writer]:
    """Opening fences any earlier writer with the same id, and aborts its open transaction."""
    producer = AIOKafkaProducer(
        **client_options(connection),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=timeout_ms,
        retry_backoff_ms=50,
    )
    producer._txn_manager.__class__ = _WrappingSequences
    try:
        await producer.start()
        yield Writer(producer, transactional_id is not None)
    finally:
        await _abandon(producer)


class _WrappingSequences(TransactionManager):
    def increment_sequence_number(self, tp: TopicPartition, increment: int) -> None:
        # Kafka's sequence numbers wrap to 0; aiokafka's turn negative, and the broker refuses them.
        self._sequence_numbers[tp] = (self._sequence_numbers[tp] + increment) % 2**31


async def _abandon(producer: AIOKafkaProducer) -> None:
    """Close without flushing. `stop` would send what is queued, and wait for a broker that is down."""
    producer._closed = True
    sender = producer._sender.sender_task
    for _ in range(10):  # on its first cancellation, the sender goes on to wait for its requests
        if sender and not sender.done():
            sender.cancel()
            await asyncio.sleep(0)
    with suppress(errors.KafkaError, OSError):
        await producer.client.close()


def _lengths(items: Sequence[Any]) -> np.ndarray:
    try:
        return np.fromiter(map(len, items), np.int64, len(items))
    except TypeError:  # some are None
        return np.array([len(item or b"") for item in items], np.int64)


def _silence(work: asyncio.Future) -> None:
    if not work.cancelled():
        work.exception()
