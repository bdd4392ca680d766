"""A frame or an array, whose columns have types of their own, as a `Table`."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ginigrove.tables.io.frames import declared_categories, is_array, is_pandas_frame, to_polars
from ginigrove.tables.io.nested import with_fields
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Format, Table, numbered


def typed_table(
    data: Any, source: str, options: ReadOptions, kind: Format, first_row: int = 1
) -> Table:
    frame, notices = to_polars(data)
    names = frame.columns
    options = replace(options, category=(*options.category, *declared_categories(data, names)))
    table = numbered(frame, source, first_row, options=options, format=kind, notices=tuple(notices))
    if is_array(data):
        return table
    objects = {}
    if is_pandas_frame(data):
        kinds = enumerate(zip(names, data.dtypes, strict=True))
        objects = {
            name: data.iloc[:, at].array for at, (name, own) in kinds if own.name == "object"
        }
    return with_fields(replace(table, zones=_zones(data, names)), objects)


def _zones(data: Any, names: Sequence[str]) -> dict[str, datetime.tzinfo]:
    """Return each column's time zone, where converting the frame to Polars could lose that zone."""
    if is_pandas_frame(data):
        zones = [getattr(dtype, "tz", None) for dtype in data.dtypes]
    elif isinstance(data, pl.DataFrame):
        zones = [getattr(dtype, "time_zone", None) for dtype in data.dtypes]
    else:
        zones = [getattr(dtype, "tz", None) for dtype in _arrow_types(data)]
    found = {}
    for name, zone in zip(names, zones, strict=False):
        if isinstance(zone, str) and zone.startswith(("+", "-")):
            zone = datetime.datetime.strptime(zone, "%z").tzinfo
        if isinstance(zone, datetime.tzinfo):
            found[name] = zone
    return found


def _arrow_types(data: Any) -> Sequence[Any]:
    return () if isinstance(data, pl.LazyFrame) else getattr(data.schema, "types", ())
