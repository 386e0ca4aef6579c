"""Rows as named columns of raw values: how records of no known format are held."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

Value = int | float | str | bool | None


class TextColumn(Sequence[str]):
    """A text for every row, held with no Python object for each."""

    @property
    @abstractmethod
    def numbers(self) -> np.ndarray | None:
        """What `as_numbers` gives."""

    @property
    @abstractmethod
    def factors(self) -> tuple[list[str], np.ndarray]:
        """What `factorize` gives."""


# A value for every row, or for some rows by their number. Null and absent mean the same.
Column = list[Value] | TextColumn | dict[int, Value]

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
        if isinstance(column, TextColumn):
            column = self.named[name] = list[Value](column)
        return column

    def blame(self, codes: np.ndarray, reasons: dict[int, str]) -> None:
        """Fault the rows whose code has a reason."""
        if reasons:
            rows = np.flatnonzero(np.isin(codes, list(reasons)))
            for row, code in zip(rows.tolist(), codes[rows].tolist(), strict=True):
                self.faults.setdefault(row, reasons[code])


def entries(column: Column) -> Iterable[tuple[int, Value]]:
    return column.items() if isinstance(column, dict) else enumerate(column)


def transpose(cells: list[Value], width: int) -> Iterator[list[Value]]:
    """The columns of rows that lie end to end."""
    return (cells[start::width] for start in range(width))


def factorize(values: Any, size: int | None = None) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and each value's index among them. An iterator needs its `size`."""
    if isinstance(values, TextColumn):
        return values.factors
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, values), np.int32, len(values) if size is None else size)
    return list(index), codes
