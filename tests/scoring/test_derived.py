"""Counters, histograms and identifiers, with no detector behind them."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.records.roles import Role, mark
from driftline.scoring.derived import verdicts
from driftline.scoring.derived.core import Alone
from driftline.scoring.streams import MAX_FEATURES
from tests.support.features import STEP_S, batch_of, features, regular, rows_of
from tests.support.telemetry import START

COUNTER = mark("n", Role.COUNTER)
COUNT, SUM = mark("wait.count", Role.COUNTER), mark("wait.mean", Role.SUM, "wait.count")
YEAR_2099 = 4.08e9


def rates(*points):
    return [row.get("rate(n)") for row in features([{"time": START + t, COUNTER: value} for t, value in points])]


def totals(size, seed=0):
    return np.cumsum(np.random.default_rng(seed).poisson(50, size)).tolist()


def test_a_known_counter_is_a_rate_per_second_from_its_second_record():
    assert features(regular(**{COUNTER: [100, 130, 130]})) == [{}, {"rate(n)": 3}, {"rate(n)": 0}]


def test_a_restart_gives_one_missing_rate():
    assert rates((0, 900), (10, 950), (20, 7), (30, 57)) == [None, 5, None, 5]


def test_a_late_record_or_a_repeated_time_moves_no_counter():
    assert rates((0, 0), (20, 200), (10, 100), (20, 999), (30, 300)) == [None, 10, None, None, 10]


@pytest.mark.parametrize("wrong", [-START, YEAR_2099 - START])
def test_a_wrong_date_costs_one_rate(wrong):
    assert rates((0, 0), (10, 10), (wrong, 20), (30, 30), (40, 40)) == [None, 1, None, 1, 1]


@pytest.mark.parametrize("first", [-START, YEAR_2099 - START, 3600])
def test_rates_return_after_the_clock_is_corrected(first):
    assert rates((first, 0), *((t, 2 * t) for t in range(10, 130, 10))) == [None] * 9 + [2] * 4


def test_a_histogram_is_a_rate_and_a_mean():
    rows = regular(**{COUNT: [10, 30, 30, 40, 2, 12], SUM: [5, 45, 45, 35, 90, 120]})
    assert features(rows) == [
        {},
        {"rate(wait.count)": 2, "wait.mean": 2},
        {"rate(wait.count)": 0},
        {"rate(wait.count)": 1, "wait.mean": -1},
        {},
        {"rate(wait.count)": 1, "wait.mean": 3},
    ]


def test_a_sum_whose_count_is_absent_has_no_mean():
    rows = [*regular(**{COUNT: [1, 2], SUM: [1, 2]}), {"time": START + 99, SUM: 7}]
    assert features(rows)[-1] == {}


def test_a_known_gauge_is_never_a_counter_or_an_identifier():
    values = totals(200)
    assert features(regular(**{mark("id", Role.GAUGE): values})) == [{"id": value} for value in values]


@pytest.mark.parametrize(("scale", "recognised_at"), [(1, 16), (0.37, 32)])
def test_a_busy_counter_is_recognised_and_its_totals_are_withheld_meanwhile(scale, recognised_at):
    values = [total * scale for total in totals(100)]
    seen = features(regular(n=values))
    assert seen[recognised_at // 2 : recognised_at] == [{}] * (recognised_at // 2)
    assert seen[recognised_at:] == [{"rate(n)": (b - a) / STEP_S} for a, b in pairwise(values[recognised_at - 1 :])]


def test_a_recognised_counter_stays_one_through_restarts():
    seen = features(regular(n=totals(30) * 8))
    assert [i for i, row in enumerate(seen) if i > 16 and list(row) != ["rate(n)"]] == list(range(30, 240, 30))


def test_a_counter_that_restarts_before_it_is_recognised_still_is():
    assert list(features(regular(n=totals(9) + totals(20)))[-1]) == ["rate(n)"]


def test_a_counter_that_was_flat_for_long_is_recognised_once_it_moves():
    seen = features(regular(n=[17] * 500 + [17 + total for total in totals(100)]))
    assert all(list(row) == ["n"] for row in seen[:550])
    assert all(list(row) == ["rate(n)"] for row in seen[570:])


@pytest.mark.parametrize(
    "values",
    [
        [5.0] * 300,
        [5.0] * 150 + [8.0] * 150,
        [3, 2, 4, 3, *range(4, 900, 3)],
        list(range(-900, -1, 3)),
        [0, 9, 0, 0] * 80,
        [20 + i // 5 / 10 for i in range(3000)],
        np.random.default_rng(1).normal(50, size=300).tolist(),
    ],
    ids=["constant", "one step", "a long climb after falls", "negative", "spikes", "a slowly warming sensor", "noise"],
)
def test_a_gauge_passes_unchanged(values):
    assert features(regular(x=values)) == [{"x": value} for value in values]


def test_a_gauge_that_only_rose_returns_at_its_first_fall_which_shows_in_its_rate():
    values = [1000 + 3 * i for i in range(100)] + [900, 901] * 100
    seen = features(regular(x=values))
    assert seen[99:101] == [{"rate(x)": 0.3}, {"x": 900, "rate(x)": -39.7}]
    assert [row["x"] for row in seen[100:]] == values[100:]
    assert list(seen[-1]) == ["x"]


@pytest.mark.parametrize(
    "name", ["id", "process.pid", "userId", "src_port", "Source Port", "sequence_num", "tcp.seq", "created_at"]
)
def test_whole_numbers_named_like_identifiers_are_left_out(name):
    assert features(regular(**{name: [443, 80, 8080]})) == [{}] * 3


@pytest.mark.parametrize("name", ["grid", "humid", "support", "port_errors", "bytes_per_port", "idle", "requests"])
def test_names_that_only_resemble_those_of_identifiers_stay(name):
    assert features(regular(**{name: [443, 80]})) == [{name: 443}, {name: 80}]


def test_a_fraction_shows_that_a_number_is_no_identifier():
    assert features(regular(pid=[0, 0.5, 0])) == [{}, {"pid": 0.5}, {"pid": 0}]


@pytest.mark.parametrize("per_second", [1, 1e3, 1e6, 1e9])
def test_a_second_clock_is_left_out_even_beside_a_wrong_date(per_second):
    rows = regular(sent=[(START + i * STEP_S - 3) * per_second for i in range(50)])
    rows[20]["time"] = YEAR_2099
    assert features(rows) == [{}] * 50


def test_a_number_that_rises_by_one_is_left_out_until_it_counts_something_else():
    seen = features(regular(n=[*range(60), 100, 101]))
    assert seen[8:] == [{}] * 52 + [{"rate(n)": 4.1}, {"rate(n)": 0.1}]


def test_a_counter_that_rises_by_one_now_and_then_is_no_sequence_number():
    assert features(regular(n=[i // 3 for i in range(100)]))[-2:] == [{"rate(n)": 0}, {"rate(n)": 0.1}]


def test_plain_gauges_come_back_as_the_same_batch():
    batch = batch_of(regular(x=[3, 1, 2], state=["up", "up", "down"]))
    assert Alone().apply(batch) is batch


def test_streams_past_the_cap_have_no_rates_and_no_marks():
    batch = batch_of(regular(**{COUNTER: [1, 2], mark("x", Role.GAUGE): [3, 4], mark("to", Role.DESTINATION): "ab"}))
    assert rows_of(Alone().derived.apply(batch, np.array([-1, -1]))) == [{"x": 3}, {"x": 4}]


def test_state_is_small_and_stops_growing_at_the_limit_of_features():
    alone = Alone()
    alone.apply(batch_of(regular(**{f"x{i}": [1, 2] for i in range(8)})))
    assert len(alone.derived.dump(0)) < 300
    alone.apply(batch_of([{"time": START, f"new{i}": 1} for i in range(2 * MAX_FEATURES)]))
    assert len(alone.derived.counters.of_stream(0)) == MAX_FEATURES


def test_many_streams_that_gain_fields_keep_their_own_counters():
    names = [mark(f"n{i}", Role.COUNTER) for i in range(6)]
    rows = [
        {"time": START + step, "host": str(host), **dict.fromkeys(names[: step + 1], host * step)}
        for step in range(7)
        for host in range(1500)
    ]
    assert features(rows)[-1500:] == [{f"rate(n{i})": host for i in range(6)} for host in range(1500)]


def test_every_field_gets_a_verdict_in_its_own_family():
    rows = regular(
        **{COUNT: totals(60), SUM: totals(60), mark("to", Role.DESTINATION): "ab" * 30},
        **{mark("sent", Role.GAUGE): totals(60)},
        bytes=totals(60),
        load=[2, 1] * 30,
        size=[7] * 60,
        pid=[7] * 60,
        n=range(60),
        state=["up", "down"] * 30,
        trace=[f"t{i}" for i in range(60)],
    )
    found = verdicts(batch_of([*rows, {"time": START, "family": "g", "bytes": -1}]))
    assert {name: verdict.use for (family, name), verdict in found.items() if family == "f"} == {
        **{"wait.count": "rate", "wait.mean": "mean", "to": "flow", "sent": "flow", "bytes": "rate", "load": "number"},
        **{"size": "number", "pid": "left out", "n": "left out", "state": "category", "trace": "left out"},
    }
    assert [key for key in found if key[0] == "g"] == [("g", "bytes")]
    assert found["g", "bytes"].use == "number"
    assert found["f", "state"].why == "text with 2 values"
    assert verdicts(batch_of([])) == {}


@st.composite
def messy_rows(draw):
    """Three streams of counters, gauges and flows, with absent fields, wild values and times out of order."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    mess = draw(st.sampled_from([0.0, 0.02, 0.3]))
    climbing = [COUNTER, COUNT, SUM, "a", "b", "id", mark("size", Role.GAUGE)]
    names = draw(st.sets(st.sampled_from([*climbing, "x", "y", "state", mark("to", Role.DESTINATION)]), min_size=1))
    rows = []
    for i in range(draw(st.integers(1, 300))):
        time = START + 7 * i + (rng.choice([-7, -500, 4e9, -START]) if rng.random() < mess else 0)
        rows.append({"time": time, "host": str(rng.integers(3))})
        for name in sorted(names):
            value = i * i if name in climbing else rng.normal() if name in "xy" else str(rng.integers(9))
            if rng.random() >= mess:
                rows[-1][name] = value
            elif not isinstance(value, str) and rng.random() < 0.5:
                rows[-1][name] = rng.choice([0, 1e308, -1e308, 5e-324, value / 2])
    return rows


