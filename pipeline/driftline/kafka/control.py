"""Feedback and mutes. They go into `features`, so that each takes effect at a recorded point."""

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.kafka.reports import find_report
from driftline.kafka.topics import find_topics, partition_of, topic_name
from driftline.scoring import stored
from driftline.scoring.entries import Feedback, Mute
from driftline.scoring.events import Event
from driftline.settings import Connection


async def send_feedback(connection: Connection, incident: str, real: bool, name: str | None) -> Event:
    """Returns the incident's latest event."""
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
        report = await find_report(Reader(client), topics, incident)
    if report is None:
        raise DriftlineError(f"{topics.name('anomalies')} has no incident {incident!r}; `driftline tail` shows ids")
    event = report.event
    feedback = Feedback(
        incident, report.family, event.stream, event.kind, event.label or None, report.signature, real, name
    )
    home = topics.partition("features", partition_of(event.stream, topics.partitions))
    async with open_writer(connection) as writer:
        await writer.send([Parcel(home, [None], [stored.encode(feedback)])])
    return event


async def send_mute(connection: Connection, mute: Mute) -> None:
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
    async with open_writer(connection) as writer:
        await writer.send(Parcel(tp, [None], [stored.encode(mute)]) for tp in topics.all_partitions("features"))


async def is_deployment(connection: Connection) -> bool:
    async with cluster.connect(connection) as client:
        return bool(await cluster.describe(client, [topic_name(connection, "anomalies")]))
