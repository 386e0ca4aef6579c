"""Which nodes of an earlier model live on in a new one.

The two may differ in scaling and fields, so nodes are compared by the records that they hold.
"""

from dataclasses import replace
from itertools import count

import numpy as np

from driftline_models.ghsog.model import Model
from driftline_models.ghsog.tree import Tree
from driftline_models.table import Table

MIN_OVERLAP = 0.5  # records in both nodes, as a share of those in either
MAX_DRIFT = 2.0  # reaches; a record further from its earlier leaf is something new
NEARLY_ALL = 0.99


class Predecessor:
    """An earlier model's view of the new training records."""

    def __init__(self, model: Model, table: Table) -> None:
        self._model, self._tree = model, model.tree
        placement = model.classify(table)
        is_comparable = bool((model.encoding.columns_in(table) >= 0).any())
        self._leaves = placement.node
        self._is_known = (placement.distance <= MAX_DRIFT * model.reach[placement.node]) & is_comparable

    def groups(self, rows: np.ndarray) -> np.ndarray:
        """The earlier nodes of these rows, in the first layer where no node holds nearly all; else -1."""
        for layer in self._tree.layers:
            nodes = np.where(self._is_known[rows], layer[self._leaves[rows]], -1)
            sizes = np.bincount(nodes + 1, minlength=2)[1:]
            if sizes.max() <= NEARLY_ALL * sizes.sum():
                return nodes
        return np.full(len(rows), -1)

    def hand_over(self, model: Model, leaves: np.ndarray) -> Model:
        """Give survivors their old ids, and the rest unused ones. `leaves` place the records in `model`."""
        earlier, survivors = self._model, self._survivors(model.tree, leaves)
        unused = count(earlier.next_id)
        ids, labels = [0], list(model.labels)
        for node in range(1, len(labels)):
            old = survivors.get(node)
            ids.append(next(unused) if old is None else earlier.ids[old])
            if old is not None and labels[node] is None:
                labels[node] = earlier.labels[old]
        return replace(model, ids=tuple(ids), labels=tuple(labels), next_id=next(unused))

    def _survivors(self, tree: Tree, leaves: np.ndarray) -> dict[int, int]:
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
