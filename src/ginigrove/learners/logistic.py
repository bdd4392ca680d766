"""An additive logistic model: a piecewise linear curve for each number, a term for each level."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.storage import Arrays
from ginigrove.learners.member import (
    Contributions,
    Floats,
    Inputs,
    Ints,
    checked_floats,
    count_outputs,
    require,
)
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Float64s, Float64s2D, Int32s, Int64s
from ginigrove.runtime.threads import blocks

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class LogisticMember:
    """An additive logistic model. Each column's terms average 0, so they are its SHAP values."""

    kind: ClassVar[str] = "logistic"
    first: Int64s  # The index of each column's first knot, and then the number of knots.
    knots: Floats  # They ascend within a column. A category's knots are its level numbers.
    values: Floats  # The terms, as knots by outputs. A curve is flat beyond its outer knots.
    missing: Floats  # The term for a missing cell, as columns by outputs.
    intercept: Floats  # There is one for each output.

    def log_odds(self, inputs: Inputs, threads: int) -> Floats:
        together = np.zeros(len(self.missing), np.int32)
        return self._terms(inputs, together, slice(None))[:, 0] + self.intercept

    def contributions(
        self, inputs: Inputs, origins: Ints, outputs: Ints, threads: int
    ) -> Contributions:
        parts = [
            np.take_along_axis(self._terms(inputs, origins, rows), outputs[rows, None, None], 2)
            for rows in blocks(len(outputs), max(_CELLS_AT_ONCE // self.missing.size, 1))
        ]
        return Contributions(np.concatenate(parts)[:, :, 0], self.intercept[outputs])

    def curve(self, column: int) -> tuple[Floats, Floats]:
        """The column's knots, and its terms there: knots by outputs."""
        own = slice(self.first[column], self.first[column + 1])
        return self.knots[own], self.values[own]

    def _terms(self, inputs: Inputs, origins: Ints, rows: slice) -> Floats:
        """Sum the terms of each origin's columns, as rows by origins by outputs."""
        cells, n_outputs = inputs.matrix.take_rows(rows), len(self.intercept)
        sums = np.zeros((len(cells), (int(origins.max()) + 1) * n_outputs))
        _add_terms(cells, self.first, self.knots, self.values, self.missing, origins, sums)
        return sums.reshape(len(cells), -1, n_outputs)

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        return {}, dict(vars(self))

    @classmethod
    def from_arrays(
        cls, stored: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
    ) -> Self:
        first, knots, n_outputs = arrays["first"], arrays["knots"], count_outputs(n_classes)
        fault = "the logistic model's knots are malformed"
        require(first.dtype == np.int64 and first.shape == (encoding.n_columns + 1,), fault)
        require(first[0] == 0 and np.all(first[1:] > first[:-1]), fault)
        require(knots.dtype == np.float64 and knots.shape == (first[-1],), fault)
        starts = np.flatnonzero(knots[1:] <= knots[:-1]) + 1
        require(np.isfinite(knots).all() and np.isin(starts, first).all(), fault)
        return cls(
            first,
            knots,
            checked_floats(arrays, "values", len(knots), n_outputs),
            checked_floats(arrays, "missing", encoding.n_columns, n_outputs),
            checked_floats(arrays, "intercept", n_outputs),
        )


def interpolated(knots: Floats, terms: Floats, values: Floats) -> Floats:
    """Return a curve's terms at these `values`, as values by outputs."""
    return np.column_stack([np.interp(values, knots, own) for own in terms.T])


@kernel
def _add_terms(
    cells: Float64s2D,
    first: Int64s,
    knots: Float64s,
    values: Float64s2D,
    missing: Float64s2D,
    origins: Int32s,
    sums: Float64s2D,
) -> None:
    n_outputs = values.shape[1]
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            cell, place = cells[row, column], origins[column] * n_outputs
            if np.isnan(cell):
                for output in range(n_outputs):
                    sums[row, place + output] += missing[column, output]
                continue
            low, high = first[column], first[column + 1] - 1
            low = high if cell >= knots[high] else low
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if cell >= knots[middle] else (low, middle)
            share = 0.0
            if high > low and cell > knots[low]:
                share = (cell - knots[low]) / (knots[high] - knots[low])
            for output in range(n_outputs):
                start = values[low, output]
                sums[row, place + output] += start + share * (values[high, output] - start)
