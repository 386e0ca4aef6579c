"""Names with wildcards: * is any text, and ? any one character."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache


@lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...]) -> re.Pattern[str]:
    # Brackets stand for themselves, since they are common in names: "Temperature [C]".
    return re.compile("|".join(translate(pattern.replace("[", "[[]")) for pattern in patterns))


def matches(patterns: tuple[str, ...], *names: str) -> bool:
    return bool(patterns) and any(map(_compile(patterns).match, names))


def with_nested(patterns: Iterable[str]) -> tuple[str, ...]:
    """Patterns for the same fields and all that is nested beneath them."""
    return tuple(each for pattern in patterns for each in (pattern, f"{pattern}.*"))
