"""Saying how far behind a worker is."""

import logging
import time

from driftline.scoring.explain import duration

SAY_EVERY_S = 5.0

log = logging.getLogger(__name__)


class LagReport:
    def __init__(self) -> None:
        self._said_at: float | None = None  # None while caught up
        self._read = 0  # messages since then
        self._is_starting = True

    def note(self, read: int, behind: int) -> None:
        now = time.monotonic()
        self._read += read
        if self._said_at is None:
            # A worker at full stretch is always a fetch behind, which is not worth a line.
            if behind > 10 * read or (self._is_starting and read + behind):
                log.info("catching up: %s messages behind", f"{behind + read:,}")
                self._said_at, self._read = now, 0
        elif behind and now - self._said_at >= SAY_EVERY_S and self._read:
            rate = self._read / (now - self._said_at)
            log.info(
                "catching up: %s messages behind, reading %s a second, about %s to go",
                f"{behind:,}",
                f"{rate:,.0f}",
                duration(behind / rate),
            )
            self._said_at, self._read = now, 0
        if self._said_at is not None and not behind:
            log.info("caught up")
            self._said_at = None
        self._is_starting = False
