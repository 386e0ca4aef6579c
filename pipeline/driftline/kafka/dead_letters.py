"""Messages that cannot be used, kept whole with the headers that Kafka Streams gives them."""

import logging
import math
from typing import Any

from aiokafka import TopicPartition, errors

from driftline.kafka.internals.writer import Parcel, Writer

HEADER_PREFIX = "__streams.errors."
# The message's own Kafka timestamp, which may be its only time. A letter without it does not hold its message.
TIMESTAMP_HEADER = "driftline.timestamp"

log = logging.getLogger(__name__)


class DeadLetters:
    def __init__(self, tp: TopicPartition) -> None:
        self._tp = tp
        self._largest = math.inf  # bytes; lowered if the topic turns out to refuse a message

    async def send(self, writer: Writer, rejected: list[tuple[TopicPartition, Any, str]]) -> None:
        """`rejected` is (where from, the Kafka record, why)."""
        keys, values, headers = zip(*(self._letter(*each) for each in rejected), strict=True)
        try:
            await writer.send([Parcel(self._tp, keys, values, headers, compress=True)])
        except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
            self._largest = min(self._largest, max(_size(record) for _, record, _ in rejected)) / 2
            raise
        log.warning("messages that cannot be used go to %s, such as: %s", self._tp.topic, rejected[0][2])

    def _letter(self, tp: TopicPartition, record: Any, reason: str) -> tuple[Any, Any, list[tuple[str, bytes]]]:
        fits = _size(record) <= self._largest
        facts = {
            "exception": "driftline.UnusableMessage",
            "message": reason if fits else f"{reason} (too large for this topic: read it at its origin)",
            "stacktrace": reason,
            "topic": tp.topic,
            "partition": tp.partition,
            "offset": record.offset,
        }
        headers = [(HEADER_PREFIX + name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
        if not fits:
            return None, b"", headers
        return record.key, record.value, [*record.headers, *headers, (TIMESTAMP_HEADER, b"%d" % record.timestamp)]


def _size(record: Any) -> int:
    return sum(len(part or b"") for part in (record.key, record.value, *(value for _, value in record.headers)))
