"""From a `history` of any size to training tables of bounded size."""

import hashlib
import sys
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from driftline.scoring import stored
from driftline.scoring.history import Sample, SampleKey
from driftline_models.table import Field, Table

BUDGET_BYTES = 128 << 20
LEAST_BYTES = 1000  # what a sample counts for at least, which keeps the rows to about 130,000
HELD_OUT_ONE_IN = 5
MAX_FIELDS = 500  # the commonest; a family whose streams share few fields has many

_key_decoder = msgspec.json.Decoder(SampleKey)


class Examples(NamedTuple):
    table: Table
    labels: list[str | None]
    streams: list[str]


@dataclass
class _Stratum:
    values: dict[int, tuple[str, bytes]] = field(default_factory=dict)  # with their stream, by the hash of their key
    below: int = 2**64  # only hashes below this are kept


class Selection:
    """The last value of each key, thinned by the key's hash, and the biggest strata first.

    A stratum is one label of one family, so small families and rare labels are kept whole.
    """

    def __init__(self, budget_bytes: int = BUDGET_BYTES) -> None:
        self._strata: dict[tuple[str, str | bool], _Stratum] = {}
        self._sizes: Counter[tuple[str, str | bool]] = Counter()
        self._room = budget_bytes

    def add(self, key: bytes, value: bytes | None) -> None:
        family, stream, kind, _ = _key_decoder.decode(key)
        if kind is True:  # inside an incident, and with no label to say what it was
            return
        stratum = self._strata.get((family, kind)) or self._strata.setdefault((family, kind), _Stratum())
        rank = int.from_bytes(hashlib.blake2b(key, digest_size=8).digest())
        self._drop((family, kind), rank)
        if value is not None and rank < stratum.below:
            stratum.values[rank] = sys.intern(stream), value
            self._count((family, kind), _cost(value))
        while self._room < 0:
            [(name, _)] = self._sizes.most_common(1)
            biggest = self._strata[name]
            biggest.below = biggest.below * 7 // 8
            for rank in [rank for rank in biggest.values if rank >= biggest.below]:
                self._drop(name, rank)

    def families(self) -> list[str]:
        return sorted({family for (family, _), size in self._sizes.items() if size})

    def split(self, family: str) -> tuple[Examples, Examples]:
        """(to train on, held out). A key is held out from every rebuild, so no model has seen its records."""
        training: list[tuple[str, bytes]] = []
        held_out: list[tuple[str, bytes]] = []
        for (name, kind), stratum in sorted(self._strata.items(), key=lambda item: str(item[0])):
            # A rare label is worth more for naming its mode than for judging.
            is_rare = bool(kind) and len(stratum.values) < 2 * HELD_OUT_ONE_IN
            for rank, value in sorted(stratum.values.items()) if name == family else ():
                (training if is_rare or rank % HELD_OUT_ONE_IN else held_out).append(value)
        return _examples(training), _examples(held_out)

    def _drop(self, name: tuple[str, str | bool], rank: int) -> None:
        if dropped := self._strata[name].values.pop(rank, None):
            self._count(name, -_cost(dropped[1]))

    def _count(self, name: tuple[str, str | bool], size: int) -> None:
        self._sizes[name] += size
        self._room -= size


def _cost(value: bytes) -> int:
    return max(len(value), LEAST_BYTES)


def _examples(chosen: list[tuple[str, bytes]]) -> Examples:
    samples = [stored.decode(value, Sample) for _, value in chosen]
    shapes: dict[tuple[str, ...], list[int]] = {}
    for row, sample in enumerate(samples):
        shapes.setdefault(tuple(sample.names), []).append(row)
    counts: Counter[Field] = Counter()
    for names, rows in shapes.items():
        counts.update({Field(False, name): len(rows) for name in names})
    counts.update(Field(True, name) for sample in samples for name in sample.texts)
    columns = {field: column for column, field in enumerate(sorted(dict(counts.most_common(MAX_FIELDS))))}

    # The spare column takes the fields that are left out.
    values, texts = np.full((len(samples), len(columns) + 1), np.nan), dict[str, int]()
    for names, rows in shapes.items():
        numbers = np.frombuffer(b"".join(samples[row].numbers for row in rows), "<f8").reshape(len(rows), len(names))
        values[np.ix_(rows, [columns.get(Field(False, name), -1) for name in names])] = numbers
    for row, sample in enumerate(samples):
        for name, text in sample.texts.items():
            values[row, columns.get(Field(True, name), -1)] = texts.setdefault(text, len(texts))
    return Examples(
        Table(list(columns), values[:, :-1].copy(), list(texts)),
        [sample.label for sample in samples],
        [stream for stream, _ in chosen],
    )
