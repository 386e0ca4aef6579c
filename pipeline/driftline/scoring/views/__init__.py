"""What the web page shows of an incident or a stream."""

import msgspec
import numpy as np

from driftline.scoring.assignments import Assignments
from driftline.scoring.events import Report
from driftline.scoring.gather import Group
from driftline.scoring.streams import Streams
from driftline.settings import Detection


class View(msgspec.Struct):
    @property
    def key(self) -> bytes:
        return b""


class Views:
    def __init__(self, streams: Streams, detection: Detection) -> None:
        pass

    def observe(
        self, group: Group, results: Assignments, local_times: np.ndarray, caused: list[tuple[int, Report]]
    ) -> list[View]:
        """After a group is scored. All but `group` go by the record's index in the batch."""
        return []

    def of_report(self, report: Report) -> list[View]:
        """For an event that no record caused."""
        return []

    def of_stream(self, family: str, name: str) -> list[View]:
        return []

    def remove(self, slot: int) -> None:
        pass

    def dump(self, slot: int) -> bytes:
        return b""

    def load(self, slot: int, saved: bytes) -> None:
        pass
