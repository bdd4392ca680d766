"""Each split's decrease in impurity, rebuilt from the leaves, and the importance that sums it."""

import math

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Buffer
from ginigrove.runtime.threads import map_in_threads


def impurity_importance(
    trees: Trees, n_columns: int, is_entropy: bool, threads: int
) -> NDArray[np.float64]:
    """As in scikit-learn: each tree's decreases sum to 1, and so does their mean, or it is 0."""

    def tree_importance(index: int) -> NDArray[np.float64]:
        tree = trees.tree(index)
        columns = np.where(tree.nodes["child"] > 0, tree.nodes["slot"] >> 1, 0)
        return _shares(np.bincount(columns, split_decreases(tree, is_entropy), n_columns))

    return _shares(np.sum(map_in_threads(tree_importance, range(trees.n_trees), threads), axis=0))


def split_decreases(tree: Trees, is_entropy: bool) -> NDArray[np.float64]:
    """By node: its share of the tree's weight times the fall in impurity, a mean over outputs."""
    weights, in_class, decreases = np.zeros((3, len(tree.nodes)))
    _add_decreases(tree, int(tree.entry_class.max()) + 1, is_entropy, weights, in_class, decreases)
    return decreases / tree.entry_weight.sum()


def _shares(values: Buffer) -> NDArray[np.float64]:
    return values / values.sum() if values.any() else values


@kernel
def _add_decreases(
    tree: Trees, n_classes: int, is_entropy: bool, weights: Buffer, own: Buffer, decreases: Buffer
) -> None:
    """One class at a time, from the leaves up, so that memory is not nodes * classes."""
    for label in range(n_classes):
        for place in range(len(tree.nodes) - 1, -1, -1):
            node = tree.nodes[place]
            if node.child < 0:
                weights[place], own[place] = node.value, 0.0
                for entry in range(node.slot, node.slot - node.child):
                    own[place] += tree.entry_weight[entry] * (tree.entry_class[entry] == label)
                continue
            weights[place] = weights[node.child] + weights[node.child + 1]
            own[place] = own[node.child] + own[node.child + 1]
            if own[place] == 0:
                continue
            share = own[place] / weights[place]
            for child in range(node.child, node.child + 2):
                child_share = own[child] / weights[child]
                if not is_entropy:
                    decreases[place] += weights[child] * (child_share - share) ** 2
                elif child_share > 0:
                    decreases[place] += own[child] * math.log2(child_share / share)
