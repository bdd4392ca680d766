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
from numpy.typing import NDArray
from scipy.special import roots_legendre

from ginigrove.forest.explain.cells import (
    Outline,
    consecutive_trees,
    outline,
    rank_table,
    read_cells,
)
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel
from ginigrove.runtime.jit.lanes import WIDTH, Lanes, floats, load, store, take, where
from ginigrove.runtime.jit.pointers import Buffer, advance, pointers
from ginigrove.runtime.threads import blocks, map_in_threads

_BLOCK_ROWS = 64
_MAX_PATH_CELLS = 1 << 14  # levels * rows, so that a very deep tree takes fewer rows at once
_NODES_AT_ONCE = 1 << 19  # keeps each call short, and what is prepared for it small
_POINTS = 16  # to a walk; a path of more than twice as many columns takes several

# A row fails an edge's test, passes it, or has failed an earlier test of the same column. These
# are the places of an edge's terms for each; the last case has a factor of `share` and no credit.
_FAIL_FACTOR, _PASS_FACTOR, _FAIL_CREDIT, _PASS_CREDIT, _TERMS = range(0, 5 * _POINTS, _POINTS)


class _Grove(NamedTuple):
    """Some consecutive trees, ready to be walked."""

    trees: Trees
    outline: Outline
    ranks: Buffer
    n_points: int
    points: Buffer  # with spare ones to fill the lanes
    point_weights: Buffer


class _Block(NamedTuple):
    n_rows: int  # whole lanes
    numbers: Buffer  # as in `Cells`, but columns by rows
    levels: Buffer
    origins: Buffer
    n_levels: Buffer  # by column
    classes: Buffer  # by row: the class to explain
    values: Buffer  # origins by rows


