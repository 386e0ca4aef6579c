import math

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from driftline_models import mixture
from tests.models.mixture.streams import correlated, feed, modes, trained


def ids(row):
    return [cluster.id for cluster in mixture.clusters_of(row)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("width", [1, 2, 8, 38, 200])
def test_one_gaussian_stays_one_cluster(width, seed):
    clusters, _ = feed(mixture.new_row(width), correlated(5000, width, seed))

    assert set(clusters) == {0}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "centres",
    [
        [[0], [7]],
        [[0], [12], [24]],
        [[0, 0], [20, 0], [40, 0], [60, 0]],
        15 * np.eye(3, 8),
        np.outer([0, 9], np.arange(100) % 2),
    ],
    ids=["two", "three in a row", "four in one feature of two", "three in 8", "two in 100"],
)
def test_separate_modes_get_a_cluster_each(centres, seed):
    values, labels = modes(8000, centres, seed)

    clusters, _ = feed(mixture.new_row(values.shape[1]), values)

    assert adjusted_rand_score(labels[-1000:], clusters[-1000:]) > 0.98


@pytest.mark.parametrize("half_life", [None, 1000.0])
def test_a_mode_is_born_dies_and_returns_under_a_new_id(half_life):
    usual, both = modes(40_000, [[0, 0]])[0], modes(500, [[0, 0], [15, 15]])[0]
    row = trained(usual[:2000], half_life=half_life)

    feed(row, both, 2000 + np.arange(500))
    assert ids(row) == [0, 1]
    feed(row, usual, 2500 + np.arange(40_000))
    assert ids(row) == [0]
    feed(row, both, 42_500 + np.arange(500))
    assert ids(row) == [0, 2]


def test_scattered_outliers_found_no_cluster():
    values, _ = modes(5000, [[0, 0, 0]])
    values[100::100] *= 30

    assert ids(trained(values)) == [0]


def test_clusters_that_run_together_merge():
    values, labels = modes(8000, [[0, 0], [0, 0]])
    values[:, 0] += labels * np.maximum(np.linspace(20, -5, 8000), 0)
    row = trained(values[:1000])
    before = ids(row)

    feed(row, values[1000:])

    assert len(before) == 2
    assert len(ids(row)) == 1
    assert ids(row)[0] in before


def test_a_given_number_of_clusters_recovers_from_a_start_on_one_mode():
    row = trained(modes(2000, [[0, 0]])[0], 3)
    values, labels = modes(6000, [[0, 0], [30, 0], [30, 8]])

    clusters, _ = feed(row, values)

    assert set(clusters) == {0, 1, 2}
    assert adjusted_rand_score(labels[-1000:], clusters[-1000:]) > 0.98


@pytest.mark.parametrize("clusters", [None, 2])
def test_each_cluster_finds_its_own_rate(clusters):
    values, labels = modes(20_000, [[0, 0], [0, 50]])
    path = 30 * np.sin(np.arange(20_000) / 500)
    values[:, 0] += labels * path

    still, moving = sorted(mixture.clusters_of(trained(values, clusters)), key=lambda cluster: cluster.mean[1])

    assert moving.rate > 10 * still.rate
    np.testing.assert_allclose([still.mean, moving.mean], [[0, 0], [path[-1], 50]], atol=0.7)


@pytest.mark.parametrize("speed", [0.003, 0.03, 0.3])
def test_found_rates_do_as_well_as_the_best_fixed_one(speed):
    def error(half_life, seed):
        values, labels = modes(532, [[-7, 0], [7, 4]], seed)
        values[32:, 0] += (1 - 2 * labels[32:]) * speed * np.arange(500)
        wrong = np.mean((feed(mixture.new_row(2, 2, half_life), values)[0] != labels)[32:])
        return min(wrong, 1 - wrong)

    found, *fixed = (np.mean([error(h, seed) for seed in range(20)]) for h in (None, math.inf, 70, 35, 20, 10))

    assert found <= 1.1 * min(fixed)
