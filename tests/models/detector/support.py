"""Running one made-up stream through a bank."""

from typing import NamedTuple

import numpy as np

from driftline_models.detector import Bank, Change, Options, Verdicts

START = 1_767_571_200.0  # a Monday, 00:00 UTC
DAY = 86_400


class Setting(NamedTuple):
    """A seed, the seconds between records, and the units that the values are given in."""

    seed: int
    interval: int
    scale: float = 1.0
    offset: float = 0.0

    @property
    def rng(self):
        return np.random.default_rng(self.seed)

    def __str__(self):
        return f"seed{self.seed}-{self.interval}s-x{self.scale:g}"


def settings(*intervals, seeds=3):
    units = [(1.0, 0.0), (1e-6, 0.0), (1e4, 1e9)]
    return [
        Setting(seed + 100 * k, each, *units[seed % 3]) for k, each in enumerate(intervals) for seed in range(seeds)
    ]


class Result(NamedTuple):
    verdicts: Verdicts

    @property
    def openings(self) -> list[Change]:
        return [change for change in self.verdicts.changes if change.opened]

    @property
    def closings(self) -> list[Change]:
        return [change for change in self.verdicts.changes if not change.opened]

    def opened(self, start=0, end=np.inf):
        """The records in this span at which incidents opened."""
        return [change.record for change in self.openings if start <= change.record < end]

    def caught(self, start, within=10):
        return len(self.opened(start, start + within)) > 0


class Stream:
    """One row of a bank, fed in pieces on a regular clock."""

    def __init__(self, n_numbers=1, n_texts=0, interval=60, **options):
        self.bank = Bank(n_numbers, n_texts, Options(**options))
        self.row, self.interval, self.sent = self.bank.add(), interval, 0

    def send(self, values, times=None, zone=0.0, muted=False, rules=None):
        n = len(values)
        times = START + self.interval * (self.sent + np.arange(n)) if times is None else times
        self.sent += n
        values = np.reshape(values, (n, self.bank.n_numbers + self.bank.n_texts))
        rows, muted = np.full(n, self.row), np.broadcast_to(muted, n)
        return Result(self.bank.score(rows, times, times + zone, values, muted, rules))


def run(values, setting, **arguments):
    stream = Stream(np.size(values) // len(values), interval=setting.interval)
    return stream.send(values * setting.scale + setting.offset, **arguments)


def autoregressive(rng, shape, correlation):
    """Gaussian noise of variance 1, with this correlation between neighbours."""
    values = rng.normal(size=shape)
    for i in range(1, len(values)):
        values[i] = correlation * values[i - 1] + np.sqrt(1 - correlation**2) * values[i]
    return values


def hours_of(days, interval):
    """The hour of the day of each record."""
    return np.arange(days * DAY // interval) * interval % DAY / 3600


NOISES = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "mostly zero": lambda rng, shape: (rng.random(shape) < 0.05) * rng.exponential(size=shape),
    "nearly always zero": lambda rng, shape: (rng.random(shape) < 0.005) * rng.exponential(size=shape),
    "rare counts": lambda rng, shape: rng.poisson(0.05, shape).astype(float),
    "autocorrelated": lambda rng, shape: autoregressive(rng, shape, 0.95),
}
