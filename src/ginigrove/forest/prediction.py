"""Trees to probabilities.

A block of rows descends each tree together, one level at a time, so that the processor overlaps
their cache misses. Each row adds up its trees in order, so its probability has the same bits alone,
in any batch and on any number of threads.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import Trees
from ginigrove.runtime.compile import inline, kernel, signed, unsigned
from ginigrove.runtime.lanes import WIDTH, append_chosen, bits, lane_numbers, load
from ginigrove.runtime.pointers import Buffer, advance, pointers
from ginigrove.runtime.threads import blocks, map_in_threads

_MAX_BLOCK_ROWS = 8192  # many rows repay loading a tree into the cache
_MAX_BLOCK_CELLS = 1 << 18
_FLOCK = 256  # rows that descend together
_STEPS = 3  # between two sweeps for rows that have reached a leaf
_NO_BAGS = np.empty((0, 0), np.uint8)


class _Block(NamedTuple):
    size: int
    n_columns: int
    n_cells: int  # 0 for sparse rows, whose slots come filled
    cells: Buffer
    # Each cell twice, with missing as -inf and as +inf. A node reads the copy that sends missing
    # values its way, so a step down needs no test for NaN.
    slots: Buffer
    category_columns: Buffer
    first_level: Buffer  # of each category column, in a tree's `level_ranks`
    n_categories: int
    leaves: Buffer  # by row: the leaf reached in the current tree
    rows: Buffer  # of the flock, still descending
    places: Buffer  # the node that each has reached
    children: Buffer


def _new_block(matrix: Matrix, rows: slice) -> _Block:
    size = rows.stop - rows.start
    if matrix.is_sparse:
        cells, slots = np.empty(0), _sparse_slots(matrix, rows)
    else:
        cells = matrix.take_rows(rows).ravel()
        slots = np.empty(2 * len(cells))
    categories = np.flatnonzero(matrix.levels)
    first_level = np.cumsum(matrix.levels[categories]) - matrix.levels[categories]
    return _Block(
        size, matrix.n_columns, len(cells), cells, slots, categories, first_level, len(categories),
        np.empty(size, np.int32), *np.zeros((3, _FLOCK + WIDTH), np.int32),
    )  # fmt: skip


def _sparse_slots(matrix: Matrix, rows: slice) -> Buffer:
    starts = matrix.cells.indptr[rows.start : rows.stop + 1]
    stored, own_rows = slice(starts[0], starts[-1]), np.arange(len(starts) - 1)
    slots = np.zeros((len(own_rows), matrix.n_columns, 2))
    cells = np.repeat(own_rows, np.diff(starts)), matrix.cells.indices[stored]
    slots[cells] = matrix.cells.data[stored, None]
    return slots.ravel()


def _row_blocks(matrix: Matrix, threads: int) -> list[slice]:
    """Blocks begin at a multiple of eight rows, which is a whole byte of `in_bag`."""
    size = min(_MAX_BLOCK_ROWS, _MAX_BLOCK_CELLS // matrix.n_columns)
    size = min(size, max(_FLOCK, -(-matrix.n_rows // threads)))
    return list(blocks(matrix.n_rows, (size + 8) & -8))


def predict_probabilities(
    trees: Trees, matrix: Matrix, n_classes: int, threads: int, in_bag: Buffer = _NO_BAGS
) -> NDArray[np.float64]:
    """The mean class shares of each row's leaves.

    `in_bag` is trees by rows, in packed bits, lowest first. With it, a tree skips the rows it was
    grown on, and a row that every tree skips gets NaN.
    """
    sums = np.zeros((matrix.n_rows, n_classes))

    def predict_block(rows: slice) -> None:
        _average_trees(trees, _new_block(matrix, rows), in_bag, rows.start // 8, sums[rows])

    map_in_threads(predict_block, _row_blocks(matrix, threads), threads)
    return sums


def find_leaves(trees: Trees, matrix: Matrix, threads: int) -> NDArray[np.int32]:
    """Trees by rows: the node that each row ends in."""
    leaves = np.empty((trees.n_trees, matrix.n_rows), np.int32)

    def descend_block(rows: slice) -> None:
        _note_leaves(trees, _new_block(matrix, rows), _NO_BAGS, rows.start, leaves)

    map_in_threads(descend_block, _row_blocks(matrix, threads), threads)
    return leaves


@kernel
def _average_trees(trees: Trees, block: _Block, in_bag: Buffer, byte: int, sums: Buffer) -> None:
    n_trees, (size, n_classes) = len(trees.level_ranks), sums.shape
    trees, block = pointers(trees), pointers(block)
    _fill_slots(block)
    for tree in range(n_trees):
        nodes, first_entry = trees.nodes[trees.first_node[tree] :], trees.first_entry[tree]
        _descend(nodes, trees.level_ranks[tree], block, in_bag, tree, byte)
        for row in range(size):
            if block.leaves[row] >= 0:
                leaf = nodes[unsigned(block.leaves[row])]
                entry = first_entry + leaf.slot
                # Never empty; and written so, the usual single entry costs no loop set-up.
                while True:
                    label = unsigned(trees.entry_class[entry])
                    sums[row, label] += trees.entry_weight[entry] / leaf.value
                    entry += 1
                    if entry == first_entry + leaf.slot - leaf.child:
                        break
    for row in range(size):
        voters = n_trees
        for tree in range(len(in_bag)):
            voters -= in_bag[tree, byte + row // 8] >> row % 8 & 1
        for label in range(n_classes):
            sums[row, label] /= voters


@kernel
def _note_leaves(trees: Trees, block: _Block, in_bag: Buffer, start: int, leaves: Buffer) -> None:
    trees, block = pointers(trees), pointers(block)
    _fill_slots(block)
    for tree in range(len(leaves)):
        nodes = trees.nodes[trees.first_node[tree] :]
        _descend(nodes, trees.level_ranks[tree], block, in_bag, tree, 0)
        for row in range(block.size):
            leaves[tree, start + row] = block.leaves[row]


@inline
def _set_slots(block: _Block, cell: int, value: float, is_missing: bool) -> None:
    block.slots[2 * cell] = -np.inf if is_missing else value
    block.slots[2 * cell + 1] = np.inf if is_missing else value


@inline
def _fill_slots(block: _Block) -> None:
    for cell in range(block.n_cells):
        _set_slots(block, cell, block.cells[cell], np.isnan(block.cells[cell]))


@inline
def _rank_levels(block: _Block, row: int, level_ranks: Buffer) -> None:
    for category in range(block.n_categories):
        cell = row * block.n_columns + block.category_columns[category]
        level = block.cells[cell]
        is_missing = np.isnan(level)
        rank = level_ranks[np.uint64(block.first_level[category] + int(0 if is_missing else level))]
        _set_slots(block, cell, rank, is_missing | (rank == 0))


@inline
def _descend(
    nodes: Buffer, level_ranks: Buffer, block: _Block, in_bag: Buffer, tree: int, byte: int
) -> None:
    """Fill `block.leaves`, with -1 for the rows that this tree skips."""
    for first in range(0, block.size, _FLOCK):
        end, count = min(first + _FLOCK, block.size), 0
        for start in range(first, end, WIDTH):
            rows = lane_numbers() + start
            skipped = signed(in_bag[tree, byte + start // 8]) if len(in_bag) else 0
            count = append_chosen(block.rows, count, rows, bits(rows < end) & ~skipped)
        for row in range(first, end):
            block.leaves[row] = -1
        for item in range(count):
            block.places[item] = 0
            _rank_levels(block, block.rows[item], level_ranks)
        while count:
            for _ in range(_STEPS):
                _step_down(nodes, block, count)
            count = _drop_arrivals(block, count)


@inline
def _step_down(nodes: Buffer, block: _Block, count: int) -> None:
    """Without a branch: a row in a leaf reads slot 0 and stays where it is."""
    for item in range(count):
        place = block.places[item]
        node = nodes[unsigned(place)]
        in_leaf = node.child >> 31
        slots = advance(block.slots, 2 * block.n_columns * block.rows[item])
        child = node.child + (slots[node.slot & ~in_leaf] > node.value)
        block.places[item] = place & in_leaf | child & ~in_leaf
        block.children[item] = node.child


@inline
def _drop_arrivals(block: _Block, count: int) -> int:
    for item in range(count):
        block.leaves[block.rows[item]] = block.places[item]
    kept = 0
    for start in range(0, count, WIDTH):
        descending = bits((load(block.children, start) > 0) & (lane_numbers() < count - start))
        append_chosen(block.rows, kept, load(block.rows, start), descending)
        kept = append_chosen(block.places, kept, load(block.places, start), descending)
    return kept
