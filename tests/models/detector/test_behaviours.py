"""What a person on call expects of each kind of stream, over seeds, intervals and units.

Values are written in standard deviations of the noise. Where a test forbids incidents, its stream is short
against a month, or it allows the budget of one a month.
"""

import numpy as np
import pytest

from tests.models.detector.support import DAY, NOISES, START, Setting, autoregressive, hours_of, run, settings

fast = pytest.mark.parametrize("setting", settings(1, 10, 60), ids=str)
any_interval = pytest.mark.parametrize("setting", settings(1, 60, 300, 3600), ids=str)
daily = pytest.mark.parametrize("setting", settings(60, 300, 900), ids=str)


def allowed(records, setting):
    """Twice the budget, rounded."""
    return round(2 * records * setting.interval / (30 * DAY))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    ("interval", "width", "months"), [(60, 1, 1), (300, 1, 3), (300, 5, 1), (60, 4, 1), (3600, 2, 12)]
)
def test_noise_stays_within_twice_the_budget(noise, interval, width, months):
    streams = settings(interval, seeds=9)
    shape = months * 30 * DAY // interval, width
    incidents = sum(len(run(NOISES[noise](each.rng, shape), each).opened()) for each in streams)
    assert incidents <= 2 * months * len(streams)


@any_interval
def test_a_clear_spike_is_caught_soon_after_the_start_and_closes_soon_after(setting):
    values = setting.rng.normal(size=(200, 3))
    values[150, 1] += 20
    result = run(values, setting)
    assert result.caught(150, 1)
    assert result.closings[-1].reason == "recovered"
    assert result.closings[-1].record <= 170


@any_interval
def test_a_constant_with_rounding_error_is_quiet_until_a_real_step(setting):
    parts = setting.rng.random(2000)
    values = (20.1 - parts) + parts
    values[1200:] += 1
    assert run(values, setting).opened() == [1200]


@fast
@pytest.mark.parametrize("step", [5, 8, -15, 1000])
def test_a_lasting_shift_is_one_incident_and_a_later_spike_is_caught(setting, step):
    values = setting.rng.normal(size=(3000, 2))
    values[1500:, 0] += step
    values[2700, 0] += 15 * np.sign(step)
    result = run(values, setting)
    assert len(result.opened(1500, 2700)) == 1
    assert result.caught(1500, 20)
    assert result.caught(2700, 1)
    assert result.closings[-2].reason == "new-normal"


def missed_repeats(setting, length, correlation):
    """How many of twelve like faults open no incident."""
    rng = setting.rng
    starts = 1000 + np.cumsum(rng.integers(200, 700, 12))
    values = autoregressive(rng, (starts[-1] + 50, 2), correlation)
    for start in starts:
        values[start : start + length, 0] += 15
    result = run(values, setting)
    return sum(not result.caught(start) for start in starts)


@any_interval
@pytest.mark.parametrize("length", [1, 10])
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_same_fault_at_irregular_times_is_caught_every_time(setting, length, correlation):
    assert missed_repeats(setting, length, correlation) == 0


@any_interval
@pytest.mark.parametrize("huge", [1e15, -1e300])
def test_a_huge_spike_does_not_hide_an_ordinary_one(setting, huge):
    values = setting.rng.normal(size=1300)
    values[1000], values[1200] = huge, 12
    result = run(values, setting)
    assert result.caught(1000, 1)
    assert result.caught(1200, 1)


@pytest.mark.parametrize("at", [0, 1, 2, 3, 10, 40])
def test_a_huge_value_during_warm_up_does_no_harm(at):
    setting = Setting(at, 60)
    values = setting.rng.normal(size=600)
    values[at], values[500] = 1e15, 12
    assert run(values, setting).opened() == [500]


@any_interval
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_two_features_in_range_that_stop_agreeing_are_caught(setting, correlation):
    rng = setting.rng
    values = autoregressive(rng, (2600, 1), correlation) + 0.1 * rng.normal(size=(2600, 2))
    values[2500:2560] = np.array([1.2, -1.2]) + 0.1 * rng.normal(size=(60, 2))
    assert run(values, setting).caught(2500, 20)


