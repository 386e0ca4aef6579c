"""The GHSOG of Palomo et al. in plain NumPy, on dense rows with text already one-hot.

The paper gives no learning schedule, so that is the one in docs/ghsog.md.
"""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Neuron:
    weight: np.ndarray
    neighbours: list[int]
    rows: np.ndarray | None = None
    children: list["Neuron"] = field(default_factory=list)


def distance(one, other):
    return np.sqrt(np.nansum((one - other) ** 2, axis=-1))


def quantisation_error(neuron, data):
    return distance(data[neuron.rows], neuron.weight).sum()  # eq. (1)


def kohonen(graph, data, order):
    for step, row in enumerate(order):
        left = 1 - step / len(order)
        winner = min(graph, key=lambda neuron: distance(neuron.weight, data[row]))
        pulls = [(winner, 1.0)] + [(graph[i], 0.1 * max(2 * left - 1, 0)) for i in winner.neighbours]
        for neuron, pull in pulls:
            neuron.weight = neuron.weight + 0.3 * left**2 * pull * np.nan_to_num(data[row] - neuron.weight)


def divide(graph, data, rows):
    winners = np.argmin([distance(data[rows], neuron.weight) for neuron in graph], axis=0)
    for index, neuron in enumerate(graph):
        neuron.rows = rows[winners == index]


def grow(graph, father, data, tau1, rng):
    rows = father.rows
    while True:
        kohonen(graph, data, rows[rng.integers(len(rows), size=np.clip(2 * len(rows), 64, 1024))])
        divide(graph, data, rows)
        qe = [quantisation_error(neuron, data) for neuron in graph]
        if np.mean(qe) < tau1 * quantisation_error(father, data) or len(graph) >= len(rows):  # eq. (2)
            break
        e = int(np.argmax(qe))  # eq. (3)
        d = max(graph[e].neighbours, key=lambda i: distance(graph[e].weight, graph[i].weight))  # eq. (4)
        weight = (qe[e] * graph[e].weight + qe[d] * graph[d].weight) / (qe[e] + qe[d])  # eq. (5)
        graph[e].neighbours.append(len(graph))
        graph[d].neighbours.append(len(graph))
        graph.append(Neuron(weight, [e, d]))
    for _ in range(5):
        for neuron in graph:
            present = (~np.isnan(data[neuron.rows])).sum(axis=0)
            mean = np.nansum(data[neuron.rows], axis=0) / np.maximum(present, 1)
            neuron.weight = np.where(present > 0, mean, neuron.weight)
        divide(graph, data, rows)


def train(data, tau1, tau2, rng):
    """The neurons that hold records, breadth first with larger siblings first, after the root."""
    root = Neuron(np.nanmean(data, axis=0), [], np.arange(len(data)))
    found = [(root, [])]
    for father, siblings in found:
        if quantisation_error(father, data) < tau2 * quantisation_error(root, data):  # eq. (6)
            continue
        near = sorted((siblings[i].weight for i in father.neighbours), key=lambda w: distance(w, father.weight))
        first, second = [*near, father.weight, father.weight][:2]
        graph = [Neuron((father.weight + first) / 2, [1]), Neuron((father.weight + second) / 2, [0])]
        grow(graph, father, data, tau1, rng)
        father.children = sorted((n for n in graph if len(n.rows)), key=lambda n: -len(n.rows))
        found += [(child, graph) for child in father.children]
    return [neuron for neuron, _ in found]
