"""Turning columns into ranks, once for each fit and without loss.

A split depends only on the order of a column's values, so the search works on their ranks: 0 for a
missing value, then 1, 2, ... for the distinct values. Each column takes the narrowest of 1, 2 or 4
bytes a row, which keeps far more of a table in the cache than its values would.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.runtime.jit.compile import inline, kernel
from ginigrove.runtime.jit.lanes import WIDTH
from ginigrove.runtime.jit.pointers import (
    CACHE_LINE,
    Buffer,
    Float64s,
    Float64s2D,
    Int32s,
    Int32s2D,
    Int64s,
    Int64s2D,
    UInt8s,
    aligned_zeros,
    pointers,
)
from ginigrove.runtime.threads import blocks, map_in_threads

# Every rank is read as four bytes and masked, so the last one needs room behind it.
READ_AHEAD = 4
_CELLS_PER_TASK = 1 << 16
# A copy by rows pays only for a table that is larger than the cache, and not very wide.
_MIN_COPIED_BYTES, _MAX_ROW_BYTES = 1 << 21, 256
_LEAST_DENSE_SHARE = 1 / 16  # A sparse column with this share of stored cells is ranked whole.
_CELLS_LIKE_A_ROW = 4  # So many cells take as long to read as a row takes to find.


class RankedColumns(NamedTuple):
    ranks: UInt8s  # The columns' ranks, one column after another.
    start: Int64s  # Where each column begins in `ranks`.
    width_log: Int64s  # Each column takes 2 ** width_log bytes a row.
    top: Int64s  # Each column's highest rank.
    values: Float64s  # The distinct values of the columns, one column after another.
    first_value: Int64s  # Where each column begins in `values`.
    # The ranks again, row by row: `blocks` copies a node from there, at a cache line or two a row.
    by_row: UInt8s = np.zeros(0, np.uint8)
    offset: Int64s = np.zeros(0, np.int64)  # Where each column lies within a row.
    row_log: int = 0  # A row takes 2 ** row_log bytes. It is 0 where there is no such copy.


class CopiedColumns(NamedTuple):
    """Ranks that stand in for those of `RankedColumns`: a tree's categories, or a block's rows."""

    ranks: UInt8s
    start: Int64s  # Where each column begins, or -1 for one that is not here.
    stride_log: int = 0  # Rows are at least 2 ** stride_log bytes apart.


class StoredCells(NamedTuple):
    """The cells of a CSR or CSC matrix, with room behind the last to read whole lanes."""

    start: Int64s
    indices: Int32s  # They ascend within a row or column.
    ranks: Int32s


class SparseRanks(NamedTuple):
    """The ranks of the columns that are mostly zeros. The others are in `RankedColumns.ranks`."""

    by_column: StoredCells
    by_row: StoredCells
    zero_rank: Int32s  # The rank of 0 in each of these columns, and 0 for those others.

    def rows_worth_reading(self, max_features: int, paths: SearchPaths) -> int:
        """The size of a node up to which its rows hold less work than the columns that it draws."""
        n_cells, n_rows = self.by_row.start[-1], len(self.by_row.start) - 1
        in_columns = max_features * (n_cells / len(self.zero_rank) + WIDTH)
        return int(in_columns / (paths.sparse_row_cost * (n_cells / n_rows + _CELLS_LIKE_A_ROW)))


def rank_sparse_columns(
    matrix: Matrix, rows: Buffer, threads: int
) -> tuple[RankedColumns, SparseRanks]:
    stored, columns = matrix.cells[rows].tocsc(), np.arange(matrix.n_columns)
    stored.sort_indices()
    is_dense = np.diff(stored.indptr) >= _LEAST_DENSE_SHARE * len(rows)
    is_dense[np.diff(stored.indptr).argmax()] = True  # At least one column must be dense.
    some = Matrix(stored[:, is_dense], matrix.levels[is_dense])
    dense = rank_columns(some, np.arange(len(rows)), threads)
    owners = np.repeat(columns, np.diff(stored.indptr))
    is_kept = ~is_dense[owners]
    # Each column's zero is ranked along with its stored cells, after them.
    cells = np.concatenate([stored.data[is_kept], np.zeros(len(columns))])
    owners = np.concatenate([owners[is_kept], columns])
    distinct, among_all = np.unique(cells, return_inverse=True)
    pairs, pair_of_cell = np.unique(owners * len(distinct) + among_all, return_inverse=True)
    first_value = (pairs // len(distinct)).searchsorted(columns)
    ranks = (pair_of_cell - first_value[owners] + 1).astype(np.int32)
    ranks, zero_rank = np.split(ranks, [-len(columns)])
    start = owners[: len(ranks)].searchsorted(np.arange(len(columns) + 1))
    by_column = type(stored)((ranks, stored.indices[is_kept], start), stored.shape)

    def widened(by_dense_column: Buffer) -> Buffer:
        return by_dense_column[np.cumsum(is_dense) - 1] if len(by_dense_column) else by_dense_column

    ranked = dense._replace(
        **{name: widened(getattr(dense, name)) for name in ("start", "width_log", "top", "offset")},
        values=np.concatenate([dense.values, distinct[pairs % len(distinct)]]),
        first_value=np.where(is_dense, widened(dense.first_value), len(dense.values) + first_value),
    )
    sides = map(_stored_cells, (by_column, by_column.tocsr()))
    return ranked, SparseRanks(next(sides), next(sides), zero_rank * ~is_dense)


def _stored_cells(ranks: Buffer) -> StoredCells:
    padded = (np.pad(part.astype(np.int32), (0, WIDTH)) for part in (ranks.indices, ranks.data))
    return StoredCells(ranks.indptr.astype(np.int64), *padded)


def rank_columns(matrix: Matrix, rows: NDArray[np.intp], threads: int) -> RankedColumns:
    """Rank the given rows, in the given order. A category's rank is its level number plus one."""

    def rank_block(columns: slice) -> tuple[Buffer, ...]:
        cells = matrix.take_columns(columns, rows)
        ranks = np.empty(cells.shape, np.int32)
        values = np.empty(cells.shape)
        top = np.empty(len(cells), np.int64)
        _rank_small_integers(cells, matrix.levels[columns], ranks, values, top)
        for sort in (_rough_argsort, np.argsort):
            if len(unranked := np.flatnonzero(top < 0)):
                # NumPy's vectorised sort is several times faster with no NaN in it.
                sortable = np.fmin(cells[unranked], np.inf)
                _rank_by_order(sortable, sort(sortable), unranked, ranks, values, top)
        width = np.select([top < 1 << 8, top < 1 << 16], [1, 2], 4)
        runs = pairwise([0, *(np.flatnonzero(np.diff(width)) + 1), len(width)])
        as_bytes = [ranks[a:b].astype(f"<u{width[a]}").view(np.uint8).ravel() for a, b in runs]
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


