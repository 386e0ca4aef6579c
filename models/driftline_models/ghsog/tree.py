"""A trained hierarchy as arrays.

Nodes are numbered breadth first. Node 0 is all the records, and belongs to no layer. The children of
node n are first_child[n] up to first_child[n + 1].
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftline_models.ghsog.encoding import Points
from driftline_models.ghsog.graph import descend, slot_costs


@dataclass(frozen=True, eq=False)
class Tree:
    parent: np.ndarray  # (n_nodes,) ascending; -1 for node 0
    weights: np.ndarray  # (n_nodes, width) the neurons
    starts: np.ndarray  # Encoding.starts

    @cached_property
    def first_child(self) -> np.ndarray:
        return np.searchsorted(self.parent, np.arange(len(self.parent) + 1))

    @cached_property
    def lineage(self) -> list[tuple[int, ...]]:
        """Per node, the nodes from the top layer down to it."""
        lineage: list[tuple[int, ...]] = [()]
        for node, parent in enumerate(self.parent[1:].tolist(), 1):
            lineage.append((*lineage[parent], node))
        return lineage

    @cached_property
    def layers(self) -> np.ndarray:
        """(depth, n_nodes) each node's ancestor, or itself, in each layer; -1 in the layers below it."""
        depth = len(self.lineage[-1])
        return np.array([line + (-1,) * (depth - len(line)) for line in self.lineage]).T.copy()

    @cached_property
    def _costs(self) -> np.ndarray:
        return slot_costs(self.weights, self.starts)

    def is_leaf(self, node: int) -> bool:
        return bool(self.first_child[node] == self.first_child[node + 1])

    def leaves_of(self, points: Points) -> np.ndarray:
        leaves = np.empty(len(points.numbers), np.intp)
        descend(*points, self.weights, self._costs, self.first_child, leaves)
        return leaves

    def totals(self, per_leaf: np.ndarray) -> np.ndarray:
        """(n_nodes, ...) for each node, the sum over it and all below it."""
        totals = per_leaf.copy()
        for node in range(len(totals) - 1, 0, -1):
            totals[self.parent[node]] += totals[node]
        return totals
