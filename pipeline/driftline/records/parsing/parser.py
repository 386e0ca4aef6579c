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
from driftline.records.parsing.columns import Columns
from driftline.records.parsing.recogniser import Recogniser
from driftline.records.parsing.shapes import Shapes, decode_each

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
        self._shapes = Shapes(recogniser)

    def parse(self, messages: list[bytes]) -> Parsed:
        fitting = messages
        if max(map(len, messages), default=0) > MAX_MESSAGE_BYTES:
            fitting = [b"" if len(message) > MAX_MESSAGE_BYTES else message for message in messages]
        everywhere = np.arange(len(messages))
        points = []
        structs: list[Any]
        metrics, misses = self._decode_telegraf(fitting)
        if metrics and self._recogniser.telegraf:
            places = Places.alone(np.delete(everywhere, misses) if misses else everywhere)
            if isinstance(metrics[0], telegraf.Batch):
                places = places.repeat(np.array([len(batch.metrics) for batch in metrics]))
                metrics = [metric for batch in metrics for metric in batch.metrics]
            points.append((self._recogniser.telegraf, Points(*telegraf.to_columns(metrics)), places))
            structs, n_plain = [], 0
        else:
            structs, misses = self._shapes.decode(fitting)
            n_plain = 1
        if not misses:
            columns = Columns(len(structs), self._shapes.columns(structs), {})
            return Parsed(columns, Places.alone(everywhere[: len(structs)]), points, [], {})

        slow = _OneByOne(self._recogniser, messages, misses)
        counts = np.full(len(messages), n_plain)
        counts[misses] = [len(slow.plain.get(index, ())) for index in misses]
        columns, places = self._plain(structs if len(misses) < len(structs) else [], counts, slow)
        return Parsed(columns, places, points + slow.points(), slow.packed, slow.faults)

    def _decode_telegraf(self, messages: list[bytes]) -> tuple[list[Any], list[int]]:
        """The metrics, and the indices of the other messages. Nothing, unless a probe finds a metric."""
        if self._recogniser.telegraf and messages:
            some = messages[0], messages[len(messages) // 2]
            probes = [probe for probe in some if b"fields" in probe[:_PROBED_BYTES] or probe[:1].isalpha()]
            for probe, decode in product(probes, telegraf.DECODERS):
                if not decode_each(decode, [probe])[1]:
                    metrics, misses = decode_each(decode, messages)
                    return [metric for metric in metrics if metric is not None] if misses else metrics, misses
        return [], []

    def _plain(self, structs: list[Any], counts: np.ndarray, slow: "_OneByOne") -> tuple[Columns, Places]:
        """The structs and the records read one by one, in order. `counts` says how many each message has."""
        places = Places.alone(np.arange(len(counts)).repeat(counts))
        named: defaultdict[str, Any] = defaultdict(dict)
        firsts = (np.cumsum(counts) - counts).tolist()
        if structs and counts.max() <= 1:
            named.update(self._shapes.columns([structs[index] for index in places.message.tolist()]))
        elif structs:  # a blank struct for each record of a large message could take gigabytes
            held = np.flatnonzero(counts == 1).tolist()
            for name, column in self._shapes.columns([structs[index] for index in held]).items():
                named[name] = dict(zip(map(firsts.__getitem__, held), column, strict=True))
        for index, records in slow.plain.items():
            for row, (part, record) in enumerate(records, firsts[index]):
                places.part[row] = part
                for name, value in record.items():
                    named[name][row] = value
        return Columns(len(places.message), dict(named), {}), places


class _OneByOne:
    """What some of the messages hold, read by the definition."""

    def __init__(self, recogniser: Recogniser, messages: list[bytes], indices: list[int]) -> None:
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