def _rough_argsort(cells: Buffer) -> Buffer:
    """Argsort each row of `cells`, except that numbers differing only in their last bits stay put.

    Sorting values is several times faster than sorting indices.
    """
    last_bits, words = (1 << cells.shape[1].bit_length()) - 1, cells.view(np.int64)
    keys = words >> 63 & 2**63 - 1  # The bits of negative numbers run backwards.
    keys ^= words
    keys &= ~last_bits
    keys |= np.arange(cells.shape[1])
    keys.sort()
    return np.bitwise_and(keys, last_bits, out=keys)


def _with_rows(ranked: RankedColumns, n_rows: int) -> RankedColumns:
    width = 1 << ranked.width_log
    row_log = int(width.sum() - 1).bit_length()
    aligned = aligned_zeros(np.uint8, (n_rows << row_log) + READ_AHEAD)
    widest_first = np.argsort(-width, kind="stable")  # No rank then lies across two words.
    offset = (np.cumsum(width[widest_first]) - width[widest_first])[np.argsort(widest_first)]
    ranked = ranked._replace(by_row=aligned, offset=offset, row_log=row_log)
    _copy_rows(ranked, n_rows)
    return ranked


@kernel
def _copy_rows(ranked: RankedColumns, n_rows: int) -> None:
    n_columns, ranked = len(ranked.start), pointers(ranked)
    for first in range(0, n_rows, CACHE_LINE):
        for column in range(n_columns):
            width_log, row_log = ranked.width_log[column], ranked.row_log
            for byte in range(1 << width_log):
                source, target = ranked.start[column] + byte, ranked.offset[column] + byte
                for row in range(first, min(first + CACHE_LINE, n_rows)):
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
    """Rank the listed columns that `order` truly sorts. Here infinity stands for missing."""
    for index, column in enumerate(columns):
        rank, previous = 0, -np.inf
        for row in order[index]:
            cell = cells[index, row]
            if cell == np.inf:
                ranks[column, row] = 0
                continue
            if cell < previous:
                rank = -1
                break
            rank += cell != previous
            ranks[column, row] = rank
            values[column, rank - 1] = previous = cell
        top[column] = rank
