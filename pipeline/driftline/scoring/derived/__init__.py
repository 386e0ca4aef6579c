"""Features that need a stream's past."""

import numpy as np

from driftline.records.batch import Batch
from driftline.scoring.streams import Streams
from driftline.settings import Detection


class Derived:
    def __init__(self, streams: Streams, detection: Detection) -> None:
        pass

    def apply(self, batch: Batch, slots: np.ndarray) -> Batch:
        """The same records, with the cells that the detector should see. A slot of -1 is past the cap."""
        return batch

    def remove(self, slot: int) -> None:
        pass

    def dump(self, slot: int) -> bytes:
        return b""

    def load(self, slot: int, saved: bytes) -> None:
        pass
