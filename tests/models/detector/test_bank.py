"""Rows, batches and saved state."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline_models.detector import Bank, Options
from tests.models.detector.support import START, Stream, autoregressive

quick = settings(max_examples=40, deadline=None, derandomize=True)


def fleet(seed, n=3000, streams=3):
    """Interleaved records of two numbers and a text, with spikes, gaps, late records and mutes."""
    rng = np.random.default_rng(seed)
    rows, times = rng.integers(streams, size=n), START + 200.0 * np.arange(n)
    values = np.c_[autoregressive(rng, (n, 2), 0.9) + 5 * np.cos(times / 13751)[:, None], rng.integers(3, size=n)]
    values[rng.random(n) < 0.02, 0] += 10 ** rng.uniform(1, 3)
    values[rng.random((n, 3)) < 0.05] = np.nan
    times[rng.random(n) < 0.02] -= 5000
    return rows, times, times + 3600, values, rng.random(n) < 0.02


def bank_of(streams=3, **options):
    bank = Bank(2, 1, Options(**options))
    assert [bank.add() for _ in range(streams)] == list(range(streams))
    return bank


def as_bytes(verdicts, offset=0):
    columns = [[column[i].tobytes() for column in verdicts[:4]] for i in range(len(verdicts.score))]
    changes = [(c.record + offset, *(np.asarray(field).tobytes() for field in c[1:])) for c in verdicts.changes]
    return columns, changes


@settings(quick, max_examples=15)
@given(st.integers(0, 1000), st.lists(st.integers(0, 3000), max_size=6), st.sampled_from([None, 2]))
def test_cutting_batches_and_restoring_state_change_no_bit(seed, cuts, clusters):
    records = fleet(seed)
    whole = as_bytes(bank_of(clusters=clusters).score(*records))
    bank, columns, changes, edges = bank_of(clusters=clusters), [], [], [0, *sorted(cuts), 3000]
    for start, end in itertools.pairwise(edges):
        some_columns, some_changes = as_bytes(bank.score(*(each[start:end] for each in records)), start)
        columns, changes = columns + some_columns, changes + some_changes
        states, bank = [bank.dump(row) for row in range(3)], Bank(2, 1, Options(clusters))
        assert [bank.load(state) for state in states] == [0, 1, 2]
    assert (columns, changes) == whole


@pytest.mark.parametrize("seed", range(5))
def test_a_stream_is_untouched_by_its_neighbours_and_the_arguments_by_scoring(seed):
    records = fleet(seed)
    records[3][::7] = np.nan
    before = [each.copy() for each in records]
    shared, alone = bank_of(), bank_of()
    together = shared.score(*records)
    own = records[0] == 1
    np.testing.assert_array_equal(alone.score(*(each[own] for each in records)).score, together.score[own])
    assert alone.dump(1) == shared.dump(1)
    for each, copy in zip(records, before, strict=True):
        np.testing.assert_array_equal(each, copy)


def test_thousands_of_incidents_in_one_batch_are_all_reported_in_order():
    bank = Bank(1, 0, Options())
    rows = np.tile([bank.add() for _ in range(1000)], 130)
    values = np.random.default_rng(0).normal(size=(130, 1000))
    values[110] = 1e4
    times = START + np.arange(130_000) // 1000
    changes = bank.score(rows, times, times, values.reshape(-1, 1), np.zeros(130_000, bool)).changes
    records = [change.record for change in changes]
    assert records == sorted(records)
    assert {change.record for change in changes if change.opened} >= set(range(110_000, 111_000))


wild = st.sampled_from([0.0, 1e-320, 1e-40, 1e30, -1e38, 1e308, -1e308, 2.0**64, np.inf, -np.inf, np.nan]) | st.floats()


@quick
@given(st.integers(0, 1000), st.lists(st.tuples(st.integers(0, 1400), st.integers(1, 600), st.integers(0, 3), wild)))
def test_no_input_makes_a_score_or_a_share_that_is_not_finite(seed, damage):
    rows, times, local_times, values, muted = fleet(seed, 1500, streams=1)
    for start, length, column, value in damage:
        target = values[:, column] if column < 3 else times
        target[start : start + length : 1 + length % 3] = value
    verdicts = bank_of().score(rows, times, local_times, values, muted)
    is_warm = np.maximum.accumulate(~np.isnan(verdicts.score))
    assert np.isfinite(verdicts.score[is_warm]).all()
    for change in verdicts.changes:
        assert change.share.sum() == pytest.approx(1)
        assert np.isfinite([change.opened_at, change.peak, *change.low[:2], *change.high[:2]]).all()


def test_a_stream_with_no_features_scores_zero():
    assert (Stream(0).send(np.empty((100, 0))).verdicts.score[64:] == 0).all()


@pytest.mark.parametrize(("n_numbers", "n_texts"), [(3, 1), (4, 2), (70, 1), (600, 1)])
def test_an_adopted_stream_keeps_what_it_learned(n_numbers, n_texts):
    rng, stream = np.random.default_rng(0), Stream(2, 1)
    values = np.c_[rng.normal(size=(2100, 1)) + 0.05 * rng.normal(size=(2100, 2)), np.ones(2100)]
    values[2030, :2], values[2070, 2] = (2, -2), 5
    stream.send(values[:2000])
    wider = Bank(n_numbers, n_texts, Options())
    stream.bank, stream.row = wider, wider.adopt(stream.bank, stream.row)
    later = np.full((100, n_numbers + n_texts), np.nan)
    later[:, [0, 1, n_numbers]] = values[2000:]
    result = stream.send(later)
    assert result.opened() == [30, 70]
    assert result.openings[1].share.argmax() == n_numbers


def test_a_feature_that_joins_late_is_learned_quietly_and_then_watched():
    values = np.random.default_rng(0).normal([0, 1e6], 1, (3000, 2))
    values[:2500, 1] = np.nan
    values[2900, 1] += 15
    assert Stream(2).send(values).opened() == [2900]


def test_a_freed_row_is_reused_as_a_fresh_one():
    bank = bank_of()
    fresh = bank.dump(1)
    bank.score(*fleet(0))
    bank.remove(1)
    with pytest.raises(ValueError, match="does not hold"):
        bank.score(*fleet(0))
    assert bank.dump(bank.add()) == fresh


@pytest.mark.parametrize("clusters", [None, 2])
@pytest.mark.parametrize(("before", "after"), [(None, 3600.0), (3600.0, None), (60.0, 3600.0)])
def test_state_loads_under_another_half_life(clusters, before, after):
    values = np.random.default_rng(0).normal(size=1000)
    values[850] = 15
    old, new = Stream(clusters=clusters, half_life_s=before), Stream(clusters=clusters, half_life_s=after)
    old.send(values[:800])
    new.row, new.sent = new.bank.load(old.bank.dump(old.row)), old.sent
    assert new.send(values[800:]).opened() == [50]


def test_state_that_does_not_fit_is_refused():
    state = bank_of().dump(0)
    for bank, saved in [(bank_of(clusters=2), state), (Bank(3, 0, Options()), state), (bank_of(), state[:-8])]:
        with pytest.raises(ValueError, match="saved"):
            bank.load(saved)


def test_a_forced_incident_is_open_until_it_closes_as_any_other():
    stream, rng = Stream(), np.random.default_rng(0)
    stream.send(rng.normal(size=300))
    stream.bank.set_incident(stream.row, 123.0)
    result = stream.send(rng.normal(size=20))
    assert result.verdicts.opened_at[0] == result.closings[0].opened_at == 123.0
    assert stream.send([100.0]).caught(0)
    stream.bank.set_incident(stream.row, np.nan)
    assert stream.send(rng.normal(size=20)).verdicts.changes == []


@pytest.mark.parametrize(("width", "most"), [(8, 11 * 1024), (512, 700 * 1024), (1000, 700 * 1024)])
def test_state_fits_its_budget(width, most):
    stream = Stream(width)
    assert len(stream.bank.dump(stream.row)) <= most


def test_arrays_of_the_wrong_shape_are_refused():
    rows, times, local_times, values, muted = fleet(0)
    with pytest.raises(ValueError, match="values has the shape"):
        bank_of().score(rows, times, local_times, values[:, :2], muted)
