"""The incidents that are open, and the events that say so."""

import hashlib
import struct
from typing import Any

from msgspec.structs import replace

from driftline.scoring.events import Event, Kind, Report
from driftline.scoring.streams import Profile


class Ledger:
    def __init__(self, several_topics: bool) -> None:
        self.open: dict[tuple[str, str, str], Report] = {}  # by Report.key
        self._several_topics = several_topics

    def incident_id(self, profile: Profile, kind: Kind, opened_at: float) -> str:
        # Two families can hold streams of one name. But a lone topic's name is left out, since a file has none.
        family = profile.family if self._several_topics or profile.family != profile.topic else ""
        identity = f"{family}\0{profile.name}\0{kind}\0".encode() + struct.pack("<d", opened_at)
        return hashlib.blake2b(identity, digest_size=8).hexdigest()

    def opened(
        self, profile: Profile, kind: Kind, time: float, signature: bytes = b"", mark: int = 0, **details: Any
    ) -> Report:
        if name := (profile.names or {}).get(str(mark) if kind == "outlier" else kind):
            details |= {"name": name, "summary": f"{name}: {details['summary']}"}
        incident = self.incident_id(profile, kind, time)
        event = Event(incident=incident, kind=kind, stream=profile.name, time=time, **details)
        report = Report(event, profile.family, signature)
        self.open[report.key] = report
        return report

    def closed(
        self, profile: Profile, kind: Kind, time: float, reason: str, signature: bytes = b"", **details: Any
    ) -> Report | None:
        """None if no such incident is open, as when a replay meets the end of one that it did not open."""
        report = self.open.pop((profile.family, profile.name, kind), None)
        if report is None:
            return None
        opening = report.event
        details = {"score": None, "peak_score": opening.score} | details
        time = max(time, opening.time)
        event = replace(opening, state="closed", time=time, opened_at=opening.time, reason=reason, **details)
        return Report(event, profile.family, signature or report.signature)
