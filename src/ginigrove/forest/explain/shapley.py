"""Exact path-dependent TreeSHAP, by Gauss-Legendre quadrature.

On the path to a leaf, let z be the share of the bag that passes all of one column's tests, and s be
1 if the row passes them too, else 0. With f(t) = (1 - t) z + t s for each column on the path, the
leaf adds to a column's Shapley value

    the leaf's value * the integral over [0, 1] of (s - z) / f(t) * (the product of every f(t)).

The integrand is a polynomial of degree below the number of those columns, so half as many points
give it exactly. Every f lies in [0, 1], which is why depth costs no accuracy.

One walk serves all leaves. The product is carried down, the sum of value * product is carried up,
and each edge credits its column with that sum times the change in (s - z) / f along the edge. An
edge looks one of only three ways to a row, so its divisions are shared by a block of rows, which
fill the lanes.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import NDArray

from ginigrove.forest.explain.cells import rank_table, read_cells
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import (
    entry_span,
    goes_right,
    is_split,
    leaf_weight,
    left_child,
    split_column,
)
from ginigrove.forest.structure import TreeStructure, tree_structure
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel
from ginigrove.runtime.jit.lanes import WIDTH, Lanes, floats, load, store, take, where
from ginigrove.runtime.jit.pointers import (
    Buffer,
    Float64s,
    Float64s2D,
    Int32s,
    Int64s,
    UInt32s,
    advance,
    pointers,
)
from ginigrove.runtime.threads import blocks, map_in_threads

_BLOCK_ROWS = 64
_MAX_PATH_CELLS = 1 << 14  # depth * rows, so that a very deep tree takes fewer rows at once
_NODES_AT_ONCE = 1 << 19  # keeps each call short, and what is prepared for it small
_POINTS = 16  # to a walk; a path of more than twice as many columns takes several

# A row fails an edge's test, passes it, or has failed an earlier test of the same column. These
# are the offsets of an edge's terms for each; the last case has a factor of `share` and no credit.
_FAIL_FACTOR, _PASS_FACTOR, _FAIL_CREDIT, _PASS_CREDIT, _TERMS = range(0, 5 * _POINTS, _POINTS)


class _TreeBatch(NamedTuple):
    """Some consecutive trees, with their quadrature points."""

    trees: Trees
    structure: TreeStructure
    ranks: Float64s2D
    n_points: int
    points: Float64s  # with spare ones to fill the lanes
    point_weights: Float64s


class _RowBlock(NamedTuple):
    """Some rows to explain, and their results."""

    n_rows: int  # whole lanes
    numbers: Float64s  # as in `Cells`, but columns by rows
    levels: UInt32s
    origins: Int32s
    n_levels: Int64s  # by column
    classes: Int32s  # by row: the class to explain
    values: Float64s  # origins by rows


class _TreePath(NamedTuple):
    """The edges from the root to a node. An edge has the depth of the node that it leads to."""

    leaf_shares: Float64s  # by class; 0 between leaves
    latest: Int64s  # by origin: the greatest depth that tests it, or 0
    nodes: Int64s  # by depth, as are the next three
    origins: Int64s
    earlier: Int64s  # the previous depth with the same origin, or 0
    bag_passing: Float64s  # z
    terms: Float64s  # depths by terms by points
    row_passing: Float64s  # s: depths by rows
    products: Float64s  # depths by rows by points, where each item is a lane of rows
    sums: Float64s  # likewise


def shapley_values(
    trees: Trees,
    matrix: Matrix,
    origins: NDArray[np.int32],
    classes: NDArray[np.int32],
    n_classes: int,
    threads: int,
) -> NDArray[np.float64]:
    """Rows by origins: what each adds to `base_values` for the row's class in `classes`.

    Columns of the same origin act as one player.
    """
    n_origins = int(origins.max()) + 1
    values = np.zeros((matrix.n_rows, n_origins))

    def explain_block(batch: _TreeBatch, n_depths: int, rows: slice) -> None:
        size = rows.stop - rows.start
        padded = rows.start + np.minimum(np.arange(-(-size // WIDTH) * WIDTH), size - 1)
        cells, found = read_cells(matrix, padded, origins), np.zeros((n_origins, len(padded)))
        block = _RowBlock(
            len(padded), cells.numbers.reshape(len(padded), -1).T.ravel(),
            cells.levels.reshape(len(padded), -1).T.ravel(), origins, matrix.levels,
            classes[padded], found.ravel(),
        )  # fmt: skip
        _add_trees(batch, block, _new_path(n_depths, len(padded), n_origins, n_classes))
        values[rows] += found.T[:size]

    step = max(_NODES_AT_ONCE // int(np.diff(trees.first_node).max()), 1)
    for some in blocks(trees.n_trees, step):
        batch = _prepare(trees.subset(some), origins)
        n_depths = int(batch.structure.depths.max()) + 1
        size = min(_BLOCK_ROWS, _MAX_PATH_CELLS // n_depths, matrix.n_rows // threads)
        row_blocks = list(blocks(matrix.n_rows, max(size // WIDTH, 1) * WIDTH))
        map_in_threads(partial(explain_block, batch, n_depths), row_blocks, threads)
    values /= trees.n_trees
    return values


def base_values(trees: Trees, n_classes: int) -> NDArray[np.float64]:
    """Each class's share of a bag, averaged over the trees: the score when nothing is known."""
    shares = np.zeros(n_classes)
    for tree in map(trees.tree, range(trees.n_trees)):
        weights = np.bincount(tree.entry_class, tree.entry_weight, n_classes)
        shares += weights / weights.sum()
    return shares / trees.n_trees


