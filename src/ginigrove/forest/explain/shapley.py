"""Exact path-dependent TreeSHAP for a forest. `shapley_walk` has the method, for one tree."""

import math
from functools import cache, cached_property, partial
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import NDArray

from ginigrove.forest.explain.node_shares import NodeShares, longest_paths, node_shares
from ginigrove.forest.explain.shapley_walk import TreePath, Walk, new_path, padded, walk_tree
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import left_child
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel, routine
from ginigrove.runtime.jit.lanes import WIDTH, lane_sum, load
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s, Int64s, aligned_zeros, pointers
from ginigrove.runtime.threads import blocks, map_in_threads

_BLOCK_ROWS = 64
_MAX_PATH_CELLS = 1 << 14  # This bounds depth * rows, so a very deep tree takes fewer rows.
_MAX_CREDITS = 1 << 18  # This bounds origins * rows, so a very wide table takes fewer rows.
_GROUP_NODES = 1 << 16  # So many nodes repay a call, and let threads share the work on one row.
_VALUES_AT_ONCE = 1 << 20  # This bounds the results that wait to be added up.
_WALK_POINTS = 2 * WIDTH  # A path of over twice as many columns takes several walks.


class _TreeGroup(NamedTuple):
    """Some consecutive trees, prepared for one class."""

    trees: Trees
    by_node: NodeShares
    most_columns: int  # No path tests more different columns than this.


class _RowBlock(NamedTuple):
    """Some rows to explain, and their results."""

    n_rows: int
    given: Float64s  # The matrix's cells, as columns by padded rows.
    cells: Float64s  # The same cells, with each level replaced by its rank in the current tree.
    categories: Int64s  # The columns that hold levels.
    n_levels: Int64s  # The number of levels of each column.
    origins: Int32s  # The origin of each column.
    credits: Float64s  # The results before their lanes are added up, as origins by rows by lanes.
    values: Float64s  # The results, as origins by rows.


