"""What the page's scripts ask for. Whatever writes to Kafka is a POST."""

import asyncio
import time
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web
from aiokafka.errors import KafkaError
from msgspec import Meta

from driftline.errors import DriftlineError
from driftline.kafka.control import send_feedback, send_mute
from driftline.scoring.entries import Mute
from driftline.web import documents
from driftline.web.board import Query
from driftline.web.feed import Feed
from driftline.web.fleet import Fleet
from driftline.web.guard import Handler

PATIENCE_S = 30.0
MOST_ROWS = 2000

Body = TypeVar("Body")
Name = Annotated[str, Meta(max_length=200)]


class StreamBody(msgspec.Struct, forbid_unknown_fields=True):
    stream: str
    family: str = ""


class FeedbackBody(msgspec.Struct, forbid_unknown_fields=True):
    incident: str
    real: bool
    name: Name = ""


class MuteBody(msgspec.Struct, forbid_unknown_fields=True):
    tags: Annotated[dict[str, str], Meta(min_length=1)]
    seconds: Annotated[float, Meta(ge=0, le=366 * 86400)]  # 0 lifts the mute


class NameBody(msgspec.Struct, forbid_unknown_fields=True):
    family: str
    node: int
    name: Name


class Api:
    def __init__(self, feed: Feed) -> None:
        self._feed, self._fleet = feed, Fleet(feed)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self.status),
            web.get("/api/incidents", self.incidents),
            web.get("/api/incident", self.incident),
            web.get("/api/fleet", self.fleet),
            web.post("/api/stream", self.stream),
            web.post("/api/feedback", self.feedback),
            web.post("/api/mute", self.mute),
            web.post("/api/name", self.name),
        ]

    async def status(self, _: web.Request) -> web.Response:
        return _json({"name": self._feed.connection.name, "status": self._feed.status})

    async def incidents(self, request: web.Request) -> web.Response:
        query = msgspec.convert(dict(request.query), Query, strict=False)
        if not 0 < query.limit <= MOST_ROWS:
            raise web.HTTPBadRequest(text=f"limit is {query.limit}; it runs from 1 to {MOST_ROWS}")
        return _json(self._feed.board.search(query) | {"dropped": self._feed.board.dropped})

    async def incident(self, request: web.Request) -> web.Response:
        incident = request.query.get("id", "")
        found = await self._feed.incident(incident)
        if found is None or incident not in self._feed.board.rows:
            raise self._unknown(incident)
        return _json(documents.incident(self._feed.board, *found))

    async def fleet(self, _: web.Request) -> web.Response:
        return _json(await self._fleet.hierarchies())

    async def stream(self, request: web.Request) -> web.Response:
        body = await _body(request, StreamBody)
        view = await self._feed.stream(body.family, body.stream)
        if view.family is None:
            raise web.HTTPNotFound(text=f"no stream is named {body.stream!r}")
        return _json(documents.stream(view))

    async def feedback(self, request: web.Request) -> web.Response:
        body = await _body(request, FeedbackBody)
        found = await self._feed.incident(body.incident)
        if found is None:
            raise self._unknown(body.incident)
        await send_feedback(self._feed.connection, self._feed.topics, found[0], body.real, body.name.strip() or None)
        self._feed.board.judge(body.incident, "real" if body.real else "expected")
        return _json({})

    async def mute(self, request: web.Request) -> web.Response:
        body, now = await _body(request, MuteBody), time.time()
        await send_mute(self._feed.connection, Mute(body.tags, now, now + body.seconds))
        return _json({"until": now + body.seconds})

    async def name(self, request: web.Request) -> web.Response:
        body = await _body(request, NameBody)
        return _json({"version": await self._fleet.name(body.family, body.node, body.name.strip())})

    def _unknown(self, incident: str) -> web.HTTPException:
        if self._feed.status != "live":
            return web.HTTPServiceUnavailable(text="not all incidents have been read yet")
        return web.HTTPNotFound(text=f"there is no incident {incident!r}; it may be too old")


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A failure is one line of plain text, which the page shows."""
    try:
        async with asyncio.timeout(PATIENCE_S):
            return await handler(request)
    except DriftlineError as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from error
    except KafkaError as error:
        raise web.HTTPServiceUnavailable(text=f"Kafka failed a request: {error}") from error
    except TimeoutError as error:
        raise web.HTTPServiceUnavailable(text="Kafka does not answer") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def _body(request: web.Request, kind: type[Body]) -> Body:
    return msgspec.json.decode(await request.read(), type=kind)


def _json(document: Any) -> web.Response:
    return web.Response(body=documents.to_json(document), content_type="application/json")
