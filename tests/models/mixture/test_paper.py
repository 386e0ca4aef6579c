import math

import numba
import numpy as np
import pytest

from driftline_models import mixture
from tests.models.mixture.streams import as_reference, correlated, feed, modes, trained
from tests.reference import decayed_em


def assert_follows_the_paper(row, reference, values, times, rate):
    """`times` starts with that of the last record learned."""
    expected = [decayed_em.step(reference, x, rate, elapsed) for x, elapsed in zip(values, np.diff(times), strict=True)]
    clusters, densities = feed(row, values, times[1:])

    assert clusters.tolist() == [cluster for cluster, _ in expected]
    # EM's starting diagonal keeps the weight of a millionth of a record.
    np.testing.assert_allclose(densities, [density for _, density in expected], rtol=1e-5)
    for name, value in vars(as_reference(row)).items():
        np.testing.assert_allclose(value, getattr(reference, name), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("rate", [0, 0.01, 0.03])
def test_a_stream_follows_the_paper_from_its_first_record(rate):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(600, 2)) + np.outer(np.arange(600) % 2, [12, 9]) + np.arange(600)[:, None] / 100
    times = 1.7e9 + rng.exponential(size=600).cumsum()
    # The paper's baseline has one time.
    times[:32] = times[31]
    row = trained(values[:32], 2, math.log(2) / rate if rate else math.inf, times[:32])
    is_swapped = mixture.clusters_of(row)[0].mean[0] > 6
    reference = decayed_em.classical_em(values[:32], (np.arange(32) + is_swapped) % 2)

    assert_follows_the_paper(row, reference, values[32:], times[31:], rate)


@pytest.mark.parametrize(("width", "clusters"), [(1, 2), (2, 3), (8, 3), (38, 2)])
def test_overlapping_clusters_follow_the_paper(width, clusters):
    values, _ = modes(1500, np.outer(np.arange(clusters), np.full(width, 4 / math.sqrt(width))))
    row = trained(values[:500], clusters, 400.0)

    assert_follows_the_paper(row, as_reference(row), values[500:], np.arange(499, 1500), math.log(2) / 400)


def test_the_first_clusters_are_a_fixed_point_of_em():
    values, _ = modes(32, [[0], [4]], seed=3)
    found = as_reference(trained(values, 2, 100.0))
    labels = np.array([decayed_em.log_joint(found, x).argmax() for x in values])

    expected = decayed_em.classical_em(values, labels)

    np.testing.assert_allclose(found.means, expected.means, atol=0.1)
    np.testing.assert_allclose(found.weights, expected.weights, atol=1)


def test_weights_halve_after_one_half_life():
    values, _ = modes(101, [[0, 0]])
    row = trained(values[:100], 1, 600.0, np.zeros(100))

    feed(row, values[100:], np.array([600.0]))

    assert mixture.clusters_of(row)[0].weight == pytest.approx(100 / 2 + 1)


@numba.njit
def read_record(row, values, scratch):
    slot = mixture.assign(row, values, scratch)
    return mixture.distance(row, scratch, slot), mixture.present_features(scratch)


@pytest.mark.parametrize("width", [6, 20, 52])
def test_missing_values_are_marginalised_exactly(width):
    values = correlated(1001, width)
    row, x = trained(values[:1000], 1, math.inf), values[1000]
    x[[0, 3, 4, width - 1]] = np.nan
    seen, (cluster,) = ~np.isnan(x), mixture.clusters_of(row)
    covariance, residual = cluster.covariance[np.ix_(seen, seen)], (x - cluster.mean)[seen]
    pull = np.linalg.solve(covariance, residual)

    distance, present = read_record(row, x, mixture.new_scratch(row))

    assert (distance, present) == (pytest.approx(residual @ pull), width - 4)
    density = decayed_em.log_density(x[seen], cluster.mean[seen], covariance)
    assert feed(row, x[None])[1][0] == pytest.approx(density)
    moved = mixture.clusters_of(row)[0].mean - cluster.mean
    np.testing.assert_allclose(1001 * moved, cluster.covariance[:, seen] @ pull)


@pytest.mark.parametrize("width", [5, 20])
def test_a_missing_value_is_learned_as_in_em(width):
    values = correlated(201, width)
    row, x = trained(values[:200], 1, math.inf), values[200]
    x[[0, 2, 3, width - 2]] = np.nan
    seen, (old,) = ~np.isnan(x), mixture.clusters_of(row)
    regression = old.covariance[:, seen] @ np.linalg.inv(old.covariance[np.ix_(seen, seen)])
    residual, unknown = regression @ (x - old.mean)[seen], old.covariance - regression @ old.covariance[seen]

    feed(row, x[None])

    expected = 200 / 201 * (old.covariance + np.outer(residual, residual) / 201) + unknown / 201
    np.testing.assert_allclose(mixture.clusters_of(row)[0].covariance, expected, rtol=1e-6)  # it is kept in float32
