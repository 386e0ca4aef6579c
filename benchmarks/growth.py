"""What ten times the partitions costs a worker, and ten times the history a rebuild."""

import argparse
import asyncio
import time

from harness import DRIFTLINE, Metrics, Run, RunError, leave_one_core, running
from memory import fill
from worker import WARM_UP, measure
from workload import Workload

from driftline.settings import Connection
from driftline.trial.broker import Broker

STREAMS = 1000


def worker_s(broker: Broker, core: int, partitions: int, n_records: int) -> float:
    """For the same records, with so many partitions both in the input and in the worker's own topics."""
    workload, metrics, name = Workload(streams=STREAMS, partitions=partitions), Metrics(), f"partitions-{partitions}"
    run, n_warm_up = Run(name, broker, workload), WARM_UP * STREAMS
    messages = workload.messages(n_warm_up + n_records)
    command = [DRIFTLINE, "worker", "--input", run.input, "--broker", broker.address, "--name", name]
    command += ["--partitions", str(partitions), *metrics.options]
    stages = (messages[:n_warm_up], n_warm_up), (messages[n_warm_up:], n_records)
    result = measure(run, [(command, core)], metrics, *stages)
    run.verify(messages)
    return n_records / result.records_per_s


def rebuild_s(broker: Broker, core: int, n_samples: int) -> float:
    """The whole process, after one on a small history that compiles the kernels."""
    names = [f"history-{n_samples}-{attempt}" for attempt in ("untimed", "timed")]
    for name, samples in zip(names, (n_samples // 100, n_samples), strict=True):
        asyncio.run(fill(Connection(broker.address, name), samples, features=8, incidents=0))
        started = time.monotonic()
        with running([DRIFTLINE, "rebuild", "--broker", broker.address, "--name", name], core) as process:
            if process.wait():
                raise RunError(f"it ended with status {process.returncode}")
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="that the worker is timed on (%(default)s)")
    parser.add_argument("--samples", type=int, default=100_000, help="in the smaller history (%(default)s)")
    options, core = parser.parse_args(), leave_one_core()
    with Broker() as broker:
        few, many = (worker_s(broker, core, partitions, options.records) for partitions in (12, 120))
        print(f"worker, 12 and 120 partitions: {few:.1f} s and {many:.1f} s, {many / few:.1f} times", flush=True)
        sizes = options.samples, 10 * options.samples
        few, many = (rebuild_s(broker, core, size) for size in sizes)
        print(f"rebuild, {sizes[0]:,} and {sizes[1]:,} samples: {few:.1f} s and {many:.1f} s, {many / few:.1f} times")


if __name__ == "__main__":
    main()
