"""A family's GHSOG in use, and the incidents that only it can raise."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from driftline.scoring.entries import ModelPart
from driftline.scoring.events import Kind
from driftline_models.ghsog import Model, Placement

KINDS: tuple[Kind, ...] = ("unlike-fleet", "known")
PART_BYTES = 800_000  # below Kafka's default limit on a message
WINDOW = 16  # a newcomer is judged on this many of its latest records
UNLIKE_FROM = 14  # novel records in the window
CONFORMS_UP_TO = 4
KNOWN_FROM, KNOWN_OF = 3, 5  # records in a bad mode, so that one stray record pages nobody


class FleetModel:
    def __init__(self, parts: Sequence[ModelPart], bad_labels: Sequence[str]) -> None:
        self.parts = parts
        self.version = parts[0].version
        self.model = Model.from_bytes(b"".join(part.data for part in parts))
        self.labels = np.array(self.model.labels, object)
        self.is_bad = np.array([label in bad_labels for label in self.labels])

    def modes(self, placement: Placement) -> tuple[list[dict[str, Any]], np.ndarray]:
        """The distinct results as the fields of an assignment, and which of them each record has."""
        distinct, codes = np.unique(2 * placement.node + placement.novel, return_inverse=True)
        return [
            {"path": self.model.path(node), "label": self.labels[node], "novel": bool(novel), "model": self.version}
            for node, novel in (divmod(each, 2) for each in distinct.tolist())
        ], codes


def model_parts(family: str, version: int, data: bytes, created: float = 0.0) -> list[ModelPart]:
    starts = range(0, len(data), PART_BYTES)
    return [
        ModelPart(family, version, i, len(starts), data[at : at + PART_BYTES], created) for i, at in enumerate(starts)
    ]


@numba.njit(cache=True)
def judge(
    status: np.ndarray,
    slots: np.ndarray,
    times: np.ndarray,
    novel: np.ndarray,
    bad: np.ndarray,
    muted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Advance each stream's standing in its fleet.

    Returns whether each record's stream is admitted to history, and for each of `KINDS`,
    (n_records, 2) each: the opening time of the open incident or NaN, and whether
    the record opened or closed it.
    """
    admitted = np.empty(len(slots), np.bool_)
    since, changed = np.empty((len(slots), 2)), np.zeros((len(slots), 2), np.bool_)
    for i in range(len(slots)):
        stream = status[slots[i]]
        stream.placed += 1
        stream.recent_novel = (stream.recent_novel << 1 | novel[i]) & (2**WINDOW - 1)
        stream.recent_bad = (stream.recent_bad << 1 | bad[i]) & (2**WINDOW - 1)
        if not stream.admitted and stream.placed >= WINDOW:
            strays = _ones(stream.recent_novel)
            if strays <= CONFORMS_UP_TO:
                stream.admitted = True
                changed[i, 0] = not math.isnan(stream.unlike_since)
                stream.unlike_since = np.nan
            elif strays >= UNLIKE_FROM and novel[i] and math.isnan(stream.unlike_since) and not muted[i]:
                stream.unlike_since = times[i]
                changed[i, 0] = True
        if math.isnan(stream.known_since):
            if bad[i] and _ones(stream.recent_bad & (2**KNOWN_OF - 1)) >= KNOWN_FROM and not muted[i]:
                # Ids come from the opening time, which must differ even if timestamps repeat.
                stream.known_since = max(times[i], np.nextafter(stream.last_known, np.inf))
                stream.last_known = stream.known_since
                changed[i, 1] = True
        elif not stream.recent_bad:
            stream.known_since = np.nan
            changed[i, 1] = True
        admitted[i] = stream.admitted
        since[i, 0], since[i, 1] = stream.unlike_since, stream.known_since
    return admitted, since, changed


@numba.njit(cache=True)
def _ones(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count
