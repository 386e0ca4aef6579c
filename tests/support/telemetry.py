"""Made-up telemetry, and ways to put it through the core without a broker."""

import json
from pathlib import Path

import msgspec
import numpy as np

from driftline.records.batch import Origin
from driftline.records.messages import Decoder, Messages
from driftline.records.pack import to_packs
from driftline.scoring import stored
from driftline.scoring.entries import Entry, Tick
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection, Reading

START = 1_767_225_600.0
BY_HOST = Reading(key=("host",))


def fleet(hosts=4, steps=400, *, seed=0, faults=True, start=START, interval=60.0, prefix="web", width=3):
    """Rows in order of time. With `faults`, each host's first feature jumps for ten records, once in 500."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(steps, hosts, width)) + 10.0 * np.arange(1, width + 1)
    for host in range(hosts) if faults else ():
        for step in range(300 + host % 50, steps, 500):
            values[step : step + 10, host, 0] += 40
    names = [f"m{column}" for column in range(width)]
    return [
        {"time": start + step * interval, "host": f"{prefix}-{host}", **dict(zip(names, row, strict=True))}
        for step, rows in enumerate(values.round(4).tolist())
        for host, row in enumerate(rows)
    ]


def write_lines(path: Path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def to_batch(rows, reading=BY_HOST, first_offset=0, origin=Origin("input")):  # noqa: B008
    offsets = list(range(first_offset, first_offset + len(rows)))
    values = [json.dumps(row).encode() for row in rows]
    batch, rejects = Decoder(reading).decode(Messages(origin, offsets, [None] * len(rows), values, offsets))
    assert not rejects
    return batch


class Log:
    """One partition's scorer, fed through the stored form of `features`."""

    def __init__(self, reading=BY_HOST, state=None, **detection):
        self.state = state or State(Detection(**detection))
        self.assignments, self.reports, self.samples = [], [], []
        self.offset, self.now, self.past_cap = 0, START, 0
        self._reading = reading

    @property
    def events(self):
        return [msgspec.json.decode(msgspec.json.encode(report.event)) for report in self.reports]

    def opened(self, kind):
        return [event for event in self.events if (event["state"], event["kind"]) == ("opened", kind)]

    def apply(self, *entries):
        output = Scorer(self.state).apply(stored.decode(stored.encode(entry), Entry) for entry in entries)
        for results in output.assignments:
            self.assignments += parse_lines(results.json_lines())
        self.reports += output.reports
        self.samples += output.samples
        self.past_cap += output.past_cap
        return self

    def send(self, rows):
        batch = to_batch(rows, self._reading, self.offset)
        self.offset += len(rows)
        return self.apply(*to_packs(batch, 1 << 20))

    def wait(self, seconds, step=2.0):
        for _ in range(int(seconds / step)):
            self.now += step
            self.apply(Tick([("input", 0, self.now)], {"input": 1}))
        return self
