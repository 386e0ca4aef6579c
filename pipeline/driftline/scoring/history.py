"""The sample of each stream that a rebuild trains on.

A stream has `SLOTS` slots for its normal records, as many for those inside incidents, and as many
for each label, so that a rare label is never crowded out. Slots are filled as in reservoir sampling:
a sample is spread evenly over the stream's past, and compaction keeps only the last in each slot.
"""

from typing import NamedTuple

import msgspec
import numba
import numpy as np

from driftline.records.batch import Batch
from driftline.scoring import stored
from driftline.scoring.gather import Group, split_by
from driftline.scoring.streams import Streams

SLOTS = 256
THINNING = 4  # of a young stream's unlabelled records, one in so many is sampled
MEMORY = 65_536  # records; older samples are gradually replaced, so that the sample follows the stream
MAX_LABELS = 100  # per stream; further labels are not sampled


class Sample(msgspec.Struct, array_like=True, gc=False):
    time: float
    label: str | None
    marked: bool  # inside an incident or a mute
    names: list[str]
    values: list[float | str]  # NaN is missing


class SampleKey(NamedTuple):
    family: str
    stream: str
    stratum: str | bool  # the label, or else whether it is marked
    slot: int


def sample(
    streams: Streams, batch: Batch, group: Group, admitted: np.ndarray, marked: np.ndarray
) -> list[tuple[bytes, bytes]]:
    """The keys and values to write for this group."""
    labels = batch.label[group.records]
    places = _place_unlabelled(streams.status, group.slots, admitted & (labels < 0), marked)
    labelled = np.flatnonzero(admitted & (labels >= 0))
    if len(labelled):
        pairs = split_by(group.slots[labelled] * len(batch.texts) + labels[labelled], labelled)
        for _, rows in sorted(pairs, key=lambda pair: pair[1][0]):
            slot, label = group.slots[rows[0]], batch.texts[labels[rows[0]]]
            profile = streams.profiles[slot]
            counts = profile.label_counts = profile.label_counts or {}
            if label in counts or len(counts) < MAX_LABELS:
                places[rows] = _place_run(streams.status["seed"][slot], counts.get(label, 0), len(rows))
                counts[label] = counts.get(label, 0) + len(rows)

    chosen = np.flatnonzero(places < SLOTS)
    names = [field.name for field in group.table.fields]
    text_columns = [column for column, field in enumerate(group.table.fields) if field.is_text]
    columns = group.slots, places, batch.time[group.records], labels, marked, group.table.values
    written = []
    for slot, place, time, code, is_marked, values in zip(*(c[chosen].tolist() for c in columns), strict=True):
        for column in text_columns:
            if values[column] >= 0:
                values[column] = batch.texts[int(values[column])]
        text = batch.texts[code] if code >= 0 else None
        key = SampleKey(group.layout.family, streams.profiles[slot].name, text or is_marked, place)
        written.append((msgspec.json.encode(key), stored.encode(Sample(time, text, is_marked, names, values))))
    return written


@numba.njit(cache=True)
def _place_unlabelled(status: np.ndarray, slots: np.ndarray, wanted: np.ndarray, marked: np.ndarray) -> np.ndarray:
    places = np.full(len(slots), SLOTS)
    for i in np.flatnonzero(wanted):
        stream = status[slots[i]]
        places[i] = _place(stream.seed, stream.marked_count if marked[i] else stream.normal_count, THINNING)
        stream.marked_count += marked[i]
        stream.normal_count += not marked[i]
    return places


@numba.njit(cache=True)
def _place_run(seed: int, first: int, length: int) -> np.ndarray:
    return np.array([n if n < SLOTS else _place(seed, n, 1) for n in range(first, first + length)])


@numba.njit(cache=True)
def _place(seed: int, number: int, thinning: int) -> int:
    """A place that looks random but depends on nothing else. The record is kept if it is below SLOTS."""
    mixed = np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for multiplier in (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(30)) * multiplier
    return int(np.int64(mixed >> np.uint64(32)) % min(max(number + 1, thinning * SLOTS), MEMORY))
