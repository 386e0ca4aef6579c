"""From decoded batches to packs, each for the partition of `features` that scores its streams."""

from functools import partial
from operator import attrgetter

import numpy as np

from driftline.kafka.internals.bulk import Bulk
from driftline.kafka.internals.writer import BATCH_BYTES
from driftline.kafka.topics import Topics, partition_of
from driftline.records.batch import Batch
from driftline.records.memo import memo
from driftline.records.pack import chain, to_packs
from driftline.records.roster import Roster
from driftline.scoring import stored


class Router:
    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._home_of = memo(partial(partition_of, partitions=topics.partitions))
        self._batches: list[Batch] = []
        self._homes: list[np.ndarray] = []  # for each batch, each record's partition

    def add(self, batch: Batch) -> None:
        """Call it right after decoding, while the streams' objects are in the cache. They are not touched again."""
        if batch.size:
            homes = np.fromiter(map(self._home_of, map(attrgetter("name"), batch.streams)), np.int16)
            self._homes.append(homes.take(batch.stream))
            self._batches.append(batch._replace(streams=Roster.of(batch.streams)))

    def flush(self) -> list[Bulk]:
        """All that was added, in order."""
        if not self._batches:
            return []
        # Each form of the records is let go as soon as the next exists.
        batch, homes, self._batches, self._homes = chain(self._batches), np.concatenate(self._homes), [], []
        batch = batch.take(np.argsort(homes, kind="stable"))
        pieces = batch.cut(np.bincount(homes).cumsum().tolist())
        return [self._pack(piece, number) for number, piece in enumerate(pieces) if piece.size]

    def _pack(self, batch: Batch, number: int) -> Bulk:
        packs = list(stored.encode_each(to_packs(batch, BATCH_BYTES)))
        return Bulk.of(self._topics.partition("features", number), [b""] * len(packs), packs)
