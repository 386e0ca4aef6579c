"""A broker, a worker and a rebuild, with faults to find."""

import asyncio
import logging
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import AsyncExitStack

import orjson

from driftline.errors import DriftlineError
from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.reader import Reader
from driftline.kafka.replay import Sender, open_sender
from driftline.kafka.reports import watch_events
from driftline.kafka.topics import ensure_topics
from driftline.scoring.events import Event
from driftline.settings import Connection
from driftline.trial.broker import Broker
from driftline.trial.demo_sources import Fleet, Machine, burn_cpu

PARTITIONS = 2
PAST_S = 600  # of the fleet, sent at once, so that there is something to have learned
READINGS_PER_S = 8  # of this machine, so that it is learned in half a minute

log = logging.getLogger(__name__)


async def run_demo(show: Callable[[Event], None]) -> None:
    """On a terminal it goes on until it is cancelled."""
    async with AsyncExitStack() as cleanup:
        log.info("starting Apache Kafka")
        connection = Connection(cleanup.enter_context(Broker()).address)
        demo = _Demo(connection, cleanup)
        tasks = [asyncio.create_task(work) for work in await demo.start(show)]
        cleanup.push_async_callback(asyncio.wait, tasks)
        for task in tasks:
            cleanup.callback(task.cancel)
        cleanup.callback(log.info, "cleaning up")
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()


class _Demo:
    def __init__(self, connection: Connection, cleanup: AsyncExitStack) -> None:
        self.connection, self.cleanup = connection, cleanup
        self.fleet = Fleet()
        self.assigned, self.latest = 0, b""
        self.is_scoring = asyncio.Event()

    async def start(self, show: Callable[[Event], None]) -> list[Coroutine]:
        fleet, machine = [
            await self.cleanup.enter_async_context(open_sender(self.connection, topic))
            for topic in ("fleet", "machine")
        ]
        async with connect(self.connection) as client:
            self.topics = await ensure_topics(client, self.connection, PARTITIONS)
        worker = self.command("worker", "--input", "fleet", "--input", "machine")
        self.command("web", "--port", "0")  # says where the page is
        return [
            self.send_fleet(fleet),
            self.send_machine(machine),
            self.count_assignments(),
            self.show_events(show),
            self.tell_story(),
            _ended(worker, expected=False),
        ]

    async def tell_story(self) -> None:
        await self.is_scoring.wait()
        log.info("%d simulated hosts and this machine are being scored", len(self.fleet.hosts))
        await self.show_assignment(after_s=4)
        log.info("db-3's disk slows down, and web-5 stops reporting")
        self.fleet.break_host("db-3", "disk.await", 8, seconds=6)
        del self.fleet.hosts["web-5"]
        await self.show_assignment(after_s=27)

        log.info("web-5 is back. Now a real CPU spike on this machine")
        self.fleet.hosts["web-5"] = "web"
        for burner in burn_cpu(seconds=4):
            self.cleanup.callback(_end, burner)
        await asyncio.sleep(10)

        log.info("rebuilding the fleet's hierarchy of modes from its history, which is real work for the CPU too")
        await _ended(self.command("rebuild"))
        await _ended(self.command("models", "show", "--family", "fleet"))
        log.info("web-9 joins, broken from its first second: only the fleet's model can know")
        self.fleet.hosts["web-9"] = "web"
        self.fleet.break_host("web-9", "memory.percent", 0.1, seconds=math.inf)
        await self.show_assignment(after_s=20)

        if sys.stdout.isatty():
            log.info("more faults will come, until Ctrl-C. Kafka is at %s", self.connection.broker)
        while sys.stdout.isatty():
            await asyncio.sleep(15)
            self.fleet.break_any_host()

    async def send_fleet(self, sender: Sender) -> None:
        second = math.floor(time.time()) - PAST_S
        while True:
            seconds = range(second, math.floor(time.time()) + 1)
            second = seconds.stop
            await _send(sender, [pair for each in seconds for pair in self.fleet.readings(each).items()])
            await asyncio.sleep(second - time.time())

    async def send_machine(self, sender: Sender) -> None:
        await self.is_scoring.wait()  # so that starting up is not learned as this machine's usual load
        await asyncio.sleep(1)
        machine = Machine()
        while True:
            await asyncio.sleep(1 / READINGS_PER_S)
            await _send(sender, [("this-machine", machine.reading())])

    async def count_assignments(self) -> None:
        async with connect(self.connection) as client:
            partitions = self.topics.all_partitions("assignments")
            async for fetched in Reader(client).read(dict.fromkeys(partitions, 2**63), dict.fromkeys(partitions, 0)):
                self.assigned += len(fetched.records)
                for record in fetched.records:
                    self.latest = record.value if record.key != b"this-machine" else self.latest
                    self.is_scoring.set()

    async def show_assignment(self, after_s: float) -> None:
        await asyncio.sleep(after_s)
        log.info("%s assignments so far, such as %s", f"{self.assigned:,}", self.latest.decode())

    async def show_events(self, show: Callable[[Event], None]) -> None:
        await self.is_scoring.wait()
        async for event in watch_events(self.connection, math.inf, follow=True):
            show(event)

    def command(self, *arguments: str) -> subprocess.Popen:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("DRIFTLINE_")}
        command = [sys.executable, "-m", "driftline", *arguments, "--broker", self.connection.broker]
        process = subprocess.Popen(command, env=environment)
        self.cleanup.callback(_end, process)
        return process


async def _send(sender: Sender, readings: Iterable[tuple[str, dict[str, float]]]) -> None:
    by_host = list(readings)
    await sender.send([host.encode() for host, _ in by_host], [orjson.dumps(reading) for _, reading in by_host])


async def _ended(process: subprocess.Popen, expected: bool = True) -> None:
    while process.poll() is None:
        await asyncio.sleep(0.2)
    if process.returncode or not expected:
        raise DriftlineError(f"a command of the demo ended with status {process.returncode}")


def _end(process: subprocess.Popen) -> None:
    process.kill()  # nothing of the demo is worth keeping
    process.wait()
