"""How the per-record kernels are compiled and how they address memory."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
from numba import types
from numba.extending import intrinsic

from driftline_models.lanes.kinds import DOUBLES
from driftline_models.lanes.memory import SpanType
from driftline_models.lanes.values import emit

# The address of float64 values inside an array. Unlike a slice it has no reference count and no
# negative indices. It is valid only while a caller holds the array.
Pointer: TypeAlias = Any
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
    return numba.extending.register_jitable(error_model="numpy", _nrt=False)(function)


@intrinsic
def compile_small(_typing: Any) -> Any:
    """Keep LLVM from inlining, unrolling or vectorising the function that calls this.

    Numba optimises a function again within each caller, which takes over a minute once loops have been
    multiplied so. The loops here are short, and gain little from it.
    """

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        for attribute in ("noinline", "optsize"):
            builder.function.attributes.add(attribute)
        return context.get_dummy_value()

    return types.none(), generate


@intrinsic
def at(_typing: Any, base: Any, offset: Any) -> Any:
    """A pointer `offset` values past a pointer, or into a contiguous float64 array."""
    is_array = isinstance(base, types.Array)
    if (base.stored if isinstance(base, SpanType) else base.dtype) != types.float64 or (
        is_array and base.layout != "C"
    ):
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(base)(context, builder, arguments[0]).data if is_array else arguments[0]
        if isinstance(base, SpanType):
            start = builder.bitcast(
                builder.extract_value(start, 0), context.get_value_type(types.CPointer(base.stored))
            )
        return builder.gep(start, [arguments[1]])

    return types.CPointer(types.float64)(base, types.intp), generate


@intrinsic
def block_at(_typing: Any, pointer: Any, block: Any) -> Any:
    """A block of a vector of features. Lanes beyond the last feature hold anything."""

    def build(builder: Any, start: Any, index: Any) -> Any:
        return builder.load(builder.gep(builder.bitcast(start, DOUBLES.vector.as_pointer()), [index]), align=8)

    return emit(DOUBLES(pointer, types.intp), build)


@helper
def fill(target: Pointer, value: float, count: int) -> None:
    for i in range(count):
        target[i] = value


@helper
def copy(target: Pointer, source: Pointer, count: int) -> None:
    for i in range(count):
        target[i] = source[i]
