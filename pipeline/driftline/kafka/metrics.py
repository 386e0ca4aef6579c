"""What a worker measures about itself, in Prometheus's terms."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

MESSAGES = Counter("driftline_messages", "Input messages read, tombstones aside.")
DEAD_LETTERS = Counter("driftline_dead_letters", "Input messages that could not be used.")
LOST = Counter("driftline_lost_messages", "Input messages that retention deleted before they were read.")
RECORDS = Counter("driftline_records", "Records scored and committed.")
PAST_CAP = Counter("driftline_records_past_cap", "Records not scored, since their stream is past --max-streams.")
INCIDENTS = Counter("driftline_incidents", "Incidents opened.", ["kind"])
RESTARTS = Counter("driftline_restarts", "Times that a stage went back to what was committed.", ["stage"])
CPU = Counter("driftline_stage_cpu_seconds", "CPU time in each stage, without sockets and the event loop.", ["stage"])
LATENCY = Histogram(
    "driftline_latency_seconds",
    "From intake to the commit of the result, for the oldest record of each transaction.",
    buckets=(0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
)

INPUT_LAG = Gauge("driftline_input_lag_messages", "Input messages not read yet.")
FEATURES_LAG = Gauge("driftline_features_lag_entries", "Entries of `features` not scored yet.")
PARTITIONS = Gauge("driftline_partitions", "Partitions of `features` that this worker holds.")
RESTORED = Gauge("driftline_restore_progress_ratio", "How far its partitions are restored; 1 when all are.")
STREAMS = Gauge("driftline_streams", "Streams in memory.")
OPEN_INCIDENTS = Gauge("driftline_open_incidents", "Incidents that are open.")
MODEL_AGE = Gauge("driftline_model_age_seconds", "Since the GHSOG in use was made.", ["family"])


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Only around code that does not await."""
    started = time.thread_time()
    yield
    CPU.labels(name).inc(time.thread_time() - started)
