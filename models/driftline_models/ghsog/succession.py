"""Which nodes of an earlier model live on in a new one.

The two may differ in scaling and fields, so nodes are compared by the records that they hold.
"""

import numpy as np

from driftline_models.ghsog.model import Model
from driftline_models.ghsog.tree import Tree
from driftline_models.table import Table

MIN_OVERLAP = 0.5  # records in both nodes, as a share of those in either


class Predecessor:
    """An earlier model's view of the new training records."""

    def __init__(self, model: Model, table: Table) -> None:
        self._tree = model.tree
        placement = model.classify(table)
        is_comparable = bool((model.encoding.columns_in(table) >= 0).any())
        self._leaves = placement.node
        self._is_known = ~placement.novel & is_comparable

    def groups(self, rows: np.ndarray) -> np.ndarray:
        """The earlier nodes of these rows, in the first layer where no node holds nearly all; else -1."""
        for layer in self._tree.layers:
            nodes = np.where(self._is_known[rows], layer[self._leaves[rows]], -1)
            sizes = np.bincount(nodes + 1, minlength=2)[1:]
            if sizes.max() <= 0.99 * sizes.sum():
                return nodes
        return np.full(len(rows), -1)

    def survivors(self, tree: Tree, leaves: np.ndarray) -> dict[int, int]:
        """From a node of the new tree to the earlier node that it continues."""
        earlier, n_earlier = self._tree, len(self._tree.parent)
        new_sizes = tree.totals(np.bincount(leaves, minlength=len(tree.parent)))
        old_sizes = earlier.totals(np.bincount(self._leaves[self._is_known], minlength=n_earlier))
        pairs, counts = np.unique((leaves * n_earlier + self._leaves)[self._is_known], return_counts=True)
        new, old, shared = np.broadcast_arrays(
            tree.layers[:, None, pairs // n_earlier], earlier.layers[None, :, pairs % n_earlier], counts
        )
        exists = (new >= 0) & (old >= 0)
        pairs, pair_of = np.unique(new[exists] * n_earlier + old[exists], return_inverse=True)
        shared = np.bincount(pair_of, shared[exists])
        new, old = np.divmod(pairs, n_earlier)
        overlap = shared / (new_sizes[new] + old_sizes[old] - shared)
        survivors: dict[int, int] = {}
        taken = set()
        for pair in np.argsort(-overlap, kind="stable")[: np.count_nonzero(overlap > MIN_OVERLAP)]:
            if new[pair] not in survivors and old[pair] not in taken:
                survivors[int(new[pair])] = int(old[pair])
                taken.add(old[pair])
        return survivors
