"""What notify remembers of an incident, and the alerts that it makes of them."""

from typing import Literal

import msgspec

from driftline.scoring.events import Event


class Incident(msgspec.Struct, array_like=True):
    id: str
    kind: str
    score: float | None  # at the opening
    time: float  # of the opening, by the stream's clock
    began: float  # the same, unless that clock cannot be right
    published: float  # when the worker announced it
    event: Event | None  # the opening, until it closes
    evidence: float = 0.0  # the sum of its anomalous records' scores, which is Fisher's way to combine them
    length_s: float = 0.0
    is_current: bool = False  # it was still open when the workers had caught up
    is_announced: bool = False
    has_info: bool = False  # it has an alert of its own, which pages nobody
    page: str | None = None  # the incident that leads its page

    @property
    def strength(self) -> float:
        return max(self.score or 0.0, self.evidence)


class Alert(msgspec.Struct, frozen=True):
    """One incident, or a page for several."""

    severity: Literal["page", "info"]
    event: Event  # the opening of the leading incident
    tags: dict[str, str]  # these and `is_group` never change, since Alertmanager knows an alert by its labels
    is_group: bool
    streams: tuple[str, ...]  # the first few
    incidents: int
    still_open: int  # at 0, it is resolved
    page: str | None = None  # for info: the incident whose page covers this one

    @property
    def id(self) -> str:
        return f"{self.severity}-{self.event.incident}"
