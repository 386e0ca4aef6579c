"""Each record's result, and its JSON."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from driftline.records.batch import Batch

_encoder = msgspec.json.Encoder()


class Assignment(msgspec.Struct, gc=False):
    stream: str
    time: float
    cluster: int | None
    score: float  # NaN is written as null
    anomaly: bool
    incident: str | None
    partition: int
    offset: int
    topic: str | UnsetType = UNSET
    index: int | UnsetType = UNSET
    path: tuple[int, ...] | UnsetType = UNSET
    label: str | UnsetType | None = UNSET
    novel: bool | UnsetType = UNSET
    model: int | UnsetType = UNSET


class Assignments:
    """Columns beside a batch, which scoring fills in."""

    def __init__(self, batch: Batch, several_topics: bool) -> None:
        self.batch = batch
        self.cluster = np.full(batch.size, -1)  # stays so for a stream past the cap
        self.score = np.full(batch.size, np.nan)
        self.anomaly = np.zeros(batch.size, bool)
        self.incident = np.full(batch.size, None, object)
        self._modes: np.ndarray | None = None
        self._several_topics = several_topics

    def set_modes(self, records: np.ndarray, *path_label_novel_model: np.ndarray | int) -> None:
        if self._modes is None:
            self._modes = np.full((4, self.batch.size), UNSET, object)
        for column, values in zip(self._modes, path_label_novel_model, strict=True):
            column[records] = values

    def mode(self, record: int) -> dict[str, Any]:
        """The fields that the GHSOG gave one record."""
        if self._modes is None:
            return {}
        return dict(zip(("path", "label", "novel", "model"), self._modes[:, record], strict=True))

    def keys(self) -> list[bytes]:
        return _pick([stream.name.encode() for stream in self.batch.streams], self.batch.stream)

    def json_lines(self) -> bytes:
        batch = self.batch
        columns: list[Iterable[Any]] = [
            _pick([stream.name for stream in batch.streams], batch.stream),
            batch.time.tolist(),
            _unless_negative(self.cluster, None),
            self.score.tolist(),
            self.anomaly.tolist(),
            self.incident.tolist(),
            _pick([origin.partition for origin in batch.origins], batch.origin),
            batch.offset.tolist(),
        ]
        if self._several_topics or self._modes is not None or batch.part.max() >= 0:
            topics = [origin.topic for origin in batch.origins]
            columns.append(_pick(topics, batch.origin) if self._several_topics else repeat(UNSET))
            columns.append(_unless_negative(batch.part, UNSET))
            columns.extend(() if self._modes is None else self._modes.tolist())
        return _encoder.encode_lines(list(map(Assignment, *columns)))


def _pick(choices: list[Any], codes: np.ndarray) -> list[Any]:
    return np.array(choices, object)[codes].tolist()


def _unless_negative(numbers: np.ndarray, otherwise: Any) -> list[Any]:
    return (numbers if numbers.min() >= 0 else np.where(numbers < 0, otherwise, numbers)).tolist()
