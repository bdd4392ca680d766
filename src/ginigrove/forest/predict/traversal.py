"""Trees to probabilities.

A flock of walks, each one row down one tree, takes its steps together and without branching, so
that the processor overlaps them. A flock is many rows in one tree, or a few rows in many trees.
Each row adds up its trees in order, so its probability has the same bits alone, in any batch and on
any number of threads.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.layout import LOWEST_KEY, Routes, cell_keys, lay_routes
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel, routine, signed, unsigned
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    Lanes,
    append_chosen,
    bits,
    int32s,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    take,
    take_listed,
    where,
)
from ginigrove.runtime.jit.pointers import Buffer, advance, pointers
from ginigrove.runtime.threads import blocks, map_in_threads

_MAX_BLOCK_ROWS = 1 << 14  # many rows repay loading a tree into the cache
_MAX_BLOCK_CELLS = 1 << 19
_MIN_THREAD_WALKS = 1 << 14
_FLOCK = 256
_ROOM = _FLOCK + 2 * WIDTH
_STEPS = 4  # between two sweeps for walks that have reached a leaf
_NO_BAGS = np.empty((0, 0), np.uint8)
_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int32)


class _Flock(NamedTuple):
    # By walk that is under way.
    places: Buffer  # from the root of the flock's first tree
    rows: Buffer  # where its row begins in `keys`
    tables: Buffer  # where its tree begins in `level_keys`, from the flock's first tree
    walks: Buffer  # its number
    # By walk's number; -1 for one that is not taken.
    leaves: Buffer
    ties: Buffer  # by lane


class _Block(NamedTuple):
    cells: Buffer
    keys: Buffer
    stride: int  # between the keys of two rows
    slot_mask: int  # of a link. It drops the direction of missing values if no cell needs that.
    table_size: int  # of one tree in `level_keys`
    routes: Routes


_SCRATCH = len(_Flock._fields) * _ROOM


class TreePredictor:
    """Sends rows down a forest. The routes are laid on first use, and are not pickled."""

    def __init__(self, trees: Trees, n_classes: int) -> None:
        self.trees, self._n_classes = trees, n_classes
        self._routes: Routes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return TreePredictor, (self.trees, self._n_classes)

    def probabilities(
        self, matrix: Matrix, threads: int, in_bag: Buffer = _NO_BAGS
    ) -> NDArray[np.float64]:
        """The mean class shares of each row's leaves.

        `in_bag` is trees by rows, in packed bits, lowest first. With it, a tree skips the rows it
        was grown on, and a row that every tree skips gets NaN.
        """
        sums = np.zeros((matrix.n_rows, self._n_classes))
        self._send(matrix, threads, in_bag, sums, _NO_LEAVES)
        return sums

    def leaves(self, matrix: Matrix, threads: int) -> NDArray[np.int32]:
        """Trees by rows: the node that each row ends in."""
        leaves = np.empty((self.trees.n_trees, matrix.n_rows), np.int32)
        self._send(matrix, threads, _NO_BAGS, _NO_SUMS, leaves)
        return leaves

    def _send(
        self, matrix: Matrix, threads: int, in_bag: Buffer, sums: Buffer, leaves: Buffer
    ) -> None:
        if self._routes is None:
            self._routes = lay_routes(self.trees, matrix.levels, self._n_classes, threads)
        routes = self._routes
        if matrix.is_sparse:
            matrix = Matrix(matrix.cells[:, routes.columns], matrix.levels[routes.columns])
            routes = routes._replace(columns=np.arange(len(routes.columns)))

        def send_block(rows: slice) -> None:
            cells = matrix.take_rows(rows)
            scratch = np.empty(_SCRATCH + (len(cells) << routes.column_bits + 1), np.int32)
            _send_rows(routes, cells, rows.start, in_bag, scratch, sums, leaves)

        if matrix.n_rows <= WIDTH:
            return send_block(slice(0, WIDTH))
        map_in_threads(send_block, self._row_blocks(matrix, threads), threads)

    def _row_blocks(self, matrix: Matrix, threads: int) -> list[slice]:
        """An equal share for each thread, in blocks that begin on a whole byte of `in_bag`."""
        threads = min(threads, 1 + matrix.n_rows * self.trees.n_trees // _MIN_THREAD_WALKS)
        most = min(_MAX_BLOCK_ROWS, 1 + _MAX_BLOCK_CELLS // (1 + matrix.n_columns))
        n_blocks = -(-matrix.n_rows // (most * threads)) * threads
        return list(blocks(matrix.n_rows, -(-matrix.n_rows // (8 * n_blocks)) * 8))


def predict_probabilities(
    trees: Trees, matrix: Matrix, n_classes: int, threads: int, in_bag: Buffer = _NO_BAGS
) -> NDArray[np.float64]:
    return TreePredictor(trees, n_classes).probabilities(matrix, threads, in_bag)


def find_leaves(trees: Trees, matrix: Matrix, threads: int) -> NDArray[np.int32]:
    return TreePredictor(trees, int(trees.entry_class.max()) + 1).leaves(matrix, threads)


@kernel
def _send_rows(
    routes: Routes, cells: Buffer, start: int, in_bag: Buffer, scratch: Buffer, sums: Buffer,
    leaves: Buffer,
) -> None:  # fmt: skip
    """`cells` are the rows from `start` on. Fill theirs of `sums`, or else of `leaves`."""
    n_rows, n_trees = len(cells), len(routes.first_node) - 1
    block = pointers(_fill_keys(routes, cells, scratch[_SCRATCH:], routes.level_keys))
    flock = pointers(
        _Flock(
            scratch, scratch[_ROOM:], scratch[2 * _ROOM :], scratch[3 * _ROOM :],
            scratch[4 * _ROOM :], scratch[5 * _ROOM :],
        )
    )  # fmt: skip
    together = max(1, _FLOCK // n_rows) if routes.first_node[-1] < 2**30 else 1
    for first_tree in range(0, n_trees, together):
        trees = first_tree, min(first_tree + together, n_trees)
        for first_row in range(0, n_rows, _FLOCK):
            rows = first_row, min(first_row + _FLOCK, n_rows)
            count = _start_walks(trees, rows, start, in_bag, block, flock)
            _descend(
                count, first_tree, block, flock, block.routes.level_keys, block.routes.distances
            )
            _collect(trees, (start + rows[0], start + rows[1]), block.routes, flock, sums, leaves)
    for row in range(start, min(start + n_rows, len(sums))):
        voters = n_trees
        for tree in range(len(in_bag)):
            voters -= in_bag[tree, row >> 3] >> (row & 7) & 1
        for label in range(sums.shape[1]):
            sums[row, label] /= voters


@routine
def _fill_keys(routes: Routes, cells: Buffer, keys: Buffer, level_keys: Buffer | None) -> _Block:
    n_columns, copy = len(routes.columns), 1 << routes.column_bits
    table_size = 0 if level_keys is None else len(level_keys) // (len(routes.first_node) - 1)
    needs_copy = table_size > 0
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            needs_copy |= np.isnan(cells[row, column])
    stride = n_columns + (copy if needs_copy else 1)
    for row in range(len(cells)):
        own = keys[row * stride :]
        for column in range(n_columns):
            cell = cells[row, unsigned(routes.columns[column])]
            own[column], if_right = cell_keys(cell, routes.first_level[column])
            if needs_copy:
                own[copy + column] = if_right
        own[n_columns] = LOWEST_KEY
    return _Block(cells, keys, stride, (copy << needs_copy) - 1, table_size, routes)


@inline
def _start_walks(
    trees: tuple[int, int], rows: tuple[int, int], start: int, in_bag: Buffer, block: _Block,
    flock: _Flock,
) -> int:  # fmt: skip
    count, first_node = 0, block.routes.first_node
    for tree in range(trees[0], trees[1]):
        for first in range(rows[0], rows[1], WIDTH):
            skipped = signed(in_bag[tree, (start + first) >> 3]) if len(in_bag) else 0
            own = lane_numbers() + first
            taken = bits(own < rows[1]) & ~skipped
            first_walk = (tree - trees[0]) * (rows[1] - rows[0]) + first - rows[0]
            store(flock.leaves, first_walk, -1)
            store(flock.places, count, first_node[tree] - first_node[trees[0]])
            store(flock.tables, count, (tree - trees[0]) * block.table_size)
            append_chosen(flock.rows, count, own * block.stride, taken)
            count = append_chosen(flock.walks, count, lane_numbers() + first_walk, taken)
    return count


@inline
def _descend(
    count: int, first_tree: int, block: _Block, flock: _Flock, level_keys: Buffer | None,
    distances: Buffer | None,
) -> None:  # fmt: skip
    root = block.routes.first_node[first_tree]
    steps = advance(block.routes.steps, root)
    while count:
        # Spare lanes repeat the first walk, which is harmless.
        store(flock.places, count, flock.places[0])
        store(flock.rows, count, flock.rows[0])
        store(flock.tables, count, flock.tables[0])
        store(flock.walks, count, _FLOCK)
        for _ in range(_STEPS):
            for first in range(0, count, WIDTH):
                words = take_listed(steps, flock.places, first)
                links, cuts = int32s(words), int32s(words >> 32)
                keys = take(block.keys, load(flock.rows, first) + (links & block.slot_mask))
                if level_keys is not None:
                    table = advance(level_keys, first_tree * block.table_size)
                    keys = take(table, load(flock.tables, first) + maximum(keys, 0)) + minimum(
                        keys, 0
                    )
                moves = links >> block.routes.column_bits + 1
                if distances is not None:
                    moves = take_listed(advance(distances, root), flock.places, first)
                is_right = keys > cuts
                if bits(keys == cuts):
                    is_right = _compare_ties(keys, cuts, links, first, root, block, flock)
                store(flock.places, first, load(flock.places, first) + moves + int32s(is_right))
        count = _drop_arrivals(count, steps, block, flock)


@inline
def _compare_ties(
    keys: Lanes, cuts: Lanes, links: Lanes, first: int, root: int, block: _Block, flock: _Flock
) -> Lanes:
    """Which walks go right, going by the numbers themselves where the keys are equal."""
    routes = block.routes
    store(flock.ties, 0, where(keys == cuts, links & (1 << routes.column_bits) - 1, -1))
    for lane in range(WIDTH):
        if flock.ties[lane] >= 0:
            row, column = flock.rows[first + lane] // block.stride, routes.columns[flock.ties[lane]]
            threshold = routes.thresholds[2 * (root + flock.places[first + lane])]
            flock.ties[lane] = block.cells[row, column] > threshold
    return (keys > cuts) | (load(flock.ties, 0) > 0)


@inline
def _drop_arrivals(count: int, steps: Buffer, block: _Block, flock: _Flock) -> int:
    kept = 0
    for first in range(0, count, WIDTH):
        is_split = int32s(take_listed(steps, flock.places, first)) > block.slot_mask
        going = bits(is_split & (lane_numbers() < count - first))
        for lane in range(WIDTH):
            flock.leaves[unsigned(flock.walks[first + lane])] = flock.places[first + lane]
        append_chosen(flock.rows, kept, load(flock.rows, first), going)
        append_chosen(flock.tables, kept, load(flock.tables, first), going)
        append_chosen(flock.walks, kept, load(flock.walks, first), going)
        kept = append_chosen(flock.places, kept, load(flock.places, first), going)
    return kept


@inline
def _collect(
    trees: tuple[int, int], rows: tuple[int, int], routes: Routes, flock: _Flock, sums: Buffer,
    leaves: Buffer,
) -> None:  # fmt: skip
    walk, root = 0, routes.first_node[trees[0]]
    for tree in range(trees[0], trees[1]):
        for row in range(rows[0], rows[1]):
            place = root + flock.leaves[walk]
            walk += 1
            if len(leaves):
                leaves[tree, row] = place - routes.first_node[tree]
            elif place >= root:
                vote, label = routes.steps[place] >> 32, 0
                while label >= 0:
                    label = routes.vote_class[vote]
                    sums[unsigned(row), unsigned(label ^ label >> 31)] += routes.vote_share[vote]
                    vote += 1
