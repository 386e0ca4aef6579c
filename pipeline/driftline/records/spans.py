"""Many messages in one buffer, with no Python object for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

# Kernels read whole words, and a zero stops them where a message is cut short.
PADDING = bytes(16)


class Spans(Sequence[bytes]):
    def __init__(self, buffer: bytes, starts: np.ndarray, ends: np.ndarray) -> None:
        self.buffer = buffer  # ends with PADDING
        self.starts, self.ends = starts, ends

    @classmethod
    def of(cls, items: Sequence[bytes]) -> Self:
        if isinstance(items, cls):
            return items
        lengths = np.fromiter(map(len, items), np.int64, len(items))
        ends = lengths.cumsum()
        spans = cls(b"".join([*items, PADDING]), ends - lengths, ends)
        spans._items = items
        return spans

    @property
    def data(self) -> np.ndarray:
        return np.frombuffer(self.buffer, np.uint8)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Any:
        return self.buffer[self.starts[index] : self.ends[index]]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._items)

    def take(self, indices: np.ndarray | slice) -> "Spans":
        return Spans(self.buffer, self.starts[indices], self.ends[indices])

    def up_to(self, most_bytes: int) -> "Spans":
        """The same, but with those that are longer made empty."""
        is_long = self.ends - self.starts > most_bytes
        return Spans(self.buffer, self.starts, np.where(is_long, self.starts, self.ends)) if is_long.any() else self

    @cached_property
    def _items(self) -> Sequence[bytes]:
        buffer = self.buffer
        return [buffer[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]
