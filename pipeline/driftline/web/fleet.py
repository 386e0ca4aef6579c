"""Each family's GHSOG, and naming its nodes."""

import asyncio
import dataclasses

from driftline.errors import DriftlineError
from driftline.kafka.internals.reader import LATEST, Reader
from driftline.kafka.shelf import Shelf, changing_models
from driftline.web import documents
from driftline.web.feed import Feed
from driftline_models.ghsog import Model


class Fleet:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._lock = asyncio.Lock()
        self._read_up_to: object = None
        self._hierarchies: list[documents.Document] = []

    async def hierarchies(self) -> list[documents.Document]:
        client, topics = self._feed.client, self._feed.topics
        async with self._lock:
            end = await Reader(client).offsets([topics.partition("models")], LATEST)
            if end != self._read_up_to:
                self._hierarchies = await asyncio.to_thread(_describe, await Shelf(topics).load(client))
                self._read_up_to = end
            return self._hierarchies

    async def name(self, family: str, node_id: int, name: str) -> int:
        """Publish the model in use with this name on the node. Returns the new version."""
        async with self._lock, changing_models(self._feed.connection, self._feed.topics) as (shelf, writer):
            version = shelf.in_use(family)
            if version is None:
                raise DriftlineError(f"the family {family} has no model")
            model = named(shelf.model(family, version), node_id, name)
            return await shelf.publish(writer, family, model, f"version {version} with node {node_id} renamed")


def named(model: Model, node_id: int, name: str) -> Model:
    """Records carry the label of their leaf, so the name passes to the nodes below that have none of their own."""
    if node_id not in model.ids[1:]:
        raise DriftlineError(f"the model in use has no node {node_id}; a rebuild may have replaced it")
    old = model.labels[model.ids.index(node_id, 1)]
    labels, renamed = list(model.labels), set()
    for node in model.describe():  # parents come first
        if node.id == node_id or (model.path(node.node)[:-1] in renamed and node.label in (None, old)):
            labels[node.node] = name or None
            renamed.add(model.path(node.node))
    return dataclasses.replace(model, labels=tuple(labels))


def _describe(shelf: Shelf) -> list[documents.Document]:
    versions = sorted((family, catalog.in_use) for family, catalog in shelf.catalogs.items())
    return [documents.hierarchy(family, version, shelf.model(family, version)) for family, version in versions]
