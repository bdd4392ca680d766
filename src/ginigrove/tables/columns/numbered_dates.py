"""Dates that are written as one number: 20240131, a spreadsheet's serial, or a Unix time."""

import re

import polars as pl

from ginigrove.tables.names import name_key
from ginigrove.tables.text import as_text

_MOMENT = pl.Datetime("us")
_SERIAL_OF_1970 = 25_569
_MILLISECONDS_A_DAY = 86_400_000
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datum|dob)(?![a-z]))|[a-z]Date|날짜|일자")
_FURTHEST_YEARS = 30
_FEWEST_DAYS = 20


def are_numbered_days(name: str, values: pl.Series) -> bool:
    """Whether a column named as a date holds only serials, such as 45322, or only 20240131."""
    if not _DATE_NAME.search(name) or "todate" in name_key(name):
        return False
    distinct = values.drop_nulls().unique()
    is_recent = distinct.is_between(10_000, 60_000) | distinct.is_between(19_000_000, 21_000_000)
    return is_recent.all() and not numbered_days(as_text(distinct)).has_nulls()


def are_compact_days(values: pl.Series) -> bool:
    """Whether all the numbers are written as 20240131 is."""
    return (values > 19_000_000).all() and are_numbered_days("date", values)


def resemble_numbered_days(values: pl.Series) -> bool:
    """Whether a column has many distinct numbers, all recent spreadsheet days or like 20240131."""
    first = values.head(_FEWEST_DAYS).max()
    if not isinstance(first, float) or not (_is_recent_serial(first) or 19e6 < first < 21e6):
        return False
    distinct = values.drop_nulls().unique()
    if len(distinct) < _FEWEST_DAYS:
        return False
    return all(map(_is_recent_serial, distinct)) or are_compact_days(distinct)


def _is_recent_serial(value: float) -> bool:
    return 36_526 <= value < 49_310  # These are the years 2000 to 2034.


def midnights(texts: pl.Series) -> pl.Series:
    return texts.str.to_date("%Y%m%d", strict=False).cast(_MOMENT)


def numbered_days(texts: pl.Series) -> pl.Series:
    """Parse dates written as 20240131, or left as a spreadsheet's serial numbers (1927 to 2173)."""
    serials = texts.str.extract(r"^([0-9]{5}(?:\.[0-9]+)?)$").cast(pl.Float64)
    seconds = ((serials - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
    compact = midnights(texts.str.extract("^([0-9]{8})$"))
    return compact.fill_null((seconds * 1_000_000).cast(_MOMENT))


def numbered_times(texts: pl.Series, years: tuple[int, int], zero_is_date: bool) -> pl.Series:
    """Parse Unix times, and times written as 20240131235959, in a column that had these `years`.

    A number's size gives its unit. One that lies far from the years is no date.
    """
    first, last = years
    number = pl.col("text").cast(pl.Float64, strict=False)
    whole, size = pl.col("text").cast(pl.Int64, strict=False), number.abs()
    # Within months of 1970, a day in milliseconds is as small as today is in seconds.
    is_early_day = (number % _MILLISECONDS_A_DAY == 0) & (first <= 1970 <= last)
    microseconds = (
        pl.when((size < 1e10) & is_early_day & ((size > 0) | zero_is_date))
        .then(_rounded(number * 1e3))
        .when(size.is_between(1e8, 1e10))
        .then(_rounded(number * 1e6))
        .when(size.is_between(1e10, 1e13))
        .then(_rounded(number * 1e3))
        .when(size.is_between(1e13, 1e16))
        .then(_rounded(number))
        .when(size.is_between(1e16, 9e18))
        .then(pl.coalesce(whole // 1_000, _rounded(number / 1e3)))
    )
    digits = pl.col("text").str.extract("^((?:[0-9]{2}){5,7})$").str.pad_end(14, "0")
    compact = digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    both = texts.to_frame("text").select(unix=microseconds.cast(_MOMENT), compact=compact)

    def distance(name: str) -> pl.Expr:
        year = pl.col(name).dt.year()
        beyond = (year - year.clip(first, last)).abs()
        return beyond.fill_null(_FURTHEST_YEARS + 1)

    nearer = pl.when(distance("compact") < distance("unix")).then("compact").otherwise("unix")
    is_near = pl.min_horizontal(distance("compact"), distance("unix")) <= _FURTHEST_YEARS
    return both.select(pl.when(is_near).then(nearer)).to_series()


def _rounded(microseconds: pl.Expr) -> pl.Expr:
    return microseconds.round().cast(pl.Int64, strict=False)
