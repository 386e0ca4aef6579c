"""The scanner may refuse any message, but what it accepts it must read as the library does."""

import json
import math
from decimal import Decimal

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.records.limits import Unusable
from driftline.records.parsing.columns import Coded, Numbers, overlay
from driftline.records.parsing.documents import flatten, parse
from driftline.records.parsing.scanner import Scanner
from driftline.records.parsing.shape import merge
from driftline.records.spans import Spans
from driftline.records.words import find_distinct
from tests.records.strategies import quick, scalars

DOCUMENT = {"time": 1.5, "a": -12, "é": 'x"y', "in": {"a": None, "list": [1e-7, True, 2**60]}, "a long name of it": 0}


def plain(named):
    """Absent, null and NaN are the same, and 1 equals 1.0 but not True."""
    return {name: (value, value is True or value is False) for name, value in named if value == value is not None}


def count_fitting(scanner, messages):
    columns, fits = scanner.scan(Spans.of(messages))
    assert {len(column) for column in columns.values()} == {fits.sum()}
    for row, index in enumerate(np.flatnonzero(fits)):
        found = ((name, column[row]) for name, column in columns.items())
        assert plain(found) == plain(flatten(parse(messages[index])).items()), messages[index]
    return fits.sum()


def spellings(rng):
    for value in (rng.standard_normal(20_000) * 10.0 ** rng.integers(-25, 25, 20_000)).tolist():
        yield from (repr(value), f"{value:.{rng.integers(20)}f}", f"{value:.{rng.integers(20)}E}")
    for value in rng.uniform(1, 2**50, 5000).tolist():  # around the halfway points between floats
        halfway = Decimal(value) + Decimal(math.ulp(value)) / 2
        yield from (f"{halfway:.{digits}g}" for digits in (17, 18, 19))
    yield from map(str, [0, -0.0, 2**53, 2**53 + 1, -(2**53) - 1, 2**63, 10**30, "0e0", "1e+22", "1e23", "0.0000"])
    yield from ["4503599627370496.5", "4503599627370497.5", "9007199254740993.0", "5e-324", "1e0001"]


def test_every_number_is_read_to_the_last_bit():
    messages = [f"[{text}]".encode() for text in spellings(np.random.default_rng(0))]
    assert count_fitting(Scanner(merge(None, [0]), False), messages) == len(messages)


@pytest.mark.parametrize("text", ["01", "-", "1.", ".5", "+1", "1e", "1e+", "--1", "1.2.3", "0x1", "1 2", "tru", '"a'])
def test_what_is_no_json_value_does_not_fit(text):
    with pytest.raises(Unusable):
        parse(f"[{text}]".encode())
    assert count_fitting(Scanner(merge(None, [0]), False), [b"[1]", f"[{text}]".encode(), b'["b"]']) == 2


@pytest.mark.parametrize(
    "message",
    [
        json.dumps(DOCUMENT).encode(),
        json.dumps(DOCUMENT, ensure_ascii=False, separators=(",", ":")).encode(),
        json.dumps(DOCUMENT, indent="\t", sort_keys=True).encode() + b"\r\n",
        msgpack.packb(DOCUMENT),
        msgpack.packb(DOCUMENT, use_single_float=True),
    ],
)
def test_damaged_messages_are_refused_or_read_as_the_library_reads_them(message):
    rng, scanner = np.random.default_rng(1), Scanner(merge(None, DOCUMENT), message[:1] != b"{")
    assert count_fitting(scanner, [message]) == 1
    damaged = [message[:end] for end in range(len(message))]
    for at in range(len(message)):
        damaged += [message[:at] + bytes([byte]) + message[at + 1 :] for byte in range(256)]
    for start, end, at in rng.integers(len(message), size=(20_000, 3)).tolist():
        damaged.append(message[:at] + message[start:end][:30] + message[at + start % 3 :])
    assert 1000 < count_fitting(scanner, damaged) < len(damaged) / 2


@quick
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(-(2**63), 2**64 - 1) | scalars), max_size=8))
def test_any_values_in_any_order_fit(documents):
    messages = [json.dumps(document).encode() for document in documents]
    assert count_fitting(Scanner(merge(None, dict.fromkeys("abc")), False), messages) == len(messages)


@given(st.lists(st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.booleans() | st.none(), min_size=1))
def test_every_plain_msgpack_value_fits(values):
    messages = [msgpack.packb([value]) for value in values]
    assert count_fitting(Scanner(merge(None, [0]), True), messages) == len(messages)


@given(st.lists(st.text("ab\0", max_size=18).map(str.encode)))
def test_distinct_runs_are_found_in_order(runs):
    spans = Spans.of(runs)
    firsts, codes = find_distinct(spans.data, spans.starts, spans.ends, 1)
    assert list(spans.take(firsts)) == list(dict.fromkeys(runs))
    assert list(spans.take(firsts[codes])) == runs


@pytest.mark.parametrize("other", [2.5, None, True, "text", 2**53 + 1])
def test_an_overlay_keeps_each_value_as_it_was(other):
    layers = (np.array([0, 3]), Numbers(np.array([1.0, math.nan]))), (np.array([2]), Coded([other], np.array([0])))
    assert list(map(repr, overlay(4, *layers))) == ["1", "None", repr(other), "None"]
