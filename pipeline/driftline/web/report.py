"""The page for a file, with its scripts and data in one document. It keeps the strongest incidents."""

import base64
import hashlib
import heapq
import re
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson

from driftline.scoring.events import Report
from driftline.scoring.output import Output
from driftline.scoring.state import State
from driftline.scoring.views import View, incident_key
from driftline.web import documents
from driftline.web.assets import POLICY, STATIC
from driftline.web.board import Board

MOST_INCIDENTS = 300
MOST_STREAMS, STREAM_BYTES = 500, 4 << 20
UNSCORED = 10.0  # how a silence, which has no score, ranks among the rest


@dataclass
class _Incident:
    reports: list[Report] = field(default_factory=list)
    views: list[View] = field(default_factory=list)

    @property
    def strength(self) -> float:
        event = self.reports[-1].event
        return (event.peak_score or event.score or 0.0) if event.kind == "outlier" else UNSCORED


class FileReport:
    def __init__(self, title: str = "driftline") -> None:
        self._title = title
        self._incidents: dict[str, _Incident] = {}
        self._records = self._opened = 0

    def add(self, output: Output) -> None:
        self._records += sum(results.batch.size for results in output.assignments)
        views = {view.key: view for view in output.views}
        for report in output.reports:
            self._opened += report.event.state == "opened"
            incident = self._incidents.setdefault(report.event.incident, _Incident())
            incident.reports.append(report)
            if view := views.get(incident_key(report.event)):
                incident.views.append(view)
        if len(self._incidents) > 2 * MOST_INCIDENTS:
            self._incidents = self._strongest()

    def write(self, path: Path, state: State) -> None:
        incidents, board = self._strongest(), Board()
        for report in chain.from_iterable(incident.reports for incident in incidents.values()):
            board.add(report.event)
        data = {
            "name": self._title,
            "zone": state.detection.timezone,
            "totals": {"records": self._records, "streams": len(state.streams.slots), "incidents": self._opened},
            "incidents": [documents.incident(board, each.reports[-1], each.views) for each in incidents.values()],
            "streams": _streams(state, [each.reports[-1].key[:2] for each in incidents.values()]),
            "fleet": [documents.hierarchy(family, 0, each.model) for family, each in islice(state.models.items(), 1)],
        }
        path.write_text(_page(data), encoding="utf-8")

    def _strongest(self) -> dict[str, _Incident]:
        return dict(heapq.nlargest(MOST_INCIDENTS, self._incidents.items(), key=lambda item: item[1].strength))


def _streams(state: State, first: list[tuple[str, str]]) -> list[orjson.Fragment]:
    streams, size = [], 0
    for family, name in islice(dict.fromkeys(chain(first, islice(state.streams.slots, MOST_STREAMS))), MOST_STREAMS):
        for view in state.views.of_stream(family, name):
            text = documents.to_json(documents.stream(view))
            streams.append(orjson.Fragment(text))
            size += len(text)
        if size > STREAM_BYTES:
            break
    return streams


def _page(data: dict[str, Any]) -> str:
    """index.html with all that it links to inside it, and a policy that allows nothing else."""
    page, hashes = (STATIC / "index.html").read_text("utf-8"), []

    def inline(link: re.Match[str]) -> str:
        text = (STATIC / link["name"]).read_text("utf-8")
        hashes.append(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'")
        tag = "style" if link["name"].endswith(".css") else "script"
        return f"<{tag}>{text}</{tag}>"

    head, title, rest = re.sub(r'<[^<>]+"static/(?P<name>[\w.]+)">(</script>)?', inline, page).partition("<title>")
    allowed = " ".join(hashes)
    policy = (
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}; script-src {allowed}; style-src {allowed}">'
    )
    # With no "<" in it, nothing that the data says can end its element.
    text = documents.to_json(data).decode().replace("<", "\\u003c")
    return f'{head}{policy}\n<script type="application/json" id="report">{text}</script>\n{title}{rest}'