def _prepare(trees: Trees, origins: NDArray[np.int32]) -> _TreeBatch:
    structure = tree_structure(trees)
    tests = np.zeros(origins.max() + 1, np.int64)
    path = np.empty(structure.depths.max() + 1, np.int64)
    n_points = max((_most_origins_on_a_path(trees, structure, origins, tests, path) + 1) // 2, 1)
    points, weights = (np.append(part, np.zeros(_POINTS)) for part in leggauss(n_points))
    ranks = rank_table(trees.level_ranks)
    return _TreeBatch(trees, structure, ranks, n_points, (points + 1) / 2, weights / 2)


def _new_path(n_depths: int, n_rows: int, n_origins: int, n_classes: int) -> _TreePath:
    nodes, origins, earlier = np.zeros((3, n_depths), np.int64)
    # A lane that straddles two cache lines is slower to load and store.
    room = np.ones(2 * n_depths * n_rows * _POINTS + WIDTH)
    aligned = -room.ctypes.data // room.itemsize % WIDTH
    products, sums = room[aligned : aligned - WIDTH].reshape(2, -1)
    return _TreePath(
        np.zeros(n_classes), np.zeros(n_origins, np.int64), nodes, origins, earlier,
        np.ones(n_depths), np.zeros(n_depths * _TERMS), np.ones(n_depths * n_rows), products, sums,
    )  # fmt: skip


@kernel
def _most_origins_on_a_path(
    trees: Trees, structure: TreeStructure, origins: Int32s, tests: Int64s, path: Int64s
) -> int:
    most, distinct, length = 0, 0, 0
    for tree in range(len(trees.first_node) - 1):
        root = trees.first_node[tree]
        for position in range(root, trees.first_node[tree + 1]):
            index = root + structure.order[position]
            while length > structure.depths[index]:
                length -= 1
                tests[path[length]] -= 1
                distinct -= tests[path[length]] == 0
            if is_split(trees.nodes[index]):
                path[length] = origins[split_column(trees.nodes[index])]
                distinct += tests[path[length]] == 0
                tests[path[length]] += 1
                most, length = max(most, distinct), length + 1
    return most


@kernel
def _add_trees(batch: _TreeBatch, block: _RowBlock, path: _TreePath) -> None:
    trees, structure = pointers(batch.trees), pointers(batch.structure)
    block, path = pointers(block), pointers(path)
    for tree in range(len(batch.ranks)):
        root, end = trees.first_node[tree], trees.first_node[tree + 1]
        nodes, depths = trees.nodes[root:end], advance(structure.depths, root)
        ranks, labels = batch.ranks[tree], advance(trees.entry_class, trees.first_entry[tree])
        entry_weights = advance(trees.entry_weight, trees.first_entry[tree])
        for first_point in range(0, batch.n_points, _POINTS):
            n_points = min(_POINTS, batch.n_points - first_point)
            points, weights = batch.points[first_point:], batch.point_weights[first_point:]
            for position in range(root + 1, end):
                index = structure.order[position]
                depth = depths[index]
                parent = path.nodes[depth - 1]
                path.nodes[depth] = index
                share = structure.weights[root + index] / structure.weights[root + parent]
                split, node = nodes[parent], nodes[index]
                origin = block.origins[split_column(split)]
                _weigh_edge(depth, origin, share, points, weights, n_points, path)
                _test_rows(depth, split, index > left_child(split), ranks, block, path)
                if is_split(node):
                    _go_down(depth, share, n_points, block.n_rows, path)
                    continue
                for entry in range(*entry_span(node)):
                    path.leaf_shares[labels[entry]] = entry_weights[entry] / leaf_weight(node)
                _go_up(depth, True, share, n_points, block, path)
                for entry in range(*entry_span(node)):
                    path.leaf_shares[labels[entry]] = 0.0
                next_depth = depths[structure.order[position + 1]] if position + 1 < end else 1
                for finished in range(depth - 1, next_depth - 1, -1):
                    _go_up(finished, False, share, n_points, block, path)


@inline
def _weigh_edge(
    depth: int,
    origin: int,
    share: float,
    points: Buffer,
    weights: Buffer,
    n_points: int,
    path: _TreePath,
) -> None:
    """For each case, what the edge multiplies the product by, and what it credits its column."""
    earlier = path.latest[origin]
    before, after = path.bag_passing[earlier], path.bag_passing[earlier] * share
    path.latest[origin], path.origins[depth] = depth, origin
    path.earlier[depth], path.bag_passing[depth] = earlier, after
    for start in range(0, n_points, WIDTH):
        terms = advance(path.terms, depth * _TERMS + start)
        t, weight = load(points, start), load(weights, start)
        over_old, new = 1.0 / ((1.0 - t) * before + t), (1.0 - t) * after + t
        credited = (1.0 - before) * over_old
        store(terms, _FAIL_FACTOR, (1.0 - t) * after * over_old)
        store(terms, _PASS_FACTOR, new * over_old)
        store(terms, _FAIL_CREDIT, weight * (1.0 / (t - 1.0) - credited))
        store(terms, _PASS_CREDIT, weight * ((1.0 - after) / new - credited))


@inline
def _test_rows(
    depth: int, split: Buffer, is_right: bool, ranks: Buffer, block: _RowBlock, path: _TreePath
) -> None:
    """Note which rows take this edge, and have passed its column's earlier tests."""
    column, n_rows = split_column(split), block.n_rows
    for row in range(0, n_rows, WIDTH):
        cells = load(block.numbers, column * n_rows + row)
        if block.n_levels[column]:
            cells = cells + take(ranks, load(block.levels, column * n_rows + row))
        before = load(path.row_passing, path.earlier[depth] * n_rows + row)
        right = where(goes_right(split, cells), before, 0.0)
        store(path.row_passing, depth * n_rows + row, right if is_right else before - right)


@inline
def _cases(depth: int, row: int, n_rows: int, path: _TreePath) -> tuple[Lanes, Lanes]:
    """Which rows passed the column's earlier tests, and which pass this one too."""
    before = load(path.row_passing, path.earlier[depth] * n_rows + row)
    return before > 0.0, load(path.row_passing, depth * n_rows + row) > 0.0


@inline
def _factor(terms: Buffer, point: int, passed: Lanes, passes: Lanes, share: float) -> Lanes:
    failing = where(passed, terms[_FAIL_FACTOR + point], floats(share))
    return where(passes, terms[_PASS_FACTOR + point], failing)


@inline
def _go_down(depth: int, share: float, n_points: int, n_rows: int, path: _TreePath) -> None:
    """Carry the product down one edge, and start the sum of the subtree below it."""
    terms = advance(path.terms, depth * _TERMS)
    for row in range(0, n_rows, WIDTH):
        passed, passes = _cases(depth, row, n_rows, path)
        for point in range(n_points):
            here = depth * n_rows * _POINTS + row * n_points + point * WIDTH
            product = load(path.products, here - n_rows * _POINTS)
            store(path.products, here, product * _factor(terms, point, passed, passes, share))
            store(path.sums, here, 0.0)


@inline
def _go_up(
    depth: int, is_leaf: bool, share: float, n_points: int, block: _RowBlock, path: _TreePath
) -> None:
    """Credit the edge's column, and pass the sum on. A leaf's sum is worked out on the spot."""
    origin, n_rows, terms = path.origins[depth], block.n_rows, advance(path.terms, depth * _TERMS)
    path.latest[origin] = path.earlier[depth]
    for row in range(0, n_rows, WIDTH):
        passed, passes = _cases(depth, row, n_rows, path)
        value = take(path.leaf_shares, load(block.classes, row)) if is_leaf else floats(0)
        credit = floats(0)
        for point in range(n_points):
            above = (depth - 1) * n_rows * _POINTS + row * n_points + point * WIDTH
            if is_leaf:
                factor = _factor(terms, point, passed, passes, share)
                below = load(path.products, above) * factor * value
            else:
                below = load(path.sums, above + n_rows * _POINTS)
            rate = where(passes, terms[_PASS_CREDIT + point], floats(terms[_FAIL_CREDIT + point]))
            credit = credit + below * rate
            store(path.sums, above, load(path.sums, above) + below)
        cell = origin * n_rows + row
        store(block.values, cell, load(block.values, cell) + where(passed, credit, 0.0))
