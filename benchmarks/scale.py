"""A worker with many warmed streams that send rarely: memory, throughput, changelog and restore.

A hundred streams learn five days of a daily pattern from a file. Their state is copied to as many
streams as are wanted, and imported. Each then sends one JSON record every half hour of event time.
"""

import argparse
import asyncio
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import psutil
from aiokafka import TopicPartition
from harness import DRIFTLINE, Metrics, Run, cpu_s, leave_one_core, running
from workload import START_S, Workload

from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.scoring import stored
from driftline.scoring.checkpoint import Checkpoints, SavedStream, key_of
from driftline.scoring.state import State
from driftline.scoring.transfer import StateFile, write_state
from driftline.settings import Connection, Detection
from driftline.trial.broker import Broker

INTERVAL_S = 1800
LEARNED_STEPS = 5 * 48
ORIGINALS = 100
Record = msgspec.defstruct("Record", ["time", *Workload().names])


def readings(step: int, n_streams: int) -> np.ndarray:
    levels = np.random.default_rng(0).uniform(10, 1000, (ORIGINALS, 8))[np.arange(n_streams) % ORIGINALS]
    noise = np.random.default_rng(step).normal(0, 0.03, levels.shape)
    return (levels * (1 + 0.4 * np.sin(2 * np.pi * step / 48) + noise)).round(3)


def make_state(folder: Path, n_streams: int) -> Path:
    with (folder / "past.csv").open("w") as past:
        print("host", "time", *Workload().names, sep=",", file=past)
        for step in range(LEARNED_STEPS):
            for host, row in enumerate(readings(step, ORIGINALS).tolist()):
                print(f"host-{host}", START_S + step * INTERVAL_S, *row, sep=",", file=past)
    run([DRIFTLINE, "detect", folder / "past.csv", "--key", "host", "--save-state", folder / "originals"])
    with (folder / "originals").open("rb") as file:
        changes = (change for _, change in StateFile(file, "originals").changes(str))
        saved = [stored.decode(value, SavedStream) for key, value in changes if key.startswith(b'["stream"')]
    originals, copies = {each.profile.name: each for each in saved}, Checkpoints(State(Detection()))
    for stream in range(n_streams):
        copy = originals[f"host-{stream % ORIGINALS}"]
        copy.profile.name, copy.profile.tags = f"host-{stream}", ()
        copies.load([(key_of("stream", copy.profile.family, copy.profile.name), stored.encode(copy))])
    with (folder / "state").open("wb") as file:
        write_state(file, [copies.state], {})
    return folder / "state"


def run(command: list) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


