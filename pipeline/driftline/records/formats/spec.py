"""A format as data: which fields name the stream, which hold the time, and which are counters."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from driftline.errors import DriftlineError
from driftline.records.limits import quote
from driftline.records.patterns import matches

PLAIN = "plain"
NAMES = ("telegraf", "otlp", "prometheus", "metricbeat", "zeek", "suricata", "goflow2")
FOLDER = Path(__file__).parent

Names = tuple[str, ...]


class Kind(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the fields of one measurement are for. docs/formats.md describes each entry."""

    time: Names = ()
    key: Names = ()
    not_key: Names = ()
    tag: Names = ()
    keep: Names = ()
    ignore: Names = ()
    gauge: Names = ()
    counter: Names = ()
    destination: Names = ()
    port: Names = ()
    peer: Names = ()
    failed: dict[str, Names] = {}
    multiply: dict[str, str] = {}


class Format(Kind, frozen=True, kw_only=True, eq=False):
    name: str
    reader: Literal["fields", "telegraf", "otlp"] = "fields"
    recognise: tuple[Names, ...] = ()
    measurement: dict[str, Names] = {}
    wrapped: bool = False
    value: str | None = None
    prefixes: Names = ()
    kinds: dict[str, Kind] = {}

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Format({self.name})"

    def kind(self, measurement: str) -> Kind:
        """The entries of every table that matches, followed by the format's own."""
        kinds = [kind for pattern, kind in self.kinds.items() if matches(tuple(pattern.split()), measurement)]
        entries = {}
        for name in Kind.__struct_fields__:
            entries[name] = getattr(self, name)
            for given in (getattr(kind, name) for kind in reversed(kinds)):
                entries[name] = entries[name] | given if isinstance(given, dict) else given + entries[name]
        return Kind(**entries)

    def is_key(self, kind: Kind, tag: str, value: str) -> bool:
        spellings = (prefix + tag for prefix in ("", *self.prefixes))
        return matches(kind.key, *spellings) and not matches(kind.not_key, tag, f"{tag}={value}")

    def short(self, name: str) -> str:
        """A tag's name without the object that holds it."""
        return next((name.removeprefix(prefix) for prefix in self.prefixes if name.startswith(prefix)), name)


def candidates(chosen: str | None) -> tuple[Format, ...]:
    """The formats that a message may have, under the setting `--format`."""
    if chosen is None:
        return tuple(map(built_in, NAMES))
    if chosen == PLAIN:
        return ()
    if chosen in NAMES:
        return (built_in(chosen),)
    if chosen.endswith(".toml"):
        return (_load(Path(chosen)),)
    raise DriftlineError(
        f"--format {quote(chosen)} is not one of {', '.join(NAMES)}, {PLAIN} or a .toml file; "
        "CSV, JSON, msgpack and Parquet need no --format"
    )


@cache
def built_in(name: str) -> Format:
    return _load(FOLDER / f"{name}.toml")


def _load(path: Path) -> Format:
    try:
        return msgspec.convert({"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig")), Format)
    except OSError as error:
        raise DriftlineError(f"--format {path}: {error.strerror}") from None
    except ValueError as error:
        raise DriftlineError(f"--format {path}: {error}") from None
