"""A shape as arrays, in which a kernel finds each name's column."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from driftline.records.parsing.shape import Shape
from driftline.records.spans import Spans
from driftline.records.words import SEED, are_same, hash_run
from driftline_models.lanes import inline
from driftline_models.mixture.compiled import kernel

ROOT = 0
VALUE, ARRAY, OBJECT = 0, ord("["), ord("{")
# A node's members follow one another. `row` and `left` change as a message is read.
NODE = np.dtype([(name, np.int32) for name in ("kind", "parent", "first", "stop", "column", "row", "left")], align=True)
NAME = np.dtype([(name, np.int32) for name in ("node", "parent", "start", "end")], align=True)


class Tree(NamedTuple):
    nodes: np.ndarray  # NODE
    names: np.ndarray  # NAME, a hash table; the node of an empty place is ROOT
    text: np.ndarray  # uint8, of the names
    seed: int


def grow(shape: Shape, spell: Callable[[str], Iterable[bytes]]) -> Tree:
    """`spell` gives the ways in which messages write a name."""
    columns = {name: column for column, name in enumerate(shape.columns())}
    pending: list[tuple[Shape | None, int, str]] = [(shape, ROOT, "")]
    nodes, names, texts = [], [], []
    for node, (held, parent, prefix) in enumerate(pending):
        if held is None:
            nodes.append((VALUE, parent, 0, 0, columns[prefix[:-1]], 0, 0))
            continue
        first = len(pending)
        for name, member in held.members:
            for text in () if held.is_array else spell(name):
                names.append((len(pending), node, 0, 0))
                texts.append(text)
            pending.append((member, node, f"{prefix}{name}."))
        nodes.append((ARRAY if held.is_array else OBJECT, parent, first, len(pending), 0, 0, 0))
    spans, entries = Spans.of(texts), np.array(names, NAME)
    entries["start"], entries["end"] = spans.starts, spans.ends
    tree = Tree(np.array(nodes, NODE), np.zeros(32 << len(names).bit_length(), NAME), spans.data, SEED)
    _enter(tree, entries)
    return tree


@kernel
def _enter(tree: Tree, entries: np.ndarray) -> None:
    for i in range(len(entries)):
        entry = entries[i]
        tree.names[_place(tree, entry.parent, tree.text, entry.start, entry.end)] = entry


@inline
def find_member(tree: Tree, parent: int, data: np.ndarray, start: int, end: int) -> int:
    """The node that has this name, or ROOT if there is none."""
    return tree.names[_place(tree, parent, data, start, end)].node


@inline
def _place(tree: Tree, parent: int, data: np.ndarray, start: int, end: int) -> np.uint64:
    place = hash_run(data, start, end, tree.seed + parent)
    while True:
        place &= len(tree.names) - 1
        name = tree.names[np.uint64(place)]
        if name.node == ROOT or (name.parent == parent and are_same(data, start, end, tree.text, name.start, name.end)):
            return np.uint64(place)
        place += 1