class Deployment:
    def __init__(self, broker: Broker, core: int, n_streams: int) -> None:
        self.core, self.n_streams, self.metrics = core, n_streams, Metrics()
        self.connection = Connection(broker.address, f"scale-{n_streams}")
        self.input = Run(self.connection.name, broker, Workload()).input
        self.options = ["--broker", broker.address, "--name", self.connection.name, "--input", self.input]
        self.step, self.input_bytes = LEARNED_STEPS, 0
        self.keys = Workload(streams=n_streams).keys

    async def send(self, n_records: int) -> int:
        n_steps, keys = max(n_records // self.n_streams, 1), [key.encode() for key in self.keys]
        async with open_writer(self.connection) as writer:
            values: list[bytes] = []
            for step in range(self.step, self.step + n_steps):
                columns = np.full(self.n_streams, START_S + step * INTERVAL_S), *readings(step, self.n_streams).T
                records = list(map(Record, *(column.tolist() for column in columns)))
                values += msgspec.json.Encoder().encode_lines(records).splitlines()
                if len(values) >= 100_000 or step == self.step + n_steps - 1:
                    self.input_bytes += sum(map(len, values))
                    all_keys = keys * (len(values) // len(keys))
                    await writer.send(
                        Parcel(TopicPartition(self.input, n), all_keys[n::10], values[n::10]) for n in range(10)
                    )
                    values = []
        self.step += n_steps
        return n_steps * self.n_streams

    async def changelog(self, starts: dict[TopicPartition, int] | None = None) -> tuple[dict, int]:
        """Where the changelog ends, and its bytes since `starts`."""
        async with cluster.connect(self.connection) as client:
            reader = Reader(client)
            ends = await reader.offsets([TopicPartition(f"{self.connection.name}.state", n) for n in range(12)], -1)
            return ends, sum([fetched.size async for fetched in reader.read(ends, starts or {})])

    @contextmanager
    def worker(self) -> Iterator[psutil.Popen]:
        with running([DRIFTLINE, "worker", *self.options, *self.metrics.options], self.core) as process:
            yield process


def measure(broker: Broker, core: int, n_streams: int, n_records: int) -> tuple[float, float]:
    """Prints the figures. Returns the most memory seen, and records a second."""
    deployment = Deployment(broker, core, n_streams)
    with tempfile.TemporaryDirectory() as folder:
        run([DRIFTLINE, "state", "import", make_state(Path(folder), n_streams), *deployment.options])
    starts, _ = asyncio.run(deployment.changelog())
    metrics, done, seconds, memory = deployment.metrics, 0, 0.0, []
    with deployment.worker() as worker:
        metrics.wait_for("streams", n_streams)
        metrics.wait_for("restore_progress_ratio", 1)
        spent = cpu_s(worker)
        while done < n_records:
            worker.suspend()  # so that it meets a backlog, and has the broker to itself
            done += asyncio.run(deployment.send(min(n_records - done, 1_000_000)))
            worker.resume()
            started = time.monotonic()
            while metrics.records() < done:
                memory.append(worker.memory_info().rss)
            seconds += time.monotonic() - started
        status = Path(f"/proc/{worker.pid}/status").read_text()
        peak = 1024 * int(status.partition("VmHWM:")[2].split()[0])  # the restore included
        cpu_us = 1e6 * (cpu_s(worker) - spent) / done
    _, written = asyncio.run(deployment.changelog(starts))

    asyncio.run(deployment.send(1))
    time.sleep(8)  # until the killed worker has left the group, which is not part of the restore
    started = time.monotonic()
    with deployment.worker():
        metrics.wait_for("records_total", 1)
        first_s = time.monotonic() - started
        metrics.wait_for("records_total", n_streams)
        all_s = time.monotonic() - started
    fifths = ", ".join(f"{max(part) / 1e6:.0f}" for part in np.array_split(memory, 5))
    print(
        f"{n_streams:,} streams, {done:,} records: {done / seconds:,.0f} a second, {cpu_us:.2f} µs of CPU each\n"
        f"  most MB in each fifth of the run: {fifths}\n"
        f"  most MB ever: {peak / 1e6:.0f}, which is {peak / n_streams / 1000:.1f} KB a stream, all included\n"
        f"  changelog: {written / deployment.input_bytes:.2f} times the input's bytes\n"
        f"  after SIGKILL: first output {first_s:.1f} s from the start, every stream's {all_s:.1f} s",
        flush=True,
    )
    return peak, done / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--streams", type=int, nargs="+", default=[100, 10_000, 100_000], help="multiples of 10")
    parser.add_argument("--records", type=int, help="for each; by default 80 a stream, and at least 2 million")
    options, core = parser.parse_args(), leave_one_core()
    # Compaction would hide bytes that were written. Without it the restore reads every old checkpoint too.
    with Broker(config={"log.cleaner.min.compaction.lag.ms": "3600000"}) as broker:
        least = None
        for n_streams in options.streams:
            memory, rate = measure(broker, core, n_streams, options.records or max(80 * n_streams, 2_000_000))
            if least:
                each = (memory - least[1]) / (n_streams - least[0]) / 1000
                print(f"  against {least[0]} streams: {rate / least[2]:.0%} of the throughput, {each:.1f} KB a stream")
            least = least or (n_streams, memory, rate)


if __name__ == "__main__":
    main()
