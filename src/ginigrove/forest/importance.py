"""Each split's decrease in impurity, rebuilt from the leaves, and the importances that sum it.

A split decreases Gini by L * R / (L + R) * (gap . gap), where L and R weigh the children and gap is
the difference between their class shares. The search picks the split with the largest gap, so even
noise scores above zero. In the corrected decrease, L, R and one of the two gaps come from
out-of-bag rows. Where a column says nothing of the class within a node, those rows' labels fall on
either side at random, and its expectation is exactly zero, whatever weights the classes have.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.nodes import entry_span, is_split, left_child, split_column
from ginigrove.forest.structure import TreeStructure, tree_structure
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel, unsigned
from ginigrove.runtime.jit.lanes import WIDTH, store
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s, pointers
from ginigrove.runtime.threads import map_in_threads

_NO_ROWS = np.empty(0, np.int32)


class _Decreases(NamedTuple):
    """The results of `_add_decreases`, by node, then its input and scratch."""

    in_bag: Float64s
    corrected: Float64s
    leaves: Int32s  # This and `labels` have an item for each out-of-bag row.
    labels: Int32s
    class_weights: Float64s  # The weight of one such row of each class.
    first_row: Int32s  # For each node, a linked list of its out-of-bag rows, which -1 ends.
    next_row: Int32s
    # For each subtree that waits for its parent: the class weights in the bag, those out of it,
    # and the sum of the latter. So memory is depth * classes, and not nodes * classes.
    stack: Float64s


def impurity_importance(
    trees: Trees, n_columns: int, is_entropy: bool, threads: int
) -> NDArray[np.float64]:
    """Return each column's share of the decrease in impurity, as scikit-learn computes it."""

    def tree_importance(index: int) -> NDArray[np.float64]:
        tree = trees.tree(index)
        return _shares(_by_column(tree, split_decreases(tree, is_entropy), n_columns))

    return _shares(np.sum(map_in_threads(tree_importance, range(trees.n_trees), threads), axis=0))


def split_decreases(tree: Trees, is_entropy: bool) -> NDArray[np.float64]:
    """Return each node's share of the tree's weight, times its mean fall in impurity."""
    found = _decreases(tree, tree_structure(tree), is_entropy, _NO_ROWS, _NO_ROWS)
    return found.in_bag / tree.entry_weight.sum()


def corrected_gini(
    tree: Trees, structure: TreeStructure, leaves: Buffer, labels: Buffer, n_columns: int
) -> NDArray[np.float64]:
    """Return each column's corrected decrease, as a share of the tree's uncorrected one.

    `leaves` and `labels` are those of the tree's out-of-bag rows.
    """
    found = _decreases(tree, structure, False, leaves, labels)
    return _by_column(tree, found.corrected, n_columns) / (found.in_bag.sum() or 1)


def _shares(values: Buffer) -> NDArray[np.float64]:
    return values / (values.sum() or 1)


def _by_column(tree: Trees, decreases: Buffer, n_columns: int) -> Buffer:
    return np.bincount(split_column(tree.nodes) * is_split(tree.nodes), decreases, n_columns)


def _decreases(
    tree: Trees, structure: TreeStructure, is_entropy: bool, leaves: Buffer, labels: Buffer
) -> _Decreases:
    # Weigh the rows to the bag's class shares, which balanced bagging and sampling both change.
    in_bag = np.bincount(tree.entry_class, tree.entry_weight, labels.max(initial=0) + 1)
    class_weights = in_bag / np.maximum(np.bincount(labels, minlength=len(in_bag)), 1)
    stack = np.empty((structure.depths.max() + 1) * (2 * len(in_bag) + 1) + WIDTH)
    plain, corrected = np.zeros(len(tree.nodes)), np.zeros(len(tree.nodes))
    first_row, next_row = np.full(len(tree.nodes), -1, np.int32), np.empty_like(leaves)
    found = _Decreases(plain, corrected, leaves, labels, class_weights, first_row, next_row, stack)
    _add_decreases(tree, structure, is_entropy, found)
    return found


@kernel
def _add_decreases(
    tree: Trees, structure: TreeStructure, is_entropy: bool, own: _Decreases
) -> None:
    n_rows, n_classes = len(own.labels), len(own.class_weights)
    tree, structure, own = pointers(tree), pointers(structure), pointers(own)
    stack, stride, end = own.stack, 2 * n_classes + 1, 0
    for row in range(n_rows):
        own.next_row[row], own.first_row[own.leaves[row]] = own.first_row[own.leaves[row]], row
    for position in range(len(tree.nodes) - 1, -1, -1):
        index = structure.order[position]
        node = tree.nodes[unsigned(index)]
        if not is_split(node):
            for start in range(end, end + stride, WIDTH):
                store(stack, start, 0.0)
            for entry in range(*entry_span(node)):
                stack[end + tree.entry_class[entry]] = tree.entry_weight[entry]
            row = own.first_row[index]
            while row >= 0:
                stack[end + n_classes + own.labels[row]] += own.class_weights[own.labels[row]]
                stack[end + stride - 1] += own.class_weights[own.labels[row]]
                row = own.next_row[row]
            end += stride
            continue
        # The left child is on top of the stack, and their sum replaces the right one.
        end -= stride
        weights = structure.weights[left_child(node)], structure.weights[left_child(node) + 1]
        oob_left, oob_right = stack[end + stride - 1], stack[end - 1]
        decrease, corrected = 0.0, 0.0
        for right in range(end - stride, end - stride + n_classes):
            left = right + stride
            if stack[left] + stack[right] > 0:
                share = (stack[left] + stack[right]) / structure.weights[index]
                shares = stack[left] / weights[0], stack[right] / weights[1]
                for side in range(2):
                    if not is_entropy:
                        decrease += weights[side] * (shares[side] - share) ** 2
                    elif shares[side] > 0:
                        decrease += stack[left - side * stride] * math.log2(shares[side] / share)
                oob_gap = stack[left + n_classes] * oob_right - stack[right + n_classes] * oob_left
                corrected += (shares[0] - shares[1]) * oob_gap
            stack[right] += stack[left]
            stack[right + n_classes] += stack[left + n_classes]
        stack[end - 1] += oob_left
        own.in_bag[index], own.corrected[index] = decrease, corrected / max(stack[end - 1], 1e-300)
