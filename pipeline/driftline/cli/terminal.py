"""What people see on standard error: logs, progress and notices."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any

REPEAT_AFTER_S = 30.0

log = logging.getLogger(__name__)


def plain(text: str) -> str:
    """Names come from producers, and must not steer the terminal or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(message: str, level: int = logging.INFO) -> None:
    if _Lines.as_json:
        log.log(level, "%s", message)
    else:
        print(plain(message), file=sys.stderr, flush=True)


def moment(epoch_s: float, zone: tzinfo = UTC) -> str:
    try:
        return f"{datetime.fromtimestamp(epoch_s, zone):%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError, OSError):
        return f"{epoch_s:g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _Lines(logging.StreamHandler):
    """One line for each record. A warning about the same thing is not repeated for a while."""

    as_json = False

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        subject, now = (record.msg, *list(record.args or ())[:1]), time.monotonic()
        if now < self._said_at.get(subject, -REPEAT_AFTER_S) + REPEAT_AFTER_S:
            return False
        self._said_at[subject] = now
        return True

    def format(self, record: logging.LogRecord) -> str:
        if self.as_json:
            when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            return json.dumps({"time": when, "level": record.levelname.lower(), "message": record.getMessage()})
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return f"{time.strftime('%H:%M:%S')} {level}{plain(record.getMessage())}"


def start_logging() -> None:
    # The libraries log every retry of an outage. What matters reaches us as an error, and is said once.
    logging.getLogger().addHandler(logging.NullHandler())
    ours = logging.getLogger("driftline")
    ours.setLevel(logging.INFO)
    ours.addHandler(_Lines())
    # Faust's services log their every step under the module of their class, and some classes are ours.
    for module in "internals.group", "table":
        logging.getLogger(f"driftline.kafka.{module}").propagate = False
        logging.getLogger(f"driftline.kafka.{module}").addHandler(logging.NullHandler())


def log_as_json(wanted: bool) -> None:
    _Lines.as_json = wanted


def announce_compiling() -> None:
    """Say so if a kernel turns out not to be cached."""
    from numba.core import event

    class Notice(event.Listener):
        is_given = False

        def on_start(self, _: Any) -> None:
            if not self.is_given:
                self.is_given = True
                log.info("compiling kernels for this machine; later runs start at once")

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Notice())


@contextmanager
def progress_bar(path: Path) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the bytes read so far. It draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(plain(path.name)), total=path.stat().st_size if path.is_file() else None)
        yield lambda done: bar.update(task, completed=done)
