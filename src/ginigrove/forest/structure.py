"""The preorder, depth, subtree size and weight of each node, which `Trees` does not store."""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.nodes import Nodes, is_split, leaf_weight, left_child
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Float64s, Int32s, Int64s


class TreeStructure(NamedTuple):
    """The shape of some trees, in arrays as long as `Trees.nodes`."""

    order: Int32s  # Each tree's node numbers in preorder, left first.
    depths: Int32s  # This and the next two have an item for each node.
    sizes: Int32s  # The number of nodes in the subtree.
    weights: Float64s  # The weight of the node's in-bag rows.


def tree_structure(trees: Trees) -> TreeStructure:
    order, depths, sizes, positions = np.empty((4, len(trees.nodes)), np.int32)
    structure = TreeStructure(order, depths, sizes, np.empty(len(order)))
    _fill_structure(trees.nodes, trees.first_node, structure, positions)
    return structure


@kernel
def _fill_structure(nodes: Nodes, roots: Int64s, result: TreeStructure, positions: Int32s) -> None:
    order, depths, sizes, weights = result
    for tree in range(len(roots) - 1):
        root, end = roots[tree], roots[tree + 1]
        for index in range(end - 1, root - 1, -1):
            if is_split(nodes[index]):
                left = root + left_child(nodes[index])
                sizes[index] = sizes[left] + sizes[left + 1] + 1
                weights[index] = weights[left] + weights[left + 1]
            else:
                sizes[index], weights[index] = 1, leaf_weight(nodes[index])
        positions[root], depths[root] = 0, 0
        for index in range(root, end):
            order[root + positions[index]] = index - root
            if is_split(nodes[index]):
                left = root + left_child(nodes[index])
                positions[left] = positions[index] + 1
                positions[left + 1] = positions[left] + sizes[left]
                depths[left] = depths[left + 1] = depths[index] + 1
