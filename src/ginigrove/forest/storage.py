"""Trees to plain arrays for a file, and back. The arrays are described in docs/model-file.md.

Kernels do not check bounds, so nothing read from a file reaches one unchecked. The file holds no
child or entry numbers at all: they follow from the order of the nodes, which leaves no way to
write a cycle or a stray index.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.trees import NODE, Trees
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Buffer

Arrays = dict[str, NDArray[Any]]
_MAX_COUNT = 2**31 - 1


def trees_to_arrays(trees: Trees) -> Arrays:
    order = np.empty(len(trees.nodes), np.int64)
    _level_order(trees.nodes, trees.first_node, order)
    child, slot, value = (trees.nodes[field][order] for field in ("child", "slot", "value"))
    is_split = child > 0
    leaf_entries = -child[~is_split]
    tree_of_leaf = np.repeat(np.arange(trees.n_trees), (np.diff(trees.first_node) + 1) // 2)
    moved_by = trees.first_entry[tree_of_leaf] + slot[~is_split] - _starts(leaf_entries)[:-1]
    entries = np.arange(len(trees.entry_class)) + np.repeat(moved_by, leaf_entries)
    weights = trees.entry_weight[entries]
    are_whole = np.all(weights == np.floor(weights)) and weights.max() <= _MAX_COUNT
    return {
        "tree_nodes": _narrow(np.diff(trees.first_node)),
        "node_entries": _narrow(np.maximum(-child, 0)),
        "split_slot": _narrow(slot[is_split]),
        "split_threshold": value[is_split],
        "entry_class": _narrow(trees.entry_class[entries]),
        "entry_rows": _narrow(trees.entry_rows[entries]),
        "entry_weight": _narrow(weights) if are_whole else weights,
        "level_ranks": _narrow(trees.level_ranks.ravel()),
    }


def _narrow(counts: NDArray[Any]) -> NDArray[Any]:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _starts(counts: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@kernel
def _level_order(nodes: Buffer, first_node: Buffer, order: Buffer) -> None:
    for tree in range(len(first_node) - 1):
        root = first_node[tree]
        order[root], end = root, root + 1
        for place in range(root, first_node[tree + 1]):
            child = nodes[order[place]].child
            if child > 0:
                order[end], order[end + 1] = root + child, root + child + 1
                end += 2


def trees_from_arrays(
    arrays: Mapping[str, NDArray[Any]], levels: NDArray[np.int64], n_classes: int
) -> Trees:
    """Raise ValueError unless the arrays are trees over these columns and classes."""

    def counts(name: str, length: int | None, low: int, high: int) -> NDArray[np.int32]:
        array = arrays[name]
        _require(array.ndim == 1 and array.dtype.kind == "u", f"{name} has the wrong type")
        _require(length in (None, len(array)), f"{name} has the wrong length")
        is_inside = len(array) == 0 or low <= array.min() <= array.max() <= high
        _require(is_inside, f"{name} is out of range")
        return array.astype(np.int32)

    tree_nodes = counts("tree_nodes", None, 1, _MAX_COUNT)
    _require(len(tree_nodes) > 0, "there are no trees")
    first_node = _starts(tree_nodes)
    node_entries = counts("node_entries", first_node[-1], 0, n_classes)
    n_splits, n_entries = int(np.count_nonzero(node_entries == 0)), int(node_entries.sum())
    slots = counts("split_slot", n_splits, 0, 2 * len(levels) - 1)
    thresholds, weights = arrays["split_threshold"], arrays["entry_weight"].astype(np.float64)
    _require(thresholds.shape == (n_splits,) and np.all(thresholds < np.inf), "bad thresholds")
    _require(weights.shape == (n_entries,), "entry_weight has the wrong length")
    _require(np.all(weights > 0) and np.isfinite(weights.sum()), "entry_weight is out of range")
    n_levels = int(levels.sum())
    level_ranks = counts("level_ranks", len(tree_nodes) * n_levels, 0, int(levels.max()))
    trees = Trees(
        first_node,
        _starts(np.add.reduceat(node_entries, first_node[:-1], dtype=np.int64)),
        np.empty(len(node_entries), NODE),
        counts("entry_class", n_entries, 0, n_classes - 1),
        weights,
        counts("entry_rows", n_entries, 1, _MAX_COUNT),
        level_ranks.reshape(len(tree_nodes), n_levels),
    )
    _require(np.diff(trees.first_entry).max() <= _MAX_COUNT, "a tree is too large")
    is_sound = _link_nodes(node_entries, slots, thresholds.astype(np.float64), trees)
    _require(is_sound, "the nodes do not form trees")
    return trees


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


@kernel
def _link_nodes(node_entries: Buffer, slots: Buffer, thresholds: Buffer, trees: Trees) -> bool:
    """Fill `trees.nodes` from level order. Is every node reached, and every child there?"""
    split, entry = 0, 0
    for tree in range(len(trees.first_node) - 1):
        root, reached = trees.first_node[tree], 1
        for place in range(root, trees.first_node[tree + 1]):
            if place - root >= reached:
                return False
            node, size = trees.nodes[place], node_entries[place]
            if size == 0:
                node.value, node.child, node.slot = thresholds[split], reached, slots[split]
                split, reached = split + 1, reached + 2
                continue
            node.value, node.child, node.slot = 0.0, -size, entry - trees.first_entry[tree]
            for _ in range(size):
                node.value += trees.entry_weight[entry]
                entry += 1
        if root + reached != trees.first_node[tree + 1]:
            return False
    return True
