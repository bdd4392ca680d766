"""Converting trees to plain arrays for a file, and back, as docs/model-file.md describes.

Kernels do not check bounds, so nothing read from a file reaches one unchecked. The file holds no
child or entry numbers at all: they follow from the order of the nodes, which leaves no way to
write a cycle or a stray index.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.nodes import (
    NODE,
    Nodes,
    is_split,
    leaf_entries,
    left_child,
    missing_goes_right,
    set_leaf,
    set_split,
    split_column,
    split_threshold,
)
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Float64s, Int32s, Int64s

Arrays = dict[str, NDArray[Any]]
_MAX_COUNT = 2**31 - 1


def trees_to_arrays(trees: Trees) -> Arrays:
    order = np.empty(len(trees.nodes), np.int64)
    _order_breadth_first(trees.nodes, trees.first_node, order)
    nodes = trees.nodes.take(order)
    splits = nodes.compress(is_split(nodes))
    leaves, entries = leaf_entries(nodes)
    entries += np.repeat(trees.first_entry[:-1], np.diff(trees.first_entry))
    weights = trees.entry_weight[entries]
    are_whole = np.all(weights == np.floor(weights)) and weights.max() <= _MAX_COUNT
    return {
        "tree_nodes": _narrow(np.diff(trees.first_node)),
        "node_entries": _narrow(np.bincount(leaves, minlength=len(nodes))),
        "split_slot": _narrow(2 * split_column(splits) + missing_goes_right(splits)),
        "split_threshold": split_threshold(splits).copy(),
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
def _order_breadth_first(nodes: Nodes, first_node: Int64s, order: Int64s) -> None:
    for tree in range(len(first_node) - 1):
        root = first_node[tree]
        order[root], end = root, root + 1
        for index in range(root, first_node[tree + 1]):
            if is_split(nodes[order[index]]):
                left = root + left_child(nodes[order[index]])
                order[end], order[end + 1] = left, left + 1
                end += 2


def trees_from_arrays(
    arrays: Mapping[str, NDArray[Any]], levels: NDArray[np.int64], n_classes: int
) -> Trees:
    """Rebuild the trees, or raise ValueError if they are unsound for these columns and classes."""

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
    _require(np.all(weights >= 0) and np.isfinite(weights.sum()), "entry_weight is out of range")
    # A monotonic constraint gives a leaf both classes, so one may have no rows or no weight.
    rows, leaves = counts("entry_rows", n_entries, 0, _MAX_COUNT), node_entries[node_entries > 0]
    entries: Arrays = {"entry_weight": weights, "entry_rows": rows}
    for name, own in entries.items():
        _require(np.maximum.reduceat(own, _starts(leaves)[:-1]).all(), f"{name} is out of range")
    n_levels = int(levels.sum())
    level_ranks = counts("level_ranks", len(tree_nodes) * n_levels, 0, int(levels.max()))
    trees = Trees(
        first_node,
        _starts(np.add.reduceat(node_entries, first_node[:-1], dtype=np.int64)),
        np.empty(len(node_entries), NODE),
        counts("entry_class", n_entries, 0, n_classes - 1),
        weights,
        rows,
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
def _link_nodes(node_entries: Int32s, slots: Int32s, thresholds: Float64s, trees: Trees) -> bool:
    """Fill `trees.nodes`, breadth first. Return False if a node lacks its parent or children."""
    split, entry = 0, 0
    for tree in range(len(trees.first_node) - 1):
        root, reached = trees.first_node[tree], 1
        for index in range(root, trees.first_node[tree + 1]):
            if index - root >= reached:
                return False
            node, size = trees.nodes[index], node_entries[index]
            if size == 0:
                set_split(node, slots[split] // 2, thresholds[split], slots[split] % 2, reached)
                split, reached = split + 1, reached + 2
                continue
            weight = 0.0
            for own in range(entry, entry + size):
                weight += trees.entry_weight[own]
            set_leaf(node, weight, entry - trees.first_entry[tree], size)
            entry += size
        if root + reached != trees.first_node[tree + 1]:
            return False
    return True
