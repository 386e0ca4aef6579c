"""GHSOGs: `train`, `classify`, `rebuild` and `models`."""

import dataclasses
import logging
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftline.cli import online, options, values
from driftline.cli.files import Source, check_distinct, check_fit, load_model, source_names
from driftline.cli.terminal import announce_compiling, counted, moment, plain, say
from driftline.errors import DriftlineError
from driftline.settings import Connection, Reading, Training

if TYPE_CHECKING:
    from driftline_models.ghsog import Trait

log = logging.getLogger(__name__)
_family = options.option(
    "--family", metavar="NAME", help="The measurement, or else the input topic. Needed only if there are several."
)


@click.command()
@click.argument("file", type=options.PATH)
@options.option("--output", required=True, type=options.PATH, metavar="MODEL", help="Where to write the model.")
@options.together(options.label, options.training, options.reading, options.config)
def train(file: Path, output: Path, **given: Any) -> int:
    """Train a GHSOG on a file."""
    from driftline.memory import tune_for_batches
    from driftline.records.files import read_file
    from driftline.records.tables import to_examples
    from driftline.scoring.derived import derive
    from driftline_models import ghsog

    check_distinct(file, output)
    announce_compiling()
    tune_for_batches()
    source, reading = Source(file), options.build(Reading, given)
    table, labels, streams = to_examples(derive(chunk.batch for chunk in source.watch(read_file(file, reading))))
    training = dataclasses.asdict(options.build(Training, given))
    try:
        model = ghsog.train(table, labels, streams=streams if len(set(streams)) > 1 else None, **training)
    except ValueError as error:
        raise DriftlineError(f"{file}: {error}") from error
    output.write_bytes(model.to_bytes())
    modes = sum(map(model.tree.is_leaf, range(len(model.ids))))
    say(f"Found {counted(modes, 'mode')} in {counted(len(labels), 'record')}; see `driftline models show {output}`.")
    return source.exit_status()


@click.command()
@click.argument("file", type=options.PATH)
@options.option("--model", "model_path", required=True, type=options.PATH, help="From `driftline train`.")
@options.together(options.reading, options.config)
def classify(file: Path, model_path: Path, **given: Any) -> int:
    """Print each record's mode: its path, its label, and whether it is novel."""
    import msgspec
    import numpy as np

    from driftline.memory import tune_for_batches
    from driftline.records.files import read_file
    from driftline.records.tables import to_table
    from driftline.scoring.derived import derive

    announce_compiling()
    tune_for_batches()
    model, source, is_checked = load_model(model_path), Source(file), False
    answers = ({"path": model.path(node), "label": model.label(node)} for node in range(len(model.ids)))
    lines = [[msgspec.json.encode(answer | {"novel": novel}) + b"\n" for novel in (False, True)] for answer in answers]
    choices = np.array(lines, object)
    chunks = read_file(file, options.build(Reading, given), known=source_names(model.fields))
    for batch in derive(chunk.batch for chunk in source.watch(chunks)):
        if batch.fields and not is_checked:
            check_fit(model, batch.fields, file)
            is_checked = True
        placement = model.classify(to_table(batch, model.fields))
        sys.stdout.buffer.write(b"".join(choices[placement.node, placement.novel.astype(int)].tolist()))
    return source.exit_status()


@click.command()
@options.option("--every", type=values.Duration(), help="Go on rebuilding at this interval. Otherwise once.")
@options.together(options.training, options.connection, options.config)
def rebuild(every: float | None, **given: Any) -> None:
    """Train each family's GHSOG on its history, and switch the workers to it if it is no worse."""
    from driftline.rebuild.run import rebuild as rebuild_once

    announce_compiling()
    connection, training = options.build(Connection, given), options.build(Training, given)
    started = time.monotonic()
    if every:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    online.run(rebuild_once(connection, training))
    while every:
        time.sleep(every - (time.monotonic() - started) % every)
        try:
            online.run(rebuild_once(connection, training))
        except DriftlineError as error:
            log.error("this rebuild failed, and the next will come as planned: %s", error)


@click.group()
def models() -> None:
    """List, show, publish and roll back GHSOGs."""


@models.command("list")
@options.together(options.connection, options.config)
def list_models(**given: Any) -> None:
    """List each family's versions."""
    from driftline.rebuild.manage import load_shelf

    catalogs = online.run(load_shelf(options.build(Connection, given))).catalogs
    if not catalogs:
        say("No models yet: `driftline rebuild` or `driftline models publish` makes one.")
    for family, catalog in sorted(catalogs.items()):
        for version in catalog.versions:
            use = "in use" if version.number == catalog.in_use else ""
            facts = f"{moment(version.created)}  {counted(version.modes, 'mode')}, {version.source}"
            click.echo(plain(f"{family}  version {version.number:<3} {use:6}  {facts}"))


@models.command()
@click.argument("model", type=options.PATH, required=False)
@click.option("--version", type=click.IntRange(1), metavar="N", help="Otherwise the one in use.")
@options.together(_family, options.connection, options.config)
def show(model: Path | None, version: int | None, family: str | None, **given: Any) -> None:
    """Print the hierarchy of a model file, or of the model that the workers use."""
    if model:
        shown = load_model(model)
    else:
        from driftline.rebuild.manage import load_model_in_use

        shown = online.run(load_model_in_use(options.build(Connection, given), family, version))
    for node in shown.describe():
        name = f"{'  ' * (node.depth - 1)}{node.id}{f' {node.label}' if node.label else ''}"
        click.echo(plain(f"{name:24} {node.share:6.1%}  {', '.join(map(_describe_trait, node.features))}").rstrip())


def _describe_trait(trait: "Trait") -> str:
    if isinstance(trait.value, str):
        return f"{trait.name} {trait.value!r}"
    return f"{trait.name} {trait.value:.4g} (against {trait.parent_value:.4g})"


@models.command()
@click.argument("model", type=options.PATH)
@options.together(_family, options.connection, options.config)
def publish(model: Path, family: str | None, **given: Any) -> None:
    """Switch the workers to a model that was trained on a file."""
    from driftline.rebuild.manage import publish_model

    source = f"published from {model.name}"
    family, version = online.run(publish_model(options.build(Connection, given), family, load_model(model), source))
    say(f"{family}: version {version} is in use.")


@models.command()
@click.argument("version", type=click.IntRange(1), required=False)
@options.together(_family, options.connection, options.config)
def rollback(version: int | None, family: str | None, **given: Any) -> None:
    """Switch the workers back to the previous model, or to VERSION."""
    from driftline.rebuild.manage import roll_back

    family, version = online.run(roll_back(options.build(Connection, given), family, version))
    say(f"{family}: version {version} is in use.")
