"""Scoring a file: `detect` and `evaluate`."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftline.cli import options
from driftline.cli.files import Source, check_distinct, check_fit, load_model, open_output, replacing, source_names
from driftline.cli.terminal import announce_compiling, counted, moment, plain, say
from driftline.errors import DriftlineError
from driftline.settings import Detection, Reading

if TYPE_CHECKING:
    from driftline.scoring.field_notes import FieldNotes
    from driftline.scoring.output import Output
    from driftline.scoring.state import State

INCIDENTS_SHOWN = 5
_model = options.option("--model", type=options.PATH, help="A GHSOG from `driftline train`.")


@click.command()
@click.argument("file", type=options.PATH)
@options.option("--output", type=options.PATH, help="Write the assignments here, not to standard output.")
@options.option("--events", type=options.PATH, help="Write the anomaly events here.")
@options.option("--report", type=options.PATH, help="Write a web page of the incidents and streams here.")
@options.option("--save-state", type=options.PATH, help="Write what was learned here, for `driftline state import`.")
@options.together(_model, options.reading, options.label, options.detection, options.config)
def detect(
    file: Path, output: Path | None, events: Path | None, report: Path | None, save_state: Path | None, **given: Any
) -> int:
    """Score a file: CSV, JSON Lines, Parquet or a producer's output.

    Prints one assignment for each record, in input order. FILE may be gzipped, or - for standard input.
    """
    import msgspec

    from driftline.scoring.transfer import write_state

    check_distinct(file, given["model"], output, events, report, save_state)
    started, source, summary = time.monotonic(), Source(file), _Summary()
    state, page = _new_state(given, views_enabled=bool(report)), None
    outputs = _score(file, source, state, given, summary.fields)
    first = next(outputs)  # so that a file that cannot be read leaves earlier outputs as they are
    with ExitStack() as files:
        assignments = files.enter_context(open_output(output))
        event_lines = files.enter_context(open_output(events or Path(os.devnull)))
        saved = save_state and files.enter_context(replacing(save_state))
        if report:
            from driftline.web.report import FileReport

            page = FileReport(title=file.name)
        for scored in chain([first], outputs):
            assignments.writelines(results.json_lines() for results in scored.assignments)
            event_lines.write(msgspec.json.Encoder().encode_lines([each.event for each in scored.reports]))
            summary.add(scored)
            if page:
                page.add(scored)
        if page and report:
            page.write(report, state)
        if saved:
            write_state(saved, [state], {})
    summary.say(len(state.streams.slots), time.monotonic() - started, given)
    return source.exit_status()


@click.command()
@click.argument("file", type=options.PATH)
@options.option("--truth", required=True, metavar="FIELD", help="0, false, no, normal or blank where all was well.")
@options.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@options.together(_model, options.reading, options.detection, options.config)
def evaluate(file: Path, truth: str, as_json: bool, **given: Any) -> int:
    """Measure settings on labelled history."""
    import msgspec

    from driftline.scoring.evaluation import Evaluation
    from driftline.scoring.field_notes import FieldNotes

    source, evaluation = Source(file), Evaluation()
    for scored in _score(file, source, _new_state(given), given | {"label": truth}, FieldNotes()):
        for results in scored.assignments:
            evaluation.add(results)
    figures = evaluation.figures()
    if figures is None:
        raise DriftlineError(f"{file} has no records")
    if as_json:
        click.echo(msgspec.json.encode(figures))
    else:
        for name, value in msgspec.structs.asdict(figures).items():
            shown = "none" if value is None else f"{round(value, 3):,}"
            click.echo(f"{name.replace('_', ' ').replace('f1', 'F1'):22}{shown}")
    return source.exit_status()


def _new_state(given: Mapping[str, Any], views_enabled: bool = False) -> "State":
    from driftline.scoring.changes import adopt_settings, settings_in_force
    from driftline.scoring.state import State

    state = State(options.build(Detection, given), views_enabled=views_enabled)
    adopt_settings(state, settings_in_force(options.build(Reading, given), state.detection))
    return state


def _score(
    file: Path, source: Source, state: "State", given: Mapping[str, Any], notes: "FieldNotes"
) -> Iterator["Output"]:
    from driftline.memory import tune_for_batches
    from driftline.records.files import read_file
    from driftline.scoring.fleet import model_parts
    from driftline.scoring.scorer import Scorer

    announce_compiling()
    tune_for_batches()
    scorer, model = Scorer(state), given["model"] and load_model(given["model"])
    known = source_names(model.fields) if model else ()
    for chunk in source.watch(read_file(file, options.build(Reading, given), notes.account, known)):
        notes.add(chunk.batch)
        is_first = not state.streams.slots
        for family in {stream.family for stream in chunk.batch.streams} - state.models.keys() if model else ():
            scorer.apply(model_parts(family, 0, model.to_bytes()))
        scored = scorer.score_rows(chunk.batch)
        if model and is_first and scored.assignments:
            check_fit(model, scored.assignments[0].batch.fields, file)
        yield scored
    yield scorer.end_file()


class _Summary:
    def __init__(self) -> None:
        from driftline.scoring.field_notes import FieldNotes

        self.records = self.past_cap = 0
        self.fields = FieldNotes()
        self.kinds: Counter[str] = Counter()
        self.strongest: list[tuple[float, float, str]] = []

    def add(self, scored: "Output") -> None:
        self.past_cap += scored.past_cap
        self.records += sum(results.batch.size for results in scored.assignments)
        for event in (report.event for report in scored.reports if report.event.state == "opened"):
            self.kinds[event.kind] += 1
            self.strongest.append((-(event.score or 0.0), event.time, f"{event.stream}  {event.summary}"))
        self.strongest = sorted(self.strongest)[:INCIDENTS_SHOWN]

    def say(self, streams: int, seconds: float, given: Mapping[str, Any]) -> None:
        from driftline.scoring.explain import past_cap

        say(f"Scored {counted(self.records, 'record')} of {counted(streams, 'stream')} in {seconds:.1f} s.")
        for line in self.fields.lines():
            say(line)
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.most_common())
        say(f"{counted(self.kinds.total(), 'incident')}{f' ({kinds}). The strongest:' if kinds else '.'}")
        for _, opened_at, line in self.strongest:
            say(f"  {moment(opened_at)}  {plain(line)}")
        if self.past_cap:
            say(past_cap(self.past_cap, given["max_streams"], ", ".join(given["key"]) or "the format"))
