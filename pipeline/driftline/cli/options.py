"""Options that commands share, and where their values come from: the command line, variables, then TOML."""

import dataclasses
import math
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from driftline.cli import values
from driftline.errors import DriftlineError
from driftline.settings import Connection, Detection, Reading, Training

Settings = TypeVar("Settings")
Decorator = Callable[[Any], Any]
_MECHANISMS = click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], case_sensitive=False)
PATH = click.Path(path_type=Path)


def option(flag: str, *names: str, **attributes: Any) -> Decorator:
    variable = "DRIFTLINE_" + flag.partition("/")[0].lstrip("-").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default="default" in attributes, **attributes)


def build(kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    """The settings of one kind among a command's options."""
    names = (field.name for field in dataclasses.fields(kind))  # type: ignore[arg-type]
    return kind(**{name: options[name] for name in names if options.get(name) is not None})


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def secret(variable: str) -> Callable[[click.Context, click.Parameter, Path | None], str | None]:
    """A secret comes from a file or a variable, never from the command line, which others can see."""
    return lambda _ctx, _param, path: path.read_text().rstrip("\r\n") if path else os.environ.get(variable)


def _load_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Top-level keys serve every command that has the option; a table such as [worker] serves only that one."""
    if path is None:
        return
    try:
        config = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise DriftlineError(f"{path} is not TOML: {error}") from error
    root = ctx.find_root()
    commands = root.command.commands  # type: ignore[attr-defined]
    tables = {name: config.pop(name) for name in commands if isinstance(config.get(name), dict)}
    for command, table in [
        (root.command, config),
        *((commands[name], table) for name, table in tables.items()),
    ]:
        known = {name for each in _leaves(command) for name in _by_key(each)}
        if unknown := [key for key in table if key.replace("_", "-") not in known]:
            raise DriftlineError(f"{path}: {unknown[0]!r} is not a setting; these are: {', '.join(sorted(known))}")
    ctx.meta["config"], ctx.default_map = config, {}
    for key, value in (config | tables.get(root.invoked_subcommand or "", {})).items():
        if parameter := _by_key(ctx.command).get(key.replace("_", "-")):
            given = value if isinstance(value, list) else [value]
            if len(given) != 1 and not parameter.multiple:
                raise DriftlineError(f"{path}: {key} takes one value in this command")
            ctx.default_map[str(parameter.name)] = given if parameter.multiple else given[0]


def _leaves(command: click.Command) -> Iterator[click.Command]:
    yield command
    for each in getattr(command, "commands", {}).values():
        yield from _leaves(each)


def _by_key(command: click.Command) -> dict[str, click.Option]:
    return {p.opts[0].lstrip("-"): p for p in command.params if isinstance(p, click.Option) and p.envvar}


def _fields(flag: str, text: str, metavar: str = "FIELD") -> Decorator:
    return option(flag, multiple=True, type=values.Text(), metavar=metavar, help=f"{text} Repeatable.")


config = option(
    "--config",
    type=PATH,
    is_eager=True,
    expose_value=False,
    callback=_load_config,
    help="A TOML file of settings.",
)
broker = together(
    option("--broker", default=Connection.broker, metavar="HOST:PORT", help="Kafka, or several with commas."),
    option("--tls", is_flag=True, help="Encrypt the connection. Any of the next three implies it."),
    option("--tls-ca", type=PATH, help="PEM file of authorities to trust, in place of the system's."),
    option("--tls-cert", type=PATH, help="PEM file with our certificate, for mutual TLS."),
    option("--tls-key", type=PATH, help="PEM file with its key, unless that is in the same file."),
    option("--sasl-mechanism", type=_MECHANISMS, default=Connection.sasl_mechanism, help="How to log in."),
    option("--sasl-user", metavar="NAME", help="Log in as this user."),
    option(
        "--sasl-password-file",
        "sasl_password",
        type=PATH,
        callback=secret("DRIFTLINE_SASL_PASSWORD"),
        help="Holds the password. Otherwise DRIFTLINE_SASL_PASSWORD does.",
    ),
)
connection = together(
    broker,
    option(
        "--name",
        type=values.TopicName(),
        default=Connection.name,
        metavar="NAME",
        help="The deployment: its consumer group, and the prefix of its topics.",
    ),
)
timezone = option(
    "--timezone",
    type=values.Zone(),
    default=Reading.timezone,
    help="Of times that name none, and of daily patterns.",
)
reading = together(
    _fields("--key", "Names the stream. Otherwise it is the Kafka key, or the whole file."),
    _fields("--tag", "Copied into events."),
    _fields("--ignore", "Not a feature. * matches any text."),
    _fields("--counter", "A running total, to be watched as a rate. * matches any text."),
    _fields("--gauge", "Watched as it is, whatever it looks like. * matches any text."),
    _fields("--include", "Read only this measurement, or only records with this tag.", "NAME|TAG=VALUE"),
    _fields("--exclude", "Skip this measurement, or records with this tag.", "NAME|TAG=VALUE"),
    option(
        "--time",
        metavar="FIELD",
        help="Holds the time. Otherwise a usual name, the Kafka timestamp or the row.",
    ),
    timezone,
    option("--date-order", type=click.Choice(["day-first", "month-first"]), help="Of dates such as 01/02/2024."),
    option(
        "--format",
        metavar="NAME",
        help="telegraf, otlp, prometheus, metricbeat, zeek, suricata, goflow2, plain, or a .toml file. "
        "Otherwise it is recognised.",
    ),
)
label = option("--label", metavar="FIELD", help="Names the record's mode, where that is known.")
detection = together(
    option("--clusters", type=click.IntRange(1, 64), metavar="K", help="Exactly K. Otherwise they are born and die."),
    option("--half-life", type=values.Duration(), help="Of a record's weight in its cluster. Otherwise it is found."),
    option(
        "--false-incidents",
        type=values.Positive(),
        default=Detection.false_incidents,
        help="Sensitivity: false incidents per stream per month.",
    ),
    option(
        "--rule",
        multiple=True,
        type=values.FeatureRule(),
        help="errors:up, 'free.*:down', or latency:5% to ignore smaller changes. Repeatable.",
    ),
    option(
        "--bad-label",
        multiple=True,
        type=values.Text(),
        metavar="LABEL",
        help="A GHSOG mode with this label opens a `known` incident. Repeatable.",
    ),
    option(
        "--max-streams",
        type=click.IntRange(1),
        default=Detection.max_streams,
        metavar="N",
        help="Further streams are counted, not scored.",
    ),
)
training = together(
    option("--tau1", type=values.Positive(), default=Training.tau1, help="Smaller makes each graph wider."),
    option("--tau2", type=values.Positive(), help="Smaller makes the hierarchy deeper. Otherwise it is found."),
    option("--seed", type=click.IntRange(0), default=Training.seed, metavar="N", help="Of the training order."),
)


def lookback(default: str, text: str) -> Decorator:
    kind = values.Duration(earliest=math.inf, latest=0.0)
    return option("--from", "lookback", type=kind, default=default, metavar="earliest|latest|DURATION", help=text)
