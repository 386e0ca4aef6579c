"""Looking at models and switching them by hand."""

from collections.abc import Collection

from driftline.errors import DriftlineError
from driftline.kafka.internals import cluster
from driftline.kafka.shelf import Shelf, changing_models
from driftline.kafka.topics import find_topics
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
        read = {tp.topic for tp in await cluster.committed(client, connection.name)} - {topics.name("features")}
    family = family or _choose(None, read, "have been read")
    async with changing_models(connection, topics) as (shelf, writer):
        return family, await shelf.publish(writer, family, model, source)


async def roll_back(connection: Connection, family: str | None, version: int | None) -> tuple[str, int]:
    async with cluster.connect(connection) as client:
        topics = await find_topics(client, connection)
    async with changing_models(connection, topics) as (shelf, writer):
        family = _choose(family, shelf.catalogs, "have a model")
        return family, await shelf.roll_back(writer, family, version)


def _choose(family: str | None, known: Collection[str], which: str) -> str:
    if family is None and len(known) == 1:
        return next(iter(known))
    if family is None or family not in known:
        raise DriftlineError(f"name a family with --family; those that {which}: {', '.join(sorted(known)) or 'none'}")
    return family
