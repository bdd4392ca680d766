"""Rare options that reshape a tree once it is grown."""

import heapq

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.importance import split_decreases
from ginigrove.forest.split.settings import Extras
from ginigrove.forest.trees import Trees, single_tree
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Buffer

Mask = NDArray[np.bool_]


def choose_splits(tree: Trees, extras: Extras) -> Mask:
    decreases = split_decreases(tree, extras.is_entropy)
    kept = tree.nodes["child"] > 0
    if extras.max_leaves:
        kept = _best_first_splits(tree, decreases, extras.max_leaves)
    if extras.leaf_cost:
        _drop_weak_splits(tree.nodes, decreases - extras.leaf_cost, kept)
    return kept


def _best_first_splits(tree: Trees, decreases: Buffer, max_leaves: int) -> Mask:
    """The splits that best-first growth would have made. A split does not depend on the order in
    which nodes are visited, so choosing afterwards is the same."""
    children, kept = tree.nodes["child"], np.zeros(len(tree.nodes), bool)
    frontier = [(0.0, 0)] if children[0] > 0 else []
    for _ in range(min(max_leaves - 1, len(children) // 2)):
        _, place = heapq.heappop(frontier)
        kept[place] = True
        for child in (children[place], children[place] + 1):
            if children[child] > 0:
                heapq.heappush(frontier, (-decreases[child], child))
    return kept


@kernel
def _drop_weak_splits(nodes: Buffer, benefits: Buffer, kept: Buffer) -> None:
    """Cost-complexity pruning. `benefits` comes as each split's decrease less a leaf's cost."""
    for place in range(len(nodes) - 1, -1, -1):
        if kept[place]:
            benefits[place] += benefits[nodes[place].child] + benefits[nodes[place].child + 1]
            kept[place] = benefits[place] > 0
        if not kept[place]:
            benefits[place] = 0


@kernel
def _find_homes(nodes: Buffer, kept: Buffer, homes: Buffer) -> None:
    """Each node itself if it stays, and else the ancestor that becomes a leaf in its place."""
    for place in range(len(nodes)):
        child = nodes[place].child
        if child > 0 and not (kept[place] and homes[place] == place):
            homes[child] = homes[child + 1] = homes[place]


def prune(tree: Trees, kept: Mask) -> tuple[Trees, NDArray[np.intp]]:
    """The tree with only the kept splits, and which of its nodes remain."""
    homes = np.arange(len(tree.nodes))
    _find_homes(tree.nodes, kept, homes)
    remains = homes == np.arange(len(homes))
    numbers, nodes = np.cumsum(remains) - 1, tree.nodes[remains]
    is_split = kept[remains]
    nodes["child"][is_split] = numbers[nodes["child"][is_split]]
    leaves = numbers[homes[_leaf_of_entries(tree)]]
    weights = np.bincount(numbers[homes], np.where(tree.nodes["child"] < 0, tree.nodes["value"], 0))
    nodes["value"][~is_split] = weights[~is_split]
    pruned = _with_entries(
        tree, nodes, leaves, tree.entry_class, tree.entry_weight, tree.entry_rows
    )
    return pruned, np.flatnonzero(remains)


def expand_outputs(tree: Trees, label_classes: Buffer) -> Trees:
    """Turn the entry of each combination of classes into an entry for each output."""
    leaves, weights, rows = (
        np.repeat(values, label_classes.shape[1])
        for values in (_leaf_of_entries(tree), tree.entry_weight, tree.entry_rows)
    )
    classes = label_classes[tree.entry_class].ravel()
    return _with_entries(tree, tree.nodes, leaves, classes, weights, rows)


def clip_shares(tree: Trees, lowest: Buffer, highest: Buffer) -> Trees:
    """Hold each leaf's share of the second class within the bounds of its node."""
    of_entry, size = _leaf_of_entries(tree), len(tree.nodes)
    leaves = np.unique(of_entry)
    totals = tree.nodes["value"][leaves]
    second = np.bincount(of_entry, tree.entry_weight * tree.entry_class, size)[leaves]
    second = np.clip(second, lowest[leaves] * totals, highest[leaves] * totals)
    rows = np.bincount(of_entry + size * tree.entry_class, tree.entry_rows, 2 * size)
    weights = np.concatenate([totals - second, second])
    classes, leaves = np.repeat([0, 1], len(leaves)), np.tile(leaves, 2)
    return _with_entries(tree, tree.nodes, leaves, classes, weights, rows[leaves + size * classes])


def _leaf_of_entries(tree: Trees) -> NDArray[np.intp]:
    leaves = np.flatnonzero(tree.nodes["child"] < 0)
    leaves = leaves[np.argsort(tree.nodes["slot"][leaves])]
    return np.repeat(leaves, -tree.nodes["child"][leaves])


def _with_entries(
    tree: Trees, nodes: Buffer, leaves: Buffer, classes: Buffer, weights: Buffer, rows: Buffer
) -> Trees:
    """Give `nodes` these entries, merging those of one class in one leaf."""
    n_classes = int(classes.max()) + 1
    pairs, merged = np.unique(leaves * n_classes + classes, return_inverse=True)
    places, first, counts = np.unique(pairs // n_classes, return_index=True, return_counts=True)
    nodes["child"][places], nodes["slot"][places] = -counts, first
    return single_tree(
        nodes,
        (pairs % n_classes).astype(np.int32),
        np.bincount(merged, weights),
        np.bincount(merged, rows).astype(np.int32),
        tree.level_ranks[0],
    )
