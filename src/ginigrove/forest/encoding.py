"""What the columns of a forest's matrix stand for: numbers, levels or very large integers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Whole numbers stay whole, with a mask for missing cells, since float64 may not hold them.
Numbers = NDArray[Any]


@dataclass(frozen=True)
class Encoding:
    n_columns: int
    # The levels of each category column.
    levels: dict[int, list[Any]] = field(default_factory=dict)
    # The distinct values of each column of whole numbers that float64 would merge. The trees see
    # a value's position in that list.
    large_integers: dict[int, NDArray[Any]] = field(default_factory=dict)
    names: list[str] | None = None

    @cached_property
    def level_counts(self) -> NDArray[np.int64]:
        counts = np.zeros(self.n_columns, np.int64)
        counts[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return counts

    def named(self, columns: Iterable[int]) -> str:
        """The columns' names, or else their numbers, for a message."""
        return ", ".join(repr((self.names or range(self.n_columns))[each]) for each in columns)

    def learn_numbers(self, column: int, numbers: Numbers) -> None:
        """Note the column's distinct values if float64 would merge some of them."""
        if has_large_integers(numbers):
            distinct = np.unique(np.ma.compressed(numbers))
            if np.any(np.diff(distinct.astype(np.float64)) == 0):
                self.large_integers[column] = distinct

    def cells(self, column: int, numbers: Numbers) -> NDArray[np.float64]:
        """A numeric column as the trees see it, with NaN for missing."""
        if column in self.large_integers:
            return _nearest_positions(numbers, self.large_integers[column])
        return np.ma.filled(numbers.astype(np.float64, copy=False), np.nan)


def has_large_integers(numbers: Numbers) -> bool:
    cells = np.ma.getdata(numbers)
    return cells.dtype.kind in "iu" and max(int(cells.max()), -int(cells.min())) > 2**53


def _nearest_positions(numbers: Numbers, distinct: NDArray[Any]) -> NDArray[np.float64]:
    cells = np.ma.getdata(numbers)
    below, above = distinct[:-1], distinct[1:]
    halfway = (below >> 1) + (above >> 1) + (below & above & 1)
    if cells.dtype != distinct.dtype:
        # NumPy would compare mixed types as float64; Python compares them exactly.
        halfway, cells = halfway.astype(object), cells.astype(object)
    positions = np.searchsorted(halfway, cells).astype(np.float64)
    positions[np.ma.getmaskarray(numbers)] = np.nan
    floats = np.ma.getdata(numbers).astype(np.float64)
    return np.where(np.isfinite(floats), positions, floats)
