"""What one record may hold. Together these keep a packed record under 800 KB."""

MAX_MESSAGE_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_FIELDS = 2000
MAX_NAME_BYTES = 256  # of a field, with its dots
MAX_TEXT_BYTES = 100  # a longer text cell is cut, since it is prose and its record is still of use
MAX_STREAM_BYTES = 1024
MAX_TAGS_BYTES = 8192
MAX_LABEL_BYTES = 1024

TOO_LONG = f"longer than {MAX_MESSAGE_BYTES:,} bytes"
# A reason that ends like this is completed with the names of the record's fields.
LIST_FIELDS = "; its other fields are: "


class Unusable(Exception):
    """One message or row cannot become a record. The text says why."""


def check_length(what: str, text: str, max_bytes: int) -> None:
    if len(text.encode()) > max_bytes:
        raise Unusable(f"{what} is longer than {max_bytes:,} bytes: {quote(text)}")


def quote(value: object) -> str:
    """A value as an error shows it: short, and on one line."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def list_names(names: list[str]) -> str:
    shown = ", ".join(quote(name)[1:-1] for name in names[:50]) or "none"
    return shown if len(names) <= 50 else f"{shown} and {len(names) - 50:,} more"
