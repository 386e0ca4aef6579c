"""Made-up streams, and one stream's way through the kernels."""

import numpy as np

from driftline_models import mixture
from tests.reference import decayed_em

# (clusters, half_life): found or given, each way.
SETTINGS = [(None, None), (2, None), (None, 500.0), (2, 500.0)]


def modes(count, centres, seed=0):
    """Records of unit Gaussians in random order, and the mode of each."""
    rng, centres = np.random.default_rng(seed), np.array(centres, float)
    labels = rng.integers(len(centres), size=count)
    return centres[labels] + rng.normal(size=(count, centres.shape[1])), labels


def correlated(count, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, width)) + 2 * rng.normal(size=(count, 1))


def feed(row, values, times=None, weight=1.0):
    """Cluster ids and log-densities."""
    times = np.arange(len(values)) if times is None else times
    return mixture.process(row[None], np.zeros(len(values), int), times, values, weight)


def trained(values, clusters=None, half_life=None, times=None):
    row = mixture.new_row(values.shape[1], clusters, half_life)
    feed(row, values, times)
    return row


def as_reference(row):
    _, weights, _, means, covariances = zip(*mixture.clusters_of(row), strict=True)
    return decayed_em.Mixture(np.array(weights), np.array(means), np.array(covariances))
