"""What a format or a setting knows about a field, carried to scoring as a suffix on the field's name.

Decoding replaces the separator in every name that comes from input, so no producer can claim a role.
A field with no role is judged by its behaviour.
"""

from enum import StrEnum

SEPARATOR = "\x1f"


class Role(StrEnum):
    COUNTER = "counter"  # a running total, to become a rate
    GAUGE = "gauge"  # a measurement: neither a counter nor an identifier
    SUM = "sum"  # a histogram's running sum, to become a mean; its argument names the counter beside it

    # A record with a destination is a flow, and its stream is its source. These three are no features themselves.
    DESTINATION = "destination"  # text, or a number
    PORT = "port"  # at the destination
    FAILED = "failed"  # 1 or 0

    # Any value, and no feature. The record is traffic but not a whole connection: its stream may fall silent.
    PEER = "peer"


def mark(name: str, role: Role, argument: str = "") -> str:
    return f"{name}{SEPARATOR}{role}:{argument}" if argument else f"{name}{SEPARATOR}{role}"


def unmark(marked: str) -> tuple[str, Role | None, str]:
    """The name as people know it, its role, and the role's argument."""
    name, _, suffix = marked.partition(SEPARATOR)
    role, _, argument = suffix.partition(":")
    return name, Role(role) if role else None, argument


def harmless(name: str) -> str:
    return name.replace(SEPARATOR, "\ufffd")
