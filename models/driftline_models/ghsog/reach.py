"""What is usual in each node, and how far from it a record may lie before it is novel."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from driftline_models.ghsog.encoding import Points
from driftline_models.ghsog.moments import moments_of
from driftline_models.ghsog.tree import Tree

MIN_SPREAD = 0.005  # in encoded units, as is the next
JUMP_SPREAD = 0.09  # of a field that never moved in a node
TRIMMED_SHARE = 0.002  # at each end, so that a stray reading does not widen a node
MIN_TRIMMED_RECORDS = 10
MAX_SAMPLE = 8192  # records from which a node's spread is taken
MIN_STREAMS = 2.5  # effective number; a node with fewer shows too little of how streams differ
# In d Gaussian fields, the distance exceeds sqrt(d) + this for at most about one record in 30,000.
GAUSSIAN_MARGIN = 3.2
USUAL_QUANTILE, TAIL_MARGIN = 0.99, 1.3  # the reach of a leaf with heavier tails
MAX_CATEGORY_SQUARE = 400.0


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
            seen = shares > 0
            odds = np.where(seen, shares.max(axis=1, keepdims=True), 1) / np.where(seen, shares, 1)
            # The odds against a new category (Witten-Bell); among all records, if it is new to all.
            unseen = (self.size / np.maximum(seen.sum(axis=1), 1))[:, None]
            unseen = np.where(seen[0], unseen, unseen[0])
            is_usual = shares * self.size[:, None] > 1.5  # once may be an accident
            tolls.append(np.where(is_usual, 2 * np.log(odds), np.minimum(unseen, MAX_CATEGORY_SQUARE)))
        return np.hstack(tolls)

    def settle(self, points: Points, leaves: np.ndarray, reach: np.ndarray, refuges: np.ndarray) -> np.ndarray:
        """(n_records,) the distance to each record's leaf.

        A record beyond its leaf's reach is moved, in `leaves`, to the best of `refuges` that reaches it.
        """
        distances = np.empty(len(leaves))
        _settle(*points, self.mean, self._tolls, reach, refuges, leaves, distances)
        return distances

    def squares(self, points: Points, node: int) -> np.ndarray:
        """(n_fields,) each field's part of the first point's squared distance."""
        numbers, slots = points.numbers[0], points.slots[0]
        gaps = (numbers - self.mean[node, : len(numbers)]) / self.spread[node]
        return np.concatenate([np.nan_to_num(gaps**2), np.where(slots >= 0, self._tolls[node, slots], 0)])


def fit_profile(
    tree: Tree, points: Points, members: list[np.ndarray], streams: np.ndarray | None, rng: np.random.Generator
) -> Profile:
    """`members` are the rows of each node, and `streams` (n_records,) the code of each row's stream."""
    n_numbers = tree.starts[0]
    size, mean = np.array([len(rows) for rows in members]), np.zeros_like(tree.weights)
    spread, ties = np.zeros((2, len(size), n_numbers))
    for node, rows in enumerate(members):
        present, mean[node], _ = moments_of(points, rows, np.zeros_like(rows), 1, tree.starts)
        sample = rows if len(rows) <= MAX_SAMPLE else rng.choice(rows, MAX_SAMPLE, replace=False)
        mean[node, :n_numbers], spread[node], ties[node] = _shape_of(
            points.numbers[sample], ties[max(tree.parent[node], 0)]
        )
        absent, parent = present[0] == 0, tree.parent[node]
        np.copyto(mean[node], mean[parent], where=absent)
        np.copyto(spread[node], spread[parent], where=absent[:n_numbers])

    # A field that sits on one value moves in jumps, and its spread says little of their size.
    jumps = np.hypot(MIN_SPREAD, JUMP_SPREAD * ties**2)
    # A new stream differs from a leaf as streams differ within a broad node, however tight the leaf is.
    broad, weights, widening = map(np.array, zip(*_broad_nodes(tree, members, streams), strict=True))
    between_streams = np.quantile(
        spread[broad] * widening[:, None], 0.5, axis=0, weights=weights, method="inverted_cdf"
    )
    between_streams *= 1 - ties[broad].max(axis=0)
    return Profile(size, mean, np.maximum(np.maximum(spread, jumps), between_streams), tree.starts)


