"""From a batch, whose records have any fields, to dense tables in the order of each stream's features."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np

from driftline.records.batch import Batch, split_by
from driftline.scoring.streams import MAX_FEATURES, Layout, Streams, present_fields
from driftline_models.table import Table

_READY, _GROWS, _WAITS = range(3)


class Group(NamedTuple):
    """Records of streams that share a layout."""

    layout: Layout
    records: np.ndarray  # their indices in the batch, ascending
    slots: np.ndarray
    table: Table


def groups(
    streams: Streams, batch: Batch, starts: np.ndarray, slots: np.ndarray, pending: np.ndarray, anew: np.ndarray
) -> Iterator[Group]:
    """Every `pending` record once, and each stream's in order. Score a group before you ask for the next.

    A stream gains a feature exactly at the first record that has it, wherever the batch was cut.
    Likewise it starts anew at a record that `anew` marks, and the mark is cleared.
    """
    codes = {field: code for code, field in enumerate(batch.fields)}
    while len(pending):
        later = []
        for layout_id, records in split_by(streams.status["layout"][slots[pending]], pending):
            layout = streams.layouts[layout_id]
            columns = np.full(len(codes) + 1, -1)  # the spare entry takes the features that the batch lacks
            columns[[codes.get(field, -1) for field in layout.fields]] = np.arange(len(layout.fields))
            values = np.full((len(records), len(layout.fields)), np.nan)
            can_grow = len(layout.fields) < MAX_FEATURES
            fate = _fill(values, records, slots, starts, batch.width, batch.field, batch.value, columns, can_grow, anew)
            if not fate.any():
                yield Group(layout, records, slots[records], Table(layout.fields, values, batch.texts))
                continue
            ready = records[fate == _READY]
            if len(ready):
                yield Group(layout, ready, slots[ready], Table(layout.fields, values[fate == _READY], batch.texts))
            for record in records[fate == _GROWS].tolist():
                change = streams.start_anew if anew[record] else streams.grow
                change(slots[record], present_fields(batch, record, starts[record]))
                anew[record] = False
            later.append(records[fate != _READY])
        pending = np.sort(np.concatenate(later)) if later else pending[:0]


@numba.njit(cache=True)
def _fill(
    values: np.ndarray,
    records: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    width: np.ndarray,
    field: np.ndarray,
    value: np.ndarray,
    columns: np.ndarray,
    can_grow: bool,
    anew: np.ndarray,
) -> np.ndarray:
    """Copy cells to their columns. A record with a new feature holds up the rest of its stream."""
    fate = np.zeros(len(records), np.int8)
    held = np.zeros(slots[records].max() + 1, np.bool_)
    for i, record in enumerate(records):
        if held[slots[record]]:
            fate[i] = _WAITS
            continue
        if anew[record]:
            fate[i], held[slots[record]] = _GROWS, True
        for cell in range(starts[record], starts[record] + width[record]):
            if math.isnan(value[cell]):
                continue
            if columns[field[cell]] >= 0:
                values[i, columns[field[cell]]] = value[cell]
            elif can_grow:
                fate[i] = _GROWS
                held[slots[record]] = True
    return fate
