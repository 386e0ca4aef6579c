"""Input that keeps coming while things go wrong."""

import json
import threading

from tests.support.commands import detect
from tests.support.telemetry import fleet, write_lines

KEY = ("--key", "host")


class Load:
    """Leaving it stops the input, and checks all output against `detect`."""

    def __init__(self, deployment, folder, per_second=1000, seconds=150, hosts=12):
        self.sent = 0
        self._deployment, self._path, self._per_step = deployment, folder / "sent.jsonl", per_second // 20
        self._rows = fleet(hosts=hosts, steps=per_second * seconds // hosts)
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._send)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stop.set()
        self._thread.join()
        if failure is None:
            self._deployment.assert_equals(detect(write_lines(self._path, self._rows[: self.sent]), *KEY))

    def wait_until_scored(self):
        """All that has been sent so far, which shows that the workers are alive and well."""
        self._deployment.wait_for("assignments", self.sent + 1 if self.sent < len(self._rows) else self.sent)

    def _send(self):
        producer = self._deployment.producer(**{"reconnect.backoff.max.ms": 500})
        while not self._stop.wait(0.05):
            for row in self._rows[self.sent : self.sent + self._per_step]:
                producer.produce(self._deployment.input, json.dumps(row), row["host"])
                self.sent += 1
            producer.poll(0)
        assert producer.flush(120) == 0
