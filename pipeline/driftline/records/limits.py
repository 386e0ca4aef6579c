"""What one message may hold. Together these keep a packed record under 900 KB."""

import re
from collections.abc import Collection

MAX_MESSAGE_BYTES = 4 << 20
MAX_SENT_BYTES = 1_000_000  # by `replay` and `Producer`: what Kafka takes by default
MAX_RECORDS = 100_000  # in a message; in OTLP, points
MAX_FAMILIES = 5000  # in a message
MAX_DEPTH = 16
MAX_FIELDS = 2000
MAX_NAME_BYTES = 256  # of a measurement, or of a field with its dots
MAX_TEXT_BYTES = 100  # a longer text cell is cut, since it is prose and its record is still of use
MAX_STREAM_BYTES = 1024
MAX_TAGS_BYTES = 8192
MAX_LABEL_BYTES = 1024

_SURELY_FITS = MAX_NAME_BYTES // 4  # a character has up to 4 bytes

TOO_LONG = f"longer than {MAX_MESSAGE_BYTES:,} bytes"
TOO_WIDE = f"more than {MAX_FIELDS:,} fields"
# A reason that ends like this is completed with the names of the record's fields.
LIST_FIELDS = "; its other fields are: "
# In place of a reason: --include or --exclude skips the record, and nothing is wrong with it.
NOT_CHOSEN = "not chosen"

_DETAILS = re.compile(r""" \(.*|: ['"].*|; its .*""", re.DOTALL)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class Unusable(Exception):
    """One message or row cannot become a record. The text says why."""


def check_length(what: str, text: str, max_bytes: int) -> None:
    if len(text.encode()) > max_bytes:
        raise Unusable(f"{what} is longer than {max_bytes:,} bytes: {quote(text)}")


def check_names(names: Collection[str]) -> None:
    for name in names:
        if len(name) > _SURELY_FITS:
            check_length("a field's name", name, MAX_NAME_BYTES)


def check_count(n_records: int) -> None:
    if n_records > MAX_RECORDS:
        raise Unusable(f"more than {MAX_RECORDS:,} records in one message")


def cause_of(reason: str) -> str:
    """A reason without what is particular to one message, so that like reasons are equal."""
    return _DETAILS.sub("", reason if reason.startswith("no value for") else _QUOTED.sub("'…'", reason))


def quote(value: object) -> str:
    """A value as an error shows it: short, and on one line."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def list_names(names: list[str], most: int = 50) -> str:
    shown = ", ".join(quote(name)[1:-1] for name in names[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
