"""Setting a process up for work that makes and drops many objects and large buffers."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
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


def release_freed() -> None:
    """Give back the holes that growing arrays have left."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
