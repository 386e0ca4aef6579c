"""From a table to a model."""

from collections.abc import Sequence

import numpy as np

from driftline_models.ghsog.encoding import fit_encoding
from driftline_models.ghsog.growth import UNLABELLED, Grower, breadth_first
from driftline_models.ghsog.model import Model
from driftline_models.ghsog.reach import fit_profile
from driftline_models.ghsog.succession import Predecessor
from driftline_models.ghsog.tree import Tree
from driftline_models.table import Table

DEFAULT_TAU1 = 0.1


def train(
    table: Table,
    labels: Sequence[str | None] | None = None,
    *,
    tau1: float = DEFAULT_TAU1,
    tau2: float | None = None,
    seed: int = 0,
    previous: Model | None = None,
) -> Model:
    """Grow a GHSOG on the records.

    A graph grows until its neurons' mean error is below `tau1` times its parent's. With `tau2`, a neuron
    is expanded when it holds that share of all the error, as in the paper. Without, it is expanded where
    that tells modes or labels apart. A label that is None or blank is no label. Nodes that survive from
    `previous` keep their ids, and their names unless labels say otherwise.
    """
    for name, tau in (("tau1", tau1), ("tau2", tau2)):
        if tau is not None and not 0 < tau <= 1:
            raise ValueError(f"{name} is {tau!r}; set it above 0 and at most 1, such as 0.1")
    if seed < 0:
        raise ValueError(f"seed is {seed}; set it to 0 or more")
    if not len(table.values):
        raise ValueError("there are no records to train on")
    names, codes = code_labels(labels, len(table.values))
    encoding = fit_encoding(table)
    if not encoding.fields:
        raise ValueError("there is nothing to train on: every field is empty or an identifier")
    points = encoding.encode(table)
    predecessor = previous and Predecessor(previous, table)
    rng = np.random.default_rng(seed)
    grower = Grower(
        points, encoding.starts, codes, tau1, tau2, rng, predecessor.groups if predecessor else None
    )
    nodes = breadth_first(grower.build())

    parent = np.array([-1, *(index for index, node in enumerate(nodes) for _ in node.children)])
    tree = Tree(parent, np.array([node.weight for node in nodes]), encoding.starts)
    leaves = np.empty(len(codes), np.intp)
    for index, node in enumerate(nodes):
        if not node.children:
            leaves[node.rows] = index
    profile, reach = fit_profile(tree, points, leaves)

    survivors = predecessor.survivors(tree, leaves) if predecessor else {}
    ids, node_labels = [0], [None if node.label == UNLABELLED else names[node.label] for node in nodes]
    next_id = previous.next_id if previous else 1
    for index in range(1, len(nodes)):
        if previous and index in survivors:
            ids.append(previous.ids[survivors[index]])
            node_labels[index] = node_labels[index] or previous.labels[survivors[index]]
        else:
            ids.append(next_id)
            next_id += 1
    return Model(encoding, tree, profile, reach, tuple(ids), tuple(node_labels), next_id)


def code_labels(labels: Sequence[str | None] | None, n_records: int) -> tuple[list[str], np.ndarray]:
    """The sorted names, and (n_records,) each record's index into them or UNLABELLED."""
    if labels is None:
        return [], np.full(n_records, UNLABELLED)
    if len(labels) != n_records:
        raise ValueError(f"there are {len(labels):,} labels for {n_records:,} records")
    code_of = dict.fromkeys(labels, UNLABELLED)
    names = sorted(label for label in code_of if label and label.strip())
    code_of.update((name, code) for code, name in enumerate(names))
    return [str(name) for name in names], np.fromiter(map(code_of.__getitem__, labels), np.intp, n_records)
