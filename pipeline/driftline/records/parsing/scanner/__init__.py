"""Messages of a known shape to columns, with no Python object for any number.

Kernels follow a message's structure and read its plain numbers. Every other value they only delimit, and
`parse` reads each distinct one. A message with anything unexpected does not fit, and is left to the recogniser.
"""

from typing import Any

import numpy as np

from driftline.records.batch import split_by
from driftline.records.limits import Unusable
from driftline.records.parsing.columns import ArrayColumn, Coded, Numbers, overlay
from driftline.records.parsing.documents import decode_each, parse
from driftline.records.parsing.scanner import json_layout, msgpack_layout, sheet, tree
from driftline.records.parsing.shape import Shape
from driftline.records.spans import Spans
from driftline.records.words import SEED, find_distinct


class Scanner:
    def __init__(self, shape: Shape, is_msgpack: bool) -> None:
        self._layout: Any = msgpack_layout if is_msgpack else json_layout
        self.names, self._tree = shape.columns(), tree.grow(shape, self._layout.spell)

    def scan(self, messages: Spans) -> tuple[dict[str, ArrayColumn], np.ndarray]:
        """The columns of the messages that fit, and whether each does."""
        found = sheet.blank(len(self.names), len(messages), len(messages.buffer))
        self._tree.nodes["row"] = -1
        self._layout.scan(self._tree, messages.data, messages.starts, messages.ends, found)
        numbers, others, (n_others,), fits = found
        if not n_others and fits.all():
            return dict(zip(self.names, map(Numbers, numbers), strict=True)), fits
        row, column, start, end = others[:, :n_others]
        values, code, is_valid = self._read(Spans(messages.buffer, start, end))
        fits[row[~is_valid[code]]] = False
        if not fits.all():
            kept = fits[row]
            numbers, row, column, code = numbers[:, fits], (fits.cumsum() - 1)[row[kept]], column[kept], code[kept]
        columns: list[ArrayColumn] = list(map(Numbers, numbers))
        for at, cells in split_by(column, np.arange(len(column))) if len(column) else ():
            present = np.flatnonzero(~np.isnan(numbers[at]))
            layers = (present, Numbers(numbers[at, present])), (row[cells], Coded(values, code).take(cells))
            columns[at] = overlay(numbers.shape[1], *layers)
        return dict(zip(self.names, columns, strict=True)), fits

    def _read(self, others: Spans) -> tuple[list[Any], np.ndarray, np.ndarray]:
        """The distinct values, each one's index among those, and which of those are valid."""
        firsts, codes = find_distinct(others.data, others.starts, others.ends, SEED)
        distinct, is_valid = others.take(firsts), np.ones(len(firsts), bool)
        try:
            values = parse(self._layout.as_array(distinct))
        except Unusable:
            values, invalid = decode_each(self._read_one, list(distinct))
            is_valid[invalid] = False
        return values, codes, is_valid

    def _read_one(self, value: bytes) -> Any:
        return parse(self._layout.as_array(Spans.of([value])))[0]
