"""Setting a process up for work that makes and drops many objects and large buffers."""

import ctypes
import gc
import mmap
import platform
import time

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_TRIM_EVERY_S, _TRIM_GROWTH_KIB = 30.0, 100_000
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_for_batches() -> None:
    """Call it once the libraries are loaded."""
    # The collector would otherwise walk the libraries' objects again and again: 40% of all time.
    gc.freeze()
    gc.set_threshold(200_000, 50, 50)
    if _GLIBC:
        # Keep freed buffers. Having the kernel map and zero each one anew takes a tenth of a worker's time.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def lasting_zeros(length: int, dtype: np.dtype) -> np.ndarray:
    """For state that grows. It takes memory only where it is written to, and leaves no hole in the heap."""
    return np.frombuffer(mmap.mmap(-1, length * dtype.itemsize, access=mmap.ACCESS_COPY), dtype)


class Trimmer:
    """Gives back the holes that growing arrays have left. Not always, since it gives back the kept buffers too."""

    def __init__(self) -> None:
        self._peak_kib, self._trimmed_at = 0, time.monotonic()

    def trim_if_due(self) -> None:
        if not _GLIBC:
            return
        from resource import RUSAGE_SELF, getrusage  # not on every system

        peak_kib = getrusage(RUSAGE_SELF).ru_maxrss
        if peak_kib > self._peak_kib + _TRIM_GROWTH_KIB or time.monotonic() - self._trimmed_at > _TRIM_EVERY_S:
            _GLIBC.malloc_trim(0)
            self._peak_kib, self._trimmed_at = peak_kib, time.monotonic()
