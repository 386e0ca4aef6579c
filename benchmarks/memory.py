"""Peak memory of `rebuild`, `web` and `notify` on a large made-up deployment, with a local broker. Linux only."""

import argparse
import asyncio
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import msgspec
import numpy as np

from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.kafka.reports import report_parcel
from driftline.kafka.topics import ensure_topics
from driftline.scoring import stored
from driftline.scoring.events import Event, Report, Source
from driftline.scoring.history import Sample, SampleKey
from driftline.settings import Connection
from driftline.trial.broker import Broker

SLOTS, OPEN_ONE_IN = 100, 20


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


async def fill(connection: Connection, samples: int, features: int, incidents: int) -> None:
    rng, now = np.random.default_rng(0), time.time()
    names = [f"feature_{number}" for number in range(features)]
    values = rng.normal(size=(samples, features)) + 6 * rng.normal(size=(5, features))[np.arange(samples) // SLOTS % 5]
    keys = [msgspec.json.encode(SampleKey("hosts", f"host-{n // SLOTS}", False, n % SLOTS)) for n in range(samples)]
    history = [stored.encode(Sample(now, None, False, names, row.tobytes(), {})) for row in values]
    reports = []
    for number in range(incidents):
        opened = Event(
            incident=f"{number:016x}",
            kind="outlier",
            stream=f"host-{number}",
            tags={"host": f"host-{number}", "team": "db"},
            time=now - incidents + number,
            score=7.0,
            summary="disk.await is 212, expected 4 to 11",
            source=Source("telemetry", 0, number),
        )
        closed = msgspec.structs.replace(opened, state="closed", opened_at=opened.time, reason="recovered")
        reports += [Report(event, "hosts") for event in ([opened, closed] if number % OPEN_ONE_IN else [opened])]
    async with connect(connection) as client, open_writer(connection) as writer:
        topics = await ensure_topics(client, connection)
        events = report_parcel(topics.partition("anomalies"), reports)
        await writer.send([Parcel(topics.partition("history"), keys, history), events])


def answers(url: str, word: str) -> Callable[[], bool]:
    def check() -> bool:
        try:
            with urlopen(url) as response:
                return word in response.read().decode()
        except OSError:
            return False

    return check


def measure(broker: Broker, *args: str, is_done: Callable[[], bool] = lambda: False) -> None:
    # Not the peak that waiting for a process reports, which includes its parent's from before the exec.
    peak_kib, command = 0, [sys.executable, "-m", "driftline", *args, "--broker", broker.address]
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            is_last = is_done()
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                peak_kib = int(line.split()[1]) if line.startswith("VmHWM") else peak_kib
            if is_last:
                process.terminate()
                process.wait()
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    print(f"{args[0]}: {peak_kib / 1024:,.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=140_000, help="in `history`; a rebuild keeps about 130,000")
    parser.add_argument("--features", type=int, default=30)
    parser.add_argument("--incidents", type=int, default=100_000, help=f"one in {OPEN_ONE_IN} stays open")
    parser.add_argument("--port", type=int, default=18470, help="a free one")
    given = parser.parse_args()
    port, address = str(given.port), f"http://127.0.0.1:{given.port}"
    with Broker() as broker, ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        asyncio.run(fill(Connection(broker.address), given.samples, given.features, given.incidents))
        measure(broker, "rebuild")
        measure(broker, "web", "--port", port, is_done=answers(f"{address}/api/status", '"live"'))
        options = "--alertmanager", f"http://127.0.0.1:{receiver.server_port}", "--health-port", port
        measure(broker, "notify", *options, is_done=answers(f"{address}/readyz", "ok"))


if __name__ == "__main__":
    main()
