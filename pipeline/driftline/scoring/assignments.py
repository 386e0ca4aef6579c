"""Each record's result, and its JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from orjson import dumps

from driftline.records.batch import Batch
from driftline.records.roster import Roster
from driftline.scoring.lines import Choice, Lines, Numbers, join_lines, numbers, strings


class Assignments:
    """Columns beside a batch, which scoring fills in."""

    def __init__(self, batch: Batch, several_topics: bool) -> None:
        self.batch = batch
        self.cluster = np.full(batch.size, -1)  # stays so for a stream past the cap
        self.score = np.full(batch.size, np.nan)
        self.anomaly = np.zeros(batch.size, bool)
        self.incident = np.full(batch.size, None, object)
        self._modes: list[dict[str, Any]] = [{}]  # the fields that the GHSOG gives a record
        self._mode = np.zeros(batch.size, int)
        self._several_topics = several_topics

    def set_modes(self, records: np.ndarray, modes: Sequence[dict[str, Any]], codes: np.ndarray) -> None:
        self._mode[records] = len(self._modes) + codes
        self._modes += modes

    def mode(self, record: int) -> dict[str, Any]:
        return self._modes[self._mode[record]]

    def json(self, end: bytes = b"") -> Lines:
        batch = self.batch
        incidents, inside, incident = {None: 0}, np.flatnonzero(self.incident), np.zeros(batch.size, int)
        incident[inside] = [incidents.setdefault(name, len(incidents)) for name in self.incident[inside].tolist()]
        verdicts = [_fields(anomaly=anomaly, incident=name) for name in incidents for anomaly in (False, True)]
        topics = [{"topic": origin.topic} if self._several_topics else {} for origin in batch.origins]
        origins = [_fields(**topic, partition=o.partition) for topic, o in zip(topics, batch.origins, strict=True)]
        pieces: list[Choice | Numbers] = [
            Choice([b'{"stream":']),
            strings(Roster.of(batch.streams).names(), batch.stream),
            Choice([b',"time":']),
            numbers(batch.time),
            Choice([b',"cluster":']),
            Numbers(numbers(self.cluster).text.replace(b"-1", b"null")),
            Choice([b',"score":']),
            numbers(self.score),
            Choice(verdicts, 2 * incident + self.anomaly),
            Choice([origin + b',"offset":' for origin in origins], batch.origin),
            numbers(batch.offset),
        ]
        if batch.part.max() >= 0:
            pieces.append(Choice([b"", b',"index":'], batch.part >= 0))
            pieces.append(Numbers(numbers(batch.part).text.replace(b"-1", b"")))
        pieces.append(Choice([_fields(**mode) + b"}" + end for mode in self._modes], self._mode))
        return join_lines(batch.size, pieces)

    def json_lines(self) -> bytes:
        return self.json(end=b"\n").data.tobytes()


def _fields(**values: Any) -> bytes:
    return b"," + dumps(values)[1:-1] if values else b""
