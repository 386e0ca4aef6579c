"""Records through Kafka: `worker` and `replay`."""

import os
import signal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from driftline.cli import online, operations, options, values
from driftline.cli.files import Source
from driftline.cli.terminal import announce_compiling, counted, say
from driftline.settings import Connection, Detection, Reading


@click.command()
@options.option("--input", multiple=True, required=True, type=values.TopicName(), help="What to read. Repeatable.")
@options.lookback("earliest", "Where a first start begins.")
@options.option("--assignments/--no-assignments", default=True, help="Publish each record's result, or only events.")
@operations.partitions
@options.option(
    "--health-port", type=click.IntRange(1, 65535), metavar="N", help="Serve /healthz, /readyz and /metrics."
)
@options.option("--health-host", default="127.0.0.1", metavar="ADDRESS", help="Where to serve them.")
@options.option("--expire-after", type=values.Duration(), default="14d", help="Forget a stream that is idle so long.")
@options.together(options.connection, options.reading, options.label, options.detection, options.config)
def worker(**given: Any) -> None:
    """Score a topic, and publish assignments and anomaly events."""
    # Until the worker has joined its group and set its own handler, there is nothing to finish.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    from driftline.kafka.worker import Running, run_worker

    announce_compiling()
    given["input"] = tuple(dict.fromkeys(given["input"]))
    connection, reading = options.build(Connection, given), options.build(Reading, given)
    online.run(run_worker(connection, reading, options.build(Detection, given), options.build(Running, given)))


@click.command()
@click.argument("file", type=options.PATH)
@options.option("--input", "topic", required=True, type=values.TopicName(), help="Where to send the records.")
@options.together(options.connection, options.reading, options.label, options.config)
def replay(file: Path, topic: str, **given: Any) -> int:
    """Send a file's records to Kafka.

    A worker with the same settings gives the same results as `detect`.
    """
    from driftline.kafka.replay import open_sender
    from driftline.records.files import file_messages

    source = Source(file)
    chunks = source.watch(file_messages(file, options.build(Reading, given)))
    first = list(islice(chunks, 1))  # so that a file that cannot be read creates no topic

    async def send_all() -> int:
        sent = 0
        async with open_sender(options.build(Connection, given), topic) as sender:
            for chunk in chain(first, chunks):
                await sender.send(chunk.keys, chunk.values)
                sent += len(chunk.values)
        return sent

    say(f"Sent {counted(online.run(send_all()), 'record')} to {topic}.")
    return source.exit_status()
