"""Running every kernel once, so that it is compiled or loaded before real records wait for it."""

import msgspec

from driftline.records.batch import Origin
from driftline.records.messages import Decoder, Messages
from driftline.records.pack import to_packs
from driftline.records.parsing.scanner import Scanner
from driftline.records.parsing.shape import merge
from driftline.records.spans import Spans
from driftline.scoring.assignments import Assignments
from driftline.scoring.entries import Entry, Tick, ViewRequest
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection, Reading


def compile_kernels() -> Assignments:
    documents: list[dict] = [{"a": 1}, {"a": 2, "b": "text", "label": "x"}]
    values = list(map(msgspec.json.encode, documents))
    for is_msgpack, messages in (False, values), (True, list(map(msgspec.msgpack.encode, documents))):
        Scanner(merge(None, documents[-1]), is_msgpack).scan(Spans.of(messages))
    batch, _ = Decoder(Reading(label="label")).decode(Messages(Origin("t"), [0, 1], [None, None], values, [0, 1]))
    entries: list[Entry] = [*to_packs(batch, 1 << 20), Tick([("t", 0, 1.0)], {"t": 1}), ViewRequest("t", "all")]
    return Scorer(State(Detection(), views_enabled=True)).apply(entries).assignments[0]
