"""Times that repeat, step back or are simply wrong."""

import numpy as np
import pytest

from tests.models.detector.support import DAY, START, Stream, autoregressive


def daily_wave(times, seed=0):
    return 10 * np.cos(times * 2 * np.pi / DAY) + np.random.default_rng(seed).normal(size=len(times))


@pytest.mark.parametrize("wrong", [0.0, 4.1e9, 1e300, np.nan])
@pytest.mark.parametrize("at", [0, 1, 30, 2500])
def test_one_wrong_date_does_no_lasting_harm(wrong, at):
    times = START + 300.0 * np.arange(3000)
    values = daily_wave(times)
    values[2900] += 15
    times[at] = wrong
    opened = Stream().send(values, times).opened(1500)
    assert [record for record in opened if record != at] == [2900]


def test_a_late_record_is_scored_and_changes_no_later_score():
    times = START + 60.0 * np.arange(1000)
    values = autoregressive(np.random.default_rng(0), 1000, 0.9)
    plain = Stream().send(values, times).verdicts.score
    late = Stream().send(np.insert(values, 500, 2.0), np.insert(times, 500, times[400])).verdicts.score
    assert np.isfinite(late[500])
    np.testing.assert_array_equal(np.delete(late, 500), plain)


def test_a_clock_that_is_set_back_for_good_is_followed():
    times = START + 60.0 * np.arange(3000)
    times[1000:] -= 100 * DAY
    values = np.random.default_rng(0).normal(size=3000)
    values[1500:] += 20
    result = Stream().send(values, times)
    assert result.opened() == [1500]
    assert result.closings[0].reason == "new-normal"


def test_incidents_have_distinct_opening_times_when_the_clock_stands_still():
    values = np.random.default_rng(0).normal(size=1000)
    values[[400, 600, 800]] = 50
    openings = Stream().send(values, np.full(1000, START)).openings
    assert len({change.opened_at for change in openings}) == len(openings) == 3


@pytest.mark.parametrize("seed", range(5))
def test_a_backlog_read_one_partition_at_a_time_opens_no_burst(seed):
    rng = np.random.default_rng(seed)
    times = START + 10.0 * np.arange(360 * 24)
    values = np.c_[daily_wave(times, seed), autoregressive(rng, (len(times), 3), 0.95)]
    order = np.lexsort((times, rng.integers(12, size=len(times)), times // 3600))
    assert len(Stream(4).send(values[order], times[order]).opened()) <= 2  # in 24 such hours
