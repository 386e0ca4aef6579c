"""Times as producers and people write them, to epoch seconds."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import repeat
from operator import itemgetter, sub
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from driftline.errors import DriftlineError
from driftline.records.assembly.values import as_number, as_numbers, as_text
from driftline.records.limits import LIST_FIELDS, Unusable, quote
from driftline.records.parsing.columns import ROW, Columns, Value, factorize

# In order of precedence: beside a `timestamp`, a `time` is often a duration and a `date` only a day.
USUAL_NAMES = (
    *("@timestamp", "timestamp", "time_stamp", "time stamp", "timestamp_ms", "timestamp_ns", "timestamp_utc"),
    *("time_utc", "event_time", "eventtime", "_time", "ts"),
    *("datetime", "date_time", "date time", "date/time", "time", "date", ROW),
)
_RANKS = {name: rank for rank, name in enumerate(USUAL_NAMES)}

# A number below 1e11 is seconds, which reaches the year 5138. Then come ms, µs and ns.
_UNIT_LIMITS = np.array([1e11, 1e14, 1e17, 1e20])
_PER_SECOND = np.array([1.0, 1e3, 1e6, 1e9, math.nan])
_EPOCH = datetime(1970, 1, 1)

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_DAY_TOKEN = re.compile(r"\d+|[^\W\d]+|\+")
_TIME_OF_DAY = re.compile(
    r"(?:^|[ t_]|(?<=/\d{4}):)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]m)?"
    r"\s*(z|utc|gmt)?(?:([+-]\d\d(?::?\d\d)?)(?: [a-z]{3,5})?)?"
)
_MAX_TIME_CHARACTERS = 64

Stamps = Sequence[int] | np.ndarray  # of Kafka messages, in ms


def usual_names(names: Iterable[str]) -> list[str]:
    """Those of the names that usually hold the time, best first."""
    usual = [name for name in names if name.lower() in _RANKS]
    return sorted(usual, key=lambda name: (_RANKS[name.lower()], name))


class Clock:
    """Reads times. Those that name no zone are in `timezone`."""

    def __init__(self, timezone: str, date_order: str | None) -> None:
        self._day_first = None if date_order is None else date_order == "day-first"
        try:
            self._zone = UTC if timezone.upper() == "UTC" else ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise DriftlineError(
                f"--timezone {quote(timezone)} is not a time zone; use a name such as UTC or Europe/Paris."
            ) from None

    def seconds(
        self, columns: Columns, names: list[str], default_ms: Stamps | None, demanded: str | None
    ) -> np.ndarray:
        """Each row's time under the first of `names` that it has, or else its default unless --time `demanded` it.

        A row with no time, or an unreadable one, becomes a fault.
        """
        time = self._stated(columns, names) if names else np.full(columns.size, math.nan)
        is_missing = np.isnan(time)
        if is_missing.any():
            if demanded is None and default_ms is not None:
                default = np.array(default_ms, float)
                time = np.where(is_missing, default / 1000, time)
                is_missing &= ~(default >= 0)  # Kafka's mark for no timestamp is -1
            reason = "no time" if demanded is None else f"no value for --time {quote(demanded)}{LIST_FIELDS}"
            columns.blame(is_missing, {True: reason})
        return time

    def _stated(self, columns: Columns, names: list[str]) -> np.ndarray:
        values = columns.coalesce(names)
        numbers = as_numbers(values)
        if numbers is not None:
            seconds = _scale(numbers)
            is_too_large = np.isnan(seconds) & np.isfinite(numbers)
            if not is_too_large.any():
                return seconds
        distinct, codes = factorize(values)
        with suppress(ValueError, TypeError, IndexError):
            return self._from_iso(distinct)[codes]
        return self._one_by_one(columns, distinct, codes)

    def _from_iso(self, texts: list[Any]) -> np.ndarray:
        if set(map(itemgetter(4), texts)) != {"-"}:  # or `fromisoformat` would take some numbers for dates
            raise ValueError
        return self._from_moments(list(map(datetime.fromisoformat, texts)))

    def _from_moments(self, moments: list[datetime]) -> np.ndarray:
        """Raises TypeError if only some have a zone."""
        has_zone = moments[0].tzinfo is not None
        spans = map(sub, moments, repeat(_EPOCH.replace(tzinfo=UTC) if has_zone else _EPOCH))
        if not has_zone and self._zone is not UTC:
            spans = map(sub, spans, map(self._zone.utcoffset, moments))
        return np.fromiter(map(timedelta.total_seconds, spans), float, len(moments))

    def _one_by_one(self, columns: Columns, distinct: list[Value], codes: np.ndarray) -> np.ndarray:
        numbers = np.full(len(distinct), math.nan)
        moments: tuple[dict[int, datetime], dict[int, datetime]] = {}, {}
        reasons = {}
        for code, value in enumerate(distinct):
            try:
                time = _read(value, self._day_first)
            except Unusable as fault:
                reasons[code] = str(fault)
                continue
            if isinstance(time, datetime):
                moments[time.tzinfo is None][code] = time
            else:
                numbers[code] = time
        seconds = _scale(numbers)
        for alike in filter(None, moments):
            seconds[list(alike)] = self._from_moments(list(alike.values()))
        columns.blame(codes, reasons)
        return seconds[codes]


def _scale(numbers: np.ndarray) -> np.ndarray:
    return numbers / _PER_SECOND[_UNIT_LIMITS.searchsorted(np.abs(numbers), "right")] + 0.0


def _read(value: Value, day_first: bool | None) -> float | datetime:
    if isinstance(value, str) and value[4:5] == "-":
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    number = as_number(value)
    if number is None:
        return read_date(as_text(value), day_first)
    if _UNIT_LIMITS[-1] <= abs(number) < math.inf:
        raise Unusable(f"the time {number:g} is too large even for epoch nanoseconds")
    return number


def read_date(text: str, day_first: bool | None = None) -> datetime:
    """A date, and perhaps a time of day, in any usual spelling. `day_first` settles 01/02/2024."""
    if len(text) <= _MAX_TIME_CHARACTERS:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        with suppress(ValueError, OverflowError):
            day, time_of_day = _split(text.lower())
            days = _days(day, day_first)
            if len(days) > 1:
                raise Unusable(
                    f"the time {quote(text)} could have the day or the month first; say which with --date-order"
                )
            if days:
                return datetime.fromisoformat(f"{days[0]}T{time_of_day}")
    raise Unusable(f"the time {quote(text)} is neither a date, such as 2024-01-31T10:00:00Z, nor epoch time")


def is_date(text: str) -> bool:
    for day_first in (True, False):
        with suppress(Unusable):
            return bool(read_date(text, day_first))
    return False


def _split(text: str) -> tuple[str, str]:
    """The day as it was written, and the time of day in ISO 8601."""
    found = _TIME_OF_DAY.search(text)
    if not found:
        return text, "00"
    hour, minute, second, fraction, half, utc, offset = found.groups()
    if half:
        hour = str(int(hour) % 12 + 12 * (half == "pm"))
    zone = offset or ("Z" if utc else "")
    day = f"{text[: found.start()]} {text[found.end() :]}"
    return day, f"{hour:0>2}:{minute}:{second or '00'}.{fraction or 0}{zone}"


@lru_cache(maxsize=4096)
def _days(text: str, day_first: bool | None) -> list[str]:
    """Every day that the text could mean, in ISO 8601."""
    first, second, third = _DAY_TOKEN.findall(_WEEKDAY.sub("", text))
    if len(first) == 4 and first.isdigit():
        readings = [(first, second, third)]
    elif len(third) not in (2, 4):
        readings = []
    else:
        year = third if len(third) == 4 else ("20" if third < "69" else "19") + third  # as in POSIX
        if first.isalpha():
            day_first = False
        elif second.isalpha() or (day_first is None and f"{first}.{second}." in text):
            day_first = True
        readings = [(year, second, first)] * (day_first is not False)
        readings += [(year, first, second)] * (day_first is not True)
    days = set()
    for year, month, day in readings:
        with suppress(ValueError):
            days.add(date(int(year), _MONTH_NUMBERS.get(month) or int(month), int(day)).isoformat())
    return sorted(days)
