"""What a user can set. Each value comes from an option, a DRIFTLINE_* variable or the TOML file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """How a message or a row becomes a record."""

    key: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    time: str | None = None
    timezone: str = "UTC"
    format: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Connection:
    """Where Kafka is, and which deployment on it is ours."""

    broker: str = "localhost:9092"
    name: str = "driftline"
