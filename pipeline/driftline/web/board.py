"""The incidents that the page lists, and searching them."""

import heapq
import sys
from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Any, Literal

import msgspec

from driftline.scoring.events import Event, Kind

MOST_INCIDENTS, MOST_CHARACTERS = 200_000, 50_000_000
TOGETHER_S = 120.0  # incidents that open within this of each other broke at the same time
TOGETHER_SHOWN = 12

_opened_at = attrgetter("opened_at")


class Query(msgspec.Struct, frozen=True):
    search: str = ""
    stream: str = ""  # its exact name
    state: Literal["", "open", "closed"] = ""
    kind: Kind | Literal[""] = ""
    order: Literal["newest", "strongest"] = "newest"
    limit: int = 100


class Row(msgspec.Struct, gc=False):
    incident: str
    kind: str
    stream: str
    summary: str
    opened_at: float
    closed_at: float | None
    score: float | None
    text: str  # all that a search looks at, in lower case
    verdict: str | None = None

    @property
    def strength(self) -> float:
        return self.score or 0.0


class Board:
    def __init__(self, most: int = MOST_INCIDENTS) -> None:
        self.rows: dict[str, Row] = {}
        self.dropped = 0
        self._most, self._characters = most, 0
        self._by_time: list[Row] = []
        self._is_sorted = True
        self._answers: dict[Query, dict[str, Any]] = {}  # since the last change

    def add(self, event: Event) -> list[str]:
        """Returns the ids of the incidents that had to go to make room."""
        self._answers.clear()
        opened_at = event.opened_at if isinstance(event.opened_at, float) else event.time
        row = self.rows.get(event.incident)
        if row is None:
            tags = (f"{name}={value}" for name, value in event.tags.items())
            text = " ".join([event.stream, event.summary, *tags, event.label or "", event.incident]).lower()
            row = Row(event.incident, sys.intern(event.kind), event.stream, event.summary, opened_at, None, None, text)
            self.rows[row.incident] = row
            self._by_time.append(row)
            self._is_sorted, self._characters = False, self._characters + len(text)
        if event.state == "closed":
            row.closed_at, row.score = event.time, event.peak_score or row.score
        else:
            row.closed_at, row.score = None, event.score
        is_full = len(self.rows) > self._most or self._characters > MOST_CHARACTERS
        return self._make_room() if is_full else []

    def judge(self, incident: str, verdict: str) -> None:
        if incident in self.rows:
            self.rows[incident].verdict = verdict
            self._answers.clear()

    def search(self, query: Query) -> dict[str, Any]:
        """Open incidents come first. The counts are of all that match, in either state."""
        if query not in self._answers:
            if len(self._answers) > 20:
                self._answers.clear()
            self._answers[query] = self._search(query)
        return self._answers[query]

    def together(self, incident: str) -> dict[str, Any]:
        """The incidents of other streams that opened at about the same time, nearest first."""
        row, rows = self.rows[incident], self._sorted()
        first = bisect_left(rows, row.opened_at - TOGETHER_S, key=_opened_at)
        last = bisect_right(rows, row.opened_at + TOGETHER_S, key=_opened_at)
        others = [other for other in rows[first:last] if other.stream != row.stream]
        nearest = heapq.nsmallest(TOGETHER_SHOWN, others, key=lambda other: abs(other.opened_at - row.opened_at))
        return {"streams": len({other.stream for other in others}), "within": TOGETHER_S, "rows": nearest}

    def _search(self, query: Query) -> dict[str, Any]:
        rows = self._sorted()
        for word in sorted(set(query.search.lower().split()), key=len, reverse=True):
            rows = [row for row in rows if word in row.text]
        if query.stream:
            rows = [row for row in rows if row.stream == query.stream]
        if query.kind:
            rows = [row for row in rows if row.kind == query.kind]
        by_state = {
            "open": [row for row in rows if row.closed_at is None],
            "closed": [row for row in rows if row.closed_at is not None],
        }
        shown: list[Row] = []
        for state in [query.state] if query.state else by_state:
            room, newest = query.limit - len(shown), by_state[state][::-1]
            shown += newest[:room] if query.order == "newest" else heapq.nlargest(room, newest, attrgetter("strength"))
        return {"rows": shown, "open": len(by_state["open"]), "closed": len(by_state["closed"])}

    def _sorted(self) -> list[Row]:
        if not self._is_sorted:
            self._by_time.sort(key=_opened_at)
            self._is_sorted = True
        return self._by_time

    def _make_room(self) -> list[str]:
        """Drop a tenth: those that closed, oldest first, before any that is open."""
        leaving = sorted(self._sorted(), key=lambda row: row.closed_at is None)[: len(self.rows) // 10 + 1]
        for row in leaving:
            del self.rows[row.incident]
            self._characters -= len(row.text)
        self._by_time = [row for row in self._by_time if row.incident in self.rows]
        self.dropped += len(leaving)
        return [row.incident for row in leaving]
