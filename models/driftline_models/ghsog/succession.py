"""Which nodes of an earlier model live on in a new one.

The two may differ in scaling and fields, so nodes are compared by the records that they hold.
"""

from collections import Counter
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
        self._leaves, self._is_usual = placement.node, ~placement.novel & is_comparable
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
        names = self._earlier_names(leaves)
        unused = count(earlier.next_id)
        ids, labels = [0], list(model.labels)
        for node in range(1, len(labels)):
            old = survivors.get(node)
            ids.append(next(unused) if old is None else earlier.ids[old])
            if labels[node] is None:
                labels[node] = names.get(node) if old is None else earlier.labels[old]
        return replace(model, ids=tuple(ids), labels=tuple(labels), next_id=next(unused))

    def _earlier_names(self, leaves: np.ndarray) -> dict[int, str | None]:
        """Per new leaf, what most of its records were called: a mode that is cut anew keeps its name."""
        votes: Counter[tuple[int, str | None]] = Counter()
        for new, old, shared in np.column_stack(self._shared(leaves, self._is_usual)).tolist():
            votes[new, self._model.labels[old]] += shared
        sizes = np.bincount(leaves)
        return {new: name for (new, name), shared in votes.items() if 2 * shared > sizes[new]}

    def _shared(self, leaves: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pairs of a new and an earlier leaf, and how many of the `counted` records are in both."""
        n_earlier = len(self._tree.parent)
        pairs, counts = np.unique((leaves * n_earlier + self._leaves)[counted], return_counts=True)
        return pairs // n_earlier, pairs % n_earlier, counts

    def _survivors(self, tree: Tree, leaves: np.ndarray) -> dict[int, int]:
        """From a node of the new tree to the earlier node that it continues."""
        earlier, n_earlier = self._tree, len(self._tree.parent)
        new_sizes = tree.totals(np.bincount(leaves, minlength=len(tree.parent)))
        old_sizes = earlier.totals(np.bincount(self._leaves[self._is_known], minlength=n_earlier))
        new, old, shared = self._shared(leaves, self._is_known)
        new, old, shared = np.broadcast_arrays(tree.layers[:, None, new], earlier.layers[None, :, old], shared)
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
