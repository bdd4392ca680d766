"""Some of the training rows, with the trees that never saw each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.cells import consecutive_trees
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import predict_probabilities
from ginigrove.forest.trees import Trees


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
        bits = self.in_bag[:, rows >> 3] >> (rows & 7).astype(np.uint8) & 1
        return OutOfBagSample(
            Matrix(self.matrix.take_rows(rows), self.matrix.levels),
            self.labels[rows],
            self.units[rows],
            np.ascontiguousarray(np.packbits(bits, axis=1, bitorder="little")),
            self.class_rows,
        )

    def voters(self, some: slice = slice(None)) -> NDArray[np.int64]:
        """How many of `some` trees left each row out."""
        bits = np.unpackbits(~self.in_bag[some], axis=1, count=len(self.labels), bitorder="little")
        return bits.sum(axis=0, dtype=np.int64)

    def scores(self, trees: Trees, threads: int, some: slice = slice(None)) -> NDArray[np.float64]:
        """Each row's mean class shares in those of `some` trees that left it out, or NaN."""
        part, in_bag = consecutive_trees(trees, some), self.in_bag[some]
        return predict_probabilities(part, self.matrix, self.n_classes, threads, in_bag)


def class_quota(class_rows: NDArray[np.intp], total: int) -> int:
    """The most rows to take of each class for about `total` in all. Small classes stay whole."""
    ascending = np.sort(class_rows)
    left_over = total - (np.cumsum(ascending) - ascending)
    return max(int((left_over // np.arange(len(ascending), 0, -1)).max()), 1)


def sample_by_class(
    labels: NDArray[np.int32], total: int, random: np.random.Generator
) -> NDArray[np.intp]:
    """About `total` rows, sorted by class and in random order within it."""
    class_rows = np.bincount(labels)
    quota = class_quota(class_rows, total)
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(class_rows)[:-1])
    return np.concatenate(
        [random.choice(rows, min(quota, len(rows)), replace=False) for rows in members]
    )
