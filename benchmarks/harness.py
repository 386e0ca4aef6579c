"""Running a contender against a real broker, and watching it from outside."""

import os
import re
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

import orjson
import psutil
from confluent_kafka import Consumer, IsolationLevel, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from workload import Message, Workload

from driftline.trial.broker import Broker

DRIFTLINE = str(Path(sys.executable).with_name("driftline"))
POLL_S = 0.02
SETTLED_S = 1.0
STALLED_S = 120.0


class Sample(NamedTuple):
    wall_s: float
    cpu_s: float
    done: int


class RunError(Exception):
    """A contender did not do the job, so it gets no figure."""


class Run:
    """One contender's topics, and the observer that watches its output without reading it."""

    def __init__(self, name: str, broker: Broker, workload: Workload) -> None:
        self.input = f"{name}-input"
        self.output = f"{name}.assignments"
        self.count: Callable[[], int] = self.end_offsets  # how much has been done
        self.watched: list[TopicPartition] = []
        self.client = {"bootstrap.servers": broker.address, "log_level": 2}
        self.admin = AdminClient(self.client)
        self.admin.create_topics([NewTopic(self.input, workload.partitions)])[self.input].result()
        self.producer = Producer(
            {
                **self.client,
                "transactional.id": self.input,
                "transaction.timeout.ms": 900_000,
                "compression.type": workload.codec,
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

    def end_offsets(self) -> int:
        """Summed over the output's partitions. Transaction markers count too."""
        latest = {partition: OffsetSpec.latest() for partition in self.watched or self.output_partitions()}
        ends = latest and self.admin.list_offsets(latest, isolation_level=IsolationLevel.READ_COMMITTED)
        return sum(end.result().offset for end in ends.values() if not end.exception())

    def release(self, process: psutil.Popen, n_messages: int) -> tuple[Sample, Sample]:
        """Commit what is staged; return the samples from just before, and from when the output was whole."""
        # Looked up once, since the observer shares the broker's core.
        self.watched = self.output_partitions() if self.count() else []

        def sample() -> Sample:
            if process.poll() is not None:
                raise RunError(f"it ended with status {process.returncode}")
            done = self.count()
            return Sample(time.monotonic(), cpu_s(process), done)

        first = last = sample()
        self.producer.commit_transaction()
        while True:
            time.sleep(POLL_S)
            now = sample()
            if now.done != last.done:
                last = now
            quiet_s = now.wall_s - last.wall_s
            if quiet_s > SETTLED_S and last.done - first.done >= n_messages:
                return first, last
            if quiet_s > STALLED_S:
                raise RunError(f"it wrote nothing for {STALLED_S:.0f} s")

    def verify(self, messages: list[Message]) -> None:
        """One output for each message, known by its host and time."""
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
                    surplus[output.key().rpartition(b"=")[2], orjson.loads(output.value())["time"]] += 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished = [each for each in unfinished if each.partition != output.partition()]
                else:
                    raise RunError(f"its output cannot be read: {error.str()}")
        consumer.close()
        if any(surplus.values()):
            raise RunError(f"{(-surplus).total()} outputs are missing and {(+surplus).total()} are extra")


def cpu_s(process: psutil.Process) -> float:
    """Every contender is one process."""
    return sum(process.cpu_times()[:4])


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


def leave_one_core() -> int:
    """Confine this process, and the broker that it will start, to one core. Returns another."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("This benchmark needs Linux and two cores.")
    os.sched_setaffinity(0, cores[:1])
    return cores[-1]


class Metrics:
    """A worker's own figures."""

    def __init__(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            self.port = server.getsockname()[1]
        self.options = ["--health-port", str(self.port)]

    def read(self) -> Counter[str]:
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.port}/metrics") as page:
            lines = re.findall(r"^driftline_(\S+) (\S+)$", page.read().decode(), re.MULTILINE)
            return Counter({name: float(value) for name, value in lines})
        return Counter()

    def records(self) -> int:
        time.sleep(4 * POLL_S)  # answering costs the worker time
        return int(self.read()["records_total"])

    def wait_for(self, name: str, least: float) -> None:
        while self.read()[name] < least:
            time.sleep(0.1)
