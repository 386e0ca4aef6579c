"""Numbers and dates whose meaning only the whole file shows, rewritten so that each says it alone.

1,234 and 01/02/2024 each have two readings. Other values in the file usually rule one out.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from driftline.errors import DriftlineError
from driftline.records.assembly.times import read_date
from driftline.records.assembly.values import as_numbers
from driftline.records.files.units import split_unit
from driftline.records.limits import Unusable, quote
from driftline.records.parsing.columns import Columns, entries, factorize
from driftline.settings import Reading

_ANY_MARKS = (",", " ", "'", "’", "\xa0", "\u202f", "(", "-\n", "%", "°")
_NUMBER_START = re.compile(r"\n[^\S\n]*[-+(−.,]*\d")
_SIGN = re.compile(r"\((.+)\)|(.+)-|[-−](.+)")
_NUMBER = {  # by its decimal mark
    decimal: re.compile(
        rf"\+?(\d+|(?=[{decimal}]\d)|[1-9]\d{{0,2}}(?:[{group} '’\xa0\u202f]\d{{3}})+)"
        rf"(?:[{decimal}](\d+(?:[eE][-+]?\d+)?))?"
    )
    for decimal, group in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"^ *(\d\d?)[/-](\d\d?)[/-]\d\d", re.MULTILINE)
_COMPACT_DATES = re.compile(r"(?:(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:[0-5]\d){2})?\n)+")
_SERIAL_DATES = re.compile(r"(?:(?:3[6-9]|4\d|5[0-4])\d{3}(?:[.,]\d+)?\n)+")  # about 2000 to 2050
_TIME_ONLY = re.compile(r"\s*\d\d?:\d\d")


class Numbers:
    """Decimal commas, marks between thousands, accountants' minus signs and units in a CSV file."""

    def __init__(self) -> None:
        self._decimal: str | None = None

    def respell(self, columns: Columns, names: list[str]) -> None:
        """Rewrite the numbers in the columns `names`, and leave their other text alone."""
        named: dict[str, Any] = {name: columns.named[name] for name in names}
        marks = (*_ANY_MARKS, ".") if self._decimal == "," else _ANY_MARKS
        others = [name for name in names if self._decimal == "," or as_numbers(named[name]) is None]
        odd = [name for name in others if _has_marked_numbers(named[name], marks)]
        if odd and self._decimal is None:
            self._decimal = _find_decimal(list(named.values()))
            if self._decimal == ",":
                self.respell(columns, names)
                return
        for name in odd:
            cells = list(named[name])
            if self._decimal == "," and "." not in (text := "\n".join(cells)):
                pointed: list = text.replace(",", ".").split("\n")
                if len(pointed) == len(cells) and as_numbers(pointed) is not None:  # the usual case, quickly
                    columns.named[name] = pointed
                    continue
            plain = {cell: _plain(cell, self._decimal or ".") for cell in set(cells)}
            if self._decimal is None:
                for row, cell in enumerate(cells):
                    if "," in cell and plain[cell]:
                        reason = f"the comma in {quote(cell)} could mark decimals or thousands; rewrite it"
                        columns.faults.setdefault(row, reason)
            columns.named[name] = [plain[cell] or cell for cell in cells]


def _has_marked_numbers(cells: list[str], marks: tuple[str, ...]) -> bool:
    text = "\n".join(["", *factorize(cells)[0], ""])
    return any(mark in text for mark in marks) and bool(_NUMBER_START.search(text))


def _find_decimal(columns: list[list[str]]) -> str | None:
    """The mark with which more cells read as numbers."""
    cells = {cell for column in columns for cell in factorize(column)[0] if "," in cell or "." in cell}
    lead = sum(bool(_plain(cell, ",")) - bool(_plain(cell, ".")) for cell in cells)
    return None if lead == 0 else "," if lead > 0 else "."


def _plain(cell: str, decimal: str) -> str | None:
    cell, factor = split_unit(cell.strip())
    if negative := _SIGN.fullmatch(cell):
        cell = negative[negative.lastindex or 0]
    if not (number := _NUMBER[decimal].fullmatch(cell)):
        return None
    whole = number[1] if number[1].isdigit() else re.sub(r"\D", "", number[1])
    text = ("-" if negative else "") + whole + (f".{number[2]}" if number[2] else "")
    return text if factor == 1 else repr(float(text) * factor)


class Dates:
    """The time column of a file."""

    def __init__(self, read_ahead: Callable[[], Iterable[Columns]], reading: Reading) -> None:
        """`read_ahead` goes through the file once more, if it can."""
        self._read_ahead = read_ahead
        self._is_chosen = reading.time is not None
        self._is_compact: bool | None = None
        self._may_have_month_and_day = True
        self._is_order_given = reading.date_order is not None
        self._day_first: bool | None = None

    def respell(self, columns: Columns, names: list[str]) -> None:
        """`names` are the fields that may hold the time, best first."""
        _join_day_and_time(columns, names)
        name = names[0]
        if self._may_have_month_and_day and self._day_first is None and (text := _lines(columns, name)):
            self._learn(name, text)
        if not self._is_compact and self._day_first is None:
            return
        column = columns.editable(name)
        for row, value in list(entries(column)):
            text = str(value).strip()
            if self._is_compact and _COMPACT_DATES.fullmatch(text + "\n"):
                text = f"{text[:8]}T{text[8:] or '00'}"
            elif not _DAY_AND_MONTH.match(text):
                continue
            try:
                column[row] = read_date(text, self._day_first).isoformat()
            except Unusable as fault:
                columns.faults.setdefault(row, str(fault))

    def _learn(self, name: str, text: str) -> None:
        example = text.partition("\n")[0]
        if self._is_compact is None:
            self._is_compact = bool(_COMPACT_DATES.fullmatch(text))
            if not self._is_chosen and _SERIAL_DATES.fullmatch(text):
                raise DriftlineError(
                    f"{quote(name)} holds numbers such as {example}, which look like a spreadsheet's days; "
                    f"save them as dates, or pass --time {quote(name)} if they are seconds"
                )
        pairs = set() if self._is_order_given else _find_pairs(text)
        self._may_have_month_and_day = bool(pairs)
        if all(first == second for first, second in pairs):
            return
        for some in chain([pairs], (_find_pairs(_lines(ahead, name)) for ahead in self._read_ahead())):
            if lead := sum((first > 12) - (second > 12) for first, second in some):
                self._day_first = lead > 0
                return
        raise DriftlineError(
            f"the dates in {quote(name)}, such as {quote(example)}, could have the day or the month "
            "first; say which with --date-order day-first or month-first"
        )


def _lines(columns: Columns, name: str) -> str:
    return "".join(f"{value}\n" for value in columns.coalesce([name]) if value)


def _find_pairs(text: str) -> set[tuple[int, int]]:
    return {(int(first), int(second)) for first, second in _DAY_AND_MONTH.findall(text)}


def _join_day_and_time(columns: Columns, names: list[str]) -> None:
    """Where `date` has the day and `time` only the time of day, make `time` hold both."""
    by_lower = {name.lower(): name for name in names}
    with suppress(KeyError):
        day, time = columns.coalesce([by_lower["date"]]), columns.editable(by_lower["time"])
        for row, value in list(entries(time)):
            if isinstance(value, str) and _TIME_ONLY.match(value):
                time[row] = f"{str(day[row]).strip()} {value.strip()}"
