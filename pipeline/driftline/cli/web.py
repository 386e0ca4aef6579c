"""The web page: `web`."""

from typing import Any

import click

from driftline.cli import online, options
from driftline.cli.terminal import say
from driftline.settings import Connection

DEFAULT_PORT = 8470


class _Port(click.IntRange):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        # Kubernetes sets DRIFTLINE_PORT to such an address in every pod, if a Service is named driftline.
        return super().convert(DEFAULT_PORT if str(value).startswith("tcp://") else value, param, ctx)


@click.command()
@options.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="To listen on. Beyond loopback, it needs a token."
)
@options.option("--port", type=_Port(0, 65535), default=DEFAULT_PORT, metavar="N", help="0 takes any that is free.")
@options.option(
    "--token-file",
    "token",
    type=options.PATH,
    callback=options.secret("DRIFTLINE_TOKEN"),
    help="Holds the token that visitors must give. Otherwise DRIFTLINE_TOKEN does.",
)
@options.together(options.connection, options.config)
def web(host: str, port: int, token: str | None, **given: Any) -> None:
    """Serve the page that shows incidents, streams and the fleet."""
    from driftline.web.server import serve

    connection = options.build(Connection, given)
    online.run(serve(connection, host, port, token, lambda address: say(f"The page is at {address}")))
