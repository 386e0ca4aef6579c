"""Typed views of memory for compiled code, which cost no more than a pointer.

A span is like a 1-D array, with no negative indices and no reference count: it is valid only while a caller holds the
array. A field whose last dimension is `LANES` reads as lanes. Floats are widened to float64 when they are read,
and values are converted to the stored type when they are written.
"""

import operator
import zlib
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, models, register_model

from driftline_models.lanes.kinds import DOUBLES, INTEGERS, LANES, MASK, SINGLES, LanesType, call, typed

Span: TypeAlias = Any
Block: TypeAlias = Any  # one record of a span, which is changed in place
TRUTH = "i1"  # the type of a field that reads as a mask; Numba has no arrays of bool in records
_BYTES, _INDEX = ir.IntType(8).as_pointer(), ir.IntType(64)


def block_of(fields: list[tuple]) -> np.dtype:
    """The record that holds these fields, each (name, type, *shape), for `LANES` things."""
    return np.dtype([(name, kind, (*shape, LANES)) for name, kind, *shape in fields])


class _Place(types.Type):
    def __init__(self, stored: Any, shape: tuple[int, ...] = (), floats: LanesType = DOUBLES) -> None:
        """Each element is an array of `stored` with this shape."""
        self.stored, self.shape, self.floats = stored, shape, floats
        super().__init__(f"{type(self).__name__}{zlib.crc32(repr((stored, shape, floats)).encode()):x}")


class SpanType(_Place):
    pass


class BlockType(_Place):
    pass


@register_model(SpanType)
@register_model(BlockType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: _Place) -> None:
        super().__init__(manager, kind, [("start", types.voidptr), ("length", types.intp), ("writable", MASK)])


def _place(context: Any, builder: Any, kind: _Place, start: Any, length: Any, writable: Any = None) -> Any:
    members = builder.bitcast(start, _BYTES), length, writable or MASK.vector([1] * LANES)
    return cgutils.make_anonymous_struct(builder, members, context.get_value_type(kind))


def _size(stored: Any, shape: tuple[int, ...]) -> int:
    item = stored.size if isinstance(stored, types.Record) else stored.bitwidth // 8
    return item * int(np.prod(shape))


def _read_as(stored: Any, shape: tuple[int, ...], floats: LanesType = DOUBLES) -> Any:
    is_float, is_truth = isinstance(stored, types.Float), stored == types.int8
    if shape == (LANES,):
        return floats if is_float else MASK if is_truth else INTEGERS
    if shape:
        return SpanType(stored, shape[1:])
    if isinstance(stored, types.Record):
        return BlockType(stored)
    return types.float64 if is_float else types.int64


def _pointer(context: Any, builder: Any, address: Any, stored: Any, shape: tuple[int, ...]) -> Any:
    element = context.get_data_type(stored)
    return builder.bitcast(address, (ir.VectorType(element, LANES) if shape else element).as_pointer())


def _read(context: Any, builder: Any, address: Any, writable: Any, stored: Any, shape: tuple, kind: Any) -> Any:
    if isinstance(kind, _Place):
        return _place(context, builder, kind, address, _INDEX(shape[0] if shape else 1), writable)
    value = builder.load(_pointer(context, builder, address, stored, shape), align=1)
    if not shape:
        return context.cast(builder, context.data_model_manager[stored].from_data(builder, value), stored, kind)
    if kind == MASK:
        return builder.icmp_signed("!=", value, value.type(None))
    if value.type == kind.vector:
        return value
    return (builder.zext if kind == INTEGERS else builder.fpext)(value, kind.vector)


def _write(context: Any, builder: Any, address: Any, writable: Any, stored: Any, shape: tuple, value: Any) -> None:
    """`value` has the type that `_written_as` gives."""
    pointer = _pointer(context, builder, address, stored, shape)
    if shape:
        old = builder.load(pointer, align=1)
        if value.type != old.type:
            value = (builder.zext if stored == types.int8 else builder.trunc)(value, old.type)
        value = builder.select(writable, value, old)
    else:
        value = context.data_model_manager[stored].as_data(builder, value)
    builder.store(value, pointer, align=1)


def _written_as(stored: Any, shape: tuple[int, ...]) -> Any:
    return _read_as(stored, shape, SINGLES if stored == types.float32 else DOUBLES) if shape else stored


def _field(block: BlockType, name: str) -> tuple[Any, tuple[int, ...]]:
    kind = block.stored.typeof(name)
    return (kind.dtype, kind.shape) if isinstance(kind, types.NestedArray) else (kind, ())


@infer_getattr
class _Fields(AttributeTemplate):
    key = BlockType

    def generic_resolve(self, block: BlockType, name: str) -> Any:
        return _read_as(*_field(block, name)) if name in block.stored.fields else None


def _moved(builder: Any, place: Any, offset: Any) -> tuple[Any, Any]:
    """The address so many bytes into a span or a block, and which of its lanes may be written."""
    start, _, writable = cgutils.unpack_tuple(builder, place, 3)
    return builder.gep(start, [offset], inbounds=True), writable


