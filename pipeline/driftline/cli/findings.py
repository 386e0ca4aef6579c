"""What `inspect` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from driftline.cli.terminal import counted, moment
from driftline.records.account import Account, Note
from driftline.records.batch import Batch
from driftline.records.formats.spec import FOLDER, NAMES
from driftline.records.limits import cause_of, list_names
from driftline.settings import Reading

STREAMS_SHOWN = 10
CAUSES_SHOWN = 10
_MAX_NAME_WIDTH = 48


def report(sample: Batch, account: Account, notes: list[Note], refusals: list[tuple[str, str]]) -> Iterator[str]:
    span = f"from {moment(sample.time.min())} to {moment(sample.time.max())} UTC"
    yield f"Read {counted(sample.size, 'record')} as {', '.join(sorted(account.formats))}, {span}."
    if account.not_chosen:
        yield f"--include and --exclude skipped {account.not_chosen:,} more."
    for section in _fields(notes), _streams(sample), _refusals(refusals):
        if lines := list(section):
            yield from ["", *lines]
    yield ""


def _fields(notes: list[Note]) -> Iterator[str]:
    width = min(max((len(note.name) for note in notes), default=0), _MAX_NAME_WIDTH)
    for name, use, reason in [Note("Field", "Use", "Why"), *notes]:
        yield f"{name:{max(width, 5)}}  {use:8}  {reason}"


def _streams(sample: Batch) -> Iterator[str]:
    counts: Counter[tuple[str, str]] = Counter()
    for stream, count in zip(sample.streams, np.bincount(sample.stream).tolist(), strict=False):
        counts[stream.family, stream.name] += count
    counts = +counts
    families = [family for family, _ in Counter(family for family, _ in counts).most_common()]
    of = f", in {len(families):,} families ({list_names(families, STREAMS_SHOWN)})" if len(families) > 1 else ""
    yield f"{counted(len(counts), 'stream')}{of}{'. The busiest' * (len(counts) > STREAMS_SHOWN)}:"
    for (_, name), count in counts.most_common(STREAMS_SHOWN):
        yield f"{count:>9,}  {name}"


def _refusals(refusals: list[tuple[str, str]]) -> Iterator[str]:
    by_cause = defaultdict(list)
    for where, reason in refusals:
        by_cause[cause_of(reason)].append(f"{where}: {reason}")
    if refusals:
        yield "Could not be used:"
    for examples in sorted(by_cause.values(), key=len, reverse=True)[:CAUSES_SHOWN]:
        yield f"{len(examples):>9,}  like {examples[0]}"


def settings_file(reading: Reading, topics: tuple[str, ...], account: Account, notes: list[Note]) -> list[str]:
    """TOML that gives the same records, with what else the user might want as comments."""
    defaults = asdict(Reading())
    settings: dict[str, Any] = {"input": topics} if topics else {}
    settings |= {name: value for name, value in asdict(reading).items() if value != defaults[name]}
    known = [name for name in account.formats if name in NAMES]
    if known and len(account.formats) == 1:
        settings.setdefault("format", known[0])
    lines = [_entry(name, value) for name, value in settings.items()]
    lines += [f"# To change the format, copy {FOLDER / name}.toml and give your copy's path." for name in known]

    def suggest(setting: str, use: str, text: str) -> None:
        if names := tuple(dict.fromkeys(note.name for note in notes if note.use == use))[:STREAMS_SHOWN]:
            lines.extend([f"# {text}", f"# {_entry(setting, names)}"])

    if not (known or reading.key):
        suggest("key", "category", "Keep those that name the thing watched, to learn each such thing by itself:")
    if not (known or reading.counter):
        suggest("counter", "rate", "To have these as rates from the first record on:")
    if not reading.ignore:
        lines += ["# What is no measurement, such as a column of answers:", '# ignore = ["..."]']
    return lines


def _entry(name: str, value: Any) -> str:
    text = f"[{', '.join(map(_string, value))}]" if isinstance(value, tuple) else _string(value)
    return f"{name.replace('_', '-')} = {text}"


def _string(text: str) -> str:
    escaped = (f"\\{c}" if c in '"\\' else c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'
