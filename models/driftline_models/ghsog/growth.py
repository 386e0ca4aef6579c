"""The hierarchy of graphs: which neurons are expanded, and what each is called."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from driftline_models.ghsog.encoding import MISSING_SLOT, Points
from driftline_models.ghsog.graph import Graph, assign, child_segment, find_modes, grow, link, segment
from driftline_models.ghsog.moments import moments_of

PAPER_TAU2 = 0.03
MAX_DEPTH = 12
MAX_NODES = 4096
MAX_SAMPLE = 4096  # records on which one graph is trained
MIN_MODE_RECORDS = 12  # fewer stand apart by chance
NEGLIGIBLE = 1e-6  # a mean distance that is only rounding
LOOSE_SHARE = 0.1  # of the mean distance over all records; a node tighter than this needs no detail
MAX_IMBALANCE = 8  # records of the commonest label for each other one, when a graph is grown for labels
GRAPH_PRICE = 1.5  # wrong labels that a graph must put right to be kept
UNLABELLED = -1

# Given the rows of a node, the group of each in an earlier model, or -1.
EarlierGroups = Callable[[np.ndarray], np.ndarray]


@dataclass(eq=False)
class Node:
    weight: np.ndarray  # (width,)
    rows: np.ndarray  # the training records that reach it
    error: float  # the paper's qe: the sum of their distances
    depth: int
    seed: Graph  # where its own graph would start
    children: list["Node"] = field(default_factory=list)
    only_for_labels: bool = False  # why it was expanded
    label: int = UNLABELLED

    @property
    def mean_error(self) -> float:
        return self.error / len(self.rows)


def breadth_first(root: Node) -> list[Node]:
    nodes = [root]
    for node in nodes:
        nodes.extend(node.children)
    return nodes


@dataclass
class Grower:
    points: Points
    starts: np.ndarray
    labels: np.ndarray  # (n_records,) codes, or UNLABELLED
    tau1: float
    tau2: float | None
    rng: np.random.Generator
    earlier_groups: EarlierGroups | None = None

    def build(self) -> Node:
        rows = np.arange(len(self.labels))
        mean = self._means(rows, np.zeros_like(rows), np.zeros(self.starts[-1]))[0]
        root = Node(mean, rows, self._error(rows, mean), 0, segment(mean, mean))  # eq. (1)
        queue, n_nodes = deque([root]), 1
        while queue and n_nodes < MAX_NODES:
            node = queue.popleft()
            if node.depth < MAX_DEPTH and node.mean_error > NEGLIGIBLE:
                self._expand(node, root)
            queue.extend(node.children)
            n_nodes += len(node.children)
        if not root.children:  # a path is never empty
            root.children = [Node(mean, rows, root.error, 1, root.seed)]
        self._prune(root)
        self._name_children(root)
        return root

    def _expand(self, node: Node, root: Node) -> None:
        is_coarse = node.error >= (self.tau2 or PAPER_TAU2) * root.error  # eq. (6)
        if self.tau2 is not None or node is root:
            if is_coarse:
                node.children = self._split(node, self._sample(node.rows))
            return
        # A name is only as good as the leaf that bears it, so well-labelled records earn small modes too.
        is_labelled = self._votes(node.rows).sum() >= MIN_MODE_RECORDS
        wants_detail = is_labelled and node.mean_error > LOOSE_SHARE * root.mean_error
        if (is_coarse or wants_detail) and (children := self._split(node, self._sample(node.rows))):
            sizes = self._mode_sizes(node, children)
            if wants_detail:
                is_kept = len(sizes) > 1 or self._mixes_categories(node)
            else:
                is_kept = len(sizes) > 1 and _is_worth_reading(node, children, sizes, root)
            if is_kept:
                node.children = children
                return
        if self._mistakes(node) > GRAPH_PRICE:
            node.children, node.only_for_labels = self._split(node, self._balanced_sample(node.rows)), True

    def _split(self, node: Node, sample: np.ndarray) -> list[Node]:
        """Train a graph on the sample. Its neurons that win records, largest first; none if only one does."""
        target = self.tau1 * self._error(sample, node.weight)
        earlier = self._earlier_graph(node)
        start = earlier or Graph(node.seed.weights.copy(), node.seed.edges)
        graph = grow(start, self.points.take(sample), self.starts, target, self.rng, trained=bool(earlier))
        winners, distances = assign(self.points, node.rows, graph.weights, self.starts)
        sizes, errors = np.bincount(winners), np.bincount(winners, distances)
        alive = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        children = [
            Node(graph.weights[i], node.rows[winners == i], errors[i], node.depth + 1, child_segment(graph, i))
            for i in alive
        ]
        return children if len(children) > 1 else []

    def _earlier_graph(self, node: Node) -> Graph | None:
        """Start from the earlier model's division of these records, so that its nodes can survive."""
        if self.earlier_groups is None:
            return None
        groups = self.earlier_groups(node.rows)
        known = groups >= 0
        kept, groups = np.unique(groups[known], return_inverse=True)
        return link(self._means(node.rows[known], groups, node.weight)) if len(kept) > 1 else None

    def _means(self, rows: np.ndarray, groups: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        moments = moments_of(self.points, rows, groups, groups.max() + 1, self.starts)
        return np.where(moments.present > 0, moments.mean, fallback)

    def _error(self, rows: np.ndarray, weight: np.ndarray) -> float:
        return float(assign(self.points, rows, weight[None], self.starts)[1].sum())

    def _sample(self, rows: np.ndarray, size: int = MAX_SAMPLE) -> np.ndarray:
        return rows if len(rows) <= size else self.rng.choice(rows, size, replace=False)

    def _balanced_sample(self, rows: np.ndarray) -> np.ndarray:
        """The commonest label is thinned, or a rare one would never move a neuron."""
        labels = self.labels[rows]
        is_common = labels == self._majority(rows)
        rare = self._sample(rows[~is_common & (labels != UNLABELLED)], MAX_SAMPLE // 2)
        return np.concatenate(
            [rare, self._sample(rows[is_common], MAX_IMBALANCE * max(len(rare), 2 * MIN_MODE_RECORDS))]
        )

    def _modes(self, node: Node, children: list[Node], joinable: list[bool]) -> np.ndarray:
        weights = np.array([child.weight for child in children])
        return find_modes(self.points.take(self._sample(node.rows)), weights, self.starts, np.array(joinable))

    def _mode_sizes(self, node: Node, children: list[Node]) -> np.ndarray:
        modes = self._modes(node, children, [True] * len(children))
        sizes = np.bincount(modes, [len(child.rows) for child in children])
        return sizes[sizes >= MIN_MODE_RECORDS]

    def _mixes_categories(self, node: Node) -> bool:
        slots = self.points.slots[node.rows]
        return bool(((slots != slots.max(axis=0)) & (slots != MISSING_SLOT)).any())

    def _votes(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[rows] + 1, minlength=2)[1:]

    def _majority(self, rows: np.ndarray) -> int:
        votes = self._votes(rows)
        return int(votes.argmax()) if votes.any() else UNLABELLED

    def _mistakes(self, node: Node) -> int:
        votes = self._votes(node.rows)
        return int(votes.sum() - votes.max())

    def _prune(self, node: Node) -> float:
        """Drop the graphs grown for labels that do not pay their price. Returns mistakes plus prices."""
        as_leaf = self._mistakes(node)
        if not node.children:
            return as_leaf
        expanded = GRAPH_PRICE + sum(map(self._prune, node.children))
        if node.only_for_labels and expanded >= as_leaf:
            node.children = []
        return min(expanded, as_leaf)

    def _name_children(self, node: Node) -> None:
        """A child takes its records' commonest label. With none, it takes that of the mode it is part of."""
        for child in node.children:
            child.label = self._majority(child.rows)
        unnamed = [index for index, child in enumerate(node.children) if child.label == UNLABELLED]
        if node.only_for_labels or len(unnamed) == len(node.children):
            for index in unnamed:
                node.children[index].label = node.label
        elif unnamed:
            # A neuron with modes of its own would be a bridge between them.
            joinable = [self.tau2 is not None or c.only_for_labels or not c.children for c in node.children]
            modes = self._modes(node, node.children, joinable)
            for index in unnamed:
                mode = [node.children[i].rows for i in np.flatnonzero(modes == modes[index])]
                node.children[index].label = self._majority(np.concatenate(mode))
        for child in node.children:
            self._name_children(child)


def _is_worth_reading(node: Node, children: list[Node], mode_sizes: np.ndarray, root: Node) -> bool:
    """Each further mode must explain much of the error, or else lie far out.

    Hosts that each differ a little are many modes that do neither, and are left together.
    """
    gain = node.error - sum(child.error for child in children)
    explains_much = gain >= (len(mode_sizes) - 1) * PAPER_TAU2 * root.error
    return bool(explains_much or gain >= (mode_sizes.sum() - mode_sizes.max()) * root.mean_error)
