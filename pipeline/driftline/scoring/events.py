"""Anomaly events, as published. events.schema.json beside this file describes them."""

from typing import Literal, get_args

import msgspec
from msgspec import UNSET, UnsetType

Kind = Literal["outlier", "silence", "unlike-fleet", "known", "surge"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Blame(msgspec.Struct):
    name: str
    value: float | str
    expected: float | str | None
    low: float | None
    high: float | None
    share: float


class Source(msgspec.Struct, omit_defaults=True):
    topic: str
    partition: int
    offset: int
    index: int = -1


class Event(msgspec.Struct, kw_only=True):
    version: int = 1
    incident: str
    state: Literal["opened", "closed"] = "opened"
    kind: Kind
    stream: str
    tags: dict[str, str]
    time: float
    score: float | None = None
    summary: str
    features: list[Blame] = []
    source: Source
    name: str | UnsetType = UNSET
    path: tuple[int, ...] | UnsetType = UNSET
    label: str | UnsetType | None = UNSET
    novel: bool | UnsetType = UNSET
    model: int | UnsetType = UNSET
    opened_at: float | UnsetType = UNSET
    peak_score: float | UnsetType | None = UNSET
    reason: str | UnsetType = UNSET


class Report(msgspec.Struct):
    """An event, with what feedback on it needs."""

    event: Event
    family: str
    signature: bytes = b""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.family, self.event.stream, self.event.kind
