"""Events in the `anomalies` topic. What only feedback needs travels in headers, outside the published JSON."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import msgspec
from aiokafka import TopicPartition

from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.reader import LATEST, Reader, looking_back
from driftline.kafka.internals.writer import Parcel
from driftline.kafka.topics import Topics, find_topics
from driftline.scoring.events import Event, Report
from driftline.settings import Connection

_FAMILY, _SIGNATURE = "driftline.family", "driftline.signature"


def report_parcel(tp: TopicPartition, reports: Sequence[Report]) -> Parcel:
    return Parcel(
        tp,
        [report.event.stream.encode() for report in reports],
        [msgspec.json.encode(report.event) for report in reports],
        [[(_FAMILY, report.family.encode()), (_SIGNATURE, report.signature)] for report in reports],
    )


async def find_report(reader: Reader, topics: Topics, incident: str) -> Report | None:
    """The incident's latest event."""
    found, wanted = None, b'"incident":' + msgspec.json.encode(incident)
    async for fetched in reader.read_all(topics.all_partitions("anomalies")):
        for report in (report_of(record) for record in fetched.records if wanted in record.value):
            found = report if report.event.incident == incident else found
    return found


def report_of(record: Any) -> Report:
    headers = dict(record.headers)
    event = msgspec.json.decode(record.value, type=Event)
    return Report(event, headers[_FAMILY].decode(), headers[_SIGNATURE])


async def watch_events(connection: Connection, lookback_s: float, follow: bool) -> AsyncIterator[Event]:
    """The events so far in order of time, and then new ones as they come."""
    async with connect(connection) as client:
        topics, reader = await find_topics(client, connection, wait=follow), Reader(client)
        partitions = topics.all_partitions("anomalies")
        starts, ends = [await reader.offsets(partitions, when) for when in (looking_back(lookback_s), LATEST)]
        past = [report_of(record).event async for fetched in reader.read(ends, starts) for record in fetched.records]
        for event in sorted(past, key=lambda event: event.time):
            yield event
        async for fetched in reader.read(dict.fromkeys(partitions, 2**63 if follow else 0), ends):
            for record in fetched.records:
                yield report_of(record).event
