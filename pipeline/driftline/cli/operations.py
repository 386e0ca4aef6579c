"""Looking after a deployment: `topics` and `state`."""

from pathlib import Path
from typing import Any

import click

from driftline.cli import online, options, values
from driftline.cli.files import replacing
from driftline.cli.terminal import announce_compiling, counted, say
from driftline.settings import Connection, Detection

partitions = options.option(
    "--partitions",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Of the topics that it creates, 12 by default: the most workers that can share the scoring.",
)


@click.command()
@options.option("--input", multiple=True, type=values.TopicName(), help="What the workers read. Repeatable.")
@options.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@options.together(partitions, options.connection, options.config)
def topics(as_json: bool, **given: Any) -> None:
    """Print the topics, their settings and the ACLs that a deployment needs."""
    import json

    from driftline.kafka.topics import needs

    needed = needs(options.build(Connection, given), given["input"] or ["INPUT"], given["partitions"])
    if as_json:
        click.echo(json.dumps(needed, indent=2))
        return
    click.echo("Topics (with the broker's default replication)")
    for topic in needed["topics"]:
        settings = " ".join(f"{name}={value}" for name, value in topic["settings"].items())
        click.echo(f"  {topic['name']}  partitions={topic['partitions']} {settings}")
    click.echo("ACLs (to have driftline create its topics, also allow Create on their prefix)")
    for acl in needed["acls"]:
        click.echo(f"  {acl['resource']} {acl['name']} ({acl['pattern']}): {', '.join(acl['operations'])}")
    click.echo("`replay` and `dead-letters --resend` also need Write on the input.")


@click.group()
def state() -> None:
    """Move what was learned: back it up, change the partition count, or go from a file to Kafka."""


@state.command()
@click.argument("file", type=options.PATH)
@options.together(options.connection, options.timezone, options.detection, options.config)
def export(file: Path, **given: Any) -> None:
    """Write a deployment's state to FILE. Give it the workers' settings; they may be running."""
    from driftline.kafka.backup import export_state

    announce_compiling()
    with replacing(file) as output:
        manifest = online.run(export_state(options.build(Connection, given), options.build(Detection, given), output))
    say(f"Exported {counted(manifest.streams, 'stream')} to {file}.")


@state.command("import")
@click.argument("file", type=options.PATH)
@options.option("--input", "topic", type=values.TopicName(), help="The topic that goes on from a file's state.")
@options.together(partitions, options.connection, options.config)
def import_(file: Path, topic: str | None, partitions: int | None, **given: Any) -> None:
    """Start a new deployment from FILE, before its first worker."""
    from driftline.kafka.backup import import_state
    from driftline.scoring.transfer import StateFile

    with file.open("rb") as opened:
        source = StateFile(opened, str(file))
        online.run(import_state(options.build(Connection, given), source, topic, partitions))
    say(f"Imported {counted(source.manifest.streams, 'stream')}.")
