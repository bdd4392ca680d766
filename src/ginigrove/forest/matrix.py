"""The forest's input: rows by columns of numbers, where NaN is missing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Matrix(NamedTuple):
    """Finite numbers or NaN, in any layout and numeric type, so that a table is not copied whole.

    A column with `levels > 0` is a category, and holds level numbers from 0 to `levels - 1`.
    """

    cells: Any  # An array, or a canonical CSR matrix with neither NaN nor categories.
    levels: NDArray[np.int64]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.cells, np.ndarray)

    @property
    def n_rows(self) -> int:
        return self.cells.shape[0]

    @property
    def n_columns(self) -> int:
        return self.cells.shape[1]

    def take_columns(self, columns: slice, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Some columns, each contiguous, as columns by rows."""
        cells = self.cells.T[columns]
        cells = cells.toarray() if self.is_sparse else cells
        return np.ascontiguousarray(cells, np.float64).take(rows, axis=1)

    def take_rows(self, rows: slice | NDArray[np.intp]) -> NDArray[np.float64]:
        # One array type reaches the kernels, since each further type is another compilation.
        cells = self.cells[rows]
        return np.array(cells.toarray() if self.is_sparse else cells, np.float64, order="C")
