"""The design matrix of the logistic member, as an operator that never holds the matrix.

Every term of a column is linear between two knots. So one number for each cell, its position among
the knots, gives all of its terms. A curve has up to 13 terms, so that saves memory and work.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ginigrove.learners.member import Floats
from ginigrove.runtime.jit.compile import kernel, signed
from ginigrove.runtime.jit.lanes import WIDTH, load, store
from ginigrove.runtime.jit.pointers import Float64s, Int64s
from ginigrove.runtime.threads import blocks, stop_if_cancelled

Float32s2D: TypeAlias = Annotated[Any, np.float32, 2]

_CELLS_AT_ONCE = 1 << 16


class SplineDesign:
    """A matrix of rows by terms, which multiplies as SciPy's `LinearOperator` does.

    `positions` are rows by columns. A cell at 2.5 lies halfway from its column's knot 2 to knot 3.
    `at_knots` is a sparse matrix of all the knots by terms, in which a missing cell counts as one
    more knot. `first` gives each column's first knot in that matrix.
    """

    def __init__(self, positions: Float32s2D, first: Int64s, at_knots: Any) -> None:
        self.shape = len(positions), at_knots.shape[1]
        self._positions, self._first = positions, first
        self._at_knots, self._at_knots_transposed = at_knots, at_knots.T

    def variances(self, coefficients: Floats, rows: NDArray[np.intp]) -> Floats:
        """Return the variance of each column's part of the log odds, summed over the outputs."""
        values = self._at_knots @ coefficients
        slopes = np.diff(values, axis=0, append=0)
        sums, squares = np.zeros((2, len(self._first), values.shape[1]))
        for some in blocks(len(rows), 1 + _CELLS_AT_ONCE // sums.size):
            stop_if_cancelled()
            shares, wholes = np.modf(self._positions[rows[some]])
            knots = self._first + wholes.astype(np.intp)
            effects = values.take(knots, axis=0) + shares[:, :, None] * slopes.take(knots, axis=0)
            sums += effects.sum(axis=0)
            squares += np.square(effects).sum(axis=0)
        return (squares / len(rows) - np.square(sums / len(rows))).sum(axis=1).clip(0)

    def matmat(self, coefficients: Floats) -> Floats:
        """Multiply the matrix by terms by outputs, to give rows by outputs."""
        n_outputs = coefficients.shape[1]
        table = self._knot_table(n_outputs)
        table[:-1, :n_outputs] = self._at_knots @ coefficients
        sums = np.empty(self.shape[0] * n_outputs + WIDTH)
        _interpolate(self._positions, self._first, table.ravel(), table.shape[1], n_outputs, sums)
        return sums[:-WIDTH].reshape(-1, n_outputs)

    def rmatmat(self, errors: Floats) -> Floats:
        """Multiply the transposed matrix by rows by outputs, to give terms by outputs."""
        n_outputs = errors.shape[1]
        table, padded = self._knot_table(n_outputs), np.append(errors, np.zeros(WIDTH))
        _spread(self._positions, self._first, table.ravel(), table.shape[1], n_outputs, padded)
        return self._at_knots_transposed @ table[:-1, :n_outputs]

    def _knot_table(self, n_outputs: int) -> Floats:
        """Return zeros as knots by outputs, padded to whole lanes and by one more knot."""
        return np.zeros((self._at_knots.shape[0] + 1, n_outputs + -n_outputs % WIDTH))


@kernel
def _interpolate(
    positions: Float32s2D,
    first: Int64s,
    table: Float64s,
    stride: int,
    n_outputs: int,
    sums: Float64s,
) -> None:
    """Write each row's sum of the knots' values, interpolated at its cells."""
    for row in range(len(positions)):
        for output in range(0, n_outputs, WIDTH):
            total = load(table, len(table) - WIDTH)  # The padding holds zeros.
            for column in range(len(first)):
                knot = signed(positions[row, column])
                place = (first[column] + knot) * stride + output
                low, high = load(table, place), load(table, place + stride)
                total = total + (low + (high - low) * (positions[row, column] - knot))
            # The spare lanes fall on the next row, which is written later.
            store(sums, row * n_outputs + output, total)


@kernel
def _spread(
    positions: Float32s2D,
    first: Int64s,
    table: Float64s,
    stride: int,
    n_outputs: int,
    errors: Float64s,
) -> None:
    """Share each row's errors between the two knots around each of its cells."""
    for row in range(len(positions)):
        for output in range(0, n_outputs, WIDTH):
            own = load(errors, row * n_outputs + output)
            for column in range(len(first)):
                knot = signed(positions[row, column])
                place = (first[column] + knot) * stride + output
                upper = own * (positions[row, column] - knot)
                store(table, place, load(table, place) + (own - upper))
                store(table, place + stride, load(table, place + stride) + upper)
