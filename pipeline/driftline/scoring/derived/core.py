"""From the fields that records have to the features that models see."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from driftline.records.batch import Batch
from driftline.scoring.derived.cells import rewrite
from driftline.scoring.derived.counters import Counters
from driftline.scoring.derived.flows import Flows, Traffic
from driftline.scoring.derived.plan import DESTINATION, FLOW_FEATURES, PEER, plan_for
from driftline.scoring.streams import Streams
from driftline.settings import Detection

_NO_FLOWS = np.empty(0, np.int64), np.empty((0, len(FLOW_FEATURES)))


class Derived:
    """After each `apply`, two attributes say more of that batch.

    `anew` marks each record at which a stream, still in warm-up, turned out to have a counter. What the
    detector has learned of that stream includes running totals, and is best forgotten.
    `traffic` holds the flows, if there are any.
    """

    def __init__(self, streams: Streams, detection: Detection) -> None:
        self.anew = np.zeros(0, bool)
        self.traffic: Traffic | None = None
        self.counters, self._flows = Counters(), Flows()
        self._streams = streams

    def apply(self, batch: Batch, slots: np.ndarray) -> Batch:
        """The same records, with the cells that the detector should see. A slot of -1 is past the cap."""
        plan, status = plan_for(tuple(batch.fields)), self._streams.status
        edits, is_edited = self.counters.follow(batch, slots, plan, len(status))
        self.anew, self.traffic = edits.anew, None
        if plan.has_traffic:
            is_traffic = np.isin(plan.treatment, (DESTINATION, PEER))[batch.field] & ~np.isnan(batch.value)
            sources = np.repeat(slots, batch.width)[is_traffic]
            status["may_stop"][sources[sources >= 0]] = True
        if not plan.has_flows:
            return rewrite(batch, plan, edits, *_NO_FLOWS) if is_edited or plan.is_marked else batch
        self.traffic = self._flows.measure(batch, slots, plan)
        return rewrite(batch, plan, edits, *self.traffic.features())

    def remove(self, slot: int) -> None:
        self.counters.remove(slot)
        self._flows.remove(slot)

    def dump(self, slot: int) -> bytes:
        return msgspec.msgpack.encode((self.counters.dump(slot), self._flows.dump(slot)))

    def load(self, slot: int, saved: bytes) -> None:
        counters, flows = msgspec.msgpack.decode(saved, type=tuple[bytes, bytes])
        self.counters.load(slot, counters)
        self._flows.load(slot, flows)


class Alone:
    """`Derived` with no detector behind it, for work that must see the features that scoring sees."""

    def __init__(self) -> None:
        detection = Detection()
        self.streams = Streams(detection)
        self.derived = Derived(self.streams, detection)

    def apply(self, batch: Batch) -> Batch:
        return self.derived.apply(batch, self.streams.register(batch)) if batch.size else batch


def derive(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A file's batches, in order, as the models see them."""
    return map(Alone().apply, batches)
