"""Records of no known format, which come as columns, to a batch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from driftline.records.account import LEFT_OUT
from driftline.records.assembly import cells, streams
from driftline.records.assembly.choices import Choices
from driftline.records.assembly.times import Clock, Stamps, usual_names
from driftline.records.assembly.values import as_numbers, as_text, comparable
from driftline.records.batch import Batch, Stream
from driftline.records.formats.packed import Packed
from driftline.records.limits import MAX_TAGS_BYTES, check_length
from driftline.records.memo import memo
from driftline.records.parsing.columns import ROW, TAGS, Columns, factorize
from driftline_models.table import Field


class PlainAssembler:
    """Applies the settings to the rows of one family."""

    def __init__(self, family: str, choices: Choices, clock: Clock) -> None:
        self._family, self._choices, self._clock = family, choices, clock
        self._stream_by: dict[tuple[str, ...], Callable[[Any], Stream]] = {}  # by the tags that a fetch has
        self._packed_stream = memo(self._build_packed_stream)

    def time_names(self, columns: Columns) -> list[str]:
        """The fields that may hold the time, best first."""
        choices = self._choices
        if choices.time is not None:
            return [choices.time] if choices.time in columns.named else []
        usual = usual_names(columns.named)
        return [name for name in usual if name == ROW or not (name in choices.reserved or choices.ignores(name))]

    def features(self, columns: Columns, time_names: list[str]) -> dict[str, str]:
        """The marked name of each field that is a feature."""
        names = [name for name in columns.named if name not in time_names and name not in (ROW, TAGS)]
        found = zip(names, map(self._choices.feature, names), strict=True)
        return {name: marked for name, marked in found if marked is not None}

    def needed_names(self, columns: Columns) -> list[str]:
        """The fields that give the time, the cells and the label."""
        time_names, label = self.time_names(columns), self._choices.label
        return [*time_names, *self.features(columns, time_names), *([label] if label in columns.named else [])]

    def assemble(self, columns: Columns, keys: Sequence[bytes | None] | None, default_ms: Stamps | None) -> Batch:
        """Every row. `columns.faults` gains the reasons against those that cannot be used."""
        texts: cells.Texts = {}
        time_names = self.time_names(columns)
        if columns.size:
            self._note_time(time_names)
        found, stream = self._streams(columns, keys)
        time = self._clock.seconds(columns, time_names, default_ms, self._choices.time)
        label = cells.read_labels(columns, self._choices.label, texts)
        values = _cells(columns, self.features(columns, time_names), texts)
        return cells.make_batch(found, stream, time, label, values, texts)

    def assemble_packed(self, packed: Packed, rows: Columns) -> Batch:
        """A packed batch names its own streams and times."""
        heads: list = packed.streams
        if packed.tags:
            heads = [(name, *packed.tags.get(name, {}).items()) for name in heads]
        found = streams.find_streams(self._packed_stream, heads, packed.stream, rows)
        marked = enumerate(map(self._choices.feature, packed.features))
        kept = sorted((Field(False, name), column) for column, name in marked if name is not None)
        values = cells.dense_cells([field for field, _ in kept], packed.values.take([at for _, at in kept], axis=1))
        label = np.full(rows.size, -1, np.int32)
        return cells.make_batch(found, packed.stream.copy(), packed.time + 0.0, label, values, {})

    def _note_time(self, names: list[str]) -> None:
        note = self._choices.account.note
        if not names or names[0] == ROW:
            note("the row number" if names else "the Kafka timestamp", "time", "no field has a usual name for a time")
        for rank, name in enumerate(names):
            if rank and name != ROW:
                note(name, LEFT_OUT, "a second time")
            elif name != ROW:
                note(name, "time", "--time" if self._choices.time else "a usual name for a time")

    def _streams(self, columns: Columns, keys: Sequence[bytes | None] | None) -> tuple[list[Stream], np.ndarray]:
        names = tuple(name for name in (*self._choices.tags, TAGS) if name in columns.named)
        parts: list = [comparable(columns.coalesce([name])) for name in names]
        if keys and not self._choices.key:
            parts.append(keys)
        parts = parts or [[None] * columns.size]
        heads, codes = factorize(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))
        if names not in self._stream_by:
            self._stream_by[names] = memo(partial(self._build_stream, names))
        return streams.find_streams(self._stream_by[names], heads, codes, columns), codes

    def _build_stream(self, names: tuple[str, ...], parts: Any) -> Stream:
        """`parts` holds the values of `names`, then perhaps the Kafka key. One alone is not in a tuple."""
        parts = parts if isinstance(parts, tuple) else (parts,)
        for part in parts:
            check_length("a key or tag", str(part), 3 * MAX_TAGS_BYTES)  # URL-encoding triples at worst
        given = {name: as_text(part) for name, part in zip(names, parts, strict=False)}
        pairs = [*parse_qsl(given.pop(TAGS, "")), *given.items()]
        tags = {name: text for name, text in pairs if text}
        if self._choices.key:
            return self._if_chosen(streams.name_by_key(self._choices.key, tags), tags)
        return self._if_chosen(streams.name_by_kafka_key(parts[-1] if len(parts) > len(names) else None), tags)

    def _build_packed_stream(self, head: Any) -> Stream:
        name, *tags = head if isinstance(head, tuple) else (head,)
        return self._if_chosen(name or streams.DEFAULT_NAME, dict(tags))

    def _if_chosen(self, name: str, tags: dict[str, str]) -> Stream:
        if not (self._choices.wants_name(name) and self._choices.wants_tags(tags)):
            return streams.SKIPPED
        return streams.make_stream(self._family, name, tags)


def _cells(columns: Columns, features: dict[str, str], texts: cells.Texts) -> cells.Cells:
    parts: list[tuple[Field, Any, np.ndarray]] = []  # each with its rows, or None for all
    for name, marked in features.items():
        column = columns.named[name]
        rows, values = (list(column), list(column.values())) if isinstance(column, dict) else (None, column)
        if (numbers := as_numbers(values)) is None:
            mixed, is_text = cells.read_mixed(values, texts)
            if is_text.any():
                parts.append((cells.text_field(marked), rows, np.where(is_text, mixed, np.nan)))
            if is_text.all():
                continue
            numbers = np.where(is_text, np.nan, mixed)
        parts.append((Field(False, marked), rows, numbers))
    parts.sort(key=lambda part: part[0])
    fields, row_lists, arrays = (list(each) for each in zip(*parts, strict=True)) if parts else ([], [], [])
    if row_lists.count(None) == len(parts):
        return cells.dense_cells(fields, np.array(arrays).reshape(len(parts), columns.size).T)
    row = np.concatenate([np.arange(columns.size) if rows is None else rows for rows in row_lists])
    field = np.arange(len(parts)).repeat(list(map(len, arrays)))
    return cells.loose_cells(fields, columns.size, row, field, np.concatenate(arrays))
