"""The process behind `driftline web`."""

import asyncio
import signal
from collections.abc import Callable

from aiohttp import web

from driftline.errors import DriftlineError
from driftline.kafka.internals.cluster import connect
from driftline.settings import Connection
from driftline.web import guard
from driftline.web.api import Api, explain_errors
from driftline.web.assets import STATIC
from driftline.web.feed import Feed

REQUEST_BYTES = 64 << 10


def make_app(feed: Feed, token: str | None) -> web.Application:
    async def page(_: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    app = web.Application(client_max_size=REQUEST_BYTES)
    guard.protect(app, token)
    app.middlewares.append(explain_errors)
    app.add_routes([web.get("/", page), web.get("/healthz", health), web.static("/static", STATIC)])
    app.add_routes(Api(feed).routes())
    return app


async def serve(
    connection: Connection, host: str, port: int, token: str | None, announce: Callable[[str], None]
) -> None:
    """Until SIGINT or SIGTERM. `announce` is given the page's address."""
    guard.check_exposure(host, token)
    async with connect(connection) as asking, connect(connection) as following:
        feed = Feed(connection, asking)
        runner = web.AppRunner(make_app(feed, token), access_log=None, shutdown_timeout=2)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise DriftlineError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
            follower = asyncio.create_task(feed.follow(following))
            for number in signal.SIGINT, signal.SIGTERM:
                asyncio.get_running_loop().add_signal_handler(number, follower.cancel)
            announce(f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/")
            await asyncio.wait([follower])
            if not follower.cancelled():
                follower.result()
        finally:
            await runner.cleanup()
