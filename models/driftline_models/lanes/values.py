"""The operations on lanes that are single LLVM instructions, or nearly."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin

from driftline_models.lanes.kinds import (
    DOUBLES,
    INTEGERS,
    LANES,
    MASK,
    OPERANDS,
    SINGLES,
    LanesType,
    call,
    common,
    typed,
)

Lanes: TypeAlias = Any  # eight numbers: float64, unless they come from integers or were asked for as float32
Mask: TypeAlias = Any  # eight truths
Build: TypeAlias = Callable[..., Any]  # emits an operation, from an IR builder and LLVM values


def _lanewise(function: Any, arity: int, on_floats: Build | None, on_integers: Build | None, gives: Any = None) -> None:
    """Extend a Python function or operator to lanes."""

    def choose(*kinds: Any) -> Any:
        has_lanes = any(isinstance(kind, LanesType) for kind in kinds)
        if len(kinds) != arity or not has_lanes or not all(isinstance(kind, OPERANDS) for kind in kinds):
            return None
        kind = common(*kinds)
        if kind in (INTEGERS, MASK) and (on_integers is None or (kind == MASK and on_floats)):
            kind = DOUBLES
        return (gives or kind)(*[kind] * arity) if on_floats or kind in (INTEGERS, MASK) else None

    def generate(_context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        build: Any = on_integers if signature.args[0] in (INTEGERS, MASK) else on_floats
        return build(builder, *arguments)

    typed(function, choose)
    lower_builtin(function, *[LanesType] * arity)(generate)


def _llvm(name: str) -> Build:
    def build(builder: Any, *arguments: Any) -> Any:
        kind = arguments[0].type
        return call(builder, f"llvm.{name}.v{LANES}{kind.element.intrinsic_name}", kind, *arguments)

    return build


def _comparisons(sign: str) -> tuple[Build, Build]:
    floats = ir.IRBuilder.fcmp_unordered if sign == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: floats(builder, sign, a, b), lambda builder, a, b: builder.icmp_signed(sign, a, b)


def _choice(compare: Build) -> Build:
    """As in Python, the first value wins a tie, and any comparison with NaN."""
    return lambda builder, a, b: builder.select(compare(builder, b, a), b, a)


_B = ir.IRBuilder
for _name, _floats, _integers in [
    ("add", _B.fadd, _B.add),
    ("sub", _B.fsub, _B.sub),
    ("mul", _B.fmul, _B.mul),
    ("truediv", _B.fdiv, None),
    ("and", None, _B.and_),
    ("or", None, _B.or_),
    ("lshift", None, _B.shl),
    ("rshift", None, _B.ashr),
]:
    for _form in f"__{_name}__", f"__i{_name}__":
        _lanewise(getattr(operator, _form), 2, _floats, _integers)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _lanewise(getattr(operator, _name), 2, *_comparisons(_sign), gives=MASK)
for _function, _sign in (min, "<"), (max, ">"):
    _floats, _integers = _comparisons(_sign)
    _lanewise(_function, 2, _choice(_floats), _choice(_integers))
for _name in "sqrt", "floor", "ceil":
    _lanewise(getattr(math, _name), 1, _llvm(_name), None)
_lanewise(abs, 1, _llvm("fabs"), None)
_lanewise(math.copysign, 2, _llvm("copysign"), None)
_lanewise(math.isnan, 1, lambda builder, a: builder.fcmp_unordered("uno", a, a), None, gives=MASK)
_lanewise(operator.neg, 1, _B.fneg, None)
_lanewise(operator.invert, 1, None, lambda builder, a: builder.xor(a, a.type([-1] * LANES)))

typed(operator.pow, lambda a, b: a(a, b) if a in (DOUBLES, SINGLES) and getattr(b, "literal_value", 0) == 2 else None)
lower_builtin(operator.pow, LanesType, types.Integer)(lambda _c, builder, _s, values: builder.fmul(*[values[0]] * 2))
typed(operator.getitem, lambda a, k: a.element(a, types.intp) if isinstance(a, LanesType) else None)
lower_builtin(operator.getitem, LanesType, types.Integer)(lambda _c, builder, _s, both: builder.extract_element(*both))


def emit(signature: Any, build: Build) -> Any:
    """What an `intrinsic` returns. Numba converts the arguments to the signature's types."""
    return signature, lambda _context, builder, _signature, arguments: build(builder, *arguments)


@intrinsic
def where(_typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = common(chosen, other)
    return emit(kind(MASK, kind, kind), _B.select)


@intrinsic
def broadcast(_typing: Any, value: Any) -> Any:
    """As float64 lanes, or as a mask."""
    kind = MASK if common(value) == MASK else DOUBLES
    return emit(kind(kind), lambda _builder, lanes: lanes)


@intrinsic
def single(_typing: Any, value: Any) -> Any:
    """As float32 lanes."""
    return emit(SINGLES(SINGLES), lambda _builder, lanes: lanes)


@intrinsic
def whole(_typing: Any, value: Any) -> Any:
    """As int32 lanes, rounded towards 0. A lane that does not fit must not be used."""
    return emit(INTEGERS(INTEGERS), lambda _builder, lanes: lanes)


@intrinsic
def bits_of(_typing: Any, value: Any) -> Any:
    """The bits of each lane as a float32."""
    return emit(INTEGERS(SINGLES), lambda builder, lanes: builder.bitcast(lanes, INTEGERS.vector))


@intrinsic
def from_bits(_typing: Any, bits: Any) -> Any:
    return emit(
        DOUBLES(INTEGERS), lambda builder, lanes: builder.fpext(builder.bitcast(lanes, SINGLES.vector), DOUBLES.vector)
    )


@intrinsic
def lane_numbers(_typing: Any) -> Any:
    return emit(INTEGERS(), lambda _builder: INTEGERS.vector(list(range(LANES))))


@intrinsic
def lanes_of(_typing: Any, values: Any) -> Any:
    """A tuple of numbers in the first lanes, and 0 in the rest."""

    def build(builder: Any, numbers: Any) -> Any:
        lanes = DOUBLES.vector(None)
        for k in range(len(values)):
            lanes = builder.insert_element(lanes, builder.extract_value(numbers, k), ir.IntType(32)(k))
        return lanes

    return emit(DOUBLES(types.UniTuple(types.float64, len(values))), build)
