"""A seeded random mix of faults under load, with all output checked: `make soak`."""

import argparse
import random
import signal
import tempfile
import time
from contextlib import closing
from pathlib import Path

from driftline.trial.broker import Broker
from tests.faults import rigged
from tests.faults.load import KEY, Load
from tests.support.commands import COMMAND
from tests.support.deployment import Deployment

RIGS = ["die_before_commit", "die_after_commit", "die_in_recovery", "fail_sends", "restore_slowly"]


def terminate(worker):
    worker.terminate()
    worker.wait(timeout=15)


def soak(folder, seconds, seed, *rigs):
    chance = random.Random(seed)
    with Broker() as broker, closing(Deployment(broker.address, folder)) as deployment:

        def alive():
            return [worker for worker in deployment.workers if worker.poll() is None]

        def join(*more):
            often = ["checkpoint_often"] * (chance.random() < 0.7 and not rigs)
            faults = [*often, *rigs, *more]
            command = rigged.command(*faults) if faults else COMMAND
            return deployment.start_worker(*KEY, command=command).wait_for("reading")

        def freeze():
            frozen = chance.choice(alive())
            frozen.send_signal(signal.SIGSTOP)
            time.sleep(chance.uniform(1, 14))
            frozen.send_signal(signal.SIGCONT)

        def restart_broker():
            chance.choice([broker.kill, broker.stop])()
            broker.start()

        faults = {
            "a worker joins": join,
            "a faulty worker joins": lambda: join(chance.choice(RIGS)),
            "SIGKILL": lambda: chance.choice(alive()).kill(),
            "SIGTERM": lambda: terminate(chance.choice(alive())),
            "SIGSTOP": freeze,
            "the broker restarts": restart_broker,
        }
        deployment.create(partitions=4)
        with Load(deployment, folder, seconds=seconds + 60) as load:
            join()
            load.wait_until_scored()
            started, name = time.monotonic(), "SIGKILL"
            while time.monotonic() - started < seconds:
                print(f"{time.monotonic() - started:5.0f} s  {name}", flush=True)
                faults[name]()
                time.sleep(chance.uniform(0.5, 5))
                name = chance.choice(list(faults)[2 * (len(alive()) >= 3) :]) if alive() else "a worker joins"
            for worker in alive():
                worker.kill()
            join()
        print(f"{load.sent:,} records: none lost, none doubled, and all as `detect` gives them")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        soak(Path(scratch), options.seconds, options.seed)
