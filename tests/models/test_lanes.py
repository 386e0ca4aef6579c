"""Lanes against NumPy."""

import math

import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from driftline_models import lanes
from driftline_models.lanes import LANES, TRUTH, block_of, load, only, store, view, where

quick = settings(max_examples=100, deadline=None, derandomize=True)
THING = block_of([("size", "f4"), ("pair", "f8", 2), ("count", "u2"), ("is_set", TRUTH)])


def floats(*bounds, size=LANES):
    return arrays(float, size, elements=st.floats(*bounds))


@numba.njit(error_model="numpy")
def operate(left, right, results):
    a, b = load(view(left, np.float64), 0, 0.0), load(view(right, np.float64), 0, 0.0)
    rows = lanes.eights(view(results, np.float64))
    rows[0], rows[1], rows[2] = (2 - a) * b / (a + 0.5), math.sqrt(abs(a)) + b**2, math.copysign(math.floor(a), -b)
    rows[3], rows[4], rows[5] = min(a, b), max(a, b), where((a < b) | ~(a != 1) | math.isnan(b), a, 7)


@quick
@given(floats(), floats())
def test_operators_give_the_bits_that_python_gives(a, b):
    results = np.empty((6, LANES))
    operate(a, b, results)
    with np.errstate(all="ignore"):
        expected = [(2 - a) * b / (a + 0.5), np.sqrt(abs(a)) + b**2, np.copysign(np.floor(a), -b)]
    expected += [list(map(min, a, b)), list(map(max, a, b)), np.where((a < b) | (a == 1) | np.isnan(b), a, 7)]
    np.testing.assert_array_equal(results, expected)


@numba.njit
def reduce(values):
    a = load(view(values, np.float64), 0, 0.0)
    first = lanes.first_of(a == lanes.max_of(a))
    return lanes.sum_of(a), lanes.any_of(a > 0), lanes.count_of(a > 0), first, a[first]


@quick
@given(floats(-1e9, 1e9))
def test_reductions_go_in_a_fixed_order(a):
    total = ((a[0] + a[4]) + (a[2] + a[6])) + ((a[1] + a[5]) + (a[3] + a[7]))
    assert reduce(a) == (total, any(a > 0), sum(a > 0), a.argmax(), a.max())


@numba.njit
def add_across(table, results):
    rows, out = lanes.eights(view(table, np.float64)), lanes.eights(view(results, np.float64))
    out[0] = lanes.sums_of((rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]))
    out[1] = lanes.sums_before(rows[0])


@quick
@given(floats(-1e9, 1e9, size=(LANES, LANES)).map(np.round))
def test_sums_across_lanes_land_in_the_right_ones(table):
    results = np.empty((2, LANES))
    add_across(table, results)
    np.testing.assert_array_equal(results, [table.sum(axis=1), table[0].cumsum() - table[0]])


@numba.njit(error_model="numpy")
def log_and_exp(values, logs, powers):
    for b in range(lanes.blocks_for(len(values))):
        logarithm = lanes.log(load(view(values, np.float64), b, 1.0))
        store(view(logs, np.float64), b, logarithm)
        store(view(powers, np.float64), b, lanes.exp(logarithm))


@quick
@given(floats(1e-300, 1e300, size=st.integers(0, 20)) | floats(0.5, 2.0))
def test_log_and_exp_are_as_exact_as_they_say_and_stay_inside_a_span_of_any_length(values):
    results = np.full((2, len(values) + LANES), -1.0)
    log_and_exp(values, *(row[: len(values)] for row in results))
    np.testing.assert_allclose(results[0, : len(values)], np.log(values), rtol=0, atol=1e-12)
    np.testing.assert_allclose(results[1, : len(values)], values, rtol=1.1e-11)
    assert (results[:, len(values) :] == -1).all()


@numba.njit
def grow(memory):
    thing = view(memory, THING)[1]
    large = only(thing, thing.size > 2)
    large.pair[1] = thing.size * thing.size  # too large for a float32
    only(large, thing.is_set).count += 1
    large.is_set = False


def test_only_the_chosen_lanes_of_one_block_are_written():
    things = np.zeros(3, THING)
    things["size"], things["is_set"], things["count"] = [0, 1, 2, 3, 4, 5, 6, 2.0**100], np.arange(LANES) % 2, 40_000
    expected = things.copy()
    expected["pair"][1, 1, 3:] = 9, 16, 25, 36, 2.0**200
    expected["count"][1, 3::2], expected["is_set"][1, 3:] = 40_001, 0
    grow(things.view(np.uint8))
    assert things.tobytes() == expected.tobytes()
