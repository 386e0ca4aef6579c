"""One self-organising graph: Kohonen training, and growth by a neuron and a triangle at a time.

Equation numbers are those of Palomo et al., "Hierarchical Graphs for Data Clustering".
`starts` is `Encoding.starts`. Missing values count for nothing in a distance, and teach nothing.
"""

from typing import NamedTuple

import numba
import numpy as np

from driftline_models.ghsog.encoding import Points
from driftline_models.ghsog.moments import moments_of

MAX_NEURONS = 128
MIN_STEPS, MAX_STEPS = 64, 1024  # records shown to a graph each time it grows
CENTRING_STEPS = 5
FIRST_RATE = 0.3
NEIGHBOUR_PULL = 0.1  # relative to the winner's, at the first step
# The gap between two neurons' records, over the sum of their standard deviations along it. It is 1.3 for
# halves of a Gaussian, 1.7 for halves of an even cloud, and this for Gaussians 4.4 deviations apart.
MODE_GAP = 2.2


class Graph(NamedTuple):
    weights: np.ndarray  # (n_neurons, width)
    edges: np.ndarray  # (n_neurons, n_neurons) bool, symmetric


def segment(first: np.ndarray, second: np.ndarray) -> Graph:
    return Graph(np.array([first, second]), ~np.eye(2, dtype=bool))


def child_segment(graph: Graph, father: int) -> Graph:
    """The graph that expands a neuron: halfway to each of its two nearest neighbours."""
    weight = graph.weights[father]
    neighbours = graph.weights[graph.edges[father]]
    nearest = neighbours[np.argsort(((neighbours - weight) ** 2).sum(axis=1), kind="stable")]
    first, second = [*nearest, weight, weight][:2]
    return segment((weight + first) / 2, (weight + second) / 2)


def link(weights: np.ndarray) -> Graph:
    """A graph of triangles over given neurons: each joins the nearest one before it, and a neighbour."""
    edges = np.zeros((len(weights), len(weights)), bool)
    for new in range(1, len(weights)):
        gaps = ((weights[:new] - weights[new]) ** 2).sum(axis=1)
        nearest = int(np.argmin(gaps))
        ends = [nearest, *sorted(np.flatnonzero(edges[nearest]).tolist(), key=gaps.item)[:1]]
        edges[new, ends] = edges[ends, new] = True
    return Graph(weights, edges)


def insert_neuron(graph: Graph, errors: np.ndarray) -> Graph:
    """Add a neuron between the one with most error and its farthest neighbour: eqs. (3) to (5)."""
    weights, size = graph.weights, len(errors)
    worst = int(np.argmax(errors))
    gaps = ((weights - weights[worst]) ** 2).sum(axis=1)
    ends = [worst, int(np.argmax(np.where(graph.edges[worst], gaps, -1)))]
    new = (errors[ends, None] * weights[ends]).sum(axis=0) / errors[ends].sum()
    edges = np.zeros((size + 1, size + 1), bool)
    edges[:size, :size] = graph.edges
    edges[size, ends] = edges[ends, size] = True
    return Graph(np.vstack([weights, new]), edges)


def grow(
    graph: Graph,
    points: Points,
    starts: np.ndarray,
    target: float,
    rng: np.random.Generator,
    *,
    trained: bool,
) -> Graph:
    """Train and grow until the neurons' mean error is below `target`: eq. (2).

    A graph that is already `trained` is left as it is if it meets the target.
    """
    n_points = len(points.numbers)
    while True:
        if not trained:
            order = rng.integers(n_points, size=min(max(2 * n_points, MIN_STEPS), MAX_STEPS))
            train_kohonen(*points, order, *graph, starts)
        winners, distances = assign(points, np.arange(n_points), graph.weights, starts)
        errors = np.bincount(winners, distances, len(graph.weights))
        if errors.mean() < target or not errors.any() or len(errors) >= min(MAX_NEURONS, n_points):
            return graph if trained else _centred(graph, points, starts)
        graph, trained = insert_neuron(graph, errors), False


def _centred(graph: Graph, points: Points, starts: np.ndarray) -> Graph:
    """Move neurons to the means of their records, which frees one that neighbours left between two modes."""
    rows, weights = np.arange(len(points.numbers)), graph.weights
    for _step in range(CENTRING_STEPS):
        present, mean, _ = moments_of(points, rows, assign(points, rows, weights, starts)[0], len(weights), starts)
        weights = np.where(present > 0, mean, weights)
    return Graph(weights, graph.edges)


