"""Finding the values in msgpack. The type bytes are those of its specification."""

import numpy as np

from driftline.records.parsing.columns import EXACT
from driftline.records.parsing.scanner.sheet import Sheet, put_number, put_other
from driftline.records.parsing.scanner.tree import ARRAY, OBJECT, ROOT, VALUE, Tree, find_member
from driftline.records.spans import Spans
from driftline.records.words import byte_at, gather, read_big_endian
from driftline_models.lanes import inline
from driftline_models.mixture.compiled import kernel

_UNSIGNED, _SIGNED, _FLOAT, _TEXT, _CONSTANT, _UNUSUAL = range(1, 7)
_NIL = 0xC0


def _types() -> np.ndarray:
    """For each first byte: what it starts, the bytes of the number that follows it, and the number if none does."""
    types = np.full((256, 3), (_UNUSUAL, 0, 0))
    for kind, first, count in (_UNSIGNED, 0, 128), (OBJECT, 0x80, 16), (ARRAY, 0x90, 16), (_TEXT, 0xA0, 32):
        types[first : first + count] = [(kind, 0, number) for number in range(count)]
    types[0xE0:] = [(_SIGNED, 0, number) for number in range(-32, 0)]
    types[[_NIL, 0xC2, 0xC3]] = _CONSTANT, 0, 0
    widths = {_FLOAT: (4, 8), _UNSIGNED: (1, 2, 4, 8), _SIGNED: (1, 2, 4, 8)}
    types[0xCA:0xD4] = [(kind, width, 0) for kind in widths for width in widths[kind]]
    widths = {_TEXT: (1, 2, 4), ARRAY: (2, 4), OBJECT: (2, 4)}
    types[0xD9:0xE0] = [(kind, width, 0) for kind in widths for width in widths[kind]]
    return types


_TYPES = _types()


def spell(name: str) -> set[bytes]:
    return {name.encode()}


def as_array(values: Spans) -> bytes:
    return b"".join([b"\xdd", len(values).to_bytes(4), gather(values.data, values.starts, values.ends)[0].data])


@kernel
def scan(tree: Tree, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, sheet: Sheet) -> None:
    for row in range(len(starts)):
        sheet.fits[row] = _scan_message(tree, data, starts[row], ends[row], sheet, row)


@inline
def _scan_message(tree: Tree, data: np.ndarray, at: int, end: int, sheet: Sheet, row: int) -> bool:
    nodes, node = tree.nodes, ROOT
    while at < end:  # at the value of `node`
        this = nodes[np.uint64(node)]
        if this.row == row:  # a name comes twice
            return False
        this.row, is_first = row, this.kind != VALUE
        if is_first:
            kind, count, at = _read_header(data, at)
            if kind != this.kind or count > this.stop - this.first:
                return False
            inside, this.left = node, count
        else:
            inside, at = this.parent, _scan_value(data, at, end, sheet, row, this.column)

        while nodes[np.uint64(inside)].left == 0:
            if inside == ROOT:
                return at == end
            node, inside, is_first = inside, nodes[np.uint64(inside)].parent, False

        holder = nodes[np.uint64(inside)]
        holder.left -= 1
        if holder.kind == ARRAY:
            node = holder.first if is_first else node + 1
        else:
            kind, length, start = _read_header(data, min(at, end))
            if kind != _TEXT or start + length >= end:
                return False
            node, at = find_member(tree, inside, data, start, start + length), start + length
            if node == ROOT:
                return False
    return False


@inline
def _scan_value(data: np.ndarray, start: int, end: int, sheet: Sheet, row: int, column: int) -> int:
    """Returns where it ends, which is after `end` if there is none."""
    kind, number, at = _read_header(data, start)
    if kind == _FLOAT:
        is_double = at - start == 9
        value = np.int64(number).view(np.float64) if is_double else np.uint32(number).view(np.float32)
        put_number(sheet, row, column, float(value))
    elif (kind == _UNSIGNED and 0 <= number <= EXACT) or (kind == _SIGNED and -EXACT <= number <= EXACT):
        put_number(sheet, row, column, number)
    elif byte_at(data, start) != _NIL:
        at += number if kind == _TEXT else 0
        if kind >= _UNUSUAL or at > end:
            return end + 1
        put_other(sheet, row, column, start, at)
    return at


@inline
def _read_header(data: np.ndarray, at: int) -> tuple[int, int, int]:
    """The kind, its value or length, and where that ends."""
    first = np.uint64(byte_at(data, at))
    kind, width, number = _TYPES[first, 0], _TYPES[first, 1], _TYPES[first, 2]
    if width == 0:
        return kind, number, at + 1
    number = read_big_endian(data, at + 1) >> 64 - 8 * width
    return kind, number if kind == _SIGNED or width == 8 else number & (1 << 8 * width) - 1, at + 1 + width
