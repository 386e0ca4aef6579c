"""Time `driftline worker` beside Quix Streams, each on one core, with one broker on another.

Each contender gets the same messages in a topic of its own. It first works through a warm-up and
falls idle, so start-up, compilation and first fits are not timed. The timed records are then
written in one transaction, whose commit shows them all at once. The clock runs from that commit
until a read_committed consumer could see the last output, so no stage can work ahead of the clock.

The peers are slower, so they get only the first part of the timed records. With many streams the peer's
warm-up is one record of each, which builds its trees. It is then timed before they begin to score, at its fastest.
The trees of 10,000 streams take 13 GB, and minutes to build.
"""

import argparse
import signal
import sys
import time
import timeit
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from harness import DRIFTLINE, Metrics, Run, RunError, leave_one_core, running
from workload import INTERVAL_S, START_S, Message, Workload, simulate

from driftline.records.formats.packed import Packed, encode
from driftline.trial.broker import Broker

ROWS = {
    "json": Workload(),
    "packed": Workload(),
    "telegraf": Workload(encoding="telegraf"),
    "msgpack": Workload(encoding="msgpack"),
    "38-features": Workload(features=38),
    "10000-streams": Workload(streams=10_000),
    "48-partitions": Workload(partitions=48),
    "untidy-zstd": Workload(codec="zstd", untidy=True),
    "precise-lz4": Workload(codec="lz4", precise=True),
    "38-precise": Workload(features=38, precise=True),
    "two-workers": Workload(),
}
WARM_UP = 300  # records a stream, after which the peer's trees have begun to score; a third of it for many streams
MANY_STREAMS, PEER_STEPS = 1000, 5  # with more than so many, the peer is timed on so many records of each
PACKED_STEPS = 100  # records of each stream in one call of Producer.send


class Result(NamedTuple):
    records_per_s: float
    cpu_us: float
    metrics: Counter[str]  # for each record


def measure(
    run: Run, commands: list[tuple[list[str], int]], metrics: Metrics, *stages: tuple[list[Message], int]
) -> Result:
    """Each command comes with its core, and each stage's messages with their number of records. The last is timed."""
    with ExitStack() as processes:
        process, *others = (processes.enter_context(running(*command)) for command in commands)
        for messages, n_records in stages:
            done = run.count()
            run.stage(messages)
            time.sleep(5 * len(others))  # for the group to settle
            if run.count() != done:
                raise RunError("it wrote output before the clock started")
            before = metrics.read()
            first, last = run.release(process, n_records)
        spent = Counter({name: value / n_records for name, value in (metrics.read() - before).items()})
    return Result(n_records / (last.wall_s - first.wall_s), 1e6 * (last.cpu_s - first.cpu_s) / n_records, spent)