def assign(points: Points, rows: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, its nearest neuron and the distance to it."""
    winners, distances = np.empty(len(rows), np.intp), np.empty(len(rows))
    _assign(*points, rows, weights, slot_costs(weights, starts), winners, distances)
    return winners, distances


def find_modes(points: Points, weights: np.ndarray, starts: np.ndarray, joinable: np.ndarray) -> np.ndarray:
    """(n_neurons,) a number shared by the `joinable` neurons that no valley of density divides."""
    squares = np.empty((len(points.numbers), len(weights)))
    _all_squares(*points, weights, slot_costs(weights, starts), squares)
    winners = squares.argmin(axis=1)
    # The difference of squared distances to two neurons is linear along the line between them.
    margins = Points(squares - squares.min(axis=1, keepdims=True), points.slots[:, :0].copy())
    size = len(weights)
    _, mean, variance = moments_of(margins, np.arange(len(winners)), winners, size, np.array([size]))
    sizes = np.bincount(winners, minlength=size)
    doubt = 1 + 2 / np.sqrt(np.maximum(np.add.outer(sizes, sizes), 1))  # few records fall apart by chance
    joined = mean + mean.T < MODE_GAP * doubt * (np.sqrt(variance) + np.sqrt(variance.T))
    modes = np.arange(len(weights))
    for one, other in np.argwhere(joined & np.outer(joinable, joinable)):
        modes[modes == modes[other]] = modes[one]
    return modes


def slot_costs(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(n_neurons, width) in each slot, the squared distance from a text field with that slot hot."""
    costs = np.zeros_like(weights)
    _update_costs(weights, costs, 0, len(weights), starts)
    return costs


@numba.njit(cache=True, inline="always")
def _square(
    numbers: np.ndarray, slots: np.ndarray, row: int, weights: np.ndarray, costs: np.ndarray, neuron: int
) -> float:
    total = 0.0
    for field in range(numbers.shape[1]):
        square = (numbers[row, field] - weights[neuron, field]) ** 2
        total += square if square > 0 else 0.0  # false for a missing value
    for field in range(slots.shape[1]):
        if slots[row, field] >= 0:
            total += costs[neuron, slots[row, field]]
    return total


@numba.njit(cache=True, inline="always")
def _nearest(
    numbers: np.ndarray,
    slots: np.ndarray,
    row: int,
    weights: np.ndarray,
    costs: np.ndarray,
    first: int,
    stop: int,
) -> tuple[int, float]:
    winner, least = first, np.inf
    for neuron in range(first, stop):
        square = _square(numbers, slots, row, weights, costs, neuron)
        if square < least:
            winner, least = neuron, square
    return winner, least


@numba.njit(cache=True)
def _update_costs(weights: np.ndarray, costs: np.ndarray, first: int, stop: int, starts: np.ndarray) -> None:
    for neuron in range(first, stop):
        for field in range(len(starts) - 1):
            slots = range(np.uintp(starts[field]), np.uintp(starts[field + 1]))
            norm = 0.0
            for slot in slots:
                norm += weights[neuron, slot] ** 2
            for slot in slots:
                costs[neuron, slot] = max(norm - 2 * weights[neuron, slot] + 1, 0.0)


@numba.njit(cache=True)
def train_kohonen(
    numbers: np.ndarray,
    slots: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Pull the winner and its neighbours in the graph towards each record of `order`, in place.

    The rate falls to 0 with the square of the steps left. The neighbours let go halfway, so that each
    neuron ends among its own records.
    """
    costs = weights.copy()
    _update_costs(weights, costs, 0, len(weights), starts)
    for step, row in enumerate(order):
        left = 1 - step / len(order)
        winner, _ = _nearest(numbers, slots, row, weights, costs, 0, len(weights))
        for neuron in range(len(weights)):
            pull = 1.0 if neuron == winner else NEIGHBOUR_PULL * (2 * left - 1) * edges[winner, neuron]
            if pull <= 0:
                continue
            rate = FIRST_RATE * left * left * pull
            for field in range(numbers.shape[1]):
                gap = numbers[row, field] - weights[neuron, field]
                weights[neuron, field] += 0.0 if np.isnan(gap) else rate * gap
            for field in range(slots.shape[1]):
                if slots[row, field] >= 0:
                    for slot in range(np.uintp(starts[field]), np.uintp(starts[field + 1])):
                        weights[neuron, slot] *= 1 - rate
                    weights[neuron, slots[row, field]] += rate
            _update_costs(weights, costs, neuron, neuron + 1, starts)


@numba.njit(cache=True)
def _assign(
    numbers: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    costs: np.ndarray,
    winners: np.ndarray,
    distances: np.ndarray,
) -> None:
    for index, row in enumerate(rows):
        winners[index], square = _nearest(numbers, slots, row, weights, costs, 0, len(weights))
        distances[index] = np.sqrt(square)


@numba.njit(cache=True)
def _all_squares(
    numbers: np.ndarray, slots: np.ndarray, weights: np.ndarray, costs: np.ndarray, squares: np.ndarray
) -> None:
    for row in range(len(numbers)):
        for neuron in range(len(weights)):
            squares[row, neuron] = _square(numbers, slots, row, weights, costs, neuron)


@numba.njit(cache=True)
def descend(
    numbers: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    costs: np.ndarray,
    first_child: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Follow the nearest neuron of each graph from node 0 down, and write the leaf of each record."""
    for row in range(len(numbers)):
        node = 0
        while first_child[node] < first_child[node + 1]:
            node, _ = _nearest(numbers, slots, row, weights, costs, first_child[node], first_child[node + 1])
        leaves[row] = node
