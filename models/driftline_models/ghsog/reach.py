"""What is usual in each node, and how far from it a record may lie before it is novel."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from driftline_models.ghsog.encoding import Points
from driftline_models.ghsog.moments import Moments, moments_of
from driftline_models.ghsog.tree import Tree

MIN_SPREAD = 0.02
POOL = 1.0
USUAL_QUANTILE = 0.99
MARGIN = 1.4
MIN_REACH = 5.0
UNSEEN = 8.0
MIN_LEAF = 100


@dataclass(frozen=True, eq=False)
class Profile:
    """The records of each node, in the encoded space."""

    size: np.ndarray  # (n_nodes,) training records
    mean: np.ndarray  # (n_nodes, width); for a slot, its share
    spread: np.ndarray  # (n_nodes, n_numbers)
    starts: np.ndarray  # Encoding.starts

    @cached_property
    def _tolls(self) -> np.ndarray:
        """(n_nodes, width) for a number, 1 / spread. For a slot, the squared distance of its category."""
        tolls = [1 / self.spread]
        for start, stop in zip(self.starts, self.starts[1:], strict=False):
            shares = self.mean[:, start:stop]
            odds = shares / np.maximum(shares.max(axis=1, keepdims=True), 1e-9)
            known = -2 * np.log(np.maximum(odds, 1 / (self.size[:, None] + 1)))
            known[:, -1] = np.where(
                shares[:, -1] > 0, known[:, -1], np.inf if self.mean[0, stop - 1] == 0 else known[:, -1]
            )
            tolls.append(np.minimum(np.where(shares > 0, known, known * UNSEEN), 400))
        return np.hstack(tolls)

    def distances(self, points: Points, nodes: np.ndarray) -> np.ndarray:
        distances = np.empty(len(nodes))
        _measure(*points, nodes, self.mean, self._tolls, distances)
        return distances

    def squares(self, points: Points, node: int) -> np.ndarray:
        """(n_fields,) each field's part of the first point's squared distance."""
        numbers, slots = points.numbers[0], points.slots[0]
        gaps = (numbers - self.mean[node, : len(numbers)]) / self.spread[node]
        return np.concatenate([np.nan_to_num(gaps**2), np.where(slots >= 0, self._tolls[node, slots], 0)])


def fit_profile(tree: Tree, points: Points, leaves: np.ndarray) -> tuple[Profile, np.ndarray]:
    """The profile, and (n_nodes,) the distance beyond which a record is novel in each leaf."""
    size = tree.totals(np.bincount(leaves, minlength=len(tree.parent)))
    rows = np.arange(len(leaves))
    for _ in range(2):
        moments = moments_of(points, rows, leaves[rows], len(size), tree.starts)
        profile = _profile_of(tree, size, moments)
        distances = profile.distances(points, leaves)
        reach = _reach_of(distances, leaves, len(size))
        rows = np.flatnonzero(distances <= reach[leaves])
    return profile, reach


def _profile_of(tree: Tree, size: np.ndarray, of_leaves: Moments) -> Profile:
    n = tree.starts[0]
    present = tree.totals(of_leaves.present)
    mean = tree.totals(of_leaves.present * of_leaves.mean) / np.maximum(present, 1)
    squares = tree.totals(of_leaves.present[:, :n] * (of_leaves.variance + of_leaves.mean[:, :n] ** 2))
    variance = np.maximum(squares / np.maximum(present[:, :n], 1) - mean[:, :n] ** 2, 0)
    for node, parent in enumerate(tree.parent[1:], 1):
        absent = present[node] == 0
        mean[node, absent] = mean[parent, absent]
        variance[node, absent[:n]] = variance[parent, absent[:n]]
    top = tree.parent == 0
    pooled = np.average(variance[top], axis=0, weights=size[top])
    return Profile(size, mean, np.sqrt(np.maximum(variance, POOL * pooled) + MIN_SPREAD**2), tree.starts)


def _reach_of(distances: np.ndarray, leaves: np.ndarray, n_nodes: int) -> np.ndarray:
    sizes = np.bincount(leaves, minlength=n_nodes)
    ordered = distances[np.lexsort((distances, leaves))]
    ranks = np.cumsum(sizes) - sizes + (USUAL_QUANTILE * (sizes - 1)).astype(int)
    usual = np.where(sizes > 0, ordered[np.minimum(ranks, len(ordered) - 1)], 0)
    return np.maximum(MARGIN * usual, MIN_REACH)


@numba.njit(cache=True)
def _measure(
    numbers: np.ndarray,
    slots: np.ndarray,
    nodes: np.ndarray,
    mean: np.ndarray,
    tolls: np.ndarray,
    distances: np.ndarray,
) -> None:
    for row, node in enumerate(nodes):
        total = 0.0
        for field in range(numbers.shape[1]):
            square = ((numbers[row, field] - mean[node, field]) * tolls[node, field]) ** 2
            total += square if square > 0 else 0.0  # false for a missing value
        for field in range(slots.shape[1]):
            if slots[row, field] >= 0:
                total += tolls[node, slots[row, field]]
        distances[row] = np.sqrt(total)
