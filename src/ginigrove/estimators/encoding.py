"""What a fitted forest remembers of its columns, to turn any later input into the same matrix."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse, sparray
from sklearn.utils import assert_all_finite, check_array

from ginigrove.estimators.columns import (
    Column,
    Factorized,
    Numbers,
    array_column,
    as_coded,
    as_numbers,
    frame_array,
    frame_columns,
    is_frame,
    is_sparse_frame,
)
from ginigrove.forest.matrix import Matrix

# A numeric array stays whole, so that a wide one is neither split up nor copied.
Table: TypeAlias = NDArray[Any] | sparray | list[Column]


def read_input(X: Any, estimator: Any) -> Table:
    if type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub":
        return X
    if issparse(X) or is_sparse_frame(X):
        return _canonical(
            check_array(X, ["csr"], dtype=np.float64, input_name="X", estimator=estimator)
        )
    if is_frame(X):
        if 0 in X.shape:
            raise ValueError(f"Found a frame of shape {X.shape}: it needs a row and a column.")
        whole = frame_array(X)
        return frame_columns(X) if whole is None else whole
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X", estimator=estimator)
    if array.dtype.kind in "fiub":
        return array
    # NumPy spells every cell of a mixed list as text, None and NaN included.
    array = np.array(X, object) if isinstance(X, list | tuple) else array
    return [array_column(cells) for cells in array.T]


def _canonical(cells: Any) -> Any:
    """Each cell stored once, in order. The caller's matrix is left as it is."""
    if not cells.has_canonical_format:
        cells = cells.copy()
        cells.sum_duplicates()
    return cells


def table_shape(table: Table) -> tuple[int, int]:
    if not isinstance(table, list):
        return table.shape[0], table.shape[1]
    return len(table[0].codes if isinstance(table[0], Factorized) else table[0]), len(table)


@dataclass(frozen=True)
class Encoding:
    n_columns: int
    levels: dict[int, list[Any]] = field(default_factory=dict)  # of each category column
    # The distinct values of each column of whole numbers that float64 would merge. The trees see
    # a value's position in that list.
    large_integers: dict[int, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def learn(cls, table: Table, is_category: NDArray[np.bool_]) -> "Encoding":
        """Text columns are categories, as well as those marked."""
        encoding = cls(len(is_category))
        is_plain = not _is_large(table) if isinstance(table, np.ndarray) else issparse(table)
        if is_plain and not is_category.any():
            return encoding
        for number, column in enumerate(_columns(table)):
            if is_category[number] or (isinstance(column, Factorized) and column.is_text):
                coded = as_coded(column)
                used = np.flatnonzero(np.bincount(coded.codes + 1)[1:])
                levels = sorted((coded.values[code] for code in used), key=_sort_key)
                encoding.levels[number] = levels
            elif _is_large(numbers := as_numbers(column)):
                distinct = np.unique(np.ma.compressed(numbers))
                if np.any(np.diff(distinct.astype(np.float64)) == 0):
                    encoding.large_integers[number] = distinct
        return encoding

    @cached_property
    def level_counts(self) -> NDArray[np.int64]:
        counts = np.zeros(self.n_columns, np.int64)
        counts[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return counts

    def encode(self, table: Table, names: Sequence[str] | None) -> Matrix:
        if not isinstance(table, list) and not self.levels and not self.large_integers:
            cells = table
        else:
            cells = np.empty(table_shape(table), order="F")
            for number, column in enumerate(_columns(table)):
                name = repr(names[number]) if names is not None else str(number)
                cells[:, number] = self._encode_column(number, column, name)
        may_be_infinite = isinstance(cells, np.ndarray) and cells.dtype.kind == "f"
        if may_be_infinite and np.count_nonzero(np.isinf(cells)):
            assert_all_finite(cells, allow_nan=True, input_name="X")
        return Matrix(cells, self.level_counts)

    def _encode_column(self, number: int, column: Column, name: str) -> NDArray[Any]:
        if number in self.levels:
            return _level_numbers(as_coded(column), self.levels[number], name)
        try:
            numbers = as_numbers(column)
        except ValueError as error:
            raise ValueError(f"Column {name} held numbers in training: {error}") from error
        if number in self.large_integers:
            return _nearest_positions(numbers, self.large_integers[number])
        return np.ma.filled(numbers.astype(np.float64, copy=False), np.nan)


def _columns(table: Table) -> list[Column]:
    if issparse(table):
        raise NotImplementedError("Categorical features not supported with sparse input.")
    return list(table.T) if isinstance(table, np.ndarray) else table


def _sort_key(level: Any) -> tuple[bool, Any]:
    is_number = isinstance(level, int | float)
    return not is_number, level if is_number else str(level)


def _is_large(numbers: Numbers) -> bool:
    cells = np.ma.getdata(numbers)
    return cells.dtype.kind in "iu" and max(int(cells.max()), -int(cells.min())) > 2**53


def _level_numbers(column: Factorized, levels: list[Any], name: str) -> NDArray[np.float64]:
    known = {level: float(number) for number, level in enumerate(levels)}
    numbers = column.look_up([known.get(value, np.nan) for value in column.values])
    unseen = column.codes[np.isnan(numbers) & (column.codes >= 0)]
    if len(unseen):
        warnings.warn(
            f"Column {name} has {len(unseen):,} cell(s) with a level not seen in training, such as "
            f"{column.values[unseen[0]]!r}. They are treated as missing.",
            stacklevel=2,
        )
    return numbers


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


def marked_categories(choice: Any, table: Table, names: NDArray[Any] | None) -> NDArray[np.bool_]:
    """The `categorical_features` argument as a mask."""
    n_columns = table_shape(table)[1]
    mask = np.zeros(n_columns, bool)
    if isinstance(choice, str):
        return (
            np.array([isinstance(c, Factorized) for c in table])
            if isinstance(table, list)
            else mask
        )
    chosen = np.asarray([] if choice is None else choice)
    if chosen.size == 0:
        return mask
    if chosen.dtype.kind in "OU":
        if names is None or not np.isin(chosen, names).all():
            raise ValueError(f"categorical_features names a column that X lacks: {choice!r}.")
        return np.isin(names, chosen)
    if chosen.dtype.kind not in "biu":
        raise ValueError(
            f"categorical_features must be an array-like of bool, int or str: {choice}"
        )
    if chosen.dtype.kind == "b" and chosen.shape != mask.shape:
        raise ValueError(f"categorical_features as a boolean mask must have shape {mask.shape}.")
    if chosen.dtype.kind != "b" and not np.isin(chosen, range(n_columns)).all():
        raise ValueError(
            f"categorical_features as indices must be in [0, n_features - 1], and X has "
            f"{n_columns} features: {choice}"
        )
    mask[chosen] = True
    return mask
