"""From a table to a model."""

from collections.abc import Hashable, Sequence

import numpy as np

from driftline_models.ghsog.encoding import fit_encoding
from driftline_models.ghsog.growth import UNLABELLED, Grower, breadth_first
from driftline_models.ghsog.model import Model
from driftline_models.ghsog.reach import fit_profile, fit_reach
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
    streams: Sequence[Hashable] | None = None,
) -> Model:
    """Grow a GHSOG on the records.

    A graph grows until its neurons' mean error is below `tau1` times its parent's. With `tau2`, a neuron
    is expanded when it holds that share of all the error, as in the paper. Without, it is expanded where
    that tells modes or labels apart. A label that is None or blank is no label. Nodes that survive from
    `previous` keep their ids, and their names unless labels say otherwise. `streams` tells which stream
    each record is from, so that `novel` allows for how much healthy streams differ.
    """
    for name, tau in (("tau1", tau1), ("tau2", tau2)):
        if tau is not None and not 0 < tau <= 1:
            raise ValueError(f"{name} is {tau!r}; set it above 0 and at most 1, such as 0.1")
    if seed < 0:
        raise ValueError(f"seed is {seed}; set it to 0 or more")
    if not len(table.values):
        raise ValueError("there are no records to train on")
    names, codes = code_labels(labels, len(table.values))
    stream_codes = None if streams is None else _code_streams(streams, len(codes))
    encoding = fit_encoding(table)
    if not encoding.fields:
        raise ValueError("there is nothing to train on: every field is empty or an identifier")
    points = encoding.encode(table)
    predecessor = previous and Predecessor(previous, table)
    rng = np.random.default_rng(seed)
    grower = Grower(points, encoding.starts, codes, tau1, tau2, rng, predecessor.groups if predecessor else None)
    nodes = breadth_first(grower.build())

    parent = np.array([-1, *(index for index, node in enumerate(nodes) for _ in node.children)])
    tree = Tree(parent, np.array([node.weight for node in nodes]), encoding.starts)
    members = [node.rows for node in nodes]
    profile = fit_profile(tree, points, members, stream_codes, rng)
    reach = fit_reach(tree, profile, points, members)

    node_labels = tuple(None if node.label == UNLABELLED else names[node.label] for node in nodes)
    model = Model(encoding, tree, profile, reach, tuple(range(len(nodes))), node_labels, len(nodes))
    return predecessor.hand_over(model, tree.leaves_of(points)) if predecessor else model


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


def _code_streams(streams: Sequence[Hashable], n_records: int) -> np.ndarray:
    if len(streams) != n_records:
        raise ValueError(f"there are {len(streams):,} streams for {n_records:,} records")
    code_of: dict[Hashable, int] = {}
    return np.array([code_of.setdefault(stream, len(code_of)) for stream in streams])
