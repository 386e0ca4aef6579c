"""A trained GHSOG."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftline_models.ghsog import storage
from driftline_models.ghsog.encoding import Encoding, Points
from driftline_models.ghsog.reach import Profile
from driftline_models.ghsog.traits import Trait, traits_of
from driftline_models.ghsog.tree import Tree
from driftline_models.table import Field, Table

REFUGE_SHARE = 0.0025  # of the training records; a smaller leaf is too poorly known to vouch for a stray


class Placement(NamedTuple):
    node: np.ndarray  # (n_records,) index of the leaf, for `Model.path` and `Model.label`
    novel: np.ndarray  # (n_records,) bool: beyond the leaf's reach
    distance: np.ndarray  # (n_records,) from the leaf's mean, in its standard deviations


class NodeSummary(NamedTuple):
    node: int  # the index, as in `Placement`; it means nothing to another model
    id: int  # stable across rebuilds
    depth: int  # 1 in the top layer
    share: float  # of all training records
    label: str | None
    is_leaf: bool
    features: tuple[Trait, ...]  # what sets it apart from its siblings, strongest first


class Blame(NamedTuple):
    name: str
    value: float | str
    expected: float | str | None  # None when the leaf's usual category is not one that the model keeps
    share: float  # of the squared distance


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    tree: Tree
    profile: Profile
    reach: np.ndarray  # (n_nodes,)
    ids: tuple[int, ...]  # per node
    labels: tuple[str | None, ...]  # per node
    next_id: int  # above every id of this model and of those before it

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.encoding.fields

    def classify(self, table: Table) -> Placement:
        """Place each record in a leaf. Fields are matched by name; those that are absent count as missing."""
        return self._place(self.encoding.encode(table))

    def _place(self, points: Points) -> Placement:
        leaves = self.tree.leaves_of(points)
        distances = self.profile.settle(points, leaves, self.reach, self._refuges)
        return Placement(leaves, distances > self.reach[leaves], distances)

    @cached_property
    def _refuges(self) -> np.ndarray:
        """Descent is greedy and can take a wrong turn, so large leaves are tried before a record is novel."""
        size = self.profile.size
        return np.flatnonzero((np.diff(self.tree.first_child) == 0) & (size >= REFUGE_SHARE * size[0]))

    def path(self, node: int) -> tuple[int, ...]:
        """The stable ids of the nodes from the top layer down to this one."""
        return tuple(self.ids[step] for step in self.tree.lineage[node])

    def label(self, node: int) -> str | None:
        return self.labels[node]

    def describe(self) -> list[NodeSummary]:
        """Every node, depth first, with larger siblings first."""
        lineage, size = self.tree.lineage, self.profile.size
        return [
            NodeSummary(
                node=node,
                id=self.ids[node],
                depth=len(lineage[node]),
                share=float(size[node] / size[0]),
                label=self.labels[node],
                is_leaf=self.tree.is_leaf(node),
                features=traits_of(self.encoding, self.profile, node, self.tree.parent[node]),
            )
            for node in sorted(range(1, len(lineage)), key=lineage.__getitem__)
        ]

    def blame(self, table: Table) -> list[Blame]:
        """For a table of one record: each of its fields that the model knows, most to blame first."""
        if len(table.values) != 1:
            raise ValueError(f"blame explains one record, and the table has {len(table.values)}")
        points = self.encoding.encode(table)
        leaf = int(self._place(points).node[0])
        squares = self.profile.squares(points, leaf)
        shares = (squares / (squares.sum() or 1)).tolist()
        expected = self.encoding.decode(self.profile.mean[leaf])
        values = self.encoding.first_record(table)
        blames = [
            Blame(field.name, value, usual, share)
            for field, value, usual, share in zip(self.fields, values, expected, shares, strict=True)
            if value is not None
        ]
        return sorted(blames, key=lambda blame: -blame.share)

    def to_bytes(self) -> bytes:
        return storage.pack(self.encoding, self.tree, self.profile, self.reach, self.ids, self.labels, self.next_id)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        """Raises ValueError, naming the cause, for anything but a whole model of this version."""
        return cls(*storage.unpack(data))
