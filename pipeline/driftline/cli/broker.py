"""Trying driftline with no Kafka of your own: `broker` and `demo`."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from driftline.cli import options
from driftline.cli.terminal import say


@click.command()
@options.option("--port", type=click.IntRange(1, 65535), default=9092, metavar="N", help="On loopback only.")
@options.option("--data", type=options.PATH, metavar="DIR", help="Keep topics here. Otherwise they go when it ends.")
@options.config
def broker(port: int, data: Path | None) -> None:
    """Run a one-node Apache Kafka on this machine, for trials and tests."""
    from driftline.trial.broker import Broker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker(port, data) as kafka:
        say(f"Apache Kafka is ready at {kafka.address}. Ctrl-C stops it.")
        kafka.wait()


@click.command()
def demo() -> None:
    """Watch a simulated fleet, and this machine, through a real broker and worker."""
    from datetime import datetime

    from driftline.cli import online
    from driftline.cli.incidents import describe
    from driftline.trial.demo import run_demo

    zone = datetime.now().astimezone().tzinfo
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        online.run(run_demo(lambda event: click.echo(describe(event, zone))))
