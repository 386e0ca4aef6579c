"""Which incidents page, and which of them together. No I/O: events and the time go in, alerts come out."""

import math
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec.structs import replace

from driftline.notify.bars import SLOT_S, WEEK_S, Bars, fit_bars
from driftline.notify.incident import Alert, Incident
from driftline.scoring.events import Event

MEMORY_S = 2 * WEEK_S
GATHER_S = 5.0  # for other partitions to report the same outage
LONGEST_HOLD_S = 900.0  # workers that never catch up must not keep an open incident from paging
TOGETHER_S = 300.0
SEVERAL = 3  # pages at once are no coincidence
STRAGGLING_S = 3600.0
STREAMS_NAMED = 10
_AWAY_S = 60.0  # with no step for so long, notify was not running
_REFIT_S, _REFIT_GROWTH = 600.0, 0.02

_TIME = attrgetter("time")


class Policy:
    def __init__(
        self, pages_per_week: float, started: float, incidents: Iterable[Incident] = (), firing: Iterable[Alert] = ()
    ) -> None:
        """Incidents that closed before `started` are only learned from. The rest restores an earlier policy."""
        self.incidents = {incident.id: incident for incident in incidents}
        self.changed: set[str] = set()  # incidents that are new, different or gone; for the caller to clear
        self._pages_per_week, self._started = pages_per_week, started
        self._pages = {alert.event.incident: alert for alert in firing if alert.severity == "page"}
        self._open = {each.id: each for each in self.incidents.values() if each.event}
        self._timeline = sorted(
            (each for each in self.incidents.values() if each.event or each.is_announced), key=_TIME
        )
        self._alerts: dict[str, Alert] = {}
        self._bars, self._fitted_at, self._unfitted = Bars({}, math.inf), -math.inf, 0
        self._stepped_at = -math.inf

    def step(
        self, events: Sequence[tuple[float, Event]], now: float, watched: float, evidence: Mapping[str, float] = {}
    ) -> list[Alert]:
        """Returns the alerts that are new or have changed.

        `events` are all since the last step, each with the time at which it was published, in that order.
        `watched` is the time up to which the workers have scored their input, and `evidence` what each incident
        has gained between the last step's `watched` and this one.
        """
        for published, event in events:
            if event.state == "opened":
                self._begin(event, published)
        for name in evidence.keys() & self.incidents.keys():
            self.incidents[name].evidence += evidence[name]
            self.changed.add(name)
        for published, event in events:
            if event.state == "closed" and event.incident in self._open:
                self._end(self._open[event.incident], event, published, now)
        for incident in self._open.values():
            # Only time that was watched counts: while the workers are down, nothing can close.
            incident.length_s = max(incident.length_s, watched - incident.published)
            incident.is_current |= watched >= incident.published or now >= _held_until(incident)
        for incident in list(self._open.values()):
            if incident.is_current and now >= incident.published + GATHER_S:
                self._judge(incident, now)
        alerts, self._alerts, self._stepped_at = list(self._alerts.values()), {}, now
        return alerts

    def _begin(self, event: Event, published: float) -> None:
        if event.incident in self.incidents:
            return
        began = min(event.time, published) if event.time > published - MEMORY_S else published
        score = event.score if event.kind == "outlier" else None  # other kinds are not opened by it
        incident = Incident(event.incident, event.kind, score, event.time, began, published, event)
        self.incidents[incident.id] = self._open[incident.id] = incident
        insort(self._timeline, incident, key=_TIME)
        self.changed.add(incident.id)
        self._unfitted += 1

    def _end(self, incident: Incident, closing: Event, published: float, now: float) -> None:
        length_s = closing.time - incident.time
        if published >= self._started and (incident.is_current or published >= _held_until(incident)):
            if published > self._stepped_at + _AWAY_S:
                incident.length_s = length_s
            self._judge(incident, now)
        if incident.has_info:
            self._inform(incident, still_open=0)
        if incident.page:
            page = self._pages[incident.page]
            self._update(replace(page, still_open=page.still_open - 1))
        if not incident.is_announced:  # it is over, and must not make a crowd of what is left
            at = bisect_left(self._timeline, incident.time, key=_TIME)
            del self._timeline[next(i for i in range(at, len(self._timeline)) if self._timeline[i] is incident)]
        incident.event, incident.length_s = None, length_s
        del self._open[incident.id]
        self.changed.add(incident.id)

    def _judge(self, incident: Incident, now: float) -> None:
        if not incident.page:
            self._refit(incident, now)
            start, end = self._span(incident.time + TOGETHER_S - SLOT_S, incident.time + TOGETHER_S)
            if not incident.is_announced and end - start >= self._bars.crowd:
                self._page(incident, self._timeline[start:end])
            elif self._passes_bar(incident):
                self._page(incident, self._peers(incident))
        if not incident.is_announced:
            incident.is_announced = True
            incident.has_info = incident.page != incident.id or self._pages[incident.id].is_group
            self.changed.add(incident.id)
            if incident.has_info:
                self._inform(incident, still_open=1)

    def _passes_bar(self, incident: Incident) -> bool:
        bar = self._bars.by_kind.get(incident.kind)
        return bar is not None and (incident.strength > bar.strength or incident.length_s > bar.length_s)

    def _peers(self, incident: Incident) -> list[Incident]:
        """Those that began with it and page in their own right. That is rare enough to need no test."""
        start, end = self._span(incident.time - TOGETHER_S, incident.time + TOGETHER_S)
        peers = [each for each in self._timeline[start:end] if each.page or (each.event and self._passes_bar(each))]
        unpaged = [each for each in peers if not each.page]
        if len(unpaged) >= SEVERAL:
            return peers
        # Two may be a coincidence, and then each must reach its own team.
        return [each for each in peers if each.page or _route(_opening(each)) == _route(_opening(incident))]

    def _page(self, incident: Incident, together: Sequence[Incident]) -> None:
        """Put those that are open on one page: one that is firing already, if it reaches the right people."""
        members = [each for each in together if each.event and not each.page]
        page = self._page_to_join(_opening(incident), together)
        if page is None:
            openings = [_opening(each) for each in members]
            tags = _usual_tags(openings)
            lead = _typical(openings, tags)
            page = Alert("page", lead, tags, len(members) > 1, (), 0, 0)
        for member in members:
            member.page = page.event.incident
            self.changed.add(member.id)
        streams = tuple(dict.fromkeys([*page.streams, *(_opening(each).stream for each in members)]))[:STREAMS_NAMED]
        count = len(members)
        self._update(
            replace(page, streams=streams, incidents=page.incidents + count, still_open=page.still_open + count)
        )

    def _page_to_join(self, event: Event, together: Sequence[Incident]) -> Alert | None:
        for page in (self._pages[each.page] for each in together if each.page in self._pages):
            if page.incidents >= SEVERAL or _route(page.event) == _route(event):
                return page
        # Some streams take many records to notice an outage.
        for page in self._pages.values():
            is_alike = (
                _symptom(page.event) == _symptom(event)
                and _route(page.event).items() & page.tags.items() <= event.tags.items()
            )
            if page.incidents >= SEVERAL and is_alike and abs(event.time - page.event.time) <= STRAGGLING_S:
                return page
        return None

    def _update(self, page: Alert) -> None:
        self._alerts[page.id] = self._pages[page.event.incident] = page
        if not page.still_open:
            del self._pages[page.event.incident]

    def _inform(self, incident: Incident, still_open: int) -> None:
        event = _opening(incident)
        alert = Alert("info", event, event.tags, False, (event.stream,), 1, still_open, incident.page)
        self._alerts[alert.id] = alert

    def _span(self, first: float, last: float) -> tuple[int, int]:
        """Where in the timeline the incidents between those times are, both included."""
        after = math.nextafter(last, math.inf)
        return bisect_left(self._timeline, first, key=_TIME), bisect_left(self._timeline, after, key=_TIME)

    def _refit(self, incident: Incident, now: float) -> None:
        is_fresh = now < self._fitted_at + _REFIT_S and self._unfitted <= _REFIT_GROWTH * len(self.incidents)
        if is_fresh and incident.kind in self._bars.by_kind:
            return
        forgotten = {each.id for each in self.incidents.values() if each.began < now - MEMORY_S and not each.event}
        for name in forgotten:
            del self.incidents[name]
        self.changed |= forgotten
        self._timeline = [each for each in self._timeline if each.id not in forgotten]
        self._bars = fit_bars(list(self.incidents.values()), now, self._pages_per_week)
        self._fitted_at, self._unfitted = now, 0


def _held_until(incident: Incident) -> float:
    """An incident that was published late may be over already, so it waits as long for the workers to catch up."""
    return incident.published + min(abs(incident.published - incident.time), LONGEST_HOLD_S)


def _opening(incident: Incident) -> Event:
    assert incident.event
    return incident.event


def _route(event: Event) -> dict[str, str]:
    """The tags that do more than name the stream."""
    keys = {event.stream, *event.stream.split("|")}
    return {name: value for name, value in event.tags.items() if value not in keys}


def _usual_tags(events: Sequence[Event]) -> dict[str, str]:
    """Those of the majority: in a large fleet, a few incidents always coincide with an outage."""
    counts = Counter(tag for event in events for tag in event.tags.items())
    return dict(tag for tag, count in counts.items() if 2 * count > len(events))


def _typical(events: Sequence[Event], tags: dict[str, str]) -> Event:
    """The strongest of those with the usual tags and the commonest symptom."""
    counts = Counter(map(_symptom, events))
    return max(events, key=lambda e: (len(e.tags.items() & tags.items()), counts[_symptom(e)], e.score or 0.0))


def _symptom(event: Event) -> str:
    return event.features[0].name if event.features else event.kind
