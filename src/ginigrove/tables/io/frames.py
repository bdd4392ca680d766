"""Converting frames and arrays to Polars, and results back to the kind that was given.

Polars' own pandas converters, which Narwhals calls too, need pyarrow for most column types and
refuse a column of mixed objects. So pandas columns go by way of NumPy here.
"""

import datetime
import json
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import bytes_text, whole_characters
from ginigrove.tables.io.arrow_types import with_plain_types
from ginigrove.tables.limits import check_width
from ginigrove.tables.names import usable_names

_PLAIN_TYPES = {str, float, int, bool, type(None)}
# Among text, 1.234 could be taken for a thousand and more.
_THREE_DECIMALS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def to_polars(data: Any) -> tuple[pl.DataFrame, list[Notice]]:
    """Convert a frame to Polars, with usable names and plain types, and warn about the names."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if is_array(data):
        return _from_rows(data), []
    is_pandas = is_pandas_frame(data)
    if not is_pandas and not (hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")):
        raise InputError(
            f"Cannot read a table from a {type(data).__name__}. "
            "Give a file's path, a pandas, Polars or Arrow frame, a list of dicts or a 2-D array."
        )
    if is_pandas:
        header, columns = data.columns, enumerate(data.items())
        frame = pl.DataFrame([_from_pandas(str(index), cells) for index, (_, cells) in columns])
    elif _is_instance(data, "pyarrow", "Table", "RecordBatch"):
        header, frame = data.column_names, _from_arrow(_fit_for_polars(data))
    else:
        frame = data.clone() if isinstance(data, pl.DataFrame) else _from_arrow(data)
        header = frame.columns
    check_width(frame.width, "the frame")
    frame.columns, notices = usable_names(map(str, header))
    return with_plain_types(frame), notices


def is_array(data: Any) -> bool:
    return isinstance(data, np.ndarray | list | tuple)


def is_pandas_frame(data: Any) -> bool:
    return _is_instance(data, "pandas", "DataFrame")


def is_pandas_series(data: Any) -> bool:
    return _is_instance(data, "pandas", "Series")


def is_one_record(data: Any) -> bool:
    """Whether `data` is one row: a pandas Series, or a dict that is not a dict of arrays."""
    if type(data) is not dict and not isinstance(data, Mapping):
        return is_pandas_series(data)
    for value in data.values():
        if not isinstance(value, np.ndarray) or value.ndim != 1:
            return True
    return not data


def declared_categories(data: Any, names: Sequence[str]) -> tuple[str, ...]:
    """The pandas categories whose levels are not text, a fact that Polars' types cannot carry."""
    if not is_pandas_frame(data):
        return ()
    pairs = zip(names, data.dtypes, strict=True)
    return tuple(name for name, dtype in pairs if is_category_of_numbers(dtype))


def is_category_of_numbers(dtype: Any) -> bool:
    is_category = _is_instance(dtype, "pandas", "CategoricalDtype")
    return is_category and dtype.categories.dtype.kind in "iuf"


def frame_like(result: pl.DataFrame, given: Any) -> Any:
    """`result` as the kind of frame that `given` is, on its index; otherwise Polars.

    One record gives a dict. A list of them, or a dict of arrays, gives a list of dicts.
    """
    if is_one_record(given):
        return result.row(0, named=True)
    if isinstance(given, Mapping):
        return result.to_dicts()
    if isinstance(given, list | tuple) and isinstance(given[0], Mapping):
        return result.to_dicts()
    if is_pandas_frame(given):
        return pandas_frame(result, given.index)
    if _is_instance(given, "pyarrow", "Table", "RecordBatch"):
        return result.to_arrow()
    return result


def pandas_frame(result: pl.DataFrame, index: Any = None) -> Any:
    import pandas

    frame = pandas.DataFrame({cells.name: _for_pandas(cells) for cells in result})
    return frame if index is None else frame.set_axis(index)


