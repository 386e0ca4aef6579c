"""From a table in the user's units to points in the space where a GHSOG measures distance.

A number is centred and scaled so that its usual values lie between -1 and 1. Beyond that it grows
with its logarithm, so that a heavy tail neither drowns the other fields nor looks usual.
A text field is one-hot, with a slot per category and a last slot for all others. A point holds only the
slot that is hot; a neuron holds the numbers and then every slot.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from driftline_models.table import Field, Table

MAX_CATEGORIES = 128
FEW_CATEGORIES = 8  # so few are never taken for identifiers
MAX_WIDTH = 20_000  # numbers and slots together
MAX_SCALED = 16.0  # millions of times the usual range; no further, so that squares stay small
# Scaling is linear up to HEADROOM times the distance from the median that holds USUAL_SHARE of the values
# which differ from it: 6.6 standard deviations of a Gaussian.
USUAL_SHARE, HEADROOM = 0.9, 4.0
MISSING_SLOT = -1
_LARGEST = float(np.finfo(np.float64).max)


class Points(NamedTuple):
    numbers: np.ndarray  # (n_records, n_numbers) float64; NaN is missing
    slots: np.ndarray  # (n_records, n_texts) int32 column of a neuron, or MISSING_SLOT

    def take(self, rows: np.ndarray) -> "Points":
        return Points(self.numbers[rows], self.slots[rows])


@dataclass(frozen=True, eq=False)
class Encoding:
    fields: tuple[Field, ...]  # numbers, then text
    centre: np.ndarray  # (n_numbers,)
    scale: np.ndarray  # (n_numbers,)
    categories: tuple[tuple[str, ...], ...]  # per text field

    @cached_property
    def starts(self) -> np.ndarray:
        """(n_texts + 1,) the first slot of each text field, then the width of a neuron."""
        return np.cumsum([len(self.centre), *(len(known) + 1 for known in self.categories)])

    @cached_property
    def _slot_of(self) -> list[dict[str, int]]:
        return [
            {text: start + offset for offset, text in enumerate(known)}
            for start, known in zip(self.starts.tolist(), self.categories, strict=False)
        ]

    def columns_in(self, table: Table) -> np.ndarray:
        """(n_fields,) the table's column for each field, or -1 where it has none."""
        column_of = {field: column for column, field in enumerate(table.fields)}
        return np.array([column_of.get(field, -1) for field in self.fields], np.int64)

    def encode(self, table: Table) -> Points:
        values, columns, n_numbers = _values_of(table), self.columns_in(table), len(self.centre)
        numbers = np.empty((len(values), n_numbers))
        _scale_numbers(values, columns, self.centre, self.scale, numbers)
        slots = np.empty((len(values), len(self.categories)), np.int32)
        for index, slot_of in enumerate(self._slot_of):
            column, other = columns[n_numbers + index], self.starts[index + 1] - 1
            if column < 0:
                slots[:, index] = MISSING_SLOT
                continue
            codes = _codes_of(values[:, column])
            lookup = np.bincount(codes, minlength=1)
            used = np.flatnonzero(lookup[1:])
            lookup[used + 1] = [slot_of.get(table.texts[code], other) for code in used.tolist()]
            lookup[0] = MISSING_SLOT
            slots[:, index] = lookup[codes]
        return Points(numbers, slots)

    def decode_table(self, neurons: np.ndarray) -> Table:
        """Neurons as records in the user's units, each with its commonest category if that is a known one."""
        scaled = neurons[:, : len(self.centre)]
        linear = np.clip(scaled, -1, 1) * np.exp(np.maximum(np.abs(scaled) - 1, 0))
        with np.errstate(over="ignore"):
            columns = [np.clip(self.centre + self.scale * linear, -_LARGEST, _LARGEST)]
        texts: list[str] = []
        for known, start in zip(self.categories, self.starts, strict=False):
            commonest = neurons[:, start : start + len(known) + 1].argmax(axis=1, keepdims=True)
            columns.append(np.where(commonest < len(known), len(texts) + commonest, np.nan))
            texts += known
        return Table(self.fields, np.hstack(columns), texts)

    def decode(self, neuron: np.ndarray) -> list[float | str | None]:
        return self.first_record(self.decode_table(neuron[None]))

    def first_record(self, table: Table) -> list[float | str | None]:
        """Per field, its value in the table's first record, or None."""
        values = np.append(table.values[0], np.nan)[self.columns_in(table)].tolist()
        return [
            None if math.isnan(value) else table.texts[int(value)] if field.is_text else value
            for field, value in zip(self.fields, values, strict=True)
        ]


