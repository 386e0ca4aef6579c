"""Finds a CSV file's separator and header from its first lines."""

import csv
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from driftline.errors import DriftlineError
from driftline.records.assembly.times import is_date, usual_names
from driftline.records.assembly.values import as_number, as_text
from driftline.records.limits import MAX_FIELDS, MAX_NAME_BYTES, check_length, quote

# The comma is last because it loses a tie: 1,5;2,5 is two numbers.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?')
_FIGURE = re.compile(r"[-+(−]?\d[\d.,:'\s]*[-)]?")


class Layout(NamedTuple):
    separator: str
    names: list[str | None]  # None for a column that only numbers the rows
    header: list[str]  # as written; empty if there is none
    n_leading_lines: int  # before the data


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def find_layout(text: str) -> Layout:
    """`text` is the start of the file."""
    all_lines = enumerate(text.split("\n"))
    lines = dict(islice(((n, line) for n, line in all_lines if line.strip(_SEPARATORS + ' "')), _SAMPLE_LINES))
    if not lines:
        return Layout(",", [], [], 0)
    separators = _SEPARATORS
    if hint := _EXCEL_HINT.fullmatch(lines[min(lines)]):
        separators = hint[1]
        del lines[min(lines)]
    separator, width = _find_separator([line for line in lines.values() if line[0] != "#"], separators)
    if width > MAX_FIELDS:
        raise DriftlineError(f"it has {width:,} columns, and the limit is {MAX_FIELDS:,}")
    rows = {n: list(map(as_text, _split_line(line, separator))) for n, line in lines.items()}
    data = [row for row in rows.values() if len(row) == width]
    measured = _find_measured(data[-_SAMPLE_LINES // 4 :])
    if not measured and len(rows) > 1 and (width == 1 or len(data) < 0.8 * len(rows)):
        raise DriftlineError("it is neither JSON Lines nor a table separated by , ; | or tabs")

    at = _find_header(rows, width, measured)
    if at is None:
        first = min((n for n, line in lines.items() if line[0] != "#"), default=0)
        if first in rows and len(rows[first]) != width:
            raise DriftlineError(
                f"line {first + 1}, {quote(lines[first])}, does not name the {width} columns that "
                f"{quote(separator)} separates below it; add a header that does"
            )
        return Layout(separator, _name([""] * width, data), [], first)

    header = rows[at]
    names = [header[0].removeprefix("#").lstrip() or header[0], *header[1:]]  # NumPy writes "# a,b"
    while len(names) > width and not names[-1]:
        names.pop()
    n_leading = at + 1 + _is_units(rows.get(at + 1, []), measured)
    below = [row for n, row in rows.items() if n >= n_leading and len(row) == width]
    return Layout(separator, _name(names + [""] * (width - len(names)), below), header, n_leading)


def _find_separator(lines: list[str], separators: str) -> tuple[str, int]:
    """The separator that splits most lines into the same number of cells, and that number."""
    best, best_count = (",", 1), (len(lines) - 1) // 2
    for separator in separators:
        widths = Counter(len(_split_line(line, separator)) for line in reversed(lines))
        for width, count in widths.most_common(1):
            if width > 1 and count > best_count:
                best, best_count = (separator, width), count
    return best


def _is_value(cell: str) -> bool:
    return as_number(cell) is not None or bool(_FIGURE.fullmatch(cell)) or is_date(cell)


def _find_measured(data: list[list[str]]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    columns = [list(filter(None, column)) for column in zip(*data, strict=True)]
    return [i for i, cells in enumerate(columns) if cells and 2 * sum(map(_is_value, cells)) >= len(cells)]


def _is_units(row: list[str], measured: list[int]) -> bool:
    """Whether the row has only words or dashes, and words only where the data has numbers and dates."""
    filled = [(i, cell) for i, cell in enumerate(row) if cell not in ("", "-")]
    return len(measured) > 1 and any(row) and all(i in measured and not _is_value(cell) for i, cell in filled)


def _find_header(rows: dict[int, list[str]], width: int, measured: list[int]) -> int | None:
    """The line above the data that has words where the data has numbers and dates.

    A title, export details, group names or units may do so too, but have fewer words or repeat them.
    """
    counting = list(map(str, range(width)))
    if width > 2 and rows and rows[min(rows)] in (counting, ["", *counting[:-1]]):
        return min(rows)  # pandas names columns by their number
    if not measured:
        return next((n for n, row in rows.items() if len(row) == width), None)
    best, best_merit = None, (False, 0, 0)
    for n, row in rows.items():
        n_words = sum(not _is_value(row[i]) for i in measured if i < len(row))
        is_filled = len(row) > measured[-1] and 2 * sum(map(bool, row)) > width
        if is_filled and not n_words:
            break
        merit = (is_filled and bool(usual_names(row)), n_words, len(set(row) - {""}))
        # Of two equals, the first is the header and the second its units, unless an empty line parts them.
        is_better = merit > best_merit or (merit == best_merit and n - 1 not in rows)
        if n_words and len(row) > measured[-1] and is_better:
            best, best_merit = n, merit
    return best


def _name(header: list[str], data: list[list[str]]) -> list[str | None]:
    """Distinct names. A column with none is named by its position from 0, like an array's items."""
    names: list[str | None] = []
    header_names = set(header)
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for position, written in enumerate(header):
        base = name = written or str(position)
        if not written and position == 0 and data:
            first_cells = [row[0] for row in data]
            if any(header) and first_cells == list(map(str, range(len(data)))):
                names.append(None)
                continue
            if is_date(first_cells[0]) and not usual_names(header):
                base = name = "time"
        while name in taken or (name != written and name in header_names):
            repeats[base] += 1
            name = f"{base}#{repeats[base] + 1}"
        check_length("a column's name", name, MAX_NAME_BYTES)
        taken.add(name)
        names.append(name)
    return names
