"""Plain messages to columns, quickly.

Most messages of a topic share a few shapes. A scanner made for the union of those reads them with no Python in
the loop. It refuses whatever it was not made for, and those messages go one by one through the recogniser. So the
scanner changes the speed, and never the result.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from driftline.records.limits import MAX_FIELDS, Unusable
from driftline.records.parsing.columns import ArrayColumn
from driftline.records.parsing.documents import flatten, is_msgpack, parse
from driftline.records.parsing.recogniser import Recogniser
from driftline.records.parsing.shape import Shape, merge
from driftline.records.spans import Spans

if TYPE_CHECKING:
    from driftline.records.parsing.scanner import Scanner

WORTH_BYTES = 1 << 18  # less than this is read one by one sooner than Numba is loaded
_SAMPLE_SIZE = 128
_MAX_SAMPLE_BYTES = 1 << 17  # of one message
_MAX_SPARSENESS = 10  # columns for each field of a usual message
# A shape that fits all messages may have grown too wide for them, so this many count as one miss.
_FITS_PER_MISS = 5000


class Learner:
    """Keeps a scanner that suits one topic or file."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._scanner: Scanner | None = None
        self._recent: deque[bytes] = deque(maxlen=_SAMPLE_SIZE)
        self._bytes_seen, self._misses_until_learning = 0, 0.0

    def scan(self, messages: Spans) -> tuple[dict[str, ArrayColumn], np.ndarray]:
        """The columns of the messages that fit the scanner, and whether each does."""
        self._bytes_seen += len(messages.buffer)
        if self._bytes_seen >= WORTH_BYTES and not self._recogniser.forced:
            is_learning = self._misses_until_learning <= 0
            latest = messages.take(slice(-_SAMPLE_SIZE if is_learning else -_SAMPLE_SIZE // 16, None))
            self._recent.extend([each for each in latest if len(each) <= _MAX_SAMPLE_BYTES])
            if is_learning:
                self._scanner = _learn(self._recent, self._recogniser)
                self._misses_until_learning = (8 if self._scanner else 32) * len(self._recent)
        columns: dict[str, ArrayColumn] = {}
        fits = np.zeros(len(messages), bool)
        # Many short messages after long ones would leave a huge sheet almost empty.
        if self._scanner and len(self._scanner.names) * len(messages) <= _MAX_SPARSENESS * len(messages.buffer):
            columns, fits = self._scanner.scan(messages)
        n_fitting = np.count_nonzero(fits)
        self._misses_until_learning -= len(messages) - n_fitting + len(messages) / _FITS_PER_MISS
        return columns if n_fitting else {}, fits


def _learn(messages: Iterable[bytes], recogniser: Recogniser) -> "Scanner | None":
    """A scanner for as many of the messages as can share one, if that is at least half."""
    samples = []
    for message in (each for each in messages if each.startswith((b"{", b"[")) or is_msgpack(each)):
        with suppress(Unusable):
            document = parse(message)
            is_array = isinstance(document, list) and not any(isinstance(item, dict | list) for item in document)
            if is_array or isinstance(document, dict):
                samples.append((is_msgpack(message), len(flatten(document)), document))
    if not samples:
        return None
    packed = 2 * sum(is_packed for is_packed, _, _ in samples) > len(samples)
    max_size = min(MAX_FIELDS, _MAX_SPARSENESS * (3 + median(width for _, width, _ in samples)))
    union: Shape | None = None
    n_fitting = 0
    for is_packed, _, document in samples:
        with suppress(Unusable):
            if is_packed != packed:
                continue
            if (wider := merge(union, document)) != union:
                paths = [name for name, _ in wider.walk()]
                if len(paths) > max_size or recogniser.may_claim(set(paths)):
                    continue
            union = wider
            n_fitting += 1
    return _scanner(union, packed) if union and 2 * n_fitting >= len(samples) else None


@lru_cache(maxsize=64)
def _scanner(shape: Shape, packed: bool) -> "Scanner | None":
    from driftline.records.parsing.scanner import Scanner

    names = shape.columns()
    # One message may have "a.b", and another "b" within "a".
    return Scanner(shape, packed) if len(set(names)) == len(names) else None
