"""What becomes of scoring's output: the records that publish it, and the figures that count it."""

import logging
import time
from collections.abc import Iterator

from aiokafka import TopicPartition

from driftline.kafka import metrics
from driftline.kafka.internals.bulk import Bulk
from driftline.kafka.internals.writer import Parcel, Sendable
from driftline.kafka.reports import report_parcel
from driftline.kafka.topics import Topics
from driftline.records.roster import Roster
from driftline.scoring import explain, stored
from driftline.scoring.assignments import Assignments
from driftline.scoring.output import Output

log = logging.getLogger(__name__)


def parcels_of(output: Output, topics: Topics, number: int, with_assignments: bool) -> Iterator[Sendable]:
    """For the output of partition `number` of `features`."""
    for results in output.assignments if with_assignments else ():
        yield assignments_bulk(topics.partition("assignments", number), results)
    if output.reports:
        yield report_parcel(topics.partition("anomalies", number), output.reports)
    if evidence := output.evidence():
        incidents, sums = [name.encode() for name in evidence], list(map(stored.encode, evidence.values()))
        yield Parcel(topics.partition("evidence", number), incidents, sums)
    if output.views:
        keys, views = [view.key for view in output.views], list(map(stored.encode, output.views))
        yield Parcel(topics.partition("views", number), keys, views, compress=True)
    if output.samples:
        places, samples = zip(*output.samples, strict=True)
        yield Bulk.of(topics.partition("history", number), places, samples)


def assignments_bulk(tp: TopicPartition, results: Assignments) -> Bulk:
    return Bulk(tp, *Roster.of(results.batch.streams).encoded_names(), results.batch.stream, *results.json())


class Tally:
    """Counts what one partition has published."""

    def __init__(self, tp: TopicPartition, max_streams: int, key: tuple[str, ...]) -> None:
        self._tp, self._max_streams, self._key = tp, max_streams, ", ".join(key) or "the Kafka key"
        self._past_cap = 0

    def add(self, output: Output, forwarded_at: float) -> None:
        if output.scored:
            metrics.RECORDS.inc(output.scored)
            metrics.LATENCY.observe(time.time() - forwarded_at)
        for report in output.reports:
            metrics.INCIDENTS.labels(report.event.kind).inc(report.event.state == "opened")
        if output.past_cap:
            metrics.PAST_CAP.inc(output.past_cap)
            self._past_cap += output.past_cap
            why = explain.past_cap(self._past_cap, self._max_streams, self._key)
            log.warning("%s, partition %d: %s", *self._tp, why)
