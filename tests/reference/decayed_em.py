"""Decayed EM in plain NumPy, equation by equation.

O. V. Nissenbaum, "Clustering algorithm for data streams with changing distribution parameters".
"""

from dataclasses import dataclass

import numpy as np


@dataclass
class Mixture:
    weights: np.ndarray  # (n_clusters,)
    means: np.ndarray  # (n_clusters, n_features)
    covariances: np.ndarray  # (n_clusters, n_features, n_features)


def log_density(x, mean, covariance):
    """Eq. (1)."""
    residual = x - mean
    distance = residual @ np.linalg.solve(covariance, residual)
    return -0.5 * (len(x) * np.log(2 * np.pi) + np.linalg.slogdet(covariance)[1] + distance)


def log_joint(mixture, x):
    """The numerators of eq. (2)."""
    densities = [log_density(x, *cluster) for cluster in zip(mixture.means, mixture.covariances, strict=True)]
    return np.log(mixture.weights / mixture.weights.sum()) + densities


def classical_em(points, labels, iterations=50):
    """The baseline clusters, started from `labels`."""
    posteriors = np.eye(labels.max() + 1)[labels]
    for _ in range(iterations):
        mixture = Mixture(
            posteriors.sum(axis=0),
            np.array([np.average(points, axis=0, weights=column) for column in posteriors.T]),
            np.array([np.atleast_2d(np.cov(points.T, aweights=column, bias=True)) for column in posteriors.T]),
        )
        joint = np.array([log_joint(mixture, x) for x in points])
        posteriors = np.exp(joint - np.logaddexp.reduce(joint, axis=1, keepdims=True))
    return mixture


def step(mixture, x, rate, elapsed):
    """Steps 1 to 3 of the algorithm, in place. Return the cluster, and the mixture's log-density at `x`."""
    mixture.weights *= np.exp(-rate * elapsed)  # eq. (6)
    joint = log_joint(mixture, x)
    k = int(joint.argmax())
    weight, residual = mixture.weights[k], mixture.means[k] - x
    mixture.means[k] = (weight * mixture.means[k] + x) / (weight + 1)  # eq. (3)
    outer = np.outer(residual, residual)
    mixture.covariances[k] = weight / (weight + 1) * (mixture.covariances[k] + outer / (weight + 1))
    mixture.weights[k] += 1  # eq. (7)
    return k, np.logaddexp.reduce(joint)
