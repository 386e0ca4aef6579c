"""What a receiver has yet to be told. No I/O."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from driftline.notify.incident import Alert


class Pending(msgspec.Struct):
    alert: Alert
    since: float
    fired_at: float | None = None  # when the receiver first took it
    was_missed: bool = False  # it was over before that


class Notice(NamedTuple):
    alert: Alert
    since: float
    is_firing: bool


class Pace(NamedTuple):
    """What a kind of receiver needs."""

    batch: int  # notices in one request
    resend_s: float  # how often it must hear of an alert that is firing
    linger_s: float  # how long an alert that it missed must fire, for it to act


class Outbox:
    def __init__(self, pace: Pace, pending: Iterable[Pending] = ()) -> None:
        self.pending = {each.alert.id: each for each in pending}
        self.changed: set[str] = set()  # entries that are new, different or gone; for the caller to clear
        self._pace = pace
        self._sent_at: dict[str, float] = {}
        self._failures: Counter[str] = Counter()

    def put(self, alerts: Iterable[Alert], now: float) -> None:
        for alert in alerts:
            self.pending.setdefault(alert.id, Pending(alert, now)).alert = alert
            self._sent_at.pop(alert.id, None)
            self.changed.add(alert.id)

    def due(self, now: float) -> list[list[Notice]]:
        """In batches. Pages go first, and what has failed goes last, so that it holds up nothing else."""
        notices = [notice for each in self.pending.values() if (notice := self._notice(each, now))]
        notices.sort(key=lambda notice: (notice.alert.severity != "page", self._failures[notice.alert.id]))
        return [notices[at : at + self._pace.batch] for at in range(0, len(notices), self._pace.batch)]

    def delivered(self, notices: Iterable[Notice], now: float) -> None:
        for notice in notices:
            name = notice.alert.id
            pending, self._sent_at[name] = self.pending[name], now
            del self._failures[name]
            if not notice.is_firing:
                del self.pending[name], self._sent_at[name]
                self.changed.add(name)
            elif pending.fired_at is None:
                pending.fired_at, pending.was_missed = now, not notice.alert.still_open
                self.changed.add(name)

    def failed(self, notices: Iterable[Notice]) -> None:
        self._failures.update(notice.alert.id for notice in notices)

    def _notice(self, pending: Pending, now: float) -> Notice | None:
        alert, pace = pending.alert, self._pace
        if pending.fired_at is None:
            return Notice(alert, pending.since, is_firing=True)
        if not alert.still_open:
            lingers = pending.was_missed and now < pending.fired_at + pace.linger_s
            return None if lingers else Notice(alert, pending.since, is_firing=False)
        if pace.resend_s < math.inf and now >= self._sent_at.get(alert.id, -math.inf) + pace.resend_s:
            return Notice(alert, pending.since, is_firing=True)
        return None
