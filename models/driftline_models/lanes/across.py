"""Operations across the lanes of a value. Sums are made in a fixed order."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from driftline_models.lanes.kinds import DOUBLES, LANES, MASK, shuffle
from driftline_models.lanes.values import Build, emit


def _reduction(combine: Build) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        for step in 4, 2, 1:
            lanes = combine(builder, lanes, shuffle(builder, lanes, [k ^ step for k in range(LANES)]))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return emit(types.float64(DOUBLES), build)


@intrinsic
def sum_of(_typing: Any, lanes: Any) -> Any:
    return _reduction(ir.IRBuilder.fadd)


@intrinsic
def max_of(_typing: Any, lanes: Any) -> Any:
    """No lane may be NaN."""
    return _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))


@intrinsic
def sums_of(_typing: Any, eight: Any) -> Any:
    """The sum of each of a tuple of `LANES` lanes, at far less cost than one by one."""

    def build(builder: Any, values: Any) -> Any:
        rows = [builder.extract_value(values, k) for k in range(LANES)]
        for step in 1, 2, 4:  # of two rows, the first's sums go to the lanes that lack this bit
            own = [k + LANES if k & step else k for k in range(LANES)]
            partner = [k ^ step for k in own]
            rows = [
                builder.fadd(shuffle(builder, a, own, b), shuffle(builder, a, partner, b))
                for a, b in zip(rows[::2], rows[1::2], strict=True)
            ]
        return rows[0]

    return emit(DOUBLES(types.UniTuple(DOUBLES, LANES)), build)


@intrinsic
def sums_before(_typing: Any, values: Any) -> Any:
    """In each lane, the sum of the lanes before it."""

    def build(builder: Any, lanes: Any) -> Any:
        def shifted(lanes: Any, step: int) -> Any:
            return shuffle(builder, DOUBLES.vector(None), [LANES + k - step for k in range(LANES)], lanes)

        lanes = shifted(lanes, 1)
        for step in 1, 2, 4:
            lanes = builder.fadd(lanes, shifted(lanes, step))
        return lanes

    return emit(DOUBLES(DOUBLES), build)


def _as_number(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))


@intrinsic
def any_of(_typing: Any, mask: Any) -> Any:
    return emit(
        types.boolean(MASK),
        lambda builder, lanes: builder.icmp_signed(">", _as_number(builder, lanes), ir.IntType(64)(0)),
    )


@intrinsic
def count_of(_typing: Any, mask: Any) -> Any:
    return emit(types.int64(MASK), lambda builder, lanes: builder.ctpop(_as_number(builder, lanes)))


@intrinsic
def first_of(_typing: Any, mask: Any) -> Any:
    """The first lane that is true; there must be one."""
    return emit(types.int64(MASK), lambda builder, lanes: builder.cttz(_as_number(builder, lanes), ir.IntType(1)(0)))
