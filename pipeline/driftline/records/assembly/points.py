"""Records of a known format to a batch.

They come in many shapes, so they stay rows: what follows from a stream's tags or a shape's names is
worked out once, and the rest is done on all cells together. The cost does not depend on the shapes.
"""

from functools import reduce
from itertools import chain, filterfalse, repeat
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from driftline.records.account import LEFT_OUT
from driftline.records.assembly import cells, streams
from driftline.records.assembly.choices import Choices
from driftline.records.assembly.times import Clock, Stamps
from driftline.records.assembly.values import as_numbers, as_text, comparable
from driftline.records.batch import Batch, Stream
from driftline.records.formats import telegraf
from driftline.records.formats.point import Known, Tags
from driftline.records.formats.spec import Format
from driftline.records.limits import (
    MAX_FIELDS,
    MAX_NAME_BYTES,
    MAX_TAGS_BYTES,
    TOO_WIDE,
    Unusable,
    check_length,
    check_names,
    list_names,
)
from driftline.records.memo import memo
from driftline.records.parsing.columns import Columns, factorize
from driftline.records.parsing.documents import parse
from driftline.records.parsing.parser import Points
from driftline.records.patterns import matches
from driftline_models.table import Field

_OWN_TIME = "\0time"  # a name that no option can give


class _Shape(NamedTuple):
    """The features among a record's fields, sorted by name."""

    names: list[str]
    positions: list[int]
    size: int  # of all its fields


