"""Some of the training rows, with the trees that never saw each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.subsample import class_quota, sample_by_class
from ginigrove.forest.matrix import Matrix

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 50_000, 10_000_000, 500


@dataclass(frozen=True, kw_only=True)
class StratifiedSample(ABC):
    """Some training rows. Each class is sampled at its own rate, so a rare one keeps its rows."""

    labels: NDArray[np.int32]  # They ascend. Within a class, the rows are in random order.
    units: NDArray[np.intp]  # The rows of one group share a number.
    class_rows: NDArray[Any]  # The number or weight of each class's rows in the whole table.

    @property
    def n_classes(self) -> int:
        return len(self.class_rows)

    @property
    def row_weights(self) -> NDArray[np.float64]:
        """The number of the table's rows that each sampled row stands for."""
        return self.class_rows[self.labels] / np.bincount(self.labels)[self.labels]

    @abstractmethod
    def take(self, rows: NDArray[np.intp]) -> Self:
        """Return copies of these rows, whose indices ascend and may repeat."""

    def thinned(self, total: int) -> Self:
        """Return a smaller sample, of about `total` rows."""
        place_in_class = np.arange(len(self.labels)) - self.labels.searchsorted(self.labels)
        quota = class_quota(np.bincount(self.labels), total)
        return self.take(np.flatnonzero(place_in_class < quota))


@dataclass(frozen=True)
class OutOfBagSample(StratifiedSample):
    """A sample of a forest's training rows, with the trees whose bags hold each row."""

    matrix: Matrix
    in_bag: NDArray[np.uint8]  # Trees by rows, in packed bits, with the lowest bit first.

    def left_out_by(self, tree: int) -> NDArray[np.intp]:
        left_out = np.unpackbits(~self.in_bag[tree], count=len(self.labels), bitorder="little")
        return np.flatnonzero(left_out.view(bool))

    def take(self, rows: NDArray[np.intp]) -> Self:
        matrix = Matrix(self.matrix.take_rows(rows), self.matrix.levels)
        in_bag = bags_of(self.in_bag, rows)
        return replace(
            self, matrix=matrix, in_bag=in_bag, labels=self.labels[rows], units=self.units[rows]
        )

    def voters(self, some: slice = slice(None)) -> NDArray[np.int64]:
        """How many of `some` trees left each row out."""
        bits = np.unpackbits(~self.in_bag[some], axis=1, count=len(self.labels), bitorder="little")
        return bits.sum(axis=0, dtype=np.int64)


def out_of_bag_sample(
    matrix: Matrix, labels: NDArray[np.int32], groups: Any, in_bag: NDArray[np.uint8], seed: int
) -> OutOfBagSample:
    """Draw up to 50,000 of the rows that a forest was fitted on, given its trees' bags."""
    size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // matrix.n_columns, _FEWEST_SAMPLE_ROWS))
    units = np.arange(len(labels)) if groups is None else groups
    whole = OutOfBagSample(
        matrix, in_bag, labels=labels.astype(np.int32), units=units, class_rows=np.bincount(labels)
    )
    return whole.take(sample_by_class(labels, size, np.random.default_rng(seed)))


def bags_of(in_bag: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Return the bags for these `rows` alone, as trees by rows in packed bits."""
    bits = in_bag.take(rows >> 3, axis=1) & (1 << (rows & 7)).astype(np.uint8)
    return np.packbits(bits, axis=1, bitorder="little")
