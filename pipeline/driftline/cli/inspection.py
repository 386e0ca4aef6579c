"""Looking at input: `inspect` and `dead-letters`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftline.cli import online, options, values
from driftline.cli.terminal import announce_compiling, counted, moment, plain, say
from driftline.errors import DriftlineError
from driftline.settings import Connection, Reading

if TYPE_CHECKING:
    from driftline.records.account import Account
    from driftline.records.batch import Batch

SAMPLE_RECORDS = 50_000
SAMPLE_CELLS = 5_000_000

# Records, and where and why others could not be used.
Sample = Iterator[tuple["Batch", list[tuple[str, str]]]]


@click.command()
@click.argument("file", type=options.PATH, required=False)
@options.option("--input", "topics", multiple=True, type=values.TopicName(), help="A topic, in place of FILE.")
@click.option("--settings", "only_settings", is_flag=True, help="Print only the settings file.")
@options.together(options.broker, options.reading, options.label, options.config)
def inspect(file: Path | None, topics: tuple[str, ...], only_settings: bool, **given: Any) -> None:
    """Show what would be done with each field, and why.

    Reads the start of FILE or the end of a topic. It also shows the streams, and settings to start from.
    """
    from driftline.cli import findings
    from driftline.records.account import Account
    from driftline.records.batch import concatenate
    from driftline.scoring.derived import verdicts

    if file is None and not topics:
        raise click.UsageError("give a FILE, or a topic with --input")
    announce_compiling()
    reading, account = options.build(Reading, given), Account()
    connection = options.build(Connection, given)
    batches: list[Batch] = []
    refusals: list[tuple[str, str]] = []
    for batch, refused in (
        _from_file(file, reading, account) if file else _from_topics(connection, topics, reading, account)
    ):
        batches.append(batch)
        refusals += refused
        n_records, n_cells = sum(each.size for each in batches), sum(len(each.value) for each in batches)
        if n_records + len(refusals) >= SAMPLE_RECORDS or n_cells >= SAMPLE_CELLS:
            break
    if not any(batch.size for batch in batches):
        why = (
            f"; {': '.join(refusals[0])}"
            if refusals
            else " that --include and --exclude choose" * bool(account.not_chosen)
        )
        raise DriftlineError(f"{file or ', '.join(topics)} has no usable records{why}")
    sample = concatenate(batches)
    notes = account.notes(verdicts(sample))
    lines = findings.settings_file(reading, () if file else topics, account, notes)
    if not only_settings:
        lines = [*findings.report(sample, account, notes, refusals), "Settings to start from, for --config:", *lines]
    click.echo("\n".join(map(plain, lines)))


def _from_file(file: Path, reading: Reading, account: "Account") -> Sample:
    from driftline.records.files import read_file

    for chunk in read_file(file, reading, account):
        yield chunk.batch, [(f"line {line}", reason) for line, reason in chunk.bad_rows]


def _from_topics(connection: Connection, topics: tuple[str, ...], reading: Reading, account: "Account") -> Sample:
    from driftline.kafka.sample import latest_messages
    from driftline.records.messages import Decoder

    decoder = Decoder(reading, account)
    for topic in topics:
        for messages in online.run(latest_messages(connection, topic, SAMPLE_RECORDS // len(topics))):
            batch, rejects = decoder.decode(messages)
            where = f"{topic}, partition {messages.origin.partition}, offset"
            yield batch, [(f"{where} {messages.offsets[position]}", reason) for position, reason in rejects]


@click.command()
@click.option("--resend", is_flag=True, help="Send them back to the topics that they came from, each once.")
@click.option("--reason", default="", metavar="TEXT", help="Only those whose reason holds this text.")
@click.option("--json", "as_json", is_flag=True, help="Print each group as a line of JSON.")
@options.together(options.connection, options.config)
def dead_letters(resend: bool, reason: str, as_json: bool, **given: Any) -> None:
    """Group the messages that could not be used by reason, or send them in again."""
    import msgspec

    from driftline.kafka import resend as letters

    connection = options.build(Connection, given)
    if resend:
        n_sent, n_not_kept = online.run(letters.resend(connection, reason))
        say(f"Sent {counted(n_sent, 'message')} back in.")
        if n_not_kept:
            say(f"Not sent: {counted(n_not_kept, 'message')} too large for the dead letters to hold.")
        return
    groups = online.run(letters.group_letters(connection, reason))
    for group in groups:
        if as_json:
            click.echo(msgspec.json.encode(group))
            continue
        click.echo(f"{group.count:>9,}  {plain(group.cause)}")
        click.echo(f"{'':9}  from {moment(group.first)} to {moment(group.last)} UTC")
        where = f"{group.topic}, partition {group.partition}, offset {group.offset}"
        click.echo(plain(f"{'':9}  the last is {where}" + f": {group.reason}" * (group.reason != group.cause)))
    say("Once a cause is fixed, --resend sends them back in." if groups else "No dead letters are waiting.")
