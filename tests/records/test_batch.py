import math

import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftline.records.batch import concatenate
from driftline.records.pack import from_packs, to_packs
from driftline.records.pack_layout import Pack
from driftline.records.tables import labels_of, to_examples, to_table
from driftline.settings import Reading
from driftline_models.table import Field
from tests.support.telemetry import to_batch

READING = Reading(key=("host",), label="mode")
cells = st.dictionaries(st.sampled_from("abcd"), st.floats(-1e9, 1e9) | st.sampled_from(["x", "y", "z" * 300]))
extras = st.fixed_dictionaries(
    {"host": st.sampled_from("pqr"), "n": st.just(1)}, optional={"mode": st.sampled_from(["x", "idle"])}
)
rows = st.lists(st.builds(dict.__or__, cells, extras), min_size=1, max_size=30)


def records(batch):
    starts = batch.starts()
    for i, label in enumerate(labels_of(batch)):
        own = slice(starts[i], starts[i] + batch.width[i])
        fields = [batch.fields[code] for code in batch.field[own]]
        values = [batch.texts[int(v)] if f.is_text else v for f, v in zip(fields, batch.value[own], strict=True)]
        yield batch.streams[batch.stream[i]], batch.offset[i], batch.time[i], label, fields, values


@given(rows, st.integers(200, 3000))
def test_packs_of_any_size_hold_the_same_records(rows, max_bytes):
    batch = to_batch(rows, READING)
    encoded = [msgspec.msgpack.encode(pack) for pack in to_packs(batch, max_bytes)]
    pieces = [from_packs([msgspec.msgpack.decode(data, type=Pack)]) for data in encoded]

    assert list(records(concatenate(pieces))) == list(records(batch))
    assert all(piece.size == 1 or len(data) <= max_bytes for piece, data in zip(pieces, encoded, strict=True))


@given(rows, st.data())
def test_take_picks_whole_records(rows, data):
    batch = to_batch(rows, READING)
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1)))
    assert list(records(batch.take(np.array(chosen, int)))) == [list(records(batch))[i] for i in chosen]


def test_examples_hold_the_records_of_batches_with_other_fields_and_texts():
    first = to_batch([{"host": "p", "b": "x", "mode": "idle"}, {"host": "q", "a": 1}], READING)
    table, labels, streams = to_examples([first, to_batch([{"host": "q", "b": "y", "c": 2}], READING)])
    found = [
        {f.name: table.texts[int(v)] if f.is_text else v for f, v in zip(table.fields, row, strict=True) if v == v}
        for row in table.values
    ]
    assert found == [{"b": "x"}, {"a": 1}, {"b": "y", "c": 2}]
    assert (labels, streams) == (["idle", None, None], ["p", "q", "q"])


@given(st.lists(st.integers(0, 2**63 - 1) | st.sampled_from([0, 255, 256, 65536, 2**32]), min_size=1, max_size=5))
def test_a_pack_keeps_offsets_however_far_apart(offsets):
    batch = to_batch([{"host": "p", "a": 1}] * len(offsets))._replace(offset=np.array(offsets))
    assert from_packs(list(to_packs(batch, 10_000))).offset.tolist() == offsets


def test_a_table_matches_fields_by_name_and_leaves_the_rest_missing():
    batch = to_batch([{"host": "p", "a": 1, "b": 2}, {"host": "p", "b": 3, "c": 4}])
    table = to_table(batch, [Field(False, "b"), Field(False, "a")])
    np.testing.assert_array_equal(table.values, [[2, 1], [3, math.nan]])
