"""Paging people: `notify`."""

from contextlib import nullcontext
from typing import Any

import click

from driftline.cli import online, options, values
from driftline.settings import Connection


def _token(receiver: str) -> options.Decorator:
    variable = f"DRIFTLINE_{receiver.upper()}_TOKEN"
    return options.option(
        f"--{receiver}-token-file",
        f"{receiver}_token",
        type=options.PATH,
        callback=options.secret(variable),
        help=f"Holds a bearer token for it. Otherwise {variable} may.",
    )


@click.command()
@options.option(
    "--alertmanager", multiple=True, type=values.Text(), metavar="URL", help="Repeat it for each peer of a cluster."
)
@_token("alertmanager")
@options.option("--webhook", metavar="URL", help="Gets a POST when an alert fires, and when it is resolved.")
@_token("webhook")
@options.option("--web-url", metavar="URL", help="Where people reach `driftline web`, for links.")
@options.option(
    "--pages-per-week", type=values.Positive(), default=5.0, help="How many false pages the whole fleet may cause."
)
@options.option("--health-port", type=click.IntRange(1, 65535), metavar="N", help="Serve /healthz and /readyz.")
@options.option("--health-host", default="127.0.0.1", metavar="ADDRESS", help="Where to serve them.")
@options.together(options.connection, options.config)
def notify(alertmanager: tuple[str, ...], webhook: str | None, web_url: str | None, **given: Any) -> None:
    """Send incidents to Alertmanager or a webhook.

    The strongest and longest page, those that begin together are one page, and the rest have severity=info.
    """
    if not (alertmanager or webhook):
        raise click.UsageError("give --alertmanager URL or --webhook URL")
    from driftline.kafka.health import Health, serving
    from driftline.notify.receivers import Alertmanager, Receiver, Webhook, parse_url
    from driftline.notify.run import run_notify
    from driftline.notify.wording import Wording

    connection = options.build(Connection, given)
    wording = Wording(connection.name, web_url and str(parse_url("--web-url", web_url)))
    receivers: list[Receiver] = []
    if alertmanager:
        receivers.append(Alertmanager(alertmanager, given["alertmanager_token"], wording))
    if webhook:
        receivers.append(Webhook([webhook], given["webhook_token"], wording))
    health = Health()
    with serving(health, given["health_host"], given["health_port"]) if given["health_port"] else nullcontext():
        online.run(run_notify(connection, receivers, given["pages_per_week"], health))
