"""Sending NumPy arrays to a worker, many records in each message."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from time import time as now
from typing import Any, Self

import numpy as np
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from numpy.typing import ArrayLike

from driftline.errors import DriftlineError
from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.kafka.topics import ensure, partition_of
from driftline.records.assembly.streams import DEFAULT_NAME, make_stream
from driftline.records.formats import packed
from driftline.records.formats.packed import Packed
from driftline.records.limits import MAX_SENT_BYTES, Unusable
from driftline.records.memo import memo
from driftline.records.parsing.columns import factorize
from driftline.settings import Connection


class Producer:
    """Sends batches of records to `topic`, which is created if it is missing. Use it from one thread.

    `broker` is HOST:PORT, or a `Connection` for TLS and SASL.
    """

    def __init__(self, topic: str, broker: str | Connection = Connection.broker) -> None:
        connection = Connection(broker) if isinstance(broker, str) else broker
        # A thread of its own, since the caller's may have a running event loop, as a notebook's has.
        self._thread, self._runner, self._cleanup = ThreadPoolExecutor(1), asyncio.Runner(), AsyncExitStack()
        self._topic, self._is_open = topic, True
        self._home_of = memo(partial(partition_of, partitions=self._run(_count_partitions(connection, topic))))
        self._writer = self._run(self._cleanup.enter_async_context(open_writer(connection)))

    def send(
        self,
        values: ArrayLike,
        features: Sequence[str],
        *,
        stream: str | ArrayLike = DEFAULT_NAME,
        time: ArrayLike | None = None,
        tags: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        """Send one record for each row of `values`, and return once Kafka has them all.

        `values` is (n_records, n_features), and NaN is missing. `stream` is a name, and `time` is epoch
        seconds or datetime64, by default now; each is one for all records, or one for each. `tags` are by stream.

        Raises ValueError for wrong arguments, and sends nothing. Raises DriftlineError if Kafka fails:
        some of the records may then have arrived, and the producer is closed.
        """
        if not self._is_open:
            raise DriftlineError("this Producer is closed")
        records = _gather(values, features, stream, time, tags or {})
        homes = np.array(list(map(self._home_of, records.streams)), int)
        parcels = []
        for home in np.unique(homes).tolist():
            messages = list(_messages(records, np.flatnonzero((homes == home)[records.stream])))
            parcels.append(Parcel(TopicPartition(self._topic, home), [None] * len(messages), messages))
        self._run(self._writer.send(parcels))

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._thread.submit(lambda: self._runner.run(self._cleanup.aclose())).result()
            self._thread.submit(self._runner.close).result()
            self._thread.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        try:
            return self._thread.submit(self._runner.run, work).result()
        except (KafkaError, TimeoutError, DriftlineError) as error:
            self.close()  # a later send could succeed and hide the gap
            raise DriftlineError(str(error) or "Kafka stopped answering") from error


async def _count_partitions(connection: Connection, topic: str) -> int:
    async with connect(connection) as client:
        return await ensure(client, topic, -1, {})


def _gather(
    values: ArrayLike, features: Sequence[str], stream: Any, time: Any, tags: Mapping[str, Mapping[str, str]]
) -> Packed:
    table = np.asarray(values, float)
    if table.ndim != 2 or table.shape[1] != len(features):
        raise ValueError(f"values has the shape {table.shape}, and must have (n_records, {len(features)})")
    seconds = np.asarray(now() if time is None else time)
    if seconds.dtype.kind == "M":
        seconds = (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    names = np.ravel(stream).tolist() if not isinstance(stream, list) else stream
    for what, size in ("stream", len(names)), ("time", seconds.size):
        if size not in (1, len(table)):
            raise ValueError(f"{what} has {size:,} entries for {len(table):,} records")
    distinct, codes = factorize(names)
    streams = list(map(str, distinct))
    texts = {name: {str(k): str(v) for k, v in tags[name].items()} for name in streams if name in tags}
    codes, seconds = (np.broadcast_to(each, len(table)) for each in (codes, seconds.astype(float).ravel()))
    try:
        for name in streams:
            make_stream("", name, texts.get(name, {}))
        return packed.check(Packed(list(map(str, features)), streams, texts, codes, seconds, table))
    except Unusable as fault:
        raise ValueError(str(fault)) from None


def _messages(records: Packed, rows: np.ndarray) -> Iterator[bytes]:
    """The records at `rows`, in order, in messages that Kafka takes."""
    size = len(rows) * (12 + 8 * len(records.features))
    if 0 < size < MAX_SENT_BYTES:
        used, stream = np.unique(records.stream[rows], return_inverse=True)
        names = [records.streams[code] for code in used.tolist()]
        tags = {name: records.tags[name] for name in names if name in records.tags}
        message = packed.encode(Packed(records.features, names, tags, stream, records.time[rows], records.values[rows]))
        if (size := len(message)) < MAX_SENT_BYTES:  # always so for one record, by the limits on names
            yield message
            return
    for some in np.array_split(rows, size // MAX_SENT_BYTES + 1) if size else ():
        yield from _messages(records, some)
