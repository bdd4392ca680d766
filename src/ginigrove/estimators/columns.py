"""Reading scikit-learn's `X` into NumPy arrays: numbers, or codes into each column's values."""

import datetime as dt
import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse, sparray
from sklearn.utils import check_array

from ginigrove.forest.encoding import Numbers
from ginigrove.tables.forking import check_polars_usable


@dataclass(frozen=True)
class Factorized:
    """A column as its distinct values and each row's index into them, where -1 is missing."""

    values: list[Any]
    codes: NDArray[np.integer[Any]]
    is_declared: bool = False  # Whether the column's type declares it a category.

    @cached_property
    def words(self) -> list[Any]:
        """The values that stand for no number, such as names and intervals."""
        return [value for value in self.values if not _is_number(value)]

    @property
    def is_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values) or bool(self.words)

    def look_up(self, table: list[float]) -> NDArray[np.float64]:
        return np.array([*table, np.nan])[self.codes]


InputColumn = Factorized | Numbers
# A numeric array stays whole, so that a wide one is neither split up nor copied.
Table: TypeAlias = NDArray[Any] | sparray | list[InputColumn]

_EPOCH = dt.datetime(1970, 1, 1)
_PLAIN_POLARS_TYPES = {"Float32", "Float64", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt32"}


def read_input(X: Any, estimator: Any) -> Table:
    if type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub":
        return X
    is_pandas = nw.dependencies.is_pandas_dataframe(X)
    if issparse(X) or (is_pandas and X.size > 0 and hasattr(X, "sparse")):
        cells = check_array(X, ["csr"], dtype=np.float64, input_name="X", estimator=estimator)
        if not cells.has_canonical_format:
            cells = cells.copy()  # The caller's matrix is left as it is.
            cells.sum_duplicates()
        return cells
    if nw.dependencies.is_into_dataframe(X):
        if 0 in X.shape:
            raise ValueError(f"Found a frame of shape {X.shape}: it needs a row and a column.")
        return _read_pandas(X) if is_pandas else _read_polars(X)
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X", estimator=estimator)
    if array.dtype.kind in "fiub":
        return array
    # NumPy spells every cell of a mixed list as text, None and NaN included.
    array = np.array(X, object) if isinstance(X, list | tuple) else array
    return [_array_column(cells) for cells in array.T]


def table_shape(table: Table) -> tuple[int, int]:
    if not isinstance(table, list):
        return table.shape[0], table.shape[1]
    return len(table[0].codes if isinstance(table[0], Factorized) else table[0]), len(table)


def has_columns(data: Any, names: list[str]) -> bool:
    frames = nw.dependencies
    is_named = frames.is_pandas_dataframe(data) or frames.is_polars_dataframe(data)
    return is_named and list(data.columns) == names


def _read_pandas(frame: Any) -> Table:
    """Read a pandas frame. Plain numbers come in one piece, which is far quicker than by column."""
    kinds = set(frame.dtypes.tolist())
    is_plain = all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds)
    if is_plain and _is_exact(cells := frame.to_numpy(np.result_type(*kinds))):
        return cells
    return [_pandas_column(series) for _, series in frame.items()]


def _read_polars(frame: Any) -> Table:
    """Read a Polars frame, or any other that converts to one, such as Arrow's."""
    check_polars_usable()
    if not nw.dependencies.is_polars_dataframe(frame):
        frame = nw.from_native(frame).to_polars()
    if set(map(str, frame.dtypes)) <= _PLAIN_POLARS_TYPES and _is_exact(cells := frame.to_numpy()):
        return cells
    return [_polars_column(series) for series in frame]


def _is_exact(cells: NDArray[Any]) -> bool:
    """Whether all numbers are so small that no whole one can have been rounded to float64."""
    return not max(float(np.fmax.reduce(cells, None)), -float(np.fmin.reduce(cells, None))) >= 2**53


