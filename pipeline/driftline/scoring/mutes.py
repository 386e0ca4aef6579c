"""Maintenance windows, chosen by tags."""

import msgspec
import numpy as np

from driftline.records.batch import Batch
from driftline.scoring.entries import Mute

KEPT_S = 7 * 86400.0  # after its end, for records that arrive late


class Mutes(msgspec.Struct):
    windows: list[Mute] = []

    def set(self, mute: Mute) -> None:
        self.windows = [w for w in self.windows if w.tags != mute.tags and w.end > mute.start - KEPT_S]
        self.windows.append(mute)

    def cover(self, batch: Batch) -> np.ndarray:
        """(n_records,) whether each record is muted, by its own time."""
        muted = np.zeros(batch.size, bool)
        for window in self.windows:
            inside = (window.start <= batch.time) & (batch.time < window.end)
            if inside.any():
                chosen = np.array([_matches(window, stream.name, stream.tags) for stream in batch.streams])
                muted |= inside & chosen[batch.stream]
        return muted

    def covers(self, name: str, tags: tuple[tuple[str, str], ...], time: float) -> bool:
        return any(w.start <= time < w.end and _matches(w, name, tags) for w in self.windows)


def _matches(window: Mute, name: str, tags: tuple[tuple[str, str], ...]) -> bool:
    """A stream's name counts as its tag `stream`, since one that is named by its Kafka key has no others."""
    return window.tags.items() <= {"stream": name, **dict(tags)}.items()
