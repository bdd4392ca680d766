"""Some of the training rows, with the trees that never saw each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.subsample import class_quota, sample_by_class
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import Trees

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 50_000, 10_000_000, 500


@dataclass(frozen=True)
class OutOfBagSample:
    """Each class is sampled at its own rate, so that a rare one keeps its rows."""

    matrix: Matrix
    labels: NDArray[np.int32]  # ascending; within a class, rows are in random order
    units: NDArray[np.intp]  # rows of one group share a number
    in_bag: NDArray[np.uint8]  # trees by rows, in packed bits, lowest first
    class_rows: NDArray[np.intp]  # in the whole table

    @property
    def n_classes(self) -> int:
        return len(self.class_rows)

    @property
    def row_weights(self) -> NDArray[np.float64]:
        """How many of the table's rows each stands for."""
        return self.class_rows[self.labels] / np.bincount(self.labels)[self.labels]

    def left_out_by(self, tree: int) -> NDArray[np.intp]:
        left_out = np.unpackbits(~self.in_bag[tree], count=len(self.labels), bitorder="little")
        return np.flatnonzero(left_out.view(bool))

    def thinned(self, total: int) -> "OutOfBagSample":
        """About `total` of the rows."""
        place_in_class = np.arange(len(self.labels)) - self.labels.searchsorted(self.labels)
        return self.take(
            np.flatnonzero(place_in_class < class_quota(np.bincount(self.labels), total))
        )

    def take(self, rows: NDArray[np.intp]) -> "OutOfBagSample":
        """Copies of these rows, which ascend and may repeat."""
        return OutOfBagSample(
            Matrix(self.matrix.take_rows(rows), self.matrix.levels),
            self.labels[rows],
            self.units[rows],
            bags_of(self.in_bag, rows),
            self.class_rows,
        )

    def voters(self, some: slice = slice(None)) -> NDArray[np.int64]:
        """How many of `some` trees left each row out."""
        bits = np.unpackbits(~self.in_bag[some], axis=1, count=len(self.labels), bitorder="little")
        return bits.sum(axis=0, dtype=np.int64)

    def scores(self, trees: Trees, threads: int, some: slice = slice(None)) -> NDArray[np.float64]:
        """Each row's mean class shares in those of `some` trees that left it out, or NaN."""
        predictor = TreePredictor(trees.subset(some), self.n_classes)
        return predictor.probabilities(self.matrix, threads, self.in_bag[some])


def out_of_bag_sample(
    matrix: Matrix, labels: NDArray[np.int32], groups: Any, in_bag: NDArray[np.uint8], seed: int
) -> OutOfBagSample:
    """Up to 50,000 of the rows that a forest was fitted on, given its trees' bags."""
    size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // matrix.n_columns, _FEWEST_SAMPLE_ROWS))
    units = np.arange(len(labels)) if groups is None else groups
    whole = OutOfBagSample(matrix, labels.astype(np.int32), units, in_bag, np.bincount(labels))
    return whole.take(sample_by_class(labels, size, np.random.default_rng(seed)))


def bags_of(in_bag: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Trees by these `rows` alone, in packed bits."""
    bits = in_bag[:, rows >> 3] >> (rows & 7).astype(np.uint8) & 1
    return np.ascontiguousarray(np.packbits(bits, axis=1, bitorder="little"))
