"""Exact path-dependent TreeSHAP, by Gauss-Legendre quadrature.

On the path to a leaf, let z be the share of the bag that passes all of one column's tests, and s be
1 if the row passes them too, else 0. With f(t) = (1 - t) z + t s for each column on the path, the
leaf adds to a column's Shapley value

    the leaf's value * the integral over [0, 1] of (s - z) / f(t) * (the product of every f(t)).

The integrand is a polynomial of degree below the number of those columns, so half as many points
give it exactly. Every f lies in [0, 1], which is why depth costs no accuracy.

One walk serves all leaves. The product is carried down, the sum of value * product is carried up,
and each edge credits its column with that sum times the change in (s - z) / f along the edge. An
edge looks one of only three ways to a row, so its divisions are shared by a block of rows. A lane
holds one point, and more than eight points take more walks.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_legendre

from ginigrove.forest.explaining.routes import (
    Cells,
    Outline,
    consecutive_trees,
    goes_right,
    outline,
    rank_table,
    read_cells,
)
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import Trees
from ginigrove.runtime.compile import inline, kernel
from ginigrove.runtime.lanes import WIDTH, Lanes, lane_sum, load, store
from ginigrove.runtime.pointers import Buffer, pointers
from ginigrove.runtime.threads import blocks, map_in_threads

_BLOCK_ROWS = 32
_MAX_PATH_CELLS = 1 << 16  # levels * rows, so that a very deep tree takes fewer rows at once
_NODES_AT_ONCE = 1 << 19  # keeps each call short, and what is prepared for it small

# How an edge looks to a row: it failed an earlier test of this column, fails this one, or passes.
_FAILED, _FAILS, _PASSES, _CASES = 0, 1, 2, 3


class _Grove(NamedTuple):
    """Some consecutive trees, ready to be walked."""

    trees: Trees
    outline: Outline
    ranks: Buffer
    points: Buffer
    point_weights: Buffer


class _Walk(NamedTuple):
    """A block of rows, and the path from the root. A level describes the edge that leads to it."""

    n_rows: int
    n_origins: int
    classes: Buffer  # by row: the class to explain
    values: Buffer  # rows by origins
    leaf_shares: Buffer  # by class; 0 between leaves
    latest: Buffer  # by origin: the deepest level that tests it, or 0
    places: Buffer  # by level, as are the next three
    origins: Buffer
    earlier: Buffer  # the previous level with the same origin, or 0
    passing: Buffer  # z
    cases: Buffer  # levels by rows
    products: Buffer  # levels by rows by lanes
    sums: Buffer  # likewise
    credits: Buffer  # levels by cases by lanes
    factors: Buffer  # cases by lanes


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
    values = np.zeros((matrix.n_rows, int(origins.max()) + 1))

    def explain_block(grove: _Grove, levels: int, rows: slice) -> None:
        walk = _new_walk(classes[rows], values[rows], levels, n_classes)
        _add_trees(grove, read_cells(matrix, rows, origins), walk)

    step = max(_NODES_AT_ONCE // int(np.diff(trees.first_node).max()), 1)
    for some in blocks(trees.n_trees, step):
        grove = _prepare(trees, some, values.shape[1])
        levels = int(grove.outline.depths.max()) + 1
        size = max(min(_BLOCK_ROWS, _MAX_PATH_CELLS // levels, -(-matrix.n_rows // threads)), 1)
        work = partial(explain_block, grove, levels)
        map_in_threads(work, list(blocks(matrix.n_rows, size)), threads)
    values /= trees.n_trees
    return values


def base_values(trees: Trees, n_classes: int) -> NDArray[np.float64]:
    """Each class's share of a bag, averaged over the trees: the score when nothing is known."""
    shares = np.zeros(n_classes)
    for tree in map(trees.tree, range(trees.n_trees)):
        weights = np.bincount(tree.entry_class, tree.entry_weight, n_classes)
        shares += weights / weights.sum()
    return shares / trees.n_trees