def stuck_between_modes(setting, rng, stay):
    values = 20.0 * (np.cumsum(rng.random(6200) < 1 / stay) % 2)
    values[6000:6100] = 10
    return run(values + rng.normal(size=6200), setting)


@fast
@pytest.mark.parametrize("stay", [2, 20])
def test_a_value_stuck_between_two_modes_is_caught_and_switches_are_quiet(setting, stay):
    result = stuck_between_modes(setting, setting.rng, stay)
    assert result.caught(6000, 60)
    assert result.opened(3000, 6000) == []


@fast
def test_between_modes_that_last_long_most_stuck_values_are_caught(setting):
    rng = setting.rng
    results = [stuck_between_modes(setting, rng, stay=150) for _ in range(20)]
    assert sum(result.caught(6000, 60) for result in results) >= 14
    assert sum(len(result.opened(3000, 6000)) for result in results) <= 20


@fast
def test_a_lasting_step_in_heavy_tailed_noise_is_caught_though_each_record_is_plausible(setting):
    rng = setting.rng
    values = rng.standard_t(4, (1500, 2))
    values[1400:1430, 1] += 14
    assert run(values, setting).caught(1400, 8)


@daily
@pytest.mark.parametrize("shape", ["wave", "office hours"])
def test_night_time_traffic_at_noon_is_caught(setting, shape):
    hours, day = hours_of(11, setting.interval), DAY // setting.interval
    values = 20 - 16 * np.cos(hours * np.pi / 12) if shape == "wave" else 4 + 32.0 * ((hours >= 8) & (hours < 19))
    noon = 10 * day + day // 2
    values[noon : noon + day // 24] = 4
    result = run(values + setting.rng.normal(size=len(values)), setting)
    assert result.caught(noon, 4)
    assert len(result.opened(6 * day, noon)) <= 1


@daily
@pytest.mark.parametrize(("start", "length", "size"), [(2, 1, 12), (2, 0.5, 50), (3.12, 0.75, 1000)])
def test_a_nightly_job_is_learned_within_ten_days_and_its_absence_is_caught(setting, start, length, size):
    hours, day = hours_of(15, setting.interval), DAY // setting.interval
    job = size * ((hours >= start) & (hours < start + length))
    missed = 14 * day + np.flatnonzero(job[:day])
    job[missed] = 0
    result = run(job + setting.rng.normal(size=len(job)), setting)
    assert not any(job[record] for record in result.opened(10 * day, missed[0]))
    assert result.caught(missed[0], len(missed))


@pytest.mark.parametrize("setting", settings(60), ids=str)
def test_a_brief_nightly_spike_of_one_feature_is_learned(setting):
    hours = hours_of(14, 60)
    job = 30 * ((hours >= 2) & (hours < 2.03))
    result = run(job + setting.rng.normal(size=len(job)), setting)
    assert not any(job[record] for record in result.opened(10 * 1440))


@pytest.mark.parametrize("setting", settings(300, 3600), ids=str)
def test_quiet_weekends_are_learned_and_a_quiet_wednesday_is_caught(setting):
    hours, day = hours_of(49, setting.interval), DAY // setting.interval
    days = np.arange(len(hours)) // day
    values = 25 * ((days % 7 < 5) & (days != 44)) * np.maximum(-np.cos(hours * np.pi / 12), 0)
    result = run(values + setting.rng.normal(size=len(values)), setting)
    assert result.caught(44 * day, day)
    assert len(result.opened(30 * day, 44 * day)) <= 1


@daily
@pytest.mark.parametrize("follows", ["local time", "UTC"])
def test_summer_time_opens_no_incident(setting, follows):
    hours, day = hours_of(30, setting.interval), DAY // setting.interval
    zone = 3600.0 * (np.arange(len(hours)) >= 14 * day)
    hours = (hours + zone / 3600 * (follows == "local time")) % 24
    values = 20 - 16 * np.cos(hours * np.pi / 12) + 30 * ((hours >= 4) & (hours < 5))
    result = run(values + setting.rng.normal(size=len(values)), setting, zone=zone)
    assert result.opened(14 * day, 17 * day) == []
    assert len(result.opened(17 * day)) <= 2


@fast
@pytest.mark.parametrize(("onset", "slope"), [(0, 0.001), (0, 0.01), (2000, 0.001), (2000, -0.003)])
def test_slow_drift_is_followed_with_no_incident(setting, onset, slope):
    values = setting.rng.normal(size=8000) + slope * np.maximum(np.arange(8000) - onset, 0)
    values[7900] += 60
    assert run(values, setting).opened() == [7900]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (-3, 273.15)])
