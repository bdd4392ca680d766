"""Columns to ranks, once per fit and without loss.

A split depends only on the order of a column's values, so the search works on their ranks: 0 for a
missing value, then 1, 2, ... for the distinct values. Each column takes the narrowest of 1, 2 or 4
bytes a row, which keeps far more of a table in the cache than its values would.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.runtime.jit.compile import inline, kernel
from ginigrove.runtime.jit.pointers import (
    Buffer,
    Float64s,
    Float64s2D,
    Int32s,
    Int32s2D,
    Int64s,
    Int64s2D,
    UInt8s,
    pointers,
)
from ginigrove.runtime.threads import blocks, map_in_threads

# Every rank is read as four bytes and masked, so the last one needs room behind it.
READ_AHEAD = 4
_CELLS_PER_TASK = 1 << 16
_CACHE_LINE = 64
# A copy by rows pays only for a table that is larger than the cache, and not very wide.
_MIN_COPIED_BYTES, _MAX_ROW_BYTES = 1 << 21, 256


class RankedColumns(NamedTuple):
    ranks: UInt8s  # the columns one after another
    start: Int64s  # where each column begins in `ranks`
    width_log: Int64s  # it takes 2 ** width_log bytes a row
    top: Int64s  # its highest rank
    values: Float64s  # the distinct values of the columns, one column after another
    first_value: Int64s  # where each column begins in `values`
    # The ranks again, row by row: a small node then lies in a few cache lines for all its columns.
    by_row: UInt8s = np.zeros(0, np.uint8)
    offset: Int64s = np.zeros(0, np.int64)  # of each column within a row
    row_log: int = 0  # a row takes 2 ** row_log bytes; 0 where there is no such copy


class OrderedColumns(NamedTuple):
    """One tree's ranks for the category columns, laid out as in `RankedColumns`."""

    ranks: UInt8s
    start: Int64s  # by column; -1 for a numeric one


class SparseRanks(NamedTuple):
    """The ranks of a sparse matrix, column by column."""

    start: Int64s  # of each column's stored cells, then their number
    rows: Int32s  # ascending within a column
    ranks: Int32s
    zero_rank: Int32s  # by column


