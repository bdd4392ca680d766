"""The columns of an array or a frame, as NumPy arrays: numbers, or codes into distinct values."""

import datetime as dt
import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.encoding import Numbers
from ginigrove.tables.forking import check_polars_usable


@dataclass(frozen=True)
class Factorized:
    """A column as its distinct values and each row's index into them, where -1 is missing."""

    values: list[Any]
    codes: NDArray[np.integer[Any]]
    is_declared: bool = False  # as a category, by its type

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

_EPOCH = dt.datetime(1970, 1, 1)
_PLAIN_POLARS_TYPES = {"Float32", "Float64", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt32"}


def is_frame(data: Any) -> bool:
    return nw.dependencies.is_into_dataframe(data)


def has_columns(data: Any, names: list[str]) -> bool:
    frames = nw.dependencies
    is_named = frames.is_pandas_dataframe(data) or frames.is_polars_dataframe(data)
    return is_named and list(data.columns) == names


def is_sparse_frame(data: Any) -> bool:
    return nw.dependencies.is_pandas_dataframe(data) and data.size > 0 and hasattr(data, "sparse")


def frame_array(frame: Any) -> NDArray[Any] | None:
    """A frame of plain numbers in one piece, which is far quicker than column by column."""
    if nw.dependencies.is_pandas_dataframe(frame):
        kinds = set(frame.dtypes.tolist())
        if not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds):
            return None
        cells = frame.to_numpy(np.result_type(*kinds))
    elif nw.dependencies.is_polars_dataframe(frame):
        check_polars_usable()
        if not set(map(str, frame.dtypes)) <= _PLAIN_POLARS_TYPES:
            return None
        cells = frame.to_numpy()
    else:
        return None
    largest = max(float(np.fmax.reduce(cells, None)), -float(np.fmin.reduce(cells, None)))
    return None if largest >= 2.0**53 else cells  # whole numbers beyond that may have been rounded


def frame_columns(frame: Any) -> list[InputColumn]:
    if nw.dependencies.is_pandas_dataframe(frame):
        return [_pandas_column(series) for _, series in frame.items()]
    check_polars_usable()
    return [_polars_column(series) for series in nw.from_native(frame).to_polars()]


def _polars_column(series: Any) -> InputColumn:
    import polars as pl

    if isinstance(series.dtype, pl.BaseExtension):  # such as pandas' periods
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
        return array_column(series.to_numpy())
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
    if kind in "mM":  # a zoned time comes in UTC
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
    """As in typed columns: times of day in nanoseconds, and other times in microseconds."""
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


def array_column(cells: NDArray[Any]) -> InputColumn:
    """A column of an array. As in scikit-learn, text that spells numbers is numbers."""
    if cells.dtype.kind not in "OUST":
        return cells
    items = cells.tolist()
    try:
        numbers = np.array(items, np.float64)
    except (ValueError, TypeError):  # text, dates or pandas' NA
        if not all(isinstance(item, Hashable) for item in items):
            raise
        return as_coded(cells)
    is_large = np.nanmax(np.abs(numbers), initial=0) >= 2**53
    return as_numbers(as_coded(cells)) if is_large else numbers


def as_coded(column: InputColumn) -> Factorized:
    if isinstance(column, Factorized):
        return column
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
