"""Measure what views cost a worker, and the web page's server with an incident on each of many streams."""

import argparse
import asyncio
import http.client
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
import orjson
import psutil
from msgspec.structs import replace

from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.kafka.reports import report_parcel
from driftline.kafka.topics import ensure_topics, partition_of
from driftline.records.batch import Origin
from driftline.records.messages import Decoder, Messages
from driftline.scoring import stored
from driftline.scoring.output import Output
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.scoring.views import incident_key
from driftline.scoring.views.recent import Recent
from driftline.settings import Connection, Detection, Reading
from driftline.trial.broker import Broker

WIDTH = 8
FAULTY = 200


def median_s(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def keeping_s(streams: int, size: int) -> float:
    """For one call that keeps `size` records of random streams."""
    rng, recent = np.random.default_rng(0), Recent()

    def call(slots: np.ndarray) -> Callable[[], None]:
        n = len(slots)
        columns = np.arange(n), rng.random(n), rng.random(n), np.zeros(n, int), np.zeros(n, bool)
        values = rng.normal(size=(n, WIDTH))
        return lambda: recent.add(slots, values, WIDTH, *columns)

    call(np.arange(streams))()
    calls = [call(rng.integers(streams, size=size)) for _ in range(50)]
    return median_s(lambda: [each() for each in calls], 11) / len(calls)


def faults(views_enabled: bool) -> tuple[Output, float]:
    """The output and the CPU time of a backlog in which each of `FAULTY` streams has one fault."""
    values = np.random.default_rng(0).normal(size=(400, FAULTY, WIDTH)).round(3) + 100
    values[300:310, :, 0] += 40
    names = [f"metric.{n}" for n in range(WIDTH)]
    rows: list[bytes | None] = [
        orjson.dumps({"time": 1.8e9 + 60 * step, "host": host, **dict(zip(names, row, strict=True))})
        for step, by_host in enumerate(values.tolist())
        for host, row in enumerate(by_host)
    ]
    offsets = list(range(len(rows)))
    batch, _ = Decoder(Reading(key=("host",))).decode(
        Messages(Origin("in"), offsets, [None] * len(rows), rows, offsets)
    )
    scorer, started = Scorer(State(Detection(), views_enabled=views_enabled)), time.process_time()
    return scorer.score_rows(batch), time.process_time() - started


async def publish(connection: Connection, streams: int, output: Output) -> None:
    """Real events and views under many names, all at once as after a backlog. Nine in ten incidents close."""
    views = {view.key: view for view in output.views}
    reports = [report for report in output.reports if report.event.state == "closed"]
    async with connect(connection) as client, open_writer(connection) as writer:
        topics = await ensure_topics(client, connection)

        def parcels(partition: int) -> Iterator[Parcel]:
            named, keys, values = [], [], []
            for n in (n for n in range(streams) if partition_of(f"host-{n}", topics.partitions) == partition):
                report, tags = reports[n % len(reports)], {"host": f"host-{n}", "team": f"team-{n % 50}"}
                for state in ("opened", "closed") if n % 10 else ("opened",):
                    original = replace(report.event, state=state)
                    event = replace(original, incident=f"{n:016x}", stream=tags["host"], tags=tags, opened_at=1.8e9 + n)
                    named.append(replace(report, event=event))
                    keys.append(incident_key(event))
                    values.append(stored.encode(views[incident_key(original)]))
            yield report_parcel(topics.partition("anomalies", partition), named)
            yield Parcel(topics.partition("views", partition), keys, values, compress=True)

        for partition in range(topics.partitions):
            await writer.send(parcels(partition))


def measure_server(broker: str, streams: int) -> None:
    command = [sys.executable, "-m", "driftline", "web", "--broker", broker, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            address = re.findall(r"//(.*)/", server.stderr.readline())[0]

            def ask(path: str, body: object = None) -> bytes:
                with closing(http.client.HTTPConnection(address)) as connection:
                    method, data = ("POST", orjson.dumps(body)) if body else ("GET", None)
                    connection.request(method, f"/api/{path}", data, {"Content-Type": "application/json"})
                    response = connection.getresponse()
                    assert response.status == 200, response.read()
                    return response.read()

            started = time.perf_counter()
            while b"live" not in ask("status"):
                time.sleep(0.05)
            print(f"reading {streams:,} incidents: {time.perf_counter() - started:.1f} s")
            fresh = iter(range(1, streams, 7))  # so that no answer comes from a cache
            for name, work in {
                "list": lambda: ask(f"incidents?limit={100 + next(fresh)}"),
                "list by strength": lambda: ask(f"incidents?order=strongest&limit={100 + next(fresh)}"),
                "search": lambda: ask(f"incidents?search=metric+host-{next(fresh)}"),
                "open an incident": lambda: ask(f"incident?id={next(fresh) * 7919 % streams:016x}"),
                "feedback": lambda: ask("feedback", {"incident": f"{next(fresh):016x}", "real": True}),
            }.items():
                print(f"{name}: {1000 * median_s(work, 9):.0f} ms")
            print(f"resident memory: {psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=100_000)
    streams = parser.parse_args().streams
    print(f"keeping one record: {1e6 * keeping_s(100, 1):.1f} µs a call")
    for count in 100, streams:
        print(f"keeping records of {count:,} streams: {1e9 * keeping_s(count, 10_000) / 10_000:.0f} ns a record")
    (output, with_views), (_, without) = (
        min((faults(on) for _ in range(3)), key=lambda r: r[1]) for on in (True, False)
    )
    size = statistics.mean(len(stored.encode(view)) for view in output.views)
    print(f"an event's view: {1e6 * (with_views - without) / len(output.views):.0f} µs, {size:.0f} bytes")
    with Broker() as broker:
        asyncio.run(publish(Connection(broker.address), streams, output))
        measure_server(broker.address, streams)


if __name__ == "__main__":
    main()
