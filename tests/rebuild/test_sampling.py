from collections import Counter

import msgspec
import numpy as np

from driftline.rebuild.sampling import LEAST_BYTES, Selection
from driftline.scoring import stored
from driftline.scoring.history import Sample, SampleKey
from driftline_models.table import Field


def add(selection, family, stratum, slot, values=(1.0,), names=("a",), **texts):
    label = stratum if isinstance(stratum, str) else None
    sample = Sample(0.0, label, stratum is True, list(names), np.array(values, float).tobytes(), texts)
    selection.add(msgspec.json.encode(SampleKey(family, "s", stratum, slot)), stored.encode(sample))


def everything(selection, family):
    training, held_out = selection.split(family)
    return np.concatenate([training.table.values[:, 0], held_out.table.values.ravel()]).tolist()


def test_only_the_last_value_of_a_key_counts_and_marked_records_do_not():
    selection = Selection()
    for stratum, value in (False, 1.0), (False, 2.0), (True, 3.0):
        add(selection, "f", stratum, slot=1, values=[value])
    add(selection, "f", "rare", slot=1, values=[4.0])
    assert sorted(everything(selection, "f")) == [2.0, 4.0]


def test_memory_is_bounded_at_the_expense_of_the_commonest_label():
    selection = Selection(budget_bytes=500 * LEAST_BYTES)
    for slot in range(20_000):
        add(selection, "big", "rare" if slot % 4000 == 0 else "usual", slot)
        if slot < 60:
            add(selection, "small", False, slot)

    training, held_out = selection.split("big")
    assert 300 < len(training.labels) + len(held_out.labels) <= 440
    assert Counter(training.labels)["rare"] == 5
    assert len(everything(selection, "small")) == 60


def test_fields_are_matched_by_name_and_missing_text_stays_missing():
    selection = Selection()
    add(selection, "f", "x", 0, [1.0], ["a"], state="up")
    add(selection, "f", "y", 0, [2.0, 3.0], ["b", "a"])
    table = selection.split("f")[0].table

    columns = dict(zip(table.fields, table.values.T.tolist(), strict=True))
    assert columns[Field(False, "a")] == [1.0, 3.0]
    np.testing.assert_array_equal(columns[Field(True, "state")], [table.texts.index("up"), np.nan])
