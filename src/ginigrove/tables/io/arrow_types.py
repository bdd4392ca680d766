"""Converting the Arrow types that Polars can hold but not compute with."""

import datetime
import json

import numpy as np
import polars as pl

from ginigrove.tables.text import UNITS_PER_DAY

# pandas' names for the length of a period, old and new, and NumPy's.
_PERIOD_UNITS = {unit: unit for unit in ("Y", "M", "D", "h", "s", "ms", "us", "ns")}
_PERIOD_UNITS |= {"A": "Y", "H": "h", "min": "m", "T": "m", "S": "s"}
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_INTERVALS = {"left": "[{}, {})", "right": "({}, {}]", "both": "[{}, {}]", "neither": "({}, {})"}
# Polars panics on a date more than about 260,000 years away.
_FURTHEST_DAY = 90_000_000


def with_plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame without extension types, zones that are only an offset, or infinite dates."""
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if isinstance(dtype, pl.BaseExtension):
            frame = frame.with_columns(_without_extension(frame[name], dtype).alias(name))
        elif isinstance(dtype, pl.Date | pl.Datetime):
            frame = frame.with_columns(_finite_times(frame[name]))
    return frame


def _without_extension(cells: pl.Series, dtype: pl.BaseExtension) -> pl.Series:
    """Periods and intervals as the text that pandas writes for them; others as they are stored."""
    stored, kind = cells.ext.storage(), dtype.ext_name()
    if kind == "pandas.period":
        return _period_text(stored, json.loads(dtype.ext_metadata() or "")["freq"])
    if kind == "pandas.interval":
        template = _INTERVALS[json.loads(dtype.ext_metadata() or "")["closed"]]
        ends = stored.struct.unnest().iter_rows()
        texts = [None if low is None else template.format(low, high) for low, high in ends]
        return pl.Series(texts, dtype=pl.String)
    return stored.cast(pl.Boolean) if kind == "arrow.bool8" else stored


def _period_text(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Periods, which are counted from 1970, as `2024-01`, `2024Q1` and so on."""
    length, _, anchor = frequency.lstrip("0123456789").partition("-")
    if length == "Q":
        return (ordinals // 4 + 1970).cast(pl.String) + "Q" + (ordinals % 4 + 1).cast(pl.String)
    if length == "W":
        last = ordinals * 7 + _WEEK_ENDS.index(anchor or "SUN") - 4
        return _period_text(last - 6, "D") + "/" + _period_text(last, "D")
    if length not in _PERIOD_UNITS:
        return ordinals
    starts = ordinals.fill_null(0).to_numpy().astype(f"M8[{_PERIOD_UNITS[length]}]")
    texts = pl.Series(np.datetime_as_string(starts, "m" if length in "hH" else None))
    return texts.str.replace("T", " ").set(ordinals.is_null(), None)


def _finite_times(cells: pl.Series) -> pl.Series:
    """Dates or times, with the infinities of PostgreSQL and DuckDB as the years 9999 and 1."""
    dtype, furthest = cells.dtype, _FURTHEST_DAY
    if isinstance(dtype, pl.Datetime):
        furthest = min(furthest * UNITS_PER_DAY[dtype.time_unit], 2**63 - 1)
        if (dtype.time_zone or "").startswith(("+", "-")):
            cells = cells.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    for day, sign in ((datetime.date.max, 1), (datetime.date.min, -1)):
        counts = cells.to_physical()
        infinite = counts > furthest if sign > 0 else counts < -furthest - 1
        if infinite.any():
            cells = cells.zip_with(~infinite.fill_null(False), pl.Series([day]).cast(cells.dtype))
    return cells