class _Path(NamedTuple):
    """The way from the root to a node. A level describes the edge that leads to it."""

    leaf_shares: Buffer  # by class; 0 between leaves
    latest: Buffer  # by origin: the deepest level that tests it, or 0
    places: Buffer  # by level, as are the next three
    origins: Buffer
    earlier: Buffer  # the previous level with the same origin, or 0
    bag_passing: Buffer  # z
    terms: Buffer  # levels by terms by points
    row_passing: Buffer  # s: levels by rows
    products: Buffer  # levels by rows by points, where each item is a lane of rows
    sums: Buffer  # likewise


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

    def explain_block(grove: _Grove, levels: int, rows: slice) -> None:
        size = rows.stop - rows.start
        padded = rows.start + np.minimum(np.arange(-(-size // WIDTH) * WIDTH), size - 1)
        cells, found = read_cells(matrix, padded, origins), np.zeros((n_origins, len(padded)))
        block = _Block(
            len(padded), cells.numbers.reshape(len(padded), -1).T.ravel(),
            cells.levels.reshape(len(padded), -1).T.ravel(), origins, matrix.levels,
            classes[padded], found.ravel(),
        )  # fmt: skip
        _add_trees(grove, block, _new_path(levels, len(padded), n_origins, n_classes))
        values[rows] += found.T[:size]

    step = max(_NODES_AT_ONCE // int(np.diff(trees.first_node).max()), 1)
    for some in blocks(trees.n_trees, step):
        grove = _prepare(consecutive_trees(trees, some), origins)
        levels = int(grove.outline.depths.max()) + 1
        size = min(_BLOCK_ROWS, _MAX_PATH_CELLS // levels, matrix.n_rows // threads)
        row_blocks = list(blocks(matrix.n_rows, max(size // WIDTH, 1) * WIDTH))
        map_in_threads(partial(explain_block, grove, levels), row_blocks, threads)
    values /= trees.n_trees
    return values


def base_values(trees: Trees, n_classes: int) -> NDArray[np.float64]:
    """Each class's share of a bag, averaged over the trees: the score when nothing is known."""
    shares = np.zeros(n_classes)
    for tree in map(trees.tree, range(trees.n_trees)):
        weights = np.bincount(tree.entry_class, tree.entry_weight, n_classes)
        shares += weights / weights.sum()
    return shares / trees.n_trees


def _prepare(trees: Trees, origins: NDArray[np.int32]) -> _Grove:
    shape = outline(trees.nodes, trees.first_node)
    tests, path = np.zeros(origins.max() + 1, np.int64), np.empty(shape.depths.max() + 1, np.int64)
    n_points = max((_most_origins_on_a_path(trees, shape, origins, tests, path) + 1) // 2, 1)
    points, weights = (np.append(part, np.zeros(_POINTS)) for part in roots_legendre(n_points))
    ranks = rank_table(trees.level_ranks)
    return _Grove(trees, shape, ranks, n_points, (points + 1) / 2, weights / 2)


def _new_path(levels: int, n_rows: int, n_origins: int, n_classes: int) -> _Path:
    places, origins, earlier = np.zeros((3, levels), np.int64)
    # A lane that straddles two cache lines is slower to load and store.
    room = np.ones(2 * levels * n_rows * _POINTS + WIDTH)
    aligned = -room.ctypes.data // room.itemsize % WIDTH
    products, sums = room[aligned : aligned - WIDTH].reshape(2, -1)
    return _Path(
        np.zeros(n_classes), np.zeros(n_origins, np.int64), places, origins, earlier,
        np.ones(levels), np.zeros(levels * _TERMS), np.ones(levels * n_rows), products, sums,
    )  # fmt: skip


@kernel
def _most_origins_on_a_path(
    trees: Trees, shape: Outline, origins: Buffer, tests: Buffer, path: Buffer
) -> int:
    most, distinct, length = 0, 0, 0
    for tree in range(len(trees.first_node) - 1):
        root = trees.first_node[tree]
        for turn in range(root, trees.first_node[tree + 1]):
            place = root + shape.order[turn]
            while length > shape.depths[place]:
                length -= 1
                tests[path[length]] -= 1
                distinct -= tests[path[length]] == 0
            if trees.nodes[place].child > 0:
                path[length] = origins[trees.nodes[place].slot >> 1]
                distinct += tests[path[length]] == 0
                tests[path[length]] += 1
                most, length = max(most, distinct), length + 1
    return most


@kernel
def _add_trees(grove: _Grove, block: _Block, path: _Path) -> None:
    trees, shape = pointers(grove.trees), pointers(grove.outline)
    block, path = pointers(block), pointers(path)
    for tree in range(len(grove.ranks)):
        root, end = trees.first_node[tree], trees.first_node[tree + 1]
        nodes, ranks = trees.nodes[root:end], grove.ranks[tree]
        for first_point in range(0, grove.n_points, _POINTS):
            n_points = min(_POINTS, grove.n_points - first_point)
            points, weights = grove.points[first_point:], grove.point_weights[first_point:]
            for turn in range(root + 1, end):
                place = shape.order[turn]
                level = shape.depths[root + place]
                parent = path.places[level - 1]
                path.places[level] = place
                share = shape.weights[root + place] / shape.weights[root + parent]
                split, node = nodes[parent], nodes[place]
                origin = block.origins[split.slot >> 1]
                _weigh_edge(level, origin, share, points, weights, n_points, path)
                _test_rows(level, split, place > split.child, ranks, block, path)
                if node.child > 0:
                    _go_down(level, share, n_points, block.n_rows, path)
                    continue
                first = trees.first_entry[tree] + node.slot
                for entry in range(first, first - node.child):
                    in_leaf = trees.entry_weight[entry] / node.value
                    path.leaf_shares[trees.entry_class[entry]] = in_leaf
                _go_up(level, True, share, n_points, block, path)
                for entry in range(first, first - node.child):
                    path.leaf_shares[trees.entry_class[entry]] = 0.0
                next_level = shape.depths[root + shape.order[turn + 1]] if turn + 1 < end else 1
                for finished in range(level - 1, next_level - 1, -1):
                    _go_up(finished, False, share, n_points, block, path)


@inline
def _weigh_edge(
    level: int,
    origin: int,
    share: float,
    points: Buffer,
    weights: Buffer,
    n_points: int,
    path: _Path,
) -> None:
    """For each case, what the edge multiplies the product by, and what it credits its column."""
    earlier = path.latest[origin]
    before, after = path.bag_passing[earlier], path.bag_passing[earlier] * share
    path.latest[origin], path.origins[level] = level, origin
    path.earlier[level], path.bag_passing[level] = earlier, after
    for start in range(0, n_points, WIDTH):
        terms = advance(path.terms, level * _TERMS + start)
        t, weight = load(points, start), load(weights, start)
        over_old, new = 1.0 / ((1.0 - t) * before + t), (1.0 - t) * after + t
        credited = (1.0 - before) * over_old
        store(terms, _FAIL_FACTOR, (1.0 - t) * after * over_old)
        store(terms, _PASS_FACTOR, new * over_old)
        store(terms, _FAIL_CREDIT, weight * (1.0 / (t - 1.0) - credited))
        store(terms, _PASS_CREDIT, weight * ((1.0 - after) / new - credited))


@inline
def _test_rows(
    level: int, split: Buffer, is_right: bool, ranks: Buffer, block: _Block, path: _Path
) -> None:
    column, n_rows = split.slot >> 1, block.n_rows
    for row in range(0, n_rows, WIDTH):
        cells = load(block.numbers, column * n_rows + row)
        if block.n_levels[column]:
            cells = cells + take(ranks, load(block.levels, column * n_rows + row))
        before = load(path.row_passing, path.earlier[level] * n_rows + row)
        # NaN fails either comparison.
        if split.slot & 1:
            right = where(cells <= split.value, 0.0, before)
        else:
            right = where(cells > split.value, before, 0.0)
        store(path.row_passing, level * n_rows + row, right if is_right else before - right)


@inline
def _cases(level: int, row: int, n_rows: int, path: _Path) -> tuple[Lanes, Lanes]:
    """Which rows passed the column's earlier tests, and which pass this one too."""
    before = load(path.row_passing, path.earlier[level] * n_rows + row)
    return before > 0.0, load(path.row_passing, level * n_rows + row) > 0.0


@inline
def _factor(terms: Buffer, point: int, passed: Lanes, passes: Lanes, share: float) -> Lanes:
    failing = where(passed, terms[_FAIL_FACTOR + point], floats(share))
    return where(passes, terms[_PASS_FACTOR + point], failing)


@inline
def _go_down(level: int, share: float, n_points: int, n_rows: int, path: _Path) -> None:
    terms = advance(path.terms, level * _TERMS)
    for row in range(0, n_rows, WIDTH):
        passed, passes = _cases(level, row, n_rows, path)
        for point in range(n_points):
            here = level * n_rows * _POINTS + row * n_points + point * WIDTH
            product = load(path.products, here - n_rows * _POINTS)
            store(path.products, here, product * _factor(terms, point, passed, passes, share))
            store(path.sums, here, 0.0)


@inline
def _go_up(
    level: int, is_leaf: bool, share: float, n_points: int, block: _Block, path: _Path
) -> None:
    """Credit the edge's column, and pass the sum on. A leaf's sum is worked out on the spot."""
    origin, n_rows, terms = path.origins[level], block.n_rows, advance(path.terms, level * _TERMS)
    path.latest[origin] = path.earlier[level]
    for row in range(0, n_rows, WIDTH):
        passed, passes = _cases(level, row, n_rows, path)
        value = take(path.leaf_shares, load(block.classes, row)) if is_leaf else floats(0)
        credit = floats(0)
        for point in range(n_points):
            above = (level - 1) * n_rows * _POINTS + row * n_points + point * WIDTH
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