@lower_getattr_generic(BlockType)
def _get_field(context: Any, builder: Any, block: BlockType, value: Any, name: str) -> Any:
    found, field = _moved(builder, value, _INDEX(block.stored.offset(name))), _field(block, name)
    return _read(context, builder, *found, *field, _read_as(*field))


@lower_setattr_generic(BlockType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    block, kind = signature.args
    found, field = _moved(builder, arguments[0], _INDEX(block.stored.offset(name))), _field(block, name)
    _write(context, builder, *found, *field, context.cast(builder, arguments[1], kind, _written_as(*field)))


def _item(builder: Any, span: SpanType, value: Any, index: Any) -> tuple[Any, Any, Any, tuple[int, ...]]:
    return *_moved(builder, value, builder.mul(index, _INDEX(_size(span.stored, span.shape)))), span.stored, span.shape


def _type_item(span: Any, index: Any) -> Any:
    if not isinstance(span, SpanType):
        return None
    if isinstance(index, types.SliceType):
        return span(span, types.slice2_type)
    return _read_as(span.stored, span.shape, span.floats)(span, types.intp)


def _type_setting(span: Any, _index: Any, _value: Any) -> Any:
    return types.none(span, types.intp, _written_as(span.stored, span.shape)) if isinstance(span, SpanType) else None


typed(operator.getitem, _type_item)
typed(operator.setitem, _type_setting)
typed(len, lambda span: types.intp(span) if isinstance(span, SpanType) else None)
lower_builtin(len, SpanType)(lambda _context, builder, _signature, spans: builder.extract_value(spans[0], 1))


@lower_builtin(operator.getitem, SpanType, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _read(context, builder, *_item(builder, signature.args[0], *arguments), signature.return_type)


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    _write(context, builder, *_item(builder, signature.args[0], *arguments[:2]), arguments[2])


@lower_builtin(operator.getitem, SpanType, types.SliceType)
def _get_slice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, length = signature.args[0], builder.extract_value(arguments[0], 1)
    first, end = cgutils.unpack_tuple(builder, arguments[1], 2)
    start, writable, _, _ = _item(builder, span, arguments[0], first)
    end = builder.select(builder.icmp_signed("<", end, length), end, length)
    return _place(context, builder, span, start, builder.sub(end, first), writable)


def _recast(source: Any, target: SpanType) -> Any:
    """The intrinsic that sees a span or a contiguous array as a span of other elements."""
    if isinstance(source, types.Array) and source.layout != "C":
        raise TypeError("only a contiguous array can be seen as a span.")

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        if isinstance(source, BlockType):
            return _place(context, builder, target, builder.extract_value(arguments[0], 0), _INDEX(2**31))
        if isinstance(source, SpanType):
            start, length, _ = cgutils.unpack_tuple(builder, arguments[0], 3)
            size = _size(source.stored, source.shape)
        else:
            array = context.make_array(source)(context, builder, arguments[0])
            start, length, size = array.data, array.nitems, _size(source.dtype, ())
        length = builder.udiv(builder.mul(length, _INDEX(size)), _INDEX(_size(target.stored, target.shape)))
        return _place(context, builder, target, start, length)

    return generate


def view(memory: Any, dtype: Any) -> Span:
    """`memory.view(dtype)`, which in compiled code is a span. That of a block runs on past its end."""
    return memory.view(dtype)


typed(view, lambda memory, dtype: SpanType(dtype.dtype)(memory, dtype))


@lower_builtin(view, types.Any, types.Any)
def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _recast(signature.args[0], signature.return_type)(context, builder, signature, arguments)


@intrinsic
def eights(_typing: Any, span: Any) -> Any:
    """A span of numbers as a span of lanes."""
    target = SpanType(span.stored, (LANES,))
    return target(span), _recast(span, target)


@intrinsic
def singles(_typing: Any, span: Any) -> Any:
    """A span of float32 as a span of lanes that are not widened."""
    target = SpanType(types.float32, (LANES,), SINGLES)
    return (target(span), _recast(span, target)) if span.stored == types.float32 else None


@intrinsic
def only(_typing: Any, place: Any, mask: Any) -> Any:
    """The same block or span, in which writing lanes changes only these."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.insert_value(arguments[0], builder.and_(builder.extract_value(arguments[0], 2), arguments[1]), 2)

    return place(place, MASK), generate


@intrinsic
def prefetch(_typing: Any, span: Any, index: Any) -> Any:
    """Start to bring an element into the cache. It does no harm if there is none."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        options = [ir.IntType(32)(option) for option in (0, 3, 1)]  # to be read, soon, as data
        call(builder, "llvm.prefetch.p0", ir.VoidType(), _item(builder, span, *arguments)[0], *options)
        return context.get_dummy_value()

    return types.none(span, types.intp), generate
