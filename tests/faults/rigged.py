"""`driftline` with faults built in: `python rigged.py FAULT[,FAULT...] worker ...`."""

import asyncio
import os
import random
import signal
import sys
from collections import defaultdict
from itertools import count

from aiokafka import errors
from aiokafka.producer import sender, transaction_manager

from driftline.cli.main import main
from driftline.kafka import health, inputs, partition
from driftline.kafka.internals import reader
from driftline.scoring.checkpoint import PUBLISHED, Checkpoints
from driftline.scoring.scorer import Scorer


def command(*faults):
    return [sys.executable, __file__, ",".join(faults)]


def before(owner, name, action):
    original = getattr(owner, name)

    def wrapped(*args, **options):
        action()
        return original(*args, **options)

    setattr(owner, name, wrapped)


def die_on_call(number):
    calls = count(1)
    return lambda: next(calls) == number and os.kill(os.getpid(), signal.SIGKILL)


def checkpoint_often():
    partition.CHECKPOINT_EVERY_S, partition.CHECKPOINT_PER_INPUT = 0.3, 5.0


def die_before_commit():
    before(sender.EndTxnHandler, "create_request", die_on_call(8))


def die_after_commit():
    before(sender.EndTxnHandler, "handle_response", die_on_call(8))


def die_in_recovery():
    before(Checkpoints, "finish_loading", die_on_call(2))


def restore_slowly():
    original = partition.Partition._restore

    async def slow(self, writer):
        await asyncio.sleep(3)
        return await original(self, writer)

    partition.Partition._restore = slow


def fail_sends():
    """Now and then one batch of a request is refused for good, while the others are written."""
    original, chance = sender.SendProduceReqHandler.do, random.Random(1)

    async def do(self, node_id):
        if chance.random() < 0.1:
            self._batches.pop(chance.choice(list(self._batches))).failure(errors.UnknownError())
        if self._batches:
            await original(self, node_id)

    async def send(self, node_id, batches):
        await sender.SendProduceReqHandler(self, dict(batches)).do(node_id)
        self._in_flight.remove(node_id)
        self._muted_partitions.difference_update(batches)

    sender.SendProduceReqHandler.do, sender.Sender._send_produce_req = do, send


def read_a_backlog_slowly():
    inputs.BACKLOG_BYTES, reader._RESPONSE_BYTES = 1, 10_000


def start_near_the_last_sequence_number():
    original = transaction_manager.TransactionManager.__init__

    def init(self, *args):
        original(self, *args)
        self._sequence_numbers = defaultdict(lambda: 2**31 - 3)

    transaction_manager.TransactionManager.__init__ = init


def forget_the_position():
    """Breaks the commit logic, to show that the checks can fail."""
    original = Checkpoints.progress
    Checkpoints.progress = lambda *args: [change for change in original(*args) if change[0] != PUBLISHED]


def hang_on_incident():
    health.STALLED_AFTER_S = 6.0
    original = partition.Partition._publish

    async def publish(self, writer, checkpoints, output, *args, **options):
        if output.reports:
            await asyncio.Future()
        await original(self, writer, checkpoints, output, *args, **options)

    partition.Partition._publish = publish


def crash_in_scoring():
    original = Scorer.apply
    Scorer.apply = lambda self, *args, **more: 1 / 0 if self.state.streams.slots else original(self, *args, **more)


if __name__ == "__main__":
    for fault in sys.argv.pop(1).split(","):
        globals()[fault]()
    main()
