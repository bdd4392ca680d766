"""What TreeSHAP needs to know about trees, whatever the rows: path lengths, and shares by node.

The processor cannot foresee which nodes are leaves, so these kernels do not branch on that.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.nodes import entry_span, is_split, leaf_weight, left_child, split_column
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel, unsigned
from ginigrove.runtime.jit.pointers import Float64s, Int32s, Int64s, UInt8s, advance, pointers

IS_WALKED, LEFT_IS_WALKED, RIGHT_IS_WALKED = 1, 2, 4
_MASK_BITS = 64


class NodeShares(NamedTuple):
    """Arrays as long as `Trees.nodes`, for one class.

    Only the splits that have the class below them are walked. Any other node scores all rows alike.
    """

    flags: UInt8s  # The bits say whether the node and each of its children are walked.
    shares: Float64s  # The share of a walked split's weight that goes left, or another's score.


def node_shares(trees: Trees, label: int) -> NodeShares:
    """Return the shares of all nodes for the class `label`."""
    result = NodeShares(np.zeros(len(trees.nodes), np.uint8), np.empty(len(trees.nodes)))
    n_nodes = int(np.diff(trees.first_node).max())
    splits, leaves = np.empty((2, n_nodes), np.int32)
    _fill_shares(trees, label, result, np.empty(n_nodes), splits, leaves)
    return result


def longest_paths(trees: Trees) -> tuple[int, int]:
    """Return the greatest depth, and a bound on the number of different columns on a path."""
    # The two spare items take what the leaves would pass on to children.
    depths, masks, counts = np.empty((3, np.diff(trees.first_node).max() + 2), np.int64)
    return _measure_paths(trees, depths, masks, counts)


@kernel
def _fill_shares(
    trees: Trees, label: int, result: NodeShares, weights: Float64s, splits: Int32s, leaves: Int32s
) -> None:
    """Fill `result`, from the leaves up. The last three arrays are scratch for one tree."""
    trees, result = pointers(trees), pointers(result)
    for tree in range(len(trees.level_ranks)):
        root, first_entry = trees.first_node[tree], trees.first_entry[tree]
        nodes = trees.nodes[root : trees.first_node[tree + 1]]
        flags, shares = advance(result.flags, root), advance(result.shares, root)
        labels = advance(trees.entry_class, first_entry)
        n_splits = 0
        for index in range(len(nodes)):
            splits[unsigned(n_splits)] = leaves[unsigned(index - n_splits)] = index
            n_splits += is_split(nodes[index])
        for position in range(len(nodes) - n_splits):
            leaf = unsigned(leaves[position])
            entry, end = entry_span(nodes[leaf])
            # The first step needs no branch, and two classes need no second step.
            entry += (entry + 1 < end) & (labels[entry] < label)
            while (entry + 1 < end) & (labels[entry] < label):
                entry += 1
            class_weight = trees.entry_weight[first_entry + entry] * (labels[entry] == label)
            weights[leaf] = leaf_weight(nodes[leaf])
            shares[leaf] = class_weight / weights[leaf]
        for position in range(n_splits - 1, -1, -1):
            split = unsigned(splits[position])
            left, right = unsigned(left_child(nodes[split])), unsigned(left_child(nodes[split]) + 1)
            weights[split] = weights[left] + weights[right]
            below = (flags[left] > 0) * LEFT_IS_WALKED + (flags[right] > 0) * RIGHT_IS_WALKED
            has_class = (below > 0) | (shares[left] + shares[right] > 0)
            flags[split] = has_class * IS_WALKED + below
            shares[split] = has_class * weights[left] / weights[split]


@kernel
def _measure_paths(trees: Trees, depths: Int64s, masks: Int64s, counts: Int64s) -> tuple[int, int]:
    """Pass down each node's depth, a mask of the columns above it, and a count of those columns.

    A column that has no bit in the mask is counted each time that it is tested.
    """
    deepest, most_columns = 0, 0
    for tree in range(len(trees.level_ranks)):
        nodes = trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]
        depths[0], masks[0], counts[0] = 0, 0, 0
        for index in range(len(nodes)):
            node, depth, mask, count = nodes[index], depths[index], masks[index], counts[index]
            deepest, most_columns = max(deepest, depth), max(most_columns, count)
            # A leaf's negative child becomes a large number, and so points to the spare items.
            left = min(unsigned(left_child(node)), unsigned(len(nodes)))
            bit = int(split_column(node) < _MASK_BITS) << (split_column(node) % _MASK_BITS)
            depths[left] = depths[left + 1] = depth + 1
            masks[left] = masks[left + 1] = mask | bit
            counts[left] = counts[left + 1] = count + (mask & bit == 0)
    return deepest, most_columns
