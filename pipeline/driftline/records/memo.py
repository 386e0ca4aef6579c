"""A cache for what follows from input, whose entries may be of any size."""

from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

_MAX_CHARACTERS = 32 << 20  # of all keys: about 200,000 usual streams
_ENTRY_OVERHEAD = 100


class _Memo(dict):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self._size = function, 0

    def __missing__(self, key: Any) -> Any:
        result = self._function(key)
        if self._size > _MAX_CHARACTERS:
            self.clear()
            self._size = 0
        self._size += len(repr(key)) + _ENTRY_OVERHEAD
        self[key] = result
        return result


def memo(function: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """`function` takes one hashable argument. Its exceptions are not kept."""
    return _Memo(function).__getitem__
