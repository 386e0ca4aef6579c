"""Numba's type for eight values in one LLVM vector, and the conversions between its kinds."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_cast, models, register_model

LANES = 8


class LanesType(types.Type):
    def __init__(self, element: Any, machine_element: ir.Type) -> None:
        self.element, self.vector = element, ir.VectorType(machine_element, LANES)
        super().__init__(f"{element}x{LANES}")

    def can_convert_from(self, _typing: Any, other: Any) -> Any:
        """What may be written to a field of this kind."""
        return Conversion.unsafe if isinstance(other, OPERANDS) else None

    def unify(self, _typing: Any, other: Any) -> Any:
        return common(self, other) if isinstance(other, OPERANDS) else None


OPERANDS = LanesType, types.Number, types.Boolean
DOUBLES = LanesType(types.float64, ir.DoubleType())
SINGLES = LanesType(types.float32, ir.FloatType())
INTEGERS = LanesType(types.int32, ir.IntType(32))
MASK = LanesType(types.boolean, ir.IntType(1))


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


def common(*kinds: Any) -> LanesType:
    """The kind in which values meet. Scalars take the precision of the lanes."""
    for kind in DOUBLES, SINGLES:
        if kind in kinds:
            return kind
    if INTEGERS in kinds and not any(isinstance(kind, types.Float) for kind in kinds):
        return INTEGERS
    return MASK if all(kind == MASK or isinstance(kind, types.Boolean) for kind in kinds) else DOUBLES


def typed(function: Any, choose: Callable[..., Any]) -> None:
    """Have `choose` give a function's signature from its arguments' types. Unlike `overload`, it compiles nothing."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, _keywords: Any) -> Any:
            return choose(*arguments)

    infer_global(function, types.Function(Template))


def shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    """The lanes of `second` are numbered after those of `vector`."""
    return builder.shuffle_vector(vector, second or vector, ir.VectorType(ir.IntType(32), LANES)(order))


def call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@lower_cast(types.Boolean, LanesType)
@lower_cast(types.BooleanLiteral, LanesType)
@lower_cast(types.IntegerLiteral, LanesType)
@lower_cast(types.Number, LanesType)
def _repeat(context: Any, builder: Any, source: Any, target: LanesType, value: Any) -> Any:
    value = context.cast(builder, value, source, target.element)
    return shuffle(builder, builder.insert_element(target.vector(None), value, ir.IntType(32)(0)), [0] * LANES)


@lower_cast(LanesType, LanesType)
def _convert(_context: Any, builder: Any, source: LanesType, target: LanesType, value: Any) -> Any:
    if source == MASK:
        return builder.select(value, target.vector([1] * LANES), target.vector(None))
    if target == MASK:
        raise TypeError("numbers are no mask; compare them.")
    if INTEGERS in (source, target):
        return (builder.sitofp if source == INTEGERS else builder.fptosi)(value, target.vector)
    return (builder.fpext if target == DOUBLES else builder.fptrunc)(value, target.vector)