def series_of_objects(name: str, cells: Sequence[Any]) -> pl.Series:
    """Python values as a typed column if they are of one kind, and otherwise as text."""
    cells = [_python_value(cell) if isinstance(cell, np.generic) else cell for cell in cells]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {int}:
        if all(cell is None or abs(cell) < 2**63 for cell in cells):
            return pl.Series(name, cells, pl.Int64)
    elif kinds and kinds <= {int, float}:
        with suppress(OverflowError):  # A whole number may be beyond any float.
            return pl.Series(name, [None if c is None else float(c) for c in cells], pl.Float64)
    elif kinds in ({bool}, {datetime.date}):
        return pl.Series(name, cells)
    elif kinds and all(cell is None or _is_duration(cell) for cell in cells):
        return pl.Series(name, cells, pl.Duration("us"))
    return _text_series(name, [cell_text(cell) for cell in cells])


def plain_value(value: Any) -> Any:
    """Convert a value to None, a bool, a number, text or a duration.

    Dates become a frame's text.
    """
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, np.floating | Decimal):
        # By way of text, so that a float32 0.1 is the 0.1 of its CSV.
        value = int(value) if str(value).lstrip("-").isdigit() else float(str(value))
    elif isinstance(value, np.generic):
        value = _python_value(value)
    if type(value) is str:
        return whole_characters(value)
    if type(value) in _PLAIN_TYPES or isinstance(value, datetime.timedelta):
        return None if value != value else value
    if _is_instance(value, "pandas.api.typing", "NAType", "NaTType"):
        return None
    if isinstance(value, datetime.datetime):
        in_utc = value.astimezone(datetime.UTC).replace(tzinfo=None) if value.tzinfo else value
        return in_utc.isoformat(" ", "microseconds")
    if isinstance(value, Mapping | list | tuple):
        try:
            value = json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
        except (RecursionError, ValueError) as error:
            raise InputError("A value is too long or nested too deeply. Remove it.") from error
    return whole_characters(cell_text(value) or "")


def series_of_values(name: str, values: Sequence[Any]) -> pl.Series:
    """Make a column of the cells of records or rows. Numbers among text keep their meaning."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return _text_series(name, values)
    if kinds == {bool}:
        return pl.Series(name, values)
    values = list(map(plain_value, values)) if kinds - _PLAIN_TYPES else values
    cells = series_of_objects(name, values)
    if cells.dtype != pl.String:
        return cells
    unclear = [n for n, v in enumerate(values) if type(v) is float and is_unclear(repr(v))]
    return cells.scatter(unclear, cells.gather(unclear) + "0") if unclear else cells


def is_unclear(text: str) -> bool:
    """Whether this number's point would separate thousands in a table with decimal commas."""
    return bool(_THREE_DECIMALS.fullmatch(text))


def cell_text(cell: Any) -> str | None:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, bytes):
        return bytes_text(cell)
    return None if cell is None else str(cell)


def _text_series(name: str, texts: Sequence[str | None]) -> pl.Series:
    try:
        return pl.Series(name, texts, pl.String)
    except (UnicodeError, TypeError):
        return pl.Series(name, [text and whole_characters(text) for text in texts], pl.String)


def _python_value(cell: np.generic) -> Any:
    # A time in nanoseconds would become a bare integer.
    is_too_fine = cell.dtype in ("M8[ns]", "m8[ns]")
    return (cell.astype(f"{cell.dtype.kind}8[us]") if is_too_fine else cell).item()


def _is_duration(cell: Any) -> bool:
    # A longer one would overflow in microseconds.
    return isinstance(cell, datetime.timedelta) and abs(cell.days) < 100_000_000


def _is_instance(value: Any, module: str, *kinds: str) -> bool:
    # Whoever holds such a value has imported its library already.
    return any(isinstance(value, getattr(sys.modules.get(module), kind, ())) for kind in kinds)


def _for_pandas(cells: pl.Series) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(cells.dtype, pl.Enum):
        codes = cells.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return pandas.Categorical.from_codes(codes, cells.dtype.categories.to_list())
    if cells.dtype == pl.Int64 and cells.has_nulls():
        return pandas.array(cells.to_list(), "Int64")
    if cells.dtype == pl.String and cells.has_nulls():
        # pandas' own text type would turn None into NaN, which JSON does not have.
        return pandas.Series(cells.to_numpy(writable=True), dtype=object)
    return cells.to_numpy(writable=True)


