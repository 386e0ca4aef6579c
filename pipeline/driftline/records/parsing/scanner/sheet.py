"""Where a kernel writes the values that it finds."""

from typing import NamedTuple

import numpy as np

from driftline_models.lanes import inline

ROW, COLUMN, START, END = range(4)


class Sheet(NamedTuple):
    numbers: np.ndarray  # (n_columns, n_messages), NaN where there is none
    others: np.ndarray  # (4, room): the values that are left to a library, each with its place
    n_others: np.ndarray  # (1,)
    fits: np.ndarray  # (n_messages,)


def blank(n_columns: int, n_messages: int, n_bytes: int) -> Sheet:
    others = np.empty((4, min(n_columns * n_messages, n_bytes)), np.int64)
    return Sheet(np.full((n_columns, n_messages), np.nan), others, np.zeros(1, np.int64), np.empty(n_messages, bool))


@inline
def put_number(sheet: Sheet, row: int, column: int, number: float) -> None:
    sheet.numbers[np.uint64(column), np.uint64(row)] = number


@inline
def put_other(sheet: Sheet, row: int, column: int, start: int, end: int) -> None:
    others, at = sheet.others, np.uint64(sheet.n_others[0])
    others[ROW, at], others[COLUMN, at], others[START, at], others[END, at] = row, column, start, end
    sheet.n_others[0] += 1
