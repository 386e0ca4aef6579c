"""State that leaves its partitions: a backup, or the way to another partition count or from a file to Kafka.

A state file is gzip around a series of msgpack values: a `Manifest`, then the [key, value] of each
stream, open incident and model part, as the changelog holds them.
"""

import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

import msgpack
import msgspec
from msgspec.structs import replace

from driftline.errors import DriftlineError
from driftline.records.batch import Origin
from driftline.scoring import stored
from driftline.scoring.checkpoint import Change, Checkpoints, SavedStream, key_of
from driftline.scoring.entries import ModelPart
from driftline.scoring.events import Report
from driftline.scoring.mutes import Mutes
from driftline.scoring.state import State

_MAGIC = "driftline-state"


class Manifest(msgspec.Struct):
    offsets: dict[Origin, int]  # the state is that after all input before these; empty if it is from a file
    mutes: Mutes
    settings: dict[str, str]
    streams: int


def write_state(file: BinaryIO, states: Sequence[State], offsets: dict[Origin, int]) -> Manifest:
    """The states are spent afterwards."""
    newest = max(states, key=lambda state: len(state.shared.settings)).shared
    manifest = Manifest(offsets, newest.mutes, newest.settings, sum(len(state.streams.slots) for state in states))
    models = {family: model for state in states for family, model in state.models.items()}
    with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1) as packed:
        packed.write(msgpack.packb([_MAGIC, stored.encode(manifest)]))
        for state in states:
            state.streams.status["heard_at"] -= state.shared.clock.now  # the new clock starts at 0
            packed.writelines(map(msgpack.packb, Checkpoints(state).items()))
            packed.writelines(_line(key_of("incident", *key), report) for key, report in state.ledger.open.items())
        for model in models.values():
            packed.writelines(_line(key_of("model", part.family, part.index), part) for part in model.parts)
    return manifest


class StateFile:
    def __init__(self, file: BinaryIO, name: str) -> None:
        self._name = name
        self._values = self._read(file)
        magic, manifest = next(self._values, (None, b""))
        if magic != _MAGIC:
            raise DriftlineError(f"{name} is not a state file from `state export` or `detect --save-state`")
        self.manifest: Manifest = stored.decode(manifest, Manifest)
        self.models: dict[str, list[ModelPart]] = {}  # by family; whole once `changes` has ended

    def changes(self, rename: Callable[[str], str]) -> Iterator[tuple[str, Change]]:
        """Each stream's name with a changelog record for it. `rename` gives each family and topic its new name."""
        for key, value in self._values:
            match msgspec.json.decode(key):
                case ["stream", family, name]:
                    saved = stored.decode(value, SavedStream)
                    saved.profile = replace(saved.profile, family=rename(family), topic=rename(saved.profile.topic))
                    yield name, (key_of("stream", rename(family), name), stored.encode(saved))
                case ["incident", family, name, _]:
                    report = replace(stored.decode(value, Report), family=rename(family))
                    yield name, (key_of("incident", *report.key), stored.encode(report))
                case ["model", family, _]:
                    self.models.setdefault(rename(family), []).append(stored.decode(value, ModelPart))

    def _read(self, file: BinaryIO) -> Iterator[tuple]:
        try:
            with gzip.GzipFile(fileobj=file) as packed:
                yield from ((key, value) for key, value in msgpack.Unpacker(packed))
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, TypeError) as error:
            raise DriftlineError(f"{self._name} is not a whole state file: {error}") from error


def _line(key: bytes, value: object) -> bytes:
    return msgpack.packb([key, stored.encode(value)])