def _from_rows(rows: Any) -> pl.DataFrame:
    """Convert a 2-D array or a list of lists, and name its columns by their positions."""
    if not isinstance(rows, np.ndarray):
        try:
            rows = np.array(rows, object)
        except ValueError:  # Its items are of different shapes, as X and y are.
            rows = np.empty(len(rows))
    if rows.ndim != 2:
        raise InputError(
            f"Cannot read a table from an array of shape {rows.shape}. Give rows that are all of "
            "one length, as in [[1, 2]] for one row."
        )
    check_width(rows.shape[1], "the array")
    names, _ = usable_names([""] * rows.shape[1])
    if type(rows) is np.ndarray and rows.dtype.kind in "biuf":
        return pl.DataFrame(list(map(_from_numbers, names, rows.T)))
    return pl.DataFrame(list(map(series_of_values, names, rows.T.tolist())))


def _from_numbers(name: str, cells: Any) -> pl.Series:
    # Polars takes neither the other byte order nor floats of over eight bytes.
    native = f"{cells.dtype.kind}{min(cells.dtype.itemsize, 8)}"
    return pl.Series(name, cells.astype(native, copy=False), nan_to_null=True)


def _from_arrow(data: Any) -> pl.DataFrame:
    try:
        return pl.DataFrame(data)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"Cannot read the frame: {str(error).splitlines()[0]}. Rename or convert that column."
        ) from error


def _fit_for_polars(table: Any) -> Any:
    """Rid a pyarrow table of repeated names, wide decimals and time zones such as +05:30."""
    pyarrow = sys.modules["pyarrow"]
    for index, kind in enumerate(table.schema.types):
        if _without_wide_decimals(kind, pyarrow.string()) != kind:
            texts = table[index].cast(_without_wide_decimals(kind, pyarrow.string()))
            floats = texts.cast(_without_wide_decimals(kind, pyarrow.float64()))
            table = table.set_column(index, "", floats)
        elif (getattr(kind, "tz", None) or "").startswith(("+", "-")):
            in_utc = pyarrow.timestamp(kind.unit, "UTC")
            table = table.set_column(index, "", table[index].cast(in_utc))
    return table.rename_columns([str(index) for index in range(table.num_columns)])


def _without_wide_decimals(kind: Any, leaf: Any) -> Any:
    """A pyarrow type with `leaf` in place of each decimal of over 38 digits, at any depth."""
    pyarrow = sys.modules["pyarrow"]
    if pyarrow.types.is_decimal256(kind):
        return leaf
    old = [kind.field(index) for index in range(kind.num_fields)]
    new = [field.with_type(_without_wide_decimals(field.type, leaf)) for field in old]
    if new == old:
        return kind
    if pyarrow.types.is_map(kind):
        return pyarrow.map_(*new[0].type)
    return pyarrow.struct(new) if pyarrow.types.is_struct(kind) else pyarrow.large_list(new[0])


def _from_pandas(name: str, cells: Any) -> pl.Series:
    if cells.dtype.name == "category":
        levels = _from_pandas(name, cells.cat.categories.to_series())
        codes = pl.Series(cells.cat.codes.to_numpy(), dtype=pl.Int64).replace(-1, None)
        values = levels.gather(codes)
        return values.cast(pl.Categorical) if values.dtype == pl.String else values
    if getattr(cells.dtype, "tz", None) is not None:
        cells = cells.dt.tz_convert("UTC").dt.tz_localize(None)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return _from_numbers(name, cells.to_numpy())
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "mM":
        return pl.Series(name, cells.to_numpy().astype(f"{cells.dtype.kind}8[us]"))
    missing = cells.isna().to_numpy()
    if hasattr(cells.dtype, "numpy_dtype") and cells.dtype.kind in "biuf":
        values = cells.to_numpy(cells.dtype.numpy_dtype, na_value=cells.dtype.numpy_dtype.type())
        return pl.Series(name, values, nan_to_null=True).set(pl.Series(missing), None)
    objects = cells.to_numpy(dtype=object, copy=True)
    objects[missing] = None
    if cells.dtype.name in ("str", "string"):
        return _text_series(name, objects.tolist())
    return series_of_objects(name, objects.tolist())
