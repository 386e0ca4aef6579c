"""Time `driftline worker` beside Quix Streams, each on one core, with one broker on another.

Each contender gets the same messages in a topic of its own. It first works through a warm-up and
falls idle, so start-up, compilation and first fits are not timed. The timed records are then
written in one transaction, whose commit shows them all at once. The clock runs from that commit
until a read_committed consumer could see the last output, so no stage can work ahead of the clock.

Needs Linux, two cores and the `bench` extra.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgpack
import numpy as np
import orjson
import psutil
from confluent_kafka import Consumer, IsolationLevel, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from driftline.trial.broker import Broker

START_S = 1_767_225_600
INTERVAL_S = 10
POLL_S = 0.02
SETTLED_S = 2.0
STALLED_S = 300.0


class Message(NamedTuple):
    key: bytes
    time: float
    value: bytes


class Sample(NamedTuple):
    wall_s: float
    cpu_s: float
    broker_cpu_s: float
    end_offsets: int  # Summed over the output's partitions. Transaction markers count too.


class Result(NamedTuple):
    records_per_s: float
    cpu_us: float
    broker_load: float


class RunError(Exception):
    """A contender did not do the job, so it gets no figure."""


def simulate(n_steps: int, n_streams: int, n_features: int) -> np.ndarray:
    """Positive readings (n_steps, n_streams, n_features): a daily cycle, busy spells, noise and faults."""
    rng = np.random.default_rng(0)
    step = np.arange(n_steps)[:, None]
    daily = np.sin(2 * np.pi * (step * INTERVAL_S / 86_400 + rng.random(n_streams)))
    is_busy = np.cumsum(rng.random((n_steps, n_streams)) < 0.01, axis=0) % 2
    load = 0.3 * daily + is_busy + 0.1 * rng.standard_normal((n_steps, n_streams))
    log_values = load[..., None] * rng.uniform(0, 0.6, (n_streams, n_features))
    log_values += 0.04 * rng.standard_normal(log_values.shape)
    log_values += rng.uniform(1, 8, n_features) + rng.normal(0, 0.5, (n_streams, n_features))
    for first, stream in np.argwhere(rng.random((n_steps, n_streams)) < 1e-4):
        log_values[first : first + 12, stream, rng.integers(n_features)] += 1.5
    return np.exp(log_values).round(3)


def make_messages(n_messages: int, options: argparse.Namespace) -> list[Message]:
    values = simulate(-(-n_messages // options.streams), options.streams, options.features)
    keys = [f"host-{stream}".encode() for stream in range(options.streams)]
    names = [f"metric_{feature}" for feature in range(options.features)]
    encode = msgpack.packb if options.msgpack else orjson.dumps
    messages = []
    for step, rows in enumerate(values):
        time_s = float(START_S + step * INTERVAL_S)
        for key, row in zip(keys, rows.tolist(), strict=True):
            value = encode({"time": time_s, **dict(zip(names, row, strict=True))})
            # orjson's result keeps a buffer several times its size; the copy does not.
            messages.append(Message(key, time_s, bytes(memoryview(value))))
    return messages[:n_messages]


class Run:
    """One contender's topics, and the observer that watches its output without reading it."""

    def __init__(self, name: str, broker: Broker, options: argparse.Namespace) -> None:
        self.input = f"{name}-input"
        self.output = f"{name}.assignments"
        self.broker = broker
        self.client = {"bootstrap.servers": broker.address, "log_level": 2}
        self.admin = AdminClient(self.client)
        self.admin.create_topics([NewTopic(self.input, options.partitions)])[self.input].result()
        self.producer = Producer(
            {
                **self.client,
                "transactional.id": self.input,
                "transaction.timeout.ms": 900_000,
                "compression.type": options.codec,
            }
        )
        self.producer.init_transactions()

    def stage(self, messages: list[Message]) -> None:
        """Write messages that stay invisible until the transaction is committed."""
        self.producer.begin_transaction()
        for index, message in enumerate(messages):
            self.producer.produce(self.input, message.value, message.key)
            if index % 10_000 == 0:
                self.producer.flush()
        self.producer.flush()

    def output_partitions(self) -> list[TopicPartition]:
        # Asking for the topic by name would create it, before the contender can.
        topic = self.admin.list_topics().topics.get(self.output)
        partitions = topic.partitions.values() if topic else ()
        return [TopicPartition(self.output, each.id) for each in partitions if each.leader >= 0]

    def sample(self, process: psutil.Popen) -> Sample:
        if process.poll() is not None:
            raise RunError(f"it ended with status {process.returncode}")
        latest = {partition: OffsetSpec.latest() for partition in self.output_partitions()}
        ends = latest and self.admin.list_offsets(latest, isolation_level=IsolationLevel.READ_COMMITTED)
        end_offsets = sum(end.result().offset for end in ends.values() if not end.exception())
        broker = psutil.Process(self.broker.pid)
        return Sample(time.monotonic(), cpu_s(process), cpu_s(broker), end_offsets)

    def release(self, process: psutil.Popen, n_messages: int) -> tuple[Sample, Sample]:
        """Commit what is staged; return the samples from just before, and from when the output was whole."""
        first = last = self.sample(process)
        self.producer.commit_transaction()
        while True:
            time.sleep(POLL_S)
            now = self.sample(process)
            if now.end_offsets != last.end_offsets:
                last = now
            quiet_s = now.wall_s - last.wall_s
            if quiet_s > SETTLED_S and last.end_offsets - first.end_offsets >= n_messages:
                return first, last
            if quiet_s > STALLED_S:
                raise RunError(f"it wrote nothing for {STALLED_S:.0f} s")

    def verify(self, messages: list[Message]) -> None:
        surplus = Counter({(message.key, message.time): -1 for message in messages})
        unfinished = self.output_partitions()
        consumer = Consumer(
            {
                **self.client,
                "group.id": "verify",
                "auto.offset.reset": "earliest",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.queue.backoff.ms": 10,
                "isolation.level": "read_committed",
            }
        )
        consumer.assign(unfinished)
        while unfinished:
            for output in consumer.consume(10_000, timeout=0.1):
                if (error := output.error()) is None:
                    surplus[output.key(), orjson.loads(output.value())["time"]] += 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished = [each for each in unfinished if each.partition != output.partition()]
                else:
                    raise RunError(f"its output cannot be read: {error.str()}")
        consumer.close()
        if any(surplus.values()):
            raise RunError(f"{(-surplus).total()} outputs are missing and {(+surplus).total()} are extra")


