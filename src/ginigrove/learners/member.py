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
    """What each column adds to each row's score.

    A row's `values` and `base` add up to the score.
    """

    values: Floats  # Rows by origins.
    base: Floats  # There is one for each row.


class Member(Protocol):
    """One part of a blend.

    A row's results have the same bits alone, among other rows and on any number of threads.
    """

    kind: ClassVar[str]

    def log_odds(self, inputs: Inputs, threads: int) -> Floats:
        """Return the log odds, as rows by outputs."""

    def contributions(
        self, inputs: Inputs, origins: Ints, outputs: Ints, threads: int
    ) -> Contributions:
        """Return what each column adds to each row's log odds for its own output in `outputs`.

        `origins` gives each matrix column's place in the result.
        """

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        """Return the member as JSON values and plain arrays, for a model file."""

    @classmethod
    def from_arrays(
        cls, stored: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
    ) -> Self:
        """Rebuild the member. Raise ValueError or KeyError if the stored parts are unsound."""


def count_outputs(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def class_shares(log_odds: Floats) -> Floats:
    """Convert log odds, as rows by outputs, to class shares, as rows by classes."""
    if log_odds.shape[1] == 1:
        log_odds = np.concatenate([np.zeros_like(log_odds), log_odds], axis=1)
    odds = np.exp(np.subtract(log_odds, log_odds.max(axis=1, keepdims=True), order="C"))
    return odds / odds.sum(axis=1, keepdims=True)


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def checked_floats(arrays: Arrays, name: str, *shape: int) -> Floats:
    """Return an array of a model file, if it has this shape and no sum of it can overflow."""
    array = arrays[name]
    is_sound = array.dtype == np.float64 and array.shape == shape
    require(is_sound and np.all(np.abs(array) < 1e100), f"{name} is malformed")
    return array
