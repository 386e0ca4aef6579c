"""Rows as named columns of raw values: how records of no known format are held."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from driftline.records.batch import pick, renumber

Value = int | float | str | bool | None
EXACT = 2**53  # a float holds every integer up to this


class ArrayColumn(Sequence[Any]):
    """A value for every row, held with no Python object for each."""

    @property
    def numbers(self) -> np.ndarray | None:
        """What `as_numbers` gives, if there is a quicker way to that than through `factors`."""
        return None

    @property
    def factors(self) -> tuple[list[Any], np.ndarray]:
        """What `factorize` gives, except that a value may come more than once."""
        return factorize(list(self))


class Numbers(ArrayColumn):
    """NaN is missing."""

    def __init__(self, numbers: np.ndarray) -> None:
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, row: Any) -> Value:  # type: ignore[override]
        return self._values[row]

    def __iter__(self) -> Iterator[Value]:
        return iter(self._values)

    @property
    def numbers(self) -> np.ndarray:
        return self._numbers

    @cached_property
    def _values(self) -> list[Value]:
        numbers = self._numbers
        values, is_whole = numbers.astype(object), (np.abs(numbers) <= EXACT) & (numbers == numbers.round())
        values[is_whole], values[np.isnan(numbers)] = numbers[is_whole].astype(np.int64), None
        return values.tolist()


class Coded(ArrayColumn):
    """Each row's value is `values[code]`."""

    def __init__(self, values: list[Any], codes: np.ndarray) -> None:
        self._values, self._codes = values, codes

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, row: Any) -> Any:
        return self._values[self._codes[row]]

    def __iter__(self) -> Iterator[Any]:
        return map(self._values.__getitem__, self._codes.tolist())

    @property
    def factors(self) -> tuple[list[Any], np.ndarray]:
        return self._values, self._codes

    def take(self, rows: np.ndarray) -> "Coded":
        used, codes = renumber(self._codes.take(rows), len(self._values))
        return Coded(pick(self._values, used), codes)


# A value for every row, or for some rows by their number. Null and absent mean the same.
Column = list[Value] | ArrayColumn | dict[int, Value]

# `replay` adds these to a message. They are never features.
ROW = "_row"
TAGS = "_tags"


class Columns(NamedTuple):
    size: int
    named: dict[str, Column]
    faults: dict[int, str]  # why a row cannot be used; the first reason stands

    def coalesce(self, names: Sequence[str]) -> Sequence[Value]:
        """Each row's first value, under any of `names`, that is not null, NaN or empty."""
        columns = [self.named[name] for name in names if name in self.named]
        if len(columns) == 1 and not isinstance(columns[0], dict):
            return columns[0]
        values: list[Value] = [None] * self.size
        for column in reversed(columns):
            for row, value in entries(column):
                if value is not None and value != "" and value == value:
                    values[row] = value
        return values

    def editable(self, name: str) -> list[Value] | dict[int, Value]:
        column = self.named[name]
        if isinstance(column, ArrayColumn):
            column = self.named[name] = list[Value](column)
        return column

    def blame(self, codes: np.ndarray, reasons: dict[int, str]) -> None:
        """Fault the rows whose code has a reason."""
        if reasons:
            rows = np.flatnonzero(np.isin(codes, list(reasons)))
            for row, code in zip(rows.tolist(), codes[rows].tolist(), strict=True):
                self.faults.setdefault(row, reasons[code])


def overlay(size: int, *layers: tuple[np.ndarray, ArrayColumn]) -> ArrayColumn:
    """A column from others, each with the rows that it fills. No row is in two."""
    if len(layers[-1][0]) == size:
        return layers[-1][1]
    if all(isinstance(column, Numbers) or all(map(_is_float, column.factors[0])) for _, column in layers):
        numbers = np.full(size, np.nan)
        for rows, column in layers:
            is_numbers = isinstance(column, Numbers)
            numbers[rows] = column.numbers if is_numbers else np.array(column.factors[0], float)[column.factors[1]]
        return Numbers(numbers)
    values: list[Value] = [None] * (sum(len(rows) for rows, _ in layers) < size)
    codes = np.zeros(size, np.int32)
    for rows, column in layers:
        distinct, own_codes = column.factors
        codes[rows] = own_codes + len(values)
        values += distinct
    return Coded(values, codes)


def _is_float(value: Any) -> bool:
    """Whether `Numbers` can hold it."""
    return value is None or type(value) is float or (type(value) is int and abs(value) <= EXACT)


def entries(column: Column) -> Iterable[tuple[int, Value]]:
    return column.items() if isinstance(column, dict) else enumerate(column)


def factorize(values: Any, size: int | None = None) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and each value's index among them. An iterator needs its `size`."""
    if isinstance(values, ArrayColumn):
        return values.factors
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, values), np.int32, len(values) if size is None else size)
    return list(index), codes
