"""Messages of any format to named values, many at a time.

`Recogniser` is the definition. The quick ways, for Telegraf and for plain records, change no result.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from driftline.records.formats import telegraf
from driftline.records.formats.packed import Packed
from driftline.records.formats.point import Point
from driftline.records.formats.spec import Format
from driftline.records.limits import MAX_MESSAGE_BYTES, Unusable
from driftline.records.parsing.columns import ArrayColumn, Coded, Columns, overlay
from driftline.records.parsing.documents import decode_each
from driftline.records.parsing.learner import Learner
from driftline.records.parsing.recogniser import Recogniser
from driftline.records.spans import Spans

_PROBED_BYTES = 16_384


class Places(NamedTuple):
    """Where each of some records came from."""

    message: np.ndarray  # its index among the messages
    part: np.ndarray  # as in a batch

    @classmethod
    def alone(cls, message: np.ndarray) -> "Places":
        return cls(message, np.full(len(message), -1, np.int32))

    def repeat(self, counts: np.ndarray) -> "Places":
        """For messages that hold so many records each."""
        part = np.arange(counts.sum()) - (np.cumsum(counts) - counts + (counts == 1)).repeat(counts)
        return Places(self.message.repeat(counts), part.astype(np.int32))


class Points(NamedTuple):
    """The entries of `Point`, each as a list."""

    measurements: Sequence[str]
    tags: Sequence[Any]
    fields: Sequence[dict]
    times: list


class Parsed(NamedTuple):
    plain: Columns
    places: Places  # of the plain records
    points: list[tuple[Format, Points, Places]]
    packed: list[tuple[Packed, int]]  # each with its message's index
    faults: dict[int, str]  # by message

    @classmethod
    def of_table(cls, columns: Columns) -> "Parsed":
        return cls(columns, Places.alone(np.arange(columns.size)), [], [], {})


class Parser:
    """For the messages of one topic or file. It gets faster once it has seen some."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._learner = Learner(recogniser)

    def parse(self, messages: Sequence[bytes]) -> Parsed:
        fitting = Spans.of(messages).up_to(MAX_MESSAGE_BYTES)
        points = []
        metrics, misses = self._decode_telegraf(fitting)
        if metrics and self._recogniser.telegraf:
            places = Places.alone(np.delete(np.arange(len(messages)), misses))
            if isinstance(metrics[0], telegraf.Batch):
                places = places.repeat(np.array([len(batch.metrics) for batch in metrics]))
                metrics = [metric for batch in metrics for metric in batch.metrics]
            points.append((self._recogniser.telegraf, Points(*telegraf.to_columns(metrics)), places))
            scanned: dict[str, ArrayColumn] = {}
            fits = np.zeros(len(messages), bool)
        else:
            scanned, fits = self._learner.scan(fitting)
            misses = np.flatnonzero(~fits).tolist()
        slow = _OneByOne(self._recogniser, messages, misses)
        return Parsed(*_plain(scanned, fits, slow.plain), points + slow.points(), slow.packed, slow.faults)

    def _decode_telegraf(self, messages: Sequence[bytes]) -> tuple[list[Any], list[int]]:
        """The metrics, and the indices of the other messages. Nothing, unless a probe finds a metric."""
        if self._recogniser.telegraf and messages:
            some = messages[0], messages[len(messages) // 2]
            probes = [probe for probe in some if b"fields" in probe[:_PROBED_BYTES] or probe[:1].isalpha()]
            for probe, decode in product(probes, telegraf.DECODERS):
                if not decode_each(decode, [probe])[1]:
                    metrics, misses = decode_each(decode, messages)
                    return [metric for metric in metrics if metric is not None] if misses else metrics, misses
        return [], []


def _plain(
    scanned: dict[str, ArrayColumn], fits: np.ndarray, slow: dict[int, list[tuple[int, dict]]]
) -> tuple[Columns, Places]:
    """The messages that fit the scanner and the records read one by one, in order."""
    if not slow:
        places = Places.alone(np.flatnonzero(fits))
        return Columns(len(places.message), dict(scanned), {}), places
    counts = fits.astype(int)
    counts[list(slow)] = list(map(len, slow.values()))
    places, firsts = Places.alone(np.arange(len(counts)).repeat(counts)), np.cumsum(counts) - counts
    named: defaultdict[str, Any] = defaultdict(dict, {name: {} for name in scanned})
    for index, records in slow.items():
        for row, (part, record) in enumerate(records, int(firsts[index])):
            places.part[row] = part
            for name, value in record.items():
                named[name][row] = value
    rows, is_sparse = firsts[fits], counts.max() > 1  # a cell for each record of a large message could take gigabytes
    for name, column in scanned.items():
        cells = named[name]
        if is_sparse:
            cells.update(zip(rows.tolist(), column, strict=True))
        else:
            others = np.fromiter(cells, np.int64), Coded(list(cells.values()), np.arange(len(cells), dtype=np.int32))
            named[name] = overlay(len(places.message), (rows, column), others)
    return Columns(len(places.message), dict(named), {}), places


class _OneByOne:
    """What some of the messages hold, read by the definition."""

    def __init__(self, recogniser: Recogniser, messages: Sequence[bytes], indices: list[int]) -> None:
        self.plain: dict[int, list[tuple[int, dict]]] = defaultdict(list)
        self.packed: list[tuple[Packed, int]] = []
        self.faults: dict[int, str] = {}
        self._points: dict[Format, list[tuple[int, int, Point]]] = defaultdict(list)
        for index in indices:
            try:
                records = recogniser.read(messages[index])
            except Unusable as fault:
                self.faults[index] = str(fault)
                continue
            if isinstance(records, Packed):
                self.packed.append((records, index))
                continue
            for part, (spec, record) in enumerate(records, -(len(records) == 1)):
                if spec is None:
                    self.plain[index].append((part, record))
                else:
                    self._points[spec].append((index, part, record))

    def points(self) -> list[tuple[Format, Points, Places]]:
        groups = []
        for spec, found in self._points.items():
            message, part, points = zip(*found, strict=True)
            columns = Points(*map(list, zip(*points, strict=True)))
            groups.append((spec, columns, Places(np.array(message), np.array(part, np.int32))))
        return groups
