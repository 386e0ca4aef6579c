"""Alerts as Alertmanager and webhooks take them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from driftline.notify.incident import Alert
from driftline.notify.outbox import Notice

LEASE_S = 900.0  # Alertmanager resolves an alert that it has not heard of for so long
_SKEW_S = 5.0  # it ignores a resolution that lies in its future, and our clock may be ahead
_OURS = ("alertname", "severity", "driftline", "incident", "kind", "stream")


@dataclass(frozen=True)
class Wording:
    deployment: str
    web_url: str | None

    def for_alertmanager(self, notice: Notice, now: float) -> dict[str, Any]:
        alert, link = notice.alert, self._link(notice.alert)
        annotations = {"summary": _summary(alert), "description": _description(alert), "url": link}
        return {
            "labels": self._labels(alert),
            "annotations": {name: text for name, text in annotations.items() if text},
            "startsAt": _rfc3339(min(notice.since, now) - 2 * _SKEW_S),
            "endsAt": _rfc3339(now + LEASE_S if notice.is_firing else now - _SKEW_S),
        } | ({"generatorURL": link} if link else {})

    def for_webhook(self, notice: Notice) -> dict[str, Any]:
        alert = notice.alert
        return {
            "version": 1,
            "id": alert.id,
            "status": "firing" if notice.is_firing else "resolved",
            "severity": alert.severity,
            "summary": _summary(alert),
            "description": _description(alert),
            "url": self._link(alert),
            "labels": self._labels(alert),
            "incidents": alert.incidents,
            "event": alert.event,
        }

    def _link(self, alert: Alert) -> str | None:
        return self.web_url and f"{self.web_url.rstrip('/')}/#/incident/{quote(alert.event.incident, safe='')}"

    def _labels(self, alert: Alert) -> dict[str, str]:
        event = alert.event
        name, stream = ("DriftlineOutage", "") if alert.is_group else ("DriftlineIncident", event.stream)
        ours = name, alert.severity, self.deployment, event.incident, event.kind, stream
        labels = dict(zip(_OURS, ours, strict=True))
        # Tags that need no other name go first, so that none of the rest can take theirs.
        for tag in sorted(alert.tags, key=lambda tag: (_label_name(tag) != tag, tag)):
            label = _label_name(tag)
            while label in labels:
                label += "_"
            labels[label] = alert.tags[tag]
        return {label: value for label, value in labels.items() if value}


def _label_name(tag: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", tag)
    return name if re.match(r"_?[A-Za-z]", name) and name not in _OURS else f"tag_{name}"


def _summary(alert: Alert) -> str:
    one = f"{alert.event.stream}: {alert.event.summary}"
    return one if alert.incidents == 1 else f"{alert.incidents:,} incidents began together, such as {one}"


def _description(alert: Alert) -> str:
    if alert.incidents > 1:
        return f"{alert.still_open:,} still open. The streams include: {', '.join(alert.streams)}"
    score = "" if alert.event.score is None else f" Score {alert.event.score:.1f}."
    covered = f" Part of the page for incident {alert.page}." if alert.page else ""
    return f"Incident {alert.event.incident}.{score}{covered}"


def _rfc3339(epoch_s: float) -> str:
    return datetime.fromtimestamp(epoch_s, UTC).isoformat(timespec="milliseconds")
