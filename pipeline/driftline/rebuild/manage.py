"""Looking at models and switching them by hand."""

from collections.abc import Collection
from contextlib import closing

import msgspec
from aiokafka.client import AIOKafkaClient

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.kafka.internals.reader import EARLIEST, Reader
from driftline.kafka.shelf import Shelf, changing_models
from driftline.kafka.topics import Topics, find_topics
from driftline.scoring.history import SampleKey
from driftline.settings import Connection
from driftline_models.ghsog import Model


async def load_shelf(connection: Connection) -> Shelf:
    async with cluster.connect(connection) as client:
        return await Shelf(await find_topics(client, connection)).load(client)


async def load_model_in_use(connection: Connection, family: str | None, version: int | None) -> Model:
    shelf = await load_shelf(connection)
    family = _choose(family, shelf.catalogs, "have a model")
    return shelf.model(family, version or shelf.catalogs[family].in_use)


async def publish_model(connection: Connection, family: str | None, model: Model, source: str) -> tuple[str, int]:
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
        family = family or _choose(None, await _families_seen(client, connection, topics), "have been seen")
    async with changing_models(connection, topics) as (shelf, writer):
        return family, await shelf.publish(writer, family, model, source)


async def roll_back(connection: Connection, family: str | None, version: int | None) -> tuple[str, int]:
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
    async with changing_models(connection, topics) as (shelf, writer):
        family = _choose(family, shelf.catalogs, "have a model")
        return family, await shelf.roll_back(writer, family, version)


async def _families_seen(client: AIOKafkaClient, connection: Connection, topics: Topics) -> set[str]:
    """Those at the start of `history`, which is enough to tell one from several; until it has any, the inputs."""
    with closing(Reader(client)) as reader:
        fetches = await reader.poll(await reader.offsets(topics.all_partitions("history"), EARLIEST), 0)
    keys = (msgspec.json.decode(record.key, type=SampleKey) for fetched in fetches for record in fetched.records)
    inputs = {tp.topic for tp in await cluster.committed(client, connection.name)} - {topics.name("features")}
    return {key.family for key in keys} or inputs


def _choose(family: str | None, known: Collection[str], which: str) -> str:
    if family is None and len(known) == 1:
        return next(iter(known))
    if family is None or family not in known:
        raise DriftlineError(f"name a family with --family; those that {which}: {', '.join(sorted(known)) or 'none'}")
    return family
