"""Columns to a batch: the one path that messages and files share, so that live equals file.

A record's cells are sorted by field, and missing ones are left out. So neither the order of its
fields nor its neighbours' fields leave a trace in it.
"""

import math
from collections.abc import Sequence

import numpy as np

from driftline.errors import DriftlineError
from driftline.records.batch import Batch, Origin, trim
from driftline.records.columns import ROW, TAGS, Columns, Value, factorize
from driftline.records.limits import (
    LIST_FIELDS,
    MAX_LABEL_BYTES,
    MAX_TEXT_BYTES,
    Unusable,
    check_length,
    list_names,
    quote,
)
from driftline.records.streams import Streams
from driftline.records.times import Clock, usual_names
from driftline.records.values import as_number, as_numbers, as_text, as_texts
from driftline.settings import Reading
from driftline_models.table import Field

FORMATS = ("auto",)


class Assembler:
    """Applies the settings to the rows of one family."""

    def __init__(self, family: str, reading: Reading) -> None:
        if reading.format not in (None, *FORMATS):
            raise DriftlineError(
                f"--format {quote(reading.format)} is not known; leave it out, and JSON, msgpack and CSV "
                "are told apart by their content."
            )
        self._reading = reading
        self._clock = Clock(reading.timezone)
        self._streams = Streams(family, reading)
        self._reserved = {*reading.key, *reading.tag, reading.label, ROW, TAGS}
        self._ignored = tuple(f"{name}." for name in reading.ignore)

    def time_names(self, columns: Columns) -> list[str]:
        """The fields that may hold the time, best first."""
        if self._reading.time is not None:
            return [self._reading.time] if self._reading.time in columns.named else []
        usual = usual_names(columns.named)
        return [name for name in usual if name == ROW or not (name in self._reserved or self._ignores(name))]

    def _ignores(self, name: str) -> bool:
        return f"{name}.".startswith(self._ignored)

    def feature_names(self, columns: Columns, time_names: list[str]) -> list[str]:
        names = columns.named.keys() - self._reserved.union(time_names)
        return sorted([name for name in names if not self._ignores(name)] if self._ignored else names)

    def needed_names(self, columns: Columns) -> list[str]:
        """The fields that give the time and the cells."""
        time_names = self.time_names(columns)
        return time_names + self.feature_names(columns, time_names)

    def assemble(
        self,
        columns: Columns,
        origin: Origin,
        offsets: np.ndarray,
        keys: list[bytes | None] | None = None,
        default_ms: Sequence[int] | None = None,
    ) -> Batch:
        """The usable rows. `columns.faults` gains the reasons for the others."""
        texts: dict[str, int] = {}
        time_names = self.time_names(columns)
        streams, stream = self._streams.find(columns, keys)
        time = self._times(columns, time_names, default_ms)
        label = self._labels(columns, texts)
        fields, width, field, value = _cells(columns, self.feature_names(columns, time_names), texts)
        batch = Batch(
            origins=[origin],
            streams=streams,
            fields=fields,
            texts=list(texts),
            origin=np.zeros(columns.size, np.int32),
            offset=offsets,
            part=np.full(columns.size, -1, np.int32),
            stream=stream,
            time=time,
            label=label,
            width=width,
            field=field,
            value=value,
        )
        return _without_faults(batch, columns.faults) if columns.faults else batch

    def _times(self, columns: Columns, names: list[str], default_ms: Sequence[int] | None) -> np.ndarray:
        time = self._clock.seconds(columns, names) if names else np.full(columns.size, math.nan)
        is_missing = np.isnan(time)
        if is_missing.any():
            reason = "no time"
            if self._reading.time is not None:
                reason = f"no value for --time {quote(self._reading.time)}{LIST_FIELDS}"
            elif default_ms is not None:
                default = np.array(default_ms, float)
                time = np.where(is_missing, default / 1000, time)
                is_missing &= ~(default >= 0)  # Kafka's mark for no timestamp is -1
            columns.blame(is_missing, {True: reason})
        return time

    def _labels(self, columns: Columns, texts: dict[str, int]) -> np.ndarray:
        if self._reading.label is None:
            return np.full(columns.size, -1, np.int32)
        labels, codes = as_texts(columns.coalesce([self._reading.label]))
        reasons = {}
        for code, label in enumerate(labels):
            try:
                check_length("the label", label, MAX_LABEL_BYTES)
            except Unusable as fault:
                reasons[code] = str(fault)
        columns.blame(codes, reasons)
        indices = [texts.setdefault(label, len(texts)) if label else -1 for label in labels]
        return np.array(indices, np.int32)[codes]


def _cells(
    columns: Columns, names: list[str], texts: dict[str, int]
) -> tuple[list[Field], np.ndarray, np.ndarray, np.ndarray]:
    """A batch's `fields`, `width`, `field` and `value`."""
    parts: tuple[list, list] = [], []  # numbers, then texts: the order in which fields sort
    for name in names:
        column = columns.named[name]
        rows, values = (list(column), list(column.values())) if isinstance(column, dict) else (None, column)
        for is_text, cells in _split(values, texts):
            parts[is_text].append((Field(is_text, name), rows, cells))
    ordered = parts[0] + parts[1]
    fields = [part[0] for part in ordered]

    dense = [code for code, part in enumerate(ordered) if part[1] is None]
    grid = np.array([ordered[code][2] for code in dense]).reshape(len(dense), columns.size)
    value = grid.T.ravel() + 0.0  # -0.0 becomes 0.0
    field = np.array([dense], np.int32).repeat(columns.size, axis=0).ravel()
    if len(dense) == len(ordered) and np.isfinite(value).all():
        return fields, np.full(columns.size, len(dense), np.int32), field, value

    present = np.flatnonzero(np.isfinite(value))
    row, field, value = present // max(len(dense), 1), field[present], value[present]
    if sparse := [(code, *part[1:]) for code, part in enumerate(ordered) if part[1] is not None]:
        codes, row_lists, arrays = zip(*sparse, strict=True)
        row = np.concatenate([row, *row_lists])
        field = np.concatenate([field, np.array(codes, np.int32).repeat(list(map(len, arrays)))])
        value = np.concatenate([value, *arrays]) + 0.0
        order = np.argsort(row * len(fields) + field, kind="stable")
        order = order[np.isfinite(value[order])]
        row, field, value = row[order], field[order], value[order]
    return fields, np.bincount(row, minlength=columns.size).astype(np.int32), field, value


def _split(values: list[Value], texts: dict[str, int]) -> list[tuple[bool, np.ndarray]]:
    """A column's numbers and its indices into `texts`, each marked as text or not, and NaN elsewhere."""
    numbers = as_numbers(values)
    if numbers is not None:
        return [(False, numbers)]
    distinct, codes = factorize(values)
    found = list(map(as_number, distinct))
    indices = [
        texts.setdefault(_cut(as_text(value)), len(texts)) if number is None else None
        for value, number in zip(distinct, found, strict=True)
    ]
    both = ((False, found), (True, indices))
    return [(is_text, np.array(cells, float)[codes]) for is_text, cells in both if cells.count(None) < len(cells)]


def _cut(text: str) -> str:
    return text.encode()[:MAX_TEXT_BYTES].decode(errors="ignore")


def _without_faults(batch: Batch, faults: dict[int, str]) -> Batch:
    starts = batch.starts()
    for row, reason in faults.items():
        if reason.endswith(LIST_FIELDS):
            codes = batch.field[starts[row] : starts[row] + batch.width[row]].tolist()
            faults[row] += list_names([batch.fields[code].name for code in codes])
    return trim(batch.take(np.delete(np.arange(batch.size), list(faults))))
