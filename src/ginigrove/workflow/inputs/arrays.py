"""`train(X, y)`: arrays given in place of the names of columns join the table as its columns."""

import os
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.tables.io.frames import series_of_objects
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.names import unused_name
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.alignment import aligned
from ginigrove.workflow.inputs.options import ROLES, TrainOptions


def training_call(data: Any, keywords: dict[str, Any]) -> tuple[Any, TrainOptions]:
    """Return a call's table and options. A role given as an array, such as y, joins the table."""
    arrays = {role: keywords[role] for role in ROLES if _is_array(keywords.get(role))}
    if not arrays or isinstance(data, str | os.PathLike):
        return data, TrainOptions.from_keywords(keywords)
    reading = TrainOptions.from_keywords(keywords | dict.fromkeys(arrays, "")).reading
    table = read_table(data, reading)
    taken, names = set(table.frame.columns), {}
    for role, given in arrays.items():
        name = getattr(given, "name", None)
        names[role] = unused_name(name.strip() if isinstance(name, str) and name else role, taken)
    table, test = _with_columns(table, data, arrays, names), keywords.get("test")
    if isinstance(test, tuple) and len(test) == 2 and "target" in arrays:
        test = _with_columns(read_table(test[0], reading), test[0], {"target": test[1]}, names)
    return table, TrainOptions.from_keywords(keywords | names | {"test": test})


def _with_columns(
    table: Table, source: Any, arrays: dict[str, Any], names: dict[str, str]
) -> Table:
    """The table that was read from `source`, with a column for each array."""
    given = {"the table": source} | {f"the {role}": values for role, values in arrays.items()}
    in_order = aligned(given, "the target" if "target" in arrays else "the table")
    columns = []
    for role in arrays:
        cells = as_series(in_order[f"the {role}"], role)
        if len(cells) != table.rows:
            raise InputError(
                f"The {role} has {len(cells):,} values, and the table has {table.rows:,} rows. "
                "Give one for each row."
            )
        columns.append(cells.alias(names[role]))
    return replace(table, frame=table.frame.with_columns(columns))


def _is_array(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | Integral)


def as_series(given: Any, role: str) -> pl.Series:
    """Any array of one column, as a Polars series. `role` names it in an error message."""
    if hasattr(given, "to_frame") or hasattr(given, "columns"):
        frame = read_table(given.to_frame() if hasattr(given, "to_frame") else given).frame
        if frame.width == 1:
            return frame.to_series()
    values = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if not (values.ndim == 1 or values.shape[1:] == (1,)):
        raise InputError(f"The {role} has the shape {values.shape}. Give one value for each row.")
    if values.dtype.kind in "iufb":
        return pl.Series(values.ravel(), nan_to_null=True)
    return series_of_objects(role, list(values.ravel()))
