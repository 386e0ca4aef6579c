"""The sample of each stream that a rebuild trains on.

A stream has `SLOTS` slots for its normal records, as many for those inside incidents, and as many
for each label, so that a rare label is never crowded out. Slots are filled as in reservoir sampling:
a sample is spread evenly over the stream's past, and compaction keeps only the last in each slot.
"""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
import numba
import numpy as np

from driftline.records.batch import Batch, split_by
from driftline.records.roster import Roster
from driftline.scoring import stored
from driftline.scoring.gather import Group
from driftline.scoring.streams import Streams

SLOTS = 256
THINNING = 4  # of a young stream's unlabelled records, one in so many is sampled
MEMORY = 65_536  # records; older samples are gradually replaced, so that the sample follows the stream
MAX_LABELS = 100  # per stream; further labels are not sampled


class Sample(msgspec.Struct, array_like=True, gc=False):
    time: float
    label: str | None
    marked: bool  # inside an incident or a mute
    names: list[str]  # of the numbers
    numbers: bytes  # little-endian float64; NaN is missing
    texts: dict[str, str]


class SampleKey(NamedTuple):
    family: str
    stream: str
    stratum: str | bool  # the label, or else whether it is marked
    slot: int


def choose(streams: Streams, batch: Batch, group: Group, admitted: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Count the group's records, and give each a place. Those whose place is below SLOTS are sampled."""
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
    return places


def encode(batch: Batch, group: Group, places: np.ndarray, marked: np.ndarray) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values to write. A quarter of a young stream's records come here, so it must be quick."""
    chosen = np.flatnonzero(places < SLOTS)
    if not len(chosen):
        return iter(())
    records, marks, fields = group.records[chosen], marked[chosen].tolist(), group.table.fields
    labels = [batch.texts[code] if code >= 0 else None for code in batch.label[records].tolist()]
    values, width = group.table.values.take(chosen, axis=0), group.layout.bank.n_numbers
    names: Any = msgspec.Raw(msgspec.msgpack.encode([field.name for field in fields[:width]]))
    numbers = (
        np.ascontiguousarray(values[:, :width], "<f8").view(f"V{8 * width}")[:, 0].tolist() if width else repeat(b"")
    )
    texts: Iterable[dict[str, str]] = repeat({})
    if text_names := [field.name for field in fields[width:]]:
        rows = (zip(text_names, row, strict=True) for row in values[:, width:].tolist())
        texts = ({name: batch.texts[int(code)] for name, code in row if code >= 0} for row in rows)
    samples = map(Sample, batch.time[records].tolist(), labels, marks, repeat(names), numbers, texts)

    streams = Roster.of(batch.streams).take(batch.stream[records]).names()
    strata = [label or mark for label, mark in zip(labels, marks, strict=True)]
    keys = zip(repeat(group.layout.family), streams, strata, places[chosen].tolist())  # each as a SampleKey
    return zip(map(msgspec.json.encode, keys), stored.encode_each(samples), strict=True)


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
