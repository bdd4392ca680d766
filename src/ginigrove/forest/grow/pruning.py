"""What reshapes a grown tree: pruning, several outputs and the clipping of monotonic leaves."""

import heapq

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.importance import split_decreases
from ginigrove.forest.nodes import (
    Nodes,
    is_split,
    leaf_entries,
    leaf_weight,
    left_child,
    missing_goes_right,
    new_leaves,
    new_splits,
    split_column,
    split_threshold,
)
from ginigrove.forest.split.settings import ExtraSettings
from ginigrove.forest.trees import Trees, single_tree
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Bools, Buffer, Float64s, Int64s

Mask = NDArray[np.bool_]


def choose_splits(tree: Trees, extras: ExtraSettings) -> Mask:
    """Return for each node whether it stays a split under `max_leaf_nodes` and `ccp_alpha`."""
    decreases, kept = split_decreases(tree, extras.is_entropy), is_split(tree.nodes)
    if extras.max_leaves:
        kept = _best_first_splits(tree, decreases, extras.max_leaves)
    if extras.leaf_cost:
        _drop_weak_splits(tree.nodes, decreases - extras.leaf_cost, kept)
    return kept


def _best_first_splits(tree: Trees, decreases: Buffer, max_leaves: int) -> Mask:
    """Return a mask of the splits that best-first growth would have made.

    A split does not depend on the order in which nodes are visited, so choosing afterwards is the
    same.
    """
    lefts, splits = left_child(tree.nodes), is_split(tree.nodes)
    kept, frontier = np.zeros_like(splits), [(0.0, 0)]
    for _ in range(min(max_leaves - 1, len(lefts) // 2)):
        _, index = heapq.heappop(frontier)
        kept[index] = True
        for child in (lefts[index], lefts[index] + 1):
            if splits[child]:
                heapq.heappush(frontier, (-decreases[child], child))
    return kept


@kernel
def _drop_weak_splits(nodes: Nodes, benefits: Float64s, kept: Bools) -> None:
    """Prune `kept` by cost-complexity. `benefits` has each split's decrease less a leaf's cost."""
    for index in range(len(nodes) - 1, -1, -1):
        if kept[index]:
            left = left_child(nodes[index])
            benefits[index] += benefits[left] + benefits[left + 1]
            kept[index] = benefits[index] > 0
        if not kept[index]:
            benefits[index] = 0


@kernel
def _find_owners(nodes: Nodes, kept: Bools, owners: Int64s) -> None:
    """Map each node to itself if it stays, and else to the ancestor that becomes a leaf."""
    for index in range(len(nodes)):
        if is_split(nodes[index]) and not (kept[index] and owners[index] == index):
            left = left_child(nodes[index])
            owners[left] = owners[left + 1] = owners[index]


def prune(tree: Trees, kept: Mask) -> tuple[Trees, NDArray[np.intp]]:
    """The tree with only the kept splits, and which of its nodes remain."""
    owners = np.arange(len(tree.nodes))
    _find_owners(tree.nodes, kept, owners)
    remains = owners == np.arange(len(owners))
    numbers, nodes = np.cumsum(remains) - 1, tree.nodes[remains]
    splits = tree.nodes[remains & kept]
    sides, lefts = missing_goes_right(splits), numbers[left_child(splits)]
    nodes[kept[remains]] = new_splits(split_column(splits), split_threshold(splits), sides, lefts)
    owners = numbers[owners]
    totals = np.bincount(owners, np.where(is_split(tree.nodes), 0, leaf_weight(tree.nodes)))
    pruned = _with_entries(tree._replace(nodes=nodes), totals, owners[_leaf_of_entries(tree)])
    return pruned, np.flatnonzero(remains)


def expand_outputs(tree: Trees, label_classes: Buffer) -> Trees:
    """Turn the entry of each combination of classes into an entry for each output."""
    leaves, weights, rows = (
        np.repeat(values, label_classes.shape[1])
        for values in (_leaf_of_entries(tree), tree.entry_weight, tree.entry_rows)
    )
    classes = label_classes[tree.entry_class].ravel()
    tree = tree._replace(entry_class=classes, entry_weight=weights, entry_rows=rows)
    return _with_entries(tree, leaf_weight(tree.nodes), leaves)


def clip_shares(tree: Trees, lowest: Buffer, highest: Buffer) -> Trees:
    """Hold each leaf's share of the second class within the bounds of its node."""
    of_entry, size = _leaf_of_entries(tree), len(tree.nodes)
    leaves = np.unique(of_entry)
    totals = leaf_weight(tree.nodes)[leaves]
    second = np.bincount(of_entry, tree.entry_weight * tree.entry_class, size)[leaves]
    second = np.clip(second, lowest[leaves] * totals, highest[leaves] * totals)
    # Let the two weights add up exactly, and round inwards so that no share passes its bound.
    second = totals - (totals - second)
    second += np.spacing(totals) * (second / totals < lowest[leaves])
    second -= np.spacing(totals) * (second / totals > highest[leaves])
    rows = np.bincount(of_entry + size * tree.entry_class, tree.entry_rows, 2 * size)
    weights = np.concatenate([totals - second, second])
    classes, leaves = np.repeat([0, 1], len(leaves)), np.tile(leaves, 2)
    rows = rows[leaves + size * classes]
    tree = tree._replace(entry_class=classes, entry_weight=weights, entry_rows=rows)
    return _with_entries(tree, leaf_weight(tree.nodes), leaves)


def _leaf_of_entries(tree: Trees) -> NDArray[np.intp]:
    leaves, entries = leaf_entries(tree.nodes)
    return leaves[np.argsort(entries)]


def _with_entries(tree: Trees, totals: Buffer, leaves: Buffer) -> Trees:
    """Put the entries in these `leaves`, merging those of one class. `totals` weighs each node."""
    n_classes = int(tree.entry_class.max()) + 1
    pairs, merged = np.unique(leaves * n_classes + tree.entry_class, return_inverse=True)
    leaves, counts = np.unique(pairs // n_classes, return_counts=True)
    tree.nodes[leaves] = new_leaves(totals[leaves], counts)
    return single_tree(
        tree.nodes,
        (pairs % n_classes).astype(np.int32),
        np.bincount(merged, tree.entry_weight),
        np.bincount(merged, tree.entry_rows).astype(np.int32),
        tree.level_ranks[0],
    )
