"""The `models` topic: each family's recent GHSOGs, and which one is in use."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from aiokafka import errors
from aiokafka.client import AIOKafkaClient

from driftline.errors import DriftlineError
from driftline.kafka.internals.reader import Reader
from driftline.kafka.internals.writer import Parcel, Writer, open_writer
from driftline.kafka.topics import Topics
from driftline.scoring import stored
from driftline.scoring.checkpoint import Change, key_of
from driftline.scoring.entries import ModelPart
from driftline.scoring.fleet import model_parts
from driftline.settings import Connection
from driftline_models.ghsog import Model

VERSIONS_KEPT = 10
SWITCH_TIMEOUT_MS = 20_000  # scoring waits so long for a switch whose writer has died


class Version(msgspec.Struct):
    number: int
    created: float
    source: str
    modes: int
    replaced: int | None  # the version that was in use before it


class Catalog(msgspec.Struct):
    in_use: int
    versions: list[Version]  # oldest first
    next_node_id: int  # over all versions, so that no id comes to mean another mode


class Shelf:
    def __init__(self, topics: Topics) -> None:
        self.catalogs: dict[str, Catalog] = {}  # by family
        self._topics = topics
        self._parts: dict[bytes, ModelPart] = {}

    async def load(self, client: AIOKafkaClient) -> "Shelf":
        async for fetched in Reader(client).read_all([self._topics.partition("models")]):
            for record in fetched.records:
                kind, family, *_ = msgspec.json.decode(record.key)
                if kind == "catalog":
                    self.catalogs[family] = stored.decode(record.value, Catalog)
                elif record.value is None:
                    self._parts.pop(record.key, None)
                else:
                    self._parts[record.key] = stored.decode(record.value, ModelPart)
        return self

    def in_use(self, family: str) -> int | None:
        return self.catalogs[family].in_use if family in self.catalogs else None

    def model(self, family: str, version: int) -> Model:
        return Model.from_bytes(b"".join(part.data for part in self._parts_of(family, version).values()))

    async def publish(self, writer: Writer, family: str, model: Model, source: str) -> int:
        """Keep a new version and switch to it. Returns its number."""
        old = self.catalogs.get(family, Catalog(0, [], 0))
        number = old.versions[-1].number + 1 if old.versions else 1
        modes = sum(node.is_leaf for node in model.describe())
        versions = [*old.versions, Version(number, time.time(), source, modes, self.in_use(family))]
        kept = [v for v in versions if v.number > number - VERSIONS_KEPT or v.number == old.in_use]
        dropped = [key for v in versions if v not in kept for key in self._parts_of(family, v.number)]
        parts = {
            key_of("part", family, number, p.index): p
            for p in model_parts(family, number, model.to_bytes(), time.time())
        }
        self._parts |= parts
        changes = [
            *((key, stored.encode(part)) for key, part in parts.items()),
            *((key, None) for key in dropped),
        ]
        await self._switch(writer, family, Catalog(number, kept, max(old.next_node_id, model.next_id)), changes)
        return number

    async def roll_back(self, writer: Writer, family: str, version: int | None) -> int:
        """Switch to `version`, or else to the one that the version in use replaced."""
        catalog = self.catalogs[family]
        version = version or next(v.replaced for v in catalog.versions if v.number == catalog.in_use)
        if version is None:
            raise DriftlineError(f"the family {family} had no model before version {catalog.in_use}")
        await self._switch(writer, family, msgspec.structs.replace(catalog, in_use=version), [])
        return version

    async def _switch(self, writer: Writer, family: str, catalog: Catalog, changes: list[Change]) -> None:
        """The model itself goes into every partition of `features`, so that a replay needs nothing else."""
        entries = [stored.encode(part) for part in self._parts_of(family, catalog.in_use).values()]
        keys, values = zip(*changes, (key_of("catalog", family), stored.encode(catalog)), strict=True)
        switches = [Parcel(tp, [None] * len(entries), entries) for tp in self._topics.all_partitions("features")]
        async with writer.transaction():
            await writer.send([Parcel(self._topics.partition("models"), keys, values), *switches])
        self.catalogs[family] = catalog

    def _parts_of(self, family: str, version: int) -> dict[bytes, ModelPart]:
        parts = {key: part for key, part in self._parts.items() if (part.family, part.version) == (family, version)}
        if not parts:
            raise DriftlineError(f"the family {family} has no version {version}; see `driftline models list`")
        return parts


@asynccontextmanager
async def changing_models(connection: Connection, topics: Topics) -> AsyncIterator[tuple[Shelf, Writer]]:
    """The shelf as it stands, and the only writer that can change it: whoever opens one later wins."""
    try:
        async with open_writer(connection, topics.name("models"), SWITCH_TIMEOUT_MS) as writer:
            yield await Shelf(topics).load(writer.client), writer
    except (errors.ProducerFenced, errors.InvalidTxnState) as error:
        raise Overtaken("another command is changing the models; this one changed nothing") from error


class Overtaken(DriftlineError):
    pass