def _polars_column(series: Any) -> InputColumn:
    import polars as pl

    if isinstance(series.dtype, pl.BaseExtension):  # pandas' periods are an example.
        series = series.ext.storage()
    if series.dtype == pl.Enum:
        codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return Factorized(series.dtype.categories.to_list(), codes, is_declared=True)
    if series.dtype in (pl.String, pl.Categorical):
        text = series.cast(pl.String)
        coded = as_coded(_polars_column(text.cast(pl.Enum(text.drop_nulls().unique()))))
        return replace(coded, is_declared=series.dtype == pl.Categorical)
    if series.dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _microseconds(series.to_numpy())
    if series.dtype == pl.Object:
        return _array_column(series.to_numpy())
    if series.dtype.is_nested() or series.dtype == pl.Binary:
        raise ValueError(f"Column {series.name!r} holds {series.dtype}, not numbers or text.")
    if series.dtype in (pl.Int64, pl.UInt64):
        return np.ma.array(series.fill_null(0).to_numpy(), mask=series.is_null().to_numpy())
    return series.cast(pl.Float64).to_numpy()


def _pandas_column(series: Any) -> InputColumn:
    kind, is_declared = series.dtype.kind, series.dtype == "category"
    if kind == "c":
        raise ValueError(f"Complex data not supported, in column {series.name!r}.")
    if kind in "iu":
        return np.ma.array(series.to_numpy(f"{kind}8", na_value=0), mask=series.isna().to_numpy())
    if kind in "fb":
        return series.to_numpy(np.float64, na_value=np.nan)
    if kind in "mM":  # A zoned time comes in UTC.
        if isinstance(series.dtype, np.dtype):
            return _microseconds(series.to_numpy())
        times = np.full(len(series), "NaT", f"{kind}8[us]")
        times[series.notna().to_numpy()] = series.dropna().to_numpy(times.dtype)
        return _microseconds(times)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"In column {series.name!r}, each argument must be a string or a number: {error}."
        ) from error
    coded = Factorized(distinct.tolist(), codes, is_declared)
    return coded if is_declared or coded.is_text or not coded.values else as_numbers(coded)


def _microseconds(values: NDArray[Any]) -> Numbers:
    return np.ma.array(values.astype(f"{values.dtype.kind}8[us]").view("i8"), mask=np.isnat(values))


def _number(value: Any) -> int | float:
    """Convert a cell to a number. Times of day are in nanoseconds, and others in microseconds."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return int(_microseconds(np.array([value]))[0])
    value = getattr(value, "start_time", value)
    if isinstance(value, dt.time):
        return 1000 * _number(dt.datetime.combine(_EPOCH, value))
    if isinstance(value, dt.datetime):
        value = value.replace(tzinfo=None) - _EPOCH - (value.utcoffset() or dt.timedelta())
    elif isinstance(value, dt.date):
        value = value - _EPOCH.date()
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    return int(value) if isinstance(value, int | np.integer) else float(value)


def _is_number(value: Any) -> bool:
    try:
        return not (math.isinf(_number(value)) and isinstance(value, str))
    except (TypeError, ValueError, OverflowError):
        return False


def _array_column(cells: NDArray[Any]) -> InputColumn:
    """Read one column of an array. As in scikit-learn, text that spells numbers is numbers."""
    if cells.dtype.kind not in "OUST":
        return cells
    items = cells.tolist()
    try:
        numbers = np.array(items, np.float64)
    except (ValueError, TypeError):  # It holds text, dates or pandas' NA.
        if not all(isinstance(item, Hashable) for item in items):
            raise
        return as_coded(cells)
    return numbers if _is_exact(numbers) else as_numbers(as_coded(cells))


def as_coded(column: InputColumn) -> Factorized:
    if isinstance(column, Factorized):
        return column
    if column.dtype.kind in "fiub":
        cells = np.ma.getdata(column)
        present = ~np.ma.getmaskarray(column) & (cells == cells)
        values = np.unique(cells[present])
        return Factorized(values.tolist(), np.where(present, values.searchsorted(cells), -1))
    index: dict[Any, int] = {}
    codes = [
        -1 if _is_missing(item) else index.setdefault(item, len(index)) for item in column.tolist()
    ]
    return Factorized(list(index), np.array(codes))


def _is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ == "NAType" or item != item


def as_numbers(column: InputColumn) -> Numbers:
    if not isinstance(column, Factorized):
        return column
    values = list(map(_number, column.values))
    if all(isinstance(value, int) and abs(value) < 2**63 for value in values):
        return np.ma.array(np.array([*values, 0])[column.codes], mask=column.codes < 0)
    return column.look_up(list(map(float, values)))
