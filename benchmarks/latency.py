"""From producing a record to a read_committed consumer seeing its assignment, and the worker's CPU meanwhile."""

import argparse
import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orjson
from aiokafka import TopicPartition
from confluent_kafka import OFFSET_BEGINNING, Consumer
from confluent_kafka import TopicPartition as Place
from harness import DRIFTLINE, Metrics, Run, cpu_s, leave_one_core, running
from workload import Workload, simulate

from driftline.kafka.internals.writer import Parcel, open_writer
from driftline.settings import Connection
from driftline.trial.broker import Broker

LINGER_S = 0.01


async def produce(run: Run, workload: Workload, rate: int, total: int) -> None:
    """One request for all partitions, as Java's producer sends. librdkafka's, one for each, fill the broker's core."""
    keys = [key.encode() for key in workload.keys]
    rows = simulate(total // workload.streams + 1, workload.streams, workload.features).reshape(-1, workload.features)
    records = [dict(zip(workload.names, row, strict=True)) for row in rows.tolist()]
    async with open_writer(Connection(run.client["bootstrap.servers"])) as writer:
        started, sent = time.time(), 0
        while sent < total:
            await asyncio.sleep(LINGER_S)
            due = min(int((time.time() - started) * rate), total)
            parcels = [Parcel(TopicPartition(run.input, number), [], []) for number in range(workload.partitions)]
            for n in range(sent, due):
                parcel = parcels[n % len(keys) % len(parcels)]
                parcel.keys.append(keys[n % len(keys)])
                parcel.values.append(orjson.dumps({"time": started + n / rate, **records[n]}))
            await writer.send(parcel for parcel in parcels if parcel.keys)
            sent = due


def delays(run: Run, consumer: Consumer, workload: Workload, rate: int, seconds: float) -> np.ndarray:
    """Each record carries the time at which it was due, and so does its assignment. Any wait to send it counts."""
    total, seen = int(rate * seconds), []
    with ThreadPoolExecutor(1) as thread:
        producing = thread.submit(asyncio.run, produce(run, workload, rate, total))
        while len(seen) < total and not (producing.done() and producing.result()):
            messages, now = consumer.consume(5000, 0.005), time.time()
            seen += [now - orjson.loads(message.value())["time"] for message in messages]
    return np.array(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="at each rate (%(default)s)")
    seconds, core = parser.parse_args().seconds, leave_one_core()
    print(f"{'partitions':>10}{'records/s':>11}{'median ms':>11}{'p99 ms':>8}{'of a core':>11}")
    with Broker() as broker:
        for partitions in 12, 48:
            workload, metrics, name = Workload(partitions=partitions), Metrics(), f"latency-{partitions}"
            run = Run(name, broker, workload)
            options = ["--input", run.input, "--broker", broker.address, "--name", name, *metrics.options]
            with running([DRIFTLINE, "worker", *options], core) as worker:
                metrics.wait_for("partitions", 12)
                consumer = Consumer(run.client | {"group.id": "latency", "enable.auto.commit": False})
                consumer.assign([Place(tp.topic, tp.partition, OFFSET_BEGINNING) for tp in run.output_partitions()])
                delays(run, consumer, workload, 10_000, 5)  # past every stream's warm-up, and the broker's
                for rate in 20_000, 100, 0:
                    started, spent = time.monotonic(), cpu_s(worker)
                    found = delays(run, consumer, workload, rate, seconds) if rate else time.sleep(seconds / 2)
                    load = (cpu_s(worker) - spent) / (time.monotonic() - started)
                    median, p99 = (f"{1000 * s:.0f}" for s in np.quantile(found, [0.5, 0.99])) if rate else ("", "")
                    print(f"{partitions:10}{rate:11,}{median:>11}{p99:>8}{load:11.1%}", flush=True)
                consumer.close()


if __name__ == "__main__":
    main()
