"""Grown trees, as flat arrays. One type holds a single tree or a whole forest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ginigrove.forest.nodes import NODE, Nodes, leaf_entries, leaf_weight
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s, Int32s2D, Int64s


class Trees(NamedTuple):
    """One tree or many. A leaf has an entry only for each class in it, which saves memory."""

    first_node: Int64s  # The first node of each tree, and then the number of nodes.
    first_entry: Int64s  # The first entry of each tree, and then the number of entries.
    nodes: Nodes
    entry_class: Int32s  # The classes ascend within a leaf.
    entry_weight: Float64s
    entry_rows: Int32s  # The number of distinct in-bag rows.
    level_ranks: Int32s2D  # Trees by the levels of all category columns, with 0 if not in the bag.

    @property
    def n_trees(self) -> int:
        return len(self.first_node) - 1

    def subset(self, some: slice) -> "Trees":
        """Consecutive trees, as views."""
        start, stop, _ = some.indices(self.n_trees)
        nodes, entries = self.first_node[start : stop + 1], self.first_entry[start : stop + 1]
        own = slice(entries[0], entries[-1])
        starts = nodes - nodes[0], entries - entries[0]
        by_entry = self.entry_class[own], self.entry_weight[own], self.entry_rows[own]
        return Trees(
            *starts, self.nodes[nodes[0] : nodes[-1]], *by_entry, self.level_ranks[start:stop]
        )

    def tree(self, index: int) -> "Trees":
        return self.subset(slice(index, index + 1))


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


def leaf_shares(tree: Trees, n_classes: int) -> Buffer:
    """Return one tree's class shares, as nodes by classes. A split has zeros."""
    leaves, entries = leaf_entries(tree.nodes)
    shares = np.zeros((len(tree.nodes), n_classes))
    values = tree.entry_weight[entries] / leaf_weight(tree.nodes)[leaves]
    shares[leaves, tree.entry_class[entries]] = values
    return shares


def room_for_trees(n_trees: int, n_rows: int) -> Trees:
    """Allocate space for the largest trees that so many rows allow."""
    first_node, first_entry = np.zeros((2, n_trees + 1), np.int64)
    most = n_trees * n_rows
    nodes, no_ranks = np.empty(2 * most, NODE), np.empty((0, 0), np.int32)
    by_entry = np.empty(most, np.int32), np.empty(most), np.empty(most, np.int32)
    return Trees(first_node, first_entry, nodes, *by_entry, no_ranks)


def join_trees(parts: Sequence[Trees]) -> Trees:
    joiner = TreeJoiner(len(parts))
    for part in parts:
        joiner.add(part)
    return joiner.close()


class TreeJoiner:
    """Concatenates `Trees` as they arrive, so that a forest need never be in memory twice."""

    def __init__(self, n_expected: int) -> None:
        self.n_parts, self._n_expected = 0, n_expected
        self._starts, self._level_ranks = [np.zeros((2, 1), np.int64)], list[Buffer]()
        self._nodes, self._classes, self._weights, self._rows = (_ArrayBuilder() for _ in range(4))

    def add(self, part: Trees) -> None:
        self.n_parts += 1
        n_to_come = max(self._n_expected - self.n_parts, 0)
        self._starts.append(np.array(part[:2])[:, 1:] + self._starts[-1][:, -1:])
        self._nodes.add(part.nodes.view(np.int64), n_to_come)
        self._classes.add(part.entry_class, n_to_come)
        self._weights.add(part.entry_weight, n_to_come)
        self._rows.add(part.entry_rows, n_to_come)
        self._level_ranks.append(part.level_ranks)

    def close(self) -> Trees:
        first_node, first_entry = np.concatenate(self._starts, axis=1).copy(order="C")
        nodes = self._nodes.close().view(NODE)
        by_entry = self._classes.close(), self._weights.close(), self._rows.close()
        return Trees(first_node, first_entry, nodes, *by_entry, np.concatenate(self._level_ranks))


class _ArrayBuilder:
    """An array to append to. Capacity that is never written takes no memory."""

    def __init__(self) -> None:
        self._array, self._size = np.empty(0), 0

    def add(self, items: Buffer, n_to_come: int) -> None:
        end = self._size + len(items)
        if end > len(self._array) or not self._size:
            larger = np.empty(end + len(items) * n_to_come * 5 // 4, items.dtype)
            larger[: self._size] = self._array[: self._size]
            self._array = larger
        self._array[self._size : end] = items
        self._size = end

    def close(self) -> Buffer:
        self._array.resize(self._size, refcheck=False)
        return self._array
