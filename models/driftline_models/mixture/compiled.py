"""How the per-record kernels are compiled."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import types
from numba.extending import intrinsic

from driftline_models.lanes import Span

Function = TypeVar("Function", bound=Callable[..., Any])
_HERE = Path(__file__).parent


@functools.cache
def _checksum(folder: Path) -> int:
    sources = sorted({*folder.glob("*.py"), *_HERE.glob("*.py"), *(_HERE.parent / "lanes").glob("*.py")})
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, with no reference counting, and cache it."""
    # Numba's cache misses changes to callees in other files, so the entry's name covers them.
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function)).parent):08x}"
    return numba.njit(cache=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)(function)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return numba.extending.register_jitable(error_model="numpy", _nrt=False, forceinline=False)(function)


def _marking(*attributes: str) -> Any:
    """What an `intrinsic` returns, to give these attributes to the function that calls it."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        for attribute in attributes:
            builder.function.attributes.add(attribute)
        return context.get_dummy_value()

    return types.none(), generate


@intrinsic
def keep_apart(_typing: Any) -> Any:
    """Keep LLVM from inlining the function that calls this."""
    return _marking("noinline")


@intrinsic
def compile_small(_typing: Any) -> Any:
    """Keep LLVM from inlining, unrolling or vectorising the function that calls this, which seldom runs.

    Numba optimises a function again within each caller, which takes over a minute once loops have been multiplied so.
    """
    return _marking("noinline", "optsize")


@helper
def fill(target: Span, value: float, count: int) -> None:
    for i in range(count):
        target[i] = value