def packed(workload: Workload, n_warm_up: int, n_timed: int) -> list[tuple[list[Message], int]]:
    """The workload as `driftline.Producer` sends it."""
    values, keys = (
        simulate((n_warm_up + n_timed) // workload.streams, workload.streams, workload.features),
        workload.keys,
    )

    def messages(first: int, last: int) -> list[Message]:
        made = []
        for steps in np.array_split(np.arange(first, last), (last - first) // PACKED_STEPS):
            for group in np.array_split(np.arange(workload.streams), workload.partitions):
                stream, times = (
                    np.tile(np.arange(len(group)), len(steps)),
                    START_S + steps.repeat(len(group)) * INTERVAL_S,
                )
                table = values[steps][:, group].reshape(len(times), -1)
                records = Packed(workload.names, [keys[n] for n in group], {}, stream, times, table)
                made.append(Message(keys[group[0]].encode(), 0.0, encode(records)))
        return made

    return [(messages(0, WARM_UP), n_warm_up), (messages(WARM_UP, len(values)), n_timed)]


def compare(row: str, broker: Broker, core: int, n_timed: int, n_peer: int) -> None:
    workload, metrics = ROWS[row], Metrics()
    n_warm_up = WARM_UP * workload.streams // (3 if workload.streams > MANY_STREAMS else 1)
    messages = workload.messages(n_warm_up + n_timed)

    def time_it(name: str, program: list[str], n_warm_up: int, n_records: int) -> Result:
        run = Run(f"{row}-{name}", broker, workload)
        command = [*program, "--input", run.input, "--broker", broker.address, "--name", f"{row}-{name}"]
        sent = messages[: n_warm_up + n_records]
        commands, stages = [(command, core)], [(sent[:n_warm_up], n_warm_up), (sent[n_warm_up:], n_records)]
        if name == "driftline":
            commands = [([*command, *metrics.options], core)] + [(command, 0)] * (row == "two-workers")
        if is_packed := (row, name) == ("packed", "driftline"):
            run.count, stages = metrics.records, packed(workload, n_warm_up, 3 * n_records)
        result = measure(run, commands, metrics, *stages)
        if not is_packed:
            run.verify(sent)
        print(f"{row:15}{name:14}{result.records_per_s:12,.0f}{result.cpu_us:10.2f}", end="", flush=True)
        return result

    options = ["--no-assignments"] * (row == "packed") + ["--format", "telegraf"] * (row == "telegraf")
    ours = time_it("driftline", [DRIFTLINE, "worker", *options], n_warm_up, n_timed)
    print()
    quix = [sys.executable, str(Path(__file__).with_name("quix_peer.py")), "--encoding", workload.encoding]
    peers = {"quix-river": quix} | ({"quix-pass-on": [*quix, "--pass-on"]} if row == "json" else {})
    if workload.streams > MANY_STREAMS:
        n_warm_up, n_peer = workload.streams, min(n_peer, PEER_STEPS * workload.streams)
    for name, program in peers.items() if n_peer and row != "two-workers" else ():
        print(f"{ours.records_per_s / time_it(name, program, n_warm_up, n_peer).records_per_s:9.1f}x")
    if row == "json":
        stages = {name.split('"')[1]: 1e6 * s for name, s in ours.metrics.items() if name.startswith("stage_cpu")}
        stages["sockets and the rest"] = ours.cpu_us - sum(stages.values())
        print("  µs a record:", ", ".join(f"{name} {us:.2f}" for name, us in stages.items()))
        print("  the libraries' floor:", ", ".join(f"{name} {us:.2f}" for name, us in floor(messages[:5000]).items()))


def floor(messages: list[Message]) -> dict[str, float]:
    """µs a record that orjson and aiokafka's record classes take on their own, with no socket."""
    from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

    def build() -> bytes:
        builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, 0, 2**30)
        for offset, message in enumerate(messages):
            builder.append(offset, 0, message.key, message.value, [])
        return bytes(builder.build())

    batch, assignment = build(), {"stream": "host-1", "time": 1.7e9, "cluster": 1, "score": 0.123456, "offset": 123456}
    works = {
        "fetch": lambda: [record.value for record in DefaultRecordBatch(batch)],
        "decode": lambda: [orjson.loads(message.value) for message in messages],
        "encode": lambda: [orjson.dumps(assignment) for _ in messages],
        "send": build,
    }
    return {name: 1e6 * min(timeit.repeat(work, number=1, repeat=5)) / len(messages) for name, work in works.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; all by default")
    parser.add_argument("--records", type=int, default=1_000_000, help="timed records (%(default)s)")
    parser.add_argument("--peer-records", type=int, default=200_000, help="of which a peer gets (%(default)s)")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    core = leave_one_core()
    print(f"{'':29}{'records/s':>12}{'CPU µs':>10}{'ours is':>10}")
    with Broker() as broker:
        for row in options.rows or ROWS:
            try:
                compare(row, broker, core, options.records, min(options.peer_records, options.records))
            except RunError as error:
                sys.exit(f"{row} failed: {error}")


if __name__ == "__main__":
    main()
