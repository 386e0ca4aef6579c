"""What a score and an explanation mean."""

import numpy as np
import pytest

from driftline_models.detector import Rules
from tests.models.detector.support import DAY, NOISES, START, Stream, autoregressive, hours_of


@pytest.mark.parametrize("noise", ["gaussian", "heavy-tailed", "log-normal", "mostly zero", "autocorrelated"])
@pytest.mark.parametrize("width", [1, 8])
def test_a_score_is_minus_log10_of_how_often_it_is_reached(noise, width):
    values = NOISES[noise](np.random.default_rng(0), (60_000, width))
    scores = Stream(width).send(values).verdicts.score[2000:]
    for score in (1, 2):
        assert -np.log10(np.mean(scores >= score)) == pytest.approx(score, abs=0.3)
    assert np.mean(scores >= 3) < 5e-3  # further out, a heavy tail is extended with caution on purpose


def test_the_score_is_null_in_warm_up_and_does_not_saturate():
    scores = []
    for size in (10, 1e3, 1e6, 1e12):
        values = np.append(np.random.default_rng(0).normal(size=500), size)
        scores.append(Stream().send(values).verdicts.score)
    assert np.isnan(scores[0][:64]).all()
    assert np.isfinite(scores[0][64:]).all()
    assert (np.diff([each[-1] for each in scores]) > 1).all()


def test_a_larger_budget_gives_more_incidents_within_it():
    values = np.random.default_rng(0).normal(size=(60 * 1440, 2))
    counts = [len(Stream(2, false_incidents_per_month=budget).send(values).opened()) for budget in (1, 10, 100)]
    assert counts[0] < counts[1] < counts[2]
    assert 40 <= counts[2] <= 400


def test_an_opening_gives_the_expected_value_the_range_and_the_shares():
    values = np.random.default_rng(0).normal([100, -5, 0], [2, 0.1, 1], (1000, 3))
    values[-1, :2] += [60, 1.5]
    (change,) = Stream(3).send(values).openings
    np.testing.assert_allclose(change.expected, [100, -5, 0], atol=0.3)
    np.testing.assert_allclose((change.high - change.low)[:2], [12, 0.6], rtol=0.25)
    assert change.share.sum() == pytest.approx(1)
    assert change.share[0] > change.share[1] > change.share[2]


def test_the_range_of_a_feature_that_was_never_negative_stops_at_zero():
    values = np.random.default_rng(0).exponential(size=(1000, 1)) * [1, -1]
    values[-1] *= 1e4
    (change,) = Stream(2).send(values).openings
    assert change.low[0] == 0
    assert change.low[1] < change.expected[1] < 0


@pytest.mark.parametrize(("days", "widest"), [(10, 26), (30, 18)])
def test_the_normal_band_follows_the_daily_pattern_and_narrows(days, widest):
    hours, stream = hours_of(days, 300), Stream(1, 1, interval=300)
    numbers = 50 - 20 * np.cos(hours * np.pi / 12) + np.random.default_rng(0).normal(size=len(hours))
    stream.send(np.c_[numbers, np.ones(len(hours))])
    expected, low, high = stream.bank.expectation(stream.row, START + DAY * (days + np.array([0, 0.25, 0.5])))
    np.testing.assert_allclose(expected[:, 0], [30, 50, 70], atol=1.5)
    assert ((high - low)[:, 0] < widest).all()
    assert np.isnan(expected[:, 1]).all()


def test_missing_values_among_correlated_features_are_no_anomaly():
    rng = np.random.default_rng(0)
    values = autoregressive(rng, (6000, 1), 0.5) + 0.05 * rng.normal(size=(6000, 6))
    values[2000:][rng.random((4000, 6)) < 0.4] = np.nan
    values[3000:3100] = np.nan
    values[5900] = [2, -2, np.nan, 2, np.nan, 2]
    result = Stream(6).send(values)
    assert result.opened() == [5900]
    assert result.openings[0].share.argmax() == 1
    assert np.isfinite(result.verdicts.score[64:]).all()


def test_a_new_text_value_is_evidence_but_ids_are_not():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(size=3000), rng.integers(3, size=3000), rng.integers(2**32, size=3000)]
    values[2000, 2] = values[1999, 2]
    values[2500:2505, 1] = 2**32 - 1
    (change,) = Stream(1, 2).send(values).openings
    assert (change.record, change.share.argmax()) == (2500, 1)
    assert np.isnan(change.expected[1:]).all()


@pytest.mark.parametrize(
    ("direction", "least_change", "opened"), [(0, 0, [1000, 1500]), (1, 0, [1000]), (-1, 0, [1500]), (0, 0.03, [1500])]
)
def test_rules_set_aside_a_direction_or_small_changes(direction, least_change, opened):
    values = np.random.default_rng(0).normal(1000, 1, (2000, 2))
    values[1000:1040, 0] += 20
    values[1500:1540, 0] -= 40
    rules = Rules(np.array([direction, 0], np.int8), np.array([least_change, 0.0]))
    assert Stream(2).send(values, rules=rules).opened() == opened


def test_muted_records_are_scored_but_open_nothing_and_teach_nothing():
    values = np.random.default_rng(0).normal(size=(4000, 2))
    muted = (np.arange(4000) >= 1000) & (np.arange(4000) < 3000)
    values[muted] += 15
    values[3500] += 15
    result = Stream(2).send(values, muted=muted)
    assert result.opened() == [3500]
    assert (result.verdicts.score[muted] > 5).all()


def test_a_new_mode_gets_a_cluster_of_its_own():
    values = np.random.default_rng(0).normal(size=(1000, 2))
    values[700:] += 20
    stream = Stream(2)
    clusters = stream.send(values).verdicts.cluster
    assert clusters[-1] != clusters[699]
    assert {cluster.id for cluster in stream.bank.clusters(stream.row)} == {clusters[699], clusters[-1]}
