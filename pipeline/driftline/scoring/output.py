"""What scoring gives back."""

from dataclasses import dataclass, field

from driftline.scoring.assignments import Assignments
from driftline.scoring.events import Report
from driftline.scoring.views import View


@dataclass
class Output:
    assignments: list[Assignments] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    samples: list[tuple[bytes, bytes]] = field(default_factory=list)  # keys and values for `history`
    views: list[View] = field(default_factory=list)
    past_cap: int = 0  # records of streams that there is no room for