def rank_sparse_columns(matrix: Matrix, rows: Buffer) -> tuple[RankedColumns, SparseRanks]:
    stored, columns = matrix.cells[rows].tocsc(), np.arange(matrix.n_columns)
    stored.sort_indices()
    # Each column's zero is ranked along with its stored cells, after them.
    cells = np.concatenate([stored.data, np.zeros(len(columns))])
    owners = np.concatenate([np.repeat(columns, np.diff(stored.indptr)), columns])
    distinct, among_all = np.unique(cells, return_inverse=True)
    pairs, pair_of_cell = np.unique(owners * len(distinct) + among_all, return_inverse=True)
    top = np.bincount(pairs // len(distinct))
    first_value = np.cumsum(top) - top
    ranks = (pair_of_cell - first_value[owners] + 1).astype(np.int32)
    values, unused = distinct[pairs % len(distinct)], np.zeros_like(top)
    return (
        RankedColumns(np.zeros(READ_AHEAD, np.uint8), unused, unused, top, values, first_value),
        SparseRanks(
            stored.indptr.astype(np.int64),
            stored.indices.astype(np.int32),
            *np.split(ranks, [stored.nnz]),
        ),
    )


def rank_columns(matrix: Matrix, rows: NDArray[np.intp], threads: int) -> RankedColumns:
    """Rank the given rows, in the given order. A category's rank is its level number plus one."""

    def rank_block(columns: slice) -> tuple[Buffer, ...]:
        cells = matrix.take_columns(columns, rows)
        ranks = np.empty(cells.shape, np.int32)
        values = np.empty(cells.shape)
        top = np.empty(len(cells), np.int64)
        _rank_small_integers(cells, matrix.levels[columns], ranks, values, top)
        unranked = np.flatnonzero(top < 0)
        # NumPy's vectorised sort is several times faster with no NaN in it.
        sortable = np.fmin(cells[unranked], np.inf)
        _rank_by_order(sortable, np.argsort(sortable, axis=1), unranked, ranks, values, top)
        width = np.select([top < 1 << 8, top < 1 << 16], [1, 2], 4)
        as_bytes = [
            row.astype(f"<u{w}").view(np.uint8) for row, w in zip(ranks, width, strict=True)
        ]
        kept = np.where(matrix.levels[columns] > 0, 0, top)
        return (
            np.concatenate(as_bytes),
            width,
            top,
            values[np.arange(len(rows)) < kept[:, None]],
            kept,
        )

    tasks = list(blocks(matrix.n_columns, max(1, _CELLS_PER_TASK // len(rows))))
    parts = zip(*map_in_threads(rank_block, tasks, threads), strict=True)
    ranks = np.concatenate([*next(parts), np.zeros(READ_AHEAD, np.uint8)])
    width, top, values, kept = map(np.concatenate, parts)
    start = (np.cumsum(width) - width) * len(rows)
    ranked = RankedColumns(ranks, start, width // 2, top, values, np.cumsum(kept) - kept)
    is_copied = len(ranks) >= _MIN_COPIED_BYTES and 1 < width.sum() <= _MAX_ROW_BYTES
    return _with_rows(ranked, len(rows)) if is_copied else ranked


def _with_rows(ranked: RankedColumns, n_rows: int) -> RankedColumns:
    width = 1 << ranked.width_log
    row_log = int(width.sum() - 1).bit_length()
    room = np.zeros((n_rows << row_log) + READ_AHEAD + _CACHE_LINE, np.uint8)
    aligned = room[-room.ctypes.data % _CACHE_LINE :]
    ranked = ranked._replace(by_row=aligned, offset=np.cumsum(width) - width, row_log=row_log)
    _copy_rows(ranked, n_rows)
    return ranked


@kernel
def _copy_rows(ranked: RankedColumns, n_rows: int) -> None:
    n_columns, ranked = len(ranked.start), pointers(ranked)
    for first in range(0, n_rows, _CACHE_LINE):
        for column in range(n_columns):
            width_log, row_log = ranked.width_log[column], ranked.row_log
            for byte in range(1 << width_log):
                source, target = ranked.start[column] + byte, ranked.offset[column] + byte
                for row in range(first, min(first + _CACHE_LINE, n_rows)):
                    part = ranked.ranks[source + (row << width_log)]
                    ranked.by_row[target + (row << row_log)] = part


@kernel
def _rank_small_integers(
    cells: Float64s2D, levels: Int64s, ranks: Int32s2D, values: Float64s2D, top: Int64s
) -> None:
    """Rank the columns that need no sort. The others get a `top` of -1."""
    for column in range(len(cells)):
        if levels[column] > 0:
            top[column] = levels[column]
            for row, cell in enumerate(cells[column]):
                ranks[column, row] = 0 if np.isnan(cell) else int(cell) + 1
        else:
            top[column] = _rank_by_table(cells[column], ranks[column], values[column])


@inline
def _rank_by_table(cells: Buffer, ranks: Buffer, values: Buffer) -> int:
    low, high = np.inf, -np.inf
    for cell in cells:
        if np.floor(cell) < cell:
            return -1
        low = cell if cell < low else low
        high = cell if cell > high else high
    if not 0 <= high - low < len(cells) - 1:
        return -1
    # `values` serves first as the table: item 0 for missing, then one for each whole number.
    span = int(high - low) + 1
    for item in range(span + 1):
        values[item] = 0
    for row, cell in enumerate(cells):
        ranks[row] = 0 if np.isnan(cell) else int(cell - low) + 1
        values[ranks[row]] = 1
    values[0] = 0
    for item in range(span):
        values[item + 1] += values[item]
    for row in range(len(cells)):
        ranks[row] = values[ranks[row]]
    top = 0
    for item in range(span):
        if values[item + 1] > top:
            values[top] = low + item
            top += 1
    return top


@kernel
def _rank_by_order(
    cells: Float64s2D,
    order: Int64s2D,
    columns: Int64s,
    ranks: Int32s2D,
    values: Float64s2D,
    top: Int64s,
) -> None:
    """Rank the listed columns from their sorted order. Here infinity stands for missing."""
    for index, column in enumerate(columns):
        rank, previous = 0, -np.inf
        for row in order[index]:
            cell = cells[index, row]
            if cell == np.inf:
                ranks[column, row] = 0
                continue
            rank += cell != previous
            ranks[column, row] = rank
            values[column, rank - 1] = previous = cell
        top[column] = rank
