"""What scoring gives back."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from driftline.scoring.assignments import Assignments
from driftline.scoring.events import Report
from driftline.scoring.views import View


@dataclass
class Output:
    assignments: list[Assignments] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    samples: list[tuple[bytes, bytes]] = field(default_factory=list)  # keys and values for `history`
    views: list[View] = field(default_factory=list)
    scored: int = 0  # records
    past_cap: int = 0  # records of streams that there is no room for
    is_silent: bool = False  # nobody will read it, so views and samples are not made

    def evidence(self) -> dict[str, float]:
        """By incident, the sum of its anomalous records' scores. Notify adds these up to decide what pages."""
        gained: dict[str, float] = defaultdict(float)
        for results in self.assignments:
            records = np.flatnonzero(results.anomaly)
            for incident, score in zip(
                results.incident[records].tolist(), results.score[records].tolist(), strict=True
            ):
                if incident:
                    gained[incident] += score
        return gained
