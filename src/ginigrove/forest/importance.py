"""Importance by mean decrease in Gini impurity, rebuilt from the leaves."""

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.trees import Trees
from ginigrove.runtime.compile import kernel
from ginigrove.runtime.pointers import Buffer
from ginigrove.runtime.threads import map_in_threads


def gini_importance(
    trees: Trees, n_columns: int, n_classes: int, threads: int
) -> NDArray[np.float64]:
    """As in scikit-learn: each tree's decreases sum to 1, and so does their mean, or it is 0."""

    def tree_importance(index: int) -> NDArray[np.float64]:
        tree, decreases = trees.tree(index), np.zeros(n_columns)
        _add_decreases(tree, n_classes, *np.empty((2, len(tree.nodes))), decreases)
        return _shares(decreases)

    return _shares(np.sum(map_in_threads(tree_importance, range(trees.n_trees), threads), axis=0))


def _shares(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values / values.sum() if values.any() else values


@kernel
def _add_decreases(
    tree: Trees, n_classes: int, weights: Buffer, in_class: Buffer, decreases: Buffer
) -> None:
    """One class at a time, from the leaves up, so that memory is not nodes * classes."""
    for label in range(n_classes):
        for place in range(len(tree.nodes) - 1, -1, -1):
            node = tree.nodes[place]
            if node.child < 0:
                weights[place], in_class[place] = node.value, 0.0
                for entry in range(node.slot, node.slot - node.child):
                    in_class[place] += tree.entry_weight[entry] * (tree.entry_class[entry] == label)
                continue
            left, right = node.child, node.child + 1
            weights[place] = weights[left] + weights[right]
            in_class[place] = in_class[left] + in_class[right]
            if in_class[place]:
                gap = in_class[left] / weights[left] - in_class[right] / weights[right]
                sides = weights[left] / weights[place] * weights[right]
                decreases[node.slot >> 1] += gap * gap * sides
