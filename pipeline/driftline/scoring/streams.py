"""Which streams exist, which features each has, and where the detector keeps it."""

import sys
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Protocol
from weakref import WeakValueDictionary

import msgspec
import numba
import numpy as np

from driftline.memory import lasting_zeros
from driftline.records.batch import Batch
from driftline.records.roster import Roster
from driftline.scoring.directory import Directory
from driftline.scoring.status import FRESH
from driftline.settings import Detection
from driftline_models.detector import Bank, Options, Rules
from driftline_models.table import Field

MAX_FEATURES = 2000  # per stream; fields that appear beyond it are left out


class Profile(msgspec.Struct, gc=False, omit_defaults=True):
    """The part of a stream's state that is not numbers."""

    family: str
    name: str
    topic: str
    tags: tuple[tuple[str, str], ...] = ()
    label_counts: dict[str, int] | None = None
    # From feedback: names by the detector's mark or by kind, and bad labels that are fine on this stream.
    names: dict[str, str | None] | None = None
    accepted_labels: tuple[str, ...] = ()


class Companion(Protocol):
    """Something else that keeps state for each stream, by slot, and is saved with it."""

    def remove(self, slot: int) -> None: ...

    def dump(self, slot: int) -> bytes: ...

    def load(self, slot: int, saved: bytes) -> None: ...


@dataclass
class Layout:
    """The streams of one family that have the same features, in the same order."""

    family: str
    fields: tuple[Field, ...]
    bank: Bank
    rules: Rules | None
    members: int = 0


