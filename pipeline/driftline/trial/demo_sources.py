"""The demo's telemetry: a simulated fleet, and this machine."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil

FEATURES = ("cpu.percent", "memory.percent", "disk.await", "requests")
_ROLES = {"web": (35.0, 45.0, 2.0, 900.0), "db": (60.0, 80.0, 7.0, 150.0), "cache": (12.0, 90.0, 0.5, 4000.0)}
_HOSTS_PER_ROLE = 8


class Fleet:
    def __init__(self) -> None:
        self.hosts = {f"{role}-{n}": role for role in _ROLES for n in range(1, _HOSTS_PER_ROLE + 1)}
        self._faults: dict[str, tuple[str, float, float]] = {}  # by host: feature, factor, until when
        self._random = np.random.default_rng()

    def break_host(self, host: str, feature: str, factor: float, seconds: float) -> None:
        self._faults[host] = feature, factor, time.time() + seconds

    def break_any_host(self) -> None:
        self.break_host(self._random.choice(list(self.hosts)), self._random.choice(FEATURES), 0.2, seconds=6)

    def readings(self, now: float) -> dict[str, dict[str, float]]:
        by_host = {}
        for host, role in self.hosts.items():
            # One load moves CPU, disk and requests together, as on a real server.
            wobble = self._random.normal(0, 0.05) * np.array([1, 0, 1, 1]) + self._random.normal(0, 0.01, 4)
            reading = dict(zip(FEATURES, (_ROLES[role] * (1 + wobble)).round(3).tolist(), strict=True))
            if host in self._faults and now < self._faults[host][2]:
                feature, factor, _ = self._faults[host]
                reading[feature] *= factor
            by_host[host] = {"time": now, **reading}
        return by_host


class Machine:
    def __init__(self) -> None:
        self._before = time.time(), self._network_bytes()
        psutil.cpu_percent()

    def reading(self) -> dict[str, float]:
        (then, before), now, total = self._before, time.time(), self._network_bytes()
        self._before = now, total
        return {
            "time": now,
            "cpu.percent": psutil.cpu_percent(),
            "memory.percent": psutil.virtual_memory().percent,
            "network.kb_per_s": round((total - before) / (now - then) / 1000, 1),
        }

    @staticmethod
    def _network_bytes() -> int:
        counters = psutil.net_io_counters()
        return counters.bytes_sent + counters.bytes_recv if counters else 0


def burn_cpu(seconds: float) -> list[subprocess.Popen]:
    """Keep every core busy. The processes end by themselves."""
    loop = f"import time\nend = time.monotonic() + {seconds}\nwhile time.monotonic() < end: pass"
    return [
        subprocess.Popen([sys.executable, "-c", loop], stderr=subprocess.DEVNULL) for _ in range(os.cpu_count() or 1)
    ]