class PointAssembler:
    """Applies the settings to the records of one format."""

    def __init__(self, spec: Format, choices: Choices, clock: Clock) -> None:
        self._spec, self._choices, self._clock = spec, choices, clock
        # What an option may name beside the tags and the fields.
        self._own_names = ("name", *spec.time, "timestamp", "time") if spec.reader != "fields" or spec.value else ()
        self._time = None if choices.time in self._own_names[1:] else choices.time
        self._stream, self._shape = memo(self._build_stream), memo(self._build_shape)

    def assemble(self, points: Points, rows: Columns, default_ms: Stamps | None) -> Batch:
        """Every point. `rows.faults` gains the reasons against those that cannot be used."""
        choices, texts = self._choices, cells.Texts()
        for name in choices.reserved:
            rows.named[name] = [fields.get(name) for fields in points.fields]
        rows.named[_OWN_TIME] = points.times
        given = (comparable(rows.coalesce([name])) for name in choices.tags)
        heads, stream = factorize(zip(points.measurements, points.tags, *given, strict=True), rows.size)
        found = streams.find_streams(self._stream, heads, stream, rows)
        time = self._clock.seconds(rows, [self._time or _OWN_TIME], default_ms, self._time)
        label = cells.read_labels(rows, choices.label, texts)
        return cells.make_batch(found, stream, time, label, self._cells(points, rows, texts), texts)

    def _build_stream(self, head: tuple) -> Stream:
        measurement, raw_tags, *values = head
        choices, spec = self._choices, self._spec
        check_length("the measurement's name", measurement, MAX_NAME_BYTES)
        own = {name: text for name, value in _parse_tags(raw_tags) if (text := as_text(value))}
        given = {name: text for name, value in zip(choices.tags, values, strict=True) if (text := as_text(value))}
        for name in filterfalse(choices.account.names.__contains__, (*own, *self._own_names)):
            choices.see(name)
        known = {"name": measurement} | own | given
        # OTLP's records join several metrics, and its reader has chosen among those.
        if not (choices.wants_tags(known) and (spec.reader == "otlp" or choices.wants_name(measurement))):
            return streams.SKIPPED
        key, tags = self._sort_tags(measurement, own)
        tags |= {name: known[name] for name in choices.tags if name in known}
        if choices.key:
            name = streams.name_by_key(choices.key, tags, f"; its tags are: {list_names(list(own))}")
        else:
            name = streams.name_by_tags(measurement, key)
        return streams.make_stream(measurement, name, tags)

    def _sort_tags(self, measurement: str, own: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """Those of a record's own tags that name its stream, and those that go into events."""
        choices, kind = self._choices, self._choices.kind(measurement)
        key, tags = {}, {}
        for name, text in own.items():
            use, reason = LEFT_OUT, f"by the {self._spec.name} format"
            if choices.ignores(name):
                reason = "--ignore"
            elif self._spec.is_key(kind, name, text):
                use, key[name], tags[name] = "tag" if choices.key else "key", text, text
            elif matches(kind.tag, name):
                use, tags[name] = "tag", text
            if name in choices.key or (name in choices.tags and use == LEFT_OUT):
                use, reason = choices.reserved[name], f"--{choices.reserved[name]}"
            choices.account.note(name, use, reason)
        if self._own_names and not self._time:
            choices.account.note("the record's own time", "time", f"by the {self._spec.name} format")
        return key, tags

    def _build_shape(self, key: tuple[str, tuple[Any, ...]]) -> _Shape:
        measurement, names = key
        if len(names) > MAX_FIELDS:
            raise Unusable(TOO_WIDE)
        check_length("the measurement's name", measurement, MAX_NAME_BYTES)
        stated = [name if isinstance(name, Known) else (name, None) for name in names]
        check_names([name for name, _ in stated])
        marked = enumerate(self._choices.feature(name, measurement, role) for name, role in stated)
        kept = sorted((name, position) for position, name in marked if name is not None)
        return _Shape([name for name, _ in kept], [position for _, position in kept], len(names))

    def _shapes(self, points: Points, rows: Columns) -> tuple[list[_Shape], np.ndarray]:
        distinct, codes = factorize(zip(points.measurements, map(tuple, points.fields), strict=True), rows.size)
        shapes, reasons = [], {}
        for code, (measurement, names) in enumerate(distinct):
            try:
                shapes.append(self._shape((measurement, names)))
            except Unusable as fault:
                shapes.append(_Shape([], [], len(names)))
                reasons[code] = str(fault)
        rows.blame(codes, reasons)
        return shapes, codes

    def _cells(self, points: Points, rows: Columns, texts: cells.Texts) -> cells.Cells:
        shapes, shape = self._shapes(points, rows)
        names = sorted({name for each in shapes for name in each.names})
        codes = {name: code for code, name in enumerate(names)}
        # Tables of all the shapes' features, end to end.
        table_field = np.array([codes[name] for each in shapes for name in each.names], np.int32)
        table_position = np.fromiter(chain.from_iterable(each.positions for each in shapes), np.int64)
        widths, sizes = np.array([(len(each.names), each.size) for each in shapes], np.int32).T

        width = widths[shape]
        entry = np.repeat(_starts(widths)[shape] - _starts(width), width)
        entry += np.arange(len(entry))
        field, source = table_field[entry], np.repeat(_starts(sizes[shape]), width) + table_position[entry]
        value, text_cells = _read(reduce(iadd, map(dict.values, points.fields), []), source, texts)
        fields = [Field(False, name) for name in names]
        if not len(text_cells) and np.isfinite(value).all():
            return cells.Cells(fields, width, field, value + 0.0)
        with_text, field[text_cells] = np.unique(field[text_cells], return_inverse=True)
        field[text_cells] += len(names)
        fields += [cells.text_field(names[code]) for code in with_text.tolist()]
        return cells.loose_cells(fields, rows.size, np.arange(rows.size).repeat(width), field, value)


def _parse_tags(tags: Tags | bytes) -> Tags:
    if not isinstance(tags, bytes):
        return tags
    if len(tags) > 8 * MAX_TAGS_BYTES:  # escapes and white space aside
        raise Unusable(f"the text of the tags is longer than {MAX_TAGS_BYTES:,} bytes")
    return telegraf.read_tags(parse(tags))


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes, dtype=np.int64) - sizes


def _read(values: list[Any], wanted: np.ndarray, texts: cells.Texts) -> tuple[np.ndarray, np.ndarray]:
    """The `wanted` values as numbers or indices into `texts`, and where the latter are."""
    if (numbers := as_numbers(values)) is not None:
        return numbers[wanted], wanted[:0]
    chosen = np.fromiter(values, object, len(values))[wanted]
    is_odd = np.fromiter(map(isinstance, chosen.tolist(), repeat(str)), bool, len(chosen))
    odd = np.flatnonzero(is_odd)
    strings, chosen[odd] = chosen[odd].tolist(), None
    if (numbers := as_numbers(chosen.tolist())) is None:  # an integer of hundreds of digits
        numbers = cells.read_mixed(chosen.tolist(), texts)[0]
    numbers = numbers.copy()
    numbers[odd], is_text = cells.read_mixed(strings, texts)
    return numbers, odd[is_text]
