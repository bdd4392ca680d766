"""What a member of a model reads, and what it must be able to do.

A member has one output for two classes, the log odds of the second. Beyond two it has one for each
class, and their softmax is the classes' shares.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.storage import Arrays

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]


class Inputs(NamedTuple):
    """Rows to score. A text column's cell in the matrix is its number of characters."""

    matrix: Matrix
    texts: Mapping[int, Sequence[str | None]] = MappingProxyType({})
    """The cells of each text column, by its column in the matrix."""

    def take(self, rows: NDArray[np.intp]) -> "Inputs":
        texts = {column: [cells[row] for row in rows] for column, cells in self.texts.items()}
        return Inputs(Matrix(self.matrix.cells[rows], self.matrix.levels), texts)


class Contributions(NamedTuple):
    """A row's `values` and its `base` add up to its score."""

    values: Floats  # rows by origins
    base: Floats  # by row


class Member(Protocol):
    """A row's results have the same bits alone, among other rows and on any number of threads."""

    kind: ClassVar[str]

    def log_odds(self, inputs: Inputs, threads: int) -> Floats:
        """Rows by outputs."""

    def contributions(
        self, inputs: Inputs, origins: Ints, outputs: Ints, threads: int
    ) -> Contributions:
        """To each row's own output. `origins` gives each matrix column's place in the result."""

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        """JSON values and plain arrays."""

    @classmethod
    def from_arrays(
        cls, stored: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
    ) -> Self:
        """Raises ValueError or KeyError if they are unsound for these columns and classes."""


def count_outputs(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def class_shares(log_odds: Floats) -> Floats:
    """Rows by outputs to rows by classes."""
    if log_odds.shape[1] == 1:
        log_odds = np.concatenate([np.zeros_like(log_odds), log_odds], axis=1)
    odds = np.exp(np.subtract(log_odds, log_odds.max(axis=1, keepdims=True), order="C"))
    return odds / odds.sum(axis=1, keepdims=True)


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def checked_floats(arrays: Arrays, name: str, *shape: int) -> Floats:
    """An array from a file. Its bound keeps every sum of its items finite."""
    array = arrays[name]
    is_sound = array.dtype == np.float64 and array.shape == shape
    require(is_sound and np.all(np.abs(array) < 1e100), f"{name} is malformed")
    return array