def fit_reach(tree: Tree, profile: Profile, points: Points, members: list[np.ndarray]) -> np.ndarray:
    """(n_nodes,) the distance beyond which a record is novel in each leaf."""
    n_fields = points.numbers.shape[1] + points.slots.shape[1]
    reach = np.full(len(members), np.sqrt(n_fields) + GAUSSIAN_MARGIN)
    for node, rows in enumerate(members):
        if tree.is_leaf(node):
            distances = profile.settle(points.take(rows), np.full(len(rows), node), reach, refuges=rows[:0])
            rank = int(USUAL_QUANTILE * (len(rows) - 1))
            reach[node] = max(reach[node], TAIL_MARGIN * np.partition(distances, rank)[rank])
    return reach


def _broad_nodes(tree: Tree, members: list[np.ndarray], streams: np.ndarray | None) -> list[tuple[int, int, float]]:
    """Per leaf: the nearest node at or above it that mixes streams, its size, and how much to widen that node.

    If the streams are unknown or too few, the top layer stands in.
    """
    leaves = [leaf for leaf in range(len(members)) if tree.is_leaf(leaf)]
    if streams is not None:
        n_streams = [1 / ((np.bincount(streams[rows]) / len(rows)) ** 2).sum() for rows in members]
        if n_streams[0] >= MIN_STREAMS:
            broad = [max(n for n in (0, *tree.lineage[leaf]) if n_streams[n] >= MIN_STREAMS) for leaf in leaves]
            # A new stream is further from the mean of k streams than they are themselves.
            widening = [np.sqrt((n_streams[node] + 1) / (n_streams[node] - 1)) for node in broad]
            return [(node, len(members[leaf]), by) for node, leaf, by in zip(broad, leaves, widening, strict=True)]
    return [(tree.lineage[leaf][0], len(members[leaf]), 1.0) for leaf in leaves]


def _shape_of(numbers: np.ndarray, parent_ties: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per field: the mean, the spread, and the share of values that equal the median."""
    ordered = np.sort(numbers.T, axis=1)  # missing values go last
    fields = np.arange(len(ordered))
    present = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1), 1)
    cut = np.ceil(TRIMMED_SHARE * present).astype(int) * (present >= MIN_TRIMMED_RECORDS)
    ordered = ordered.clip(ordered[fields, cut, None], ordered[fields, present - 1 - cut, None])
    mean = np.nansum(ordered, axis=1) / present
    squares = np.fmax((ordered - mean[:, None]) ** 2, 0)
    total = squares.sum(axis=1)
    # For a Gaussian this ratio is the variance. For a field with spikes it follows their size, however rare.
    tail_variance = (squares**2).sum(axis=1) / (3 * total + 1e-30)
    # The median equals itself, which shows nothing: the parent speaks for that record.
    repeats = (ordered == ordered[fields, present // 2, None]).sum(axis=1) - 1
    ties = (np.maximum(repeats, 0) + parent_ties) / present
    return mean, np.sqrt(np.maximum(total / present, tail_variance)), ties


@numba.njit(cache=True, inline="always")
def _distance(
    numbers: np.ndarray, slots: np.ndarray, row: int, mean: np.ndarray, tolls: np.ndarray, node: int
) -> float:
    total = 0.0
    for field in range(numbers.shape[1]):
        square = ((numbers[row, field] - mean[node, field]) * tolls[node, field]) ** 2
        total += square if square > 0 else 0.0  # false for a missing value
    for field in range(slots.shape[1]):
        if slots[row, field] >= 0:
            total += tolls[node, slots[row, field]]
    return np.sqrt(total)


@numba.njit(cache=True)
def _settle(
    numbers: np.ndarray,
    slots: np.ndarray,
    mean: np.ndarray,
    tolls: np.ndarray,
    reach: np.ndarray,
    refuges: np.ndarray,
    leaves: np.ndarray,
    distances: np.ndarray,
) -> None:
    for row in range(len(leaves)):
        distances[row] = _distance(numbers, slots, row, mean, tolls, leaves[row])
        if distances[row] <= reach[leaves[row]]:
            continue
        best = 1.0
        for leaf in refuges:
            distance = _distance(numbers, slots, row, mean, tolls, leaf)
            if distance < best * reach[leaf]:
                best, leaves[row], distances[row] = distance / reach[leaf], leaf, distance
