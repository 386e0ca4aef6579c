"""The telemetry that the benchmarks send."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import msgpack
import numpy as np
import orjson

START_S = 1_767_225_600
INTERVAL_S = 10


class Message(NamedTuple):
    key: bytes
    time: float
    value: bytes


@dataclass(frozen=True)
class Workload:
    features: int = 8
    streams: int = 100
    partitions: int = 12
    encoding: str = "json"  # or "msgpack", or "telegraf"
    codec: str = "none"
    untidy: bool = False  # long and skewed keys, fields in any order, integers among the floats
    precise: bool = False  # every digit of each float, where others have three decimals

    @property
    def names(self) -> list[str]:
        return [f"metric_{feature}" for feature in range(self.features)]

    @property
    def keys(self) -> list[str]:
        return [f"host-{stream}{'.rack.example.org' * (stream % 5 * self.untidy)}" for stream in range(self.streams)]

    def messages(self, count: int) -> list[Message]:
        rng = np.random.default_rng(1)
        stream, step = np.arange(count) % self.streams, np.arange(count) // self.streams
        if self.untidy:
            stream = np.minimum(rng.zipf(1.3, count) - 1, rng.integers(self.streams, size=count))
            order = np.argsort(stream, kind="stable")
            step[order] = np.arange(count) - np.searchsorted(stream[order], stream[order])
        values = np.empty((count, self.features))
        steps = np.bincount(stream, minlength=self.streams)
        for group in np.arange(self.streams)[:, None] if self.untidy else [np.arange(self.streams)]:
            rows = np.flatnonzero(np.isin(stream, group))
            readings = simulate(steps[group].max(), len(group), self.features, seed=int(group[0]))
            values[rows] = readings[step[rows], stream[rows] - group[0]]
        values *= 1 + 1e-6 * self.precise * rng.random(values.shape)
        keys, names, messages = self.keys, self.names, []
        encode = msgpack.packb if self.encoding == "msgpack" else orjson.dumps
        for i, (at, time) in enumerate(zip(stream.tolist(), (START_S + step * INTERVAL_S).tolist(), strict=True)):
            fields = dict(zip(names, values[i].tolist(), strict=True))
            # orjson's result keeps a buffer several times its size; the copy does not.
            value = bytes(memoryview(encode(self._document(keys[at], time, fields, i))))
            messages.append(Message(keys[at].encode(), float(time), value))
        return messages

    def _document(self, key: str, time: int, fields: dict[str, float], number: int) -> dict[str, Any]:
        if self.encoding == "telegraf":
            return {"fields": fields, "name": "system", "tags": {"host": key}, "timestamp": time}
        if self.untidy:
            items = [(name, round(value) if value > 100 else value) for name, value in fields.items()]
            fields = dict(items[number % len(items) :] + items[: number % len(items)])
        return {"time": float(time), **fields}


def simulate(n_steps: int, n_streams: int, n_features: int, seed: int = 0) -> np.ndarray:
    """Positive readings (n_steps, n_streams, n_features): a daily cycle, busy spells, noise and faults."""
    rng = np.random.default_rng(seed)
    step = np.arange(n_steps)[:, None]
    daily = np.sin(2 * np.pi * (step * INTERVAL_S / 86_400 + rng.random(n_streams)))
    is_busy = np.cumsum(rng.random((n_steps, n_streams)) < 0.01, axis=0) % 2
    load = 0.3 * daily + is_busy + 0.1 * rng.standard_normal((n_steps, n_streams))
    log_values = load[..., None] * rng.uniform(0, 0.6, (n_streams, n_features))
    log_values += 0.04 * rng.standard_normal(log_values.shape)
    log_values += rng.uniform(1, 8, n_features) + rng.normal(0, 0.5, (n_streams, n_features))
    for first, stream in np.argwhere(rng.random((n_steps, n_streams)) < 1e-4):
        log_values[first : first + 12, stream, rng.integers(n_features)] += 1.5
    return np.exp(log_values).round(3)
