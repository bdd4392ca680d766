"""Rows in a form that lets a split read a number or a level's rank without branching."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import level_values
from ginigrove.runtime.jit.pointers import Float64s, Int32s, UInt32s


class Cells(NamedTuple):
    """A split compares `numbers[cell] + ranks[levels[cell]]`, with `ranks` from `rank_table`."""

    n_columns: int
    numbers: Float64s  # NaN for a missing cell, and otherwise 0 in a category.
    levels: UInt32s  # The cell's index into `ranks`, which is 0 for a number.
    # For each column, the input column that it was made from, such as a date for its month.
    origins: Int32s


def read_cells(matrix: Matrix, rows: slice | NDArray[np.intp], origins: NDArray[np.int32]) -> Cells:
    values = matrix.take_rows(rows)
    is_level = (matrix.levels > 0) & ~np.isnan(values)
    first_level = np.cumsum(matrix.levels) - matrix.levels + 1
    levels = np.where(is_level, values + first_level, 0).astype(np.uint32)
    return Cells(matrix.n_columns, np.where(is_level, 0.0, values).ravel(), levels.ravel(), origins)


def rank_table(level_ranks: NDArray[np.int32]) -> NDArray[np.float64]:
    """The `ranks` that `Cells` needs, for one tree or several: 0, then the `level_values`."""
    table = np.zeros((*level_ranks.shape[:-1], level_ranks.shape[-1] + 1))
    table[..., 1:] = level_values(level_ranks)
    return table
