"""Which way a row goes at a split, and the order in which to visit a tree's nodes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel
from ginigrove.runtime.jit.pointers import Buffer


class Cells(NamedTuple):
    """A split reads `numbers[cell] + ranks[levels[cell]]`, whatever the kind of its column."""

    n_columns: int
    numbers: Buffer  # NaN where missing, and else 0 in a category
    levels: Buffer  # a place in `rank_table`; 0 for a number
    origins: Buffer  # by column: the one it was made from, such as a date for its month


def read_cells(matrix: Matrix, rows: slice | NDArray[np.intp], origins: NDArray[np.int32]) -> Cells:
    values = matrix.take_rows(rows)
    is_level = (matrix.levels > 0) & ~np.isnan(values)
    first_level = np.cumsum(matrix.levels) - matrix.levels + 1
    levels = np.where(is_level, values + first_level, 0).astype(np.uint32)
    return Cells(matrix.n_columns, np.where(is_level, 0.0, values).ravel(), levels.ravel(), origins)


def rank_table(level_ranks: NDArray[np.int32]) -> NDArray[np.float64]:
    """For one tree or several: 0, then each level's rank, or NaN if the tree never saw it."""
    table = np.zeros((*level_ranks.shape[:-1], level_ranks.shape[-1] + 1))
    table[..., 1:] = np.where(level_ranks > 0, level_ranks, np.nan)
    return table


@inline
def goes_right(node: Any, cells: Cells, ranks: Buffer, row: int) -> int:
    cell = row * cells.n_columns + (node.slot >> 1)
    value = cells.numbers[cell] + ranks[cells.levels[cell]]
    return (value > node.value) | (np.isnan(value) & node.slot)


def consecutive_trees(trees: Trees, some: slice) -> Trees:
    """Some of the trees, without copying their nodes."""
    start, stop, _ = some.indices(trees.n_trees)
    first_node = trees.first_node[start : stop + 1]
    return trees._replace(
        first_node=first_node - first_node[0],
        first_entry=trees.first_entry[start : stop + 1],
        nodes=trees.nodes[first_node[0] : first_node[-1]],
        level_ranks=trees.level_ranks[some],
    )


class Outline(NamedTuple):
    """Arrays by node, for one tree or for several end to end."""

    order: Buffer  # preorder, left first
    depths: Buffer
    sizes: Buffer  # of the subtree, in nodes
    weights: Buffer  # of the bag's rows


def outline(nodes: Buffer, first_node: Buffer) -> Outline:
    size = len(nodes)
    order, depths, sizes, turns = np.empty((4, size), np.int32)
    result = Outline(order, depths, sizes, np.empty(size))
    _fill_outline(nodes, first_node, result, turns)
    return result


@kernel
def _fill_outline(nodes: Buffer, first_node: Buffer, outline: Outline, turns: Buffer) -> None:
    order, depths, sizes, weights = outline
    for tree in range(len(first_node) - 1):
        root, end = first_node[tree], first_node[tree + 1]
        for place in range(end - 1, root - 1, -1):
            left = root + nodes[place].child
            if left > root:
                sizes[place] = sizes[left] + sizes[left + 1] + 1
                weights[place] = weights[left] + weights[left + 1]
            else:
                sizes[place], weights[place] = 1, nodes[place].value
        turns[root], depths[root] = 0, 0
        for place in range(root, end):
            order[root + turns[place]] = place - root
            left = root + nodes[place].child
            if left > root:
                turns[left], turns[left + 1] = turns[place] + 1, turns[place] + 1 + sizes[left]
                depths[left] = depths[left + 1] = depths[place] + 1
