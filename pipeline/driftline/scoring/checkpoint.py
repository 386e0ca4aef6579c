"""State as keys and values, for a compacted changelog. docs/code.md describes the format.

A checkpoint holds what has changed. Now and then one is whole, so that a restore need not read what came before it.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np

from driftline.errors import DriftlineError
from driftline.scoring import stored
from driftline.scoring.entries import ModelPart
from driftline.scoring.events import Report
from driftline.scoring.state import Shared, State
from driftline.scoring.status import STATUS
from driftline.scoring.streams import Profile
from driftline_models.detector import STATE_VERSION
from driftline_models.table import Field

_COST_SAMPLE = 4  # streams
Change = tuple[bytes, bytes | None]  # None deletes the key


def key_of(*parts: str | int) -> bytes:
    return msgspec.json.encode(parts)


HEAD, PUBLISHED, BARRIER, START = map(key_of, ("head", "published", "barrier", "start"))


class Head(msgspec.Struct):
    offset: int  # in `features`: the state is that after every entry before it
    shared: Shared


class Progress(msgspec.Struct, array_like=True):
    published: int  # in `features`: output exists for every entry before it
    start: int  # in the changelog: where the last whole checkpoint begins


class SavedStream(msgspec.Struct, array_like=True):
    profile: Profile
    fields: tuple[Field, ...]
    status: bytes
    detector_version: int
    detector: bytes
    companions: dict[str, bytes]


class Checkpoints(Mapping[bytes, bytes]):
    """Saves a `State`, and loads it again. As a mapping, it is a view of the streams as they would be saved."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.offset = 0  # of the last checkpoint
        self.published = 0  # output exists for every entry of `features` before this offset
        self.start = 0  # as in `Progress`
        self.incidents: dict[bytes, Report] = {}  # as loaded: those open at `published`
        self.streams_reset = 0  # as loaded: those whose model does not fit today's settings
        self._parts: dict[bytes, ModelPart] = {}  # the models' parts that the changelog holds
        self._written = 0  # records of streams in the changelog, from `start` on

    def __len__(self) -> int:
        return len(self.state.streams.slots)

    def __iter__(self) -> Iterator[bytes]:
        return (key_of("stream", *name) for name in self.state.streams.slots)

    def __getitem__(self, key: bytes) -> bytes:
        _, family, name = msgspec.json.decode(key)
        return self._dump(self.state.streams.slots[family, name])

    def cost(self) -> int:
        """About how many bytes the next checkpoint would take, compressed."""
        slots, is_whole = self._plan()
        some = slots[:: len(slots) // _COST_SAMPLE + 1].tolist()
        streams = sum(len(zlib.compress(self._dump(slot), 1)) for slot in some) * len(slots) // max(len(some), 1)
        return streams + is_whole * sum(len(part.data) for part in self._parts.values())

    def progress(self, offset: int, reports: Iterable[Report]) -> list[Change]:
        """What goes into every transaction, beside the output up to `offset`."""
        self.published = offset
        latest = {report.key: report for report in reports}
        incidents = [
            (key_of("incident", *key), stored.encode(report) if report.event.state == "opened" else None)
            for key, report in latest.items()
        ]
        return [*incidents, (PUBLISHED, stored.encode(Progress(offset, self.start)))]

    def save(self, offset: int, at: int = 0) -> Iterator[Change]:
        """A checkpoint, for the changelog from offset `at` on. The state must stand still until the last is taken."""
        streams, (slots, is_whole) = self.state.streams, self._plan()
        self._written = len(slots) + (0 if is_whole else self._written + len(streams.removed))
        for name in streams.removed:
            yield key_of("stream", *name), None
        streams.removed.clear()
        for slot in slots.tolist():
            profile = streams.profiles[slot]
            yield key_of("stream", profile.family, profile.name), self._dump(slot)
        streams.status["changed"] = False

        parts = {key_of("model", p.family, p.index): p for model in self.state.models.values() for p in model.parts}
        for key in self._parts.keys() | parts.keys():
            if is_whole or parts.get(key) is not self._parts.get(key):
                yield key, stored.encode(parts[key]) if key in parts else None
        self._parts, self.offset = parts, offset
        yield HEAD, stored.encode(Head(offset, self.state.shared))
        if is_whole:
            self.start = at
            yield from self.progress(offset, self.state.ledger.open.values())

    def load(self, changes: Iterable[Change]) -> None:
        """Apply changelog records in order. Call `finish_loading` after the last."""
        for key, value in changes:
            match msgspec.json.decode(key), value:
                case ["stream", family, name], _:
                    self._load_stream(family, name, value)
                    self._written += 1
                case ["model", *_], None:
                    self._parts.pop(key, None)
                case ["model", *_], bytes(data):
                    self._parts[key] = stored.decode(data, ModelPart)
                case ["incident", *_], None:
                    self.incidents.pop(key, None)
                case ["incident", *_], bytes(data):
                    self.incidents[key] = stored.decode(data, Report)
                case ["head"], bytes(data):
                    head = stored.decode(data, Head)
                    self.offset, self.state.shared = head.offset, head.shared
                case ["published"], bytes(data):
                    self.published, self.start = msgspec.structs.astuple(stored.decode(data, Progress))
                case _, bytes(data):
                    stored.decode(data, object)  # a barrier or a start says nothing but its format version

    def finish_loading(self) -> None:
        for part in sorted(self._parts.values(), key=lambda part: (part.family, part.index)):
            self.state.receive(part)
        self.state.streams.removed.clear()
        self.streams_reset = int(self.state.streams.status["changed"].sum())

    def _plan(self) -> tuple[np.ndarray, bool]:
        """The slots to save next, and whether that is whole: it is before a restore would read twice as much."""
        streams = self.state.streams
        changed = np.flatnonzero(streams.status["changed"])
        if len(changed) < len(streams.slots) and self._written + len(changed) < 2 * len(streams.slots):
            return changed, False
        return np.flatnonzero(streams.status["layout"] >= 0), True

    def _dump(self, slot: int) -> bytes:
        streams = self.state.streams
        layout, row = streams.locate(slot)
        status = streams.status[slot].tobytes()
        companions = {name: companion.dump(slot) for name, companion in streams.companions.items()}
        return stored.encode(
            SavedStream(streams.profiles[slot], layout.fields, status, STATE_VERSION, layout.bank.dump(row), companions)
        )

    def _load_stream(self, family: str, name: str, value: bytes | None) -> None:
        streams = self.state.streams
        if (family, name) in streams.slots:
            streams.remove(streams.slots[family, name])
        if value is None:
            return
        saved = stored.decode(value, SavedStream)
        if saved.detector_version != STATE_VERSION:
            raise DriftlineError(
                f"the state of stream {name!r} has detector version {saved.detector_version}, and this driftline "
                f"reads version {STATE_VERSION}; it is left as it is: upgrade driftline, or choose another --name"
            )
        slot, is_reset = streams.add(saved.profile), False
        try:
            streams.start(slot, saved.fields, saved.detector)
        except ValueError:  # saved with another --clusters
            streams.start(slot, saved.fields)
            is_reset = True
        status = np.frombuffer(saved.status, STATUS).copy()
        status["layout"], status["row"] = streams.status["layout"][slot], streams.status["row"][slot]
        status["changed"] = is_reset
        streams.status[slot] = status[0]
        for kind, companion in streams.companions.items():
            companion.load(slot, saved.companions[kind])
