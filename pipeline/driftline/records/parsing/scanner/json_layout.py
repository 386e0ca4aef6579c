"""Finding the values in JSON."""

import json
import math
import string

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from driftline.records.parsing.scanner.decimals import read_decimal
from driftline.records.parsing.scanner.sheet import Sheet, put_number, put_other
from driftline.records.parsing.scanner.tree import ARRAY, ROOT, VALUE, Tree, find_member
from driftline.records.spans import Spans
from driftline.records.words import byte_at, gather, word_at
from driftline_models.lanes import inline
from driftline_models.mixture.compiled import kernel

_QUOTE, _BACKSLASH, _COMMA, _COLON, _SPACE = b'"\\,: '
_TO_CLOSER = ord("]") - ord("[")  # and from { to }
_IS_SPACE = np.isin(np.arange(256), list(b" \t\n\r"))
_IS_BARE = np.isin(np.arange(256), list(f"{string.ascii_letters}{string.digits}+-.".encode()))
_ONES, _TOPS, _QUOTES = (np.uint64(byte * 0x0101010101010101) for byte in (0x01, 0x80, _QUOTE))
_NULL = int.from_bytes(b"null", "little")


def spell(name: str) -> set[bytes]:
    return {json.dumps(name, ensure_ascii=is_ascii)[1:-1].encode() for is_ascii in (False, True)}


def as_array(values: Spans) -> bytes:
    text, bounds = gather(values.data, values.starts, values.ends + 1)
    text[bounds[1:] - 1] = _COMMA
    return b"".join([b"[", text[:-1].data, b"]"])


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
            if byte_at(data, at) != this.kind:
                return False
            inside, at = node, at + 1
        else:
            inside, at = this.parent, _scan_value(data, at, end, sheet, row, this.column)

        at = _skip_space(data, at, end)
        while at < end and byte_at(data, at) == nodes[np.uint64(inside)].kind + _TO_CLOSER:
            at = _skip_space(data, at + 1, end)
            if inside == ROOT:
                return at == end
            node, inside, is_first = inside, nodes[np.uint64(inside)].parent, False
        if not is_first:
            if byte_at(data, at) != _COMMA:
                return False
            at = _skip_space(data, at + 1, end)

        holder = nodes[np.uint64(inside)]
        if holder.kind == ARRAY:
            node = holder.first if is_first else node + 1
            if node == holder.stop:
                return False
        else:
            name_end = _find_quote(data, at + 1, end)
            if name_end >= end or byte_at(data, at) != _QUOTE:
                return False
            node, at = find_member(tree, inside, data, at + 1, name_end), _skip_space(data, name_end + 1, end)
            if node == ROOT or byte_at(data, at) != _COLON:
                return False
            at = _skip_space(data, at + 1, end)
    return False


@inline
def _scan_value(data: np.ndarray, start: int, end: int, sheet: Sheet, row: int, column: int) -> int:
    """Returns where it ends, or `end` if there is none. What is not a plain number is only delimited here."""
    number, at = read_decimal(data, start)
    if not math.isnan(number):
        put_number(sheet, row, column, number)
        return min(at, end)
    if word_at(data, start) & 0xFFFFFFFF == _NULL:
        return min(start + 4, end)
    if byte_at(data, start) == _QUOTE:
        at += 1
        while at < end and byte_at(data, at) != _QUOTE:
            at += 1 + (byte_at(data, at) == _BACKSLASH)
        at += 1
    else:
        while at < end and _IS_BARE[byte_at(data, at)]:
            at += 1
    if not start < at < end:
        return end
    put_other(sheet, row, column, start, at)
    return at


@inline
def _skip_space(data: np.ndarray, at: int, end: int) -> int:
    while byte_at(data, at) <= _SPACE and at < end and _IS_SPACE[byte_at(data, at)]:
        at += 1
    return at


@inline
def _find_quote(data: np.ndarray, at: int, end: int) -> int:
    """The first from `at` on, even an escaped one; or a place at or after `end`."""
    while at < end:
        word = np.uint64(word_at(data, at)) ^ _QUOTES
        zeros = (word - _ONES) & ~word & _TOPS  # its lowest bit is in the first byte that is zero
        if zeros:
            return at + (int(np.int64(trailing_zeros(zeros))) >> 3)
        at += 8
    return at