def cpu_s(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children(recursive=True)])


@contextmanager
def running(command: list[str], core: int) -> Iterator[psutil.Popen]:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        process = psutil.Popen(["taskset", "-c", str(core), *command], cwd=folder, stdout=log, stderr=log)
        try:
            yield process
        except RunError as error:
            log.seek(0)
            raise RunError(f"{error}. The end of its log:\n{log.read()[-2000:]}") from error
        finally:
            if process.poll() is None:
                process.kill()
                process.wait()


def measure(run: Run, command: list[str], core: int, warm_up: list[Message], timed: list[Message]) -> Result:
    with running(command, core) as process:
        run.stage(warm_up)
        _, warm = run.release(process, len(warm_up))
        run.stage(timed)
        if run.sample(process).end_offsets != warm.end_offsets:
            raise RunError("it wrote output before the clock started")
        first, last = run.release(process, len(timed))
        run.verify(warm_up + timed)
    elapsed_s = last.wall_s - first.wall_s
    return Result(
        records_per_s=len(timed) / elapsed_s,
        cpu_us=1e6 * (last.cpu_s - first.cpu_s) / len(timed),
        broker_load=(last.broker_cpu_s - first.broker_cpu_s) / elapsed_s,
    )


def contenders(options: argparse.Namespace) -> dict[str, list[str]]:
    quix = [sys.executable, str(Path(__file__).with_name("quix_peer.py"))]
    if options.msgpack:
        quix.append("--msgpack")
    commands = {
        "driftline": [str(Path(sys.executable).with_name("driftline")), "worker"],
        "quix-river": quix,
        "quix-pass-on": [*quix, "--pass-on"],
    }
    return {name: commands[name] for name in options.only or commands}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=1_000_000, help="timed records (%(default)s)")
    parser.add_argument("--warm-up", type=int, default=500, help="untimed records a stream (%(default)s)")
    parser.add_argument("--features", type=int, default=8)
    parser.add_argument("--streams", type=int, default=100)
    parser.add_argument("--partitions", type=int, default=12)
    parser.add_argument("--codec", choices=["none", "gzip", "snappy", "lz4", "zstd"], default="none")
    parser.add_argument("--msgpack", action="store_true", help="send msgpack in place of JSON")
    parser.add_argument("--only", nargs="+", choices=["driftline", "quix-river", "quix-pass-on"])
    options = parser.parse_args()
    if min(options.records, options.warm_up, options.features, options.streams, options.partitions) < 1:
        parser.error("every count must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("This benchmark needs two cores.")
    os.sched_setaffinity(0, cores[:1])  # The broker inherits this.

    n_warm_up = options.warm_up * options.streams
    messages = make_messages(n_warm_up + options.records, options)
    print(
        f"{options.records:,} {'msgpack' if options.msgpack else 'JSON'} records, {options.features} "
        f"features, {options.streams:,} streams, {options.partitions} partitions, codec {options.codec}\n"
        f"{'':14}{'records/s':>12}{'CPU µs each':>14}{'broker load':>14}"
    )
    results = {}
    with Broker() as broker:
        for name, program in contenders(options).items():
            run = Run(name, broker, options)
            command = [*program, "--input", run.input, "--broker", broker.address, "--name", name]
            try:
                result = measure(run, command, cores[-1], messages[:n_warm_up], messages[n_warm_up:])
            except RunError as error:
                sys.exit(f"{name} failed: {error}")
            results[name] = result
            print(f"{name:14}{result.records_per_s:12,.0f}{result.cpu_us:14.2f}{result.broker_load:14.0%}")

    print("Each wrote exactly one output per record.")
    if ours := results.pop("driftline", None):
        for name, peer in results.items():
            print(
                f"driftline against {name}: {ours.records_per_s / peer.records_per_s:.1f} times the records "
                f"a second, {peer.cpu_us / ours.cpu_us:.1f} times the records per CPU second"
            )


if __name__ == "__main__":
    main()
