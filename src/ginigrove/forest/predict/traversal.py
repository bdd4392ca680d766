"""Sending rows down trees, to leaves and probabilities.

A walk is one row's way down one tree. A batch of walks takes its steps together and without
branching, so that the processor overlaps them. A batch is many rows in one tree, or a few rows in
many trees. Each row adds up its trees in order, so its probability has the same bits alone, among
other rows and on any number of threads.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import split_threshold
from ginigrove.forest.predict.layout import LOWEST_KEY, CompactTrees, cell_keys, compact_trees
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
from ginigrove.runtime.jit.pointers import (
    Buffer,
    Float64s2D,
    Int32s,
    Int32s2D,
    UInt8s2D,
    advance,
    pointers,
)
from ginigrove.runtime.threads import blocks, map_in_threads

_MAX_BLOCK_ROWS = 1 << 14  # Many rows repay loading a tree into the cache.
_MAX_BLOCK_CELLS = 1 << 19
_MIN_THREAD_WALKS = 1 << 14
_BATCH = 256
_ROOM = _BATCH + 2 * WIDTH
_STEPS = 3  # So many steps lie between two checks for walks that have reached a leaf.
_NO_BAGS = np.empty((0, 0), np.uint8)
_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int32)


class _Walks(NamedTuple):
    """A batch of walks. The first four arrays list those that are under way."""

    nodes: Buffer  # Each walk's node, counted from the root of the batch's first tree.
    rows: Buffer  # Where each walk's row begins in `keys`.
    tables: Buffer  # Where each walk's tree begins in `level_keys`, from the batch's first tree.
    numbers: Buffer
    leaves: Buffer  # The leaf for each walk's number, or -1 if the row is in the tree's bag.
    ties: Buffer  # There is one for each lane.
    # These hold, for the current step, the halves of each walk's node and its cell's place in
    # `keys`.
    links: Buffer
    cuts: Buffer
    cells: Buffer


class _RowKeys(NamedTuple):
    """A block of rows, as numbers and as keys."""

    cells: Buffer
    keys: Buffer
    stride: int  # The distance between the keys of two rows.
    key_mask: int  # It masks a link, and drops the side of missing values if no cell needs that.
    table_size: int  # The size of one tree's part of `level_keys`.
    compact: CompactTrees


_SCRATCH = len(_Walks._fields) * _ROOM


class TreePredictor:
    """Sends rows down a forest. The compact trees are built on first use, and are not pickled."""

    def __init__(self, trees: Trees, n_classes: int) -> None:
        self.trees, self._n_classes = trees, n_classes
        self._compact: CompactTrees | None = None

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
        self._predict(matrix, threads, in_bag, sums, _NO_LEAVES)
        return sums

    def leaves(self, matrix: Matrix, threads: int) -> NDArray[np.int32]:
        """Return the node that each row ends in, as trees by rows."""
        leaves = np.empty((self.trees.n_trees, matrix.n_rows), np.int32)
        self._predict(matrix, threads, _NO_BAGS, _NO_SUMS, leaves)
        return leaves

    def _predict(
        self, matrix: Matrix, threads: int, in_bag: Buffer, sums: Buffer, leaves: Buffer
    ) -> None:
        if self._compact is None:
            self._compact = compact_trees(self.trees, matrix.levels, self._n_classes, threads)
        compact = self._compact
        if matrix.is_sparse:
            matrix = Matrix(matrix.cells[:, compact.columns], matrix.levels[compact.columns])
            compact = compact._replace(columns=np.arange(len(compact.columns)))

        def predict_block(rows: slice) -> None:
            cells = matrix.take_rows(rows)
            scratch = np.empty(_SCRATCH + (len(cells) << compact.column_bits + 1), np.int32)
            _predict_rows(compact, cells, rows.start, in_bag, scratch, sums, leaves)

        if matrix.n_rows <= WIDTH:
            return predict_block(slice(0, WIDTH))
        map_in_threads(predict_block, self._row_blocks(matrix, threads), threads)

    def _row_blocks(self, matrix: Matrix, threads: int) -> list[slice]:
        """Divide the rows evenly among the threads, in blocks that begin on a byte of `in_bag`."""
        threads = min(threads, 1 + matrix.n_rows * self.trees.n_trees // _MIN_THREAD_WALKS)
        most = min(_MAX_BLOCK_ROWS, 1 + _MAX_BLOCK_CELLS // (1 + matrix.n_columns))
        n_blocks = -(-matrix.n_rows // (most * threads)) * threads
        return list(blocks(matrix.n_rows, -(-matrix.n_rows // (8 * n_blocks)) * 8))


@kernel
def _predict_rows(
    compact: CompactTrees,
    cells: Float64s2D,
    start: int,
    in_bag: UInt8s2D,
    scratch: Int32s,
    sums: Float64s2D,
    leaves: Int32s2D,
) -> None:
    """`cells` are the rows from `start` on. Fill their part of `sums`, or else of `leaves`."""
    n_rows, n_trees = len(cells), len(compact.first_node) - 1
    block = pointers(_fill_keys(compact, cells, scratch[_SCRATCH:], compact.level_keys))
    walks = pointers(
        _Walks(
            scratch, scratch[_ROOM:], scratch[2 * _ROOM :], scratch[3 * _ROOM :],
            scratch[4 * _ROOM :], scratch[5 * _ROOM :], scratch[6 * _ROOM :],
            scratch[7 * _ROOM :], scratch[8 * _ROOM :],
        )
    )  # fmt: skip
    together = max(1, _BATCH // n_rows) if compact.first_node[-1] < 2**30 else 1
    for first_tree in range(0, n_trees, together):
        trees = first_tree, min(first_tree + together, n_trees)
        for first_row in range(0, n_rows, _BATCH):
            rows = first_row, min(first_row + _BATCH, n_rows)
            count = _start_walks(trees, rows, start, in_bag, block, walks)
            _descend(
                count, first_tree, block, walks, block.compact.level_keys, block.compact.distances
            )
            _collect(trees, (start + rows[0], start + rows[1]), block.compact, walks, sums, leaves)
    for row in range(start, min(start + n_rows, len(sums))):
        voters = n_trees
        for tree in range(len(in_bag)):
            voters -= in_bag[tree, row >> 3] >> (row & 7) & 1
        for label in range(sums.shape[1]):
            sums[row, label] /= voters


@routine
def _fill_keys(
    compact: CompactTrees, cells: Buffer, keys: Buffer, level_keys: Buffer | None
) -> _RowKeys:
    n_columns, copy = len(compact.columns), 1 << compact.column_bits
    table_size = 0 if level_keys is None else len(level_keys) // (len(compact.first_node) - 1)
    needs_copy = table_size > 0
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            needs_copy |= np.isnan(cells[row, column])
    stride = n_columns + (copy if needs_copy else 1)
    for row in range(len(cells)):
        own = keys[row * stride :]
        for column in range(n_columns):
            cell = cells[row, unsigned(compact.columns[column])]
            own[column], if_right = cell_keys(cell, compact.first_level[column])
            if needs_copy:
                own[copy + column] = if_right
        own[n_columns] = LOWEST_KEY
    return _RowKeys(cells, keys, stride, (copy << needs_copy) - 1, table_size, compact)


@inline
def _start_walks(
    trees: tuple[int, int],
    rows: tuple[int, int],
    start: int,
    in_bag: Buffer,
    block: _RowKeys,
    walks: _Walks,
) -> int:
    """Put a walk at the root for each of these trees and rows, and return their number."""
    count, first_node = 0, block.compact.first_node
    for tree in range(trees[0], trees[1]):
        for first in range(rows[0], rows[1], WIDTH):
            skipped = signed(in_bag[tree, (start + first) >> 3]) if len(in_bag) else 0
            own = lane_numbers() + first
            taken = bits(own < rows[1]) & ~skipped
            first_walk = (tree - trees[0]) * (rows[1] - rows[0]) + first - rows[0]
            store(walks.leaves, first_walk, -1)
            store(walks.nodes, count, first_node[tree] - first_node[trees[0]])
            store(walks.tables, count, (tree - trees[0]) * block.table_size)
            append_chosen(walks.rows, count, own * block.stride, taken)
            count = append_chosen(walks.numbers, count, lane_numbers() + first_walk, taken)
    return count


@inline
def _descend(
    count: int,
    first_tree: int,
    block: _RowKeys,
    walks: _Walks,
    level_keys: Buffer | None,
    distances: Buffer | None,
) -> None:
    """Take every walk down to its leaf.

    A step takes two passes, since a gather is quicker from a list in memory than from lanes.
    """
    root, steps = block.compact.first_node[first_tree], 0
    words = advance(block.compact.words, root)
    while count:
        # Spare lanes repeat the first walk, which is harmless.
        store(walks.nodes, count, walks.nodes[0])
        store(walks.rows, count, walks.rows[0])
        store(walks.tables, count, walks.tables[0])
        for first in range(0, count, WIDTH):
            word = take_listed(words, walks.nodes, first)
            store(walks.links, first, int32s(word))
            store(walks.cuts, first, int32s(word >> 32))
            store(walks.cells, first, load(walks.rows, first) + (int32s(word) & block.key_mask))
        for first in range(0, count, WIDTH):
            links, cuts = load(walks.links, first), load(walks.cuts, first)
            keys = take_listed(block.keys, walks.cells, first)
            if level_keys is not None:
                table = advance(level_keys, first_tree * block.table_size)
                of_levels = take(table, load(walks.tables, first) + maximum(keys, 0))
                keys = of_levels + minimum(keys, 0)
            moves = links >> block.compact.column_bits + 1
            if distances is not None:
                moves = take_listed(advance(distances, root), walks.nodes, first)
            is_right = keys > cuts
            if bits(keys == cuts):
                is_right = _compare_ties(keys, cuts, links, first, root, block, walks)
            store(walks.nodes, first, load(walks.nodes, first) + moves + int32s(is_right))
        steps += 1
        if steps > _STEPS and steps % _STEPS == 0:
            count = _drop_finished(count, block, walks, level_keys)


@inline
def _compare_ties(
    keys: Lanes, cuts: Lanes, links: Lanes, first: int, root: int, block: _RowKeys, walks: _Walks
) -> Lanes:
    """Which walks go right, going by the numbers themselves where the keys are equal."""
    compact = block.compact
    store(walks.ties, 0, where(keys == cuts, links & (1 << compact.column_bits) - 1, -1))
    for lane in range(WIDTH):
        if walks.ties[lane] >= 0:
            row = walks.rows[first + lane] // block.stride
            node = compact.nodes[root + walks.nodes[first + lane]]
            # A missing cell never ties. Testing for one, as `goes_right` does, slows all steps 7%.
            cell = block.cells[row, compact.columns[walks.ties[lane]]]
            walks.ties[lane] = cell > split_threshold(node)
    return (keys > cuts) | (load(walks.ties, 0) > 0)


@inline
def _drop_finished(count: int, block: _RowKeys, walks: _Walks, level_keys: Buffer | None) -> int:
    """Note the leaves that walks stood at, drop those walks, and return how many go on."""
    kept, ended = 0, 0
    for first in range(0, count, WIDTH):
        inside = bits(lane_numbers() < count - first)
        going = bits(load(walks.links, first) > block.key_mask) & inside
        nodes, numbers = load(walks.nodes, first), load(walks.numbers, first)
        append_chosen(walks.cuts, ended, nodes, inside ^ going)
        ended = append_chosen(walks.cells, ended, numbers, inside ^ going)
        append_chosen(walks.rows, kept, load(walks.rows, first), going)
        if level_keys is not None:
            append_chosen(walks.tables, kept, load(walks.tables, first), going)
        append_chosen(walks.numbers, kept, numbers, going)
        kept = append_chosen(walks.nodes, kept, nodes, going)
    for item in range(ended):
        walks.leaves[unsigned(walks.cells[item])] = walks.cuts[item]
    return kept


@inline
def _collect(
    trees: tuple[int, int],
    rows: tuple[int, int],
    compact: CompactTrees,
    walks: _Walks,
    sums: Buffer,
    leaves: Buffer,
) -> None:
    """Write each walk's leaf to `leaves`, or else add its votes to `sums`."""
    n_rows, root = rows[1] - rows[0], compact.first_node[trees[0]]
    for tree in range(trees[0], trees[1]):
        ends = advance(walks.leaves, (tree - trees[0]) * n_rows)
        if len(leaves):
            for item in range(n_rows):
                leaves[tree, rows[0] + item] = root + ends[item] - compact.first_node[tree]
            continue
        n_classes, words = sums.shape[1], advance(compact.words, root)
        for item in range(n_rows):
            if ends[item] < 0:
                continue
            own, vote, label = pointers(sums[unsigned(rows[0] + item)]), words[ends[item]] >> 32, 0
            if n_classes == 2:
                own[0] += compact.vote_share[vote]
                own[1] += compact.vote_share[vote + 1]
                continue
            while label >= 0:
                label = compact.vote_class[vote]
                own[label ^ label >> 31] += compact.vote_share[vote]
                vote += 1
