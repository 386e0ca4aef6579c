"""What a raw value means as a number or as text.

Each function on a column gives exactly what the function on one value would, only faster.
"""

import math
import re
import struct
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from driftline.records.parsing.columns import ArrayColumn, Coded, Value, factorize

_BLANKS = ("", "-", "NA", "N/A", "n/a", "None", "null", "NULL", "\\N")
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
NULLS = _BLANKS + _SPREADSHEET_ERRORS
_NULLS: dict[Value, Value] = dict.fromkeys(NULLS)
_C_NAN = re.compile(r"[-+]?nan\(\w*\)", re.IGNORECASE | re.ASCII)  # such as -nan(ind), from Windows
_WORDS = {"true": 1.0, "false": 0.0, "null": math.nan}
_TYPOGRAPHY = str.maketrans("−－＋．", "--+.")
_MAX_NORMALIZED = 1024  # characters; normalizing can take quadratic time
_FLOATS = list[float | None]


def as_number(value: Value) -> float | None:
    """None if the value is text. A result that is not finite means missing."""
    if isinstance(value, str):
        value = as_text(value)
        if value in _NULLS:
            return math.nan
        try:
            return float(value if value.isascii() else value.translate(_TYPOGRAPHY))
        except ValueError:
            return math.nan if _C_NAN.fullmatch(value) else _WORDS.get(value.lower())
    try:
        return math.nan if value is None else float(value)
    except OverflowError:
        return math.nan


def as_numbers(values: Sequence[Value]) -> np.ndarray | None:
    """`as_number` of every value, or None if they need a closer look. Zero may lose its sign.

    The array is not to be changed.
    """
    if isinstance(values, ArrayColumn):
        if values.numbers is not None:
            return values.numbers
        distinct, codes = values.factors
        numbers = as_numbers(distinct)
        return None if numbers is None else numbers[codes]
    with suppress(struct.error):  # twice as quick as NumPy, but takes nothing other than numbers
        return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
    if isinstance(values[0], str):
        # msgspec reads JSON's spelling of a number in half the time that `float` takes.
        with suppress(ValueError):
            return np.fromiter(msgspec.convert(values, _FLOATS, strict=False), float, len(values))
    with suppress(ValueError, OverflowError):
        return np.fromiter(values, float, len(values))
    with suppress(ValueError, OverflowError):
        return np.fromiter(map(_NULLS.get, values, values), float, len(values))
    return None


def as_text(value: Value) -> str:
    """One spelling for 7, 7.0 and "7", and for the two ways to write an accent. Missing is empty."""
    if isinstance(value, str):
        text = value.replace("\0", "").strip()
        return unicodedata.normalize("NFC", text) if len(text) <= _MAX_NORMALIZED else text
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value) if math.isfinite(value) else ""
    return "" if value is None else str(value)


def comparable(values: Sequence[Value]) -> Sequence[Value]:
    """The values in a form where equal ones have the same text. To Python, True equals 1."""
    if isinstance(values, Coded):
        distinct, codes = values.factors
        return Coded(list(comparable(distinct)), codes)
    if not isinstance(values, ArrayColumn) and bool in set(map(type, values)):
        return list(map(as_text, values))
    return values


def as_texts(values: Sequence[Value]) -> tuple[list[str], np.ndarray]:
    """Texts, and each value's index among them."""
    distinct, codes = factorize(comparable(values))
    return list(map(as_text, distinct)), codes
