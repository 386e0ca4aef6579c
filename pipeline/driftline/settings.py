"""What a user can set. Each value comes from an option, a DRIFTLINE_* variable or the TOML file."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Reading:
    """How a message or a row becomes a record."""

    key: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    time: str | None = None
    timezone: str = "UTC"
    date_order: str | None = None  # "day-first" or "month-first"
    format: str | None = None  # a name, or the path of a TOML file
    label: str | None = None
    # Patterns, with * and ?.
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    counter: tuple[str, ...] = ()
    gauge: tuple[str, ...] = ()


@dataclass(frozen=True)
class Connection:
    """Where Kafka is, and which deployment on it is ours."""

    broker: str = "localhost:9092"
    name: str = "driftline"
    tls: bool = False  # implied by any of the three files
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    sasl_mechanism: str = "PLAIN"
    sasl_user: str | None = None
    sasl_password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Rule:
    """Which changes matter in the features whose names match `pattern`."""

    pattern: str
    direction: int = 0  # 1: only upward; -1: only downward
    least_change: float = 0.0  # as a fraction of the expected value


@dataclass(frozen=True)
class Detection:
    """How records are scored."""

    clusters: int | None = None
    half_life: float | None = None  # seconds
    false_incidents: float = 1.0  # per stream per month
    timezone: str = "UTC"
    rule: tuple[Rule, ...] = ()
    bad_label: tuple[str, ...] = ()
    expire_after: float = 14 * 86400.0  # seconds
    max_streams: int = 250_000


@dataclass(frozen=True)
class Training:
    """How a GHSOG grows."""

    tau1: float = 0.1
    tau2: float | None = None
    seed: int = 0