def fit_encoding(table: Table) -> Encoding:
    """Learn the scaling and categories. Fields with no value, and identifiers, are left out."""
    values = _values_of(table)
    numbers: dict[Field, tuple[float, float]] = {}
    texts: dict[Field, tuple[str, ...]] = {}
    for field, column in sorted({field: column for column, field in enumerate(table.fields)}.items()):
        present = values[:, column].copy()
        present = present[np.isfinite(present)]
        if not len(present):
            continue
        if not field.is_text:
            numbers[field] = _fit_number(present)
        elif known := _fit_categories(present, table.texts):
            texts[field] = known
    centre, scale = np.array(list(numbers.values())).reshape(-1, 2).T.copy()
    encoding = Encoding((*numbers, *texts), centre, scale, tuple(texts.values()))
    if encoding.starts[-1] > MAX_WIDTH:
        raise ValueError(
            f"the records have {encoding.starts[-1]:,} numbers and categories, and a model takes at most "
            f"{MAX_WIDTH:,}; leave some fields out"
        )
    return encoding


def _values_of(table: Table) -> np.ndarray:
    values = np.ascontiguousarray(table.values, np.float64)
    if values.ndim != 2 or values.shape[1] != len(table.fields):
        raise ValueError(f"the table has {len(table.fields)} fields, but values of shape {values.shape}")
    return values


def _codes_of(column: np.ndarray) -> np.ndarray:
    """0 for a missing text, else its index plus 1."""
    return np.fmax(column + 1, 0).astype(np.intp)


def _fit_number(values: np.ndarray) -> tuple[float, float]:
    ordered = np.sort(values)
    centre = float(ordered[len(ordered) // 2])
    with np.errstate(over="ignore"):
        deviations = np.abs(ordered - centre)
    # Differences of rounding are not a spread.
    deviations = deviations[deviations > 1e-14 * abs(centre)]
    if not len(deviations):
        return centre, abs(centre) / HEADROOM or 1 / HEADROOM
    rank = int(USUAL_SHARE * (len(deviations) - 1))
    return centre, min(float(np.partition(deviations, rank)[rank]) * HEADROOM, _LARGEST)


def _fit_categories(codes: np.ndarray, texts: Sequence[str]) -> tuple[str, ...]:
    counts: Counter[str] = Counter()
    for code, count in zip(*np.unique(codes.astype(np.intp), return_counts=True), strict=True):
        counts[texts[code]] += int(count)
    kept = sorted(counts, key=lambda text: (-counts[text], text))[:MAX_CATEGORIES]
    # Most values of an identifier are new each time, so that a new one is no evidence.
    repeats = sum(counts[text] for text in kept if counts[text] > 1)
    is_identifier = len(counts) > FEW_CATEGORIES and 2 * repeats < len(codes)
    return () if is_identifier else tuple(kept)


@numba.njit(cache=True, error_model="numpy")
def _scale_numbers(
    values: np.ndarray, columns: np.ndarray, centre: np.ndarray, scale: np.ndarray, numbers: np.ndarray
) -> None:
    for row in range(len(values)):
        for field in range(len(centre)):
            column = columns[field]
            scaled = (values[row, column] - centre[field]) / scale[field] if column >= 0 else np.nan
            if abs(scaled) > 1:
                scaled = math.copysign(min(1 + math.log(abs(scaled)), MAX_SCALED), scaled)
            numbers[row, field] = scaled
