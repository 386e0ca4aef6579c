"""How well scores and incidents match a user's own labels."""

import unicodedata

import msgspec
import numpy as np

from driftline.errors import DriftlineError
from driftline.records.batch import split_by
from driftline.scoring.assignments import Assignments

TOLERANCE = 5  # records on either side of a labelled incident in which an alert still counts
NORMAL_LABELS = frozenset({"0", "0.0", "0,0", "false", "no", "n", "normal", "ok", "benign"})


def _is_normal(label: str) -> bool:
    return unicodedata.normalize("NFKC", label).strip().lower().removesuffix(".") in NORMAL_LABELS


class Figures(msgspec.Struct):
    records: int
    average_precision: float | None  # None if nothing is labelled as a fault
    caught: int
    missed: int
    false_incidents: int
    incident_f1: float
    median_delay_records: float | None


class Evaluation:
    """Collects results whose batches carry the truth as their label."""

    def __init__(self) -> None:
        self._columns: list[tuple[np.ndarray, ...]] = []
        self._streams: dict[str, int] = {}
        self._incidents: set[str | None] = {None}

    def add(self, results: Assignments) -> None:
        batch = results.batch
        is_fault = np.array([not _is_normal(text) for text in batch.texts] + [False])
        streams = np.array([self._streams.setdefault(s.name, len(self._streams)) for s in batch.streams])
        opens = np.zeros(batch.size, bool)
        for record in np.flatnonzero(results.incident).tolist():
            opens[record] = results.incident[record] not in self._incidents
            self._incidents.add(results.incident[record])
        self._columns.append((streams[batch.stream], is_fault[batch.label], results.score, opens))

    def figures(self) -> Figures | None:
        if not self._columns:
            return None
        stream, truth, score, opens = map(np.concatenate, zip(*self._columns, strict=True))
        if truth.all():
            raise DriftlineError(
                "--truth marks every record as a fault; write 0, false, no or normal where all was well"
            )
        delays: list[int] = []
        labelled = false = 0
        for _, records in split_by(stream, np.arange(len(stream))):
            edges = np.flatnonzero(np.diff(truth[records], prepend=False, append=False))
            starts, ends, alerts = edges[::2], edges[1::2], np.flatnonzero(opens[records])
            firsts = np.append(alerts, np.inf)[np.searchsorted(alerts, starts - TOLERANCE)]
            delays += np.maximum(firsts - starts, 0)[firsts < ends + TOLERANCE].tolist()
            next_starts = np.append(starts, np.inf)[np.searchsorted(ends + TOLERANCE, alerts, side="right")]
            false += int((alerts < next_starts - TOLERANCE).sum())
            labelled += len(starts)
        caught = len(delays)
        return Figures(
            len(truth),
            _average_precision(truth, score) if truth.any() else None,
            caught,
            labelled - caught,
            false,
            2 * caught / max(caught + labelled + false, 1),
            float(np.median(delays)) if delays else None,
        )


def _average_precision(truth: np.ndarray, score: np.ndarray) -> float:
    """Tied scores count together, and a record in warm-up ranks last."""
    _, rank = np.unique(np.nan_to_num(-score, nan=np.inf), return_inverse=True)
    hits = np.bincount(rank, truth)
    return float((hits * np.cumsum(hits) / np.cumsum(np.bincount(rank))).sum() / hits.sum())
