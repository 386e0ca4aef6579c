"""Living with incidents: `tail`, `feedback` and `mute`."""

import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

from driftline.cli import online, options, values
from driftline.cli.terminal import moment, plain, say
from driftline.errors import DriftlineError
from driftline.settings import Connection

if TYPE_CHECKING:
    from driftline.scoring.events import Event


@click.command()
@options.lookback("1d", "How far back to begin.")
@options.option("--follow/--no-follow", default=True, help="Wait for more, or end with the last event so far.")
@options.together(options.timezone, options.connection, options.config)
def tail(lookback: float, follow: bool, timezone: str, **given: Any) -> None:
    """Show incidents as they open and close."""
    from driftline.kafka.reports import watch_events

    async def show() -> None:
        async for event in watch_events(options.build(Connection, given), lookback, follow):
            click.echo(describe(event, ZoneInfo(timezone)))

    with suppress(KeyboardInterrupt):
        online.run(show())


def describe(event: "Event", zone: Any) -> str:
    from driftline.scoring.explain import duration

    if isinstance(event.opened_at, float):
        peak = f", peak score {event.peak_score:.1f}" if isinstance(event.peak_score, float) else ""
        colour, detail = "green", f"{event.reason} after {duration(event.time - event.opened_at)}{peak}"
    else:
        colour, detail = "red", event.summary + ("" if event.score is None else f" (score {event.score:.1f})")
    tags = "".join(f" {name}={value}" for name, value in event.tags.items() if value not in event.stream)
    return "  ".join(
        [
            moment(event.time, zone),
            click.style(event.state, fg=colour, bold=True),
            click.style(plain(event.stream), bold=True) + plain(tags),
            plain(detail),
            click.style(f"[{event.kind} {event.incident}]", dim=True),
        ]
    )


@click.command()
@click.argument("incident")
@click.argument("verdict", type=click.Choice(["expected", "real"]))
@click.option(
    "--name",
    "names",
    multiple=True,
    metavar="TEXT",
    help="What to call this fault when it recurs. A deployment's name chooses that deployment.",
)
@options.together(options.broker, options.config)
def feedback(incident: str, verdict: str, names: tuple[str, ...], **given: Any) -> None:
    """Say whether an incident was expected or real.

    After `expected`, that behaviour stops alerting on that stream. After `real`, it is never learned as normal.
    """
    from driftline.kafka.control import give_feedback, is_deployment

    configured = os.environ.get("DRIFTLINE_NAME") or click.get_current_context().meta.get("config", {}).get("name")
    connection, texts = options.build(Connection, given | {"name": configured}), []
    for name in names:
        if re.fullmatch(r"[\w.-]{1,200}", name, re.ASCII) and online.run(is_deployment(replace(connection, name=name))):
            connection = replace(connection, name=name)
        else:
            texts.append(name)
    if len(texts) > 1:
        raise DriftlineError(f"a fault takes one --name, and none of {texts} is a deployment on {connection.broker}")
    event = online.run(give_feedback(connection, incident, verdict == "real", texts[0] if texts else None))
    say(f"Marked as {verdict} on {event.stream}: {event.summary}")


@click.command()
@click.argument("tags", nargs=-1, type=values.Tag(), metavar="[TAG=VALUE]...")
@click.option("--all", "everything", is_flag=True, help="Mute every stream.")
@click.option("--for", "length", type=values.Duration(), default="1h", show_default=True, help="How long.")
@click.option("--start", type=values.Moment(), help="When, by the records' own time. Otherwise now.")
@click.option("--lift", is_flag=True, help="End the mute that has these tags.")
@options.together(options.connection, options.config)
def mute(
    tags: tuple[tuple[str, str], ...],
    everything: bool,
    length: float,
    start: float | None,
    lift: bool,
    **given: Any,
) -> None:
    """Mute the streams that have all of these tags, for a maintenance window.

    Their records open no incident and are not learned. The tag `stream` is the stream's name.
    """
    from driftline.kafka.control import send_mute
    from driftline.scoring.entries import Mute

    if bool(tags) == everything:
        raise click.UsageError("give tags such as host=web-7, or else --all")
    start = time.time() if start is None else start
    online.run(send_mute(options.build(Connection, given), Mute(dict(tags), start, start if lift else start + length)))
    chosen = " ".join(f"{name}={value}" for name, value in tags) or "every stream"
    window = f"from {moment(start)} to {moment(start + length)} UTC"
    say(f"Lifted the mute of {chosen}." if lift else f"Muted {chosen} {window}.")