def test_other_units_give_the_same_incidents(seed, scale, offset):
    hours = hours_of(12, 300)
    values = autoregressive(np.random.default_rng(seed), (len(hours), 3), 0.7) + 5 * np.cos(hours * np.pi / 12)[:, None]
    values[2500:2520, 0] += 12
    values[3000, 1:] -= 15
    plain, other = run(values, Setting(seed, 300)), run(values, Setting(seed, 300, scale, offset))
    assert plain.caught(2500)
    assert plain.caught(3000)
    assert other.opened() == plain.opened()


@pytest.mark.parametrize("setting", settings(3 * 3600, 11 * 3600), ids=str)
def test_a_stream_that_sends_every_few_hours_warms_up(setting):
    values = setting.rng.normal(size=(200, 2))
    values[180, 0] += 12
    result = run(values, setting)
    assert np.isfinite(result.verdicts.score[100:]).all()
    assert result.caught(180, 1)
    assert len(result.opened(0, 180)) <= allowed(120, setting)


@daily
@pytest.mark.parametrize("gap_days", [0.4, 45.3])
def test_a_stream_resumes_after_a_long_gap_with_no_burst(setting, gap_days):
    n = 10 * DAY // setting.interval
    times = START + setting.interval * np.arange(n + 300.0)
    times[n:] += gap_days * DAY
    values = 10 * np.cos(times * 2 * np.pi / DAY) + autoregressive(setting.rng, n + 300, 0.8)
    values[n + 250] += 20
    result = run(values, setting, times=times)
    assert result.opened(n, n + 250) == []
    assert result.caught(n + 250, 1)


@any_interval
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_the_one_of_twenty_correlated_features_that_breaks_is_named_first(setting, correlation):
    rng = setting.rng
    values = autoregressive(rng, (2050, 1), correlation) + 0.2 * rng.normal(size=(2050, 20))
    values[2000:, 7] += 3
    opening = next(change for change in run(values, setting).openings if change.record >= 2000)
    assert opening.share.argmax() == 7
    assert values[opening.record, 7] * setting.scale + setting.offset > opening.high[7]


@any_interval
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_a_frozen_value_is_caught_and_named(setting, correlation):
    values = autoregressive(setting.rng, (3000, 3), correlation)
    values[2800:, 1] = 0.3
    opening = next(change for change in run(values, setting).openings if change.record >= 2800)
    assert (opening.is_still, opening.share.argmax()) == (True, 1)


@fast
def test_a_value_that_often_rests_for_long_is_not_called_frozen(setting):
    rng = setting.rng
    values = np.c_[np.repeat(rng.normal(size=200), rng.geometric(1 / 100, 200))[:15_000], rng.normal(size=15_000)]
    assert not [change for change in run(values, setting).openings if change.is_still]


def test_no_young_stream_is_locked_into_a_long_incident_by_its_first_daily_swing():
    hours = hours_of(3, 300)
    for setting in settings(300, seeds=150):
        rng = setting.rng
        swing = rng.uniform(0.5, 2) * np.sin(hours * np.pi / 12 + rng.uniform(0, 7))
        values = autoregressive(rng, (len(hours), 2), 0.9 * (setting.seed % 2)) + swing[:, None]
        assert run(values, setting).verdicts.anomaly.sum() <= 12


@pytest.mark.parametrize("width", [100, 1000])
def test_one_feature_of_a_wide_stream_is_caught_and_named(width):
    setting = Setting(width, 60)
    values = setting.rng.normal(size=(700, width))
    values[600:605, 77] += 15
    (opening,) = run(values, setting).openings
    assert (opening.record, opening.share.argmax()) == (600, 77)
