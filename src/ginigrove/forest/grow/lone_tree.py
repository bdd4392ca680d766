"""Which way a lone tree sends a missing value of a column that had none in training.

A forest averages over the unknown value, as each of its trees draws a side. A lone tree has one
path to give, so it takes the path whose score is nearest to that average.
"""

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.nodes import (
    Nodes,
    is_split,
    leaf_entries,
    left_child,
    missing_goes_right,
    set_split,
    split_column,
    split_threshold,
)
from ginigrove.forest.structure import tree_structure
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel
from ginigrove.runtime.jit.pointers import Buffer, Float64s

_NO_TARGET = -1.0
_TIE = 1e-12  # Within it, a missing value stays with the larger child.


def send_missing_to_mean(tree: Trees, is_complete: NDArray[np.bool_]) -> None:
    """Set the side for missing values, in place, in each split on a complete column.

    The score that is compared is the share of the commonest class.
    """
    nodes, weights = tree.nodes, tree_structure(tree).weights
    leaves, entries = leaf_entries(nodes)
    commonest = np.bincount(tree.entry_class, tree.entry_weight).argmax()
    of_commonest = (tree.entry_weight * (tree.entry_class == commonest))[entries]
    shares = np.bincount(leaves, of_commonest, len(nodes)) / weights
    _average_shares(nodes, weights, shares)
    targets, reached = np.empty((2, len(nodes)))
    columns = np.unique(split_column(nodes[is_split(nodes)]))
    for column in columns[is_complete[columns]].tolist():
        _choose_sides(nodes, column, weights, shares, targets, reached)


@inline
def _mean_of_children(left: int, weights: Buffer, values: Buffer) -> float:
    total = weights[left] * values[left] + weights[left + 1] * values[left + 1]
    return total / (weights[left] + weights[left + 1])


@kernel
def _average_shares(nodes: Nodes, weights: Float64s, shares: Float64s) -> None:
    """Fill in the share of each split, from the shares of the leaves."""
    for index in range(len(nodes) - 1, -1, -1):
        if is_split(nodes[index]):
            shares[index] = _mean_of_children(left_child(nodes[index]), weights, shares)


@kernel
def _choose_sides(
    nodes: Nodes,
    column: int,
    weights: Float64s,
    shares: Float64s,
    targets: Float64s,
    reached: Float64s,
) -> None:
    """Choose the sides of the splits on one column. `targets` and `reached` are scratch.

    A node's target is the share at the first split on the column, on the way down to that node.
    What a node reaches is the mean share that its rows get when the column is missing.
    """
    targets[0] = _NO_TARGET
    for index in range(len(nodes)):
        node = nodes[index]
        if is_split(node):
            if split_column(node) == column and targets[index] == _NO_TARGET:
                targets[index] = shares[index]
            targets[left_child(node)] = targets[left_child(node) + 1] = targets[index]
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        left = left_child(node)
        if not is_split(node):
            reached[index] = shares[index]
        elif split_column(node) != column:
            reached[index] = _mean_of_children(left, weights, reached)
        else:
            gain = abs(reached[left] - targets[index]) - abs(reached[left + 1] - targets[index])
            if abs(gain) > _TIE:
                set_split(node, column, split_threshold(node), gain > 0, left)
            reached[index] = reached[left + missing_goes_right(node)]
