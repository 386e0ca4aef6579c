"""Feedback and mutes. They go into `features`, so that each takes effect at a recorded point."""

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.kafka.reports import find_report
from driftline.kafka.topics import Topics, find_topics, partition_of, topic_name
from driftline.scoring import stored
from driftline.scoring.entries import Feedback, Mute
from driftline.scoring.events import Event, Report
from driftline.settings import Connection


async def give_feedback(connection: Connection, incident: str, real: bool, name: str | None) -> Event:
    """Find an incident and send feedback on it. Returns its latest event."""
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
        report = await find_report(Reader(client), topics, incident)
    if report is None:
        raise DriftlineError(f"{topics.name('anomalies')} has no incident {incident!r}; `driftline tail` shows ids")
    await send_feedback(connection, topics, report, real, name)
    return report.event


async def send_feedback(connection: Connection, topics: Topics, report: Report, real: bool, name: str | None) -> None:
    event = report.event
    feedback = Feedback(
        event.incident, report.family, event.stream, event.kind, event.label or None, report.signature, real, name
    )
    home = topics.partition("features", partition_of(event.stream, topics.partitions))
    async with open_writer(connection) as writer:
        await writer.send([Parcel(home, [None], [stored.encode(feedback)])])


async def send_mute(connection: Connection, mute: Mute) -> None:
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
    async with open_writer(connection) as writer:
        await writer.send(Parcel(tp, [None], [stored.encode(mute)]) for tp in topics.all_partitions("features"))


async def is_deployment(connection: Connection) -> bool:
    async with cluster.connect(connection) as client:
        return bool(await cluster.describe(client, [topic_name(connection, "anomalies")]))