def _prepare(trees: Trees, some: slice, n_origins: int) -> _Grove:
    part = consecutive_trees(trees, some)
    shape = outline(part.nodes, part.first_node)
    most_on_a_path = max(min(int(shape.depths.max()), n_origins), 1)
    points, weights = roots_legendre(-(-most_on_a_path // (2 * WIDTH)) * WIDTH)
    return _Grove(part, shape, rank_table(part.level_ranks), (points + 1) / 2, weights / 2)


def _new_walk(classes: Buffer, values: Buffer, levels: int, n_classes: int) -> _Walk:
    n_rows, n_origins = values.shape
    places, origins, earlier = np.zeros((3, levels), np.int64)
    products, sums = np.ones((2, levels * n_rows * WIDTH))
    return _Walk(
        n_rows, n_origins, classes, values.reshape(-1), np.zeros(n_classes),
        np.zeros(n_origins, np.int64), places, origins, earlier, np.ones(levels),
        np.full(levels * n_rows, _PASSES, np.uint8), products, sums,
        np.zeros(levels * _CASES * WIDTH), np.empty(_CASES * WIDTH),
    )  # fmt: skip


@kernel
def _add_trees(grove: _Grove, cells: Cells, walk: _Walk) -> None:
    trees, shape = pointers(grove.trees), pointers(grove.outline)
    cells, walk = pointers(cells), pointers(walk)
    for tree in range(len(grove.ranks)):
        root, end = trees.first_node[tree], trees.first_node[tree + 1]
        nodes, ranks = trees.nodes[root:end], grove.ranks[tree]
        for first_point in range(0, len(grove.points), WIDTH):
            points = load(grove.points, first_point)
            point_weights = load(grove.point_weights, first_point)
            for turn in range(root + 1, end):
                place = shape.order[turn]
                level = shape.depths[root + place]
                parent = walk.places[level - 1]
                walk.places[level] = place
                share = shape.weights[root + place] / shape.weights[root + parent]
                split, leaf = nodes[parent], nodes[place]
                _weigh_edge(
                    level, cells.origins[split.slot >> 1], share, points, point_weights, walk
                )
                _go_down(level, split, place - split.child, cells, ranks, walk)
                if leaf.child < 0:
                    _read_leaf(level, leaf, trees.first_entry[tree], trees, walk)
                    next_level = shape.depths[root + shape.order[turn + 1]] if turn + 1 < end else 1
                    for finished in range(level, next_level - 1, -1):
                        _go_up(finished, walk)


@inline
def _weigh_edge(
    level: int, origin: int, share: float, points: Lanes, point_weights: Lanes, walk: _Walk
) -> None:
    """For each case, what the edge multiplies the product by, and what it credits its column."""
    earlier = walk.latest[origin]
    before, after = walk.passing[earlier], walk.passing[earlier] * share
    walk.latest[origin], walk.origins[level] = level, origin
    walk.earlier[level], walk.passing[level] = earlier, after
    rest = 1.0 - points
    over_old, new = 1.0 / (rest * before + points), rest * after + points
    store(walk.factors, _FAILED * WIDTH, share)
    store(walk.factors, _FAILS * WIDTH, rest * after * over_old)
    store(walk.factors, _PASSES * WIDTH, new * over_old)
    credited, first = (1.0 - before) * over_old, level * _CASES * WIDTH
    store(walk.credits, first + _FAILS * WIDTH, point_weights * (-1.0 / rest - credited))
    store(walk.credits, first + _PASSES * WIDTH, point_weights * ((1.0 - after) / new - credited))


@inline
def _go_down(
    level: int, split: Buffer, side: int, cells: Cells, ranks: Buffer, walk: _Walk
) -> None:
    here, earlier = level * walk.n_rows, walk.earlier[level] * walk.n_rows
    for row in range(walk.n_rows):
        passes = goes_right(split, cells, ranks, row) == side
        case = (walk.cases[earlier + row] == _PASSES) * (_FAILS + passes)
        walk.cases[here + row] = case
        product = load(walk.products, (here - walk.n_rows + row) * WIDTH)
        store(walk.products, (here + row) * WIDTH, product * load(walk.factors, case * WIDTH))
        store(walk.sums, (here + row) * WIDTH, 0.0)


@inline
def _read_leaf(level: int, leaf: Buffer, first_entry: int, trees: Trees, walk: _Walk) -> None:
    start, end = first_entry + leaf.slot, first_entry + leaf.slot - leaf.child
    for entry in range(start, end):
        walk.leaf_shares[trees.entry_class[entry]] = trees.entry_weight[entry] / leaf.value
    for row in range(walk.n_rows):
        cell = (level * walk.n_rows + row) * WIDTH
        store(walk.sums, cell, load(walk.products, cell) * walk.leaf_shares[walk.classes[row]])
    for entry in range(start, end):
        walk.leaf_shares[trees.entry_class[entry]] = 0.0


@inline
def _go_up(level: int, walk: _Walk) -> None:
    origin, here = walk.origins[level], level * walk.n_rows
    walk.latest[origin] = walk.earlier[level]
    for row in range(walk.n_rows):
        below, above = load(walk.sums, (here + row) * WIDTH), (here - walk.n_rows + row) * WIDTH
        credit = load(walk.credits, (level * _CASES + walk.cases[here + row]) * WIDTH)
        walk.values[row * walk.n_origins + origin] += lane_sum(below * credit)
        store(walk.sums, above, load(walk.sums, above) + below)
