"""What a partition of the `features` log holds. Its output is a pure function of these, in order."""

import msgspec

from driftline.records.pack_layout import Pack
from driftline.scoring.events import Kind


class Tick(msgspec.Struct, tag="tick"):
    """All that each input partition held at the given wall-clock time has been forwarded."""

    times: list[tuple[str, int, float]]  # topic, partition, epoch seconds
    inputs: dict[str, int]  # every input topic, with its partition count


class Feedback(msgspec.Struct, tag="feedback"):
    incident: str
    family: str
    stream: str
    kind: Kind
    label: str | None
    signature: bytes
    real: bool
    name: str | None


class Mute(msgspec.Struct, tag="mute"):
    """Replaces any earlier mute that has the same tags."""

    tags: dict[str, str]
    start: float
    end: float


class ViewRequest(msgspec.Struct, tag="view"):
    family: str
    stream: str


class ModelPart(msgspec.Struct, tag="model"):
    """A piece of a family's GHSOG. The last piece switches the partition to that model."""

    family: str
    version: int
    index: int
    count: int
    data: bytes
    created: float


Entry = Pack | Tick | Feedback | Mute | ViewRequest | ModelPart