@given(messy_rows(), st.lists(st.integers(0, 300), max_size=6), st.booleans())
def test_features_are_the_same_wherever_batches_are_cut_and_after_a_restore(rows, cuts, restores):
    whole, alone, seen = Alone(), Alone(), []
    expected = rows_of(whole.apply(batch_of(rows)))
    anew = []
    for start, end in pairwise(sorted({0, len(rows), *(cut for cut in cuts if cut < len(rows))})):
        seen += rows_of(alone.apply(batch_of(rows[start:end])))
        anew += alone.derived.anew.tolist()
        if restores:
            earlier, alone = alone, Alone()
            for slot, profile in reversed(earlier.streams.profiles.items()):
                alone.derived.load(alone.streams.add(profile), earlier.derived.dump(slot))
    assert seen == expected
    assert anew == whole.derived.anew.tolist()
    assert all(isinstance(value, str) or math.isfinite(value) for row in seen for value in row.values())
    for name, slot in whole.streams.slots.items():
        assert alone.derived.dump(alone.streams.slots[name]) == whole.derived.dump(slot)


@given(messy_rows())
def test_a_removed_stream_leaves_nothing_to_the_next_in_its_slot(rows):
    alone = Alone()
    first = rows_of(alone.apply(batch_of(rows)))
    for slot in alone.streams.profiles:
        alone.derived.remove(slot)
    assert rows_of(alone.apply(batch_of(rows))) == first