class TreeExplainer:
    """Explains rows. It keeps nine bytes a node for the latest class, and does not pickle them."""

    def __init__(self, trees: Trees, n_classes: int) -> None:
        self._trees, self._n_classes = trees, n_classes
        # The forest alone decides the groups, so that a row's sum always has the same order.
        group_size = math.ceil(trees.n_trees / math.ceil(len(trees.nodes) / _GROUP_NODES))
        self._parts = [trees.subset(some) for some in blocks(trees.n_trees, group_size)]
        self._paths: list[tuple[int, int]] = []  # The `longest_paths` of each part.
        self._prepared: tuple[int, list[_TreeGroup]] = (-1, [])  # The latest class, and its groups.

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeExplainer, (self._trees, self._n_classes)

    @cached_property
    def base(self) -> NDArray[np.float64]:
        """The `base_values` of the trees."""
        return base_values(self._trees, self._n_classes)

    def values(
        self, matrix: Matrix, origins: NDArray[np.int32], classes: NDArray[np.int32], threads: int
    ) -> NDArray[np.float64]:
        """Return what each origin adds to `base` for each row's class, as rows by origins.

        Columns of the same origin act as one player.
        """
        self._paths = self._paths or map_in_threads(longest_paths, self._parts, threads)
        n_depths = max(depth for depth, _ in self._paths) + 1
        n_origins = int(origins.max()) + 1
        most_rows = min(_BLOCK_ROWS, _MAX_PATH_CELLS // n_depths + 1, _MAX_CREDITS // n_origins + 1)
        tasks_at_once = max(_VALUES_AT_ONCE // (most_rows * n_origins), threads)
        values = np.zeros((matrix.n_rows, n_origins))

        def explain(task: tuple[_TreeGroup, NDArray[np.intp]]) -> NDArray[np.float64]:
            group, rows = task
            return _summed_values(group, n_depths, matrix, rows, origins, n_origins)

        for label in np.unique(classes).tolist():
            groups, own = self._groups(label, threads), np.flatnonzero(classes == label)
            # Blocks are smaller if that is needed to give each thread a task.
            size = min(most_rows, math.ceil(len(own) * len(groups) / threads))
            tasks = product(groups, [own[some] for some in blocks(len(own), size)])
            while some := list(islice(tasks, tasks_at_once)):
                results = map_in_threads(explain, some, threads)
                for (_, rows), found in zip(some, results, strict=True):
                    values[rows] += found
        values /= self._trees.n_trees
        return values

    def _groups(self, label: int, threads: int) -> list[_TreeGroup]:
        """Return the groups of trees for one class, which are prepared unless they were kept."""
        prepared_label, groups = self._prepared  # One read is safe when threads share a model.
        if label != prepared_label:
            shares = map_in_threads(partial(node_shares, label=label), self._parts, threads)
            most_columns = [columns for _, columns in self._paths]
            groups = list(map(_TreeGroup, self._parts, shares, most_columns))
            self._prepared = label, groups
        return groups


def shapley_values(
    trees: Trees,
    matrix: Matrix,
    origins: NDArray[np.int32],
    classes: NDArray[np.int32],
    n_classes: int,
    threads: int,
) -> NDArray[np.float64]:
    """Return `TreeExplainer.values`, for a caller that keeps no explainer."""
    return TreeExplainer(trees, n_classes).values(matrix, origins, classes, threads)


def base_values(trees: Trees, n_classes: int) -> NDArray[np.float64]:
    """Each class's share of a bag, averaged over the trees: the score when nothing is known."""
    shares = np.zeros(n_classes)
    for tree in map(trees.tree, range(trees.n_trees)):
        weights = np.bincount(tree.entry_class, tree.entry_weight, n_classes)
        shares += weights / weights.sum()
    return shares / trees.n_trees


def _summed_values(
    group: _TreeGroup,
    n_depths: int,
    matrix: Matrix,
    rows: NDArray[np.intp],
    origins: NDArray[np.int32],
    n_origins: int,
) -> NDArray[np.float64]:
    """Return some rows' Shapley values, summed over a group's trees, as rows by origins."""
    given, values = np.zeros((matrix.n_columns, padded(len(rows)))), np.empty(n_origins * len(rows))
    given[:, : len(rows)] = matrix.take_rows(rows).T
    block = _RowBlock(
        n_rows=len(rows),
        given=given.ravel(),
        cells=given.flatten(),
        categories=matrix.levels.nonzero()[0],
        n_levels=matrix.levels,
        origins=origins,
        credits=aligned_zeros(np.float64, len(values) * WIDTH),
        values=values,
    )
    n_points = max((min(group.most_columns, n_origins) + 1) // 2, 1)
    points, weights = _quadrature(padded(n_points))
    path = new_path(n_depths, len(rows), min(len(points), _WALK_POINTS), n_origins)
    _add_trees(group, points, weights, block, path)
    return values.reshape(n_origins, -1).T


@cache
def _quadrature(n_points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the Gauss-Legendre points in [0, 1], and their weights."""
    points, weights = leggauss(n_points)
    return (points + 1) / 2, weights / 2


@kernel
def _add_trees(
    group: _TreeGroup, points: Float64s, weights: Float64s, block: _RowBlock, path: TreePath
) -> float:
    """Fill `block.values`. The result only keeps the compiler from dropping `_prefetch`."""
    trees, n_rows, unused = group.trees, block.n_rows, 0.0
    for tree in range(len(trees.level_ranks)):
        root, end = trees.first_node[tree], trees.first_node[tree + 1]
        nodes = trees.nodes[root:end]
        by_node = NodeShares(group.by_node.flags[root:end], group.by_node.shares[root:end])
        if not by_node.flags[0]:
            continue
        unused += _prefetch(nodes, pointers(by_node))
        _rank_levels(trees.level_ranks[tree], block)
        for first in range(0, len(points), _WALK_POINTS):
            walk = Walk(
                nodes=nodes,
                by_node=by_node,
                points=points[first:],
                point_weights=weights[first:],
                origins=block.origins,
                cells=block.cells,
                credits=block.credits,
            )
            _walk_by_size(pointers(walk), pointers(path), n_rows, len(points) - first)
    for item in range(len(block.values)):
        block.values[item] = lane_sum(load(block.credits, item * WIDTH))
    return unused


@routine
def _walk_by_size(walk: Walk, path: TreePath, n_rows: int, points_left: int) -> None:
    """Walk a tree. Each call below is compiled apart, and its constant sizes make it quicker."""
    if n_rows == 1 and points_left == WIDTH:
        walk_tree(walk, path, 1, WIDTH)
    elif n_rows == 1:
        walk_tree(walk, path, 1, _WALK_POINTS)
    elif points_left == WIDTH:
        walk_tree(walk, path, n_rows, WIDTH)
    else:
        walk_tree(walk, path, n_rows, _WALK_POINTS)


@routine
def _prefetch(nodes: Buffer, by_node: NodeShares) -> float:
    """Read a tree into the cache in order. One row's walk, which jumps, is then twice as quick."""
    total = 0.0
    for index in range(0, len(nodes), 4):  # A cache line holds four nodes.
        total += by_node.shares[index] + (left_child(nodes[index]) + by_node.flags[index])
    return total


@routine
def _rank_levels(level_ranks: Buffer, block: _RowBlock) -> None:
    """Fill the cells of the categories as `level_values` would, but only for the rows' levels."""
    first_level = 0
    for column in block.categories:
        start = column * padded(block.n_rows)
        for cell in range(start, start + block.n_rows):
            level = block.given[cell]
            rank = 0 if np.isnan(level) else level_ranks[first_level + int(level)]
            block.cells[cell] = rank if rank > 0 else np.nan
        first_level += block.n_levels[column]
