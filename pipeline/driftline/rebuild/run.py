"""One rebuild of every family."""

import asyncio
import logging
from dataclasses import asdict, replace

from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.reader import Reader
from driftline.kafka.shelf import Overtaken, Shelf, changing_models
from driftline.kafka.topics import Topics, find_topics
from driftline.rebuild.sampling import Examples, Selection
from driftline.settings import Connection, Training
from driftline_models.ghsog import Model, no_worse, train

LEAST_RECORDS = 40

log = logging.getLogger(__name__)


async def rebuild(connection: Connection, training: Training) -> None:
    selection = Selection()
    async with connect(connection) as client:
        topics = await find_topics(client, connection)
        shelf = await Shelf(topics).load(client)
        async for fetched in Reader(client).read_all(topics.all_partitions("history")):
            for record in fetched.records:
                selection.add(record.key, record.value)
    if not selection.families():
        log.info("%s is empty so far: there is nothing to train on", topics.name("history"))
    for family in selection.families():
        examples, held_out = selection.split(family)
        model, outcome = await asyncio.to_thread(_candidate, shelf, family, examples, held_out, training)
        if model:
            source = f"rebuilt from {len(examples.labels):,} records"
            outcome = f"{await _promote(connection, topics, shelf, family, model, source)}{outcome}"
        log.info("%s: %s", family, outcome)


def _candidate(
    shelf: Shelf, family: str, examples: Examples, held_out: Examples, training: Training
) -> tuple[Model | None, str]:
    """The model to promote, if any, and why."""
    if len(examples.labels) < LEAST_RECORDS or not held_out.labels:
        return None, f"only {len(examples.labels)} records to train on so far; {LEAST_RECORDS} are needed"
    current, version = None, shelf.in_use(family)
    if version:
        current = replace(shelf.model(family, version), next_id=shelf.catalogs[family].next_node_id)
    try:
        model = train(examples.table, examples.labels, streams=examples.streams, previous=current, **asdict(training))
    except ValueError as error:
        return None, f"cannot be trained: {error}"
    if current is None:
        return model, ""
    verdict = no_worse(model, current, held_out.table, held_out.labels)
    figures = f"held-out {verdict.measure} {verdict.candidate:.3g} against {verdict.current:.3g}"
    return (model, f"; {figures}") if verdict.promote else (None, f"version {version} stays in use; {figures}")


async def _promote(
    connection: Connection, topics: Topics, before: Shelf, family: str, model: Model, source: str
) -> str:
    try:
        async with changing_models(connection, topics) as (shelf, writer):
            if shelf.catalogs.get(family) == before.catalogs.get(family):
                return f"version {await shelf.publish(writer, family, model, source)} is in use, {source}"
    except Overtaken:
        pass
    return "another command changed the models meanwhile, and its model stays"
