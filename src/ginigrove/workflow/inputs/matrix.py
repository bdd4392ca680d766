"""Turning typed columns into the matrix that a forest reads.

A category keeps its schema's codes.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.encoding import Encoding, Numbers
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.targets import Target
from ginigrove.forest.matrix import Matrix
from ginigrove.learners.member import Inputs
from ginigrove.runtime.threads import count_threads

if TYPE_CHECKING:
    import polars as pl

    from ginigrove.forest.fit.fitter import ForestFitter


class TrainingData(NamedTuple):
    """The rows that one forest learns from."""

    matrix: Matrix
    encoding: Encoding
    codes: NDArray[np.int32]
    n_classes: int
    groups: NDArray[np.int64] | None
    weights: NDArray[np.float64] | None = None
    """The rows' weights, which are above 0, and 1 on average over the whole table."""
    directions: tuple[int, ...] | None = None
    """Each feature's constraint on the class whose code is 1, as `monotonic_cst` takes it."""

    def take(self, rows: NDArray[np.intp]) -> "TrainingData":
        return self._replace(
            matrix=Matrix(self.matrix.cells[rows], self.matrix.levels),
            codes=self.codes[rows],
            groups=None if self.groups is None else self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def fitter(self, parameters: ForestParameters) -> "ForestFitter":
        from ginigrove.forest.fit.fitter import ForestFitter  # A saved model needs no fitter.

        target = Target([np.arange(self.n_classes)], self.codes[:, None])
        threads = count_threads(parameters.n_jobs)
        # Weighted draws would put the heaviest rows in every bag, and leave them with no score.
        return ForestFitter(
            parameters,
            self.matrix,
            target,
            self.weights,
            self.groups,
            threads,
            weighted_draws=self.weights is None,
            averages_unknown=True,
        )


def learn_encoding(features: "pl.DataFrame") -> Encoding:
    encoding = Encoding(features.width, names=features.columns)
    for column, cells in enumerate(features):
        if hasattr(cells.dtype, "categories"):
            encoding.levels[column] = cells.dtype.categories.to_list()
        elif cells.dtype.is_integer():
            encoding.learn_numbers(column, _numbers(cells))
    return encoding


def feature_matrix(features: "pl.DataFrame", encoding: Encoding) -> Matrix:
    matrix: NDArray[Any] = np.empty(features.shape, order="F")
    for column, cells in enumerate(features):
        matrix[:, column] = encoding.cells(column, _numbers(cells.to_physical()))
    return Matrix(matrix, encoding.level_counts)


def feature_inputs(features: "pl.DataFrame", encoding: Encoding) -> Inputs:
    """The matrix, and the cells of any text columns."""
    texts = {n: cells.to_list() for n, cells in enumerate(features) if _is_text(cells)}
    return Inputs(feature_matrix(features, encoding), texts)


def _is_text(cells: "pl.Series") -> bool:
    return cells.dtype.to_python() is str and not hasattr(cells.dtype, "categories")


def _numbers(cells: "pl.Series") -> Numbers:
    cells = cells.str.len_chars() if _is_text(cells) else cells
    if cells.dtype.is_float() or not cells.has_nulls():
        return cells.to_numpy()
    return np.ma.array(cells.fill_null(0).to_numpy(), mask=cells.is_null().to_numpy())
