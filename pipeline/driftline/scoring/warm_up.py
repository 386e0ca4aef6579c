"""Running every kernel once, so that it is compiled or loaded before real records wait for it."""

from driftline.records.batch import Origin
from driftline.records.messages import Decoder, Messages
from driftline.records.pack import to_packs
from driftline.scoring.assignments import Assignments
from driftline.scoring.entries import Entry, Tick, ViewRequest
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection, Reading


def compile_kernels() -> Assignments:
    values: list[bytes | None] = [b'{"a": 1}', b'{"a": 2, "b": "text", "label": "x"}']
    batch, _ = Decoder(Reading(label="label")).decode(Messages(Origin("t"), [0, 1], [None, None], values, [0, 1]))
    entries: list[Entry] = [*to_packs(batch, 1 << 20), Tick([("t", 0, 1.0)], {"t": 1}), ViewRequest("t", "all")]
    return Scorer(State(Detection(), views_enabled=True)).apply(entries).assignments[0]
