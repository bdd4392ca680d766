"""Grown trees, as flat arrays. One type holds a single tree or a whole forest."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ginigrove.runtime.pointers import Buffer

# Sixteen bytes, with siblings side by side, so that a step down a tree touches one cache line.
#
#          split                                       leaf
#   value  rows at or below it go left                 total weight
#   child  the left child; the right one follows it    minus the number of its entries
#   slot   2 * column, plus 1 if missing goes right    its first entry
#
# Nodes and entries are numbered within their own tree, and a child comes after its parent.
NODE = np.dtype([("value", np.float64), ("child", np.int32), ("slot", np.int32)], align=True)

# The threshold of a split that sends every value left and only missing ones right.
ALL_VALUES = float(np.finfo(np.float64).max)


class Trees(NamedTuple):
    """A leaf has an entry for each class in it, so memory does not grow with nodes * classes."""

    first_node: Buffer  # int64, one more than there are trees
    first_entry: Buffer  # likewise
    nodes: Buffer
    entry_class: Buffer  # int32, ascending within a leaf
    entry_weight: Buffer  # float64
    entry_rows: Buffer  # int32: distinct in-bag rows
    level_ranks: Buffer  # int32, trees by the levels of all category columns; 0 if not in the bag

    @property
    def n_trees(self) -> int:
        return len(self.first_node) - 1

    def tree(self, index: int) -> "Trees":
        """One tree, as views."""
        nodes = slice(*self.first_node[index : index + 2])
        entries = slice(*self.first_entry[index : index + 2])
        return single_tree(
            self.nodes[nodes],
            self.entry_class[entries],
            self.entry_weight[entries],
            self.entry_rows[entries],
            self.level_ranks[index],
        )


def single_tree(
    nodes: Buffer,
    entry_class: Buffer,
    entry_weight: Buffer,
    entry_rows: Buffer,
    level_ranks: Buffer,
) -> Trees:
    first_node, first_entry = np.array([0, len(nodes)]), np.array([0, len(entry_class)])
    return Trees(
        first_node, first_entry, nodes, entry_class, entry_weight, entry_rows, level_ranks[None]
    )


def copy_nodes(nodes: Buffer) -> Buffer:
    # NumPy copies records field by field, and plain bytes many times faster.
    return nodes.view(np.int64).copy().view(NODE)


def join_trees(parts: Iterable[Trees], n_parts: int) -> Trees:
    """Each part is copied as it arrives and let go, so that a forest is never in memory twice."""
    piles = [_Pile() for _ in Trees._fields]
    for done, part in enumerate(parts, 1):
        sizes = np.diff(part.first_node), np.diff(part.first_entry)
        arrays = (*sizes, part.nodes.view(np.int64), *part[3:-1], part.level_ranks.ravel())
        for pile, items in zip(piles, arrays, strict=True):
            pile.add(items, n_parts - done)
    n_nodes, n_entries, nodes, *entries, level_ranks = (pile.close() for pile in piles)
    starts = [np.concatenate([[0], np.cumsum(sizes)]) for sizes in (n_nodes, n_entries)]
    level_ranks = level_ranks.reshape(len(n_nodes), len(level_ranks) // len(n_nodes))
    return Trees._make([*starts, nodes.view(NODE), *entries, level_ranks])


class _Pile:
    """An array with room for the parts to come. Room that is never written takes no memory."""

    def __init__(self) -> None:
        self._room, self._size = np.empty(0), 0

    def add(self, items: Buffer, n_to_come: int) -> None:
        end = self._size + len(items)
        if end > len(self._room) or not self._size:
            larger = np.empty(end + len(items) * n_to_come * 5 // 4, items.dtype)
            larger[: self._size] = self._room[: self._size]
            self._room = larger
        self._room[self._size : end] = items
        self._size = end

    def close(self) -> Buffer:
        self._room.resize(self._size, refcheck=False)
        return self._room
