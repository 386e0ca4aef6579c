from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.records.assembly.values import NULLS, as_number, as_text
from driftline.records.files import blocks, csv_rows
from driftline.records.files.arrow_text import split_columns
from driftline.records.files.csv_layout import Layout
from tests.records.strategies import quick


@settings(quick, max_examples=400)
@given(st.lists(st.text('a1 ,,"\0\ufeff', max_size=7), min_size=1, max_size=4))
def test_a_block_of_csv_gives_what_its_lines_give_one_by_one(lines):
    def rows():
        block = blocks.Block("".join(f"{line}\n" for line in lines), 1, is_last=True)
        [(columns, numbers, *_)] = csv_rows.csv_rows([block], Layout(",", ["a", "b"], ["a", "a1"], 0))
        return [list(map(as_text, column)) for column in columns.named.values()], list(numbers), columns.faults

    whole = rows()
    with patch.object(csv_rows, "_split_regular", return_value=None):
        assert rows() == whole


@settings(quick, max_examples=400)
@given(
    st.lists(
        st.sampled_from([*NULLS, "-nan(ind)", "inf", "+Infinity", "1e999", "0x10", "1_0", "true", "١٢"])
        | st.text("019.eE+- dfn", max_size=5)
        | st.floats().map(repr)
        | st.integers().map(str),
        min_size=1,
        max_size=3,
    )
)
def test_arrow_reads_each_number_as_python_does(cells):
    column, _ = split_columns("".join(f"{cell},x\n" for cell in cells), ",", 2)
    assert list(column) == cells
    if column.numbers is not None:
        expected = list(map(as_number, cells))
        assert None not in expected
        np.testing.assert_array_equal(column.numbers, expected)