class Streams:
    """Each stream has a slot: its index in `profiles` and `status`."""

    def __init__(self, detection: Detection) -> None:
        self.slots: dict[tuple[str, str], int] = {}
        self.profiles: dict[int, Profile] = {}
        self.status = np.zeros(0, FRESH.dtype)
        self.layouts: dict[int, Layout] = {}
        self.removed: set[tuple[str, str]] = set()  # since the last checkpoint
        self.companions: dict[str, Companion] = {}  # by the name that their state is saved under
        self._detection = detection
        self._options = Options(detection.clusters, detection.half_life, detection.false_incidents)
        self._layout_ids: dict[tuple[str, tuple[Field, ...]], int] = {}
        self._layouts_made = 0
        self._banks: WeakValueDictionary[tuple[int, int], Bank] = WeakValueDictionary()
        self._free: list[int] = []
        self._directory, self._fingerprints = Directory(), np.zeros(0, np.uint64)  # of the last batch's streams
        self._newcomers: list[int] = []  # the first record of each stream that is not settled yet

    def register(self, batch: Batch) -> np.ndarray:
        """(n_records,) each record's slot, or -1 if its stream is past the cap. New streams still need `settle`."""
        roster = Roster.of(batch.streams)
        self._fingerprints = roster.fingerprints()
        slots = self._directory.find(self._fingerprints)
        if slots.min() < 0:
            missed = np.flatnonzero(slots < 0)
            slots[missed] = [self.slots.get((stream.family, stream.name), -1) for stream in roster.take(missed)]
            unknown = np.flatnonzero(slots[batch.stream] < 0)
            _, firsts = np.unique(batch.stream[unknown], return_index=True)
            for record in np.sort(unknown[firsts]).tolist():
                slots[batch.stream[record]] = self._admit(batch, record)
        return slots.take(batch.stream)

    def settle(self, batch: Batch, starts: np.ndarray, slots: np.ndarray) -> None:
        """Give each new stream the features of its first record."""
        for record in self._newcomers:
            self.start(slots[record], tuple(sorted(present_fields(batch, record, starts[record]))[:MAX_FEATURES]))
        self._newcomers.clear()

    def note_latest(self, batch: Batch, slots: np.ndarray) -> None:
        """Remember each stream's last message and tags, which events without a record of their own show."""
        partitions = np.array([origin.partition for origin in batch.origins])
        lasts = _note_messages(self.status, slots, partitions, batch.origin, batch.offset)
        touched, entries = slots[lasts], batch.stream[lasts]
        differs = self._directory.fingerprints[touched] != self._fingerprints[entries]
        if differs.any():
            touched, entries = touched[differs], entries[differs]
            self._directory.note(touched, self._fingerprints[entries])
            for slot, stream in zip(touched.tolist(), Roster.of(batch.streams).take(entries), strict=True):
                self.profiles[slot].tags = stream.tags

    def add(self, profile: Profile) -> int:
        if not self._free:
            size = len(self.status)
            grown = lasting_zeros(size + size // 8 + 16, FRESH.dtype)  # zeros, since the padding is saved too
            grown[:size], grown[size:], self.status = self.status, FRESH, grown
            self._directory.reach(len(self.status))
            self._free = list(range(len(self.status) - 1, size - 1, -1))
        profile.family, profile.topic = sys.intern(profile.family), sys.intern(profile.topic)
        slot = self.slots[profile.family, profile.name] = self._free.pop()
        self.profiles[slot] = profile
        self.removed.discard((profile.family, profile.name))
        self.status["seed"][slot] = zlib.crc32(profile.name.encode())
        return slot

    def start(self, slot: int, fields: tuple[Field, ...], saved: bytes | None = None) -> None:
        """Start detecting, or go on from the detector's `saved` state; ValueError if that does not fit."""
        layout_id = self._layout_id(self.profiles[slot].family, fields)
        bank = self.layouts[layout_id].bank
        self._move(slot, layout_id, bank.add() if saved is None else bank.load(saved))

    def grow(self, slot: int, fields: Iterable[Field]) -> None:
        """Give the stream the features that it lacks, keeping what it has learned."""
        old, row = self.locate(slot)
        new = sorted(set(fields).difference(old.fields))[: MAX_FEATURES - len(old.fields)]
        # The sort is stable: new numbers follow the old numbers, and new texts the old texts.
        layout_id = self._layout_id(old.family, tuple(sorted([*old.fields, *new], key=lambda f: f.is_text)))
        new_row = self.layouts[layout_id].bank.adopt(old.bank, row)
        self._release(slot)
        self._move(slot, layout_id, new_row)

    def start_anew(self, slot: int, fields: Iterable[Field]) -> None:
        """Forget what the detector has learned, and the features that are not among these."""
        self._release(slot)
        self.start(slot, tuple(sorted(fields)[:MAX_FEATURES]))

    def remove(self, slot: int) -> None:
        self._release(slot)
        for companion in self.companions.values():
            companion.remove(slot)
        profile = self.profiles.pop(slot)
        del self.slots[profile.family, profile.name]
        self.removed.add((profile.family, profile.name))
        self.status[slot], self._directory.fingerprints[slot] = FRESH[0], 0
        self._free.append(slot)

    def locate(self, slot: int) -> tuple[Layout, int]:
        return self.layouts[self.status["layout"][slot]], int(self.status["row"][slot])

    def _admit(self, batch: Batch, record: int) -> int:
        stream = batch.streams[batch.stream[record]]
        if (stream.family, stream.name) in self.slots:  # the same stream with other tags
            return self.slots[stream.family, stream.name]
        if len(self.slots) >= self._detection.max_streams:
            return -1
        self._newcomers.append(record)
        return self.add(Profile(stream.family, stream.name, batch.origins[batch.origin[record]].topic))

    def _move(self, slot: int, layout_id: int, row: int) -> None:
        self.layouts[layout_id].members += 1
        self.status["layout"][slot], self.status["row"][slot] = layout_id, row

    def _release(self, slot: int) -> None:
        layout, row = self.locate(slot)
        layout.bank.remove(row)
        layout.members -= 1
        if not layout.members:
            del self.layouts[self._layout_ids.pop((layout.family, layout.fields))]

    def _layout_id(self, family: str, fields: tuple[Field, ...]) -> int:
        if (family, fields) not in self._layout_ids:
            n_texts = sum(field.is_text for field in fields)
            shape = len(fields) - n_texts, n_texts
            bank = self._banks.get(shape) or self._banks.setdefault(shape, Bank(*shape, self._options))
            self.layouts[self._layouts_made] = Layout(family, fields, bank, self._rules(fields))
            self._layout_ids[family, fields] = self._layouts_made
            self._layouts_made += 1
        return self._layout_ids[family, fields]

    def _rules(self, fields: tuple[Field, ...]) -> Rules | None:
        if not self._detection.rule:
            return None
        direction, least_change = np.zeros(len(fields), np.int8), np.zeros(len(fields))
        for rule in self._detection.rule:
            matches = np.array([fnmatchcase(field.name, rule.pattern) for field in fields], bool)
            if rule.direction:
                direction[matches] = rule.direction
            if rule.least_change:
                least_change[matches] = rule.least_change
        return Rules(direction, least_change)


@numba.njit(cache=True)
def _note_messages(
    status: np.ndarray, slots: np.ndarray, partitions: np.ndarray, origin: np.ndarray, offset: np.ndarray
) -> np.ndarray:
    """Returns each stream's last record."""
    is_seen, lasts, count = np.zeros(len(status), np.bool_), np.empty(len(slots), np.int64), 0
    for record in range(len(slots) - 1, -1, -1):
        if slots[record] >= 0 and not is_seen[slots[record]]:
            stream, is_seen[slots[record]] = status[slots[record]], True
            stream.changed, stream.partition, stream.offset = True, partitions[origin[record]], offset[record]
            lasts[count], count = record, count + 1
    return lasts[:count]


def present_fields(batch: Batch, record: int, start: int) -> set[Field]:
    cells = slice(start, start + batch.width[record])
    return {batch.fields[code] for code in batch.field[cells][~np.isnan(batch.value[cells])].tolist()}
