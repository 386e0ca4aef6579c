"""Counters and rising gauges as users meet them: through decoding and the detector."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.scoring.checkpoint import Checkpoints
from tests.support.telemetry import START, Log

SIZE, FAULT = 1500, 1200


def rows_with(x, host="a"):
    load = np.random.default_rng(1).normal(5, 1, len(x)).tolist()
    return [{"time": START + 60 * i, "host": host, "load": load[i], "x": v} for i, v in enumerate(x.tolist())]


def incidents(x):
    """(the record at which each opened, the feature that it blames)"""
    opened = Log().send(rows_with(x)).opened("outlier")
    return [(round((event["time"] - START) / 60), event["features"][0]["name"]) for event in opened]


def increases():
    return np.random.default_rng(0).poisson(600, SIZE)


@pytest.mark.parametrize("restart", [10, 40, 100, FAULT])
def test_a_counter_and_its_restart_open_no_incident(restart):
    totals = 10**9 + increases().cumsum()
    totals[restart:] -= totals[restart - 1]
    assert incidents(totals) == []


@pytest.mark.parametrize("factor", [0, 3])
def test_a_counter_that_stalls_or_races_is_blamed_by_its_rate(factor):
    steps = increases()
    steps[FAULT : FAULT + 20] *= factor
    assert incidents(steps.cumsum()) == [(pytest.approx(FAULT, abs=5), "rate(x)")]


def test_the_detector_keeps_nothing_of_a_counters_totals_and_a_fleet_shares_one_layout():
    log, rng = Log(), np.random.default_rng(0)
    for host in "abcdef":
        totals = (rng.random((100, 3)) < 0.7).cumsum(axis=0) * 5
        log.send(
            [
                row | dict(zip("pqr", totals[i].tolist(), strict=True))
                for i, row in enumerate(rows_with(np.ones(100), host))
            ]
        )
    (layout,) = log.state.streams.layouts.values()
    assert [field.name for field in layout.fields] == ["load", "rate(p)", "rate(q)", "rate(r)", "x"]


def test_a_constant_that_makes_one_step_opens_one_incident():
    assert incidents(np.where(np.arange(SIZE) < FAULT, 8, 16)) == [(pytest.approx(FAULT, abs=5), "x")]


def test_an_empty_queue_that_starts_to_grow_opens_one_incident():
    steps = increases()
    steps[:FAULT] = 0
    assert incidents(steps.cumsum()) == [(pytest.approx(FAULT, abs=5), "x")]


def test_a_filling_disk_opens_an_incident_only_when_it_jumps():
    for jump in 50_000, -200_000:
        used = 10**6 + increases().cumsum()
        used[FAULT:] += jump
        assert incidents(used) == [(pytest.approx(FAULT, abs=5), "rate(x)")]


def test_a_sensor_that_warms_up_and_settles_opens_an_incident_only_for_a_fault():
    warming = 60 - 40 * np.exp(-np.arange(SIZE) / 50) + np.random.default_rng(0).normal(0, 0.02, SIZE)
    warming[FAULT : FAULT + 20] += 5
    assert incidents(warming) == [(pytest.approx(FAULT, abs=5), "x")]


@settings(max_examples=15)
@given(st.lists(st.integers(1, 120), min_size=1, max_size=4, unique=True))
def test_scores_are_the_same_when_state_is_restored_around_recognition(cuts):
    rows, log, seen = rows_with(increases()[:200].cumsum()), Log(), []
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        seen += log.send(rows[start:end]).assignments
        saved, log = Checkpoints(log.state).save(0), Log()
        log.offset, restored = len(seen), Checkpoints(log.state)
        restored.load(saved)
        restored.finish_loading()
    assert seen == Log().send(rows).assignments
