"""From decoded batches to packs, each for the partition of `features` that scores its streams."""

import numba
import numpy as np

from driftline.kafka.internals.bulk import Bulk
from driftline.kafka.internals.writer import BATCH_BYTES
from driftline.kafka.topics import Topics
from driftline.records.batch import Batch
from driftline.records.pack import chain, to_packs
from driftline.records.roster import Roster
from driftline.scoring import stored

_SEED, _MULTIPLIER, _LOW_32 = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF  # of Kafka's murmur2


class Router:
    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._batches: list[Batch] = []

    def add(self, batch: Batch) -> None:
        """Call it right after decoding, while the streams' objects are in the cache. They are not touched again."""
        if batch.size:
            self._batches.append(batch._replace(streams=Roster.of(batch.streams)))

    def flush(self) -> list[Bulk]:
        """All that was added, in order."""
        if not self._batches:
            return []
        # Each form of the records is let go as soon as the next exists.
        batch, self._batches = chain(self._batches), []
        homes = partitions_of(Roster.of(batch.streams), self._topics.partitions).take(batch.stream)
        batch = batch.take(np.argsort(homes, kind="stable"))
        pieces = batch.cut(np.bincount(homes).cumsum().tolist())
        return [self._pack(piece, number) for number, piece in enumerate(pieces) if piece.size]

    def _pack(self, batch: Batch, number: int) -> Bulk:
        packs = list(stored.encode_each(to_packs(batch, BATCH_BYTES)))
        return Bulk.of(self._topics.partition("features", number), [b""] * len(packs), packs)


def partitions_of(streams: Roster, partitions: int) -> np.ndarray:
    """`partition_of` each stream. aiokafka's hash is in Python, and even a cache of its results is slow."""
    homes = (_murmur2(*streams.encoded_names()) & 0x7FFFFFFF) % partitions
    return homes.astype(np.min_scalar_type(partitions))  # narrow, which sorts fastest


@numba.njit(cache=True)
def _murmur2(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(bounds) - 1, np.int64)
    for i in range(len(hashes)):
        mixed, end = _SEED ^ (bounds[i + 1] - bounds[i]), bounds[i + 1]
        for start in range(bounds[i], end, 4):
            word = 0
            for n in range(min(end - start, 4)):
                word |= int(data[np.uint64(start + n)]) << 8 * n
            if end - start >= 4:
                word = word * _MULTIPLIER & _LOW_32
                mixed = (mixed * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _LOW_32
            else:
                mixed = (mixed ^ word) * _MULTIPLIER & _LOW_32
        mixed = (mixed ^ mixed >> 13) * _MULTIPLIER & _LOW_32
        hashes[i] = mixed ^ mixed >> 15
    return hashes
