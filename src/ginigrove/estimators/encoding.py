"""Turning the columns of scikit-learn's `X` into the forest's matrix, with categories coded."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import assert_all_finite

from ginigrove.estimators.columns import (
    Factorized,
    InputColumn,
    Table,
    as_coded,
    as_numbers,
    table_shape,
)
from ginigrove.forest.encoding import Encoding, has_large_integers
from ginigrove.forest.matrix import Matrix


def learn_encoding(table: Table, is_category: NDArray[np.bool_], names: Any) -> Encoding:
    """Learn how to code each column.

    Categories are the columns in `is_category`, and those whose text is not all numbers.
    """
    encoding = Encoding(len(is_category), names=None if names is None else names.tolist())
    is_plain = not has_large_integers(table) if isinstance(table, np.ndarray) else issparse(table)
    if is_plain and not is_category.any():
        return encoding
    for number, column in enumerate(_columns(table)):
        if is_category[number] or _is_category(column, encoding.named([number])):
            coded = as_coded(column)
            used = np.flatnonzero(np.bincount(coded.codes + 1)[1:])
            encoding.levels[number] = sorted((coded.values[code] for code in used), key=_sort_key)
        else:
            encoding.learn_numbers(number, as_numbers(column))
    return encoding


def _is_category(column: InputColumn, name: str) -> bool:
    if not isinstance(column, Factorized):
        return False
    if not column.values:
        return True  # Any later value then counts as unseen, whatever its type.
    if column.is_declared:
        return column.is_text
    if column.words and len(column.values) - len(column.words) > max(20, len(column.words)):
        warnings.warn(
            f"Column {name} is split as a category, since {column.words[0]!r} is no number. If it "
            "holds numbers, make such cells missing.",
            stacklevel=5,
        )
    return bool(column.words)


def encode_input(table: Table, encoding: Encoding) -> Matrix:
    if not isinstance(table, list) and not encoding.levels and not encoding.large_integers:
        cells = table
    else:
        cells = np.empty(table_shape(table), order="F")
        for number, column in enumerate(_columns(table)):
            cells[:, number] = _encode_column(column, number, encoding)
    may_be_infinite = isinstance(cells, np.ndarray) and cells.dtype.kind == "f"
    if may_be_infinite and np.count_nonzero(np.isinf(cells)):
        assert_all_finite(cells, allow_nan=True, input_name="X")
    return Matrix(cells, encoding.level_counts)


def _encode_column(column: InputColumn, number: int, encoding: Encoding) -> NDArray[Any]:
    name = encoding.named([number])
    if number in encoding.levels:
        return _level_numbers(as_coded(column), encoding.levels[number], name)
    try:
        return encoding.cells(number, as_numbers(column))
    except (ValueError, TypeError) as error:
        raise ValueError(f"Column {name} held numbers in training: {error}") from error


def _columns(table: Table) -> list[InputColumn]:
    if issparse(table):
        raise NotImplementedError("Categorical features not supported with sparse input.")
    return list(table.T) if isinstance(table, np.ndarray) else table


def _sort_key(level: Any) -> tuple[bool, Any]:
    level = getattr(level, "left", level)  # Intervals, as from `pandas.cut`, sort by their ends.
    is_number = isinstance(level, Real)
    return not is_number, level if is_number else str(level)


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


def marked_categories(choice: Any, table: Table, names: NDArray[Any] | None) -> NDArray[np.bool_]:
    """The `categorical_features` argument as a mask."""
    n_columns = table_shape(table)[1]
    mask = np.zeros(n_columns, bool)
    if isinstance(choice, str):
        columns = table if isinstance(table, list) else [None] * n_columns
        return np.array([getattr(column, "is_declared", False) for column in columns])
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
