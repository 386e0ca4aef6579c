"""All that one partition, or one file, remembers."""

from dataclasses import InitVar, dataclass, field

import msgspec

from driftline.scoring.derived import Derived
from driftline.scoring.entries import ModelPart
from driftline.scoring.fleet import FleetModel
from driftline.scoring.ledger import Ledger
from driftline.scoring.marks import Marks
from driftline.scoring.mutes import Mutes
from driftline.scoring.silence import ObservedClock
from driftline.scoring.streams import Streams
from driftline.scoring.views import Views
from driftline.settings import Detection


class Shared(msgspec.Struct):
    """The state that belongs to no one stream."""

    marks: Marks = msgspec.field(default_factory=Marks)
    clock: ObservedClock = msgspec.field(default_factory=ObservedClock)
    mutes: Mutes = msgspec.field(default_factory=Mutes)
    settings: dict[str, str] = {}  # that it was learned under, by option


@dataclass
class State:
    detection: Detection
    several_topics: bool = False
    views_enabled: InitVar[bool] = False
    shared: Shared = field(default_factory=Shared)
    models: dict[str, FleetModel] = field(default_factory=dict)  # by family
    arriving: list[ModelPart] = field(default_factory=list)  # of a model that is not whole yet

    def __post_init__(self, views_enabled: bool) -> None:
        self.streams = Streams(self.detection)
        self.derived = Derived(self.streams, self.detection)
        self.views = Views(self.streams, self.detection, views_enabled)
        self.streams.companions = {"derived": self.derived, "views": self.views}
        self.ledger = Ledger(self.several_topics)

    def receive(self, part: ModelPart) -> None:
        self.arriving = [*self.arriving, part] if part.index else [part]
        if len(self.arriving) == part.count:
            self.models[part.family] = FleetModel(self.arriving, self.detection.bad_label)
            self.arriving = []
